"""The content of a worktree, held as its difference from one commit, so that its size is that of the work in hand.

That commit, the anchor, stays put while HEAD moves. Committing changes no content, and so changes no snapshot.
"""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock, files
from ..base.errors import Problem
from .git import ABSENT, SUBMODULE, Git, TreeEntry
from .worktree import TERMS, Worktree

GONE = "gone"
LARGE = 16 << 20  # bytes; a larger file is known by its size and time
MANY = 1000  # untracked files, past which only those that matter are read
_DRIFT = 1000  # paths between the anchor and HEAD, past which the anchor moves up
_OWN_RECORDS = f"/{TERMS}/runs/"
_EXTENT = ("info/sparse-checkout", "config.worktree", "modules")  # in the git folder


class Snapshot(Struct, kw_only=True):
    anchor: str
    head: str
    taken: int  # just before the tree was read, in nanoseconds
    changes: dict[str, str]  # sorted; the content id, or GONE, of each path that differs from the anchor
    new: list[str]  # those of them that the anchor lacks
    untracked: list[str]
    conflicts: list[str] = []  # left unmerged by git
    extent: str = ""  # changes with how much of the commit is checked out: the sparse patterns, and the submodules

    def differences(self, other: Snapshot) -> list[str]:
        """The paths whose content differs. Both snapshots have the same anchor."""
        return sorted({path for path, _ in self.changes.items() ^ other.changes.items()})

    def comings_and_goings(self, later: Snapshot) -> tuple[set[str], set[str]]:
        """The paths that were added, and those that were deleted, on the way to `later`."""
        anchor_lacks = {*self.new, *later.new}

        def exists(snapshot: Snapshot, path: str) -> bool:
            return snapshot.changes[path] != GONE if path in snapshot.changes else path not in anchor_lacks

        paths = self.differences(later)
        return {p for p in paths if not exists(self, p)}, {p for p in paths if not exists(later, p)}


UntrackedFilter = Callable[[list[str]], list[str]]  # of many untracked paths, those that matter


class Memo(Struct, kw_only=True):
    """What one reading leaves for the next."""

    anchor: str | None = None  # the usual one
    ids: dict[str, list[str]] = {}  # for each path that was read from disk: its stamp and content id
    commits: dict[str, dict[str, list[str]]] = {}  # for each pair of commits: each path's two content ids


class SnapshotReader:
    """Reads a worktree once."""

    def __init__(
        self, worktree: Worktree, deadline: clock.Deadline, kept: Memo, filter_untracked: UntrackedFilter = list
    ) -> None:
        self.filter_untracked = filter_untracked
        self.root, self.git_folder, self.deadline, self.kept = worktree.root, worktree.private, deadline, kept
        self.memo = Memo(anchor=kept.anchor)
        self.pairs: dict[str, tuple[str, str]] = {}  # for each path that may differ: its id in the anchor, and now
        self.untracked: list[str] = []
        self.conflicts: list[str] = []

    def read(self, given: str | None) -> Snapshot:
        """Against the given anchor, or else the usual one. Raises OutOfTime."""
        taken = clock.now_ns()
        try:
            anchor, head = self._repository("", given, self.kept.anchor)
        except BaseException:  # nothing is forgotten, so that a tree too big for one try gets done in several
            self.memo = replace(self.kept, ids=self.kept.ids | self.memo.ids)
            raise
        if given is None:
            self.memo.anchor = anchor
        differing = sorted(p for p, (then, now) in self.pairs.items() if then != now and _OWN_RECORDS not in f"/{p}")
        return Snapshot(
            anchor=anchor,
            head=head,
            taken=taken,
            changes={path: self.pairs[path][1] for path in differing},
            new=[path for path in differing if self.pairs[path][0] == GONE],
            untracked=self.untracked,
            conflicts=self.conflicts,
            extent="".join(files.stamp(f"{self.git_folder}/{name}") for name in _EXTENT),
        )

    def _repository(self, prefix: str, anchor: str | None, usual: str | None = None) -> tuple[str, str]:
        git = Git(f"{self.root}/{prefix}", self.deadline)
        status = git.status()
        if not prefix and len(status.untracked) > MANY:
            status.untracked = self.filter_untracked(status.untracked)
        # Whoever runs Python writes these, so where a project forgets to ignore them they would be anybody's change.
        status.untracked = [path for path in status.untracked if not path.endswith(".pyc")]
        if anchor is None:
            anchor = usual if usual is not None and self._is_near(git, usual, status.head) else status.head
        # Git may store other bytes than a file has (line ends, filters), so one that was read once keeps that id.
        committed = self._between(git, anchor, status.head)
        pairs = {path: (then, self._as_read(prefix + path) or now) for path, (then, now) in committed.items()}
        for path, in_head in (dict.fromkeys(status.untracked, TreeEntry()) | status.dirty).items():
            then = pairs[path][0] if path in pairs else content_id(in_head)
            pairs[path] = then, SUBMODULE if path in status.submodules else self._on_disk(prefix + path, status.head)
        self.untracked += (prefix + path for path in status.untracked)
        self.conflicts += (prefix + path for path in status.conflicts)
        for path, (then, now) in pairs.items():
            if not now.startswith(SUBMODULE) or not self._submodule(prefix + path, then):
                self.pairs[prefix + path] = then, now
        return anchor, status.head

    def _submodule(self, path: str, then: str) -> bool:
        """Read a submodule's files. False if it is not checked out, or lacks the commit to compare them with."""
        if not os.path.lexists(f"{self.root}/{path}/.git"):
            return False
        try:
            self._repository(f"{path}/", then.partition(":")[2] if then.startswith(SUBMODULE) else "")
        except Problem:
            return False
        return True

    def _is_near(self, git: Git, anchor: str, head: str) -> bool:
        try:
            return len(self._between(git, anchor, head)) <= _DRIFT
        except Problem:  # the commit has been pruned
            return False

    def _between(self, git: Git, old: str, new: str) -> dict[str, list[str]]:
        if old == new:
            return {}
        key = f"{old}..{new}"
        known = self.memo.commits.get(key, self.kept.commits.get(key))
        if known is None:
            known = {path: [content_id(then), content_id(now)] for path, (then, now) in git.between(old, new).items()}
        self.memo.commits[key] = known
        return self.memo.commits[key]

    def _as_read(self, path: str) -> str | None:
        """The id of a file that an earlier snapshot read, if nothing has touched it since."""
        known: list[str] | None = self.kept.ids.get(path)
        try:
            if not known or known[0] != files.stamp_of(os.lstat(f"{self.root}/{path}")):
                return None
        except OSError:
            return None
        self.memo.ids[path] = known
        return known[1]

    def _on_disk(self, path: str, head: str) -> str:
        """The file's mode and bytes, named as git names them, so that content which a commit holds is recognised."""
        if known := self._as_read(path):
            return known
        file = f"{self.root}/{path}"
        try:
            status = os.lstat(file)
        except OSError:
            return GONE
        if stat.S_ISDIR(status.st_mode):
            return GONE
        self.deadline.check()
        stamp = files.stamp_of(status)
        settled = files.settled(stamp, clock.now_ns())
        found = _hash(file, status, sha256=len(head) == 64) or f"size-and-time:{status.st_size}:{status.st_mtime_ns}"
        if settled:
            self.memo.ids[path] = [stamp, found]
        return found


def content_id(entry: TreeEntry) -> str:
    return GONE if entry.mode == ABSENT else f"{entry.mode}:{entry.blob}"


def _hash(file: str, status: os.stat_result, sha256: bool) -> str | None:
    try:
        if stat.S_ISLNK(status.st_mode):
            mode, data = "120000", os.fsencode(os.readlink(file))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGE:
            with open(file, "rb") as opened:
                mode, data = "100755" if status.st_mode & stat.S_IXUSR else "100644", opened.read()
        else:
            return None
    except OSError:
        return None
    hasher = hashlib.new("sha256" if sha256 else "sha1", b"blob %d\0" % len(data), usedforsecurity=False)
    hasher.update(data)
    return f"{mode}:{hasher.hexdigest()}"
