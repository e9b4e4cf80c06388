"""Spend in words, the same in notices and in commands."""

from collections.abc import Callable
from typing import Any

from ..terms.model import Limits
from .totals import Total


def tokens(number: float) -> str:
    """To three figures, as the terms may spell it: 950, 12.3k, 1.5M."""
    rounded = float(f"{number:.3g}")
    size, unit = next(((size, unit) for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= size), (1, ""))
    return f"{rounded / size:g}{unit}"


def dollars(amount: float) -> str:
    return f"${amount:.4f}".rstrip("0").ljust(5, "0") if 0 < amount < 0.1 else f"${amount:,.2f}"


def figures(total: Total, limits: Limits | None = None, between: str = " of ") -> list[str]:
    """Each beside its limit, if it has one. Dollars are left out where they are neither known nor limited."""
    limits = limits or Limits()

    def beside(spell: Callable[[Any], str], used: float, limit: float | None) -> str:
        return f"{spell(used)}{between}{spell(limit)}" if limit else spell(used)

    said = [f"{beside(tokens, total.tokens, limits.tokens)} tokens"]
    if limits.usd or total.usd:
        said.append(f"{'at least ' if total.unpriced else ''}{beside(dollars, total.priced, limits.usd)}")
    noun = "tool call" if (limits.calls or total.calls) == 1 else "tool calls"
    return [*said, f"{beside('{:,}'.format, total.calls, limits.calls)} {noun}"]


def summary(total: Total, limits: Limits | None = None) -> str:
    return ", ".join(figures(total, limits))


def subagent(id: str, title: str) -> str:
    return f"{title} ({id})" if title else id
