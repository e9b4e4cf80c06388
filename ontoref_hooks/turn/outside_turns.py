"""Verdicts that no turn asked for: those of `pay`, and of the background."""

from ..payment.bills import Bill
from ..payment.results import Result
from ..state.records.contracts import Debt
from .judge import Changes, judge
from .outstanding import Outstanding


def enter(outstanding: Outstanding, bill: Bill, result: Result) -> bool:
    """Bring the reds and the debt up to date. False if the result is no verdict."""
    if result.outcome not in ("green", "red"):
        return False
    if result.outcome == "green":
        outstanding.mark_green(bill.name, result.cover)
    else:
        debt = outstanding.debts.get(bill.name)
        broken_by = debt.turn if debt and broke(debt, result) else None
        outstanding.mark_red(bill.name, result.cover, result.failing(), broken_by)
    outstanding.forgive(bill.name, result.cover)
    return True


def broke(debt: Debt, result: Result) -> bool:
    """Whether a red shows that the work which left the debt broke the contract."""
    if result.reading:
        return judge(debt.baseline, result.reading, Changes(own=debt.paths)).code == "regression"
    return bool(result.tests and any(failure.blocks for failure in result.tests.failures))
