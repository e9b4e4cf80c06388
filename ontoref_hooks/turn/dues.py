"""What a turn owes as it ends: the contracts that its own changes make due, and the worktree's debt."""

from __future__ import annotations

from .. import clock
from ..payment import bills
from ..payment.bills import Bill
from ..terms.plan import Request
from ..terms.scope import Paths
from . import baselines
from .books import Debt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .books import Books
    from .history import Baseline
    from .turn import Turn


class Dues:
    def __init__(self, turn: Turn, books: Books, own: Paths, deadline: clock.Deadline) -> None:
        self.turn, self.books, self.own = turn, books, own
        owed = [path for debt in books.debts.values() for path in debt.paths] if turn.terms.settings.planner else []
        paths = Paths([*own.all, *books.unplanned, *owed])
        self.plan = plan = turn.planner.plan(Request(moments=["Turn"], paths=paths, also=books.debts), deadline)
        self.paths = {due.contract.name: due.paths for due in plan.due}
        self.baselines: dict[str, Baseline | None] = {}

        for due in plan.due:
            if due.contract.per_file and (debt := books.debts.get(due.contract.name)):
                due.paths = [*due.paths, *debt.paths]
        payable = [due for due in plan.due if due.action != "skip"]
        drawn_up = {bill.contract.name: bill for bill in bills.make(turn.worktree, payable, turn.deadline_to_look())}
        self.bills = [drawn_up[due.contract.name] for due in plan.runnable if due.contract.name in drawn_up]
        for due in payable:
            if due.contract.name not in drawn_up:  # its files are gone
                books.forgive(due.contract.name)
                if due.paths:
                    books.mark_green(due.contract.name, due.paths)
            elif due.action != "run":
                self.defer(
                    drawn_up[due.contract.name], "untrusted" if due.action == "untrusted" else "validity-unknown"
                )

        books.leave_unplanned(paths.all if plan.failed else ())
        undecided = {f"{sow}/{contract}" for sow, contract, why in plan.not_due if why in ("unknown", "invalid")}
        if not plan.failed and not any(sow.invalid for sow in turn.terms.sows):
            for name in books.debts.keys() - self.paths.keys() - undecided:
                books.forgive(name)

    def own_paths(self, bill: Bill) -> list[str]:
        """Empty if the bill is only debt."""
        return self.own.making_due(bill.contract)

    def baseline(self, bill: Bill) -> Baseline | None:
        name = bill.contract.name
        if name not in self.baselines:
            self.baselines[name] = baselines.of(self.turn, bill, self.own) if self.own_paths(bill) else None
        return self.baselines[name]

    def defer(self, bill: Bill, why: str, *, started: bool = False) -> None:
        name, now, baseline = bill.contract.name, clock.now(), self.baseline(bill)
        if baseline and bill.files:  # files may join the debt later, of which this baseline knows nothing
            baseline = baseline.replace(speaks_for=baseline.speaks_for or bill.files)
        paths = bill.files or self.paths[name][:20]
        debt = Debt(since=now, waiting_since=now, turn=self.turn.state.opened, why=why, paths=paths, baseline=baseline)
        self.books.owe(name, debt, started=started)

    def unknown(self) -> list[Bill]:
        """The bills, less what is known to be green on the present content, which is settled here."""
        turn, left = self.turn, []
        for bill in self.bills:
            name, latest = bill.contract.name, turn.history.latest
            green = {part for part in bill.parts if turn.cache.is_green(bill.contract, latest, part)}
            if green:
                self.books.mark_green(name, green if bill.files else ())
            if len(green) < len(bill.parts):
                left.append(Bill(contract=bill.contract, files=[file for file in bill.files if file not in green]))
            else:
                self.books.forgive(name)
                turn.hit(name)
        return left
