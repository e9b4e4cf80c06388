"""Doing the tasks of one Stop, command or round side by side, and noting what their runs teach."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ...base import clock
from ...state import ledger
from ...state.records.results import Result
from ...state.store import Store
from ...suites.model import Suite
from ...system import stopping
from ..planning import costs
from ..planning.cache import Cache
from ..planning.checks import Task
from . import executor
from .executor import Executor, Job
from .runs import CheckRuns, RunContext

T = TypeVar("T")

_WRAP_UP = 1.5  # seconds, for the results of thousands of tests


class FinishedTask(Struct, Generic[T], kw_only=True):
    """A task that has come to an end, with the value that its thread returned."""

    task: Task
    value: T
    entries: list[ledger.RunEntry]  # one for each run
    server: str = ""
    suite: Suite | None = None  # if it ran tests
    in_tree_from: int = 0  # when it ran in the worktree, on the clock that stamps files
    in_tree_until: int = 0
    ran_alone: bool = True


@contextmanager
def run_context(store: Store, *, in_copy: bool = False) -> Iterator[RunContext]:
    """Give a context with a scratch folder, which is deleted when the last process that uses it has ended."""
    stopping.stop_orphaned_runs(store.folder)
    scratch = tempfile.mkdtemp(prefix="ontoref-")
    try:
        yield RunContext(store.worktree, store.folder, scratch, in_copy=in_copy)
    finally:
        stopping.remove_scratch(scratch, store.folder)


def jobs_for(store: Store, tasks: Sequence[Task]) -> dict[Job, list[Task]]:
    """Return a job for each command. Checks that run the same command on the same files share one."""
    alike: dict[object, list[Task]] = {}
    for task in tasks:
        contract = task.check.contract
        same = task.name if task.by_test else (contract.run, contract.dir, *task.check.files)
        alike.setdefault(same, []).append(task)
    return {_job(store, group): group for group in alike.values()}


def _job(store: Store, tasks: Sequence[Task]) -> Job:
    contracts = [task.check.contract for task in tasks]
    learnt = [costs.of(store, contract) for contract in contracts]
    job = Job(
        names=[task.name for task in tasks],
        locks=sorted({contract.lock for contract in contracts if contract.lock}),
        alone=any(cost.alone for cost in learnt),
    )
    if tasks[0].by_test:  # selected tests fit whatever time there is, and come before any other check
        job.estimate = 0
    else:
        estimates = [costs.estimate(store, task.check) for task in tasks]
        job.estimate = min((seconds for seconds in estimates if seconds is not None), default=None)
        job.at_least = max(cost.at_least for cost in learnt)
    return job


class TaskPool(Generic[T]):
    """Calls a function for each task, in threads. While iterating, the caller may steer the `executor`."""

    def __init__(self, cache: Cache, context: RunContext, deadline: clock.Deadline, role: str) -> None:
        """`role` is what the ledger says that the runs were for. With none, they are not entered."""
        self._cache = cache
        self._context = context
        self._deadline = deadline
        self._role = role
        self.executor: Executor[list[FinishedTask[T]]] = Executor(cache.store.locks, cache.settings.slots, deadline)

    def run(
        self, tasks: Sequence[Task], examine: Callable[[CheckRuns], T], first: str = ""
    ) -> Iterator[list[FinishedTask[T]]]:
        """Yield the tasks that have just ended; none at short intervals. The check `first` is sure of a place."""
        jobs = jobs_for(self._cache.store, tasks)
        for job, (task, *_) in jobs.items():
            if task.by_test:
                job.wrap_up = min(_WRAP_UP, self._deadline.left() / 20)
        ordered = executor.order(list(jobs), self._cache.settings.slots, self._deadline.left(), first)

        def do(job: Job, deadline: clock.Deadline) -> list[FinishedTask[T]]:
            return self._do(jobs[job], examine, deadline)

        with closing(self.executor.run(ordered, do)) as finishing:
            for finished in finishing:
                if finished is None:
                    yield []
                    continue
                job, ended = finished
                for done in ended:
                    done.ran_alone = job not in self.executor.ran_beside_others
                    self._note(done)
                yield ended

    def _do(
        self, tasks: Sequence[Task], examine: Callable[[CheckRuns], T], deadline: clock.Deadline
    ) -> list[FinishedTask[T]]:
        """Examine the tasks of one job. The longest timeout goes first, so that its run serves the others."""
        shared: dict[object, Result] = {}
        ended: list[FinishedTask[T]] = []
        for task in sorted(tasks, key=lambda task: task.check.contract.timeout or clock.NEVER, reverse=True):
            runs = CheckRuns(self._context, task, deadline, shared)
            done = FinishedTask(
                task=task, value=examine(runs), entries=runs.entries, server=runs.server, suite=runs.last_suite
            )
            first = ended[0] if ended else runs
            done.in_tree_from, done.in_tree_until = first.in_tree_from, runs.in_tree_until
            ended.append(done)
        return ended

    def _note(self, done: FinishedTask[T]) -> None:
        if not self._role:
            return
        store = self._cache.store
        for entry in done.entries:
            is_proof_in_turn = entry.role == "proof" and self._role == "stop"
            store.record(entry if is_proof_in_turn else replace(entry, role=self._role))
        if done.server:
            costs.note(store, done.task.check.contract, server=done.server)
