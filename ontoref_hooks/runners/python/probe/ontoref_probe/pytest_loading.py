"""The plugin that collects only the files that are asked for, and puts their tests in order.

With many files it works in batches. It imports a few, runs the targets that come before any other file's, and then
imports more, so that the likeliest tests do not wait for the whole collection.
"""

from __future__ import annotations

import sys
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from .failures import SKIPPED, TestOutcome, failure
from .plan import file_of
from .session import ChosenTest, LoadedTest, ProbeSession

Wrapper = Generator[None, Any, None]

_FIRST_BATCH = 6  # files
_BATCH_GROWTH = 3
_FLUSHING_FIXTURES = {"transactional_db", "live_server"}  # of pytest-django


class LoadingPlugin:
    def __init__(self, session: ProbeSession) -> None:
        self._session = session
        self._plan = plan = session.plan
        self.ids: dict[pytest.Item, str] = {}
        self._paths: dict[Path, str] = {}
        self._loaded: dict[str, None] = {}  # the files of this batch
        self._waiting: list[ChosenTest] = []  # chosen, and not yet given to pytest
        self._put_off: dict[str, list[pytest.Collector]] = {}  # the files that a later batch will import
        self._files_to_load = set(plan.files)
        self._batch_size = _FIRST_BATCH
        self._folders = {str(folder) for file in plan.files for folder in Path(file).parents}

    def _path(self, path: Path) -> str:
        if path not in self._paths:
            self._paths[path] = self._plan.test_path(path)
        return self._paths[path]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            if not isinstance(error, (pytest.UsageError, KeyboardInterrupt)):
                self._session.failed_to_start(error)

    def pytest_collection(self) -> None:
        if self._plan.as_written or len(self._plan.files) <= 2 * _FIRST_BATCH or _has_several_databases():
            return
        self._session.loads_in_batches = True
        self._files_to_load = set(list(self._plan.files)[:_FIRST_BATCH])

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if self._plan.targets is None or collection_path.name == "__init__.py":
            return None
        path = self._path(collection_path)
        if path in self._plan.files or path in self._folders:
            return None
        return True

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_pass_over_file(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        """Return an empty report for a file that is not to be imported, or not yet."""
        if not self._is_passed_over(collector):
            return None
        file = self._path(collector.path)
        if file in self._plan.files:
            self._put_off.setdefault(file, []).append(collector)
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def _is_passed_over(self, collector: pytest.Collector) -> bool:
        if not _is_file(collector):
            return False
        if self._session.stopper.is_asked():
            return True
        if self._plan.targets is None:
            return False
        names_a_test = any("::" in argument for argument in collector.config.args)
        if names_a_test and collector.session.isinitpath(collector.path):
            return False  # pytest ends with an error if it does not find that test.
        return self._path(collector.path) not in self._files_to_load

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        path = self._path(collector.path)
        imports_a_file = _is_file(collector) and not self._is_passed_over(collector)
        if imports_a_file:
            self._session.emit("started", id=path)
        outcome = yield
        if not outcome.excinfo:
            report = outcome.get_result()
            if not report.passed:
                self._not_loaded(collector, self._outcome_of(report))
            elif imports_a_file:
                self._loaded[path] = None
                self._session.emit("imported", id=path)
        elif isinstance(outcome.excinfo[1], SystemExit):
            self._not_loaded(collector, failure(outcome.excinfo[1], self._plan))
            if not self._plan.as_written:
                outcome.force_result(pytest.CollectReport(collector.nodeid, "failed", "SystemExit", []))

    def _outcome_of(self, report: pytest.CollectReport) -> TestOutcome:
        if report.skipped:
            return SKIPPED
        raised = getattr(getattr(report, "call", None), "excinfo", None)
        if raised is None:
            return TestOutcome("failed", report.longreprtext)
        return failure(raised.value, self._plan)

    def _not_loaded(self, collector: pytest.Collector, outcome: TestOutcome) -> None:
        path = self._path(collector.path)
        if isinstance(collector, pytest.Package) and collector.path.is_file():  # as in pytest 7
            path = self._path(collector.path.parent)
        if Path(self._plan.root, path).is_dir():
            self._session.folder_failed(self._plan.own_path(f"{self._plan.root}/{path}") or "", outcome)
        else:
            self._session.file_not_loaded(path, outcome)

    def _id(self, item: pytest.Item) -> str:
        if item not in self.ids:
            names = [node.name for node in item.listchain() if node.path == item.path and not _is_file(node)]
            test = "::".join([self._path(item.path), *names])
            self.ids[item] = test.encode(errors="replace").decode()
        return self.ids[item]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> Wrapper:
        yield
        tests = [LoadedTest(self._id(item), self._definition(item), item) for item in items]
        self._waiting += self._session.choose(tests, self._loaded)
        self._loaded = {}
        items[:] = self._take_due()

        # Each worker of xdist collects the same files, so only the first reports them.
        worker = getattr(config, "workerinput", {}).get("workerid", "gw0")
        chooses_by_history = config.getoption("lf", False) or config.getoption("testmon", False)
        if worker == "gw0" and not (chooses_by_history and self._plan.as_written):
            self._session.report_test_files()

    def _definition(self, item: pytest.Item) -> str:
        if self._plan.targets is None:
            return ""
        return self._session.definition(getattr(item, "dtest", None) or getattr(item, "function", None))

    def _take_due(self) -> list[pytest.Item]:
        """Return the waiting tests that come before any target in a file which is still to be imported."""
        targets = self._plan.targets or []
        loaded, self._waiting = self._waiting, []
        due = loaded
        if self._put_off:
            first_put_off = next(rank for rank, target in enumerate(targets) if file_of(target) in self._put_off)
            due = []
            for each in loaded:
                if each.rank < first_put_off and not _flushes_database(each.test.native):
                    due.append(each)
                else:
                    self._waiting.append(each)
        if targets:
            due.sort(key=lambda each: (_flushes_database(each.test.native), each.rank))
        return [each.test.native for each in due]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self._put_off:
            return None  # pytest's own loop will do.
        batch = list(session.items)
        while True:
            # After a batch only the session's fixtures are left, so that as few as possible affect the next imports.
            successors: list[Any] = [*batch[1:], session]
            for item, successor in zip(batch, successors):  # noqa: B905 (Python 3.9 has no `strict`)
                if self._session.stopper.is_asked():
                    return True
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=successor)
            if not self._put_off or self._session.stopper.is_asked():
                return True
            batch = self._load_next_batch(session)

    def _load_next_batch(self, session: pytest.Session) -> list[pytest.Item]:
        self._batch_size *= _BATCH_GROWTH
        files = [file for file in self._plan.files if file in self._put_off][: self._batch_size]
        self._files_to_load.update(files)
        items: list[pytest.Item] = []
        self._session.stopper.is_loading = True
        for file in files:
            for collector in self._put_off.pop(file):
                items += session.genitems(collector)
        self._session.stopper.is_loading = False
        session.config.hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
        session.items += items
        session.testscollected = len(session.items)
        return items


def _is_file(node: object) -> bool:
    return isinstance(node, pytest.File) and not isinstance(node, pytest.Package)


def _has_several_databases() -> bool:
    """Tell whether Django has several databases.

    pytest-django looks at all the tests to decide which of them to make, so the files must then load at once.
    """
    settings = getattr(sys.modules.get("django.conf"), "settings", None)
    return settings is not None and settings.configured and len(settings.DATABASES) > 1


def _flushes_database(item: pytest.Item) -> bool:
    """Tell whether pytest-django runs a test last, because it empties the tables that migrations have filled."""
    django_test = sys.modules.get("django.test")
    if django_test is None:
        return False
    test_class = getattr(item, "cls", None)
    if test_class and issubclass(test_class, django_test.TransactionTestCase):
        return not issubclass(test_class, django_test.TestCase)
    marker = item.get_closest_marker("django_db")
    if marker and any([*marker.args[:2], marker.kwargs.get("transaction"), marker.kwargs.get("reset_sequences")]):
        return True
    return not _FLUSHING_FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))
