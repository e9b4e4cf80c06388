"""A turn that will never see a Stop: what it left unchecked becomes pending work of the worktree."""

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..state import tables
from ..state.records.turns import OpenTurn
from ..state.store import Store
from . import stop
from .pending import PendingWork
from .reply import StopResults
from .turn import Turn, session_lock

ABANDONED_AFTER = clock.DAY


def is_stale(record: OpenTurn) -> bool:
    return clock.now() - record.active > ABANDONED_AFTER


def abandon(turn: Turn) -> None:
    """Close a turn without running anything."""
    pending = PendingWork(turn.store)
    turn.tracker.next_event()
    try:
        agenda = stop.make_plan(turn)
        newly_due = [task for task in agenda.to_run if task.own or task.name in agenda.due.touched]
        agenda.held += [(task, "abandoned") for task in newly_due]
        stop.record(turn, pending, StopResults(agenda=agenda, answers=list(agenda.answered)))
        names = [name for name, work in pending.pending.items() if work.is_due and name in agenda.due.touched]
        if agenda.due.plan.failed:
            names += turn.work().changes.own.all
    except (clock.OutOfTime, Problem):
        names = turn.known_work()
        pending.leave_unplanned(names)
    if names:
        turn.store.update(tables.ABANDONED, "", lambda others: sorted({*names, *(others or ())}))
    turn.close("abandoned")


def sweep(store: Store, arrived: float) -> list[str]:
    """Abandon the turns that have had no event for a day, and return their sessions."""
    swept = []
    stale = [session for session, record in store.all(tables.TURN).items() if is_stale(record)]
    for session in stale:
        if not store.locks.take(session_lock(store.worktree, session)):
            continue
        if record := store.get(tables.TURN, session):  # another hook may have closed it before the lock was taken
            abandon(Turn(store, record, arrived))
            swept.append(session)
    return swept


def report(store: Store) -> list[Notice]:
    """Tell, once, of what abandoned turns have left."""
    names = store.get(tables.ABANDONED)
    if not names:
        return []
    store.update(tables.ABANDONED, "", lambda now: sorted(set(now or ()).difference(names)) or None)
    text = f"A turn ended before its work was checked: {listing(names)}. The next turn that edits will see to it."
    return [Notice(code="unchecked", subject=names[0], text=text, about=None)]
