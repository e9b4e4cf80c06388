"""The test runners that `select` can name. Each is a module or a package here, with an instance called RUNNER."""

import importlib

from ..suites.runner import Runner
from ..terms.model import RUNNERS


def named(name: str) -> Runner:
    """Return the runner for a value of `select`."""
    runner: Runner = importlib.import_module(f"{__name__}.{name}").RUNNER
    return runner


def found_in(command: str) -> Runner | None:
    """Return the runner that shell text plainly starts, if there is one."""
    for runner in map(named, RUNNERS):
        if runner.is_in(command):
            return runner
    return None
