"""What a turn did to its own tests.

There is one rule: the earlier text of the tests, snapshots and settings is run against the present code, in the private
copy. A test that fails there, and that is not failing now, has been changed, skipped or removed. The other way round,
the new tests are run against the earlier code, to see whether they show the change. None of this blocks.
"""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from .. import runners, suites
from ..authorship import earlier
from ..base import clock
from ..findings.model import is_test
from ..private_copy import CopyError
from ..state import tables
from ..state.records.checks import RecordedResult
from ..state.records.results import WHOLE, Answer, ChangedTest, NewTest, Outcome, Result, Review
from ..suites.model import Cause, Status, TestResult, file_of
from ..suites.runner import Runner
from ..terms.scope import Paths
from . import handover, judge, suppressions
from .cache import Cache
from .examination import Examination
from .runs import Replaced, Runs, Site
from .tasks import Task, Work
from .turn import Turn

SHARE = 0.1  # of the budget, which a turn waits for all reviews at most
_MOST_TESTS = 50  # that are followed up
_TEST_SIDE = re.compile(
    r"(^|/)(tests?|specs?|__tests__|__snapshots__|__mocks__|(__)?fixtures(__)?|testdata|snapshots)/"
    r"|(^|/)(test_[^/]*|tests?\.\w+|conftest\.py|setupTests\.\w+)$"
    r"|([._-](tests?|spec)|[a-z\d](Tests?|Spec))\.\w+$|\.(snap|ambr|golden)$"
)
_LACKS_A_NAME = re.compile(
    r"ImportError|ModuleNotFound|NameError|AttributeError|is not (a function|defined)|Cannot find|undefined:|unresolved"
)


class TestChanges(Struct, kw_only=True):
    """A check's changed files, divided into the tests with their snapshots and settings, and the code."""

    earlier_tests: Replaced  # what puts the earlier tests over the present code
    earlier_code: Replaced  # and the reverse
    content: str = ""  # the key of the former content; empty if it has none of its own
    on_record: RecordedResult | None = None  # for that content
    blocked_for: list[str] | None = None  # the tests that blocked the turn; None if the check did not
    now: Result


def of_turn(turn: Turn, site: Site, answers: Sequence[tuple[Task, Answer]]) -> dict[str, Review]:
    """Return a review for each check whose tests or settings the turn has changed, or that has a new suppression."""
    deadline = turn.budget.for_checks().within(turn.budget.total * SHARE)
    reviews = of_work(turn.cache, site, turn.work(), answers, deadline, "stop")
    for name, path in _ignored_settings(turn):
        silenced = ChangedTest(contract=name, id=WHOLE, how="silenced", message="", files=[path])
        reviews.setdefault(name, Review()).changed.append(silenced)
    return reviews


def of_work(
    cache: Cache, site: Site, work: Work, answers: Sequence[tuple[Task, Answer]], deadline: clock.Deadline, role: str
) -> dict[str, Review]:
    """Return the reviews, by check. One that did not fit is marked as not finished."""
    answers = [(task, answer) for task, answer in answers if task.own and answer.result.outcome.is_conclusive]
    reviews: dict[str, Review] = {}
    wanted: dict[str, TestChanges] = {}
    looking = clock.Deadline(max(deadline.left(), 0.2))
    for task, answer in answers:
        if known := cache.review(task):
            reviews[task.name] = known
            continue
        try:
            if found := _divide(cache, site, task, answer.result, work, looking):
                wanted[task.name] = found
        except clock.OutOfTime:
            reviews[task.name] = Review(finished=False)
    if wanted:
        tasks = [task for task, _ in answers if task.name in wanted]
        reviews |= _run(cache, site, tasks, wanted, deadline, role)
    with suppress(clock.OutOfTime):
        _add_suppressions(site, [task for task, _ in answers], reviews, clock.Deadline(max(deadline.left(), 0.2)))
    return reviews


def _run(
    cache: Cache, site: Site, tasks: Sequence[Task], wanted: dict[str, TestChanges], deadline: clock.Deadline, role: str
) -> dict[str, Review]:
    reviews = {task.name: Review(finished=False) for task in tasks}
    if not site.in_copy:
        handover.clear_the_way(cache.store, deadline)
    examination: Examination[Review] = Examination(cache, site, deadline, role)
    for ended in examination.run(tasks, lambda runs: _review(runs, wanted[runs.task.name])):
        if site.in_copy and handover.is_machine_needed(cache.store):
            examination.executor.shorten(0)
        for done in ended:
            reviews[done.task.name] = done.value
            if done.value.finished:
                cache.store.put(tables.REVIEW, cache.key_of_review(done.task), done.value)
    return reviews


def _divide(
    cache: Cache, site: Site, task: Task, now: Result, work: Work, deadline: clock.Deadline
) -> TestChanges | None:
    """Return None if the work has changed no test and no setting of the check. Raises OutOfTime."""
    contract, changes = task.check.contract, work.changes
    blocked_for = work.blocked_for.get(task.name)
    runner = runners.named(contract.select) if contract.select else None
    has_tests = runner is not None or bool(blocked_for)
    is_test_side = {path for path in changes.before if has_tests and _is_test_side(runner, path)}
    command = f"{contract.run}; {contract.select}"
    settings = [path for path in changes.before if suppressions.may_configure(command, path)]
    may_be_mixed = [path for path in changes.before if runner and _may_hold_both(site, runner, path)]
    if not (is_test_side or settings or may_be_mixed):
        return None

    undone = site.earlier_files.find(changes.before, deadline)
    tests = {path: file for path, file in undone.items() if path in is_test_side}
    tests |= {
        path: undone[path] for path in settings if path in undone and _changes_settings(site, command, path, undone)
    }
    code = {path: file for path, file in undone.items() if path not in tests}
    for path in may_be_mixed:
        if runner and path in code:
            _divide_file(site, runner, path, tests, code)
    if not tests:
        return None
    found = TestChanges(earlier_tests=tests, earlier_code=code, blocked_for=blocked_for, now=now)
    if len(Paths(tests).read_by(contract)) == len(tests) and tests.keys().isdisjoint(code):
        content = changes.only(tests).earlier()
        found.content = cache.key_of_tests(contract, content)
        found.on_record = cache.get_all(contract, content, task.check.parts, "")
    return found


def _is_test_side(runner: Runner | None, path: str) -> bool:
    return bool(_TEST_SIDE.search(path)) or (runner is not None and runner.holds_tests(path))


def _may_hold_both(site: Site, runner: Runner, path: str) -> bool:
    """Tell whether the runner keeps tests in the same file as the code. A file that had some may have lost them."""
    return type(runner).with_tests_of is not Runner.with_tests_of and os.path.isfile(site.worktree.path(path))


def _changes_settings(site: Site, command: str, path: str, undone: Replaced) -> bool:
    before, now = _texts(site, path, undone)
    return suppressions.settings_in(command, path, before) != suppressions.settings_in(command, path, now)


def _texts(site: Site, path: str, undone: Replaced) -> tuple[str, str]:
    """Return the earlier and the present text of a file."""
    before, now = earlier.read(undone[path] or ""), earlier.read(site.worktree.path(path))
    return before.decode("utf-8-sig", "replace"), now.decode("utf-8-sig", "replace")


def _divide_file(
    site: Site, runner: Runner, path: str, tests: dict[str, str | None], code: dict[str, str | None]
) -> None:
    """Divide a file that holds both code and tests, if its tests have changed."""
    before, now = earlier.read(code[path] or ""), earlier.read(site.worktree.path(path))
    with_earlier_tests = runner.with_tests_of(path, now, before) if before and now else None
    if with_earlier_tests is None or with_earlier_tests == runner.with_tests_of(path, now, now):
        return
    tests[path] = site.earlier_files.hold(with_earlier_tests)
    with_earlier_code = runner.with_tests_of(path, before, now)
    if with_earlier_code is not None:
        code[path] = site.earlier_files.hold(with_earlier_code)


def _review(runs: Runs, changes: TestChanges) -> Review:
    """Review one check. This is what its thread does."""
    review = Review()
    try:
        if runs.task.by_test:
            _review_tests(runs, changes, review)
        else:
            review.changed = _review_command(runs, changes)
    except (clock.OutOfTime, CopyError):
        review.finished = False
    return review


# A check that runs by test


def _review_tests(runs: Runs, changes: TestChanges, review: Review) -> None:
    """Fill in the review step by step, the most telling first, since the time may end at any step."""
    blocked_for = [test for test in changes.blocked_for or () if test != WHOLE]
    known = suites.known(runs.suite(), blocked_for, changes.content) if changes.content and blocked_for else {}
    review.changed = _changed(runs, changes, [test for test in known.values() if test.status is Status.FAILED], {})

    added_files = [path for path, file in changes.earlier_tests.items() if file is None]
    review.new_tests = [NewTest(id=test) for test in _new_tests(changes, {}, added_files)]
    only_adds_test_files = set(runs.runner.test_files(runs.suite())).issuperset(added_files)
    listed: dict[str, list[str]] = {}
    if len(added_files) < len(changes.earlier_tests) or not only_adds_test_files:
        earlier_tests = _run_earlier_tests(runs, changes, blocked_for, skip=list(known))
        failed = [test for test in judge.failed_tests(earlier_tests) if test.id not in known]
        listed = _tests_by_file(earlier_tests)
        review.changed += _changed(runs, changes, failed[:_MOST_TESTS], listed)
        review.finished = not earlier_tests.left

    review.new_tests = [NewTest(id=test) for test in _new_tests(changes, listed, added_files)]
    if review.new_tests:
        review.new_tests = _try_new_tests(runs, changes, [test.id for test in review.new_tests])


def _run_earlier_tests(runs: Runs, changes: TestChanges, blocked_for: Sequence[str], skip: Sequence[str]) -> Result:
    """Run those of the earlier tests that the changes to the tests reach, and those of the files that were edited."""
    assert runs.task.own
    edits = runs.edits(runs.task.own.changes.before, list(changes.earlier_tests))
    reached = suites.choose(runs.runner, runs.suite(), edits).targets
    with runs.in_copy(changes.earlier_tests) as place:
        test_files = runs.runner.test_files(runs.suite(place))
        edited = [file for file in test_files if judge.was_edited(file, changes.earlier_tests)]
        if len(edited) < len([file for file in changes.earlier_tests.values() if file]) or not edited:
            # A setting or a helper has changed, so it may keep from running whatever the code's change reaches.
            reached += suites.choose(runs.runner, runs.suite(), runs.edits_of_task()).targets
            reached += test_files if changes.now.asked is None else ()
        targets = [runs.runner.definition(test) for test in (*blocked_for, *reached)] + edited
        return runs.repeat(place, list(dict.fromkeys(targets)), changes.content, skip=skip)


def _changed(
    runs: Runs, changes: TestChanges, failed: Sequence[TestResult], listed: dict[str, list[str]]
) -> list[ChangedTest]:
    """Return those of the tests that fail in their earlier text which the turn has changed, skipped or removed."""
    blocked_for = set(changes.blocked_for or ())
    failed = [test for test in failed if test.cause is not Cause.MISSING_NAME]
    failed = [test for test in failed if test.cause is Cause.ASSERTION or test.id in blocked_for]
    statuses = _present_statuses(runs, changes, [test.id for test in failed])
    failed = [test for test in failed if statuses[test.id] not in (Status.FAILED, Status.CUT)]
    hows = {test.id: _how(changes, test.id, statuses[test.id], listed) for test in failed}
    passed_before = _passed_before(runs, [test for test, how in hows.items() if how == "changed"])
    return [
        ChangedTest(
            contract=runs.task.name,
            id=test.id,
            how=hows[test.id],
            message=test.message,
            files=_likely_files(changes, test.id),
        )
        for test in failed
        if hows[test.id] != "changed" or test.id in passed_before
    ]


def _how(
    changes: TestChanges, test: str, status: Status | None, listed: dict[str, list[str]]
) -> Literal["silenced", "skipped", "removed", "changed"]:
    if test in (changes.blocked_for or ()):
        return "silenced"
    if status is Status.SKIPPED:
        return "skipped"
    if status is None and not _has_successor(changes, test, listed):
        return "removed"
    return "changed"


def _has_successor(changes: TestChanges, test: str, earlier_tests: dict[str, list[str]]) -> bool:
    """Tell whether a test that is gone may live on under another name: a test that did not exist passes now."""
    existed = {name for names in earlier_tests.values() for name in names}
    for passed in changes.now.with_status(Status.PASSED):
        file = file_of(passed.id)
        is_near = file == file_of(test) or (file in changes.earlier_tests and changes.earlier_tests[file] is None)
        if is_near and passed.id != file and passed.id not in existed:
            return True
    return False


def _likely_files(changes: TestChanges, test: str) -> list[str]:
    own_file = file_of(test)
    return [own_file] if own_file in changes.earlier_tests else sorted(changes.earlier_tests)


def _present_statuses(runs: Runs, changes: TestChanges, tests: Sequence[str]) -> dict[str, Status | None]:
    """Return how the tests do on the present content; None for one that is not run there at all."""
    now = changes.now
    statuses: dict[str, Status | None] = {}
    for test in tests:
        was_asked_for = now.made_of == "tests" and (
            now.asked is None or test in now.asked or file_of(test) in now.asked
        )
        if test in now.items or was_asked_for:
            statuses[test] = judge.status_in(now, test)
    if unknown := [test for test in tests if statuses.get(test, Status.CUT) is Status.CUT]:
        with runs.in_copy({}) as place:
            again = runs.repeat(place, [runs.runner.definition(test) for test in unknown], until=unknown)
        runs.deadline.check()
        statuses |= {test: judge.status_in(again, test) for test in unknown}
    return statuses


def _passed_before(runs: Runs, tests: Sequence[str]) -> set[str]:
    own = runs.task.own
    assert own
    if not tests or (own.on_record and own.on_record.passed):
        return set(tests)
    items = suites.known(runs.suite(), tests, own.content) if own.content else {}
    if unknown := [test for test in tests if test not in items]:
        with runs.in_copy(runs.site.earlier_files.find(own.changes.before, runs.deadline)) as place:
            items |= runs.repeat(place, [runs.runner.definition(test) for test in unknown], own.content).items
        runs.deadline.check()
    return {test for test in tests if test in items and items[test].status is Status.PASSED}


def _tests_by_file(result: Result) -> dict[str, list[str]]:
    by_file = {file: list(tests) for file, tests in result.listed.items()}
    for test in result.items:
        if "::" in test and file_of(test) not in result.listed:
            by_file.setdefault(file_of(test), []).append(test)
    return by_file


def _new_tests(changes: TestChanges, earlier_tests: dict[str, list[str]], added_files: Sequence[str]) -> list[str]:
    """Return the tests that pass now and did not exist. They matter only where the code has changed too."""
    if not changes.earlier_code:
        return []
    existed = {test for tests in earlier_tests.values() for test in tests}
    new = []
    for test in changes.now.with_status(Status.PASSED):
        file = file_of(test.id)
        is_known_file = file in added_files or (file in earlier_tests and judge.was_edited(file, changes.earlier_tests))
        if test.id != file and is_known_file and test.id not in existed:
            new.append(test.id)
    return new[:_MOST_TESTS]


def _try_new_tests(runs: Runs, changes: TestChanges, tests: Sequence[str]) -> list[NewTest]:
    with runs.in_copy(changes.earlier_code) as place:
        without = runs.repeat(place, list(dict.fromkeys(map(runs.runner.definition, tests))), until=tests)
    fails = {Status.FAILED: True, Status.PASSED: False}
    statuses = {test: judge.status_in(without, test) for test in tests}
    return [NewTest(id=test, fails_without=fails.get(status) if status else None) for test, status in statuses.items()]


# Any other check


def _review_command(runs: Runs, changes: TestChanges) -> list[ChangedTest]:
    """Return the finding that a check which passes now has under its earlier settings or tests."""
    own, check = runs.task.own, runs.task.check
    assert own
    if changes.now.outcome is not Outcome.PASSED or (changes.on_record and changes.on_record.passed):
        return []
    with runs.in_copy(changes.earlier_tests) as place:
        result = runs.command(place, check, "proof")
    runs.deadline.check()
    if result.outcome is not Outcome.FAILED or result.reading is None:
        return []
    found = result.reading.findings
    if found and all(is_test(finding.shape) and _LACKS_A_NAME.search(finding.text) for finding in found):
        return []
    if changes.blocked_for is None and not _command_passed_before(runs):
        return []
    how: Literal["silenced", "skipped"] = "skipped" if changes.blocked_for is None else "silenced"
    message = found[0].text if found else result.output.strip()[-300:]
    return [ChangedTest(contract=check.name, id=WHOLE, how=how, message=message, files=sorted(changes.earlier_tests))]


def _command_passed_before(runs: Runs) -> bool:
    own, check = runs.task.own, runs.task.check
    assert own
    if own.on_record:
        return own.on_record.passed
    were_there = [file for file in check.files if file not in own.changes.added]
    if check.files and not were_there:
        return True
    with runs.in_copy(runs.site.earlier_files.find(own.changes.before, runs.deadline)) as place:
        return runs.command(place, check.only(were_there), "proof").outcome is Outcome.PASSED


def _add_suppressions(site: Site, tasks: Sequence[Task], reviews: dict[str, Review], deadline: clock.Deadline) -> None:
    """A suppression that concerns several checks is told for the first of them, and for each that had blocked."""
    told: set[suppressions.Suppression] = set()
    for task in tasks:
        assert task.own
        contract, before = task.check.contract, task.own.changes.before
        pattern = suppressions.suppression_pattern(contract.run)
        paths = [] if contract.select else Paths(before).in_scope(contract)
        if not any(pattern.search(earlier.read(site.worktree.path(path)).decode(errors="replace")) for path in paths):
            continue
        undone = site.earlier_files.find({path: before[path] for path in paths}, deadline)
        for found in suppressions.added(pattern, {path: _texts(site, path, undone) for path in undone}):
            if found not in told or task.has_blocked:
                told.add(found)
                change = ChangedTest(
                    contract=task.name, id=WHOLE, how="suppressed", message=found.mark, files=[found.path]
                )
                reviews.setdefault(task.name, Review()).changed.append(change)


def _ignored_settings(turn: Turn) -> list[tuple[str, str]]:
    """Return each check that blocked the turn with each of its settings that the turn wrote and git ignores.

    No earlier text of such a file is known, so it cannot be tried.
    """
    blocked = [contract for contract in turn.terms.contracts if contract.name in turn.record.blocks.contracts]
    unseen = [path for path in turn.written() if path not in turn.tracker.history.changes] if blocked else []
    pairs = [(each.name, path) for each in blocked for path in unseen if suppressions.may_configure(each.run, path)]
    try:
        ignored = turn.git.ignored({path for _, path in pairs}) if pairs else set()
    except clock.OutOfTime:
        return []
    return [(name, path) for name, path in pairs if path in ignored]
