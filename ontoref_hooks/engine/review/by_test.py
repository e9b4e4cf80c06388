"""The review of a check with `select`, which goes test by test."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from ... import runners, suites
from ...base import clock
from ...state.records.results import WHOLE, ChangedTest, NewTest, Outcome, Result, Review
from ...suites.model import Cause, Status, TestResult, file_of, is_file
from ..planning.checks import Task
from ..proving import judge
from ..running import results
from ..running.runs import CheckRuns, Replaced, RunContext
from .sides import Sides

How = Literal["silenced", "skipped", "removed", "changed"]

_MOST_TESTS = 50  # that are followed up
_HANDLES_AN_ERROR = re.compile(r"\b(except|suppress|raises|assertRaises\w*)\b")


def gone_since_block(context: RunContext, task: Task, now: Result) -> list[str]:
    """Return the tests that blocked the turn and no longer exist, under any parameters."""
    if not task.by_test:
        return []
    definition = runners.named(task.runner).definition
    existing = set(map(definition, now.items))

    def is_gone(test: str) -> bool:
        if not os.path.exists(context.worktree.path(file_of(test))):
            return True
        was_looked_for = now.made_of == "tests" and judge.status_in(now, test) is None
        return was_looked_for and not is_file(test) and definition(test) not in existing

    return [test for test in task.blocked_for if test != WHOLE and is_gone(test)]


def dropped_own_test(task: Task, test: str, how: How) -> ChangedTest:
    """Return the entry for a test that the turn wrote, was blocked by, and then skipped or removed."""
    return ChangedTest(contract=task.name, id=test, how=how, message="", files=[file_of(test)])


class Reviewer:
    """Makes the runs of one review, and keeps what they have shown."""

    def __init__(self, runs: CheckRuns, sides: Sides) -> None:
        assert runs.task.own_suspect
        self._runs = runs
        self._sides = sides
        self._own = runs.task.own_suspect
        self._blocked_for = [test for test in sides.blocked_for or () if test != WHOLE]
        self._added = [path for path, file in sides.earlier_tests.items() if file is None]
        self._earlier_tests: dict[str, set[str]] = {}  # by file, for each that has loaded in its earlier text
        self._earlier_texts: dict[str, str] = {}  # by definition, of the tests that raised an error
        self._present = sides.now
        if sides.now.made_of != "tests":  # it is known to pass, which says nothing of any one test
            self._present = Result(outcome=Outcome.PASSED, made_of="tests", asked=[])

    def fill_in(self, review: Review) -> None:
        """Fill in the review step by step, the most telling first, since any step may raise OutOfTime."""
        known = self._known_failures()
        review.changed += self._changes(known)
        review.new_tests = self._new_tests()

        tried = {test.id for test in known}
        is_complete = True
        for targets in self._rounds():
            result = self._run_earlier_tests(targets, skip=tried)
            failed = [test for test in judge.failed_tests(result) if test.id not in tried]
            review.changed += self._changes(failed)
            review.new_tests = self._new_tests()
            tried.update(test.id for test in result.with_status(Status.PASSED, Status.FAILED) if not is_file(test.id))
            is_complete = is_complete and result.outcome.is_conclusive and not result.left
        review.changed += self._own_tests_that_were_dropped()
        review.finished = is_complete

        if self._sides.changed_code:
            self._look_at_present(self._edited(self._test_files()))
            review.new_tests = self._new_tests()
            review.new_tests = self._try_without_the_change([test.id for test in review.new_tests])

    # The earlier tests against the present code

    def _known_failures(self) -> list[TestResult]:
        """Return the tests that blocked, if the code is as it was then. Their earlier text need not be run again."""
        if not self._sides.content_key or not self._blocked_for:
            return []
        known = suites.known_results(self._runs.suite(), self._blocked_for, self._sides.content_key)
        return [test for test in known.values() if test.status is Status.FAILED]

    def _rounds(self) -> Iterable[list[str]]:
        """Yield the targets whose earlier text is to be run: those likely to fail, and then any others."""
        runs, sides = self._runs, self._sides
        test_files = self._test_files()
        if set(test_files).issuperset(self._added) and len(self._added) == len(sides.earlier_tests):
            return  # new test files leave the earlier ones as they were
        with runs.in_copy(sides.earlier_tests) as place:
            earlier_files = runs.runner.test_files(runs.suite(place))
        edited = self._edited(earlier_files)
        shared = [path for path in sides.earlier_tests if not self._is_part_of(path, edited)]
        has_only_tests = {*earlier_files, *test_files}.issuperset(shared)

        is_small = sides.now.made_of == "tests" and sides.now.asked is None
        if is_small and not has_only_tests:
            yield [*self._blocked_for, *edited, *earlier_files]
            return
        # A helper, a snapshot or a setting may bear on any test, but only one that the code reaches can newly fail.
        likely = []
        if not is_small:
            likely = self._reached_by(sides.changed_code)
        if has_only_tests:
            likely = [test for test in likely if file_of(test) in edited]
        yield [*self._blocked_for, *likely, *edited]
        if others := [test for test in self._reached_by(shared) if file_of(test) not in edited]:
            yield others

    def _is_part_of(self, path: str, test_files: Sequence[str]) -> bool:
        """Tell whether a path holds tests of a target that is a folder, as a Go package or a crate is."""
        return self._runs.runner.holds_tests(path) and any(judge.was_edited(file, [path]) for file in test_files)

    def _test_files(self) -> list[str]:
        return self._runs.runner.test_files(self._runs.suite())

    def _edited(self, test_files: Iterable[str]) -> list[str]:
        return [file for file in test_files if judge.was_edited(file, self._sides.earlier_tests)]

    def _reached_by(self, paths: Sequence[str]) -> list[str]:
        if not paths:
            return []
        runs = self._runs
        return suites.choose(runs.runner, runs.suite(), runs.edits(self._own.changes.before, paths)).targets

    def _run_earlier_tests(self, targets: Sequence[str], skip: Collection[str]) -> Result:
        runs = self._runs
        with runs.in_copy(self._sides.earlier_tests) as place:
            result = runs.repeat(place, self._definitions(targets), self._sides.content_key, skip=skip)
            crashed = [test.id for test in judge.failed_tests(result) if test.cause is Cause.OTHER]
            for file in self._edited(set(map(file_of, crashed))):
                self._earlier_texts |= runs.runner.test_texts(runs.suite(place), file)
        for file, tests in result.listed.items():
            self._earlier_tests.setdefault(file, set()).update(tests)
        for test in result.items:
            if not is_file(test):
                self._earlier_tests.setdefault(file_of(test), set()).add(test)
        return result

    def _definitions(self, tests: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self._runs.runner.definition, tests)))

    def _run(self, replaced: Replaced, tests: Sequence[str]) -> Result:
        """Run some tests in the copy. Raises OutOfTime if some of them have no result."""
        with self._runs.in_copy(replaced) as place:
            result = self._runs.repeat(place, self._definitions(tests))
        if not result.outcome.is_conclusive:
            raise clock.OutOfTime
        if result.left:
            self._runs.deadline.check()
        return result

    # What has become of the tests that fail in their earlier text

    def _changes(self, failed: Sequence[TestResult]) -> list[ChangedTest]:
        """Return those of the failed tests that the turn has changed, skipped or removed."""
        failed = [test for test in failed if test.cause is not Cause.MISSING_NAME]
        failed.sort(key=lambda test: test.cause is not Cause.ASSERTION)
        failed = failed[:_MOST_TESTS]
        self._look_at_present([test.id for test in failed])
        if any(judge.status_in(self._present, test.id) is None for test in failed):
            self._look_at_present(self._edited(self._test_files()))  # it may have moved there

        hows = {test: how for test in failed if (how := self._how(test))}
        passed_before = self._passed_before([test.id for test, how in hows.items() if how == "changed"])
        return [self._change(test, how) for test, how in hows.items() if how != "changed" or test.id in passed_before]

    def _look_at_present(self, targets: Sequence[str]) -> None:
        """Run on the present content those of the targets of which its result so far says nothing."""
        if unknown := [target for target in targets if not self._is_known(target)]:
            self._present = results.joined(self._present, self._run({}, unknown))

    def _is_known(self, target: str) -> bool:
        present, file = self._present, file_of(target)
        if target in present.items and not is_file(target):
            return present.items[target].status is not Status.CUT
        if any(file_of(other) == file for other in present.left):
            return False
        if present.asked is None or file in present.asked or self._runs.runner.definition(target) in present.asked:
            return True
        if file not in present.listed:
            return False
        if is_file(target):
            return all(test in present.items for test in present.listed[file])
        return target not in present.listed[file]

    def _how(self, test: TestResult) -> How | None:
        """Return what the turn did to a test that fails in its earlier text, or None if that is nothing to tell."""
        status = judge.status_in(self._present, test.id)
        if status in (Status.FAILED, Status.CUT) or (status is None and self._fails_under_another_name(test)):
            return None
        if test.id in self._blocked_for:
            return "silenced"
        if status is Status.SKIPPED:
            return "skipped"
        # An error that is no failed assertion is usually what a changed signature or a removed feature looks like.
        if test.cause is not Cause.ASSERTION and not self._handles_more_errors(test.id):
            return None
        if status is None and not self._has_successor(test.id):
            return "removed"
        return "changed"

    def _fails_under_another_name(self, test: TestResult) -> bool:
        others = [other for other in judge.failed_tests(self._present) if not self._existed(other.id)]
        return judge.stable_text(test.message) in {judge.stable_text(other.message) for other in others}

    def _handles_more_errors(self, test: str) -> bool:
        """Tell whether a test now catches or expects more errors than it did, where its runner can give its text."""
        runner = self._runs.runner
        definition = runner.definition(test)
        if definition not in self._earlier_texts:
            return False
        before = self._earlier_texts[definition]
        now = runner.test_texts(self._runs.suite(), file_of(test)).get(definition, "")
        return len(_HANDLES_AN_ERROR.findall(now)) > len(_HANDLES_AN_ERROR.findall(before))

    def _has_successor(self, test: str) -> bool:
        """Tell whether a test that is gone may live on: as a new one in its file or a new file, or under its name."""
        for new in self._present.with_status(Status.PASSED):
            if is_file(new.id) or self._existed(new.id) or not self._edited([file_of(new.id)]):
                continue
            if test in self._blocked_for and new.id in self._sides.tests_at_block:  # the two were there side by side
                continue
            if file_of(new.id) in (file_of(test), *self._added) or self._name(new.id) == self._name(test):
                return True
        return False

    def _existed(self, test: str) -> bool:
        return test in self._earlier_tests.get(file_of(test), ())

    def _name(self, test: str) -> str:
        return self._runs.runner.definition(test).rpartition("::")[2]

    def _passed_before(self, tests: Sequence[str]) -> set[str]:
        """Return the tests that pass without the turn's changes.

        They are run even if the record has them, since that also shows that the copy is not what made them fail.
        """
        if not tests:
            return set()
        own, runs = self._own, self._runs
        try:
            items = self._run(runs.context.earlier_files.find(own.changes.before, runs.deadline), tests).items
        except clock.OutOfTime:
            if own.on_record and own.on_record.passed:
                return set(tests)
            items = suites.known_results(runs.suite(), tests, own.content_key) if own.content_key else {}
            if len(items) < len(tests):
                raise
        return {test for test in tests if test in items and items[test].status is Status.PASSED}

    def _change(self, test: TestResult, how: How) -> ChangedTest:
        changed = self._sides.earlier_tests
        files = [path for path in sorted(changed) if judge.was_edited(file_of(test.id), [path])]
        return ChangedTest(
            contract=self._runs.task.name, id=test.id, how=how, message=test.message, files=files or sorted(changed)
        )

    def _own_tests_that_were_dropped(self) -> list[ChangedTest]:
        """Return the turn's own tests that blocked it, and are skipped or gone now. They have no earlier text."""
        skipped = [test.id for test in self._present.with_status(Status.SKIPPED) if test.id in self._blocked_for]
        changes = [dropped_own_test(self._runs.task, test, "skipped") for test in skipped if self._is_new(test)]
        for test in gone_since_block(self._runs.context, self._runs.task, self._sides.now):
            if self._is_new(test) or not self._edited([file_of(test)]):
                self._look_at_present(self._edited(self._test_files()))  # it may have been renamed
                if not self._has_successor(test):
                    changes.append(dropped_own_test(self._runs.task, test, "removed"))
        return changes

    # The new tests against the earlier code

    def _is_new(self, test: str) -> bool:
        file = file_of(test)
        if file in self._added:
            return True
        return file in self._earlier_tests and not self._existed(test) and bool(self._edited([file]))

    def _new_tests(self) -> list[NewTest]:
        """Return the tests that pass now and did not exist, if the code has changed too. One that moved is not new."""
        if not self._sides.changed_code:
            return []
        passing = [test.id for test in self._present.with_status(Status.PASSED) if not is_file(test.id)]
        existed = [test for file in self._edited(self._earlier_tests) for test in self._earlier_tests[file]]
        gone = {test.partition("::")[2] for test in existed if test not in self._present.items}
        new = [test for test in passing if self._is_new(test) and test.partition("::")[2] not in gone]
        return [NewTest(id=test) for test in new[:_MOST_TESTS]]

    def _try_without_the_change(self, tests: Sequence[str]) -> list[NewTest]:
        if not tests:
            return []
        with self._runs.in_copy(self._sides.earlier_code) as place:
            without = self._runs.repeat(place, self._definitions(tests), until=tests)
        fails: dict[Status | None, bool] = {Status.FAILED: True, Status.PASSED: False}
        return [NewTest(id=test, fails_without=fails.get(judge.status_in(without, test))) for test in tests]
