"""Small facts about files, and writing one so that a reader sees the old bytes or the new."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping

SECOND_NS = 10**9
TICK_NS = 10**7  # the kernel stamps files from a clock that can lag this far


def stamp_of(status: os.stat_result) -> str:
    return f"{status.st_ctime_ns}:{status.st_mtime_ns}:{status.st_size}:{status.st_ino}"


def stamp(path: str) -> str:
    """Text that changes whenever the file, or a folder's list of names, does. Empty if there is no such path."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


def unchanged(stamps: Mapping[str, str | None]) -> bool:
    return all(stamp(path) == known for path, known in stamps.items())


def blur(time_ns: int) -> int:
    """How much later than a file's time the write may have been. Some file systems keep whole seconds."""
    return TICK_NS if time_ns % SECOND_NS else 2 * SECOND_NS


def settled(stamp: str, read_at: int) -> bool:
    """Whether any write after `read_at` is sure to change the stamp, so that it may stand for what was read."""
    changed = int(stamp.partition(":")[0] or 0)
    return changed + blur(changed) < read_at


def changed_at(path: str) -> int:
    """The change time of the path or, once it is gone, of the nearest folder that held it."""
    while True:
        try:
            return os.lstat(path).st_ctime_ns
        except OSError:
            path = os.path.dirname(path)


def under(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies in it. Both are absolute, or both relative with "" for the top."""
    return not folder or path == folder or path.startswith(folder + "/")


def kind_of(path: str) -> str:
    return os.path.splitext(path)[1] or path


def user_state(*names: str) -> str:
    """A path in the user's own state folder; empty if there is none. A relative one would lie in the agent's tree."""
    homes = (os.environ.get("XDG_STATE_HOME", ""), os.path.expanduser("~/.local/state"))
    return next((os.path.join(home, "ontoref-hooks", *names) for home in homes if os.path.isabs(home)), "")


def write(path: str, data: bytes, mode: int = 0o666, *, durably: bool = True) -> None:
    """Replace a file in one step. A symlink stays one, and an existing file keeps its permissions."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{os.path.dirname(path)}/.{os.urandom(6).hex()}.tmp"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if os.path.exists(path):
                os.chmod(draft, os.stat(path).st_mode & 0o7777)
            file.write(data)
            if durably:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        remove(draft)


def remove(path: str) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        os.unlink(path)
