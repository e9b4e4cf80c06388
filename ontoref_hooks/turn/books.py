"""What a worktree carries from turn to turn: its debt, its reds, and whether the gate is paused."""

from __future__ import annotations

import os

from .. import clock
from ..record import Record
from .history import Baseline

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable

    from ..payment.bills import Bill
    from ..payment.verdicts import Result
    from ..store import Store


class Debt(Record):
    since: float
    waiting_since: float  # for a place: since it arose, or was last started
    turn: float  # when the turn that left it opened
    why: str
    paths: list[str] = []
    baseline: Baseline | None = None


class Red(Record):
    since: float
    broken_by: float | None = None  # when the turn that broke it opened, if one is known to have
    files: list[str] = []  # of a {files} contract


class Books:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.reds = {name: Red(**doc) for name, doc in store.all("red").items()}
        self.debts = {
            name: Debt(**(doc | {"baseline": Baseline(**doc["baseline"]) if doc.get("baseline") else None}))
            for name, doc in store.all("debt").items()
        }
        self.unplanned: list[str] = store.get("unplanned") or []  # changed paths for which no plan could be made

    def owe(self, name: str, debt: Debt, *, started: bool = False) -> None:
        """An older debt keeps its baseline, which still shows what was so before any of the unchecked work."""
        if older := self.debts.get(name):
            waiting_since = debt.waiting_since if started else older.waiting_since
            debt = older.replace(why=debt.why, waiting_since=waiting_since, paths=sorted({*older.paths, *debt.paths}))
        self.debts[name] = debt
        self._store.put("debt", name, debt)

    def forgive(self, name: str) -> None:
        if self.debts.pop(name, None):
            self._store.put("debt", name, None)

    def leave_unplanned(self, paths: Iterable[str]) -> None:
        if (paths := sorted(set(paths))) != self.unplanned:
            self.unplanned = paths
            self._store.put("unplanned", "", paths or None)

    def mark_red(self, bill: Bill, result: Result, broken_by: float | None) -> None:
        name, verdicts = bill.contract.name, result.verdicts(bill.files) if bill.files else {}
        files = [file for file, verdict in verdicts.items() if not verdict.green]
        if green := verdicts.keys() - files:
            self.mark_green(name, green)
        red = self.reds.get(name, Red(since=clock.now()))
        self.reds[name] = red.replace(broken_by=red.broken_by or broken_by, files=sorted({*red.files, *files}))
        self._store.put("red", name, self.reds[name])

    def acquit(self, name: str) -> None:
        """The turn that broke a contract has taken that back. A red that is older than that turn remains."""
        red = self.reds[name]
        if red.broken_by and red.since < red.broken_by:
            self.reds[name] = red.replace(broken_by=None)
            self._store.put("red", name, self.reds[name])
        else:
            self.mark_green(name)

    def mark_green(self, name: str, files: Collection[str] = ()) -> None:
        """With files, only they are green, and the contract stays red for any others that still exist."""
        if red := self.reds.pop(name, None):
            others = set(red.files).difference(files) if files else ()
            if rest := sorted(file for file in others if os.path.exists(self._store.worktree.path(file))):
                self.reds[name] = red.replace(files=rest)
            self._store.put("red", name, self.reds.get(name))


def paused_until(store: Store) -> float | None:
    until = store.get("pause")
    return until if until and until > clock.now() else None
