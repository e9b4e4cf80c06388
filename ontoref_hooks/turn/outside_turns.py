"""Verdicts that no turn asked for: those of `pay`, and of the background."""

from ..payment.bills import Bill
from ..payment.results import Result
from .judge import Changes, judge
from .outstanding import Outstanding


def enter(outstanding: Outstanding, bill: Bill, result: Result) -> bool:
    """Bring the reds and the debt up to date. False if the result is no verdict."""
    if result.outcome not in ("green", "red"):
        return False
    if result.reading is None:
        outstanding.mark_green(bill.name, result.cover)
    else:
        debt = outstanding.debts.get(bill.name)
        broken = debt and judge(debt.baseline, result.reading, Changes()).code == "regression"
        outstanding.mark_red(bill.name, result.cover, result.failing(), debt.turn if debt and broken else None)
    outstanding.forgive(bill.name, result.cover)
    return True
