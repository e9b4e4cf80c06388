"""What the hook is compared with: the whole suite, pytest-testmon, and jest's own choice of related tests."""

import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .projects import Project, must

RUNNERS = ("pytest", "jest")  # those that have a peer
_TESTMON = ("pytest-testmon==2.*", "coverage==7.*")


def whole_suite(project: Project, root: Path, env: Mapping[str, str]) -> float:
    return _whole_run(project, project.suite, root, env)


def testmon_database(project: Project, root: Path, env: Mapping[str, str], kept: Path) -> float:
    """Return the time of testmon's first run. It is made once, as the hook has no part in it."""
    noted = kept / "testmon-seconds"
    if not noted.exists():
        # It goes outside the project's environment, so that the hook's runs do not load it.
        must(".venv/bin/pip", "install", "--upgrade", "--no-deps", "--target", kept / "testmon", *_TESTMON, cwd=root)
        argv = [*project.suite, "--testmon-noselect", *project.tests]
        noted.write_text(str(_whole_run(project, argv, root, _with_testmon(env, kept, "database"))))
    return float(noted.read_text())


def run(project: Project, root: Path, path: str, env: Mapping[str, str], kept: Path, most: float) -> tuple[bool, float]:
    """Return whether the peer fails within `most` seconds, now that `path` is edited, and how long it took."""
    if project.runner == "jest":
        argv = [*project.suite, "--bail", "--findRelatedTests", path]
    else:
        for stale in kept.glob("copy*"):
            stale.unlink()
        for file in kept.glob("database*"):
            shutil.copy(file, kept / file.name.replace("database", "copy"))
        argv, env = [*project.suite, "--testmon", "--exitfirst", *project.tests], _with_testmon(env, kept, "copy")
    began = time.monotonic()
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with psutil.Popen(argv, cwd=root, env=env, **silent) as process:
        try:
            return process.wait(most) in (1, 2), time.monotonic() - began
        except psutil.TimeoutExpired:
            for each in [*process.children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            return False, most


def _with_testmon(env: Mapping[str, str], kept: Path, database: str) -> dict[str, str]:
    return {**env, "PYTHONPATH": str(kept / "testmon"), "TESTMON_DATAFILE": str(kept / database)}


def _whole_run(project: Project, argv: Sequence[str], root: Path, env: Mapping[str, str]) -> float:
    began = time.monotonic()
    done = subprocess.run(argv, cwd=root, env=env, input="", capture_output=True, text=True, errors="replace")
    if done.returncode and not (project.has_old_failures and done.returncode == 1):
        sys.exit(f"{' '.join(argv)} fails with no edit:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return time.monotonic() - began
