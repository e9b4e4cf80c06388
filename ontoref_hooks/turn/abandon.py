"""A turn that will never see a Stop: what it left unchecked becomes the worktree's debt."""

from __future__ import annotations

from .. import clock
from ..errors import Problem
from ..notices import Notice, listing
from .turn import ABANDONED_AFTER, Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..store import Store


def abandon(turn: Turn) -> None:
    from ..terms.scope import Paths
    from . import tracking
    from .books import Books
    from .dues import Dues

    turn.state.next_event(turn.now())
    books, names = Books(turn.store), []
    try:
        if not turn.state.looked:
            raise clock.OutOfTime
        tracking.look(turn)
        if own := turn.history.own():
            dues = Dues(turn, books, Paths(own), turn.deadline())
            for bill in dues.unknown():
                if dues.own_paths(bill):
                    dues.defer(bill, "abandoned")
            names = [name for name, debt in books.debts.items() if dues.paths.get(name)]
            names += own if dues.plan.failed else ()
    except (clock.OutOfTime, Problem):
        names = turn.written()
        books.leave_unplanned([*books.unplanned, *names])
    if names:
        turn.store.put("abandoned", "", sorted({*names, *(turn.store.get("abandoned") or ())}))
    turn.close("abandoned")


def sweep(store: Store, began: float) -> list[str]:
    """Abandon the turns that have had no event for a day, and return their sessions."""
    swept = []
    for session, doc in store.all("turn").items():
        idle = clock.now() - doc["active"] > ABANDONED_AFTER
        if idle and store.lock(f"session {session}") and (doc := store.get("turn", session)):
            abandon(Turn.revive(store, doc, began))
            swept.append(session)
    return swept


def report(store: Store) -> list[Notice]:
    """Tell, once, of what abandoned turns have left."""
    if not (names := store.get("abandoned")):
        return []
    store.put("abandoned", "", None)
    text = f"A turn ended before its work was checked: {listing(names)}. The next turn that edits will see to it."
    return [Notice(code="unchecked", subject=names[0], text=text, about=None)]
