"""Puts spend into words, which are the same in notices and in commands."""

from collections.abc import Callable
from typing import Any

from ..terms.model import Limits
from .totals import Total

_UNITS = ((1e9, "B"), (1e6, "M"), (1e3, "k"))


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
    if (limits.calls or total.calls) == 1:
        return [*parts, f"{calls} tool call"]
    return [*parts, f"{calls} tool calls"]


def summary(total: Total, limits: Limits | None = None) -> str:
    return ", ".join(figures(total, limits))


def subagent(id: str, title: str) -> str:
    if title:
        return f"{title} ({id})"
    return id
