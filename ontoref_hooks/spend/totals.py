"""Adds up spend at the prices that the terms give, and puts the totals into words. No price is guessed."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from ..state.records.spend import MAIN, Share, Usage
from ..terms.model import Limits, Price

K = TypeVar("K")
Prices = Mapping[str, Price]

_UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


class Total(Struct, kw_only=True):
    """What a turn, an agent or a model has used."""

    tokens: int = 0
    cache_read: int = 0
    calls: int = 0
    priced: float = 0  # the dollars for all that has a price
    unpriced: dict[str, list[str]] = {}  # by model: the kinds of token that were used and have no price

    @property
    def usd(self) -> float | None:
        """The dollars, or None if something that was used has no price."""
        if self.unpriced:
            return None
        return self.priced

    def figures(self) -> dict[str, object]:
        """Return the figures as the commands' JSON has them."""
        usd = self.usd
        if usd is not None:
            usd = round(usd, 6)
        return {"tokens": self.tokens, "cache_read": self.cache_read, "usd": usd, "calls": self.calls}


def price_of(model: str, prices: Prices) -> Price | None:
    """Return the price under the model's exact name, or else under the longest `prefix*` that fits it."""
    if model in prices:
        return prices[model]
    patterns = [key for key in prices if key.endswith("*") and model.startswith(key[:-1])]
    if not patterns:
        return None
    return prices[max(patterns, key=len)]


def total(shares: Iterable[Share], prices: Prices, calls: int = 0) -> Total:
    """Add up shares. `calls`, if given, is the turn's own count, which includes calls that no transcript shows."""
    usage_by_model: dict[str, Usage] = defaultdict(Usage)
    calls_in_transcripts = 0
    for share in shares:
        usage_by_model[share.model] = usage_by_model[share.model].combined(share.usage, operator.add)
        calls_in_transcripts += share.calls

    result = Total(calls=calls or calls_in_transcripts)
    for model, usage in usage_by_model.items():
        result.tokens += usage.tokens
        result.cache_read += usage.cache_read
        price = price_of(model, prices)
        for kind, tokens in asdict(usage).items():
            per_million = getattr(price, kind, None)
            if per_million is not None:
                result.priced += tokens * per_million / 1e6
            elif tokens:
                result.unpriced.setdefault(model, []).append(kind)
    result.priced = round(result.priced, 9)  # so that a sum which is just at a limit is not past it
    return result


def by_model(shares: Iterable[Share], prices: Prices) -> dict[str, Total]:
    """Return each model's total, the most expensive first."""
    with_usage = [share for share in shares if share.usage]
    return _grouped(with_usage, prices, lambda share: share.model)


def by_subagent(shares: Iterable[Share], prices: Prices) -> dict[tuple[str, str], Total]:
    """Return each subagent's total under its id and title, the most expensive first."""
    of_subagents = [share for share in shares if share.agent != MAIN]
    return _grouped(of_subagents, prices, lambda share: (share.agent, share.title))


def _grouped(shares: Iterable[Share], prices: Prices, key: Callable[[Share], K]) -> dict[K, Total]:
    """Return the total of each group, sorted by dollars if all have a price, and otherwise by tokens."""
    groups = defaultdict(list)
    for share in shares:
        groups[key(share)].append(share)
    totals = {name: total(group, prices) for name, group in groups.items()}
    if any(group_total.unpriced for group_total in totals.values()):
        return dict(sorted(totals.items(), key=lambda item: item[1].tokens, reverse=True))
    return dict(sorted(totals.items(), key=lambda item: item[1].priced, reverse=True))


def tokens(number: float) -> str:
    """Spell a number to three figures, as the terms may: 950, 12.3k, 1.5M."""
    rounded = float(f"{number:.3g}")
    for size, unit in _UNITS:
        if rounded >= size:
            return f"{rounded / size:g}{unit}"
    return f"{rounded:g}"


def dollars(amount: float) -> str:
    """Spell an amount in cents, or to four places if it is under ten cents: $1,200.00, $0.05, $0.0042."""
    if 0 < amount < 0.1:
        return f"${amount:.4f}".rstrip("0").ljust(len("$0.00"), "0")
    return f"${amount:,.2f}"


def figures(total: Total, limits: Limits | None = None, between: str = " of ") -> list[str]:
    """Spell tokens, dollars and calls, each beside its limit. Dollars are left out if unknown and unlimited."""
    limits = limits or Limits()

    def with_limit(spell: Callable[[Any], str], used: float, limit: float | None) -> str:
        if limit:
            return f"{spell(used)}{between}{spell(limit)}"
        return spell(used)

    parts = [f"{with_limit(tokens, total.tokens, limits.tokens)} tokens"]
    if limits.usd or total.usd:
        cost = with_limit(dollars, total.priced, limits.usd)
        if total.unpriced:
            cost = f"at least {cost}"
        parts.append(cost)
    calls = with_limit("{:,}".format, total.calls, limits.calls)
    last_number = limits.calls or total.calls
    if last_number == 1:
        return [*parts, f"{calls} tool call"]
    return [*parts, f"{calls} tool calls"]


def summary(total: Total, limits: Limits | None = None) -> str:
    return ", ".join(figures(total, limits))


def subagent(id: str, title: str) -> str:
    """Return the name by which a message calls a subagent."""
    if title:
        return f"{title} ({id})"
    return id
