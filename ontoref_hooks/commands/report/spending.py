"""What a worktree's turns have spent, by turn, by model and by subagent, and the limits that would suit them."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ...spend import limits, totals
from ...spend.totals import Prices, Total
from ...state.records.spend import Spent
from ...terms.model import Limits

FEWEST_TURNS = 10  # that a suggested limit rests on
_HEADROOM = 2  # times the 95th percentile: a limit is for the turn that runs away, and not for a long one


class TurnSpend(Struct, kw_only=True):
    session: str
    began: float
    total: Total
    subagents: Total
    repairs: Total
    stopped: bool


class Spending(Struct, kw_only=True):
    limits: Limits
    turns: list[TurnSpend]  # the oldest first
    total: Total
    repairs: Total  # between a block and the next Stop
    by_model: dict[str, Total]
    by_subagent: dict[tuple[str, str], Total]
    suggested: Limits | None

    def turns_over(self, these: Limits) -> int:
        """Return how many turns would have gone past these limits."""
        return sum(limits.level(turn.total, these) == "over" for turn in self.turns)


def sum_up(entries: Iterable[Spent], prices: Prices, in_force: Limits) -> Spending:
    by_turn = {(entry.session, entry.began): entry for entry in entries}  # a later entry replaces an earlier one
    latest = sorted(by_turn.values(), key=lambda entry: entry.began)
    shares = [share for entry in latest for share in entry.shares]
    turns = [_turn_spend(entry, prices) for entry in latest]
    return Spending(
        limits=in_force,
        turns=turns,
        total=totals.total(shares, prices, sum(entry.calls for entry in latest)),
        repairs=totals.total((share for share in shares if share.repairing), prices),
        by_model=totals.by_model(shares, prices),
        by_subagent=totals.by_subagent(shares, prices),
        suggested=suggest([turn.total for turn in turns]),
    )


def _turn_spend(entry: Spent, prices: Prices) -> TurnSpend:
    return TurnSpend(
        session=entry.session,
        began=entry.began,
        total=totals.total(entry.shares, prices, entry.calls),
        subagents=totals.total((share for share in entry.shares if share.agent), prices),
        repairs=totals.total((share for share in entry.shares if share.repairing), prices),
        stopped=entry.stopped,
    )


def suggest(turns: Sequence[Total]) -> Limits | None:
    """Return limits that would stop only a runaway turn, or None if too little is on record."""
    if len(turns) < FEWEST_TURNS:
        return None
    tokens = math.ceil(_limit_for([turn.tokens for turn in turns]))
    calls = math.ceil(_limit_for([turn.calls for turn in turns]))
    usd = _limit_for([turn.priced for turn in turns])
    suggested = Limits(tokens=tokens or None, calls=calls or None)
    if usd and not any(turn.unpriced for turn in turns):
        suggested = replace(suggested, usd=max(usd, 0.01))
    if not suggested.limited:
        return None
    return suggested


def p95(values: Sequence[float]) -> float:
    """Return the 95th percentile by nearest rank, so that it is a value that a turn really had."""
    return sorted(values)[math.ceil(len(values) * 0.95) - 1]


def _limit_for(values: Sequence[float]) -> float:
    """Return the 95th percentile with headroom, rounded up to one significant figure."""
    limit = _HEADROOM * p95(values)
    if not limit:
        return 0
    places = -math.floor(math.log10(limit))
    leading = round(limit * 10.0**places, 6)  # without the rounding, 3.0000000001 would become 4
    return round(math.ceil(leading) / 10.0**places, places)
