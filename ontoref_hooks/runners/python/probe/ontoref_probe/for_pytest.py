"""Adds the probe's plugins to each run of pytest that is not itself part of a test."""

from __future__ import annotations

import importlib
from typing import Any

from .patching import wrap
from .session import ProbeSession

_OLDEST = 7


def attach(session: ProbeSession, config_module: Any) -> None:
    def get_config(original: Any, *arguments: Any, **options: Any) -> Any:
        config = original(*arguments, **options)
        if not session.is_attached:
            session.attach()
            _add_plugins(session, config)
        return config

    wrap(config_module, "get_config", get_config)


def _add_plugins(session: ProbeSession, config: Any) -> None:
    version = importlib.import_module("pytest").__version__
    if int(version.partition(".")[0]) < _OLDEST:
        session.problem(f"pytest {version} is too old to select tests; version {_OLDEST} or later is needed.")
        if not session.plan.as_written:
            raise SystemExit(1)
        return

    # These import pytest, which is not whole yet when this module is imported.
    from .pytest_loading import LoadingPlugin
    from .pytest_options import OptionsPlugin
    from .pytest_results import ResultsPlugin

    loader = LoadingPlugin(session)
    config.pluginmanager.register(loader)
    config.pluginmanager.register(ResultsPlugin(session, loader))
    if not session.plan.as_written:
        config.pluginmanager.register(OptionsPlugin(session))
