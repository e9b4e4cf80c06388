"""The proof for tests that behave differently alone than in their suite.

The usual proof runs a failed test by itself, which misleads in two ways. A test that fails only after other tests, as
when the changes leave some state behind, looks flaky. And a test that needs what another test file sets up fails alone
with and without the changes, so that any bug in it looks old. Such tests are tried again with the suite around them.
"""

from collections.abc import Sequence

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
    """Return the answer `alone`, or a better one that runs with the suite have shown. Raises OutOfTime and CopyError.

    The tests run with the changes, without them, and with them again. So a block takes one failure more than in the
    usual proof, and a test that really is flaky hardly gets a further chance to cause one.
    """
    doubtful = _doubtful_failures(runs, now, alone)
    targets = _targets(runs, now, doubtful)
    if len(targets) <= len(doubtful):  # there is nothing to run them with
        return alone

    with runs.at_present() as place:
        first = _run(runs, place, targets)
    if not judge.failed_tests(first):
        return _without_false_alarms(now, alone, doubtful, first)
    if all(failure.blame is Blame.OLD for failure in doubtful) and judge.is_old(first, now, judge.JudgeInputs()):
        return alone

    earlier_files = runs.context.earlier_files.find(suspect.changes.before, runs.deadline)
    if not earlier_files or len(earlier_files) < len(suspect.changes.before):
        return alone
    with runs.in_copy(earlier_files) as place:
        without = _run(runs, place, targets)
    with runs.in_copy({}) as place:
        second = _run(runs, place, targets)
    confirmed = judge.reproduced(first, second, without, runs.runner.definition)
    if confirmed is None:
        return alone

    # The next search would take the other tests' passes from the record, and so run the failed test alone.
    suites.forget(runs.suite(), runs.task.content_key)
    failures = [failure for failure in alone.failures if failure not in doubtful]
    for failure in judge.blame(confirmed, without, judge.JudgeInputs()):
        failures.append(replace(failure, message=f"{_EXPLANATION}\n{failure.message}"))
    return Answer(result=_joined(now, confirmed), failures=failures, failed_together=targets, copy_problem="")


def _doubtful_failures(runs: CheckRuns, now: Result, alone: Answer) -> list[Failure]:
    """Return the failed tests whose blame may come from their having run alone."""
    if now.made_of != "tests" or alone.blamed(Blame.NEW) or alone.lacked_time:
        return []
    doubtful = alone.blamed(Blame.FLAKY)
    if runs.runner.loads_files_first and _loading_fits(runs):  # the other runners keep their test files apart
        doubtful += alone.blamed(Blame.UNPROVEN)
        if now.asked is not None:
            old = alone.blamed(Blame.OLD, Blame.FOREIGN)
            settled = suites.known_to_fail(runs.suite(), [failure.id for failure in old])
            doubtful += (failure for failure in old if failure.id not in settled)
    return [failure for failure in doubtful if failure.is_test and not is_file(failure.id)]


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

    if runs.runner.loads_files_first and _loading_fits(runs):
        other_files = set(suites.all_test_files(runs.runner, runs.suite())).difference(map(file_of, tests))
        tests += map(loading_of, other_files)
    return in_suite_order(now, tests)


def _loading_fits(runs: CheckRuns) -> bool:
    return suites.loading_seconds(runs.runner, runs.suite()) <= _seconds_for_a_run(runs)


def _seconds_for_a_run(runs: CheckRuns) -> float:
    return runs.deadline.left() * _SHARE_OF_TIME_LEFT


def in_suite_order(now: Result, targets: Sequence[str]) -> list[str]:
    """Sort targets as the user's own command would run them, which is not by how likely they are to fail."""
    positions: dict[str, int] = {}
    for tests in now.listed.values():
        for position, test in enumerate(tests):
            without_parameters = test.partition("[")[0]
            positions.setdefault(test, position)
            positions.setdefault(without_parameters, position)
    return sorted(dict.fromkeys(targets), key=lambda target: (file_of(target), positions.get(target, -1)))


def _run(runs: CheckRuns, place: Place, targets: Sequence[str]) -> Result:
    """Run the targets. That another file does not load is left out, since it has nothing to do with these tests."""
    result = runs.repeat(place, targets)
    if result.left or not result.outcome.is_conclusive:
        raise clock.OutOfTime
    tests = [target for target in targets if target != loading_of(file_of(target))]
    files = set(map(file_of, tests))
    items = {test: item for test, item in result.items.items() if file_of(test) in files}
    return replace(result, items=items, asked=tests)


def _without_false_alarms(now: Result, alone: Answer, doubtful: Sequence[Failure], with_suite: Result) -> Answer:
    """Drop the failures of tests that pass in their suite. A flaky one stays, since it has failed there before."""
    passed = {test.id for test in with_suite.with_status(Status.PASSED)}
    dropped = [failure for failure in doubtful if failure.blame is not Blame.FLAKY and failure.id in passed]
    if not dropped:
        return alone
    failures = [failure for failure in alone.failures if failure not in dropped]
    result = _joined(now, replace(with_suite, outcome=Outcome.PASSED))
    return Answer(result=result, failures=failures, doubt=alone.doubt)


def _joined(now: Result, later: Result) -> Result:
    return replace(results.joined(now, later), searched_seconds=now.searched_seconds)
