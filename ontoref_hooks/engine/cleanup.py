"""Removing what runs have kept: test databases and earlier texts when the last session ends, and unused copies."""

import shutil
from contextlib import suppress

from .. import private_copy
from ..authorship import earlier
from ..base import clock
from ..state import tables
from ..state.store import Store
from ..system import process
from ..terms.model import MOMENTS
from ..terms.patterns import Paths
from ..terms.plan import PlanRequest
from ..terms.planner import Planner
from . import handover
from .planning import plan
from .planning.cache import Cache
from .planning.checks import Check, Task
from .running import runs
from .running.pool import TaskPool, run_context

_PATIENCE = 120.0  # seconds


def after_session(store: Store) -> None:
    """Delete what is cheap to delete, and leave the rest to a process of its own, since no host waits for this."""
    earlier.tidy(store)
    private_copy.remove_unused()
    if any(runs.notes_folder(store.worktree).glob("*/*")) and not _is_in_use(store):
        with suppress(OSError):  # the next session will try again
            process.detach([*process.HOOK_COMMAND, "watch", "--clean-up"], store.worktree.root, process.environment())


def _is_in_use(store: Store) -> bool:
    """Return whether another session is known to be at work here. A turn that has long been quiet does not count."""
    turns = store.all(tables.TURN).values()
    return handover.has_sessions(store) or any(clock.now() - turn.active < handover.QUIET for turn in turns)


def drop_what_runners_kept(store: Store, planner: Planner) -> None:
    """Have each test runner remove what it has kept for speed. Only trusted commands are run, and in the copy."""
    cache, deadline = Cache(store, planner), clock.Deadline(_PATIENCE)
    handover.pause_background(store, deadline)
    handover.await_teardowns(store, deadline)
    # It runs as a round of the background, so that the Stop of a session that starts meanwhile waits for it.
    if not store.locks.take(handover.round_lock(store), deadline) or _is_in_use(store):
        return
    store.put(tables.ROUND, "", None)
    store.commit()
    with suppress(clock.OutOfTime), run_context(store, in_copy=True) as context:
        pool: TaskPool[None] = TaskPool(cache, context, deadline, role="")
        for _ in pool.run(_tasks_with_notes(cache, planner, deadline), _drop):
            pass


def _tasks_with_notes(cache: Cache, planner: Planner, deadline: clock.Deadline) -> list[Task]:
    """Return a task for each check whose runner has kept something."""
    everything = PlanRequest(moments=MOMENTS, paths=Paths(()), all_due=True, by_terms=True)
    present = cache.store.snapshot(deadline)
    tasks = {}
    for due in planner.plan(everything, deadline).runnable:
        task = plan.plain_task(cache, Check(contract=due.contract), present)
        if task.runner and any(runs.notes_folder(cache.store.worktree, task.record.name).glob("*")):
            tasks[task.record.name] = task
    return list(tasks.values())


def _drop(check_runs: runs.CheckRuns) -> None:
    """Run a runner's command for cleaning up, if it has one. If that fails, its notes stay for the next try."""
    runner, notes = check_runs.runner, check_runs.suite().notes
    if runner.cleanup(check_runs.suite()):
        try:
            with check_runs.at_present() as place:
                launch = runner.cleanup(check_runs.suite(place))
                if launch and place.launcher.run([launch], lambda: False)[0].status != 0:
                    return
        except private_copy.CopyError:
            return
    shutil.rmtree(notes, ignore_errors=True)
