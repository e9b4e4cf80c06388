"""Patches unittest's loader and suites, which Django's test command and most scripts that run tests use too.

A test may load and run tests of its own. Each patch then does only what unittest would.
"""

from __future__ import annotations

import os
import re
import sys
import unittest
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .failures import PASSED, SKIPPED, TestOutcome, failure
from .patching import wrap
from .session import LoadedTest, ProbeSession

# A test carries its file with it, since Django's --parallel sends it to another process.
_FILE = "_ontoref_file"
_HAS_LOAD_TESTS = re.compile(rb"^(def |from .* import .*)?load_tests\b", re.MULTILINE)


def attach(session: ProbeSession, module: Any) -> None:
    loader = UnittestLoader(session)
    wrap(unittest.TestProgram, "parseArgs", loader.parse_arguments)
    wrap(unittest.TestLoader, "_find_test_path", loader.find_in_path)
    wrap(unittest.TestLoader, "loadTestsFromName", loader.load_name)
    wrap(unittest.TestLoader, "loadTestsFromModule", loader.load_module)
    wrap(unittest.loader, "_make_failed_test", loader.note_error)
    runner = SuiteRunner(session, loader)
    wrap(unittest.BaseTestSuite, "__call__", runner.run)
    wrap(unittest.TestSuite, "_tearDownPreviousClass", runner.between_tests)
    wrap(unittest.TestSuite, "_handleModuleFixture", runner.set_up_module)
    wrap(unittest.TestSuite, "_handleClassSetUp", runner.set_up_class)


def flatten(test: Any) -> Iterator[Any]:
    if isinstance(test, unittest.BaseTestSuite):
        for member in test:
            yield from flatten(member)
    elif test is not None:
        yield test


def is_stand_in(test: Any) -> bool:
    """Tell whether the loader has made a test up, for a module that failed or was skipped as it was imported."""
    return type(test).__module__ == "unittest.loader"


class UnittestLoader:
    """Stands in for the methods of unittest's loader: it imports only the wanted files, and reports how each loads."""

    def __init__(self, session: ProbeSession) -> None:
        self._session = session
        self._plan = session.plan
        self._error: BaseException | None = None  # the last that the loader turned into a stand-in
        self.files: list[str] = []  # those that have been loaded since the last suite ran
        self.depth = 0  # how many files are being loaded, one within another
        self.tests_are_running = False  # What is loaded then is loaded by a test, and is no part of the suite.

    def id_of(self, test: Any) -> str:
        module = type(test).__module__
        file = getattr(test, _FILE, None)
        if file is None:
            file = self._plan.test_path(getattr(sys.modules.get(module), "__file__", module))
        name = test.id()
        if name.startswith(module + "."):
            name = name.removeprefix(module + ".").replace(".", "::", type(test).__qualname__.count(".") + 1)
        return f"{file}::{name}"

    def parse_arguments(self, original: Any, *arguments: Any) -> Any:
        self._session.attach()
        return original(*arguments)

    def find_in_path(self, original: Any, loader: Any, path: str, pattern: str, *more: Any, **options: Any) -> Any:
        """Discovery calls this for each file and folder. It returns the tests there, and whether to look inside."""
        if self.tests_are_running:
            return original(loader, path, pattern, *more, **options)
        self._session.attach()
        if self._session.stopper.is_asked():
            return None, False
        file = self._plan.test_path(path)
        if os.path.isfile(path):
            is_module = path.endswith(".py") and os.path.basename(path)[:-3].isidentifier()
            if not is_module or not loader._match_path(os.path.basename(path), path, pattern):
                return None, False
            if not self._plan.wants_file(file) and not _supplies_other_tests(path):
                return None, False
        with self._loading(file):
            tests, looks_inside = original(loader, path, pattern, *more, **options)
        self._report_if_not_loaded(file, tests)
        return tests, looks_inside

    def load_name(self, original: Any, loader: Any, name: str, module: Any = None) -> Any:
        if self.tests_are_running:
            return original(loader, name, module)
        self._session.attach()
        path = getattr(module, "__file__", None) or _path_of_name(name)
        if path is None:
            return self._load_foreign_name(original, loader, name)
        file = self._plan.test_path(path)
        try:
            with self._loading(file):
                tests = original(loader, name, module)
        except (Exception, SystemExit) as error:  # Unlike discovery, this lets all but an ImportError through.
            if self._plan.as_written:
                self._not_loaded(file, failure(error, self._plan))
                self._session.is_complete = True
                raise
            tests, _ = unittest.loader._make_failed_test(name, error, loader.suiteClass, "")  # type: ignore[attr-defined]
        if not self._report_if_not_loaded(file, tests) and os.path.isfile(path):
            self._mark_with_file(file, tests)
        return tests

    def _load_foreign_name(self, original: Any, loader: Any, name: str) -> Any:
        """Load a name that leads to no file or folder on the import path."""
        tests = original(loader, name)
        if any(map(is_stand_in, flatten(tests))):
            self._session.problem(f"The command names the tests {name}, which cannot be imported.")
        return tests

    def load_module(self, original: Any, loader: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        if self.tests_are_running or not getattr(module, "__file__", None):
            return original(loader, module, *arguments, **options)
        self._session.attach()
        tests = original(loader, module, *arguments, **options)
        self._mark_with_file(self._plan.test_path(module.__file__), tests)
        return tests

    def _mark_with_file(self, file: str, tests: Any) -> None:
        """Mark tests with the file that supplies them, which for a doctest is not where it is written."""
        for test in flatten(tests):
            vars(test).setdefault(_FILE, file)
        self.files.append(file)
        self._session.emit("imported", id=file)

    def note_error(self, original: Any, name: str, error: BaseException, *arguments: Any) -> Any:
        """Keep the error of a failed import while it is being handled, since the loader keeps only its text."""
        if not self.tests_are_running:
            self._error = sys.exc_info()[1] or error
        return original(name, error, *arguments)

    @contextmanager
    def _loading(self, file: str) -> Iterator[None]:
        if file.endswith(".py") and self._plan.wants_file(file):
            self._session.emit("started", id=file)
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def _report_if_not_loaded(self, file: str, tests: Any) -> bool:
        """If a file failed or was skipped as it was imported, report that and return True."""
        error, self._error = self._error, None
        found = list(flatten(tests))
        if len(found) != 1 or not is_stand_in(found[0]):
            return False
        if type(found[0]).__name__ == "ModuleSkipped" or isinstance(error, unittest.SkipTest):
            self._not_loaded(file, SKIPPED)
        elif error is not None:
            self._not_loaded(file, failure(error, self._plan))
        return True

    def _not_loaded(self, path: str, outcome: TestOutcome) -> None:
        if path.endswith(".py"):
            self._session.file_not_loaded(path, outcome)
        else:
            self._session.folder_failed(path, outcome)


def _supplies_other_tests(path: str) -> bool:
    """Tell whether a file has a `load_tests`, through which it may add the tests of other files."""
    with suppress(OSError), open(path, "rb") as file:
        return bool(_HAS_LOAD_TESTS.search(file.read()))
    return False


def _path_of_name(name: str) -> str | None:
    """Return the module or package that a dotted name starts with, without importing it."""
    parts = name.split(".")
    for count in range(len(parts), 0, -1):
        for top in sys.path:
            path = os.path.join(top, *parts[:count])
            if os.path.isfile(path + ".py"):
                return path + ".py"
            if os.path.isdir(path):
                return path
    return None


class SuiteRunner:
    """Runs the chosen tests of a suite, and reports each one.

    A test lasts from the set-up of its class to the next test, since Django does work for it outside `startTest` too.
    """

    def __init__(self, session: ProbeSession, loader: UnittestLoader) -> None:
        self._session = session
        self._loader = loader
        self._result: Any = None  # the runner's own, while the tests run
        self._is_parallel = False
        self._test: Any = None
        self._previous = ""  # the id of the last test, which takes the blame if a shared teardown fails
        self._outcome: TestOutcome | None = None
        self._set_up_outcomes: dict[object, TestOutcome] = {}  # of the classes and modules whose set-up did not pass

    def run(self, original: Any, suite: Any, result: Any, *more: Any) -> Any:
        if self._is_parallel or self._session.plan.is_worker:
            return self._run_in_worker(original, suite, result)
        if self._result is not None or self._loader.depth:
            return original(suite, result, *more)
        session = self._session
        session.attach()
        chosen = self._choose(suite)
        session.begin_tests()
        if hasattr(suite, "subsuites"):
            self._run_in_parallel(original, suite, result, chosen)
        else:
            if session.plan.targets is not None or session.plan.skip:
                suite = unittest.TestSuite(chosen)
            del chosen  # unittest frees each test once it has run.
            self._run_here(original, suite, result)
        session.is_complete = not result.shouldStop or session.plan.as_written
        if not session.plan.as_written:
            _make_successful(result)
        return result

    def _choose(self, suite: Any) -> list[Any]:
        session = self._session
        tests = []
        for test in flatten(suite):
            if not is_stand_in(test):
                source = getattr(test, "_dt_test", None) or getattr(type(test), test._testMethodName, None)
                tests.append(LoadedTest(self._loader.id_of(test), session.definition(source), test))
        chosen = session.choose(tests, self._loader.files)
        self._loader.files = []
        session.report_test_files()
        chosen.sort(key=lambda each: (_django_stage(each.test.native), each.rank))
        return [each.test.native for each in chosen]

    def _run_in_parallel(self, original: Any, suite: Any, result: Any, chosen: list[Any]) -> None:
        """Django's workers write their own events. Its pool is never told to stop, since it would kill them."""
        wanted = set(map(id, chosen))
        for part in suite.subsuites:
            part._tests = [test for test in part if id(test) in wanted or is_stand_in(test)]
        self._is_parallel = True
        self._session.plan.pass_to_workers()
        self._session.recorder.begin(wanted=False)  # To start the workers is no part of any test's reach.
        try:
            original(suite, result)
        finally:
            self._session.recorder.end()
            self._session.plan.hide_variables()
            self._is_parallel = False

    def _run_in_worker(self, original: Any, suite: Any, result: Any) -> Any:
        if self._result is not None:
            return original(suite, result)
        self._session.stopper.is_loading = False
        self._session.attach()
        self._session.become_worker()
        self._run_here(original, suite, result)
        return result

    def _run_here(self, original: Any, suite: Any, result: Any) -> None:
        self._listen_to(result)
        if self._session.stopper.is_asked():
            result.shouldStop = True
        self._result = result
        self._loader.tests_are_running = True
        try:
            original(suite, result)
            self._end_test()
        finally:
            self._result = None
            self._loader.tests_are_running = False

    # The steps of TestSuite.run

    def between_tests(self, original: Any, suite: Any, test: Any, result: Any) -> None:
        if result is not self._result:
            original(suite, test, result)
            return
        self._end_test()
        original(suite, test, result)
        if test is not None:
            self._start_test(test)

    def set_up_module(self, original: Any, suite: Any, test: Any, result: Any) -> None:
        is_new = getattr(result._previousTestClass, "__module__", None) != type(test).__module__
        self._set_up(type(test).__module__, is_new, original, suite, test, result)

    def set_up_class(self, original: Any, suite: Any, test: Any, result: Any) -> None:
        self._set_up(type(test), result._previousTestClass is not type(test), original, suite, test, result)

    def _set_up(self, owner: object, is_new: bool, original: Any, suite: Any, test: Any, result: Any) -> None:
        """Run a shared set-up. If it fails or skips, it does so for each test that it keeps from running."""
        if result is not self._result or not is_new:
            original(suite, test, result)
            return
        self._set_up_outcomes.pop(owner, None)
        with self._session.sharing(owner):
            original(suite, test, result)
        if self._outcome is not None:
            self._set_up_outcomes[owner] = self._outcome

    def _start_test(self, test: Any) -> None:
        self._outcome = None
        if not is_stand_in(test):
            self._test = test
            self._session.start_test(self._loader.id_of(test))

    def _end_test(self) -> None:
        test, self._test = self._test, None
        if test is None:
            return
        owners = [type(test).__module__, type(test)]
        outcome = self._outcome
        for owner in owners:  # A test that a set-up kept from running has no outcome of its own.
            outcome = outcome or self._set_up_outcomes.get(owner)
        self._previous = self._session.running
        self._session.end_test(outcome, owners)

    # What the runner's own result is told

    def _listen_to(self, result: Any) -> None:
        if not self._session.plan.as_written:
            result.failfast = False

        def end_subtests_too() -> None:
            result.failfast = True

        self._session.stopper.before_breaking_off = end_subtests_too
        wrap(result, "startTest", self._on_start)
        wrap(result, "stopTest", self._on_stop)
        wrap(result, "addSuccess", self._on_success)
        wrap(result, "addSkip", self._on_skip)
        wrap(result, "addExpectedFailure", self._on_skip)
        wrap(result, "addUnexpectedSuccess", self._on_unexpected_success)
        wrap(result, "addFailure", self._on_error)
        wrap(result, "addError", self._on_error)
        wrap(result, "addSubTest", self._on_subtest)

    def _on_start(self, original: Any, test: Any) -> None:
        if test is not self._test:  # The project's own kind of suite may take none of the usual steps.
            self._end_test()
            self._start_test(test)
        original(test)

    def _on_stop(self, original: Any, test: Any) -> None:
        original(test)
        if self._outcome is None:  # Only subtests were reported, and those were skipped.
            self._outcome = SKIPPED
        self._stop_if_asked()

    def _stop_if_asked(self) -> None:
        if self._session.stopper.is_asked():
            self._result.shouldStop = True

    def _on_success(self, original: Any, test: Any) -> None:
        self._note(PASSED)
        original(test)

    def _on_skip(self, original: Any, test: Any, detail: object) -> None:
        self._note(SKIPPED)
        original(test, detail)

    def _on_unexpected_success(self, original: Any, test: Any) -> None:
        self._note(TestOutcome("failed", "The test is marked as an expected failure, and it passed.", "assertion"))
        original(test)

    def _on_error(self, original: Any, test: Any, raised: Any) -> None:
        self._stop_if_asked()
        if self._session.stopper.broke_off:
            return
        outcome = failure(raised[1], self._session.plan)
        is_shared_teardown = not isinstance(test, unittest.TestCase) and test.id().startswith("tearDown")
        if is_shared_teardown and self._previous:
            self._session.result(self._previous, outcome)
        else:
            self._note(outcome)
        original(test, raised)

    def _on_subtest(self, original: Any, test: Any, subtest: Any, raised: Any) -> None:
        if self._session.stopper.broke_off:
            return
        if raised:
            outcome = failure(raised[1], self._session.plan)
            which = subtest.id().removeprefix(test.id()).strip()
            self._note(outcome._replace(message=f"{outcome.message.strip()}\nin the subtest {which}"))
        original(test, subtest, raised)

    def _note(self, outcome: TestOutcome) -> None:
        if self._outcome is None or self._outcome.status != "failed":
            self._outcome = outcome


def _django_stage(test: Any) -> int:
    """Return a number by which to sort a test into Django's order.

    Django runs a test that may leave the database changed after all those that roll their changes back.
    """
    django_test = sys.modules.get("django.test")
    if django_test is None or isinstance(test, django_test.TestCase):
        return 0
    if isinstance(test, django_test.TransactionTestCase):
        return 1
    if isinstance(test, django_test.SimpleTestCase):
        return 0
    return 2


def _make_successful(result: Any) -> None:
    """Have the runner exit with 0, so that what follows it in the command still runs."""
    result.failures.clear()
    result.errors.clear()
    result.unexpectedSuccesses.clear()
    result.testsRun = max(result.testsRun, 1)
