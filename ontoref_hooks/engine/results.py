"""What a run comes to: from exit statuses, output and a runner's report to a `Result`."""

import os
import signal
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from .. import findings
from ..base import clock
from ..state.records.checks import RecordedResult
from ..state.records.results import WHOLE, Outcome, Result
from ..suites.model import Ended, Report, Status, TestResult
from . import obstacles
from .checks import Check

MOST_FINDINGS = 10_000  # each is stored with the result
_MOST_STORED = 100_000  # findings, counted once for each file that they are stored under


def not_started() -> Result:
    return Result(outcome=Outcome.NOT_STARTED)


def passed(check: Check) -> Result:
    """Return the result of a check that passed on all of its parts."""
    items = {part: TestResult(id=part, status=Status.PASSED) for part in check.parts}
    if check.files:
        return Result(outcome=Outcome.PASSED, made_of="files", items=items, asked=check.files)
    return Result(outcome=Outcome.PASSED, items=items)


def of_command(check: Check, batches: Sequence[Ended], root: str, shown_root: str) -> Result:
    """Return the result of a check's command.

    `root` is where it ran, and where the files of its findings lie. Its output names `shown_root` in place of that.
    """
    seconds = sum(batch.seconds for batch in batches)
    statuses = [batch.status for batch in batches if batch.status is not None]
    if len(statuses) < len(batches):
        return Result(outcome=Outcome.CUT_OFF if seconds else Outcome.NOT_STARTED, seconds=seconds)
    result = replace(passed(check), seconds=seconds)
    if not any(statuses):
        return result
    text = "\n".join(batch.output for batch in batches if batch.status)
    reading = findings.read(text, root, check.contract.run, check.contract.dir, shown_root=shown_root)
    if obstacle := obstacles.find(statuses, reading):
        advice = obstacles.advice(statuses, obstacle, check.contract)
        result = Result(outcome=Outcome.CANNOT_RUN, seconds=seconds, output=text, obstacle=obstacle, advice=advice)
        result.lacks_command = not obstacles.NOT_STARTED.isdisjoint(statuses)
        return result
    was_killed = any(status < 0 or status - 128 in range(1, signal.NSIG) for status in statuses)
    is_whole = all(batch.output_is_whole for batch in batches) and not was_killed
    if is_whole and obstacles.had_nothing_to_check(reading):
        return result
    if not is_whole or len(reading.findings) > MOST_FINDINGS:
        # Two outputs that broke off at different points would seem to differ in their findings.
        reading = findings.Reading([], complete=False, output=text, nested=reading.nested)
    result = replace(result, outcome=Outcome.FAILED, output=text, reading=reading)
    known = by_part(result, check.parts)
    failed = [part for part in check.parts if part not in known or not known[part].passed]
    return replace(result, items=result.items | {part: TestResult(id=part, status=Status.FAILED) for part in failed})


def of_tests(check: Check, report: Report, asked: list[str] | None, root: str, shown_root: str) -> Result:
    """Return the result of running some of a check's tests."""
    if not report.attached and report.ended:  # the command knew nothing of the request, so it ran whole
        return replace(
            of_command(check, [report.ended], root, shown_root), attach_problem=attach_problem(check, report)
        )
    result = Result(
        outcome=Outcome.PASSED,
        made_of="tests",
        items=without_reach(report),
        left=report.left,
        asked=asked,
        listed=report.listed,
    )
    if result.with_status(Status.FAILED):
        return replace(result, outcome=Outcome.FAILED, output=shown(result.with_status(Status.FAILED)))
    if report.problem:
        advice = f"Try its command by hand, or take `select` off it in {check.contract.source}."
        result.lacks_command = report.lacks_command
        return replace(result, outcome=Outcome.CANNOT_RUN, obstacle=report.problem, advice=advice)
    if report.ended and report.ended.status:  # something else in the command has failed
        rest = of_command(check, [report.ended], root, shown_root)
        return replace(rest, made_of="tests", items=result.items | rest.items, left=report.left, asked=asked)
    return result


def attach_problem(check: Check, report: Report) -> str | None:
    """Return why the hook did not attach to a test runner: "" if it did, and None if the run ended too soon to say."""
    if report.attached:
        return ""
    if report.ended is None or report.ended.status is None or report.ended.status in obstacles.NOT_STARTED:
        return None
    return report.problem or f"its command hides {check.contract.select} from the hook"


def without_reach(report: Report) -> dict[str, TestResult]:
    return {test: replace(result, reach=None) for test, result in report.results.items()}


def joined(earlier: Result, later: Result) -> Result:
    """Return the result of two runs of tests on the same content. What the later one asked for is its to say."""
    if earlier.made_of != "tests" or later.made_of != "tests":
        return later
    asked_again = set(later.asked or ())
    items = {test: item for test, item in earlier.items.items() if test not in asked_again} | later.items
    left = [test for test in earlier.left if test not in asked_again] + later.left
    both = replace(later, items=items, left=left, listed=earlier.listed | later.listed)
    both.seconds = earlier.seconds + later.seconds
    if earlier.asked is None or later.asked is None:
        both.asked = None
    else:
        both.asked = list(dict.fromkeys(earlier.asked + later.asked))
    if failed := [item for item in both.with_status(Status.FAILED) if item.id != WHOLE]:
        return replace(both, outcome=Outcome.FAILED, output=shown(failed))
    return both


def is_complete(result: Result) -> bool:
    """Tell whether a result speaks for all of its check."""
    return result.outcome.is_conclusive and result.asked is None and not result.left


def shown(failures: Iterable[TestResult]) -> str:
    """Return each failed test with its message, as text."""
    return "\n".join(f"FAILED {test.id}\n{test.message}".rstrip().replace("\n", "\n    ") for test in failures)


def as_recorded(result: Result) -> RecordedResult:
    """Return what a pass or a failure of a command says of all that it was given."""
    if result.recorded:
        return result.recorded
    if result.reading is None:
        return RecordedResult(passed=result.outcome is Outcome.PASSED, complete=False, at=clock.now())
    keys: list[Sequence[str]] = list(result.reading.keys)
    return RecordedResult(passed=False, findings=keys, complete=result.reading.complete, at=clock.now())


def by_part(result: Result, parts: Sequence[str]) -> dict[str, RecordedResult]:
    """Return what a pass or a failure says of each part. A file of which it says nothing is left out."""
    reading = result.reading
    if reading is None or list(parts) == [WHOLE]:
        return dict.fromkeys(parts, as_recorded(result))
    own, elsewhere = _findings_by_file(reading, parts)
    complete = reading.complete
    others_passed = complete and bool(reading.findings) and not elsewhere
    if len(parts) * len(elsewhere) > _MOST_STORED:
        elsewhere, complete = [], False
    found = {}
    for part in parts:
        keys = own[part] + elsewhere
        if keys or others_passed or len(parts) == 1:
            has_passed = others_passed and not keys
            found[part] = RecordedResult(passed=has_passed, findings=keys, complete=complete, at=clock.now())
    return found


def _findings_by_file(
    reading: findings.Reading, files: Sequence[str]
) -> tuple[dict[str, list[Sequence[str]]], list[Sequence[str]]]:
    """Return the keys of the findings in each file, and of those elsewhere, which any of the files may have caused."""
    by_name: dict[str, list[str]] = {}
    for file in files:
        by_name.setdefault(os.path.basename(file), []).append(file)
    own: dict[str, list[Sequence[str]]] = {file: [] for file in files}
    elsewhere: list[Sequence[str]] = []
    for finding in reading.findings:
        namesakes = by_name.get(os.path.basename(finding.path), ())
        if homes := [file for file in namesakes if findings.lies_in(finding.path, file)]:
            own[max(homes, key=len)].append(finding.key)
        else:
            elsewhere.append(finding.key)
    return own, elsewhere
