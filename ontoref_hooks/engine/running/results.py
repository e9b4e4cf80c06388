"""What a run comes to: from exit statuses, output and a runner's report to a `Result`.

A run that failed for want of something around it, such as a tool or a port, has met an obstacle. That says nothing
against the code.
"""

import os
import re
import signal
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ... import findings, shell
from ...base import clock
from ...findings import Reading, circumstances, unknown_lines
from ...findings.circumstances import is_chain, runs_a_task
from ...findings.model import MENTION, NOT_RUN
from ...state.records.checks import RecordedResult
from ...state.records.results import WHOLE, Outcome, Result
from ...suites.model import Ended, Report, Status, TestResult
from ...terms.model import FILES, Contract
from ..planning.checks import Check

MOST_FINDINGS = 10_000  # each is stored with the result
_MOST_STORED = 100_000  # findings, counted once for each file that they are stored under

COMMAND_MISSING = frozenset({126, 127})  # the exit statuses of a shell that cannot start a command
# `python -m` of a module that is not installed exits 1, as a failure does.
_NO_MODULE = re.compile(
    r"\S*python[\w.]*+: (?:Error while finding module specification [^(]*+\(\w++: )?No module named '?([\w.]++)"
)
_MOST_UNSTARTED = 20
_LONGEST = 300  # characters of a line

_NOTHING = re.compile(
    r"\bno (?:\w++ ){0,2}(?:tests?|files?|specs?|suites?)\b.{0,30}\b(?:found|ran|run|processed|match|collected|to )"
    r"|\b(?:ran|collected|found) 0 (?:tests|items|files)|\bfiles? (?:\w++ ){0,2}ignored|\b(?:are|were) ignored"
    r"|must contain at least one test",
    re.IGNORECASE,
)
# The tools that fail when they are given only files which they ignore, or in which they find no test.
_NEED_SOMETHING_TO_CHECK = re.compile(
    r"pytest|py\.test|unittest|jest|vitest|mocha|ava|playwright|biome|eslint|oxlint|oxfmt|stylelint|prettier|dprint|deno"
)
_MISSING = re.compile(
    r"not found|no such file|no module named|enoent|\b127\b(?!\.)|executable|permission denied", re.IGNORECASE
)
_NO_SPACE = re.compile(r"no space left|enospc|errno 28", re.IGNORECASE)
_NO_SERVICE = re.compile(r"refused|docker|errno (?:61|111)", re.IGNORECASE)
_SUMMARY = re.compile(r".*\b0 errors\b")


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
    if obstacle := find_obstacle(statuses, reading):
        advice = advice_on(statuses, obstacle, check.contract)
        result = Result(outcome=Outcome.CANNOT_RUN, seconds=seconds, output=text, obstacle=obstacle, advice=advice)
        result.lacks_command = not COMMAND_MISSING.isdisjoint(statuses)
        return result
    is_whole = all(batch.output_is_whole for batch in batches) and not any(map(_means_killed, statuses))
    if is_whole and had_nothing_to_check(reading):
        return result
    if not is_whole or len(reading.findings) > MOST_FINDINGS:
        # Two outputs that broke off at different points would seem to differ in their findings.
        reading = findings.Reading([], complete=False, output=text, nested=reading.nested, is_unread=True)
    return _with_failed_parts(replace(result, outcome=Outcome.FAILED, output=text, reading=reading), check.parts)


def _means_killed(status: int) -> bool:
    """Tell whether an exit status is that of a process which a signal ended, or of the shell that ran one."""
    return status < 0 or status - 128 in range(1, signal.NSIG)


def _with_failed_parts(result: Result, parts: Sequence[str]) -> Result:
    """Mark as failed each part of a failed check that its findings do not show to have passed."""
    known = by_part(result, parts)
    failed = [part for part in parts if part not in known or not known[part].passed]
    return replace(result, items=result.items | {part: TestResult(id=part, status=Status.FAILED) for part in failed})


def of_tests(check: Check, report: Report, asked: list[str] | None, root: str, shown_root: str) -> Result:
    """Return the result of running some of a check's tests."""
    if not report.attached and report.ended:  # it hid its runner and ran whole, or it failed on the way there
        whole = of_command(check, [report.ended], root, shown_root)
        if whole.outcome is Outcome.FAILED and asked:
            whole.unstarted = asked[:_MOST_UNSTARTED]
        return replace(whole, attach_problem=attach_problem(check, report))
    result = Result(
        outcome=Outcome.PASSED,
        made_of="tests",
        items=without_reach(report),
        left=report.left,
        asked=asked,
        listed=report.listed,
        searched_seconds=report.searched_seconds,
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
    """Return why the hook did not attach to a test runner: "" if it did, and None if the run does not show.

    A command that fails may never have come to its runner, as when the `tsc` in `tsc && jest` fails.
    """
    if report.attached:
        return ""
    if report.ended is None or report.ended.status is None or report.ended.status in COMMAND_MISSING:
        return None
    if report.problem:
        return report.problem
    if report.ended.status != 0:
        return None
    return f"its command hides {check.contract.select} from the hook"


def without_reach(report: Report) -> dict[str, TestResult]:
    return {test: replace(result, reach=None) for test, result in report.results.items()}


def joined(earlier: Result, later: Result) -> Result:
    """Return the result of two runs of tests on the same content. For a test in both, the later run counts."""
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


def find_obstacle(statuses: Sequence[int], reading: Reading) -> str:
    """Return the line which shows that the run lacked something around it, or "".

    A diagnostic or a failed test shows that the check did run, and is left to the judge.
    """
    lines = unknown_lines.lines_of(reading.output)
    if COMMAND_MISSING.intersection(statuses):
        return next((line for line in reversed(lines) if line), "its command is missing")
    if any(finding.shape != MENTION for finding in reading.findings):
        return ""
    return circumstances.outage_in(lines) or next((line for line in lines if _lacks_module(reading.command, line)), "")


def advice_on(statuses: Sequence[int], obstacle: str, contract: Contract) -> str:
    """Return what to do about an obstacle, which depends on its cause."""
    if COMMAND_MISSING.intersection(statuses) or _MISSING.search(obstacle):
        return (
            f"If a tool is missing, install it, correct {contract.source}, or add its folder to `path` in hooks.toml."
        )
    if _NO_SPACE.search(obstacle):
        return "Free some space on the disk."
    if _NO_SERVICE.search(obstacle):
        return "Start the service that it needs."
    return "Another process may hold a port or a lock that it needs. If that is another check, give both one `lock`."


def _lacks_module(command: str, line: str) -> bool:
    missing = _NO_MODULE.search(line[:_LONGEST]) if "No module named" in line else None
    if missing is None:
        return False
    # Behind a task the command does not show. Elsewhere the module may be the project's own, run by a test.
    return runs_a_task(command) or re.search(rf"-\w*m\s*{re.escape(missing[1])}\b", command) is not None


def had_nothing_to_check(reading: Reading) -> bool:
    """Tell whether the tool's only complaint is that it ignores its {files}, or finds no test in them."""
    if FILES not in reading.command or is_chain(reading.command):
        return False
    if not _runs_tool_that_needs_input(reading.command):
        return False
    if reading.findings:
        return all(found.message.endswith(NOT_RUN) and _NOTHING.search(found.text) for found in reading.findings)
    lines = [line[:_LONGEST] for line in unknown_lines.lines_of(reading.output)]
    others = [line for line in lines if not _NOTHING.search(line)]
    return len(others) < len(lines) and not any(
        unknown_lines.complains(line) and not _SUMMARY.match(line) for line in others
    )


def _runs_tool_that_needs_input(command: str) -> bool:
    """Tell whether the command may run a tool that fails with nothing to check, as any task such as `npm test` may."""
    words = [os.path.basename(word) for each in shell.read_pattern(command).commands for word in each.argv]
    return runs_a_task(command) or any(map(_NEED_SOMETHING_TO_CHECK.fullmatch, words))
