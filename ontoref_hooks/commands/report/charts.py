"""The page's charts, as inline SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...base import clock
from ...state.ledger import Turn
from .markup import Markup, tag

KINDS = {"quiet": "passed", "blocked": "blocked", "red": "ended red", "owing": "left work unchecked"}
MOST_BARS = 150
_WIDTH, _HEIGHT = 1000, 190
_LEFT, _TOP, _BOTTOM = 46, 18, 168
_WIDEST_SLOT = 28
_TICKS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)  # seconds
_TICK_GAP = 20


def turns_per_bar(turns: Sequence[Turn]) -> int:
    return max(1, math.ceil(len(turns) / MOST_BARS))


def waits(turns: Sequence[Turn], budget: float) -> Markup:
    """A bar for each turn, or for the slowest of each run of turns. The square root lets short waits be seen."""
    size = turns_per_bar(turns)
    bars = [max(turns[at : at + size], key=lambda turn: turn.s) for at in range(0, len(turns), size)]
    budgets = [bar.budget_s for bar in bars] or [budget]
    top = max([*budgets, *(bar.s for bar in bars)])
    slot = min(_WIDEST_SLOT, (_WIDTH - _LEFT) / len(budgets))

    def y(seconds: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * math.sqrt(seconds / top)

    parts, last = [_rule(_BOTTOM, "0")], float(_BOTTOM)
    for seconds in _TICKS:
        if seconds <= top and last - y(seconds) >= _TICK_GAP:
            parts.append(_rule(last := y(seconds), clock.span(seconds)))
    for index, turn in enumerate(bars):
        height = max(1.5, _BOTTOM - y(turn.s))
        title = tag("title", f"{clock.moment(turn.at)}: {clock.span(turn.s)}, {KINDS[_kind(turn)]}")
        x = _LEFT + slot * (index + 0.12)
        parts.append(tag("rect", title, x=x, y=_BOTTOM - height, width=slot * 0.76, height=height, class_=_kind(turn)))
    steps = " ".join(f"V{y(seconds):.1f} H{_LEFT + slot * at:.1f}" for at, seconds in enumerate(budgets, 1))
    parts.append(tag("path", d=f"M{_LEFT} {y(budgets[0]):.1f} {steps} H{_WIDTH}", class_="budget"))
    label = f"budget {clock.span(budgets[-1])}"
    parts.append(tag("text", label, x=_WIDTH, y=y(budgets[-1]) - 6, text_anchor="end", class_="budget"))
    if turns:
        parts.append(tag("text", clock.moment(turns[0].at), x=_LEFT, y=_HEIGHT - 4))
    if slot < _WIDEST_SLOT:  # the bars reach the right edge
        parts.append(tag("text", clock.moment(turns[-1].at), x=_WIDTH, y=_HEIGHT - 4, text_anchor="end"))
    return tag("svg", *parts, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label="The wait for each turn")


def share(part: float, whole: float) -> Markup:
    bar = tag("rect", width=part and max(1, 100 * part / whole), height=8, rx=2, class_="quiet")
    return tag("svg", bar, viewBox="0 0 100 8", preserveAspectRatio="none", aria_hidden="true", class_="share")


def _rule(y: float, label: str) -> Markup:
    line = tag("line", x1=_LEFT, x2=_WIDTH, y1=y, y2=y)
    return tag("g", line, tag("text", label, x=_LEFT - 8, y=y + 4, text_anchor="end"))


def _kind(turn: Turn) -> str:
    if turn.blocks:
        return "blocked"
    return {"green": "quiet", "no change": "quiet", "red": "red"}.get(turn.outcome, "owing")
