"""Keeping the user's files safe from the checks that `init` tries.

Nothing is deleted, only set aside: a change that looks like a check's may be a person's. The files are listed before
any check runs, so that one which rewrites .gitignore cannot make a file of the user's look new.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock, files
from ..base.errors import Problem
from ..repo.git import Git
from ..workspace import Workspace

_GRACE = 30.0  # seconds that Ctrl-C leaves for this, since a check that is cut off may have written too
_MOST_IGNORED = 20_000  # files that are watched, the nearest to the root first
_ROOM = 256 << 20  # bytes of copies
_CACHES = {".git", "node_modules", "__pycache__", ".gradle", ".hypothesis"}
_MARKS = {".git", "CACHEDIR.TAG", "pyvenv.cfg"}  # of another checkout, a cache or a virtual environment


class Kept(Struct, frozen=True):
    status: os.stat_result | None  # None: there is no such file
    ignored: bool
    committed: bool = False  # git has its content
    copy: str = ""


class Harm(Struct, frozen=True):
    """A file that changed. An ignored one may be a running program's, so it is `left`, and its copy is set aside."""

    path: str
    ignored: bool
    outcome: Literal["undone", "left", "lost"]


class Safe:
    """`scratch` is a private folder for the copies."""

    def __init__(self, space: Workspace, scratch: str) -> None:
        self._space, self._scratch, self._root = space, scratch, space.worktree.root
        self._kept: dict[str, Kept] = {}
        self._began = clock.now_ns()
        self.aside = f"{space.store.folder}/set-aside/{self._began:x}"

    def keep(self) -> None:
        """Note every file, and copy those that git could not bring back, as far as there is room."""
        git, room = self._space.git, _ROOM
        listed = set(git.paths())
        committed = listed - {*self._space.snapshot(git.head()).changes, *git.unwatched(())}
        found = {path: status for path in (*listed, *_ignored(self._root, listed)) if (status := self._status(path))}
        for path in sorted(found, key=lambda path: (path not in listed, found[path].st_size)):
            kept = Kept(found[path], ignored=path not in listed, committed=path in committed)
            if not kept.committed and found[path].st_size <= room:
                room -= found[path].st_size
                with suppress(OSError):
                    copy = shutil.copy2(self._file(path), f"{self._scratch}/{len(self._kept)}", follow_symlinks=False)
                    kept = replace(kept, copy=copy)
            self._kept[path] = kept

    def restore(self) -> list[Harm]:
        """Put back what has changed since `keep`, or since the last call."""
        harms = []
        for path, kept in sorted(self._kept.items()):
            if kept.status and _stamp(self._status(path)) != _stamp(kept.status):
                if outcome := self._restore(path, kept, kept.status.st_mode):
                    harms.append(Harm(path, kept.ignored, outcome))
                self._kept[path] = replace(kept, status=self._status(path) if outcome in (None, "undone") else None)
        return harms

    def clear_litter(self) -> list[str]:
        """Set aside the files that have come since, and that git does not ignore."""
        new = [path for path in self._git(self._root).paths() if path not in self._kept]
        litter = [path for path in new if (now := self._status(path)) and now.st_ctime_ns > self._began - files.TICK_NS]
        for path in litter:
            self._set_aside(self._file(path), path)
            with suppress(OSError):  # the folder holds more
                os.removedirs(os.path.dirname(self._file(path)))
        return litter

    def _restore(self, path: str, kept: Kept, mode: int) -> Literal["undone", "left", "lost"] | None:
        """None if the file was only touched."""
        file, now = self._file(path), self._status(path)
        try:
            if not kept.copy and not kept.committed:
                return "lost"
            before = _content(kept.copy) if kept.copy else self._committed(file)
            if (
                now
                and now.st_mode == mode
                and os.access(file, os.R_OK, follow_symlinks=False)
                and _content(file) == before
            ):
                return None
            if now and kept.ignored:
                self._set_aside(kept.copy, path)
                return "left"
            if os.path.lexists(file):
                self._set_aside(file, path)
            os.makedirs(os.path.dirname(file), exist_ok=True)
            if stat.S_ISLNK(mode):
                os.symlink(before, file)
            else:
                files.write(file, before, 0o600)
                os.chmod(file, stat.S_IMODE(mode))
                if kept.ignored:  # it may be a build's output, which must not look newer than its source
                    shutil.copystat(kept.copy, file)
        except (OSError, Problem):
            if kept.copy and os.path.lexists(kept.copy):
                self._set_aside(kept.copy, path)
                return "left"
            return "lost"
        return "undone"

    def _committed(self, file: str) -> bytes:
        root = os.path.dirname(file)
        while not os.path.lexists(f"{root}/.git"):  # it may lie in a submodule
            root = os.path.dirname(root)
        return self._git(root).committed(os.path.relpath(file, root))

    def _set_aside(self, file: str, path: str) -> None:
        target = f"{self.aside}/{path}"
        while os.path.lexists(target):
            target += "~"
        os.makedirs(self._space.store.folder, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.move(file, target)

    def _git(self, root: str) -> Git:
        return Git(root, clock.Deadline(grace=_GRACE))

    def _file(self, path: str) -> str:
        return self._space.worktree.path(path)

    def _status(self, path: str) -> os.stat_result | None:
        try:
            status = os.lstat(self._file(path))
        except OSError:
            return None
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        return status if is_file else None


def _stamp(status: os.stat_result | None) -> str:
    return files.stamp_of(status) if status else ""


def _content(file: str) -> bytes:
    return os.fsencode(os.readlink(file)) if os.path.islink(file) else Path(file).read_bytes()


def _ignored(root: str, listed: set[str]) -> Iterator[str]:
    folders, count = [""], 0
    for folder in folders:
        try:
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(f"{root}/{folder}")}
        except OSError:
            continue
        for name, is_folder in entries.items() if not folder or _MARKS.isdisjoint(entries) else ():
            if is_folder and name not in _CACHES:
                folders.append(f"{folder}{name}/")
            elif not is_folder and folder + name not in listed and (count := count + 1) <= _MOST_IGNORED:
                yield folder + name
        if count > _MOST_IGNORED:
            return
