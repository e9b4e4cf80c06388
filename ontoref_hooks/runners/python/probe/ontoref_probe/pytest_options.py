"""The plugin that overrides pytest's options in a run of chosen tests, so that it writes and remembers nothing."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .patching import wrap
from .session import ProbeSession

Wrapper = Generator[None, Any, None]

# Each is set only if pytest or an installed plugin has such an option.
_OPTIONS: dict[str, object] = {
    # Every test that is asked for runs, in the order asked for.
    "continue_on_collection_errors": True,
    "maxfail": 0,
    "random_order_bucket": "none",
    "random_order_enabled": False,
    "randomly_reorganize": False,
    "usepdb": False,
    # Earlier runs choose nothing, and this one is not remembered.
    "cacheclear": False,
    "failedfirst": False,
    "lf": False,
    "newfirst": False,
    "no-testmon": True,
    "stepwise": False,
    "stepwise_reset": False,
    "stepwise_skip": False,
    # All runs in this process.
    "dist": "no",
    "distload": False,
    "numprocesses": 0,
    "tx": [],
    # No report is written.
    "allure_report_dir": None,
    "benchmark_autosave": None,
    "benchmark_save": None,
    "htmlpath": None,
    "json_report": False,
    "log_file": os.devnull,
    "report_log": None,
    "store_durations": False,
    "tbstyle": "no",
    "xmlpath": None,
    # No snapshot is updated.
    "force_regen": False,
    "inline_snapshot": "disable",
    "regen_all": False,
    "snapshot_update": False,
    "update_snapshots": False,
}
_SEEDS = {"randomly_seed": 1, "hypothesis_seed": "1"}


class OptionsPlugin:
    def __init__(self, session: ProbeSession) -> None:
        self._session = session

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        early_config.known_args_namespace.cov_source = []  # pytest-cov starts this early.
        for remembers_failures in ("lfplugin", "nfplugin"):
            early_config.pluginmanager.set_blocked(remembers_failures)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        options = vars(config.option)
        options.update({name: value for name, value in _OPTIONS.items() if name in options})
        if options.get("basetemp"):  # pytest empties this folder, which the user's own run may be using.
            options["basetemp"] = os.path.join(self._session.plan.folder, "tmp")
        if self._session.plan.repeatable:
            for name, seed in _SEEDS.items():
                if name in options and options[name] in (None, "default", "last"):
                    options[name] = seed
        if "regen_all" in options:
            _keep_regressions_from_writing()
        outcome = yield
        if self._session.is_complete and not outcome.excinfo:
            outcome.force_result(0)  # What follows in the command is still to run.


def _keep_regressions_from_writing() -> None:
    """pytest-regressions fails a test whose snapshot is missing, and also creates it. No option turns that off."""

    def check(original: Any, *arguments: Any, **options: Any) -> Any:
        dump = options.get("dump_fn")

        def dump_unless_snapshot(path: Any) -> None:
            if dump and ".obtained" in path.name:
                dump(path)

        if dump and not options.get("obtained_filename"):
            options["dump_fn"] = dump_unless_snapshot
        return original(*arguments, **options)

    importlib.import_module("pytest_regressions.common")
    for name, module in list(sys.modules.items()):
        if name.startswith("pytest_regressions.") and hasattr(module, "perform_regression_check"):
            wrap(module, "perform_regression_check", check)
