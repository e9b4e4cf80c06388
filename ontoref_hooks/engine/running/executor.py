"""Running jobs side by side until one deadline: in what order they start, and which may start now."""

import queue
import threading
from collections.abc import Callable, Generator, Sequence
from typing import Generic, TypeVar

from msgspec import Struct

from ...base import clock
from ...state.locks import Locks
from ...system import process

T = TypeVar("T")

POLL_INTERVAL = 0.05  # seconds between looks at what nothing announces, such as another process's lock
_UNKNOWN_COST = 1.0  # seconds; where a check that has never run takes its place in the queue
_GRACE = 0.4  # seconds after its deadline, in which a job's thread has to hand in what it has


class Job(Struct, kw_only=True, eq=False):
    """The work for one check, or for several that have the same command."""

    names: list[str]
    estimate: float | None = None  # it is not started in less time than this
    at_least: float = 0  # how long it had run when it was last cut off
    locks: list[str] = []
    alone: bool = False  # nothing may run beside it
    wrap_up: float = 0  # its runs end so many seconds before the deadline, to leave time for recording their results

    @property
    def cost(self) -> float:
        if self.estimate is None:
            return max(_UNKNOWN_COST, self.at_least)
        return max(self.estimate, self.at_least)

    def fits(self, seconds: float) -> bool:
        return (self.estimate or 0) <= seconds


def order(jobs: Sequence[Job], slots: int, seconds: float, first: str = "") -> list[Job]:
    """Return the jobs cheapest first, and last those that must run alone. The check `first` is sure of a place."""
    ordered = sorted(jobs, key=lambda job: (job.alone, job.cost))
    if job := next((job for job in ordered[1:] if first in job.names), None):
        # In single file it lets the cheapest go ahead, if both fit: that one is likely to see this turn's work.
        lets_one_pass = slots == 1 and ordered[0].cost + job.cost < seconds
        ordered.remove(job)
        ordered.insert(int(lets_one_pass), job)
    return ordered


def startable(waiting: Sequence[Job], running: Sequence[Job], slots: int) -> list[Job]:
    """Return the waiting jobs that could start beside the running ones, in their order."""
    if len(running) >= slots or any(job.alone for job in running):
        return []
    held = {lock for job in running for lock in job.locks}
    return [job for job in waiting if not (job.alone and running) and held.isdisjoint(job.locks)]


def forecast(ordered: Sequence[Job], slots: int, seconds: float) -> tuple[float, list[Job]]:
    """Return when the last job would end if each took its estimate, and the jobs that would find no time."""
    now = 0.0
    waiting = list(ordered)
    left_out = []
    ends: dict[Job, float] = {}
    while waiting or ends:
        if ready := startable(waiting, list(ends), slots):
            job = ready[0]
            waiting.remove(job)
            if job.fits(seconds - now):
                ends[job] = now + (job.estimate or 0)
            else:
                left_out.append(job)
        else:
            now = ends.pop(min(ends, key=ends.__getitem__))
    return now, left_out


class Executor(Generic[T]):
    """Does each job in a thread of its own. Between two results, the caller may `cancel` jobs or `shorten` the time.

    The threads touch neither the state nor the locks. They get plain data, and return plain data.
    """

    def __init__(self, locks: Locks, slots: int, deadline: clock.Deadline) -> None:
        self.waiting: list[Job] = []
        self.running: dict[Job, clock.Deadline] = {}
        self.ran_beside_others: set[Job] = set()
        self._deadline = deadline
        self._locks = locks
        self._slots = process.most_at_once(slots)
        self._finished: queue.SimpleQueue[tuple[Job, T | BaseException]] = queue.SimpleQueue()
        self._given_up_at: dict[Job, float] = {}

    def run(self, jobs: Sequence[Job], work: Callable[[Job, clock.Deadline], T]) -> Generator[tuple[Job, T] | None]:
        """Yield each job with its value as it ends, and None at short intervals. A job with no time yields nothing."""
        self.waiting = list(jobs)
        try:
            while self.waiting or self.running:
                self._start_what_fits(work)
                if self.waiting or self.running:
                    yield self._next_finished()
        finally:
            for deadline in self.running.values():
                deadline.shorten(0)
            while self.running:  # so that no process is left with nobody to stop it
                self._next_finished(quietly=True)

    def shorten(self, seconds: float) -> None:
        for deadline in (self._deadline, *self.running.values()):
            deadline.shorten(seconds)

    def cancel(self, names: set[str]) -> None:
        """Stop the jobs that serve none but these checks."""
        self.waiting = [job for job in self.waiting if not names.issuperset(job.names)]
        for job, deadline in self.running.items():
            if names.issuperset(job.names):
                deadline.shorten(0)

    def _start_what_fits(self, work: Callable[[Job, clock.Deadline], T]) -> None:
        left = self._deadline.left()
        self.waiting = [job for job in self.waiting if left and job.fits(left)]
        while job := next(filter(self._take_locks, startable(self.waiting, list(self.running), self._slots)), None):
            self.waiting.remove(job)
            self.running[job] = deadline = self._deadline.within(left - job.wrap_up)
            if len(self.running) > 1:
                self.ran_beside_others.update(self.running)
            try:
                threading.Thread(target=self._do, args=(work, job, deadline), daemon=True).start()
            except RuntimeError:  # the machine has no thread to spare, so the job stays undone
                self._release(job)

    def _do(self, work: Callable[[Job, clock.Deadline], T], job: Job, deadline: clock.Deadline) -> None:
        try:
            self._finished.put((job, work(job, deadline)))
        except BaseException as error:
            self._finished.put((job, error))

    def _next_finished(self, *, quietly: bool = False) -> tuple[Job, T] | None:
        """Wait a moment for a job to end. Raise what its thread raised, unless it only ran out of time."""
        try:
            job, value = self._finished.get(timeout=POLL_INTERVAL)
        except queue.Empty:
            self._give_up_on_late_jobs()
            return None
        if job not in self.running:
            return None
        self._release(job)
        if not isinstance(value, BaseException):
            return job, value
        if quietly or isinstance(value, clock.OutOfTime):
            return None
        raise value

    def _give_up_on_late_jobs(self) -> None:
        """Stop waiting for threads that are past their deadline, since one that is busy computing cannot be stopped."""
        for job, deadline in list(self.running.items()):
            if deadline.left():
                continue
            give_up_at = self._given_up_at.setdefault(job, clock.ticks() + job.wrap_up + _GRACE)
            if give_up_at < clock.ticks():
                self._release(job)

    def _take_locks(self, job: Job) -> bool:
        if all(self._locks.take(f"lock {name}") for name in job.locks):
            return True
        self._unlock(job)
        return False

    def _release(self, job: Job) -> None:
        del self.running[job]
        self._unlock(job)

    def _unlock(self, job: Job) -> None:
        for name in job.locks:
            self._locks.release(f"lock {name}")
