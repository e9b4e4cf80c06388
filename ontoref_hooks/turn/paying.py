"""What the payer needs to know of a turn."""

from __future__ import annotations

from ..payment.payer import PAYING, Observer, Payer
from . import tracking

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .. import clock
    from ..notices import Notice
    from ..payment.bills import Bill
    from ..payment.verdicts import Result
    from ..snapshot import Snapshot
    from .turn import Turn

_TRIES = 3  # for a contract whose files change while it runs


class TurnObserver(Observer):
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._explained: set[str] = set()

    def pay(
        self, bills: Sequence[Bill], deadline: clock.Deadline, role: str, first: str = ""
    ) -> tuple[dict[str, Result], list[Notice]]:
        turn = self.turn
        turn.save()  # the runner's first commit keeps it, should this process be killed
        turn.store.lock(PAYING, together=True)
        payer = Payer(turn.cache, self, role)
        try:
            return payer.pay(bills, turn.history.latest, deadline, tries=_TRIES, first=first), payer.notices
        finally:
            turn.state.runs += payer.runs
            turn.store.unlock(PAYING)

    def look(self) -> Snapshot:
        # An untracked file that no tool named may be what the check leaves behind when the agent runs it too.
        history = self.turn.history
        self.own = set(history.own()) - set(history.latest.untracked).difference(self.turn.written())
        self.restored = self._explained = tracking.look(self.turn, after_runs=True)
        return self.turn.history.latest

    def explains(self, path: str) -> bool:
        return path in self._explained
