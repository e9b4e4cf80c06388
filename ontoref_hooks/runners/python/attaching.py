"""Starts the user's command so that its Python loads the probe, which then attaches to the test runner."""

import os
import re
from pathlib import Path
from tempfile import mkdtemp
from zlib import crc32

import msgspec

from ...suites.model import Launch, Request, Suite
from ...suites.runner import Runner

PROBE = str(Path(__file__).with_name("probe"))

_SETS_PYTHONPATH = re.compile(r"(?<![^\s;&(])PYTHONPATH=")
_IGNORES_BYTECODE = re.compile(rb"__pycache__|\*\.py[c\[]")


def launch(runner: Runner, suite: Suite, request: Request, *, drops_databases: bool = False) -> Launch:
    """Return the user's command with the probe on its PYTHONPATH. `probe/ontoref_probe/plan.py` reads the plan."""
    variables = _variables(suite, request)
    test_files = []
    if request.targets is None:
        test_files = runner.test_files(suite)
    plan = {
        "runner": runner.name,
        "root": str(suite.root),
        "folder": str(request.folder),
        "notes": str(suite.notes),
        "targets": request.targets,
        "skip": request.skip,
        "test_files": test_files,
        "changed": request.changed,
        "as_written": request.as_written,
        "repeatable": request.repeatable,
        "record_seconds": request.record_seconds,
        "recorded": request.recorded,
        "lane": request.lane,
        "database_tag": _database_tag(suite),
        "drops_databases": drops_databases,
        "writes_bytecode": request.as_written or _ignores_bytecode(suite),
        "users_variables": {name: suite.env.get(name) for name in variables},
    }
    plan_file = request.folder / "plan"
    plan_file.write_bytes(msgspec.json.encode(plan))

    env = {**suite.env, **variables, "ONTOREF_PROBE_PLAN": str(plan_file), "ONTOREF_PROBE": PROBE}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [PROBE, env.get("PYTHONPATH")]))
    command = _SETS_PYTHONPATH.sub('PYTHONPATH="$ONTOREF_PROBE":', suite.run)
    return Launch(argv=["/bin/sh", "-c", command], env=env, folder=request.folder)


def cleanup(runner: Runner, suite: Suite) -> Launch | None:
    """Return a launch that runs no test and drops the hook's databases, if a server may have any.

    It is the user's command, since only the project's settings know how to reach the server.
    """
    if not any(suite.notes.glob("databases/*.server")):
        return None
    request = Request(folder=Path(mkdtemp(dir=suite.scratch)), targets=[])
    return launch(runner, suite, request, drops_databases=True)


def _variables(suite: Suite, request: Request) -> dict[str, str]:
    """Return the variables that must be set before the runner starts. The probe hides them from the tests."""
    variables = {}
    if not request.as_written:
        variables["COVERAGE_FILE"] = str(request.folder / "coverage")  # for `coverage run`
    if request.repeatable and "PYTHONHASHSEED" not in suite.env:
        variables["PYTHONHASHSEED"] = "1"
    return variables


def _database_tag(suite: Suite) -> str:
    """Return the part of a test database's name that tells this worktree and check from all others."""
    check = f"{suite.notes.name} {os.path.relpath(suite.folder, suite.root)}"
    return f"hook_{suite.worktree_id}_{crc32(os.fsencode(check)) % 16**6:06x}"


def _ignores_bytecode(suite: Suite) -> bool:
    """Tell whether git plainly ignores Python's caches, so that a run may write them."""
    for folder in (suite.root, suite.folder):
        ignore_file = folder / ".gitignore"
        if ignore_file.is_file() and _IGNORES_BYTECODE.search(ignore_file.read_bytes()):
            return True
    return False
