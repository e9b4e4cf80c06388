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
    """Says what belongs at each path of the copy. For `replaced`, see `PrivateCopy.update`."""

    def __init__(self, worktree: Worktree, replaced: Mapping[str, str | None]) -> None:
        for path in replaced:
            if {"", ".", "..", ".git"}.intersection(path.split("/")):
                raise ValueError(f"{path!r} is not the path of a file in the worktree")
        self._worktree = worktree
        self._main = worktree.main
        self.replacements = {path: origin for path, origin in replaced.items() if origin is not None}
        # The folders that must exist because they hold a replacement, each with the names in it that lead to one.
        self.needed: dict[str, set[str]] = defaultdict(set)
        for path in self.replacements:
            while path:
                path, name = os.path.split(path)
                self.needed[path].add(name)
        self.absent = {path for path in replaced if path not in self.replacements and path not in self.needed}
        self._drop_emptied_folders()

    def _drop_emptied_folders(self) -> None:
        """Make a folder absent if all its files are, since Python could still import an empty one as a package."""
        folders = {folder for path in self.absent for folder in ancestors(path) if folder}
        for folder in sorted(folders.difference(self.needed, self.replacements), key=len, reverse=True):
            names = [entry.name for entry in rules.entries(self._worktree.path(folder))]
            if all(f"{folder}/{name}" in self.absent or name == "__pycache__" for name in names):
                self.absent.add(folder)

    def replaced_paths(self) -> set[str]:
        """Return the paths that are replaced or absent, and the folders above them. All else is as in the worktree."""
        paths = self.absent.union(self.replacements)
        return paths.union(*map(ancestors, paths))

    def names(self, folder: str, origin: str) -> set[str]:
        """Return the names in a folder, whose entries come from the folder `origin` if there is one."""
        names = set(self.needed.get(folder, ()))
        if origin:
            names.update(entry.name for entry in rules.entries(origin))
        is_top_of_a_package = not folder or "package.json" in names or "pyproject.toml" in names
        if is_top_of_a_package:
            names.update(name for name in rules.DEPENDENCY_FOLDERS if self._borrowed(os.path.join(folder, name)))
        names.discard(".git")
        return {name for name in names if os.path.join(folder, name) not in self.absent}

    def origin(self, path: str, parent_origin: str) -> str:
        """Return the absolute path of what belongs at `path`, or "" if nothing does."""
        if path in self.replacements:
            return self.replacements[path]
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
