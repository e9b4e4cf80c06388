"""The content of a worktree, held as its difference from one commit, so that only changed files take room.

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
from .git import ABSENT, SUBMODULE, Git, GitStatus, TreeEntry
from .worktree import TERMS, Worktree

GONE = "gone"
LARGE = 16 << 20  # bytes; a larger file is known by its size and time
MANY = 1000  # untracked files, past which only those that matter are read
_MAX_DRIFT = 1000  # paths between the anchor and HEAD, past which the anchor moves to HEAD
_SHA256_DIGITS = 64
_OWN_RECORDS = f"/{TERMS}/runs/"  # Changes to files in this folder are left out of a snapshot.
_EXTENT_FILES = ("info/sparse-checkout", "config.worktree", "modules")  # in the git folder


class Snapshot(Struct, kw_only=True):
    """The content of a worktree at one moment."""

    anchor: str
    head: str
    taken: int  # just before the tree was read, in nanoseconds
    changes: dict[str, str]  # sorted; the content id, or GONE, of each path that differs from the anchor
    new: list[str]  # those of them that the anchor lacks
    untracked: list[str]
    conflicts: list[str] = []  # left unmerged by git
    extent: str = ""  # changes with how much of the commit is checked out: the sparse patterns, and the submodules

    def differences(self, other: Snapshot) -> list[str]:
        """Return the paths whose content differs in another snapshot, which has the same anchor."""
        return sorted({path for path, _ in self.changes.items() ^ other.changes.items()})


UntrackedFilter = Callable[[list[str]], list[str]]  # given many untracked paths, returns those that matter


class Memo(Struct, kw_only=True):
    """What one reading of a worktree keeps, so that the next can do less."""

    anchor: str | None = None  # for a reading that is given none
    ids: dict[str, list[str]] = {}  # for each path that was read from disk: its stamp and content id
    commits: dict[str, dict[str, list[str]]] = {}  # for each pair of commits: each path's two content ids


class SnapshotReader:
    """Reads a worktree once. Afterwards, `memo` holds what should be kept for the next reading."""

    def __init__(
        self, worktree: Worktree, deadline: clock.Deadline, previous: Memo, filter_untracked: UntrackedFilter = list
    ) -> None:
        self.memo = Memo(anchor=previous.anchor)
        self._root = worktree.root
        self._git_folder = worktree.private
        self._deadline = deadline
        self._previous = previous
        self._filter_untracked = filter_untracked
        self._contents: dict[str, tuple[str, str]] = {}  # for each path that may differ: its id in the anchor, and now
        self._untracked: list[str] = []
        self._conflicts: list[str] = []

    def read(self, given_anchor: str | None) -> Snapshot:
        """Return a snapshot against the given anchor, or else against the memo's. Raises OutOfTime."""
        taken = clock.now_ns()
        try:
            anchor, head = self._read_repository("", given_anchor, self._previous.anchor)
        except BaseException:
            # The ids that were read are kept, so that a tree too big for one try gets done in several.
            self.memo = replace(self._previous, ids=self._previous.ids | self.memo.ids)
            raise
        if given_anchor is None:
            self.memo.anchor = anchor
        differing = sorted(
            path for path, (then, now) in self._contents.items() if then != now and _OWN_RECORDS not in f"/{path}"
        )
        return Snapshot(
            anchor=anchor,
            head=head,
            taken=taken,
            changes={path: self._contents[path][1] for path in differing},
            new=[path for path in differing if self._contents[path][0] == GONE],
            untracked=self._untracked,
            conflicts=self._conflicts,
            extent="".join(files.stamp(f"{self._git_folder}/{name}") for name in _EXTENT_FILES),
        )

    def _read_repository(self, prefix: str, anchor: str | None, last_anchor: str | None = None) -> tuple[str, str]:
        """Read the worktree, or the submodule at `prefix`. Return the anchor that was used, and HEAD."""
        git = Git(f"{self._root}/{prefix}", self._deadline)
        status = git.status()
        if not prefix and len(status.untracked) > MANY:
            status.untracked = self._filter_untracked(status.untracked)
        # Any run of Python writes these. In a project that forgets to ignore them, they would count as somebody's edit.
        status.untracked = [path for path in status.untracked if not path.endswith(".pyc")]
        if anchor is None:
            anchor = self._choose_anchor(git, last_anchor, status.head)
        contents = self._contents_then_and_now(git, prefix, anchor, status)
        self._untracked += (prefix + path for path in status.untracked)
        self._conflicts += (prefix + path for path in status.conflicts)
        for path, (then, now) in contents.items():
            if now.startswith(SUBMODULE) and self._read_submodule(prefix + path, then):
                continue  # Its files stand for it.
            self._contents[prefix + path] = then, now
        return anchor, status.head

    def _contents_then_and_now(
        self, git: Git, prefix: str, anchor: str, status: GitStatus
    ) -> dict[str, tuple[str, str]]:
        """Return the content id in the anchor, and the present one, of each path that may differ."""
        contents = {}
        for path, (then, in_head) in self._between(git, anchor, status.head).items():
            # Git may store other bytes than a file has (line ends, filters), so one that was read once keeps that id.
            contents[path] = then, self._remembered_id(prefix + path) or in_head
        uncommitted = dict.fromkeys(status.untracked, TreeEntry()) | status.dirty
        for path, entry in uncommitted.items():
            then = contents[path][0] if path in contents else content_id(entry)
            if path in status.submodules:
                contents[path] = then, SUBMODULE
            else:
                contents[path] = then, self._id_on_disk(prefix + path, status.head)
        return contents

    def _read_submodule(self, path: str, then: str) -> bool:
        """Read a submodule's files. Return False if it is not checked out, or lacks the commit to compare them with."""
        if not os.path.lexists(f"{self._root}/{path}/.git"):
            return False
        anchor = then.partition(":")[2] if then.startswith(SUBMODULE) else ""
        try:
            self._read_repository(f"{path}/", anchor)
        except Problem:
            return False
        return True

    def _choose_anchor(self, git: Git, last_anchor: str | None, head: str) -> str:
        """Keep the last anchor while HEAD is near it, and otherwise move it to HEAD."""
        if last_anchor is None:
            return head
        try:
            if len(self._between(git, last_anchor, head)) <= _MAX_DRIFT:
                return last_anchor
        except Problem:  # the commit has been pruned
            pass
        return head

    def _between(self, git: Git, old: str, new: str) -> dict[str, list[str]]:
        """Return the two content ids of each path that differs between two commits, and remember them."""
        if old == new:
            return {}
        key = f"{old}..{new}"
        known = self.memo.commits.get(key, self._previous.commits.get(key))
        if known is None:
            known = {path: [content_id(then), content_id(now)] for path, (then, now) in git.between(old, new).items()}
        self.memo.commits[key] = known
        return self.memo.commits[key]

    def _remembered_id(self, path: str) -> str | None:
        """Return the id of a file that an earlier snapshot read, if nothing has touched it since."""
        known: list[str] | None = self._previous.ids.get(path)
        try:
            if not known or known[0] != files.stamp_of(os.lstat(f"{self._root}/{path}")):
                return None
        except OSError:
            return None
        self.memo.ids[path] = known
        return known[1]

    def _id_on_disk(self, path: str, head: str) -> str:
        """Return a file's content id, computed as git would, so that committed content is recognised."""
        if known := self._remembered_id(path):
            return known
        file = f"{self._root}/{path}"
        try:
            status = os.lstat(file)
        except OSError:
            return GONE
        if stat.S_ISDIR(status.st_mode):
            return GONE
        self._deadline.check()
        stamp = files.stamp_of(status)
        settled = files.settled(stamp, clock.now_ns())
        found = _hash(file, status, sha256=len(head) == _SHA256_DIGITS)
        if found is None:
            found = f"size-and-time:{status.st_size}:{status.st_mtime_ns}"
        if settled:
            self.memo.ids[path] = [stamp, found]
        return found


def content_id(entry: TreeEntry) -> str:
    """Return "MODE:BLOB" for an entry of a commit, or GONE if the commit lacks the path."""
    return GONE if entry.mode == ABSENT else f"{entry.mode}:{entry.blob}"


def _hash(file: str, status: os.stat_result, sha256: bool) -> str | None:
    """Return the content id of a link or a regular file, or None if it is neither, too large or unreadable."""
    try:
        if stat.S_ISLNK(status.st_mode):
            mode = "120000"
            data = os.fsencode(os.readlink(file))
        elif stat.S_ISREG(status.st_mode) and status.st_size <= LARGE:
            mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
            with open(file, "rb") as opened:
                data = opened.read()
        else:
            return None
    except OSError:
        return None
    hasher = hashlib.new("sha256" if sha256 else "sha1", b"blob %d\0" % len(data), usedforsecurity=False)
    hasher.update(data)
    return f"{mode}:{hasher.hexdigest()}"
