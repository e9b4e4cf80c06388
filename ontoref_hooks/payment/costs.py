"""What a contract's runs teach of its cost."""

from typing import Any

from msgspec.structs import replace

from ..base import clock
from ..state import ledger, tables
from ..state.records.contracts import Cost
from ..state.store import Store
from ..terms.model import Contract
from .bills import Bill
from .results import Result

HOPELESS = 0.8  # of the budget: a contract that has had this much and has never finished is not started again
_OWN_TIME = 0.5  # seconds of a budget that no check can have, where the hook is slow to start; a quarter at most


def of(store: Store, contract: Contract) -> Cost:
    return store.get(tables.COST, contract.terms) or Cost()


def estimate(store: Store, bill: Bill) -> float | None:
    """Selected tests fit whatever time there is, and come before any other check."""
    return 0 if bill.ask else of(store, bill.contract).estimate(bill.contract.cost, len(bill.files))


def bars(store: Store, bill: Bill, budget: float) -> bool:
    """Whether the hook no longer starts it."""
    cost = of(store, bill.contract)
    return cost.retired == "rewrites" if bill.ask else cost.bars(budget)


def note(store: Store, contract: Contract, **facts: Any) -> None:
    store.update(tables.COST, contract.terms, lambda cost: replace(cost or Cost(), **facts))


def after(cost: Cost, result: Result, files: int, budget: float) -> Cost:
    """`files` is how many the run was given. Some of a suite's tests say nothing of the whole."""
    if result.cover.kind == "tests":
        return cost
    if result.tests and result.outcome == "timeout":  # one that was cut early only seems to have attached
        cost = replace(cost, detached=cost.detached or not result.tests.attached)
    if result.outcome in ("green", "red"):
        cost = replace(cost, detached=not result.tests.attached) if result.tests else cost
        retired = "" if cost.retired == "slow" and result.elapsed <= budget else cost.retired
        return replace(cost, measured=round(result.elapsed, 3), files=files, at_least=0, retired=retired)
    if result.outcome != "timeout" or clock.interrupted():
        return cost
    if cost.measured is None and result.elapsed >= HOPELESS * (budget - min(_OWN_TIME, budget / 4)):
        cost = replace(cost, retired="slow", budget=budget)
    return replace(cost, at_least=result.elapsed)


def learn(store: Store, bill: Bill, result: Result, budget: float) -> None:
    store.update(tables.COST, bill.contract.terms, lambda cost: after(cost or Cost(), result, len(bill.files), budget))


def enter(store: Store, bill: Bill, result: Result, role: str) -> None:
    """Put a run in the ledger. `role` is what it was for."""
    if result.outcome != "deferred":
        seconds, moment = round(result.elapsed, 3), bill.contract.pay_at
        store.record(ledger.Run(contract=bill.name, at_moment=moment, role=role, verdict=result.outcome, s=seconds))


def wall_clock(estimates: list[float], slots: int) -> float:
    """About how long runs take side by side."""
    return max([sum(estimates) / slots, *estimates])
