"""Stop: pay what the turn made due, judge the reds, and either block or close the turn."""

from __future__ import annotations

from .. import clock, lean
from ..errors import Problem
from ..notices import Notice, listing
from ..record import Record
from ..store import StateError
from . import tracking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from ..terms.scope import Paths
    from .books import Books
    from .turn import Turn


class Settlement(Record):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the work stops
    reason: str = ""  # if there is one, the turn is blocked
    unrecorded: list[Notice] = []  # what the user is told in its place, should the block not be recorded


def settle(turn: Turn, settings_files: Collection[str]) -> Settlement:
    state, settlement = turn.state, Settlement()
    try:
        if not state.looked:
            raise clock.OutOfTime
        tracking.look_for_own(turn)
        own = turn.history.own()
        unseen = [path for path in turn.written() if path not in turn.history.changes]
        if not own and not unseen and not state.blocked_for:
            turn.close("no change")
            return settlement
        _settle(turn, own, unseen, settings_files, settlement)
    except (clock.OutOfTime, Problem) as error:
        if isinstance(error, StateError):
            raise
        if not clock.interrupted():
            settlement.notices += _give_up(turn, error)
    return settlement


def _settle(
    turn: Turn, paths: list[str], unseen: list[str], settings_files: Collection[str], settlement: Settlement
) -> None:
    from ..terms.scope import Paths
    from . import oversight
    from .books import Books

    state, books, own = turn.state, Books(turn.store), Paths(paths)
    settlement.notices += oversight.terms_changed(turn, own, unseen, settings_files) + oversight.unwatched(turn, unseen)
    due, outcome = _pay(turn, books, own, settlement) if paths else ((), "no change")
    # What this turn broke or left owing, and has since undone, is not on its record.
    for name in [name for name, red in books.reds.items() if red.broken_by == state.opened and name not in due]:
        books.acquit(name)
    for name in [name for name, debt in books.debts.items() if debt.turn == state.opened and name not in due]:
        books.forgive(name)
    if not settlement.reason and not clock.interrupted():
        left = {*books.debts, *(name for name, red in books.reds.items() if red.broken_by)}
        repaired = [name for name in state.blocked_for if name not in left]
        turn.close(outcome, **({"repaired": repaired} if state.blocked_for else {}))


def _pay(turn: Turn, books: Books, own: Paths, settlement: Settlement) -> tuple[Collection[str], str]:
    """Return the contracts that the turn's changes make due, and a word for how they stand."""
    from .dues import Dues
    from .reckoning import Reckoning

    deadline = turn.deadline()
    dues = Dues(turn, books, own, deadline)
    settlement.notices += dues.plan.notices
    settlement.stops += dues.plan.stops
    work = lean.digest([(path, turn.history.latest.changes.get(path)) for path in own.all])
    reckoning = Reckoning(turn, dues, work)
    reckoning.pay_all(deadline)
    settlement.notices += reckoning.notices
    if reckoning.broken and not clock.interrupted():
        settlement.reason, settlement.unrecorded = reckoning.block()
    due = {name for name, paths in dues.paths.items() if paths} | (books.debts.keys() if dues.plan.failed else set())
    outcome = "red" if due & books.reds.keys() else "owing" if due & books.debts.keys() else "green"
    return due, "stopped" if settlement.stops else outcome


def _give_up(turn: Turn, error: Exception) -> list[Notice]:
    """The tree could not be read. What its tools named is all that can be handed on."""
    from .books import Books

    books, named = Books(turn.store), turn.written()
    books.leave_unplanned([*books.unplanned, *named])
    turn.close("unchecked")
    if not named and not turn.state.calls and not isinstance(error, Problem):
        return []
    text = f"The working tree could not be read in time, so no check saw {listing(named) or 'this turn'}."
    if isinstance(error, Problem):
        return [Notice(code="internal-error", subject="git", text=f"This turn was not checked: {error}", about=None)]
    return [Notice(code="unchecked", subject="the working tree", text=text, about=None)]
