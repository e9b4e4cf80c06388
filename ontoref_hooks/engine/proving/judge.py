"""Whether a failure is new. All of this is pure: it compares results, whether they are made of tests or findings."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ...findings import Finding, Reading, circumstances, in_both, new_findings, unknown_lines
from ...findings.model import MATCH, MENTION, hides_others, is_test
from ...findings.paths import PathSet, names_folder
from ...state.records.results import WHOLE, Blame, Failure, Outcome, Result
from ...suites.model import Cause, Status, TestResult, file_of
from ...system.output import excerpt
from ..running import results

_SHORT_OUTPUT = 20  # lines of output that are shown whole
_LONGEST_MESSAGE = 2000
# What differs between two runs of one failure: addresses, ids, temporary names, times, and places in a file.
_VARYING = re.compile(r"0x[0-9a-f]+|[0-9a-f]{8}(?:-?[0-9a-f]{4,})+|/tmp/\S+|\d+\.\d{3,}|\d{6,}|:\d+(?::\d+)?|line \d+")
_STACK_FRAME = re.compile(r"^\s*at .*$", re.MULTILINE)


class JudgeInputs(Struct, kw_only=True):
    """What the judge is told besides the two results."""

    own: Collection[str] = ()
    added: Collection[str] = ()
    deleted: Collection[str] = ()
    given: Sequence[str] = ()  # as {files}
    unknown_paths: Collection[str] = ()  # the paths of findings that cannot be traced to a file
    just_ran: bool = True  # the earlier result was made just now, and is not from the record
    drifted: bool = False  # more than the content has changed since a result from the record was made


def failed_tests(result: Result) -> list[TestResult]:
    """Return the tests, and the test files, that failed. A failure of the command as such has a reading instead."""
    if result.reading:
        return []
    return result.with_status(Status.FAILED)


def blame(now: Result, earlier: Result | None, inputs: JudgeInputs) -> list[Failure]:
    """Return each failure of `now`, with its blame. `earlier` is the result without the changes, if there is one."""
    if earlier and not earlier.outcome.is_conclusive:
        earlier = None
    if now.reading and earlier and cannot_be_compared(now, earlier):
        return [Failure(id=WHOLE, message=_shortened(now.output), blame=Blame.UNPROVEN)]
    if now.reading:
        return _blame_findings(now.reading, earlier, inputs)
    return _blame_tests(failed_tests(now), earlier, inputs)


def reblamed(failures: Sequence[Failure], was: Blame, becomes: Blame) -> list[Failure]:
    """Return the failures, with one kind of blame turned into another."""
    changed = list(failures)
    for position, failure in enumerate(failures):
        if failure.blame is was:
            changed[position] = replace(failure, blame=becomes)
    return changed


def is_old(now: Result, earlier: Result | None, inputs: JudgeInputs) -> bool:
    """Tell whether the earlier result has all of the failures, and in the same words, so that no more need be run."""
    if earlier is None or any(failure.blame is not Blame.OLD for failure in blame(now, earlier, inputs)):
        return False
    if now.reading:  # an old finding may have moved to another file, but it keeps its message
        return not _messages_of(now).isdisjoint(_messages_of(earlier))
    return _identities_of(now) <= _identities_of(earlier)


def reproduced(now: Result, again: Result, without: Result | None, definition: Callable[[str], str]) -> Result | None:
    """Return the part of a failed result that failed again in a second run, or None if none of it did.

    A second run that fails just as the run without the changes did, and not as the first, shows a fault of the copy.
    """
    if again.outcome is not Outcome.FAILED:
        return None
    if (
        without
        and _identities_of(again) == _identities_of(without)
        and _identities_of(again).isdisjoint(_identities_of(now))
    ):
        return None
    if now.reading:
        if again.reading is None:
            return None
        return replace(now, reading=in_both(now.reading, again.reading))
    failing = {name for test in failed_tests(again) for name in (test.id, definition(test.id))}
    items = dict(now.items)
    for test in failed_tests(now):
        has_other_id = test.id not in again.items and {definition(test.id), file_of(test.id)} & failing
        is_file_of_failure = test.id in map(file_of, failing)
        if not (test.id in failing or has_other_id or is_file_of_failure):
            del items[test.id]
    confirmed = replace(now, items=items)
    if not failed_tests(confirmed):
        return None
    return confirmed


def cannot_be_compared(now: Result, earlier: Result) -> bool:
    """Tell whether two runs have failed with different outputs, of which one could not be read for its findings."""
    is_one_unread = any(result.reading and result.reading.is_unread for result in (now, earlier))
    return is_one_unread and earlier.outcome is Outcome.FAILED and now.output != earlier.output


def have_nothing_in_common(now: Result, earlier: Result) -> bool:
    """Tell whether two failed runs both have findings, and share neither a file nor a message."""
    present, before = results.as_recorded(now).findings, results.as_recorded(earlier).findings
    paths_now = {path for _, path, *_ in present}
    paths_before = {path for _, path, *_ in before}
    if not present or not before or not paths_now.isdisjoint(paths_before):
        return False
    return _messages_of(now).isdisjoint(_messages_of(earlier))


def _messages_of(result: Result) -> set[str]:
    return {message for _, _, message, *_ in results.as_recorded(result).findings}


def _identities_of(result: Result) -> set[object]:
    """Return what identifies each failure of a result."""
    if result.reading or result.recorded:
        return {tuple(key[:3]) for key in results.as_recorded(result).findings}
    return {stable_text(test.message) for test in failed_tests(result)}


def stable_text(message: str) -> str:
    """Return a test's message, less what differs between two runs of the same failure."""
    return " ".join(_VARYING.sub("", without_stack(message)).split())


def without_stack(message: str) -> str:
    """Return a message without the frames of a JavaScript stack."""
    return _STACK_FRAME.sub("", message)


# Tests


def _blame_tests(failed: Sequence[TestResult], earlier: Result | None, inputs: JudgeInputs) -> list[Failure]:
    moved: set[str] = set()
    if earlier:
        moved = _under_other_names(failed, earlier)
    failures = []
    for test in failed:
        found = Blame.OLD
        if test.id not in moved:
            found = _blame_test(test, earlier, inputs, taken=moved)
        failures.append(Failure(id=test.id, message=test.message, blame=found, is_test=True))
    return failures


def _under_other_names(failed: Sequence[TestResult], earlier: Result) -> set[str]:
    """Return the failed tests that are earlier failures under another name or number.

    Each earlier failure excuses one present failure with the same message. If a test of the present name passed before,
    the earlier failure has to be in the same file, as when a new row of parameters has renumbered the others.
    """
    failed_in_file = {(file_of(test.id), stable_text(test.message)) for test in failed_tests(earlier)}
    unchanged = {(test.id, stable_text(test.message)) for test in failed}
    unchanged &= {(test.id, stable_text(test.message)) for test in failed_tests(earlier)}
    unpaired = Counter(stable_text(test.message) for test in failed_tests(earlier))
    unpaired.subtract(message for _, message in unchanged)
    moved = set()
    for test in failed:
        message = stable_text(test.message)
        if status_in(earlier, test.id) is Status.PASSED and (file_of(test.id), message) not in failed_in_file:
            continue
        if (test.id, message) not in unchanged and unpaired[message] > 0:
            unpaired[message] -= 1
            moved.add(test.id)
    return moved


def _blame_test(test: TestResult, earlier: Result | None, inputs: JudgeInputs, taken: Collection[str]) -> Blame:
    """Return the blame for one failed test.

    `taken` holds the present failures that have been paired with an earlier one under another name.
    """
    before: Status | None = Status.CUT
    if earlier:
        before = status_in(earlier, test.id)
    if before is Status.FAILED:
        assert earlier
        counterpart = earlier.items.get(test.id)
        has_moved_on = counterpart is not None and stable_text(counterpart.message) != stable_text(test.message)
        shares_its_file = any(file_of(other) == file_of(test.id) for other in taken)
        if not (has_moved_on and shares_its_file):
            return Blame.OLD
    if before is Status.PASSED and inputs.just_ran:
        return Blame.NEW
    if before is None and earlier and _meets_an_old_error(test, earlier):
        return Blame.OLD
    if circumstances.outage_in(test.message.splitlines()):
        return Blame.OUTAGE
    if before in (Status.CUT, Status.SKIPPED) or inputs.drifted:
        return Blame.UNPROVEN
    return Blame.NEW


def _meets_an_old_error(new_test: TestResult, earlier: Result) -> bool:
    """Tell whether a new test is stopped by an error that other tests had before, as that of a broken fixture is."""
    if new_test.cause is Cause.ASSERTION:
        return False
    error = stable_text(new_test.message)
    return any(stable_text(test.message) == error for test in failed_tests(earlier))


def was_edited(test_file: str, paths: Collection[str]) -> bool:
    """Tell whether a test file is among some paths. A folder stands for its files, as a Go package or a crate does."""
    if test_file in paths:
        return True
    is_folder = test_file == "." or not os.path.splitext(test_file)[1]
    return is_folder and any(test_file == "." or path.startswith(f"{test_file}/") for path in paths)


def status_in(result: Result, test: str) -> Status | None:
    """Return how a test or a test file did in a result: None if it does not exist there, CUT if that is not known.

    A file that does not load counts as its tests failing, and a file loads if its tests are listed, or one ended.
    """
    file = file_of(test)
    if test in result.items:
        return result.items[test].status
    if result.reading:
        return Status.CUT
    if file in result.items and result.items[file].status in (Status.FAILED, Status.CUT):
        return result.items[file].status
    if test == file and _has_loaded(result, file):
        return Status.PASSED
    if any(file_of(target) == file for target in result.left):
        return Status.CUT
    return None


def _has_loaded(result: Result, file: str) -> bool:
    ended = result.with_status(Status.PASSED, Status.FAILED)
    return file in result.listed or any(file_of(test.id) == file for test in ended)


# Findings


def _blame_findings(now: Reading, earlier: Result | None, inputs: JudgeInputs) -> list[Failure]:
    before = results.as_recorded(earlier) if earlier else None
    if not now.findings and (before is None or before.passed):
        return [Failure(id=WHOLE, message=_shortened(now.output), blame=_blame_whole(now, before is not None, inputs))]
    if before is None:
        return [_failure(finding, Blame.UNPROVEN) for finding in now.findings]
    new = now.findings
    if not before.passed:
        new = new_findings(
            before.findings, before.complete, now, own=inputs.own, deleted=inputs.deleted, added=inputs.added
        )
    failures = [_failure(finding, _blame_finding(finding, now, inputs)) for finding in new]
    old = Counter(now.findings) - Counter(new)
    failures += (_failure(finding, Blame.OLD) for finding in old.elements())
    return failures or [Failure(id=WHOLE, message=_shortened(now.output), blame=Blame.OLD)]


def _blame_whole(now: Reading, passed_before: bool, inputs: JudgeInputs) -> Blame:
    if now.nested and names_folder(unknown_lines.cause(unknown_lines.lines_of(now.output)), now.nested):
        return Blame.FOREIGN
    if passed_before and not inputs.drifted:
        return Blame.NEW
    return Blame.UNPROVEN


def _blame_finding(finding: Finding, now: Reading, inputs: JudgeInputs) -> Blame:
    """Return the blame for a finding that the earlier result does not have."""
    if is_in_other_worktree(finding, now):
        return Blame.FOREIGN
    if circumstances.outage_of(finding):  # it may be a new test, which the earlier run did not have
        return Blame.OUTAGE
    path = finding.path
    if not path and len(inputs.given) == 1:
        path = inputs.given[0]
    if inputs.drifted and path not in PathSet(inputs.own):
        return Blame.UNPROVEN
    # A tool that follows a new file's imports reports on files that the earlier run did not see.
    is_given_new_files = not set(inputs.added).isdisjoint(inputs.given)
    only_surfaces_there = is_test(finding.shape) or finding.shape == MENTION or path in inputs.unknown_paths
    if is_given_new_files and path not in PathSet(inputs.given) and not only_surfaces_there:
        return Blame.UNPROVEN
    return Blame.NEW


def is_in_other_worktree(finding: Finding, now: Reading) -> bool:
    """Tell whether a finding lies in a worktree inside this one, or names its twin there as why it does not load."""
    explanation = ""
    if hides_others(finding.shape, finding.message):
        explanation = finding.text
    return bool(now.nested) and names_folder(f"{finding.path}\n{explanation}", now.nested)


def _failure(finding: Finding, found: Blame) -> Failure:
    return Failure(id=finding.path, message=finding.text, blame=found)


def _shortened(output: str) -> str:
    return excerpt(output.strip(), _LONGEST_MESSAGE)


def evidence(now: Result, failures: Sequence[Failure]) -> str:
    """Return the text that shows the new failures; nothing if that is best done by the whole output."""
    new = [failure for failure in failures if failure.blame is Blame.NEW]
    reading = now.reading
    if reading is None:
        return results.shown(TestResult(id=test.id, status=Status.FAILED, message=_head(test.message)) for test in new)
    if len(new) < len(failures):
        return "\n".join(failure.message for failure in new)
    if reading.output.count("\n") <= _SHORT_OUTPUT:
        return ""
    texts = [finding.text for finding in reading.findings]
    if all(finding.shape in (MATCH, MENTION) for finding in reading.findings):
        # Lines that merely name a place may be a log's, beside the real complaint.
        shown = {line for text in texts for line in text.split("\n")}
        others = [line for line in unknown_lines.lines_of(reading.output) if line not in shown]
        texts += (complaint.text for complaint in unknown_lines.complaints(others))
    return "\n".join(texts)


def _head(message: str) -> str:
    lines = [line.rstrip()[:200] for line in message.splitlines() if line.strip()]
    return "\n".join(lines[:6])
