"""The pytest plugin. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Generator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pytest

from .session import Reach, Session, current, defined_at, forget

Wrapper = Generator[None, Any, None]
OLDEST = 7


def attach() -> None:
    if int(pytest.__version__.partition(".")[0]) < OLDEST:
        current().emit("refused", why=f"pytest {pytest.__version__} is too old to select tests; {OLDEST} is needed")
    else:
        os.environ["PYTEST_PLUGINS"] = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), __name__]))


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    forget("PYTEST_PLUGINS", __name__, ",")
    session = current()
    session.emit("attached")
    pluginmanager.register(Reporter(session))
    if session.partial:
        pluginmanager.register(Narrower(session))


class Narrower:
    """Makes a run partial: only the planned files are collected, in one process, with no mark on later runs."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.paths = {Path(session.plan.root, file) for file in session.files}
        self.wanted = self.paths.union(*(path.parents for path in self.paths))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        early_config.known_args_namespace.cov_source = []
        for remembers_failures in ("lfplugin", "nfplugin"):
            early_config.pluginmanager.set_blocked(remembers_failures)
        self.session.claim()
        outcome = yield
        if outcome.excinfo:
            self.session.failed_to_start(outcome.excinfo[1].__cause__ or outcome.excinfo[1])

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        options = vars(config.option)
        options.update(maxfail=0, stepwise=False, continue_on_collection_errors=True, tbstyle="no")
        if "numprocesses" in options:
            options.update(numprocesses=0, dist="no", tx=[])
        if self.session.plan.purpose == "repeat" and options.get("randomly_seed") == "default":
            options.update(randomly_seed=1)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return None if collection_path.resolve() in self.wanted or collection_path.name == "__init__.py" else True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        """Adds the planned files that the turn deleted, whose earlier text is being served."""
        report = (yield).get_result()
        for path in self.paths if self.session.plan.served and not isinstance(collector, pytest.Session) else ():
            if path.parent == collector.path and not path.exists():
                top = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
                sys.path.append(str(top))
                module = pytest.Module.from_parent(collector, path=path)
                module.obj = importlib.import_module(".".join(path.relative_to(top).with_suffix("").parts))
                report.result.append(module)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        session.exitstatus = 0  # the command may go on to another run of pytest


class Reporter:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.names: dict[pytest.Item, str] = {}
        self.loaded: list[str] = []
        self.fixtures: dict[str, Reach] = {}
        self.status = self.message = ""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if not self.session.partial and not session.config.pluginmanager.has_plugin("dsession"):
            self.session.claim()  # xdist's controller leaves that to its workers

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        report = (yield).get_result()
        path = self.session.relative(collector.path)
        if report.failed:
            self.session.unloadable(path, explain(report))
        elif isinstance(collector, pytest.File):
            self.loaded.append(path)
            if report.skipped:
                self.session.result(path, "skipped")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        yield
        files = {path: self.session.relative(path) for path in {item.path for item in items}}
        tests = []
        for item in items:
            inner = [node.name for node in item.listchain() if node.path == item.path][1:]
            self.names[item] = "::".join([files[item.path], *inner]).encode(errors="replace").decode()
            source = getattr(item, "dtest", None) or getattr(item, "function", None)
            tests.append((item, self.names[item], defined_at(self.session, source)))
        items[:] = self.session.choose(tests, self.loaded)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        name = self.names.get(item, item.nodeid)
        self.status, self.message = "skipped", ""
        self.session.start(name)
        if (yield).excinfo is None:
            shared = [self.fixtures[used] for used in getattr(item, "fixturenames", ()) if used in self.fixtures]
            self.session.end(name, self.status, self.message, shared)
            if nextitem is not None and self.session.enough(self.names.get(nextitem, "")):
                item.session.shouldstop = "enough tests have failed"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        alone = fixturedef.scope == "function"
        with nullcontext() if alone else self.session.sharing(self.fixtures, fixturedef.argname):
            yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.status == "failed":
            return
        if report.failed:
            self.status, self.message = "failed", explain(report)
        elif report.passed and report.when == "call":
            self.status = "passed"

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        if exitstatus != pytest.ExitCode.INTERNAL_ERROR and (self.session.collected or exitstatus != 4):
            self.session.emit("finished")


def explain(report: pytest.TestReport | pytest.CollectReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is not None:
        return str(crash.message)
    lines = report.longreprtext.splitlines()
    return "\n".join([line[1:].strip() for line in lines if line.startswith("E ")] or lines[-8:])
