"""Small facts about files, and replacing a file in one step.

A file's *stamp* is its change time, modification time, size and inode, joined by colons.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping

SECOND_NS = 10**9
TICK_NS = 10**7  # the kernel stamps files from a clock that can lag this far


def stamp_of(status: os.stat_result) -> str:
    """Return the stamp of a file whose status has been read already."""
    return f"{status.st_ctime_ns}:{status.st_mtime_ns}:{status.st_size}:{status.st_ino}"


def stamp(path: str) -> str:
    """Return text that changes whenever a file, or a folder's list of names, does; "" if there is no such path."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


def unchanged(stamps: Mapping[str, str | None]) -> bool:
    """Tell whether each of some paths still has the given stamp."""
    return all(stamp(path) == known for path, known in stamps.items())


def time_uncertainty(time_ns: int) -> int:
    """Return how many nanoseconds after a file's recorded time the write may really have happened.

    A time with no fraction suggests a file system that keeps only whole seconds, or even only every second one.
    """
    return TICK_NS if time_ns % SECOND_NS else 2 * SECOND_NS


def settled(stamp: str, read_at: int) -> bool:
    """Tell whether any write after `read_at` is sure to change the stamp, which may then stand for the content."""
    changed = int(stamp.partition(":")[0] or 0)
    return changed + time_uncertainty(changed) < read_at


def changed_at(path: str) -> int:
    """Return the change time of a path or, if it is gone, of the nearest folder that held it."""
    while True:
        try:
            return os.lstat(path).st_ctime_ns
        except OSError:
            path = os.path.dirname(path)


def under(path: str, folder: str) -> bool:
    """Tell whether `path` is `folder` or lies in it. Both are absolute, or both relative with "" for the top."""
    return not folder or path == folder or path.startswith(folder + "/")


def user_state(*names: str) -> str:
    """Return a path in the user's own state folder, or "" if there is no such folder."""
    for home in (os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state")):
        if os.path.isabs(home):  # A relative one would lie in the agent's tree.
            return os.path.join(home, "ontoref-hooks", *names)
    return ""


def write(path: str, data: bytes, mode: int = 0o666, *, durably: bool = True) -> None:
    """Replace a file in one step. A symlink stays one, and an existing file keeps its permissions."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = f"{os.path.dirname(path)}/.{os.urandom(6).hex()}.tmp"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if os.path.exists(path):
                os.chmod(temporary, os.stat(path).st_mode & 0o7777)
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        remove(temporary)


def remove(path: str) -> None:
    """Delete a file, if it exists."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(path)
