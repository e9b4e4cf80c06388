"""What the hook is compared with: the whole suite, and pytest-testmon."""

import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .projects import Project, must

_TESTMON = ("pytest-testmon==2.*", "coverage==7.*")


def whole_suite(project: Project, root: Path, env: Mapping[str, str]) -> float:
    return _green([*project.suite, project.tests], root, env)


def testmon_database(project: Project, root: Path, env: Mapping[str, str], kept: Path) -> float:
    """The time of testmon's first run, which is made once, as the hook has no part in it."""
    noted = kept / "testmon-seconds"
    if not noted.exists():
        # Outside the project's environment, so that the hook's runs do not load it.
        must(".venv/bin/pip", "install", "--upgrade", "--no-deps", "--target", kept / "testmon", *_TESTMON, cwd=root)
        argv = [*project.suite, "--testmon-noselect", project.tests]
        noted.write_text(str(_green(argv, root, _with_testmon(env, kept, "database"))))
    return float(noted.read_text())


def testmon(project: Project, root: Path, env: Mapping[str, str], kept: Path, most: float) -> tuple[bool, float]:
    """Whether it fails on the tree as it is, within `most` seconds, and how long it took."""
    for stale in kept.glob("copy*"):
        stale.unlink()
    for file in kept.glob("database*"):
        shutil.copy(file, kept / file.name.replace("database", "copy"))
    argv, began = [*project.suite, "--testmon", "--exitfirst", project.tests], time.monotonic()
    try:
        done = subprocess.run(argv, cwd=root, env=_with_testmon(env, kept, "copy"), capture_output=True, timeout=most)
    except subprocess.TimeoutExpired:
        return False, most
    return done.returncode in (1, 2), time.monotonic() - began


def _with_testmon(env: Mapping[str, str], kept: Path, database: str) -> dict[str, str]:
    return {**env, "PYTHONPATH": str(kept / "testmon"), "TESTMON_DATAFILE": str(kept / database)}


def _green(argv: Sequence[str], root: Path, env: Mapping[str, str]) -> float:
    began = time.monotonic()
    done = subprocess.run(argv, cwd=root, env=env, input="", capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(argv)} fails with no edit:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.monotonic() - began
