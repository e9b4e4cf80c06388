"""The plugin that tells the session how each test and the whole run end."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .failures import (
    PASSED,
    SKIPPED,
    TestOutcome,
    cause_of,
    describe,
    failure,
    has_unhelpful_text,
    own_files_in,
    without_doctest_heading,
)
from .pytest_loading import LoadingPlugin
from .session import ProbeSession

Wrapper = Generator[None, Any, None]

_STOPPED = "The hook asked this run to stop."
_LAST_LINES = 12  # how much of a report serves as the message, if pytest has marked no line with "E"


class ResultsPlugin:
    def __init__(self, session: ProbeSession, loader: LoadingPlugin) -> None:
        self._session = session
        self._loader = loader
        self._config: Any = None
        self._outcome: TestOutcome | None = None
        self._error: BaseException | None = None  # the exception of the report that comes next
        self._fixtures: list[str] = []

    # The run

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_parse(self) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            self._explain(outcome.excinfo[1])
            self._session.end()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        self._config = config
        if not self._session.plan.is_worker and (config.getoption("numprocesses", 0) or config.getoption("tx", [])):
            self._session.report_parallel()
        outcome = yield
        if outcome.excinfo:
            self._explain(outcome.excinfo[1])
        self._session.end()

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._explain(excinfo.value)

    def _explain(self, error: BaseException) -> None:
        """Report why pytest ends before its tests. The fault is the project's if the error passed through its code."""
        session = self._session
        if session.is_complete or session.has_begun_tests or session.stopper.is_asked():
            return
        if isinstance(error, pytest.UsageError):
            lines = " ".join(map(str, error.args)).strip().splitlines() or [""]
            reason = next((line for line in lines if "error:" in line), lines[0])
            session.problem(f"pytest refused its command line: {reason.rpartition('error: ')[2]}")
        elif own_files_in(error.__cause__ or error, session.plan):
            session.failed_to_start(error.__cause__ or error)
        else:
            session.problem(f"pytest could not start: {describe(error).strip().splitlines()[0]}")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Wrapper:
        if not session.config.pluginmanager.has_plugin("dsession"):
            self._session.begin_tests()
        outcome = yield
        if not outcome.excinfo:
            self._session.is_complete = True
        elif self._session.plan.as_written and not self._session.running:
            self._session.is_complete = True  # The user's own options, such as -x, have ended it early.

    # xdist's controller, whose workers write their own events

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        self._session.stopper.is_loading = False
        self._session.plan.pass_to_workers()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self) -> None:
        if self._session.stopper.is_asked():
            self._config.pluginmanager.get_plugin("dsession").shouldstop = _STOPPED  # It is not to start another.

    @pytest.hookimpl(optionalhook=True)
    def pytest_handlecrashitem(self, crashitem: str) -> None:
        if not self._session.stopper.is_asked():
            file, separator, name = crashitem.partition("::")
            test = self._session.plan.test_path(self._config.rootpath / file) + separator + name
            self._session.result(test, TestOutcome("failed", "The test crashed the process that ran it."))

    # One test

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Wrapper:
        session = self._session
        if session.stopper.is_asked():
            item.session.shouldstop = _STOPPED
            yield  # `pytest_runtest_setup` skips it.
            return
        self._outcome = None
        self._fixtures = list(getattr(item, "fixturenames", ()))
        session.start_test(self._loader.ids.get(item, item.nodeid))
        outcome = yield
        if not outcome.excinfo:
            session.end_test(self._outcome, self._fixtures)
        if session.stopper.is_asked():
            item.session.shouldstop = _STOPPED

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        """Once the run is asked to stop, no test starts, and none is tried again."""
        if self._session.stopper.is_asked():
            self._session.stopper.broke_off = True
            pytest.skip(_STOPPED)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
        else:
            with self._session.sharing(fixturedef.argname):
                yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        """Add the fixtures that the test asked for by name while it ran, which only its request knows."""
        self._fixtures += getattr(getattr(item, "_request", None), "fixturenames", ())

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Wrapper:
        yield
        if call.excinfo:
            self._error = call.excinfo.value

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        error, self._error = self._error, None
        if not self._session.running:
            return
        if str(report.outcome) == "rerun":
            self._outcome = None
        elif self._outcome and self._outcome.status == "failed":
            return
        elif report.failed:
            self._outcome = self._failure(report, error)
        elif report.skipped:
            self._outcome = SKIPPED
        elif report.when == "call":
            self._outcome = PASSED

    def _failure(self, report: pytest.TestReport, error: BaseException | None) -> TestOutcome:
        if error is not None and has_unhelpful_text(error):
            return failure(error, self._session.plan)
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash is not None:
            message = str(crash.message)
        else:
            lines = report.longreprtext.splitlines()
            marked = [line[1:].strip() for line in lines if line.startswith("E ")]
            message = "\n".join(marked or lines[-_LAST_LINES:])
        cause = "other"
        if error is not None:
            cause = cause_of(error, self._session.plan)
        return TestOutcome("failed", without_doctest_heading(message), cause)
