"""The repository as a tree of packages. Every read of the disk happens here, and none raises."""

import json
import os
import posixpath
import shutil
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from .model import Skipped

Table = dict[str, Any]

MANIFESTS = {"pyproject.toml", "setup.py", "setup.cfg", "package.json", "Cargo.toml", "go.mod"}
SPECIMENS = {
    *("test", "tests", "__tests__", "spec", "e2e", "fixture", "fixtures", "__fixtures__", "testdata", "test-data"),
    *("example", "examples", "sample", "samples", "demo", "demos", "playground", "template", "templates", "fuzz"),
    *("vendor", "vendored", "_vendor", "third_party", "third-party"),
}
VENVS = (".venv", "venv", "env", ".env")
_INSTALLED = {"node_modules", "site-packages"}  # never the project's files, even where git does not ignore them
MAX_BYTES = 1 << 20


class Project:
    def __init__(self, root: str, files: Sequence[str], search_path: str, outside_venv: str) -> None:
        self.root = Path(root).absolute()
        self.files = sorted({path for path in files if _INSTALLED.isdisjoint(path.split("/"))})
        self.search_path, self.outside_venv = search_path, outside_venv
        self.unreadable: dict[str, Skipped] = {}
        homes = {posixpath.dirname(path) for path in self.files if posixpath.basename(path) in MANIFESTS}
        self.folders = sorted({"", *(home for home in homes if not any(map(is_specimen, home.split("/"))))})
        self._packages: dict[str, Package] = {}

    def at(self, folder: str) -> "Package":
        if folder not in self._packages:
            self._packages[folder] = Package(self, folder)
        return self._packages[folder]

    @property
    def packages(self) -> list["Package"]:
        """The root, then each folder below it that has a manifest."""
        return [self.at(folder) for folder in self.folders]


@dataclass(frozen=True)
class Package:
    """A folder in which commands run. Names are relative to it."""

    project: Project = field(repr=False)
    folder: str  # "" is the root
    _tables: dict[str, Table] = field(default_factory=dict, compare=False, repr=False)

    def path(self, name: str) -> str:
        """The root-relative form of a name."""
        path = posixpath.normpath(posixpath.join(self.folder, name))
        return "" if path == "." else path

    def enter(self, name: str) -> "Package | None":
        """The folder that `cd name` leads to, if the repository has it."""
        folder = self.path(name)
        inside = not folder.startswith(("/", "..")) and os.path.isdir(self.project.root / folder)
        return self.project.at(folder) if inside else None

    def lineage(self) -> Iterator["Package"]:
        """This folder, then each one above it."""
        yield self
        if self.folder:
            yield from self.project.at(posixpath.dirname(self.folder)).lineage()

    @cached_property
    def files(self) -> list[str]:
        prefix = f"{self.folder}/" if self.folder else ""
        return [path.removeprefix(prefix) for path in self.project.files if path.startswith(prefix)]

    @cached_property
    def own_files(self) -> list[str]:
        """The files that belong to no package further down."""
        below = tuple(f"{folder}/" for folder in self.project.folders if len(folder) > len(self.folder))
        return [name for name in self.files if not self.path(name).startswith(below)]

    @cached_property
    def top_files(self) -> list[str]:
        return [name for name in self.files if "/" not in name and self.exists(name)]

    def first(self, *names: str) -> str:
        """The first of these files that the folder has, or ""."""
        return next((name for name in names if name in self.top_files), "")

    def exists(self, name: str) -> bool:
        """Whether it is on the disk, ignored by git or not."""
        return os.path.exists(self.project.root / self.path(name))

    def text(self, name: str) -> str:
        """The file's text, or "" if there is no such file."""
        path = self.project.root / self.path(name)
        if not os.path.isfile(path):
            return ""
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(MAX_BYTES).replace("\0", "\ufffd")  # no command line can hold a NUL
        except OSError as error:
            self.complain(name, error.strerror or "cannot be opened")
            return ""

    def data(self, name: str) -> Table:
        """A TOML, JSON or YAML file's top table, or an empty one."""
        if name not in self._tables:
            self._tables[name] = self._parse(name)
        return self._tables[name]

    def _parse(self, name: str) -> Table:
        parsers: dict[str, Callable[[str], object]] = {".toml": tomllib.loads, ".json": json.loads}
        text = self.text(name)
        try:
            value = parsers.get(posixpath.splitext(name)[1], yaml.safe_load)(text) if text.strip() else None
        except (ValueError, RecursionError, yaml.YAMLError) as error:
            self.complain(name, " ".join(str(error).split())[:160])
            return {}
        return dict(self.expect(name, "the top level", value, dict))

    def expect(self, name: str, key: str, value: object, kind: type) -> Any:
        """The value if it has the right type, else an empty one."""
        if isinstance(value, kind):
            return value
        if value is not None:
            self.complain(name, f"{key} has the wrong type")
        return kind()

    def complain(self, name: str, cause: str) -> None:
        path = self.path(name)
        self.project.unreadable.setdefault(path, Skipped(path, f"{cause}; mend the file to have it read in full"))

    @cached_property
    def venv(self) -> str:
        """The folder of programs of the nearest virtual environment, or "". In the project, it is root-relative."""
        bins = (package.path(f"{name}/bin") for package in self.lineage() for name in VENVS)
        return next((folder for folder in bins if os.path.isdir(self.project.root / folder)), self.project.outside_venv)

    def home_of(self, program: str) -> str | None:
        """The project's own folder that holds a program; "" if it needs none; None if it is not installed."""
        if "/" in program:
            return "" if _is_program(self.project.root / self.path(program)) else None
        for folder in (self.venv, *(package.path("node_modules/.bin") for package in self.lineage())):
            if folder and _is_program(self.project.root / folder / program):
                return folder
        return "" if shutil.which(program, path=self.project.search_path) else None


def is_specimen(folder: str) -> bool:
    """Whether what lies in a folder of this name is shown, tested or borrowed, and not the project's own code."""
    return folder.lower() in SPECIMENS or folder.startswith((".", "{{"))


def dig(value: object, *keys: str) -> Table | None:
    """The table under these keys, if there is one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else None


def strings(value: object) -> list[str]:
    """A list of strings, for which a lone string may stand."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
