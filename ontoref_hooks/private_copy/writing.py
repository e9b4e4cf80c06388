"""Writing the copy's files, with modification times that no build cache can mistake for earlier ones."""

from __future__ import annotations

import io
import os
import shutil
import stat
from typing import BinaryIO

from ..base import clock, files
from ..repo.worktree import Worktree
from . import storage
from .ledger import Ledger
from .relocation import Relocation
from .rules import Rules

_CHUNK = 1 << 20  # bytes
_MAX_RELOCATED = 1 << 20  # bytes; paths are not replaced in a larger file
_TIME_STEP_NS = 1000


def status_of(path: str) -> os.stat_result | None:
    """Return the status of a file or link, or None if it is missing or cannot be reached."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


class ModificationTimes:
    """Hands out modification times.

    Python's bytecode and mypy's cache take a file for unchanged if it has the same size and the same whole second.
    So the ledger remembers both for each recent version of a file, and a new version never repeats them.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._used = ledger.versions
        this_second = int(clock.now())
        for path, versions in list(self._used.items()):
            latest_second = max(second for second, _ in versions)
            if latest_second < this_second:  # No new version can repeat these any more.
                del self._used[path]

    def now(self) -> int:
        """Return the present time, or just after the latest that a file was given, which may lie a little ahead."""
        return max(self._ledger.latest_time + _TIME_STEP_NS, clock.now_ns())

    def retire(self, path: str, version: os.stat_result) -> None:
        """Remember a version that is about to be overwritten or deleted."""
        self._used.setdefault(path, []).append((version.st_mtime_ns // files.SECOND_NS, version.st_size))

    def distinct(self, path: str, time_ns: int, size: int) -> int:
        """Return `time_ns`, or the start of the next second at which the file never had this size."""
        second = time_ns // files.SECOND_NS
        while (second, size) in self._used.get(path, ()):
            second += 1
        if second >= int(clock.now()):
            self._used.setdefault(path, []).append((second, size))
        time_ns = max(time_ns, second * files.SECOND_NS)
        self._ledger.latest_time = max(self._ledger.latest_time, time_ns)
        return time_ns


class Writer:
    """Writes the files of one update: the user's from the oldest to the newest, and then the replacements.

    In that order, `make` finds the same files out of date as it would in the user's tree.
    """

    def __init__(self, worktree: Worktree, root: str, ledger: Ledger, rules: Rules) -> None:
        self._worktree = worktree
        self._root = root
        self._rules = rules
        self._ledger = ledger
        self._times = ModificationTimes(ledger)
        self._written: dict[str, int] = {}  # The time that each of the user's files was given.
        self._to_copy = Relocation({worktree.root: root, root: root})
        # Dependencies that a linked worktree borrows were installed for the main checkout's code.
        self._dependencies_to_copy = Relocation({worktree.main: root, worktree.root: root, root: root})

    def delete(self, path: str) -> None:
        if status := status_of(f"{self._root}/{path}"):
            self._times.retire(path, status)
            storage.delete(f"{self._root}/{path}")

    def copy_link(self, path: str, origin: str, *, is_generated: bool) -> None:
        to_copy = self._dependencies_to_copy if is_generated else self._to_copy
        folder = self._worktree.path(os.path.dirname(path))
        if is_generated:
            folder = os.path.dirname(origin)
        target = to_copy.link_target(os.readlink(origin), path, folder)
        if not os.path.islink(f"{self._root}/{path}"):
            self.delete(path)
        put_link(f"{self._root}/{path}", target)

    def copy_file(
        self, path: str, origin: str, status: os.stat_result, *, is_generated: bool, undoes_a_run: bool
    ) -> None:
        """Copy one of the user's files. It `is_generated` if it lies among dependencies or in an ignored folder."""
        try:
            source = self._open(path, origin, status, is_generated)
        except (FileNotFoundError, PermissionError):  # A check in the user's tree could not read it either.
            self.delete(path)
            return
        with source:
            if self._is_current(path, source, _mode_of(status)):
                return
            time_ns = self._times.now()
            # The first copy keeps the user's times, so that a build tool judges both trees alike. An output that a run
            # has rebuilt keeps its time too: the user's was out of date, and must still look so when it is put back.
            if not self._ledger.was_complete or (undoes_a_run and self._rules.is_ignored(path)):
                time_ns = min(time_ns, status.st_mtime_ns)
            self._written[path] = self._rewrite(path, source, _mode_of(status), time_ns)

    def copy_replacement(self, path: str, origin: str, status: os.stat_result) -> None:
        mode = _mode_of_replacement(_mode_of(status), self._worktree.path(path))
        with self._open(path, origin, status, is_generated=False) as source:
            if not self._is_current(path, source, mode) or self._has_newer_outputs(path):
                self._rewrite(path, source, mode, self._times.now())

    def _has_newer_outputs(self, path: str) -> bool:
        """Return whether this update has copied an ignored file that is not older than the replacement at `path`.

        That may be an output built from the user's version, which `make` would take for built from the replacement.
        """
        modified = os.lstat(f"{self._root}/{path}").st_mtime_ns
        return any(time_ns >= modified and self._rules.is_ignored(other) for other, time_ns in self._written.items())

    def _open(self, path: str, origin: str, status: os.stat_result, is_generated: bool) -> BinaryIO:
        """Open a file's bytes. In text that git does not keep, the project's path becomes the copy's."""
        if status.st_size > _MAX_RELOCATED:
            return open(origin, "rb")
        with open(origin, "rb", buffering=0) as file:
            data = file.readall()
        to_copy = self._dependencies_to_copy if is_generated else self._to_copy
        names_project = to_copy.is_named_in(data) and b"\0" not in data
        if names_project and (is_generated or self._rules.is_ignored(path)):
            data = os.fsencode(to_copy.text(os.fsdecode(data)))
        return io.BytesIO(data)

    def _is_current(self, path: str, source: BinaryIO, mode: int) -> bool:
        present = status_of(f"{self._root}/{path}")
        return present is not None and _already_holds(f"{self._root}/{path}", present, source, mode)

    def _rewrite(self, path: str, source: BinaryIO, mode: int, time_ns: int) -> int:
        self.delete(path)
        time_ns = self._times.distinct(path, time_ns, source.seek(0, os.SEEK_END))
        _create(f"{self._root}/{path}", source, mode, time_ns)
        return time_ns


def put_link(path: str, target: str) -> None:
    if os.path.islink(path) and os.readlink(path) == target:
        return
    storage.delete(path)
    os.symlink(target, path)


def put_folder(path: str) -> bool:
    """Make sure that a real, writable folder is at `path`. Return whether it had to be created."""
    status = status_of(path)
    if status and stat.S_ISDIR(status.st_mode):
        if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(path, status.st_mode | stat.S_IRWXU)
        return False
    files.remove(path)
    os.mkdir(path)
    return True


def _already_holds(path: str, present: os.stat_result, source: BinaryIO, mode: int) -> bool:
    """Return whether the file at `path` has this mode and the bytes of `source` already."""
    size = source.seek(0, os.SEEK_END)
    if present.st_mode != stat.S_IFREG | mode or present.st_size != size or present.st_nlink > 1:
        return False
    source.seek(0)
    with open(path, "rb") as file:
        while chunk := source.read(_CHUNK):
            if file.read(_CHUNK) != chunk:
                return False
    return True


def _create(path: str, source: BinaryIO, mode: int, time_ns: int) -> None:
    """Write a file that does not exist. An old one is never written into, as it could be a link to the user's."""
    source.seek(0)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(descriptor, "wb") as file:
        shutil.copyfileobj(source, file, _CHUNK)
        file.flush()
        os.fchmod(descriptor, mode)
        os.utime(descriptor, ns=(time_ns, time_ns))


def _mode_of_replacement(mode: int, in_worktree: str) -> int:
    """Return the permissions of the user's file, with the executable bit of its replacement."""
    status = status_of(in_worktree)
    permissions = mode | stat.S_IWUSR
    if status and stat.S_ISREG(status.st_mode):
        permissions = _mode_of(status)
    if not mode & stat.S_IXUSR:
        return permissions & ~0o111
    if permissions & stat.S_IXUSR:
        return permissions
    executable_by_readers = (permissions & 0o444) >> 2
    return permissions | executable_by_readers


def _mode_of(status: os.stat_result) -> int:
    return status.st_mode & 0o777 | stat.S_IRUSR
