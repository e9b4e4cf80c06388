"""Finding the worktree that holds a path, from the file system alone: most events cannot afford to start git."""

from __future__ import annotations

import os

from msgspec import Struct

TERMS = ".ontoref"


class Worktree(Struct, kw_only=True):
    """One checkout of a repository, and its git folders."""

    root: str
    common: str  # the git folder that linked worktrees share
    private: str  # the one that is this worktree's alone

    def path(self, relative: str) -> str:
        """Return the absolute path for one that is relative to the root."""
        return self.root if relative in ("", ".") else f"{self.root}/{relative}"

    def relative(self, path: str) -> str | None:
        """Return an absolute path relative to the root: "" for the root itself, None if it lies outside."""
        if path == self.root:
            return ""
        if path.startswith(self.root + "/"):
            return path.removeprefix(self.root + "/")
        return None

    @property
    def name(self) -> str:
        """A name that outlasts a move of the folder: "." for the main worktree, "worktrees/NAME" for another."""
        return os.path.relpath(self.private, self.common)

    @property
    def main(self) -> str:
        """The root of the repository's main worktree; this one's own where that cannot be told, as when it is bare."""
        return os.path.dirname(self.common) if os.path.basename(self.common) == ".git" else self.root

    def reflog_size(self) -> int:
        """Return a position in the log of HEAD, from which `commits_since` can read on."""
        try:
            return os.path.getsize(f"{self.private}/logs/HEAD")
        except OSError:
            return 0

    def commits_since(self, position: int) -> list[str]:
        """Return the commits that have been made in this worktree since its log of HEAD had that size."""
        try:
            with open(f"{self.private}/logs/HEAD", "rb") as log:
                log.seek(position)
                lines = log.read().decode(errors="replace").splitlines()
        except OSError:
            return []
        return [line.split(" ")[1] for line in lines if line.partition("\t")[2].startswith("commit")]

    @property
    def has_terms(self) -> bool:
        """Whether the root has a folder of terms."""
        return os.path.isdir(self.path(TERMS))


def at(root: str) -> Worktree | None:
    """Return the worktree whose top folder is `root`, or None if there is none."""
    common = private = f"{root}/.git"
    if not os.path.exists(f"{private}/HEAD"):
        link = _first_line(private)
        if not link.startswith("gitdir: "):
            return None
        private = os.path.join(root, link.removeprefix("gitdir: "))
        common = os.path.join(private, _first_line(f"{private}/commondir"))
        if not os.path.isdir(common):
            return None
    return Worktree(root=root, common=os.path.realpath(common), private=os.path.realpath(private))


def holding(path: str) -> Worktree | None:
    """Return the worktree that an absolute, resolved path lies in.

    A submodule with no terms of its own belongs to its superproject, if that has terms.
    """
    innermost = None
    while path != "/":
        if os.path.lexists(f"{path}/.git") and (found := at(path)):
            if innermost and not os.path.exists(found.path(".gitmodules")):
                break
            if found.has_terms:
                return found
            innermost = innermost or found
        path = os.path.dirname(path)
    return innermost


def _first_line(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.readline(8192).rstrip(b"\r\n"))
    except OSError:
        return ""
