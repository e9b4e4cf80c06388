"""What was measured, and the table of goals that is made of it."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

import msgspec

MODES = {
    "cold": "straight after init",
    "recorded": "with a record of reach",
    "ahead": "with a pause before the Stop",
    "check": "the agent calls `ontoref-hook check` before its Stop",
    "tests": "each harmless edit comes with a new test",
    "released-cold": "the last release, straight after init",
    "released": "the last release, with a record of reach",
    "peer": "`pytest --testmon -x`, or `jest --findRelatedTests --bail`",
}
RELEASED_MODES = ("released-cold", "released")
_BUDGET = 30.0  # the default, which the replay leaves as it is


class Turn(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One edit in one mode. Times are in seconds."""

    project: str
    mode: str
    number: int  # of the edit, in its project's labels
    bug: bool
    blocked: bool = False
    waited: float = 0.0  # for every event from the prompt to the Stop, and for `check`
    opening: float = 0.0  # the part of that before the edit was made
    stop: float = 0.0  # the Stop's part
    stop_runs: int = 0
    after_checks: float = 0.0  # the part of the Stop that follows its checks, and holds the review
    review_runs: int = 0
    idle_stop: float = 0.0  # of a question that was asked just before
    check_seconds: float = 0.0
    check_failed: bool = False
    check_said: str = ""
    told_later: bool | None = None  # None if the background was not waited for to its end
    repair_blocked: bool = False
    said: str = ""


class Results(msgspec.Struct):
    version: int = 2
    machine: dict[str, object] = {}
    suite_seconds: dict[str, float] = {}
    first_run_seconds: dict[str, float] = {}  # `init`, and the runs that make the record and the peer's caches
    tests_before_edit: dict[str, bool] = {}
    turns: list[Turn] = []


class Row(msgspec.Struct, frozen=True):
    what: str
    value: str
    goal: str = ""
    holds: bool | None = None
    timed: bool = True  # it depends on how fast and how busy the machine is


def goals(results: Results, projects: Sequence[str]) -> list[Row]:
    """Return the table's rows. One that nothing was played for is left out."""
    turns = [turn for turn in results.turns if turn.project in projects]
    played = {mode: [turn for turn in turns if turn.mode == mode] for mode in MODES}
    ours = [turn for turn in turns if turn.mode not in ("peer", *RELEASED_MODES)]
    harmless = [turn for turn in played["cold"] + played["recorded"] if not turn.bug and not turn.blocked]
    opened = [results.tests_before_edit[name] for name in projects if name in results.tests_before_edit]
    suites = results.suite_seconds
    return [
        *_bugs("bugs blocked straight after init", played["cold"], least=90),
        *_bugs("bugs blocked with a record of reach", played["recorded"], least=95),
        *_bugs("bugs blocked with a pause before the Stop", played["ahead"], least=95),
        *_bugs("bugs found by the peer", played["peer"]),
        *_false_alarms_of_peer(played["peer"]),
        *_faults(ours),
        *_wait("median wait straight after init", played["cold"], suites),
        *_wait("median wait with a record of reach", played["recorded"], suites, most=0.1),
        *_wait("median wait for the peer", played["peer"], suites),
        *_ratio("median wait with a record, beside the peer's", _pairs(played["recorded"], played["peer"]), most=1),
        *_against_release("straight after init", played["cold"], played["released-cold"]),
        *_against_release("with a record", played["recorded"], played["released"]),
        *_with_pause(played["ahead"]),
        *_with_check(played["check"], suites),
        *_review(played["tests"], harmless),
        *_opening(ours, opened),
    ]


def _bugs(what: str, turns: Iterable[Turn], least: int | None = None) -> Iterator[Row]:
    bugs = [turn.blocked for turn in turns if turn.bug]
    if not bugs:
        return
    value = f"{sum(bugs)} of {len(bugs)}"
    if least is None:
        yield Row(what, value)
    else:
        yield Row(what, value, f"{least} in 100", 100 * sum(bugs) >= least * len(bugs))


def _false_alarms_of_peer(turns: Iterable[Turn]) -> Iterator[Row]:
    """A peer that stops at an old failure fails for every edit, and its time is then not that of finding the bug."""
    if failed := [turn.blocked for turn in turns if not turn.bug]:
        yield Row("harmless edits for which the peer fails", f"{sum(failed)} of {len(failed)}")


def _faults(turns: Sequence[Turn]) -> Iterator[Row]:
    if not turns:
        return
    if any(turn.bug for turn in turns):
        told = [turn.told_later for turn in turns if turn.bug and not turn.blocked]
        value = f"{told.count(False)}; {told.count(True)} told later, {told.count(None)} not waited for"
        holds = None if None in told and False not in told else False not in told
        yield Row("bugs never told", value, "none", holds, timed=False)
    false = sum(turn.blocked for turn in turns if not turn.bug) + sum(turn.repair_blocked for turn in turns)
    yield Row("false blocks", f"{false} in {len(turns)} edits and their undoing", "none", not false, timed=False)


def _wait(what: str, turns: Sequence[Turn], suites: dict[str, float], most: float | None = None) -> Iterator[Row]:
    if not turns:
        return
    seconds = f"{median(turn.waited for turn in turns):.1f} s"
    goal = "" if most is None else f"at most {most:g}"
    if any(turn.project not in suites for turn in turns):
        yield Row(what, f"{seconds}; the whole suite was not timed", goal)
        return
    share = median(turn.waited / suites[turn.project] for turn in turns)
    yield Row(what, f"{seconds}, {share:.3f} of the whole suite", goal, None if most is None else share <= most)


def _pairs(turns: Iterable[Turn], others: Iterable[Turn]) -> list[tuple[Turn, Turn]]:
    """Return the turns of the edits that both have played."""
    theirs = {(turn.project, turn.number): turn for turn in others}
    return [(turn, theirs[turn.project, turn.number]) for turn in turns if (turn.project, turn.number) in theirs]


def _ratio(what: str, pairs: Sequence[tuple[Turn, Turn]], most: float) -> Iterator[Row]:
    if pairs:
        yield _medians(what, [(ours.waited, theirs.waited) for ours, theirs in pairs], most)


def _medians(what: str, pairs: Sequence[tuple[float, float]], most: float) -> Row:
    ours, theirs = map(median, zip(*pairs, strict=True))
    value = f"{ours:.2f} s and {theirs:.2f} s on {len(pairs)} edits: {ours / theirs:.2f}"
    return Row(what, value, f"at most {most:g}", ours / theirs <= most)


def _against_release(when: str, turns: Iterable[Turn], released: Iterable[Turn]) -> Iterator[Row]:
    bugs = [(ours, theirs) for ours, theirs in _pairs(turns, released) if ours.bug]
    if not bugs:
        return
    now, then = sum(ours.blocked for ours, _ in bugs), sum(theirs.blocked for _, theirs in bugs)
    yield Row(f"bugs blocked {when}, beside the release", f"{now} and {then} of {len(bugs)}", "as many", now >= then)
    both = [(ours, theirs) for ours, theirs in bugs if ours.blocked and theirs.blocked]
    yield from _ratio(f"a blocked turn {when}, beside the release's", both, most=1.3)


def _with_pause(turns: Sequence[Turn]) -> Iterator[Row]:
    if waits := [turn.waited for turn in turns if turn.bug]:
        yield Row("median wait for a bug, with the pause", f"{median(waits):.2f} s on {len(waits)} edits")
    if waits := [turn.waited for turn in turns if not turn.bug]:
        value = f"{median(waits):.2f} s on {len(waits)} edits"
        yield Row("median wait for a harmless turn, with the pause", value, "1 s", median(waits) <= 1)


def _with_check(turns: Sequence[Turn], suites: dict[str, float]) -> Iterator[Row]:
    if not turns:
        return
    right = sum(turn.check_failed == turn.bug for turn in turns)
    yield Row("`check` fails for a bug, and only then", f"{right} of {len(turns)}")
    yield from _wait("median wait for `check` with its Stop", turns, suites, most=0.2)
    for blocked, what in ((False, "a passing"), (True, "a blocking")):
        if stops := [(turn.stop, turn.idle_stop) for turn in turns if turn.blocked == blocked]:
            yield _medians(f"{what} Stop after `check`, beside an idle one", stops, most=3)
    yield Row("Stops after `check` that ran something", f"{sum(turn.stop_runs > 0 for turn in turns)} of {len(turns)}")


def _review(with_tests: Sequence[Turn], without: Sequence[Turn]) -> Iterator[Row]:
    if with_tests:
        times, most = [turn.after_checks for turn in with_tests], _BUDGET / 10
        runs = sum(turn.review_runs for turn in with_tests)
        value = f"median {median(times):.2f} s, longest {max(times):.2f} s; {runs} runs in {len(times)} turns"
        yield Row("review and reply, in a turn that edits a test", value, f"{most:g} s", max(times) <= most)
    if without:
        runs = sum(turn.review_runs for turn in without)
        value = f"median {median(turn.after_checks for turn in without):.2f} s; {runs} runs in {len(without)} turns"
        yield Row("review and reply, in a turn that edits none", value, "no run", not runs, timed=False)


def _opening(turns: Sequence[Turn], ran_a_test: Sequence[bool]) -> Iterator[Row]:
    if turns and ran_a_test:
        value = f"{median(turn.opening for turn in turns):.2f} s, {'a' if any(ran_a_test) else 'no'} test"
        yield Row("median wait before the first edit", value, "no test", not any(ran_a_test), timed=False)


def table(title: str, rows: Iterable[Row]) -> str:
    lines = [(title, "measured", "goal"), ("---",) * 3]
    lines += [(row.what, row.value, row.goal + " MISSED" * (row.holds is False)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
