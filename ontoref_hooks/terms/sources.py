"""The files that the terms are read from, and the stamps that will show when one of them has changed."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..base import files
from ..repo.worktree import Worktree
from . import documents
from .model import Fault

_NEAR_MISSES = (".yaml", ".yml", ".jsonc", ".json5", ".tml", ".toml.txt", ".json.txt")
_MOST_CAUSES = 5  # for one file


class Sources:
    """A path is absolute, or relative to the repository's root. Each is stamped before it is read, and read once."""

    def __init__(self, worktree: Worktree) -> None:
        self.worktree = worktree
        self.stamps: dict[str, str] = {}
        self.faults: list[Fault] = []
        self._bytes: dict[str, bytes] = {}

    def fault(self, path: str, *causes: object) -> None:
        self.faults += (Fault(path=path, cause=str(cause)) for cause in causes[:_MOST_CAUSES])

    def watch(self, path: str) -> bool:
        """Note that the terms depend on a path, and say whether it is there."""
        file = os.path.join(self.worktree.root, path)
        return bool(self.stamps.setdefault(file, files.stamp(file))) or os.path.lexists(file)

    def read(self, path: str) -> bytes:
        """Raises ValueError."""
        file = os.path.join(self.worktree.root, path)
        if file not in self._bytes:
            self.watch(file)
            self._bytes[file] = documents.read(file)
        return self._bytes[file]

    def optional(self, path: str) -> bytes | None:
        """None if there is no such file. One that cannot be read is a fault, and counts as empty."""
        # While a file is not there, its folder's stamp will show it coming, and many files share a folder.
        self.watch(os.path.dirname(path))
        if not os.path.lexists(self.worktree.path(path)):
            return None
        try:
            return self.read(path)
        except ValueError as error:
            self.fault(path, error)
            return self._bytes.setdefault(self.worktree.path(path), b"")

    def listing(self, folder: str, *, ours: bool = True) -> Iterator[str]:
        """The terms files in a folder, at any depth. In one that is `ours`, a file that looks like one is a fault."""
        if not self.watch(folder):
            return
        try:
            entries = sorted(os.scandir(self.worktree.path(folder)), key=lambda entry: entry.name)
        except OSError as error:
            self.fault(folder, f"cannot be listed: {error.strerror}")
            return
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            path = f"{folder}/{entry.name}"
            # Only the archive may be a link to a folder, so that no link leads round in a circle.
            if entry.is_dir(follow_symlinks=entry.name == "archive" and "archive" not in folder.split("/")):
                yield from self.listing(path, ours=ours)
            elif documents.suffix(path) in documents.SUFFIXES:
                yield path
            elif ours and path.lower().endswith(_NEAR_MISSES):
                self.fault(path, "is not read, since terms end in .toml, .json or .ncl")
