"""Writing one file of the copy, with a modification time that no build cache can mistake for an earlier one."""

from __future__ import annotations

import os
import shutil
import stat
from typing import BinaryIO

from ..base import clock, files
from . import storage

CHUNK = 1 << 20


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None


class Times:
    """Hands out modification times.

    Python's bytecode and mypy's cache take a file for unchanged if it has the same size and the same whole second.
    So `used` remembers both for each recent version of a file, and a new version never repeats them.
    """

    def __init__(self, used: dict[str, list[tuple[int, int]]]) -> None:
        self._used = used
        self._latest = 0
        this_second = int(clock.now())
        for path, versions in list(used.items()):
            if max(versions)[0] < this_second:
                del used[path]

    def now(self) -> int:
        """Return the present time, later than any that was returned before."""
        self._latest = max(self._latest + 1000, clock.now_ns())
        return self._latest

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
        return max(time_ns, second * files.SECOND_NS)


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


def holds(path: str, present: os.stat_result, source: BinaryIO, mode: int) -> bool:
    """Return whether the file at `path` has this mode and the bytes of `source` already."""
    size = source.seek(0, os.SEEK_END)
    if present.st_mode != stat.S_IFREG | mode or present.st_size != size or present.st_nlink > 1:
        return False
    source.seek(0)
    with open(path, "rb") as file:
        while chunk := source.read(CHUNK):
            if file.read(CHUNK) != chunk:
                return False
    return True


def create(path: str, source: BinaryIO, mode: int, time_ns: int) -> os.stat_result:
    """Write a file that does not exist. An old one is never written into, as it could be a link to the user's."""
    source.seek(0)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(descriptor, "wb") as file:
        shutil.copyfileobj(source, file, CHUNK)
        file.flush()
        os.fchmod(descriptor, mode)
        os.utime(descriptor, ns=(time_ns, time_ns))
        return os.fstat(descriptor)
