"""The published projects, each as a git repository with its own tools and no linter."""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Literal

import msgspec

CACHE = Path(tempfile.gettempdir()) / "ontoref-replay"
_IGNORED = ".venv node_modules __pycache__ .*_cache .hypothesis *.egg-info .testmondata* .coverage build"
_VITEST_CONFIG = """\
import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["@zod/source"] } },
  test: { include: ["src/**/*.test.ts"] },
});
"""


class Project(msgspec.Struct, frozen=True):
    name: str
    release: str
    earlier: str  # the release that the edits come from
    runner: Literal["pytest", "vitest"]
    source: str
    tests: str
    needs: tuple[str, ...]
    edits: int  # fewer where the suite is slow, since a harmless edit costs a whole run to label
    loads_doctests: bool = False

    @property
    def suite(self) -> list[str]:
        """The command without the tests that it is to run."""
        if self.runner == "vitest":
            return ["node_modules/.bin/vitest", "run"]
        return [".venv/bin/python", "-m", "pytest", "-q"]


_PYTEST = "pytest==9.*"
PROJECTS = {
    project.name: project
    for project in (
        Project(
            "more-itertools",
            "11.2.1",
            "10.5.0",
            "pytest",
            "more_itertools",
            "tests",
            (_PYTEST,),
            edits=66,
            loads_doctests=True,
        ),
        Project(
            "sqlglot",
            "30.41.0",
            "30.29.0",
            "pytest",
            "sqlglot",
            "tests",
            (_PYTEST, "duckdb", "pandas", "python-dateutil", "pytz", "typing_extensions"),
            edits=13,
            loads_doctests=True,
        ),
        Project("networkx", "3.6.1", "3.4.2", "pytest", "networkx", "networkx", (_PYTEST,), edits=4),
        Project(
            "zod",
            "4.6.7",
            "4.3.6",
            "vitest",
            "src",
            "src",
            (
                "vitest@4.1.12",
                "esbuild@0.28.2",
                "recheck@4.5.0",
                "@seriousme/openapi-schema-validator@2.11.0",
                "@standard-schema/spec@1.1.0",
                "@web-std/file@3.0.3",
            ),
            edits=17,
        ),
    )
}


def must(*argv: str | Path, cwd: Path) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, argv))} failed in {cwd}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def unpack(project: Project, version: str, cache: Path) -> Path:
    folder = cache / f"{project.name}-{version}"
    if not folder.exists():
        downloads = cache / "downloads" / folder.name
        shutil.rmtree(downloads, ignore_errors=True)
        downloads.mkdir(parents=True)
        if project.runner == "vitest":
            must("npm", "pack", f"{project.name}@{version}", cwd=downloads)
        else:
            wanted = ("--no-deps", "--no-binary", project.name, f"{project.name}=={version}")
            must(sys.executable, "-m", "pip", "download", *wanted, cwd=downloads)
        with tarfile.open(next(downloads.iterdir())) as archive:
            archive.extractall(downloads, filter="data")
        next(path for path in downloads.iterdir() if path.is_dir()).rename(folder)
    return folder


def prepare(project: Project, cache: Path) -> Path:
    """The newer release, with no edit left in it. One that is half installed, or half cleaned away, is made again."""
    root = cache / f"{project.name}-{project.release}"
    if not all((root / part).exists() for part in (".git", project.suite[0])):
        shutil.rmtree(root, ignore_errors=True)
        unpack(project, project.release, cache)
        with (root / ".gitignore").open("a") as file:
            print("", *_IGNORED.split(), sep="\n", file=file)
        (_install_for_vitest if project.runner == "vitest" else _install_for_pytest)(project, root)
        must("git", "init", "-q", cwd=root)
        must("git", "add", "-A", cwd=root)
        must("git", "-c", "user.name=dev", "-c", "user.email=dev@example.invalid", "commit", "-qm", "Import", cwd=root)
    must("git", "checkout", "-q", ".", cwd=root)
    must("git", "clean", "-qfd", cwd=root)
    return root


def _install_for_pytest(project: Project, root: Path) -> None:
    must(sys.executable, "-m", "venv", ".venv", cwd=root)
    must(".venv/bin/pip", "install", "-e", ".", *project.needs, cwd=root)


def _install_for_vitest(project: Project, root: Path) -> None:
    """An npm package holds its build but not its workspace: drop the one, and stand in for the other."""
    for path in root.iterdir():
        if path.name not in (project.source, "package.json", "LICENSE", ".gitignore"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    manifest = root / "package.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"scripts": {"test": "vitest run"}}, indent=2))
    (root / "vitest.config.ts").write_text(_VITEST_CONFIG)
    must("npm", "install", "--save-dev", "--save-exact", *project.needs, cwd=root)
