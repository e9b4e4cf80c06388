"""What a worktree's turns have spent, by turn, by model and by subagent, and the limits that would suit them."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ...spend import limits, totals
from ...spend.totals import Prices, Total
from ...state.records.spend import Spent
from ...terms.model import Limits

FEWEST = 10  # turns that a suggestion rests on
_HEADROOM = 2  # times the 95th percentile: a limit is for the turn that runs away, and not for a long one


class Turn(Struct, kw_only=True):
    session: str
    began: float
    total: Total
    subagents: Total
    repairs: Total
    stopped: bool


class Spending(Struct, kw_only=True):
    limits: Limits
    turns: list[Turn]  # the oldest first
    total: Total
    repairs: Total  # between a block and the next Stop
    by_model: dict[str, Total]
    by_subagent: dict[tuple[str, str], Total]
    suggested: Limits | None

    def past(self, these: Limits) -> int:
        return sum(limits.level(turn.total, these) == "over" for turn in self.turns)


def sum_up(entries: Iterable[Spent], prices: Prices, in_force: Limits) -> Spending:
    latest = sorted({(entry.session, entry.began): entry for entry in entries}.values(), key=lambda entry: entry.began)
    shares = [share for entry in latest for share in entry.shares]
    turns = [
        Turn(
            session=entry.session,
            began=entry.began,
            total=totals.total(entry.shares, prices, entry.calls),
            subagents=totals.total((share for share in entry.shares if share.agent), prices),
            repairs=totals.total((share for share in entry.shares if share.repairing), prices),
            stopped=entry.stopped,
        )
        for entry in latest
    ]
    return Spending(
        limits=in_force,
        turns=turns,
        total=totals.total(shares, prices, sum(entry.calls for entry in latest)),
        repairs=totals.total((share for share in shares if share.repairing), prices),
        by_model=totals.by_model(shares, prices),
        by_subagent=totals.by_subagent(shares, prices),
        suggested=suggest([turn.total for turn in turns]),
    )


def suggest(turns: Sequence[Total]) -> Limits | None:
    if len(turns) < FEWEST:
        return None
    tokens, calls = _ceiling([turn.tokens for turn in turns]), _ceiling([turn.calls for turn in turns])
    usd = None if any(turn.unpriced for turn in turns) else _ceiling([turn.priced for turn in turns])
    usd = max(usd, 0.01) if usd else None
    made = Limits(tokens=math.ceil(tokens) or None, usd=usd, calls=math.ceil(calls) or None)
    return made if made.limited else None


def p95(values: Sequence[float]) -> float:
    """By nearest rank, so it is a value that a turn really had."""
    return sorted(values)[math.ceil(len(values) * 0.95) - 1]


def _ceiling(values: Sequence[float]) -> float:
    """Rounded up to one figure."""
    if not (high := _HEADROOM * p95(values)):
        return 0
    places = -math.floor(math.log10(high))
    return round(math.ceil(round(high * 10.0**places, 6)) / 10.0**places, places)
