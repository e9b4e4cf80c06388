"""Running jobs side by side, in the order given, until one deadline."""

from __future__ import annotations

import errno

from .. import clock, process
from ..lean import signal
from ..record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Literal

    from ..store import Store
    from ..streams import Stream

    End = Literal["deferred", "cut", "exited"]

_GLANCE = 0.05  # seconds between looks at what no signal announces: another process's lock, or the observer
_LAST_CALL = 0.3  # seconds before the deadline at which the means to kill are loaded, so that it does not run over
_SHORTAGES = (errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)  # the machine's, and so not the contract's
_TERMINATED = (-signal.SIGTERM, 128 + signal.SIGTERM)


class Job(Record):
    names: list[str]  # the contracts that it pays
    commands: list[list[str]]  # one after another: the batches of {files}
    cwd: str
    env: Mapping[str, str]
    estimate: float | None = None
    timeout: float | None = None
    locks: list[str] = []
    alone: bool = False


class Run:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.end: End = "deferred"
        self.statuses: list[int] = []
        self.streams: list[Stream] = []
        self.error = ""  # why it could not be started
        self.had_company = False
        self.began = self.ended = 0
        self.elapsed = 0.0
        self.started = clock.ticks()  # before the limit is set, so that a run which reaches it has taken that long
        self.limit = clock.Deadline(job.timeout or clock.NEVER)


class Runner:
    """`on_end` may add jobs to the front of `waiting`, and bring `deadline` forward; so may `on_glance`."""

    def __init__(self, store: Store, places: int, deadline: clock.Deadline) -> None:
        self.store, self.places, self.deadline = store, process.most_at_once(places), deadline
        self.waiting: list[Job] = []
        self.running: dict[process.Child, Run] = {}

    def run(self, jobs: Sequence[Job], on_end: Callable[[Run], None], on_glance: Callable[[], None] | None) -> None:
        self.waiting, self._on_end = list(jobs), on_end
        try:
            while (self.waiting or self.running) and self.deadline.left():
                locked_out = self._start_what_fits()
                if self.running or locked_out:
                    if on_glance:
                        on_glance()
                    self._attend(_GLANCE if locked_out or on_glance else clock.NEVER)
            self._attend(0)  # what ended while the last result was being read has ended in time
            self._cut(list(self.running))
        finally:
            process.kill(self.running)
        while self.waiting:
            on_end(Run(self.waiting.pop(0)))

    def _start_what_fits(self) -> bool:
        """Say whether a job is waiting for a lock that another process holds."""
        locked_out = False
        for job in list(self.waiting):
            others = [run.job for run in self.running.values()]
            if len(others) >= self.places or any(other.alone for other in others) or not self.deadline.left():
                break
            if (job.estimate or 0) > self.deadline.left():
                self.waiting.remove(job)
                self._on_end(Run(job))
            elif (job.alone and others) or any(lock in other.locks for other in others for lock in job.locks):
                continue
            elif all(self.store.lock(f"lock {name}") for name in job.locks):
                self.waiting.remove(job)
                run = Run(job)
                run.began = clock.now_ns()
                self._spawn(run)
            else:
                self._unlock(job)
                locked_out = True
        return locked_out

    def _spawn(self, run: Run) -> None:
        job = run.job
        try:
            child = process.Child(job.commands[len(run.statuses)], job.cwd, job.env)
        except OSError as error:
            run.error = str(error)
            self._finish(run, "deferred" if error.errno in _SHORTAGES else "exited")
            return
        self.running[child] = run
        for other in self.running.values():
            other.had_company |= len(self.running) > 1

    def _attend(self, nap: float) -> None:
        """Wait that long at most for a run to end or to reach its own limit, and see to each that has."""
        if (calm := self.deadline.left() - _LAST_CALL) > 0:
            nap = min(nap, calm)
        elif self.running:
            process.prepare_to_kill()
        nap = min([nap, *(run.limit.left() for run in self.running.values())])
        ended = process.wait(self.running, self.deadline.within(nap))
        if any(child.status in _TERMINATED for child in ended):
            # A host signals the hook and its descendants in any order, so the hook's own SIGTERM may be on its way.
            process.wait([], self.deadline.within(0.2))
        self._cut([child for child, run in self.running.items() if child.status is None and not run.limit.left()])
        for child in ended:
            self._collect(child)

    def _take(self, child: process.Child) -> Run:
        run = self.running.pop(child)
        run.elapsed = child.ended - run.started
        if child.status != 0:  # nobody reads a green's output, and there may be many batches of it
            run.streams += child.streams
        return run

    def _collect(self, child: process.Child) -> None:
        run = self._take(child)
        run.statuses.append(child.status or 0)
        if clock.interrupted():  # it was told to end too, and so its status says nothing of the work
            self._finish(run, "cut")
        elif len(run.statuses) == len(run.job.commands):
            self._finish(run, "exited")
        else:
            self._spawn(run)

    def _cut(self, children: list[process.Child]) -> None:
        process.kill(children)
        for child in children:
            self._finish(self._take(child), "cut")

    def _finish(self, run: Run, end: End) -> None:
        run.end, run.ended = end, clock.now_ns()
        self._unlock(run.job)
        self._on_end(run)

    def _unlock(self, job: Job) -> None:
        for name in job.locks:
            self.store.unlock(f"lock {name}")
