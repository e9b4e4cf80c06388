"""Samples, and the rows of a table that are made of them."""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from . import stage


class Row(Struct):
    what: str
    unit: str
    median: float
    p95: float | None = None
    goal: float | None = None  # the most that the median should be
    ms: float | None = None

    @property
    def holds(self) -> bool | None:
        return None if self.goal is None else self.median <= self.goal


class Samples:
    def __init__(self) -> None:
        self._seconds: dict[str, list[float]] = defaultdict(list)

    def add(self, times: Mapping[str, float]) -> None:
        for name, seconds in times.items():
            self._seconds[name].append(seconds)

    def median(self, name: str) -> float:
        return statistics.median(self._seconds[name])

    def ratio(self, what: str, name: str, to: str, goal: float | None = None, unit: str = "") -> Row:
        """Both the median and the 95th percentile are given over the median of `to`."""
        p95 = statistics.quantiles(self._seconds[name], n=20, method="inclusive")[-1]
        median, base = self.median(name), self.median(to)
        return Row(what, f"x {unit or to}", median / base, p95 / base, goal, 1e3 * median)

    def added(self, what: str, name: str, over: str, status: str, goal: float) -> Row:
        """What `name` takes more than `over`, in units of a `git status`."""
        more = self.median(name) - self.median(over)
        return Row(what, "x git status", more / self.median(status), goal=goal, ms=1e3 * more)


def publish(name: str, rows: Sequence[Row], **facts: object) -> None:
    """Print the table, as Markdown, and write it as JSON."""
    facts = {"machine": stage.machine(), **facts}
    lines = [("what", "median", "p95", "unit", "goal", "ms"), ("---",) * 6]
    for row in rows:
        goal = "" if row.goal is None else f"{row.goal:g}{'' if row.holds else ' MISSED'}"
        p95, ms = ("" if n is None else f"{n:.{digits}f}" for n, digits in ((row.p95, 2), (row.ms, 1)))
        lines.append((row.what, f"{row.median:.2f}", p95, row.unit, goal, ms))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print("\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines))
    file = stage.BUILD / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(
        json.dumps({"version": 1, **facts, "rows": [asdict(r) | {"holds": r.holds} for r in rows]}, indent=1)
    )
    print(f"\n{json.dumps(facts)}\nWrote {file.relative_to(stage.SOURCE)}.")
