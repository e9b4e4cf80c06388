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
from ..terms.plan import Request
from ..terms.planner import Planner
from ..terms.scope import Paths
from . import handover, plan, runs
from .cache import Cache
from .checks import Check
from .examination import site_of

_PATIENCE = 120.0  # seconds


def after_session(store: Store) -> None:
    """Delete what is cheap to delete, and leave the rest to a process of its own, since no host waits for this."""
    earlier.tidy(store)
    private_copy.remove_unused()
    has_notes = any(runs.notes_folder(store.worktree).glob("*/*"))
    if has_notes and not store.all(tables.TURN):
        with suppress(OSError):  # the next session will try again
            process.detach([*process.OURSELVES, "watch", "--clean-up"], store.worktree.root, process.environment())


def drop_what_runners_kept(store: Store, planner: Planner) -> None:
    """Have each test runner remove what it has kept for speed. Only trusted commands are run."""
    cache, deadline = Cache(store, planner), clock.Deadline(_PATIENCE)
    handover.clear_the_way(store, deadline)
    handover.await_teardowns(store, deadline)
    present = store.snapshot(deadline)
    with site_of(store) as site:
        everything = Request(moments=MOMENTS, paths=Paths(()), regardless=True, by_terms=True)
        for contract in (due.contract for due in planner.plan(everything, deadline).runnable):
            task = plan.plain_task(cache, Check(contract=contract), present)
            notes = runs.notes_folder(store.worktree, task.record.name)
            if task.runner and any(notes.glob("*")) and not store.keys(tables.TURN):
                check_runs = runs.Runs(site, task, deadline)
                suite = check_runs.suite()
                launch = check_runs.runner.cleanup(suite)
                if launch is None or suite.launcher.run([launch], lambda: False)[0].status == 0:
                    shutil.rmtree(notes, ignore_errors=True)
