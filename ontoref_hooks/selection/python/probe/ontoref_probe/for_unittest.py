"""Wraps unittest's loader and text runner, which Django's test command uses too."""

from __future__ import annotations

import importlib
import os
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from .session import Reach, Session, current, defined_at, describe

STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def attach() -> None:
    adapter = Adapter(current())
    wrap(unittest.TestLoader, "discover", adapter.discover)
    wrap(unittest.TestLoader, "_match_path", adapter.match_path)  # the only say in which files discovery imports
    wrap(unittest.TestLoader, "loadTestsFromModule", adapter.load_module)
    wrap(unittest.TestLoader, "loadTestsFromName", adapter.load_name)
    wrap(unittest.TextTestRunner, "run", adapter.run)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    usual = getattr(owner, name)
    setattr(owner, name, lambda *arguments, **options: wrapper(usual, *arguments, **options))


def flatten(test: Any) -> Iterator[Any]:
    if isinstance(test, unittest.TestSuite):
        for member in test:
            yield from flatten(member)
    else:
        yield test


@cache
def claim(session: Session) -> None:
    session.emit("attached")
    session.claim()


class Adapter:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.running = False  # a test may load and run tests of its own
        self.owners: dict[int, str] = {}
        self.loaded: list[str] = []

    def match_path(self, usual: Any, loader: Any, name: str, path: str, pattern: str) -> bool:
        wanted = self.running or not self.session.partial or self.session.relative(path) in self.session.files
        return wanted and bool(usual(loader, name, path, pattern))

    def discover(self, usual: Any, loader: unittest.TestLoader, *arguments: Any, **options: Any) -> Any:
        """Adds the planned files that the turn deleted, whose earlier text is being served."""
        claim(self.session)
        suite = usual(loader, *arguments, **options)
        for file in sorted(self.session.files.intersection(self.session.plan.served).difference(self.loaded)):
            path = os.path.join(self.session.plan.root, file)
            tops = [top for top in map(os.path.realpath, sys.path) if path.startswith(top + "/")]
            if tops and not os.path.exists(path):
                name = os.path.relpath(path, tops[0]).removesuffix(".py").replace("/", ".")
                suite.addTest(loader.loadTestsFromModule(importlib.import_module(name)))
        return suite

    def load_name(self, usual: Any, *arguments: Any, **options: Any) -> Any:
        claim(self.session)
        return usual(*arguments, **options)

    def load_module(self, usual: Any, loader: Any, module: Any, *arguments: Any, **options: Any) -> Any:
        """A test belongs to the file that supplies it, which for a doctest is not where it is written."""
        claim(self.session)
        suite = usual(loader, module, *arguments, **options)
        if getattr(module, "__file__", None):
            self.loaded.append(self.session.relative(module.__file__))
            for test in flatten(suite):
                self.owners.setdefault(id(test), self.loaded[-1])
        return suite

    def run(self, usual: Any, runner: Any, suite: Any) -> Any:
        if self.running:
            return usual(runner, suite)
        claim(self.session)
        tests = []
        for test in flatten(suite):
            if type(test).__module__ == "unittest.loader":
                self.not_loaded(test)
            else:
                source = getattr(test, "_dt_test", None) or getattr(type(test), test.id().rpartition(".")[2], None)
                tests.append((test, self.name(test), defined_at(self.session, source)))
        due = self.session.choose(tests, self.loaded)
        names = {id(test): name for test, name, _ in tests}
        listener = Listener(self.session, [(test.id(), names[id(test)]) for test in due])
        suite = unittest.TestSuite(due) if self.session.partial else suite
        del tests, due  # unittest frees each test once it has run
        runner.failfast = runner.failfast and not self.session.partial
        wrap(runner, "resultclass", listener.listen)
        self.running = True
        try:
            result = usual(runner, suite)
        finally:
            self.running = False
        self.session.emit("finished")
        return result

    def name(self, test: Any) -> str:
        kind = type(test)
        module = sys.modules.get(kind.__module__)
        file = self.owners.get(id(test)) or self.session.relative(getattr(module, "__file__", kind.__module__))
        inner = test.id().removeprefix(kind.__module__ + ".")
        return f"{file}::{inner if inner == test.id() else inner.replace('.', '::')}"

    def not_loaded(self, test: Any) -> None:
        """The loader makes up a test, named like the module, for one that fails or skips as it is imported."""
        result = unittest.TestResult()
        test.run(result)
        stem = test.id().split(".", 3)[3].replace(".", "/")
        named = [file for file in sorted(self.session.files) if re.search(rf"(^|/){re.escape(stem)}(\.py$|/)", file)]
        paths = [os.path.join(top, stem + ending) for top in sys.path for ending in (".py", "/__init__.py")]
        found = [self.session.relative(path) for path in paths if os.path.exists(path)]
        message = result.errors[0][1].strip().rpartition("\n")[2] if result.errors else ""
        for file in named if self.session.partial else found[:1] or [stem]:
            self.session.result(file, "failed" if result.errors else "skipped", message)


class Listener:
    """Hears what the runner's own result object is told."""

    def __init__(self, session: Session, due: list[tuple[str, str]]) -> None:
        self.session = session
        self.due = dict(enumerate(due))
        self.places: dict[str, list[int]] = {}
        self.shared: dict[str, Reach] = {}
        self.current = self.status = self.message = ""
        self.result: Any = None

    def listen(self, usual: Any, *arguments: Any, **options: Any) -> Any:
        self.result = usual(*arguments, **options)
        for place, (dotted, _) in self.due.items():
            self.places.setdefault(dotted, []).append(place)
        for method in STATUSES:
            self.hear(method, lambda test, *detail, method=method: self.outcome(STATUSES[method], test, *detail))
        wrap(self.result, "addSubTest", self.subtest)
        self.hear("startTest", self.start)
        self.hear("stopTest", self.stop)
        self.session.watch(self.session.record_seconds > 0)
        return self.result

    def hear(self, method: str, listener: Callable[..., object]) -> None:
        def both(usual: Any, *arguments: Any) -> Any:
            listener(*arguments)
            return usual(*arguments)

        wrap(self.result, method, both)

    def subtest(self, usual: Any, test: Any, subtest: Any, error: Any) -> None:
        usual(test, subtest, error)
        if error:
            self.outcome("failed", test, error)
            self.result.failfast |= self.session.partial  # ends this test; `stop` lets the others go on

    def start(self, test: Any) -> None:
        places = self.places.get(test.id())
        self.current = self.due.pop(places.pop(0))[1] if places else ""
        self.status = self.message = ""
        between = self.session.recorder.stop()  # whatever set up its class and its module
        for owner in self.owners():
            self.shared.setdefault(owner, between)
        self.session.start(self.current)

    def owners(self) -> list[str]:
        return [self.current.partition("::")[0], self.current.rpartition("::")[0]]

    def outcome(self, status: str, test: Any, detail: Any = None) -> None:
        message = describe(detail[1]) if status == "failed" and detail else ""
        if not isinstance(test, unittest.TestCase):
            self.shared_outcome(status, test.id(), message)
        elif self.status != "failed":
            self.status, self.message = status, message

    def shared_outcome(self, status: str, what: str, message: str) -> None:
        """`setUpClass (module.Class)` and its like stand for each test that they kept from running."""
        prefix = what.partition("(")[2].rstrip(")") + "."
        for place, (dotted, name) in list(self.due.items()):
            if dotted.startswith(prefix) and what.startswith("setUp"):
                self.places[dotted].remove(place)
                del self.due[place]
                self.session.result(name, status, message)
        if what.startswith("tearDown") and self.current:
            self.session.result(self.current, status, message)

    def stop(self, test: Any) -> None:
        self.session.patience.stop()
        if self.current and self.status:  # an interrupted test is stopped with no outcome
            self.session.end(self.current, self.status, self.message, [self.shared[owner] for owner in self.owners()])
        if self.session.partial:
            self.result.failfast = False
            if self.due and self.session.enough(next(iter(self.due.values()))[1]):
                self.result.stop()
        self.session.watch(self.session.record_seconds > 0)
