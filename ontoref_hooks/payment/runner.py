"""Running jobs side by side, in the order given, until one deadline."""

from __future__ import annotations

from .. import clock, process
from ..record import Record
from . import orphans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Literal

    from ..store import Store

_GLANCE = 0.05  # seconds between looks at what no signal announces: another process's lock, or the observer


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
        self.end: Literal["deferred", "cut", "exited"] = "deferred"
        self.statuses: list[int] = []
        self.streams: list[process.Stream] = []
        self.error = ""  # why it could not be started
        self.had_company = False
        self.began = self.ended = 0
        self.elapsed = 0.0
        self.limit = clock.Deadline()


class Runner:
    """`on_end` may add jobs to the front of `waiting`, and bring `deadline` forward; so may `on_glance`."""

    def __init__(self, store: Store, places: int, deadline: clock.Deadline) -> None:
        self.store, self.places, self.deadline = store, places, deadline
        self.waiting: list[Job] = []
        self.running: dict[process.Child, Run] = {}
        self._births: dict[process.Child, str] = {}
        self._register = orphans.Register(store, process.new_mark(), 2 * places)

    def run(self, jobs: Sequence[Job], on_end: Callable[[Run], None], on_glance: Callable[[], None] | None) -> None:
        self.waiting, self._on_end = list(jobs), on_end
        self._register.update({})
        try:
            while (self.waiting or self.running) and self.deadline.left():
                locked_out = self._start_what_fits()
                if not self.running and not locked_out:
                    continue
                self._register.update({child: self._births[child] for child in self.running})
                if on_glance:
                    on_glance()
                soonest = min((run.limit.left() for run in self.running.values()), default=_GLANCE)
                nap = min(soonest, _GLANCE) if locked_out or on_glance else soonest
                for child in process.wait(self.running, self.deadline.within(nap)):
                    self._collect(child)
                self._cut([child for child, run in self.running.items() if not run.limit.left()])
        finally:
            self._cut(list(self.running))
            self._register.close()
        while self.waiting:
            on_end(Run(self.waiting.pop(0)))

    def _start_what_fits(self) -> bool:
        """Say whether a job is waiting for a lock that another process holds."""
        locked_out = False
        for job in list(self.waiting):
            others = [run.job for run in self.running.values()]
            if len(others) >= self.places or any(other.alone for other in others):
                break
            if (job.estimate or 0) > self.deadline.left():
                self.waiting.remove(job)
                self._on_end(Run(job))
            elif (job.alone and others) or any(lock in other.locks for other in others for lock in job.locks):
                continue
            elif all(self.store.lock(f"lock {name}") for name in job.locks):
                self.waiting.remove(job)
                run = Run(job)
                run.began, run.limit = clock.now_ns(), clock.Deadline(job.timeout or float("inf"))
                self._spawn(run)
            else:
                self._unlock(job)
                locked_out = True
        return locked_out

    def _spawn(self, run: Run) -> None:
        job = run.job
        try:
            child = process.Child(job.commands[len(run.statuses)], job.cwd, job.env, mark=self._register.next_mark())
        except OSError as error:
            run.error = str(error)
            self._finish(run, "exited")
            return
        self.running[child], self._births[child] = run, process.birth(child.pid)
        for other in self.running.values():
            other.had_company |= len(self.running) > 1

    def _take(self, child: process.Child) -> Run:
        run = self.running.pop(child)
        del self._births[child]
        run.elapsed += child.ended - child.started
        if child.status != 0:  # nobody reads a green's output, and there may be many batches of it
            run.streams += child.streams
        return run

    def _collect(self, child: process.Child) -> None:
        run = self._take(child)
        run.statuses.append(child.status or 0)
        if len(run.statuses) < len(run.job.commands):
            self._spawn(run)
        else:
            self._finish(run, "exited")

    def _cut(self, children: list[process.Child]) -> None:
        process.kill(children)
        for child in children:
            self._finish(self._take(child), "cut")

    def _finish(self, run: Run, end: Literal["cut", "exited"]) -> None:
        run.end, run.ended = end, clock.now_ns()
        self._unlock(run.job)
        self._on_end(run)

    def _unlock(self, job: Job) -> None:
        for name in job.locks:
            self.store.unlock(f"lock {name}")
