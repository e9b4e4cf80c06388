"""Relates paths as tools print them to the project's files, and reads those files."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from pathlib import Path

from ..repo import worktree

_EXTENSION = re.compile(r"\.[A-Za-z][\w+-]{0,11}$")
_BARE_NAME = re.compile(r"\.[A-Za-z][\w.-]*|[A-Z][a-z]+file|[A-Z]{4,}")
_HOST = re.compile(r"[\w.-]+\.(?:com|net|io|dev|local|internal|test|invalid)")
_NOT_IN_A_PATH = re.compile(r"""[\t"`<>|=]|  |^\s|\s$|^at |^\W+ |^\[[^\]/]*+\] """)

_MAX_FILE_BYTES = 1 << 20
_MAX_TOTAL_BYTES = 16 << 20
_MAX_PATHS = 1000  # that are looked for on disk
_MAX_FOLDERS = 2000  # that are searched for packages
_MAX_PACKAGE_DEPTH = 3
_MANIFESTS = frozenset({"package.json", "pyproject.toml", "Cargo.toml", "go.mod", "Makefile"})
_INSTALLED = frozenset({"node_modules", "site-packages"})


def looks_like_file(text: str) -> bool:
    """Tell a path from the other things that stand before `:12:`, such as a time, a host or a log's prefix."""
    if _NOT_IN_A_PATH.search(text) or _HOST.fullmatch(text):
        return False
    if _EXTENSION.search(text) or _BARE_NAME.fullmatch(text):
        return True
    name_starts_with_a_letter = text.rpartition("/")[2].lstrip("._")[:1].isalpha()
    return "/" in text and " " not in text and name_starts_with_a_letter


def lies_in(finding_path: str, path: str) -> bool:
    """Return whether a finding's path, printed from the root or from a sub-folder, names this root-relative path."""
    tail = _tail(finding_path)
    return bool(tail) and (path == tail or path.endswith("/" + tail))


def names_folder(text: str, folders: Iterable[str]) -> bool:
    """Return whether the text holds a path that starts with one of these folders."""
    return any(re.search(rf"(?<![\w./-])(?:\./|file://)?{re.escape(folder)}/", text) for folder in folders)


class PathSet:
    """Root-relative paths. A finding's path is in the set if it `lies_in` any of them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._tails: set[str] = set()
        for path in paths:
            while path:
                self._tails.add(path)
                path = path.partition("/")[2]

    def __contains__(self, finding_path: str) -> bool:
        return _tail(finding_path) in self._tails


def _tail(printed: str) -> str:
    """Return the part of a printed path that does not depend on the folder that the check ran in."""
    if not printed or printed.startswith("/"):
        return ""
    parts = posixpath.normpath(printed).split("/")
    return "/".join(part for part in parts if part not in (".", ".."))


class SourceFiles:
    """Finds and reads the files that one run's output names. A path is given as printed, with its task's prefix."""

    def __init__(self, root: str, folder: str) -> None:
        """`folder` is where the check ran, relative to the root."""
        self._root = root
        self._folder = folder
        self._bytes_read = 0
        self._located: dict[tuple[str, str], list[str]] = {}
        self.contents: dict[tuple[str, str], list[str]] = {}  # the lines of each file that has been read

    def has(self, task: str, path: str) -> bool:
        """Return whether a printed path names a file of the project."""
        return bool(self._candidates(task, path))

    def lines(self, task: str, path: str) -> list[str]:
        """Return the file's lines, or an empty list if the path is ambiguous or the file is past the limits."""
        if (task, path) in self.contents:
            return self.contents[task, path]
        candidates = self._candidates(task, path)
        if len(candidates) != 1:
            return []
        file = Path(candidates[0])
        try:
            size = file.stat().st_size
            if size > _MAX_FILE_BYTES or self._bytes_read + size > _MAX_TOTAL_BYTES:
                return []
            self._bytes_read += size
            self.contents[task, path] = file.read_bytes().decode("utf-8-sig", "replace").split("\n")
        except OSError:
            return []
        return self.contents[task, path]

    def _candidates(self, task: str, path: str) -> list[str]:
        if (task, path) not in self._located and len(self._located) < _MAX_PATHS:
            self._located[task, path] = self._locate(task, path)
        return self._located.get((task, path), [])

    def _locate(self, task: str, path: str) -> list[str]:
        if path.startswith("/") or not _INSTALLED.isdisjoint(path.split("/")):
            return []

        def found_in(folders: list[str]) -> list[str]:
            files = [os.path.join(self._root, folder, path) for folder in folders]
            return [file for file in files if os.path.isfile(file)]

        if task:
            # A task prints paths from its own package, and is usually named after that package's folder.
            task_words = re.split(r"[/: ]", task)
            if files := found_in([folder for folder in self._packages if os.path.basename(folder) in task_words]):
                return files
        return found_in([self._folder]) or found_in(["."]) or found_in(self._packages)

    @cached_property
    def _packages(self) -> list[str]:
        """The folders that a task may have run in: those right under the check's own, and those with a manifest."""
        packages = []
        top = os.path.join(self._root, self._folder)
        for folder, subfolders, files in islice(os.walk(top), _MAX_FOLDERS):
            depth = folder.removeprefix(top).count("/")
            if depth == 1 or not _MANIFESTS.isdisjoint(files):
                packages.append(folder)
            if depth >= _MAX_PACKAGE_DEPTH:
                subfolders.clear()
            subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name not in _INSTALLED)
        return packages


def nested_worktrees(root: str, folder: str) -> list[str]:
    """Return the other worktrees inside this one, in each spelling that a check in `folder` might print."""
    ours = worktree.at(root)
    if not ours:
        return []
    spellings = []
    for link in glob.glob(f"{glob.escape(ours.common)}/worktrees/*/gitdir"):
        try:
            target = os.fsdecode(Path(link).read_bytes().rstrip(b"\r\n"))
        except OSError:
            continue
        top = os.path.realpath(os.path.join(os.path.dirname(link), os.path.dirname(target)))
        if top.startswith(f"{root}/"):
            spellings += [top, os.path.relpath(top, root), os.path.relpath(top, os.path.join(root, folder))]
    return spellings
