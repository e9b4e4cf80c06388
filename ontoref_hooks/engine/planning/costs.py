"""What a check's runs teach of its cost, and of where it may run."""

from typing import Any

from msgspec.structs import replace

from ...base import clock
from ...state import tables
from ...state.records.checks import Cost
from ...state.records.results import Outcome, Result
from ...state.store import Store
from ...terms.model import Contract
from .checks import Check

TOO_SLOW_SHARE = 0.8  # of the budget: a check that has had this much and has never finished is not started again
_START_UP_TIME = 0.5  # seconds of a budget that no check can have, where the hook is slow to start; a quarter at most


def of(store: Store, contract: Contract) -> Cost:
    return store.get(tables.COST, contract.terms) or Cost()


def estimate(store: Store, check: Check) -> float | None:
    """Return the seconds that the check's whole command is expected to take, if that is known."""
    return of(store, check.contract).estimate(check.contract.cost, len(check.files))


def runs_by_test(store: Store, contract: Contract) -> bool:
    """Tell whether a turn runs some of its tests. Where selection cannot attach, it is a check like any other."""
    return bool(contract.select) and not of(store, contract).detached


def is_switched_off(store: Store, contract: Contract, budget: float) -> bool:
    """Tell whether the hook no longer starts it. Selected tests fit whatever time there is."""
    cost = of(store, contract)
    if runs_by_test(store, contract):
        return cost.retired == "rewrites"
    return cost.is_switched_off(budget)


def may_run_in_background(store: Store, contract: Contract) -> bool:
    """Tell whether a check may run while nobody waits for it.

    A check that uses a server shares it with the user, so it runs unasked only if its contract says so.
    """
    cost = of(store, contract)
    if cost.copy_problem or cost.retired == "rewrites":
        return False
    if contract.ahead is None:
        return not cost.server
    return contract.ahead


def note(store: Store, contract: Contract, **facts: Any) -> None:
    store.update(tables.COST, contract.terms, lambda cost: replace(cost or Cost(), **facts))


def learn(store: Store, check: Check, result: Result, budget: float) -> None:
    store.update(
        tables.COST, check.contract.terms, lambda cost: after(cost or Cost(), result, len(check.files), budget)
    )


def after(cost: Cost, result: Result, files: int, budget: float) -> Cost:
    """Return the cost as a run has changed it. `files` is how many the run was given."""
    has_ended = result.outcome.is_conclusive
    # A run that was cut off early only seems to have attached.
    if result.attach_problem or (result.attach_problem is not None and has_ended):
        cost = replace(cost, detached=bool(result.attach_problem), attach_problem=result.attach_problem)
    if result.made_of == "tests":  # some of a suite's tests say nothing of the whole
        return cost
    if has_ended:
        if cost.retired == "slow" and result.seconds <= budget:
            cost = replace(cost, retired="")
        return replace(cost, measured=round(result.seconds, 3), files=files, at_least=0)
    if result.outcome is not Outcome.CUT_OFF or clock.interrupted():
        return cost
    if cost.measured is None and result.seconds >= TOO_SLOW_SHARE * (budget - min(_START_UP_TIME, budget / 4)):
        cost = replace(cost, retired="slow", budget=budget)
    return replace(cost, at_least=result.seconds)


def side_by_side(seconds: list[float], slots: int) -> float:
    """Return about how long runs of these lengths take together."""
    return max([sum(seconds) / slots, *seconds])
