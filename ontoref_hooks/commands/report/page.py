"""The report as one HTML file that runs nothing and fetches nothing.

This module works out where each part of the two charts goes, and page.html lays the page out.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import jinja2
from msgspec import Struct

from ... import __version__
from ...base import clock
from ...base.notices import printable
from ...spend import totals as spend_wording
from ...state import ledger
from ...terms.model import Limits
from ..shared import printing
from . import wording
from .figures import Figures, TurnSpend

T = TypeVar("T")

MAX_BARS = 150
# Each kind of bar by its class in page.css.
_TURN_KINDS = {"quiet": "passed", "blocked": "blocked", "failed": "failed", "pending": "left work unchecked"}
_SPEND_KINDS = {"quiet": "the agent", "helper": "its subagents", "failed": "stopped at a limit"}

# Lengths and positions are in the SVG's own units, where y grows downwards.
_WIDTH, _HEIGHT = 1000, 190
_LEFT, _TOP, _BOTTOM = 46, 18, 168
_WIDEST_SLOT = 28  # a bar with the gaps beside it
_LOWEST_BAR = 1.5
_CLOSEST_TICKS = 20
_TICK_SECONDS = (0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)


class Bar(Struct):
    title: str
    kind: str
    height: float
    cap: float = 0  # the height of the part at its top that is drawn as the subagents'


class Level(Struct):
    """A labelled line across a chart: a tick, or a limit."""

    label: str
    y: float


class Chart(Struct, kw_only=True):
    legend: dict[str, str]
    turns_per_bar: int
    times: list[float]  # of all the turns
    bars: list[Bar]
    ticks: list[Level]
    limits: list[Level]  # one for each bar if the limit can change between turns, and else at most one

    @property
    def slot(self) -> float:
        return min(_WIDEST_SLOT, (_WIDTH - _LEFT) / max(1, len(self.bars)))

    @property
    def is_full(self) -> bool:
        """Whether the bars reach the right edge."""
        return self.slot < _WIDEST_SLOT


def render(report: Figures) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_as_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(span=clock.span, moment=clock.moment, counted=printing.count, grouped="{:,}".format)
    environment.globals.update(WIDTH=_WIDTH, HEIGHT=_HEIGHT, LEFT=_LEFT, BOTTOM=_BOTTOM)
    return environment.get_template("page.html").render(
        report=report,
        wording=wording,
        version=__version__,
        waits=wait_chart(report.turns, report.budget),
        tokens=token_chart(report.spend.turns, report.spend.limits),
    )


def _as_shown(value: object) -> object:
    """Prepare each value that the template prints: round a coordinate, and make control characters visible."""
    if isinstance(value, float):
        return f"{round(value, 2):g}"
    if type(value) is str:  # a subclass is markup that a macro has made
        return printable(value)
    return value


def wait_chart(turns: Sequence[ledger.TurnEntry], budget: float) -> Chart:
    """Return the chart of each turn's wait. Its scale is a square root, so that short waits can be seen."""
    turns_per_bar, shown = _largest_of_each_group(turns, lambda turn: turn.s)
    budgets = [turn.budget_s for turn in shown] or [budget]
    top = max([*budgets, *(turn.s for turn in shown)])

    def height(seconds: float) -> float:
        return (_BOTTOM - _TOP) * math.sqrt(seconds / top)

    ticks = [Level("0", _BOTTOM)]
    for seconds in _TICK_SECONDS:
        y = _BOTTOM - height(seconds)
        if seconds <= top and ticks[-1].y - y >= _CLOSEST_TICKS:
            ticks.append(Level(clock.span(seconds), y))

    bars = []
    for turn in shown:
        kind = _kind(turn)
        title = f"{clock.moment(turn.at)}: {clock.span(turn.s)}, {_TURN_KINDS[kind]}"
        bars.append(Bar(title, kind, max(_LOWEST_BAR, height(turn.s))))
    return Chart(
        legend=_TURN_KINDS,
        turns_per_bar=turns_per_bar,
        times=[turn.at for turn in turns],
        bars=bars,
        ticks=ticks,
        limits=[Level(f"budget {clock.span(seconds)}", _BOTTOM - height(seconds)) for seconds in budgets],
    )


def _kind(turn: ledger.TurnEntry) -> str:
    if turn.blocks:
        return "blocked"
    if turn.outcome in ("green", "no change"):
        return "quiet"
    if turn.outcome == "red":
        return "failed"
    return "pending"


def token_chart(turns: Sequence[TurnSpend], limits: Limits) -> Chart:
    """Return the chart of each turn's tokens."""
    turns_per_bar, shown = _largest_of_each_group(turns, lambda turn: turn.total.tokens)
    top = max([limits.tokens or 1, *(turn.total.tokens for turn in shown)])
    scale = (_BOTTOM - _TOP) / top

    bars = []
    for turn in shown:
        title = f"{clock.moment(turn.began)}: {spend_wording.summary(turn.total)}"
        height = max(_LOWEST_BAR, scale * turn.total.tokens)
        if turn.stopped:
            bars.append(Bar(title, "failed", height))
        else:
            bars.append(Bar(title, "quiet", height, cap=scale * turn.subagents.tokens))

    ticks = [Level(spend_wording.tokens(tick), _BOTTOM - scale * tick) for tick in range(0, top + 1, _tick_step(top))]
    levels = []
    if limits.tokens:
        levels.append(Level(f"limit {spend_wording.tokens(limits.tokens)}", _BOTTOM - scale * limits.tokens))
    return Chart(
        legend=_SPEND_KINDS,
        turns_per_bar=turns_per_bar,
        times=[turn.began for turn in turns],
        bars=bars,
        ticks=ticks,
        limits=levels,
    )


def _tick_step(top: int) -> int:
    """Return a round distance between ticks, such that at most five of them reach `top`."""
    unit: int = 10 ** math.floor(math.log10(top))
    for step in (unit // 2, unit):
        if top <= 5 * step:
            return step
    return 2 * unit


def _largest_of_each_group(turns: Sequence[T], size_of: Callable[[T], float]) -> tuple[int, list[T]]:
    """Split the turns into at most MAX_BARS groups. Return the length of a group, and the largest turn of each."""
    length = max(1, math.ceil(len(turns) / MAX_BARS))
    largest = [max(turns[start : start + length], key=size_of) for start in range(0, len(turns), length)]
    return length, largest
