"""Finding which files of a tree were touched since they were last seen, at the speed of `git status`.

Python compares the stamps of recently seen files itself. Once there are many, their stamps move into a file in
the format of git's index, and `git diff-files` compares those. That index describes no content and belongs to no
project, so neither the user's settings nor a check's git commands can hide a change from it.
"""

from __future__ import annotations

import hashlib
import os
import stat
import struct

from ..base import clock, files
from ..repo.git import Git

MANY = 1000  # Python compares this many stamps in about the time that it takes to start git.
UNSURE = "unsure"  # This matches no file, so the file is looked at again.
_FORGOTTEN = "forgotten"  # This overrules the index's entry for a file that no longer matters.
_EMPTY_BLOB = bytes.fromhex("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")
_HEADER = struct.Struct(">4sII")
# Change time and modification time (seconds, nanoseconds), device, inode, mode, user, group, size, blob, name length.
_ENTRY = struct.Struct(">10I20sH")
_SETTINGS = ("fsmonitor=", "trustctime=true", "checkStat=default", "fileMode=true", "symlinks=true", "ignoreCase=false")


def stamp(path: str) -> str:
    """Return text that changes whenever the file or link does, or "" if there is none."""
    try:
        return files.stamp_of(os.lstat(path))
    except OSError:
        return ""


def reliable_stamp(status: os.stat_result) -> str:
    """Return the stamp of a status that was just read, or UNSURE if a write right now might leave it the same."""
    found = files.stamp_of(status)
    if files.settled(found, clock.now_ns()):
        return found
    return UNSURE


def stamp_after_writing(folder: str) -> str:
    """Return a reliable stamp for a folder of the copy that was just written in. This may set the folder's times."""
    if reliable_stamp(os.lstat(folder)) == UNSURE:
        # The kernel's clock for files moves in coarse steps, so it will not come up with this exact time again.
        exactly_now = clock.now_ns() | 1
        os.utime(folder, ns=(exactly_now, exactly_now))
        if os.lstat(folder).st_mtime_ns != exactly_now:
            return UNSURE
    return stamp(folder)


class Stamps:
    """The stamps of one tree's files. A path is relative to the tree, or absolute if the file lies elsewhere.

    The `recent` stamps belong to the ledger, and are changed in place. The older ones are in the index in `git_folder`.
    """

    def __init__(self, tree: str, git_folder: str, recent: dict[str, str]) -> None:
        self._tree = tree
        self._git_folder = git_folder
        self._index = f"{git_folder}/index"
        self._recent = recent

    def note(self, path: str, noted: str) -> None:
        self._recent[path] = noted

    def forget(self, path: str) -> None:
        if self.has_index():
            self._recent[path] = _FORGOTTEN
        else:
            self._recent.pop(path, None)

    def has_index(self) -> bool:
        return os.path.exists(self._index)

    def touched(self, deadline: clock.Deadline) -> set[str]:
        """Return the paths that have changed or gone since they were noted."""
        found = set()
        for path, noted in self._recent.items():
            if noted != _FORGOTTEN and stamp(self._absolute(path)) != noted:
                found.add(path)
        if self.has_index():
            found.update(path for path in self._ask_git(deadline) if path not in self._recent)
        return found

    def _absolute(self, path: str) -> str:
        if path.startswith("/"):
            return path
        return f"{self._tree}/{path}"

    def _ask_git(self, deadline: clock.Deadline) -> list[str]:
        options = [f"--git-dir={self._git_folder}", f"--work-tree={self._tree}"]
        for setting in _SETTINGS:
            options += ["-c", f"core.{setting}"]
        answer = Git(self._tree, deadline).ask(*options, "diff-files", "--name-only", "--no-renames", "-z")
        return answer.split("\0")[:-1]

    def compact(self, deadline: clock.Deadline) -> None:
        """Move the recent stamps into the index, if there are many. What does not fit in the time stays recent."""
        if len(self._recent) < MANY:
            return
        # Git compares whole seconds, so it could miss a second write to a file that was written just now.
        old_enough = clock.now_ns() - 2 * files.SECOND_NS
        movable = [path for path, noted in self._recent.items() if _can_move_to_index(path, noted, old_enough)]
        if len(movable) < MANY:
            return
        entries = self._read_index()
        moved = []
        for path in movable:
            if not deadline.left():
                break
            name = os.fsencode(path)
            if self._recent[path] == _FORGOTTEN:
                entries.pop(name, None)
                moved.append(path)
            elif status := self._status_as_noted(path):
                entries[name] = _entry(name, status)
                moved.append(path)
        self._write_index(entries)
        for path in moved:
            del self._recent[path]

    def _status_as_noted(self, path: str) -> os.stat_result | None:
        try:
            status = os.lstat(self._absolute(path))
        except OSError:
            return None
        if stat.S_ISDIR(status.st_mode) or files.stamp_of(status) != self._recent[path]:
            return None
        return status

    def _read_index(self) -> dict[bytes, bytes]:
        if not self.has_index():
            return {}
        with open(self._index, "rb") as file:
            data = file.read()
        entries = {}
        start = _HEADER.size
        _, _, count = _HEADER.unpack_from(data)
        for _ in range(count):
            name_start = start + _ENTRY.size
            name = data[name_start : data.index(b"\0", name_start)]
            end = start + _entry_size(name)
            entries[name] = data[start:end]
            start = end
        return entries

    def _write_index(self, entries: dict[bytes, bytes]) -> None:
        for folder in ("objects", "refs"):
            os.makedirs(f"{self._git_folder}/{folder}", exist_ok=True)
        files.write(f"{self._git_folder}/HEAD", b"ref: refs/heads/none\n", durably=False)
        data = _HEADER.pack(b"DIRC", 2, len(entries)) + b"".join(entries[name] for name in sorted(entries))
        files.write(self._index, data + hashlib.sha1(data, usedforsecurity=False).digest(), durably=False)


def _can_move_to_index(path: str, noted: str, old_enough: int) -> bool:
    if noted == _FORGOTTEN:
        return True
    if path.startswith("/") or noted in ("", UNSURE):
        return False
    modified = int(noted.split(":")[1])
    return modified < old_enough


def _entry_size(name: bytes) -> int:
    """Return the size of an index entry, which ends in one to eight zero bytes."""
    return (_ENTRY.size + len(name) + 8) // 8 * 8


def _entry(name: bytes, status: os.stat_result) -> bytes:
    """Return a file's entry in version 2 of the index format, as gitformat-index(5) describes it."""
    if stat.S_ISLNK(status.st_mode):
        mode = 0o120000
    elif status.st_mode & stat.S_IXUSR:
        mode = 0o100755
    else:
        mode = 0o100644
    times = (*divmod(status.st_ctime_ns, files.SECOND_NS), *divmod(status.st_mtime_ns, files.SECOND_NS))
    numbers = (*times, status.st_dev, status.st_ino, mode, status.st_uid, status.st_gid, status.st_size)
    fields = _ENTRY.pack(*(number & 0xFFFFFFFF for number in numbers), _EMPTY_BLOB, min(len(name), 0xFFF))
    return (fields + name).ljust(_entry_size(name), b"\0")
