"""Patches Django's test command and its runner. The tests themselves are followed by `for_unittest`."""

from __future__ import annotations

import sys
from typing import Any

from . import labels
from .patching import wrap
from .session import ProbeSession


def attach_to_commands(session: ProbeSession, management: Any) -> None:
    """Attach before the settings are loaded, so that an error in them is a failure of the tests."""

    def execute(original: Any, utility: Any) -> Any:
        if utility.argv[1:2] == ["test"]:
            session.attach()
        return original(utility)

    wrap(management.ManagementUtility, "execute", execute)


def attach_to_runner(session: ProbeSession, module: Any) -> None:
    is_running = False

    def run_tests(original: Any, runner: Any, test_labels: Any = None, *arguments: Any, **options: Any) -> Any:
        nonlocal is_running
        if is_running or session.running:
            return original(runner, test_labels, *arguments, **options)
        session.attach()
        _adjust(session, runner)
        test_labels = labels.confirm(test_labels)
        is_running = True
        try:
            return original(runner, test_labels, *arguments, **options)
        except Exception as error:  # such as a system check that fails, or a migration
            session.failed_to_start(error)
            raise
        finally:
            is_running = False

    def get_databases(original: Any, runner: Any, suite: Any) -> Any:
        aliases = original(runner, suite)
        if session.plan.targets is None or session.running or "default" in aliases:
            return aliases
        if not aliases and not _may_use_database_undeclared(suite):
            return aliases
        if isinstance(aliases, dict):
            return {"default": False, **aliases}
        return {"default", *aliases}  # before Django 4.0

    wrap(module.DiscoverRunner, "run_tests", run_tests)
    wrap(module.DiscoverRunner, "get_databases", get_databases)


def _adjust(session: ProbeSession, runner: Any) -> None:
    if (runner.parallel or 0) > 1:
        session.report_parallel()
    if not session.plan.as_written:
        runner.parallel = min(runner.parallel or 0, 1)
        runner.failfast = False
        runner.pdb = False
        runner.shuffle = False


def _may_use_database_undeclared(suite: Any) -> bool:
    """Tell whether a part of the suite needs a test database that it does not ask for.

    Django does not keep a plain `unittest.TestCase` from the database. In the whole suite it finds the test database
    that other tests asked for, but alone it would write to the user's real one.
    """
    # `for_unittest` imports unittest, and importing unittest in turn calls `for_unittest.attach`. To avoid that cycle,
    # it is imported only here, after Django has imported unittest.
    from .for_unittest import flatten, is_stand_in

    simple_test_case = sys.modules["django.test"].SimpleTestCase
    tests = [test for test in flatten(suite) if not is_stand_in(test)]
    if all(isinstance(test, simple_test_case) for test in tests):
        return False
    connection = sys.modules["django.db"].connections["default"]
    if connection.vendor == "sqlite":
        return True
    try:
        with connection._nodb_cursor():
            return True
    except Exception:  # No database is configured or can be reached, so none can be harmed.
        return False
