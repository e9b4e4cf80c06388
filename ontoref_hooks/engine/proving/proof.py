"""The proof that some changes broke a check. It is the same for a linter, a compiler and a test.

What failed is run in the private copy without the changes, and then with them. A failure is new if the first of those
runs does not have it and the second does. The second shows at once that the failure is not flaky, that no outage has
just ended, and that the copy is faithful.
"""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import pairwise

from msgspec.structs import replace

from ... import suites
from ...base import clock, files
from ...base.notices import listing, quoted
from ...findings import Reading, lies_in
from ...private_copy import CopyError
from ...state.records.results import WHOLE, Answer, Blame, Failure, Outcome, Result
from ...suites.model import Cause, Status, TestResult, file_of, is_file, loading_of
from ...terms.patterns import Paths
from ..planning.checks import Check, SuspectChanges, is_regular
from ..running import results
from ..running.runs import CheckRuns, Place, Replaced
from . import judge, suppressions, with_suite
from .judge import JudgeInputs

_MOST_TESTS = 200  # that one proof runs
_MOST_TESTS_BEFORE = 30  # of the tests before it, with which a new or edited test is run again
_SLOW_TEST = 1.0  # seconds, past which a test is left out of those
_SHORTEST_HANG = 5.0  # seconds
_HANG_FACTOR = 20  # a test hangs if it runs this many times as long as it does without the changes
_SUSPECT_FACTOR = 5
_SHORTEST_SUSPECT = 1.5


def prove(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> Answer:
    """Return the blame for each failure of a result on the present content."""
    answer = _prove_alone(runs, now, suspect)
    with suppress(clock.OutOfTime, CopyError):
        return with_suite.reconsider(runs, now, answer, suspect)
    return answer


def _prove_alone(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> Answer:
    """Prove the failures by running only what failed."""
    inputs = _judge_inputs(runs, now, suspect)
    on_record = _on_record(runs, now, suspect)
    if judge.is_old(now, on_record, inputs):
        return _answer(runs, now, judge.blame(now, on_record, inputs), suspect)
    if now.reading and now.reading.findings and _lies_in_other_worktrees(now):
        return _answer(runs, now, judge.blame(now, results.passed(runs.task.check), inputs), suspect)
    try:
        return _by_running(runs, now, suspect, inputs, on_record)
    except clock.OutOfTime:
        answer = _by_record(runs, now, suspect, on_record, "there was no time to run it without the changes")
        return replace(answer, lacked_time=bool(answer.blamed(Blame.UNPROVEN)))
    except CopyError as error:
        doubt = f"{error.what}. {error.hint}".rstrip(". ")
        return replace(_answer(runs, now, judge.blame(now, None, inputs), suspect), doubt=doubt)


def _by_running(
    runs: CheckRuns, now: Result, suspect: SuspectChanges, inputs: JudgeInputs, on_record: Result | None
) -> Answer:
    """Prove the failures by runs in the private copy. Raise OutOfTime or CopyError if those cannot be made."""
    earlier_files = runs.context.earlier_files.find(suspect.changes.before, runs.deadline)
    not_kept = Paths(set(suspect.changes.before).difference(earlier_files)).read_by(runs.task.check.contract)
    if not earlier_files and not not_kept:  # others have changed all of the files too, so there is nothing to take out
        failures = [replace(failure, blame=Blame.OLD) for failure in judge.blame(now, None, inputs)]
        return _answer(runs, now, failures, suspect)
    if not earlier_files:
        return _by_record(runs, now, suspect, on_record, f"the earlier content of {listing(not_kept)} was not kept")
    if not runs.task.by_test and runs.deadline.left() < now.seconds:
        raise clock.OutOfTime

    earlier_content = suspect.content_key
    if not_kept:  # the run is then on a mixture, so its results are not kept
        earlier_content = ""
    without = _run_without(runs, now, earlier_files, earlier_content)
    if judge.cannot_be_compared(now, without):
        doubt = "it fails without the changes too, and its output is too long to compare, or broke off"
        return Answer(result=now, failures=judge.blame(now, without, inputs), doubt=doubt)
    if judge.is_old(now, without, inputs):
        if not_kept:
            return _by_record(runs, now, suspect, on_record, f"the earlier content of {listing(not_kept)} was not kept")
        if suspect.changed_environment and on_record:
            return _by_record(runs, now, suspect, on_record, "the turn has changed the installed packages")
        return replace(_answer(runs, now, judge.blame(now, without, inputs), suspect), copy_problem="")
    return _by_running_again(runs, now, without, suspect, inputs, on_record)


def _by_running_again(
    runs: CheckRuns,
    now: Result,
    without: Result,
    suspect: SuspectChanges,
    inputs: JudgeInputs,
    on_record: Result | None,
) -> Answer:
    """Finish the proof of failures that look new, by running them with the changes in the copy."""
    with runs.in_copy({}) as place:
        again = _run_again(runs, place, now, suspect)
    confirmed = judge.reproduced(now, again, without, _definition(runs))
    if confirmed is None:
        return _not_reproduced(runs, now, again, suspect, on_record)
    not_repeated = _findings_not_repeated(now, confirmed, without, inputs)
    failures = judge.blame(confirmed, without, inputs) + _flaky(now, confirmed, again) + not_repeated
    is_none_new = all(failure.blame is Blame.OLD for failure in failures)
    if is_none_new and judge.have_nothing_in_common(now, without):  # in `a && b`, either failure may hide the other
        failures = judge.reblamed(failures, Blame.OLD, Blame.UNPROVEN)
        doubt = "without the changes it fails too, but with other findings"
        return Answer(result=now, failures=failures, doubt=doubt, copy_problem="")

    answer = replace(_answer(runs, now, failures, suspect), copy_problem="")
    if not_repeated:
        answer.doubt = answer.doubt or "a second run, in the private copy, did not have all of its findings"
    if answer.blamed(Blame.UNPROVEN):
        answer.doubt = answer.doubt or "the run without the changes does not show whether it passed before"
    return answer


def _run_without(runs: CheckRuns, now: Result, earlier_files: Replaced, content: str) -> Result:
    """Run what failed on the earlier content."""
    check = runs.task.check
    if check.files:
        check = check.only(_files_to_give(runs, earlier_files))
        if not check.files:
            return results.passed(runs.task.check)
    with runs.in_copy(earlier_files) as place:
        if now.made_of != "tests":
            return _run_command_without(runs, place, now, check)
        targets = _definitions(runs, now)
        unchanged: list[str] = []
        if any(judge.was_edited(file_of(target), earlier_files) for target in targets):
            # The run with the changes will have the preceding tests, and one of those may be what fails a test.
            passed = {test.id for test in now.with_status(Status.PASSED)}
            preceding = [test for test in _quick_tests_before(runs, place, now, earlier_files) if test in passed]
            targets = with_suite.in_suite_order(runs, now, [*preceding, *targets])
            # The failure may be an old one under another name, so the tests that have gone from edited files run too.
            test_files = runs.runner.test_files(runs.suite(place))
            targets += [file for file in test_files if judge.was_edited(file, earlier_files)]
            unchanged = sorted(set(_tests_beside(runs, now)).difference(preceding, _neighbours_of_errors(now)))
        elif runs.runner.loads_files_first:
            targets = [_only_loading_if_enough(target, now) for target in targets]
        return _unless_out_of_time(runs, runs.repeat(place, targets, content, skip=unchanged))


def _run_command_without(runs: CheckRuns, place: Place, now: Result, check: Check) -> Result:
    """Run a command on the earlier content. If it now fails on the way to its tests, it need only get as far as one."""
    existing = [test for test in now.unstarted if os.path.exists(f"{place.root}/{file_of(test)}")]
    if not existing:
        return _unless_out_of_time(runs, runs.command(place, check, "proof"))
    result = _unless_out_of_time(runs, runs.repeat(place, existing[:1]))
    if result.made_of == "tests" and result.outcome.is_conclusive and not result.reading:
        return results.passed(check)
    return result


def _only_loading_if_enough(target: str, now: Result) -> str:
    """Return the target to run without the changes. A file that now fails to load need only be seen to load."""
    if is_file(target) and target not in now.listed:
        return loading_of(target)
    return target


def _files_to_give(runs: CheckRuns, earlier_files: Replaced) -> list[str]:
    """Return the {files} of the earlier content. A file that is gone counts, since it may have been moved."""
    check, worktree = runs.task.check, runs.context.worktree
    were_there = [file for file in check.files if file not in earlier_files or is_regular(earlier_files[file] or "")]
    gone = [
        path
        for path, file in earlier_files.items()
        if file and is_regular(file) and not is_regular(worktree.path(path))
    ]
    return sorted({*were_there, *Paths(gone).in_scope(check.contract)})


def _tests_beside(runs: CheckRuns, now: Result) -> list[str]:
    """Return the tests that exist now and are not variants of a failed one. No old failure can be hiding in those."""
    definitions = set(_definitions(runs, now))
    present = {*now.items, *(test for tests in now.listed.values() for test in tests)}
    return [test for test in present if not is_file(test) and runs.runner.definition(test) not in definitions]


def _neighbours_of_errors(now: Result) -> set[str]:
    """Return the test before each one that raised an error. It may show that the error is older than a new test."""
    errors = {test.id for test in judge.failed_tests(now) if test.cause is not Cause.ASSERTION}
    return {before for tests in now.listed.values() for before, test in pairwise(tests) if test in errors}


def _run_again(runs: CheckRuns, place: Place, now: Result, suspect: SuspectChanges) -> Result:
    """Run what failed on the present content."""
    if now.made_of != "tests":
        return _unless_out_of_time(runs, runs.command(place, runs.task.check, "proof"))
    failed = [test.id for test in judge.failed_tests(now)[:_MOST_TESTS]]
    preceding = _quick_tests_before(runs, place, now, suspect.changes.before)
    targets = with_suite.in_suite_order(runs, now, [*preceding, *_definitions(runs, now)])
    return _unless_out_of_time(runs, runs.repeat(place, targets, until=failed))


def _quick_tests_before(runs: CheckRuns, place: Place, now: Result, edited_files: Collection[str]) -> list[str]:
    """Return the quick tests just before each failed test of an edited file.

    A new test may need what those have set up, and so pass in the suite though it fails alone.
    """
    preceding: list[str] = []
    for test in judge.failed_tests(now)[:_MOST_TESTS]:
        in_file = now.listed.get(file_of(test.id), [])
        if file_of(test.id) in edited_files and test.id in in_file:
            preceding += in_file[: in_file.index(test.id)][-_MOST_TESTS_BEFORE:]
    if not preceding:
        return []
    usual = suites.usual_seconds(runs.suite(place), preceding)
    return [test for test in preceding if usual.get(test, 0) <= _SLOW_TEST]


def _definitions(runs: CheckRuns, now: Result) -> list[str]:
    """Return the targets that run the failed tests, with whatever parameters those have in another run."""
    tests = [test.id for test in judge.failed_tests(now)]
    if not tests:  # something else in the command failed, and any one test will get the command that far
        tests = [test.id for test in now.with_status(Status.PASSED)][:1]
    return list(dict.fromkeys(map(runs.runner.definition, tests[:_MOST_TESTS])))


def _definition(runs: CheckRuns) -> Callable[[str], str]:
    """Return the function that takes the parameters off a test's id."""
    if runs.task.runner:
        return runs.runner.definition
    return str


def _unless_out_of_time(runs: CheckRuns, result: Result) -> Result:
    """Return the result of a run of a proof, unless the deadline cut it short."""
    if not runs.deadline.left() and (result.left or not result.outcome.is_conclusive):
        raise clock.OutOfTime
    return result


def _flaky(now: Result, confirmed: Result, again: Result) -> list[Failure]:
    """Return the failures that the second run did not have."""
    failures = []
    for test in judge.failed_tests(now):
        if test.id not in confirmed.items:
            found = Blame.UNPROVEN
            if judge.status_in(again, test.id) is Status.PASSED:
                found = Blame.FLAKY
            failures.append(Failure(id=test.id, message=test.message, blame=found, is_test=True))
    return failures


def _findings_not_repeated(now: Result, confirmed: Result, without: Result, inputs: JudgeInputs) -> list[Failure]:
    """Return the findings that look new, but that the second run did not have."""
    if not (now.reading and now.reading.findings):
        return []
    repeated = judge.blame(confirmed, without, inputs)
    new = [each for each in judge.blame(now, without, inputs) if each.blame is Blame.NEW and each not in repeated]
    return judge.reblamed(new, Blame.NEW, Blame.UNPROVEN)


def _not_reproduced(
    runs: CheckRuns, now: Result, again: Result, suspect: SuspectChanges, on_record: Result | None
) -> Answer:
    """Return the answer for a failure that the copy did not show again.

    The failure is flaky, or else the check does not work in the copy. One more run in the worktree tells which.
    """
    confirmed = None
    last = again
    if not runs.context.in_copy:
        with runs.at_present() as place:
            last = _run_again(runs, place, now, suspect)
        confirmed = judge.reproduced(now, last, None, _definition(runs))
    if confirmed is None and not _has_result_for_each_failure(last, now):
        failures = judge.blame(now, None, JudgeInputs())
        return Answer(result=now, failures=failures, doubt="running it again gave no result")
    if confirmed is None:
        failures = [replace(failure, blame=Blame.FLAKY) for failure in judge.blame(now, None, JudgeInputs())]
        return Answer(result=replace(now, outcome=Outcome.FLAKY), failures=failures)
    problem = "it fails in the worktree, and passes in the copy"
    if again.outcome is not Outcome.PASSED:
        problem = f"there it says {quoted(again.obstacle or again.output, 200)}"
    answer = _by_record(runs, confirmed, suspect, on_record, "the private copy does not reproduce the failure")
    return replace(answer, copy_problem=problem)


def _has_result_for_each_failure(later: Result, now: Result) -> bool:
    """Tell whether a later run got to the end of all that had failed."""
    was_cut = any(judge.status_in(later, test.id) is Status.CUT for test in judge.failed_tests(now)[:_MOST_TESTS])
    return later.outcome.is_conclusive and not was_cut


def _by_record(runs: CheckRuns, now: Result, suspect: SuspectChanges, on_record: Result | None, doubt: str) -> Answer:
    """Let a result on record stand in for the proof, unless more than the content has changed since it was made."""
    drift = _changed_since_record(runs, now, suspect)
    inputs = replace(_judge_inputs(runs, now, suspect), just_ran=False, drifted=bool(drift))
    answer = _answer(runs, now, judge.blame(now, on_record, inputs), suspect)
    if answer.blamed(Blame.UNPROVEN):
        answer.doubt = doubt
        if drift and on_record:
            answer.doubt += f", and {listing(drift)} changed since it last passed"
    return answer


def _changed_since_record(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> list[str]:
    """Return what others have changed since the result on record, besides what the check is declared to read."""
    drift = []
    if suspect.other_variables:
        drift.append("the environment's variables")
    if suspect.on_record is None:
        return drift
    contract, changes = runs.task.check.contract, suspect.changes
    declared = set(Paths(changes.present.changes).read_by(contract))
    complained_of = set()
    if now.reading:
        complained_of = {finding.path for finding in now.reading.findings}
    for path in changes.present.changes:
        if path in declared or path in changes.own:
            continue
        is_relevant = suppressions.may_configure(contract.run, path) or any(lies_in(p, path) for p in complained_of)
        if is_relevant and files.changed_at(runs.context.worktree.path(path)) > suspect.on_record.at * files.SECOND_NS:
            drift.append(path)
    return drift


def _on_record(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> Result | None:
    """Return what is known of the earlier content without running anything."""
    recorded = suspect.on_record
    if now.reading:
        if recorded is None:
            return None
        if recorded.passed:
            return Result(outcome=Outcome.PASSED, recorded=recorded)
        return Result(outcome=Outcome.FAILED, recorded=recorded)
    failed = [test.id for test in judge.failed_tests(now)]
    known: dict[str, TestResult] = {}
    if suspect.content_key:
        known = suites.known_results(runs.suite(), failed, suspect.content_key)
    if recorded and recorded.passed:
        known = {test: TestResult(id=test, status=Status.PASSED) for test in failed} | known
    if not known:
        return None
    unknown = {test: TestResult(id=test, status=Status.CUT) for test in failed if test not in known}
    return Result(outcome=Outcome.FAILED, made_of="tests", items=known | unknown)


def _lies_in_other_worktrees(now: Result) -> bool:
    assert now.reading
    return all(judge.is_in_other_worktree(finding, now.reading) for finding in now.reading.findings)


def _judge_inputs(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> JudgeInputs:
    changes = suspect.changes
    return JudgeInputs(
        own=list(changes.before),
        added=changes.added,
        deleted=changes.deleted,
        given=runs.task.check.files,
        unknown_paths=_paths_that_match_no_file(runs, now),
    )


def _paths_that_match_no_file(runs: CheckRuns, now: Result) -> set[str]:
    if now.reading is None or not runs.task.check.files:
        return set()
    worktree = runs.context.worktree
    folders = (worktree.path(runs.task.check.contract.dir), worktree.root)
    printed = {finding.path for finding in now.reading.findings}
    return {path for path in printed if not any(os.path.isfile(os.path.join(folder, path)) for folder in folders)}


def _answer(runs: CheckRuns, now: Result, failures: list[Failure], suspect: SuspectChanges) -> Answer:
    """Return the answer for some failures. An old one is foreign if somebody else changed what the check reads."""
    answer = Answer(result=now, failures=failures)
    if answer.blamed(Blame.FOREIGN):
        answer.doubt = "another worktree inside this one"
    elif answer.blamed(Blame.OLD) and (theirs := _foreign_changes(runs, failures, suspect)):
        answer.failures = judge.reblamed(failures, Blame.OLD, Blame.FOREIGN)
        answer.doubt = listing(theirs)
    return answer


def _foreign_changes(runs: CheckRuns, failures: Sequence[Failure], suspect: SuspectChanges) -> list[str]:
    """Return what others have changed of the things that a check reads.

    A file that changed while checks ran is taken for their by-product, unless the check complains of it. In that case
    somebody saved it meanwhile.
    """
    changes = suspect.changes
    theirs = list(changes.foreign.read_by(runs.task.check.contract))
    theirs += (path for path in changes.by_products if any(lies_in(failure.id, path) for failure in failures))
    if changes.has_other_extent:
        theirs.append("which files are checked out")
    return theirs


def fault_of_copy(in_copy: Answer, occasion: str) -> str | None:
    """Given an answer from the copy for content that passes in the worktree, return what is wrong with the copy.

    Return None if the turn has acted in between, and so may have fixed the failure itself.
    """
    result = in_copy.result
    if in_copy.occasion != occasion or result.outcome not in (Outcome.FAILED, Outcome.CANNOT_RUN):
        return None
    return f"it passes in the worktree, and there it says {quoted(result.obstacle or result.output, 200)}"


def prove_lack_of_command(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> Answer:
    """Return the answer for a run in which the shell could not start a command.

    That is mostly a tool that is not installed. It is a new failure if the check passes without the changes, as when
    they have renamed a script or a shell function.
    """
    try:
        earlier_files = runs.context.earlier_files.find(suspect.changes.before, runs.deadline)
        if not earlier_files or not _passes_without(runs, now, earlier_files):
            return Answer(result=now)
        with runs.in_copy({}) as place:
            again = _run_like(runs, place, now, runs.task.check)
    except (clock.OutOfTime, CopyError):
        return Answer(result=now)
    if not again.lacks_command:
        return Answer(result=now)
    output = now.output or now.obstacle
    reading = Reading([], complete=False, output=output)
    items = {part: TestResult(id=part, status=Status.FAILED) for part in runs.task.check.parts}
    failed = replace(now, outcome=Outcome.FAILED, items=items, output=output, reading=reading, obstacle="", advice="")
    return Answer(result=failed, failures=[Failure(id=WHOLE, message=output, blame=Blame.NEW)])


def _passes_without(runs: CheckRuns, now: Result, earlier_files: Replaced) -> bool:
    """Tell whether the check has something to run on the earlier content, and passes there."""
    check = runs.task.check
    if check.files:
        check = check.only(_files_to_give(runs, earlier_files))
        if not check.files:
            return False
    with runs.in_copy(earlier_files) as place:
        without = _run_like(runs, place, now, check)
    return without.outcome is Outcome.PASSED and bool(without.items) and not without.left


def _run_like(runs: CheckRuns, place: Place, now: Result, check: Check) -> Result:
    """Run the tests that a result has left, or else the whole command."""
    if now.made_of == "tests":
        return runs.repeat(place, now.left[:_MOST_TESTS])
    return runs.command(place, check, "proof")


def prove_hang(runs: CheckRuns, now: Result, suspect: SuspectChanges) -> list[Failure]:
    """Return the test that was cut off as a new failure, if it runs many times longer than without the changes.

    A test whose own file was edited may just have been given more to do, and is left alone.
    """
    cut = [test for test in now.with_status(Status.CUT) if test.id != WHOLE and test.seconds >= _SHORTEST_SUSPECT]
    if not cut:
        return []
    usual = suites.usual_seconds(runs.suite(), [test.id for test in cut])
    cut = [test for test in cut if test.seconds > _SUSPECT_FACTOR * usual.get(test.id, 0)]
    test = next((test for test in cut if file_of(test.id) not in suspect.changes.before), None)
    if test is None:
        return []
    try:
        message = _how_it_hangs(runs, test, suspect)
    except (clock.OutOfTime, CopyError):
        return []
    if message:
        return [Failure(id=test.id, message=message, blame=Blame.NEW, is_test=True)]
    if runs.deadline.left():  # the runs were not cut short, so the test is merely slow
        suites.note_slow(runs.suite(), test.id, test.seconds)
    return []


def _how_it_hangs(runs: CheckRuns, test: TestResult, suspect: SuspectChanges) -> str:
    """Time a test without the changes and with them. Return a message if it hangs, and otherwise ""."""
    earlier_files = runs.context.earlier_files.find(suspect.changes.before, runs.deadline)
    with runs.in_copy(earlier_files) as place:
        without = runs.repeat(place, [test.id], longest={test.id: test.seconds / 2})
    if judge.status_in(without, test.id) is not Status.PASSED:
        return ""
    earlier_seconds = without.items.get(test.id, without).seconds
    limit = max(_SHORTEST_HANG, _HANG_FACTOR * earlier_seconds)
    with runs.in_copy({}) as place:
        again = runs.repeat(place, [test.id], longest={test.id: limit})
    if not any(each.seconds >= 0.95 * limit for each in again.with_status(Status.CUT)):
        return ""
    message = f"It hangs: it was stopped after {clock.span(limit)}, and takes {clock.span(earlier_seconds)}"
    return f"{message} without the changes."
