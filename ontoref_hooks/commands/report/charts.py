"""The page's charts, as inline SVG."""

import math
from collections.abc import Sequence

from ...base import clock
from ...spend import wording
from ...state.ledger import Turn
from ...terms.model import Limits
from . import spending
from .markup import Markup, tag

KINDS = {"quiet": "passed", "blocked": "blocked", "red": "ended red", "owing": "left work unchecked"}
SPENDERS = {"quiet": "the agent", "helper": "its subagents", "red": "stopped at a limit"}
MOST_BARS = 150
_WIDTH, _HEIGHT = 1000, 190
_LEFT, _TOP, _BOTTOM = 46, 18, 168
_WIDEST_SLOT = 28
_TICKS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)  # seconds
_TICK_GAP = 20


def turns_per_bar(turns: Sequence[object]) -> int:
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
    return _chart(parts, [turn.at for turn in turns], slot, "The wait for each turn")


def tokens(turns: Sequence[spending.Turn], limits: Limits) -> Markup:
    """A bar for each turn, or for the dearest of each run of turns, with the subagents' part on top."""
    size = turns_per_bar(turns)
    bars = [max(turns[at : at + size], key=lambda turn: turn.total.tokens) for at in range(0, len(turns), size)]
    top = max(limits.tokens or 1, *(bar.total.tokens for bar in bars))
    slot, scale = min(_WIDEST_SLOT, (_WIDTH - _LEFT) / len(bars)), (_BOTTOM - _TOP) / top
    unit = 10 ** math.floor(math.log10(top))
    step = next(step for step in (unit // 2, unit, 2 * unit) if step and top <= 5 * step)
    parts = [_rule(_BOTTOM - scale * tick, wording.tokens(tick)) for tick in range(0, top + 1, step)]
    for index, turn in enumerate(bars):
        height, place = max(1.5, scale * turn.total.tokens), {"x": _LEFT + slot * (index + 0.12), "width": slot * 0.76}
        whole = tag("rect", y=_BOTTOM - height, height=height, class_="red" if turn.stopped else "quiet", **place)
        part = tag("rect", y=_BOTTOM - height, height=scale * turn.subagents.tokens, class_="helper", **place)
        title = tag("title", f"{clock.moment(turn.began)}: {wording.summary(turn.total)}")
        parts.append(tag("g", title, whole, *([part] if turn.subagents.tokens and not turn.stopped else [])))
    if limits.tokens:
        y, label = _BOTTOM - scale * limits.tokens, f"limit {wording.tokens(limits.tokens)}"
        parts.append(tag("path", d=f"M{_LEFT} {y:.1f} H{_WIDTH}", class_="budget"))
        parts.append(tag("text", label, x=_WIDTH, y=y - 6, text_anchor="end", class_="budget"))
    return _chart(parts, [turn.began for turn in turns], slot, "The tokens of each turn")


def _chart(parts: Sequence[Markup], times: Sequence[float], slot: float, label: str) -> Markup:
    dates = [tag("text", clock.moment(times[0]), x=_LEFT, y=_HEIGHT - 4)] if times else []
    if slot < _WIDEST_SLOT:  # the bars reach the right edge
        dates.append(tag("text", clock.moment(times[-1]), x=_WIDTH, y=_HEIGHT - 4, text_anchor="end"))
    return tag("svg", *parts, *dates, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=label)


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
