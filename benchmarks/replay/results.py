"""What was measured, and the table of goals that is made of it."""

import statistics
from collections.abc import Callable, Iterable, Sequence

import msgspec

MODES = {
    "recorded": "the hook, with a record of reach",
    "cold": "the hook, with no record",
    "ahead": "the hook, with a record and a pause before the Stop",
    "testmon": "pytest --testmon -x",
}


class Turn(msgspec.Struct, frozen=True):
    project: str
    mode: str
    number: int  # of the edit, in its project's labels
    bug: bool
    blocked: bool
    waited: float  # for every event from the prompt to the Stop
    opening: float = 0.0  # the part of that before the edit was made
    told_later: bool = False
    repair_blocked: bool = False
    said: str = ""


class Results(msgspec.Struct):
    version: int = 1
    machine: dict[str, object] = {}
    suite_seconds: dict[str, float] = {}
    first_run_seconds: dict[str, float] = {}  # `init`, and the runs that make the record and testmon's database
    tests_before_edit: dict[str, bool] = {}
    turns: list[Turn] = []


class Row(msgspec.Struct, frozen=True):
    what: str
    value: str
    goal: str = ""
    holds: bool | None = None
    timed: bool = True  # it depends on how fast and how busy the machine is


def goals(results: Results, projects: Sequence[str]) -> list[Row]:
    """A row that nothing was played for is left out."""
    turns = [turn for turn in results.turns if turn.project in projects]
    played = {mode: [turn for turn in turns if turn.mode == mode] for mode in MODES}
    ours = [turn for turn in turns if turn.mode != "testmon"]
    opened = [results.tests_before_edit[name] for name in projects if name in results.tests_before_edit]
    false = sum((turn.blocked and not turn.bug) + turn.repair_blocked for turn in ours)
    rows = [
        _bugs("bugs blocked in the same turn", played["recorded"], 95),
        _bugs("bugs blocked with no record of reach", played["cold"], 90),
        _bugs("bugs blocked with a pause before the Stop", played["ahead"], 95),
        _bugs("bugs found by pytest-testmon", played["testmon"]),
        _bugs("bugs told by the time the background has finished", ours, 100, lambda t: t.blocked or t.told_later),
        Row("false blocks", f"{false} in {len(ours)} turns", "none", not false, timed=False) if ours else None,
        _share("median wait for a turn", played["recorded"], results, 0.1),
        _share("median wait with no record of reach", played["cold"], results),
        _share("median wait for pytest-testmon", played["testmon"], results),
        _ratio("median wait, beside pytest-testmon's", played["recorded"], played["testmon"], 1),
        _ratio("median wait with the pause, beside that without", played["ahead"], played["recorded"], 0.1),
    ]
    if ours and opened:
        value = f"{statistics.median(t.opening for t in ours):.2f} s, {'a' if any(opened) else 'no'} test"
        rows.append(Row("median wait before the first edit", value, "no test", not any(opened), timed=False))
    return [row for row in rows if row]


def _bugs(
    what: str, turns: Iterable[Turn], least: int | None = None, caught: Callable[[Turn], bool] = lambda t: t.blocked
) -> Row | None:
    bugs = [caught(turn) for turn in turns if turn.bug]
    if not bugs:
        return None
    value = f"{sum(bugs)} of {len(bugs)}"
    if least is None:
        return Row(what, value)
    return Row(what, value, f"{least} in 100", 100 * sum(bugs) >= least * len(bugs), timed=least < 100)


def _share(what: str, turns: Sequence[Turn], results: Results, most: float | None = None) -> Row | None:
    if not turns:
        return None
    share = statistics.median(turn.waited / results.suite_seconds[turn.project] for turn in turns)
    value = f"{statistics.median(turn.waited for turn in turns):.1f} s, {share:.3f} of the whole suite"
    return Row(what, value) if most is None else Row(what, value, f"at most {most:g}", share <= most)


def _ratio(what: str, turns: Iterable[Turn], others: Iterable[Turn], most: float) -> Row | None:
    """Over the edits that both have played."""
    theirs = {(turn.project, turn.number): turn.waited for turn in others}
    pairs = [(turn.waited, theirs[key]) for turn in turns if (key := (turn.project, turn.number)) in theirs]
    if not pairs:
        return None
    wait, other = map(statistics.median, zip(*pairs, strict=True))
    value = f"{wait:.2f} s and {other:.2f} s on {len(pairs)} edits: {wait / other:.2f}"
    return Row(what, value, f"under {most:g}", wait / other < most)


def table(title: str, rows: Iterable[Row]) -> str:
    lines = [(title, "measured", "goal"), ("---",) * 3]
    lines += [(row.what, row.value, row.goal + " MISSED" * (row.holds is False)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
