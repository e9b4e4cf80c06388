"""The content that the copy is to hold: the worktree's, with some files replaced or absent."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ..repo.worktree import Worktree
from . import rules


def ancestors(path: str) -> Iterator[str]:
    """Yield the folders that hold a relative path, innermost first and ending with "" for the root."""
    while path:
        path = os.path.dirname(path)
        yield path


class Content:
    def __init__(self, worktree: Worktree, replaced: Mapping[str, str | None]) -> None:
        for path in replaced:
            if {"", ".", "..", ".git"}.intersection(path.split("/")):
                raise ValueError(f"{path!r} is not the path of a file in the worktree")
        self._worktree = worktree
        self._main = worktree.main
        self.files = {path: origin for path, origin in replaced.items() if origin is not None}
        # These folders must exist, because these names in them are or lead to replaced files.
        self.needed: dict[str, set[str]] = defaultdict(set)
        for path in self.files:
            for step in (path, *ancestors(path))[:-1]:
                self.needed[os.path.dirname(step)].add(os.path.basename(step))
        self.absent = {path for path in replaced if path not in self.files and path not in self.needed}
        self._drop_emptied_folders()

    def _drop_emptied_folders(self) -> None:
        folders = {folder for path in self.absent for folder in ancestors(path) if folder}
        for folder in sorted(folders.difference(self.needed, self.files), key=len, reverse=True):
            names = [entry.name for entry in rules.entries(self._worktree.path(folder))]
            if all(f"{folder}/{name}" in self.absent or name == "__pycache__" for name in names):
                self.absent.add(folder)

    def departures(self) -> set[str]:
        """Return every path at which this content may differ from the worktree's."""
        paths = self.absent.union(self.files)
        return paths.union(*map(ancestors, paths))

    def names(self, folder: str, origin: str) -> set[str]:
        """Return the names in a folder, whose entries come from the folder `origin` if there is one."""
        names = set(self.needed.get(folder, ()))
        if origin:
            names.update(entry.name for entry in rules.entries(origin))
        if "package.json" in names or not folder or "pyproject.toml" in names:
            names.update(name for name in rules.DEPENDENCY_FOLDERS if self._borrowed(os.path.join(folder, name)))
        names.discard(".git")
        return {name for name in names if os.path.join(folder, name) not in self.absent}

    def origin(self, path: str, parent_origin: str) -> str:
        """Return the absolute path of what belongs at `path`, or "" if nothing does."""
        if path in self.files:
            return self.files[path]
        if path in self.absent or not parent_origin:
            return ""
        name = os.path.basename(path)
        origin = f"{parent_origin}/{name}"
        if name in rules.DEPENDENCY_FOLDERS and not os.path.lexists(origin):
            return self._borrowed(path)
        return origin

    def _borrowed(self, path: str) -> str:
        """Return the main checkout's dependency folder at `path`, for a linked worktree to use."""
        if self._main == self._worktree.root:
            return ""
        folder = f"{self._main}/{path}"
        if is_dependency_folder(folder):
            return folder
        return ""


def is_dependency_folder(folder: str) -> bool:
    name = os.path.basename(folder)
    if name == "node_modules":
        return os.path.isdir(folder)
    return name in rules.DEPENDENCY_FOLDERS and rules.is_venv(folder)
