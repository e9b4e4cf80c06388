"""The repository as a tree of packages. Discovery reads the disk only through this module, and no read raises."""

import configparser
import os
import posixpath
import re
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson
import pathspec
import yaml

Table = dict[str, Any]

EXAMPLE_FOLDER = re.compile(r"bench|benches|(benchmark|example|sample|demo|playground)s?", re.IGNORECASE)
_SUPPORT_FOLDER = re.compile(
    r"_*(tests?|spec|e2e|fixtures?|test-?data|templates?|fuzz|vendor(ed)?|third.party)_*|\..*|\{\{.*", re.IGNORECASE
)
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(package|composer)\.json|Cargo\.toml|go\.mod|Gemfile|pom\.xml"
    r"|(build|settings)\.gradle(\.kts)?|.*\.slnx?"
)
_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*|[^/]*([._-](test|spec)|Test)|tests)\.\w+$|(^|/)(test|__tests__)/.*\.[cm]?[jt]sx?$"
)
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*[\s\S]*?\*/')
_VENV_NAMES = (".venv", "venv", "env", ".env")
_INSTALL_FOLDERS = {"node_modules", "site-packages"}  # never the project's files, even if git does not ignore them
_MAX_BYTES = 1 << 20


class Project:
    """A repository, given by its root and the files that git does not ignore.

    `outside_venv` is the `bin` folder of a virtual environment that is the project's but lies elsewhere.
    """

    def __init__(self, root: str, files: Sequence[str], search_path: str, outside_venv: str = "") -> None:
        self.root = Path(root).absolute()
        self.files = sorted({path for path in files if _INSTALL_FOLDERS.isdisjoint(path.split("/"))})
        self.search_path = search_path
        self.outside_venv = outside_venv
        self.unreadable: dict[str, str] = {}  # why each such file could not be read
        self._by_folder: dict[str, Package] = {}

    @cached_property
    def packages(self) -> list["Package"]:
        """The root, then each folder below it that has a manifest and holds the project's own code."""
        folders = {""}
        for folder, name in map(posixpath.split, self.files):
            if _MANIFEST.fullmatch(name) and not any(map(is_support_folder, folder.split("/"))):
                folders.add(folder)
        return [self.at(folder) for folder in sorted(folders)]

    @cached_property
    def by_name(self) -> dict[str, "Package"]:
        """The packages, under the names by which others depend on them."""
        return {name: package for package in self.packages for name in package.names()}

    def at(self, folder: str) -> "Package":
        if folder not in self._by_folder:
            self._by_folder[folder] = Package(self, folder)
        return self._by_folder[folder]


class Package:
    """A folder in which commands run, where "" is the root. Its methods take names that are relative to it."""

    def __init__(self, project: Project, folder: str) -> None:
        self.project = project
        self.folder = folder
        self._tables: dict[str, Table] = {}

    def path(self, name: str) -> str:
        """Return the name relative to the root."""
        path = posixpath.normpath(posixpath.join(self.folder, name))
        if path == ".":
            return ""
        return path

    def enter(self, name: str) -> "Package | None":
        """Return the folder that `cd name` leads to, if it is in the repository."""
        folder = self.path(name)
        if folder.startswith(("/", "..")) or not os.path.isdir(self.project.root / folder):
            return None
        return self.project.at(folder)

    def self_and_parents(self) -> Iterator["Package"]:
        """Yield this folder, then each one above it."""
        yield self
        if self.folder:
            yield from self.project.at(posixpath.dirname(self.folder)).self_and_parents()

    @cached_property
    def owner(self) -> "Package":
        """The nearest of the project's packages: this folder if it has a manifest, or else one above it."""
        return next(folder for folder in self.self_and_parents() if folder in self.project.packages)

    @cached_property
    def subpackages(self) -> list["Package"]:
        """The packages inside this folder."""
        return [other for other in self.project.packages if other is not self and self in other.self_and_parents()]

    @cached_property
    def files(self) -> list[str]:
        prefix = posixpath.join(self.folder, "")
        return [path.removeprefix(prefix) for path in self.project.files if path.startswith(prefix)]

    @cached_property
    def own_files(self) -> list[str]:
        """The files that belong to no package further down."""
        folders = tuple(f"{other.folder}/" for other in self.subpackages)
        return [name for name in self.files if not self.path(name).startswith(folders)]

    @cached_property
    def test_files(self) -> list[str]:
        return [name for name in self.own_files if _TEST_FILE.search(name) and not is_example_path(name)]

    @cached_property
    def top_files(self) -> list[str]:
        return [name for name in self.files if "/" not in name and self.exists(name)]

    def first_file(self, *globs: str) -> str:
        """Return the first file directly in this folder that matches a glob, or ""."""
        for glob in globs:
            for name in self.top_files:
                if fnmatchcase(name, glob):
                    return name
        return ""

    def has_suffix(self, suffixes: tuple[str, ...]) -> bool:
        return any(name.endswith(suffixes) for name in self.files)

    def exists(self, name: str) -> bool:
        """Say whether the name is on the disk, even if git ignores it."""
        return os.path.exists(self.project.root / self.path(name))

    def is_ignored(self, name: str) -> bool:
        """Say whether a .gitignore in this folder or above it ignores the file, which need not exist."""
        for folder in self.self_and_parents():
            relative = self.path(name).removeprefix(posixpath.join(folder.folder, ""))
            ignored = folder._gitignore.check_file(relative).include
            if ignored is not None:
                return ignored
        return False

    @cached_property
    def _gitignore(self) -> pathspec.GitIgnoreSpec:
        try:
            return pathspec.GitIgnoreSpec.from_lines(self.text(".gitignore").splitlines())
        except (ValueError, re.error):
            return pathspec.GitIgnoreSpec.from_lines([])

    def text(self, name: str) -> str:
        """Return the file's text, or "" if there is no such file."""
        path = self.project.root / self.path(name)
        if not os.path.isfile(path):
            return ""
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_MAX_BYTES).replace("\0", "\ufffd")  # no command line can hold a NUL
        except OSError as error:
            self.note_unreadable(name, error.strerror or "cannot be opened")
            return ""

    def data(self, name: str) -> Table:
        """Return the top table of a TOML, JSON, YAML or INI file, or an empty table if it cannot be read."""
        if name not in self._tables:
            value = None
            try:
                value = _parse(name, self.text(name))
            # configparser raises AttributeError for an indented line after a bare key.
            except (ValueError, RecursionError, yaml.YAMLError, configparser.Error, AttributeError) as error:
                self.note_unreadable(name, " ".join(str(error).split())[:160])
            self._tables[name] = self.expect(name, "the top level", value, dict)
        return self._tables[name]

    def expect(self, name: str, key: str, value: object, kind: type) -> Any:
        """Return a value read from the file if it has the right type, or else an empty value of that type."""
        if isinstance(value, kind):
            return value
        if value is not None:
            self.note_unreadable(name, f"{key} has the wrong type")
        return kind()

    def tables(self, name: str, parent: Table, key: str) -> list[Table]:
        """Return the list of tables under a key of a table that was read from the file."""
        items = self.expect(name, key, parent.get(key), list)
        return [self.expect(name, key, item, dict) for item in items]

    def note_unreadable(self, name: str, cause: str) -> None:
        self.project.unreadable.setdefault(self.path(name), cause)

    @cached_property
    def venv(self) -> str:
        """The `bin` folder of the nearest virtual environment, or "". Inside the project it is root-relative."""
        for package in self.self_and_parents():
            for name in _VENV_NAMES:
                folder = package.path(f"{name}/bin")
                if os.path.isdir(self.project.root / folder):
                    return folder
        return self.project.outside_venv

    def folder_of(self, program: str) -> str | None:
        """Return the project's folder that holds a program, "" if it runs without one, or None if it is missing."""
        if "/" in program:
            if _is_program(self.project.root / self.path(program)):
                return ""
            return None
        folders = [self.venv]
        for package in self.self_and_parents():
            folders += [package.path("node_modules/.bin"), package.path("vendor/bin")]
        for folder in filter(None, folders):
            if _is_program(self.project.root / folder / program):
                return folder
        if shutil.which(program, path=self.project.search_path):
            return ""
        return None

    def has_program(self, program: str) -> bool:
        return self.folder_of(program) is not None

    def names(self) -> Iterator[str]:
        """Yield the names that this package has for npm and for pip."""
        if name := self.data("package.json").get("name"):
            yield str(name)
        if name := table_at(self.data("pyproject.toml"), "project").get("name"):
            yield _distribution_name(str(name))

    @cached_property
    def node_dependencies(self) -> list[str]:
        manifest = self.data("package.json")
        return [*table_at(manifest, "dependencies"), *table_at(manifest, "devDependencies")]

    @cached_property
    def local_dependencies(self) -> list["Package"]:
        """The repository's other packages that this one uses, directly or not."""
        reached = [self]
        for user in reached:
            requirements = strings(table_at(user.data("pyproject.toml"), "project").get("dependencies"))
            for name in (*user.node_dependencies, *map(_distribution_name, requirements)):
                dependency = self.project.by_name.get(name)
                if dependency and dependency not in reached:
                    reached.append(dependency)
        return reached[1:]

    def tsconfig(self, name: str = "tsconfig.json", extending: tuple[str, ...] = ()) -> str:
        """Return the text of a tsconfig and of those that it extends, without comments."""
        text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", self.text(name))
        extends = re.search(r'"extends"\s*:\s*(\[[^]]*|"[^"]*")', text)
        if not extends:
            return text
        for base in re.findall(r'"(\.[^"]*)"', extends[1]):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), base.removesuffix(".json") + ".json"))
            if path not in extending:
                text += self.tsconfig(path, (*extending, path))
        return text

    def tsconfig_references(self) -> list[str]:
        return [tsconfig_file(path) for path in re.findall(r'"path"\s*:\s*"([^"]*)"', self.tsconfig())]


def tsconfig_file(path: str) -> str:
    """Return the file that tsc reads when it is given this file or folder."""
    if not path.endswith(".json"):
        path = posixpath.join(path, "tsconfig.json")
    return posixpath.normpath(path)


def is_example_path(path: str) -> bool:
    """Say whether a path lies among benchmarks or examples."""
    return any(map(EXAMPLE_FOLDER.fullmatch, path.split("/")))


def is_support_folder(name: str) -> bool:
    """Say whether a folder of this name holds examples, tests or vendored files, and not the project's own code."""
    return bool(EXAMPLE_FOLDER.fullmatch(name) or _SUPPORT_FOLDER.fullmatch(name))


def find_table(value: object, *keys: str) -> Table | None:
    """Return the table under these keys, or None if there is none."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    if isinstance(value, dict):
        return value
    return None


def table_at(value: object, *keys: str) -> Table:
    """Return the table under these keys, or an empty one."""
    return find_table(value, *keys) or {}


def as_list(value: object) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value]


def strings(value: object) -> list[str]:
    """Return the strings in a list. A lone string counts as a list of one."""
    return [item for item in as_list(value) if isinstance(item, str)]


def _distribution_name(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    return re.sub(r"[_.]", "-", name).lower()


def _is_program(path: Path) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


class _YamlLoader(yaml.SafeLoader):
    """A loader that reads GitLab's `!reference` as nothing."""


_YamlLoader.add_constructor("!reference", lambda loader, node: None)


def _parse(name: str, text: str) -> object:
    if not text.strip():
        return None
    if name.endswith(".toml"):
        return tomllib.loads(text)
    if name.endswith(".json"):
        return orjson.loads(text)
    if name.endswith((".yml", ".yaml")):
        return yaml.load(text, _YamlLoader)
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    return {section: dict(parser[section]) for section in parser.sections()}
