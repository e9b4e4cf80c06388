"""Summing spend up, at the prices that the terms give. No price is guessed."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from ..state.records.spend import MAIN, Share, Usage
from ..terms.model import Price

K = TypeVar("K")
Prices = Mapping[str, Price]


class Total(Struct, kw_only=True):
    tokens: int = 0
    cache_read: int = 0
    calls: int = 0
    priced: float = 0  # the dollars for all that has a price
    unpriced: dict[str, list[str]] = {}  # by model: the kinds of token that were used and have none

    @property
    def usd(self) -> float | None:
        return None if self.unpriced else self.priced

    def figures(self) -> dict[str, object]:
        """As the commands' JSON has them."""
        usd = self.usd and round(self.usd, 6)
        return {"tokens": self.tokens, "cache_read": self.cache_read, "usd": usd, "calls": self.calls}


def price_of(model: str, prices: Prices) -> Price | None:
    """Its own, or else the one for the longest start of its name."""
    starts = [key for key in prices if key.endswith("*") and model.startswith(key[:-1])]
    return prices.get(model) or (prices[max(starts, key=len)] if starts else None)


def total(shares: Iterable[Share], prices: Prices, calls: int = 0) -> Total:
    """`calls` is the turn's own count, which has those that no transcript shows too."""
    by_model: dict[str, Usage] = defaultdict(Usage)
    written = 0
    for share in shares:
        by_model[share.model] = by_model[share.model].combined(share.usage, operator.add)
        written += share.calls
    made = Total(calls=calls or written)
    for model, usage in by_model.items():
        made.tokens, made.cache_read = made.tokens + usage.tokens, made.cache_read + usage.cache_read
        price = price_of(model, prices)
        for kind, tokens in asdict(usage).items():
            if (rate := getattr(price, kind, None)) is not None:
                made.priced += tokens * rate / 1e6
            elif tokens:
                made.unpriced.setdefault(model, []).append(kind)
    made.priced = round(made.priced, 9)  # so that a sum which is just at a limit is not past it
    return made


def by_model(shares: Iterable[Share], prices: Prices) -> dict[str, Total]:
    return _grouped((share for share in shares if share.usage), prices, lambda share: share.model)


def by_subagent(shares: Iterable[Share], prices: Prices) -> dict[tuple[str, str], Total]:
    """By id and title."""
    return _grouped((s for s in shares if s.agent != MAIN), prices, lambda share: (share.agent, share.title))


def _grouped(shares: Iterable[Share], prices: Prices, key: Callable[[Share], K]) -> dict[K, Total]:
    """The dearest first: in dollars if all have a price, and else in tokens."""
    groups = defaultdict(list)
    for share in shares:
        groups[key(share)].append(share)
    totals = {name: total(group, prices) for name, group in groups.items()}
    in_tokens = any(each.unpriced for each in totals.values())
    return dict(sorted(totals.items(), key=lambda item: -(item[1].tokens if in_tokens else item[1].priced)))
