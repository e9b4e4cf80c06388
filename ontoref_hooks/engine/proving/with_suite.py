"""The proof for tests that behave differently alone than in their suite.

The usual proof runs a failed test by itself, which misleads in two ways. A test that fails only after other tests, as
when the changes leave some state behind, looks flaky. And a test that needs what another test file sets up fails alone
with and without the changes, so that any bug in it looks old. Such tests are tried again with the suite around them.
"""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ... import suites
from ...base import clock
from ...state.records.results import Answer, Blame, Failure, Outcome, Result
from ...suites.model import Status, file_of, is_file, loading_of
from ..planning.checks import SuspectChanges
from ..running import results
from ..running.runs import CheckRuns, Place
from . import judge

_SHARE_OF_TIME_LEFT = 0.2  # that one run may be expected to take; the proof makes three
_EXPLANATION = "This failure shows only when the test runs with others."


def reconsider(runs: CheckRuns, now: Result, alone: Answer, suspect: SuspectChanges) -> Answer:
    """Return the answer `alone`, corrected by what runs with the suite show. Raises OutOfTime and CopyError."""
    doubtful = _doubtful_failures(runs, now, alone)
    targets = _targets(runs, now, doubtful)
    if len(targets) <= len(doubtful):  # there is nothing to run them with
        return alone
    with runs.at_present() as place:
        first = _run(runs, place, targets)

    still_old = []
    if not _was_not_reproduced_alone(alone):
        still_old = [failure.id for failure in doubtful if _is_old_here_too(failure, first)]
    suites.note_failed_with_suite(runs.suite(), still_old)
    answer = _without_false_alarms(now, alone, doubtful, first)

    # Within a file the order is surely the suite's own, so there the failure may show in another test than before.
    doubtful_files = {file_of(failure.id) for failure in doubtful}
    unexplained = [test.id for test in judge.failed_tests(first) if file_of(test.id) in doubtful_files]
    unexplained = [test for test in unexplained if test not in still_old]
    if not unexplained:
        return answer
    return _prove(runs, _only(first, unexplained), targets, answer, suspect)


def _prove(runs: CheckRuns, first: Result, targets: list[str], answer: Answer, suspect: SuspectChanges) -> Answer:
    """Run the targets without the changes and with them again, and blame the failures of `first` by that.

    A block thus takes one failure more than in the usual proof. So a test that really is flaky hardly gets a further
    chance to cause one.
    """
    earlier_files = runs.context.earlier_files.find(suspect.changes.before, runs.deadline)
    if not earlier_files or len(earlier_files) < len(suspect.changes.before):
        return answer
    with runs.in_copy(earlier_files) as place:
        # The tests of an edited file may have had other names, so all of its earlier text runs.
        edited = [file for file in runs.runner.test_files(runs.suite(place)) if judge.was_edited(file, earlier_files)]
        unedited = [target for target in targets if file_of(target) not in edited]
        without = _run(runs, place, in_suite_order(runs, first, [*unedited, *edited]))
    with runs.in_copy({}) as place:
        second = _run(runs, place, targets)
    confirmed = judge.reproduced(first, second, without, runs.runner.definition)
    if confirmed is None:
        return answer

    # The next search would take the other tests' passes from the record, and so run the failed test alone.
    suites.forget(runs.suite(), runs.task.content_key)
    failures = [failure for failure in answer.failures if failure.id not in confirmed.items]
    for failure in judge.blame(confirmed, without, judge.JudgeInputs()):
        failures.append(replace(failure, message=f"{_EXPLANATION}\n{failure.message}"))
    result = _joined(answer.result, _only(confirmed, confirmed.items))
    return Answer(result=result, failures=failures, failed_together=targets, copy_problem="")


def _doubtful_failures(runs: CheckRuns, now: Result, alone: Answer) -> list[Failure]:
    """Return the failed tests whose blame may come from their having run alone."""
    if now.made_of != "tests" or alone.blamed(Blame.NEW) or alone.lacked_time:
        return []
    doubtful = alone.blamed(Blame.FLAKY)
    if _may_load_other_files(runs):
        doubtful += alone.blamed(Blame.UNPROVEN)
        old = alone.blamed(Blame.OLD, Blame.FOREIGN)
        confirmed = suites.known_to_fail_with_suite(runs.suite(), [failure.id for failure in old])
        doubtful += (failure for failure in old if failure.id not in confirmed or _was_not_reproduced_alone(alone))
    return [failure for failure in doubtful if failure.is_test and not is_file(failure.id)]


def _was_not_reproduced_alone(alone: Answer) -> bool:
    """Tell whether the usual proof met another failure than the one at hand, and fell back on the record.

    What the record has of the earlier content may then be the failure of a test that ran alone.
    """
    return bool(alone.copy_problem)


def _is_old_here_too(failure: Failure, with_suite: Result) -> bool:
    """Tell whether a test that looked old alone fails in the same words with its suite."""
    test = with_suite.items.get(failure.id)
    if failure.blame not in (Blame.OLD, Blame.FOREIGN) or test is None or test.status is not Status.FAILED:
        return False
    return judge.stable_text(test.message) == judge.stable_text(failure.message)


def _without_false_alarms(now: Result, alone: Answer, doubtful: Sequence[Failure], with_suite: Result) -> Answer:
    """Drop the failures of tests that pass with their suite. A flaky one stays, since it has passed alone too."""
    passed = {test.id for test in with_suite.with_status(Status.PASSED)}
    dropped = [failure.id for failure in doubtful if failure.blame is not Blame.FLAKY and failure.id in passed]
    if not dropped:
        return alone
    failures = [failure for failure in alone.failures if failure.id not in dropped]
    result = _joined(now, replace(_only(with_suite, dropped), outcome=Outcome.PASSED))
    return Answer(result=result, failures=failures, doubt=alone.doubt)


# What is run


def _targets(runs: CheckRuns, now: Result, doubtful: Sequence[Failure]) -> list[str]:
    """Return the doubtful tests, with as much of the suite around them as there is time for.

    That is the tests which have just passed, or else those of them in the same files, and the loading of other files.
    """
    if not doubtful:
        return []
    tests = [failure.id for failure in doubtful]
    passed = [test for test in now.with_status(Status.PASSED) if not is_file(test.id)]
    if sum(test.seconds for test in passed) > _seconds_for_a_run(runs):
        own_files = set(map(file_of, tests))
        passed = [test for test in passed if file_of(test.id) in own_files]
    tests += (test.id for test in passed)

    if _may_load_other_files(runs):
        other_files = set(suites.all_test_files(runs.runner, runs.suite())).difference(map(file_of, tests))
        tests += map(loading_of, other_files)
    return in_suite_order(runs, now, tests)


def _may_load_other_files(runs: CheckRuns) -> bool:
    """Tell whether the runner has all test files in one process, and there is time to load them."""
    if not runs.runner.loads_files_first:
        return False
    return suites.loading_seconds(runs.runner, runs.suite()) <= _seconds_for_a_run(runs)


def _seconds_for_a_run(runs: CheckRuns) -> float:
    return runs.deadline.left() * _SHARE_OF_TIME_LEFT


def in_suite_order(runs: CheckRuns, now: Result, targets: Sequence[str]) -> list[str]:
    """Sort targets as the user's own command would run them, which is not by how likely they are to fail."""
    files = suites.in_command_order(runs.suite(), set(map(file_of, targets)))
    file_positions = {file: position for position, file in enumerate(files)}
    positions: dict[str, int] = {}
    for tests in now.listed.values():
        for position, test in enumerate(tests):
            without_parameters = test.partition("[")[0]
            positions.setdefault(test, position)
            positions.setdefault(without_parameters, position)
    return sorted(set(targets), key=lambda target: (file_positions[file_of(target)], positions.get(target, -1), target))


def _run(runs: CheckRuns, place: Place, targets: Sequence[str]) -> Result:
    result = runs.repeat(place, targets)
    if result.left or not result.outcome.is_conclusive:
        raise clock.OutOfTime
    return result


def _only(result: Result, tests: Collection[str]) -> Result:
    """Return the part of a result that is about some tests."""
    return replace(result, items={test: result.items[test] for test in tests}, asked=list(tests))


def _joined(earlier: Result, later: Result) -> Result:
    return replace(results.joined(earlier, later), searched_seconds=earlier.searched_seconds)
