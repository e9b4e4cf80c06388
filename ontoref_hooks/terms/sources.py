"""The files that the terms are read from, and the stamps that will show when one of them has changed."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..base import files
from ..repo.worktree import Worktree
from . import documents
from .model import Fault

_NEAR_MISSES = (".yaml", ".yml", ".jsonc", ".json5", ".tml", ".toml.txt", ".json.txt")
_MAX_CAUSES = 5  # for one file


class TermsReader:
    """Reads the files of one compilation, and collects their faults.

    A path is absolute, or relative to the repository's root. Each file is stamped before it is read, and read once.
    """

    def __init__(self, worktree: Worktree) -> None:
        self.worktree = worktree
        self.stamps: dict[str, str] = {}
        self.faults: list[Fault] = []
        self._bytes: dict[str, bytes] = {}

    def fault(self, path: str, *causes: object) -> None:
        self.faults += (Fault(path=path, cause=str(cause)) for cause in causes[:_MAX_CAUSES])

    def watch(self, path: str) -> bool:
        """Note that the terms depend on a path, and return whether it exists."""
        file = os.path.join(self.worktree.root, path)
        stamp = self.stamps.setdefault(file, files.stamp(file))
        return bool(stamp) or os.path.lexists(file)

    def read(self, path: str) -> bytes:
        """Return a file's bytes, or raise ValueError."""
        file = os.path.join(self.worktree.root, path)
        if file not in self._bytes:
            self.watch(file)
            self._bytes[file] = documents.read(file)
        return self._bytes[file]

    def optional(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if it is missing. One that cannot be read is a fault, and counts as empty."""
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
        """Yield the terms files in a folder, at any depth. If it is `ours`, a near miss such as .yaml is a fault."""
        if not self.watch(folder):
            return
        try:
            entries = sorted(os.scandir(self.worktree.path(folder)), key=lambda entry: entry.name)
        except OSError as error:
            self.fault(folder, f"cannot be listed: {error.strerror}")
            return
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = f"{folder}/{entry.name}"
            # Only the archive may be a link to a folder, so that no link leads round in a circle.
            is_the_archive = entry.name == "archive" and "archive" not in folder.split("/")
            if entry.is_dir(follow_symlinks=is_the_archive):
                yield from self.listing(path, ours=ours)
            elif documents.suffix(path) in documents.SUFFIXES:
                yield path
            elif ours and path.lower().endswith(_NEAR_MISSES):
                self.fault(path, "is not read, since terms end in .toml, .json or .ncl")
