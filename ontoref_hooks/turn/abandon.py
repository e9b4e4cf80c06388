"""A turn that will never see a Stop: what it left unchecked becomes the worktree's debt."""

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..state import tables
from ..state.records.turns import OpenTurn
from ..state.store import Store
from . import recording, stop
from .outstanding import Outstanding
from .turn import ABANDONED_AFTER, Turn, session_lock


def is_stale(record: OpenTurn) -> bool:
    return clock.now() - record.active > ABANDONED_AFTER


def abandon(turn: Turn) -> None:
    outstanding, opened = Outstanding.read(turn.store), turn.record.opened
    turn.tracker.next_event()
    try:
        work = stop.look(turn)
        agenda = stop.plan(turn, work, outstanding)
        stop.record(turn, work, outstanding, agenda, [])
        for case in (case for case in agenda.cases if case.own):
            outstanding.owe(case.bill.name, recording.debt_of(case, "abandoned", opened, turn.record.session))
        names = [name for name in outstanding.debts if name in agenda.owed.touched]
        names += work.own.all if agenda.owed.plan.failed else ()
    except (clock.OutOfTime, Problem):
        names = turn.known_work()
        outstanding.leave_unplanned(names)
    if names:
        turn.store.update(tables.ABANDONED, "", lambda others: sorted({*names, *(others or ())}))
    turn.close("abandoned")


def sweep(store: Store, arrived: float) -> list[str]:
    """Abandon the turns that have had no event for a day, and return their sessions."""
    swept = []
    for session in [session for session, record in store.all(tables.TURN).items() if is_stale(record)]:
        if store.locks.take(session_lock(store.worktree, session)) and (record := store.get(tables.TURN, session)):
            abandon(Turn(store, record, arrived))
            swept.append(session)
    return swept


def report(store: Store) -> list[Notice]:
    """Tell, once, of what abandoned turns have left."""
    if not (names := store.get(tables.ABANDONED)):
        return []
    store.update(tables.ABANDONED, "", lambda now: sorted(set(now or ()).difference(names)) or None)
    text = f"A turn ended before its work was checked: {listing(names)}. The next turn that edits will see to it."
    return [Notice(code="unchecked", subject=names[0], text=text, about=None)]
