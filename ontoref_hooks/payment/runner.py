"""Running jobs side by side, as the schedule allows, until one deadline."""

import errno
import signal
from collections.abc import Collection, Generator, Sequence
from typing import Literal

from msgspec import Struct

from ..base import clock
from ..state.locks import Locks
from ..system import orphans, process
from ..system.streams import Stream
from . import schedule
from .schedule import Job

GLANCE = 0.05  # seconds between looks at what no signal announces, such as another process's lock
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)  # the machine's, and so not the contract's
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)


class Run(Struct, kw_only=True):
    job: Job
    end: Literal["deferred", "cut", "exited"] = "deferred"
    statuses: list[int] = []
    streams: list[Stream] = []
    error: str = ""  # why it could not be started
    alone: bool = True
    began: int = 0  # on the clock that stamps files
    ended: int = 0
    started: float = 0  # in ticks, as is the next
    limit: float = clock.NEVER
    interrupted: bool = False
    elapsed: float = 0


class Runner:
    """Between two of its runs, the caller may `add` a job, `cancel` some, or `shorten` the time."""

    def __init__(self, locks: Locks, slots: int, deadline: clock.Deadline) -> None:
        self.waiting: list[Job] = []
        self.deadline = deadline
        self.grace = 0.0  # between the interrupt of a job that is cancelled and its killing
        self._locks, self._slots = locks, process.most_at_once(slots)
        self._running: dict[process.Child, Run] = {}
        self._ended: list[Run] = []

    @property
    def running(self) -> list[Job]:
        return [run.job for run in self._running.values()]

    def runs(self, pulse: float = clock.NEVER) -> Generator[Run | None]:
        """Each job's run as it ends, started or not; and None after each `pulse` seconds in which none has."""
        try:
            while self.waiting or self._running or self._ended:
                if self._ended:
                    yield self._ended.pop(0)
                elif not self.deadline.left():
                    self._attend(0)  # what ended while the caller had the last run has ended in time
                    self._cut(list(self._running))
                    self._put_off(self.waiting)
                else:
                    locked_out = self._start_what_fits()
                    self._attend(0 if self._ended else min(pulse, GLANCE if locked_out else clock.NEVER))
                    if not self._ended:
                        yield None
        finally:
            process.kill(self._running)

    def add(self, job: Job) -> None:
        """At the front of the queue."""
        self.waiting.insert(0, job)

    def shorten(self, seconds: float) -> None:
        self.deadline = self.deadline.within(seconds)

    def cancel(self, names: Collection[str]) -> None:
        """The jobs that pay none but these contracts."""
        for child, run in list(self._running.items()):
            if not run.interrupted and all(name in names for name in run.job.names):
                self._end_within(child, self.grace)
        self._put_off([job for job in self.waiting if all(name in names for name in job.names)])

    def _put_off(self, jobs: Sequence[Job]) -> None:
        self._ended += (Run(job=job) for job in jobs)
        self.waiting = [job for job in self.waiting if job not in jobs]

    def _end_within(self, child: process.Child, grace: float) -> None:
        run = self._running[child]
        if grace and not run.interrupted:
            run.interrupted, run.limit = True, clock.ticks() + grace
            child.signal(signal.SIGINT)
        else:
            self._cut([child])

    def _start_what_fits(self) -> bool:
        """Say whether a job is waiting for a lock that another process holds."""
        locked_out: list[Job] = []
        while self.deadline.left():
            free = (
                job for job in schedule.candidates(self.waiting, self.running, self._slots) if job not in locked_out
            )
            if not (job := next(free, None)):
                break
            if not job.fits(self.deadline.left()):
                self._put_off([job])
            elif all(self._locks.take(f"lock {name}") for name in job.locks):
                self.waiting.remove(job)
                now = clock.ticks()
                self._spawn(
                    Run(
                        job=job,
                        began=clock.now_ns(),
                        started=now,
                        limit=now + (clock.NEVER if job.timeout is None else job.timeout),
                    )
                )
            else:
                self._unlock(job)
                locked_out.append(job)
        return bool(locked_out)

    def _spawn(self, run: Run) -> None:
        job = run.job
        try:
            self._running[process.Child(job.commands[len(run.statuses)], job.cwd, job.env)] = run
        except OSError as error:
            run.error = str(error)
            self._finish(run, "deferred" if error.errno in _SHORTAGES else "exited")
        for each in self._running.values():
            each.alone &= len(self._running) == 1

    def _attend(self, nap: float) -> None:
        """Wait that long at most for a run to end or to reach its own limit, and see to each that has."""
        nap = min([nap, *(run.limit - clock.ticks() for run in self._running.values())])
        ended = process.wait(self._running, self.deadline.within(nap))
        if any(child.status in _TERMINATED for child in ended):
            # A host signals the hook and its descendants in any order, so the hook's own SIGTERM may be on its way.
            process.wait([], self.deadline.within(0.2))
        now = clock.ticks()
        late = [child for child, run in self._running.items() if child.status is None and run.limit <= now]
        graced = [child for child in late if self._running[child].job.grace]
        self._cut([child for child in late if child not in graced])
        for child in graced:
            self._end_within(child, self._running[child].job.grace)
        for child in ended:
            self._collect(child)

    def _collect(self, child: process.Child) -> None:
        run = self._take(child)
        run.statuses.append(child.status or 0)
        if run.interrupted:  # what it leaves running would no longer be found
            orphans.end([child.mark.name] if child.mark else [])
        if run.interrupted or clock.interrupted():  # it was told to end, so its status says nothing of the work
            self._finish(run, "cut")
        elif len(run.statuses) == len(run.job.commands):
            self._finish(run, "exited")
        else:
            self._spawn(run)

    def _cut(self, children: list[process.Child]) -> None:
        process.kill(children)
        for child in children:
            self._finish(self._take(child), "cut")

    def _take(self, child: process.Child) -> Run:
        run = self._running.pop(child)
        run.elapsed = child.ended - run.started
        if child.status != 0:  # nobody reads a green's output, and there may be many batches of it
            run.streams += child.streams
        return run

    def _finish(self, run: Run, end: Literal["deferred", "cut", "exited"]) -> None:
        run.end, run.ended = end, clock.now_ns()
        self._unlock(run.job)
        self._ended.append(run)

    def _unlock(self, job: Job) -> None:
        for name in job.locks:
            self._locks.release(f"lock {name}")
