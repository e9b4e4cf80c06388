"""The published projects, each as a git repository with its own tools and no linter.

What a package lacks for running its tests is in supplied/, and is copied over it.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import Literal

import msgspec

_SUPPLIED = Path(__file__).with_name("supplied")
_IGNORED = ".venv node_modules __pycache__ .*_cache .hypothesis *.egg-info .testmondata* .coverage build"
_SUITES = {
    "pytest": (".venv/bin/python", "-m", "pytest", "-q"),
    "django": (".venv/bin/python", "tests/runtests.py", "--parallel", "1"),
    "vitest": ("node_modules/.bin/vitest", "run"),
    "jest": ("node_modules/.bin/jest",),
}
_TEST_SCRIPTS = {"vitest": "vitest run", "jest": "jest"}


class Project(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    release: str
    runner: Literal["pytest", "django", "vitest", "jest"]
    source: str
    tests: tuple[str, ...]  # the folders that hold them
    needs: tuple[str, ...]
    python: str = ""  # a version from conda-forge, for a release that is older than our own Python
    loads_doctests: bool = False

    # A library's edits are hunks of an earlier release.
    earlier: str = ""
    edits: int = 0  # fewer where the suite is slow, since a harmless edit costs a whole run to label

    # An application's edits are mutations, half of them in paths that start with one of these.
    central: tuple[str, ...] = ()
    has_slow_suite: bool = False  # it takes many minutes, so it is run whole only on request
    has_old_failures: bool = False  # tests may fail with no edit, as the release is older than its tools

    @property
    def suite(self) -> list[str]:
        """The command that runs the whole suite. Tests that are named after it run alone."""
        return list(_SUITES[self.runner])

    @property
    def is_node(self) -> bool:
        return self.runner in _TEST_SCRIPTS


_PYTEST = "pytest==9.*"
_ALL = (
    Project(
        name="more-itertools",
        release="11.2.1",
        runner="pytest",
        source="more_itertools",
        tests=("tests",),
        needs=(_PYTEST,),
        loads_doctests=True,
        earlier="10.5.0",
        edits=66,
    ),
    Project(
        name="sqlglot",
        release="30.41.0",
        runner="pytest",
        source="sqlglot",
        tests=("tests",),
        needs=(_PYTEST, "duckdb", "pandas", "python-dateutil", "pytz", "typing_extensions"),
        loads_doctests=True,
        earlier="30.29.0",
        edits=13,
    ),
    Project(
        name="networkx",
        release="3.6.1",
        runner="pytest",
        source="networkx",
        tests=("networkx",),
        needs=(_PYTEST,),
        earlier="3.4.2",
        edits=4,
    ),
    Project(
        name="zod",
        release="4.6.7",
        runner="vitest",
        source="src",
        tests=("src",),
        needs=(
            "vitest@4.1.12",
            "esbuild@0.28.2",
            "recheck@4.5.0",
            "@seriousme/openapi-schema-validator@2.11.0",
            "@standard-schema/spec@1.1.0",
            "@web-std/file@3.0.3",
        ),
        earlier="4.3.6",
        edits=17,
    ),
    Project(
        name="Django",
        release="4.0",
        runner="django",
        source="django",
        tests=("tests",),
        needs=("tblib",),
        python="3.10",
        central=("django/db/models/",),
        has_slow_suite=True,
        has_old_failures=True,
    ),
    Project(
        name="sympy",
        release="1.9",
        runner="pytest",
        source="sympy",
        tests=("sympy",),
        needs=("pytest==8.3.5", "setuptools==75.8.0"),
        python="3.12",
        central=("sympy/core/",),
        has_slow_suite=True,
        has_old_failures=True,
    ),
    Project(
        name="react-day-picker",
        release="9.4.2",
        runner="jest",
        source="src",
        tests=("src", "examples"),
        needs=(
            "jest@29.7.0",
            "jest-environment-jsdom@29.7.0",
            "ts-jest@29.2.5",
            "typescript@5.6.3",
            "react@18.3.1",
            "react-dom@18.3.1",
            "@testing-library/dom@10.4.0",
            "@testing-library/jest-dom@6.6.3",
            "@testing-library/react@16.0.1",
            "@testing-library/user-event@14.5.2",
            "@date-fns/tz@1.2.0",
            "date-fns@4.1.0",
            "date-fns-jalali@3.6.0-1",
            "identity-obj-proxy@3.0.0",
            "mockdate@3.0.5",
        ),
        central=("src/DayPicker.tsx", "src/use"),
        has_old_failures=True,
    ),
)
PROJECTS = {project.name: project for project in _ALL}


def must(*argv: str | Path, cwd: Path) -> str:
    """Return what the command prints, or end the program if it fails."""
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, argv))} failed in {cwd}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def unpack(project: Project, version: str, cache: Path) -> Path:
    """Return the folder that holds this version's source, which is downloaded the first time."""
    folder = cache / f"{project.name}-{version}"
    if not folder.exists():
        downloads = cache / "downloads" / folder.name
        shutil.rmtree(downloads, ignore_errors=True)
        downloads.mkdir(parents=True)
        if project.is_node:
            must("npm", "pack", f"{project.name}@{version}", cwd=downloads)
        else:
            wanted = ("--no-deps", "--no-binary", project.name, f"{project.name}=={version}")
            must(sys.executable, "-m", "pip", "download", *wanted, cwd=downloads)
        with tarfile.open(next(downloads.iterdir())) as archive:
            archive.extractall(downloads, filter="data")
        next(path for path in downloads.iterdir() if path.is_dir()).rename(folder)
    return folder


def prepare(project: Project, cache: Path) -> Path:
    """Return the release as a repository with no edit left in it. One that is half installed is made again."""
    root = cache / f"{project.name}-{project.release}"
    if not all((root / part).exists() for part in (".git", project.suite[0])):
        shutil.rmtree(root, ignore_errors=True)
        unpack(project, project.release, cache)
        if project.is_node:
            _install_for_node(project, root)
        else:
            _install_for_python(project, root, cache)
        if (_SUPPLIED / project.name).exists():
            shutil.copytree(_SUPPLIED / project.name, root, dirs_exist_ok=True)
        with (root / ".gitignore").open("a") as file:
            print("", *_IGNORED.split(), sep="\n", file=file)
        must("git", "init", "-q", cwd=root)
        must("git", "add", "-A", cwd=root)
        must("git", "-c", "user.name=dev", "-c", "user.email=dev@example.invalid", "commit", "-qm", "Import", cwd=root)
    must("git", "checkout", "-q", ".", cwd=root)
    must("git", "clean", "-qfd", cwd=root)
    return root


def _install_for_python(project: Project, root: Path, cache: Path) -> None:
    python = Path(sys.executable)
    if project.python:
        home = cache / f"python-{project.python}"
        python = home / "bin/python"
        if not python.exists():
            must("micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", f"python={project.python}", cwd=cache)
    must(python, "-m", "venv", ".venv", cwd=root)
    must(".venv/bin/pip", "install", "-e", ".", *project.needs, cwd=root)


def _install_for_node(project: Project, root: Path) -> None:
    """An npm package holds its build but not its workspace, so drop the one and stand in for the other."""
    for path in root.iterdir():
        if path.name in (project.source, *project.tests, "package.json", "LICENSE"):
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    file = root / "package.json"
    manifest = json.loads(file.read_text()) | {"scripts": {"test": _TEST_SCRIPTS[project.runner]}}
    if project.runner == "jest":  # its manifest lists the linters and builders of its workspace
        manifest = {"private": True, "scripts": manifest["scripts"]}
    file.write_text(json.dumps(manifest, indent=2))
    must("npm", "install", "--no-audit", "--save-dev", "--save-exact", *project.needs, cwd=root)
