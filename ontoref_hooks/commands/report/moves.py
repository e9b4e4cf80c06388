"""Which contracts are priced at the wrong moment."""

import statistics
from collections.abc import Sequence

from msgspec import Struct

from ...state.ledger import Run
from ...state.records.contracts import Cost
from ...terms.model import Contract

# Shares of the budget. A block and its repair take four runs. The gap keeps a contract from being sent to and fro.
_DEAR, _CHEAP = 1 / 4, 1 / 10
_RECENT = 9  # runs


class Move(Struct):
    contract: Contract
    to: str
    seconds: float
    cut_off: bool = False  # then `seconds` is only the least that it takes


def advise(contract: Contract, cost: Cost, runs: Sequence[Run], budget: float) -> Move | None:
    """The last run and the recent ones have to agree, so neither one cold run nor an old command moves anything."""
    last = max(cost.estimate(contract.cost) or 0, cost.at_least)
    usual = statistics.median([run.s for run in runs[-_RECENT:]] or [last])
    # With `select`, a turn runs only as many tests as fit, however long the whole suite is.
    if contract.pay_at == "Turn" and not contract.select and min(last, usual) > budget * _DEAR:
        cut_off = last == cost.at_least
        return Move(contract, "Commit", last if cut_off else usual, cut_off)
    if contract.pay_at == "Commit" and cost.measured is not None and max(last, usual) <= budget * _CHEAP:
        return Move(contract, "Turn", usual)
    return None
