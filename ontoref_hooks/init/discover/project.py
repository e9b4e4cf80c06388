"""The repository as a tree of packages. Every read of the disk happens here, and none raises."""

import configparser
import json
import os
import posixpath
import re
import shutil
import tomllib
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

Table = dict[str, Any]

_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(package|composer)\.json|Cargo\.toml|go\.mod|Gemfile|pom\.xml"
    r"|(build|settings)\.gradle(\.kts)?|.*\.slnx?"
)
SHOWPIECE = re.compile(r"bench|benches|(benchmark|example|sample|demo|playground)s?", re.IGNORECASE)
_BORROWED = re.compile(
    r"_*(tests?|spec|e2e|fixtures?|test-?data|templates?|fuzz|vendor(ed)?|third.party)_*|\..*|\{\{.*", re.IGNORECASE
)
TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*|[^/]*([._-](test|spec)|Test)|tests)\.\w+$|(^|/)(test|__tests__)/.*\.[cm]?[jt]sx?$"
)
_VENVS = (".venv", "venv", "env", ".env")
_INSTALLED = {"node_modules", "site-packages"}  # never the project's files, even where git does not ignore them
_MAX_BYTES = 1 << 20


class Project:
    """`outside_venv` is the folder of programs of a virtual environment that is the project's but lies elsewhere."""

    def __init__(self, root: str, files: Sequence[str], search_path: str, outside_venv: str = "") -> None:
        self.root, self._listed = Path(root).absolute(), files
        self.search_path, self.outside_venv = search_path, outside_venv
        self.unreadable: dict[str, str] = {}  # the cause, for each file
        self._packages: dict[str, Package] = {}

    @cached_property
    def files(self) -> list[str]:
        return sorted({path for path in self._listed if _INSTALLED.isdisjoint(path.split("/"))})

    @cached_property
    def packages(self) -> list["Package"]:
        """The root, then each folder below it that has a manifest."""
        homes = {folder for folder, name in map(posixpath.split, self.files) if _MANIFEST.fullmatch(name)}
        return [self.at(home) for home in sorted({"", *homes}) if not any(map(is_specimen, home.split("/")))]

    def at(self, folder: str) -> "Package":
        return self._packages.setdefault(folder, Package(self, folder))


class Package:
    """A folder in which commands run, where "" is the root. Names are relative to it."""

    def __init__(self, project: Project, folder: str) -> None:
        self.project, self.folder = project, folder
        self._tables: dict[str, Table] = {}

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
    def below(self) -> list["Package"]:
        return [other for other in self.project.packages if other is not self and self in other.lineage()]

    @cached_property
    def own_files(self) -> list[str]:
        """The files that belong to no package further down."""
        folders = tuple(f"{other.folder}/" for other in self.below)
        return [name for name in self.files if not self.path(name).startswith(folders)]

    @cached_property
    def test_files(self) -> list[str]:
        return [name for name in self.own_files if TEST_FILE.search(name) and not is_showpiece(name)]

    @cached_property
    def top_files(self) -> list[str]:
        return [name for name in self.files if "/" not in name and self.exists(name)]

    def first(self, *globs: str) -> str:
        """The first such file that the folder has, or ""."""
        return next((name for glob in globs for name in self.top_files if fnmatchcase(name, glob)), "")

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
                return file.read(_MAX_BYTES).replace("\0", "\ufffd")  # no command line can hold a NUL
        except OSError as error:
            self.complain(name, error.strerror or "cannot be opened")
            return ""

    def data(self, name: str) -> Table:
        """A TOML, JSON, YAML or INI file's top table, or an empty one."""
        if name not in self._tables:
            text, value = self.text(name), None
            try:
                value = _PARSERS.get(posixpath.splitext(name)[1], _ini)(text) if text.strip() else None
            except (ValueError, RecursionError, yaml.YAMLError, configparser.Error, AttributeError) as error:
                self.complain(name, " ".join(str(error).split())[:160])
            self._tables[name] = self.expect(name, "the top level", value, dict)
        return self._tables[name]

    def expect(self, name: str, key: str, value: object, kind: type) -> Any:
        """The value if it has the right type, else an empty one."""
        if isinstance(value, kind):
            return value
        if value is not None:
            self.complain(name, f"{key} has the wrong type")
        return kind()

    def tables(self, name: str, parent: Table, key: str) -> list[Table]:
        return [self.expect(name, key, item, dict) for item in self.expect(name, key, parent.get(key), list)]

    def complain(self, name: str, cause: str) -> None:
        self.project.unreadable.setdefault(self.path(name), cause)

    @cached_property
    def venv(self) -> str:
        """The folder of programs of the nearest virtual environment, or "". In the project, it is root-relative."""
        bins = (package.path(f"{name}/bin") for package in self.lineage() for name in _VENVS)
        return next((folder for folder in bins if os.path.isdir(self.project.root / folder)), self.project.outside_venv)

    def home_of(self, program: str) -> str | None:
        """The project's own folder that holds a program; "" if it needs none; None if it is not installed."""
        if "/" in program:
            return "" if _is_program(self.project.root / self.path(program)) else None
        homes = (package.path(name) for package in self.lineage() for name in ("node_modules/.bin", "vendor/bin"))
        for folder in (self.venv, *homes):
            if folder and _is_program(self.project.root / folder / program):
                return folder
        return "" if shutil.which(program, path=self.project.search_path) else None


def is_showpiece(path: str) -> bool:
    """Whether it lies among benchmarks or examples."""
    return any(map(SHOWPIECE.fullmatch, path.split("/")))


def is_specimen(folder: str) -> bool:
    """Whether what lies in a folder of this name is shown, tested or borrowed, and not the project's own code."""
    return bool(SHOWPIECE.fullmatch(folder) or _BORROWED.fullmatch(folder))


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


def _ini(text: str) -> Table:
    """configparser raises AttributeError for an indented line after a bare key."""
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


class _Yaml(yaml.SafeLoader):
    """Reads a value with a tag of its host's, such as GitLab's `!reference`, as nothing."""


_Yaml.add_constructor("!reference", lambda loader, node: None)
_PARSERS: dict[str, Callable[[str], object]] = {".toml": tomllib.loads, ".json": json.loads}
_PARSERS |= dict.fromkeys((".yml", ".yaml"), lambda text: yaml.load(text, _Yaml))
