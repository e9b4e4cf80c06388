"""`pay`: the hook's planner and runner, with no turn and no budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from .. import clock
from ..notices import Notice
from ..payment import bills
from ..payment.bills import Bill
from ..payment.payer import PAYING, Observer, Payer
from ..payment.verdicts import Cache, Result
from ..record import Record
from ..turn import wording
from ..turn.books import Books

if TYPE_CHECKING:
    from ..payment.runner import Runner
    from ..snapshot import Snapshot
    from ..terms.plan import Plan
    from .selection import Selection
    from .workspace import Workspace


class Progress(Protocol):
    def running(self, names: Sequence[str], waiting: int) -> None: ...
    def finished(self, bill: Bill, result: Result) -> None: ...


class Payment(Record):
    results: list[tuple[Bill, Result]]
    notices: list[Notice]
    not_due: list[tuple[str, str, str]]
    stopped: bool  # by an order of unknown validity
    skipped: bool  # some contracts were, for the same reason
    planned: bool  # False if an outside planner failed

    @property
    def all_green(self) -> bool:
        return self.planned and not self.stopped and all(result.outcome == "green" for _, result in self.results)

    @property
    def refuses_commit(self) -> bool:
        """A stale contract or a typo in the terms must not keep anyone from committing the repair."""
        return self.stopped or any(r.outcome == "red" and b.contract.on_fail == "Block" for b, r in self.results)

    def rows(self) -> list[dict[str, object]]:
        return [
            {"sow": b.contract.sow, "contract": b.contract.id, "verdict": r.outcome, "elapsed_s": round(r.elapsed, 3)}
            for b, r in self.results
        ]


class Watched(Observer):
    """Shows each run to a person."""

    def __init__(self, space: Workspace, progress: Progress) -> None:
        self.space, self.progress = space, progress
        self.on_glance = self._glance

    def _glance(self, runner: Runner) -> None:
        self.progress.running([name for run in runner.running.values() for name in run.job.names], len(runner.waiting))

    def look(self) -> Snapshot:
        return self.space.snapshot()

    def review(self, bill: Bill, result: Result, runner: Runner) -> bool:
        if not clock.interrupted():
            self.progress.finished(bill, result)
        return False


def pay(selection: Selection, progress: Progress) -> Payment:
    space = selection.space
    planner = space.planner(on_purpose=True)
    plan = selection.plan(planner)
    due = bills.make(space.worktree, plan.runnable, clock.Deadline())
    payer = Payer(Cache(space.store, planner), Watched(space, progress), "pay", budgeted=False)
    space.store.lock(PAYING, together=True)
    results = payer.pay(due, selection.snapshot, clock.Deadline()) if due else {}
    notices = [*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices, *payer.notices]
    paid = [(bill, results[bill.contract.name]) for bill in due]
    notices += (wording.cannot_run(bill.contract, result) for bill, result in paid if result.outcome == "cannot-run")
    _settle(selection, plan, paid)
    return Payment(
        results=paid,
        notices=notices,
        not_due=plan.not_due,
        stopped=bool(plan.stops),
        skipped=len(plan.runnable) < len(plan.due),
        planned=not plan.failed,
    )


def _settle(selection: Selection, plan: Plan, paid: Sequence[tuple[Bill, Result]]) -> None:
    books = Books(selection.space.store)  # read afresh: a turn may have ended meanwhile
    for bill, result in paid:
        enter(books, bill, result)
    if not selection.takes_debt or plan.failed:
        return
    unanswered = {bill.contract.name for bill, result in paid if result.outcome not in ("green", "red")}
    for name in {due.contract.name for due in plan.runnable} - unanswered:
        books.forgive(name)  # it was given all the files that it was owed for, but those that are gone
    if not unanswered and not selection.sow and len(plan.runnable) == len(plan.due):
        books.leave_unplanned(set(books.unplanned).difference(selection.books.unplanned))


def enter(books: Books, bill: Bill, result: Result) -> None:
    """Put a verdict that no turn asked for into the worktree's books."""
    if result.outcome not in ("green", "red"):
        return
    name = bill.contract.name
    debt = books.debts.get(name)
    if result.reading is None:
        books.mark_green(name, bill.files)
    else:
        from ..turn.judge import Changes, judge

        broken = debt and judge(debt.baseline, result.reading, Changes()).code == "regression"
        books.mark_red(bill, result, debt.turn if debt and broken else None)
    if debt and (not bill.files or set(bill.files).issuperset(debt.paths)):
        books.forgive(name)
