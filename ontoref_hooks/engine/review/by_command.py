"""The review of a check whose command is run as it is written: a linter, a compiler, or a suite without `select`."""

import re
from collections.abc import Sequence
from typing import Literal

from ...findings.model import is_test
from ...state.records.results import WHOLE, Blame, ChangedTest, Failure, Outcome, Result
from ..proving import judge, suppressions
from ..running.runs import CheckRuns, Replaced
from .sides import Sides

_LACKS_A_NAME = re.compile(
    r"ImportError|ModuleNotFound|NameError|AttributeError|is not (a function|defined)|Cannot find|undefined:|unresolved"
    r"|unexpected keyword|positional argument|(not enough|too many) arguments|fixture '.*' not found"
)


def changes(runs: CheckRuns, sides: Sides) -> list[ChangedTest]:
    """Return what the check finds under its earlier settings or tests, and does not find now. Raises OutOfTime."""
    if sides.on_record and sides.on_record.passed:
        return []
    result = _run_with(runs, sides.earlier_tests)
    if result.outcome is not Outcome.FAILED or result.reading is None:
        return []
    hidden = _new_in(runs, result, sides.now)
    has_blocked = sides.blocked_for is not None
    has_run_tests = any(is_test(finding.shape) for finding in result.reading.findings)
    if has_run_tests or not has_blocked:
        hidden = [failure for failure in hidden if not _LACKS_A_NAME.search(failure.message)]
    if hidden and not has_blocked:
        caused = _new_in(runs, result, _before_the_turn(runs))
        hidden = [failure for failure in hidden if failure in caused]
    if not hidden:
        return []

    how = _how(runs, sides)
    files = sorted(sides.earlier_tests)
    return [ChangedTest(contract=runs.task.name, id=WHOLE, how=how, message=hidden[0].message, files=files)]


def _how(runs: CheckRuns, sides: Sides) -> Literal["silenced", "skipped", "changed"]:
    """Return the word for what the turn did to a failure.

    Without `select`, a skipped test cannot be told from a changed one, so the milder word is used.
    """
    if sides.blocked_for is not None:
        return "silenced"
    if all(suppressions.may_configure(runs.task.check.contract.run, path) for path in sides.earlier_tests):
        return "skipped"
    return "changed"


def _run_with(runs: CheckRuns, replaced: Replaced) -> Result:
    """Run the check in the copy, on those of its {files} that exist there."""
    check = runs.task.check
    if check.files:
        existing = [file for file in check.files if replaced.get(file, file)]
        if not existing:
            return Result(outcome=Outcome.PASSED)
        check = check.only(existing)
    with runs.in_copy(replaced) as place:
        result = runs.command(place, check, "proof")
    if not result.outcome.is_conclusive:
        runs.deadline.check()
    return result


def _before_the_turn(runs: CheckRuns) -> Result:
    own = runs.task.own_suspect
    assert own
    if own.on_record is None:
        return _run_with(runs, runs.context.earlier_files.find(own.changes.before, runs.deadline))
    outcome = Outcome.PASSED if own.on_record.passed else Outcome.FAILED
    return Result(outcome=outcome, recorded=own.on_record)


def _new_in(runs: CheckRuns, result: Result, other: Result) -> Sequence[Failure]:
    """Return the failures of a result that another result does not have."""
    assert runs.task.own_suspect
    inputs = judge.JudgeInputs(own=runs.task.own_suspect.changes.own.all, given=runs.task.check.files)
    return [failure for failure in judge.blame(result, other, inputs) if failure.blame is Blame.NEW]
