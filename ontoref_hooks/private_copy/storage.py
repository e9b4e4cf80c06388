"""Where copies are kept, who may use one, and when one is deleted.

Each worktree has a folder of its own, called its *home* here, which holds its copy, the ledger and a lock file.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress

from ..base import clock, codec, files
from ..base.errors import Problem
from ..repo import worktree as worktrees
from ..repo.worktree import Worktree

LOCK = "lock"  # Its modification time is when the copy was last used.
WORKTREE_FILE = "owner"  # It holds the worktree's path.
KEPT_FOR = 7 * clock.DAY
_LOCK_POLL_SECONDS = 0.01
_REMOVAL_WAIT_SECONDS = 2.0  # for the lock of a copy that is in use
_LAST_RESORT = "/tmp"


class CopyError(Problem):
    """The private copy cannot be made or brought up to date."""


def full_disk(folder: str) -> CopyError:
    return CopyError(
        f"The disk that holds the private copy is full ({folder})",
        "Free some space there, or set XDG_CACHE_HOME to a folder on another disk.",
    )


def make_home(worktree: Worktree) -> str:
    """Create the worktree's home folder in the first usable place, and return its real path."""
    reasons = []
    for place in _places():
        try:
            _raise_if_unsuitable(place, worktree)
            _make_private(place)
            home = f"{place}/{_repository_key(worktree)}-{codec.digest(worktree.root)[:8]}"
            prepare_home(home, worktree)
        except OSError as error:
            reasons.append(f"{place}: {error.strerror or error}")
        else:
            return home
    raise CopyError(
        f"There is no usable folder for the private copy ({'; '.join(reasons)})",
        "Set XDG_CACHE_HOME to a folder outside the project that you can write to and that has free space.",
    )


def prepare_home(home: str, worktree: Worktree) -> None:
    """Create whatever is missing of a home folder. Raises OSError if it cannot be written."""
    _make_private(os.path.dirname(home))
    _make_private(home)
    # In a sandbox, only an attempt tells whether a folder can be written.
    os.close(os.open(f"{home}/{LOCK}", os.O_RDWR | os.O_CREAT, 0o600))
    if _worktree_of(home) != worktree.root:
        files.write(f"{home}/{WORKTREE_FILE}", os.fsencode(worktree.root), 0o600, durably=False)


def _places() -> list[str]:
    """Return the folders that may hold copies, best first."""
    cache = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(cache):
        cache = os.path.expanduser("~/.cache")
    places = []
    if os.path.isabs(cache):
        places.append(os.path.join(os.path.realpath(cache), "ontoref-hooks", "copies"))
    for temp in (os.environ.get("TMPDIR", ""), _LAST_RESORT):
        if os.path.isabs(temp):
            places.append(os.path.join(os.path.realpath(temp), f"ontoref-hooks-copies-{os.getuid()}"))
    return list(dict.fromkeys(places))


def _raise_if_unsuitable(place: str, worktree: Worktree) -> None:
    if files.under(place, worktree.root) or files.under(place, worktree.main):
        raise OSError("it lies inside the project")
    # The copy's path replaces the project's in shell commands and in PATH, where it must need no further quoting.
    special = set(re.findall(r"[^\w./@+-]", place))
    if not special.issubset(worktree.root):
        raise OSError("its path would need quoting in a command")


def _make_private(folder: str) -> None:
    os.makedirs(folder, 0o700, exist_ok=True)
    if not _is_ours(folder):
        raise OSError("it is not a folder of your own")
    if stat.S_IMODE(os.lstat(folder).st_mode) != 0o700:
        os.chmod(folder, 0o700)


def _is_ours(folder: str) -> bool:
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()


def _repository_key(worktree: Worktree) -> str:
    return codec.digest(worktree.common)[:8]


def _worktree_of(home: str) -> str:
    try:
        with open(f"{home}/{WORKTREE_FILE}", "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def try_lock(home: str) -> int | None:
    """Return a descriptor that holds the home's lock, or None if another process has it."""
    path = f"{home}/{LOCK}"
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The previous holder may have deleted the home, and a lock on a deleted file excludes nobody.
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):
            return descriptor
    os.close(descriptor)
    return None


def lock(home: str, worktree: Worktree, deadline: clock.Deadline) -> int:
    """Wait for the home's lock, and return the descriptor that holds it. Raises OutOfTime."""
    while True:
        with suppress(FileNotFoundError):  # The home is being deleted.
            prepare_home(home, worktree)
            descriptor = try_lock(home)
            if descriptor is not None:
                return descriptor
        deadline.check()
        time.sleep(min(_LOCK_POLL_SECONDS, deadline.left()))


def delete(path: str) -> None:
    """Delete a file, a link or a whole folder, even a read-only one. No link is followed."""
    if os.path.islink(path) or not os.path.isdir(path):
        files.remove(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            delete(f"{path}/{name}")
        os.rmdir(path)


def empty(home: str) -> None:
    """Delete all that a home holds, except its lock file and the path of its worktree."""
    with suppress(FileNotFoundError):
        for name in sorted(os.listdir(home)):
            if name not in (LOCK, WORKTREE_FILE):
                delete(f"{home}/{name}")


def remove_unused() -> None:
    """Delete the copies that were not used for a week, and those whose worktree is gone."""
    for home in _homes():
        with suppress(OSError):
            if _is_unused(home):
                _remove_unless_locked(home)


def remove_all(worktree: Worktree) -> None:
    """Delete the copies of all worktrees of the repository. One that is in use is left to `remove_unused`."""
    for home in _homes():
        if os.path.basename(home).startswith(f"{_repository_key(worktree)}-"):
            with suppress(OSError):
                _remove_unless_locked(home, _REMOVAL_WAIT_SECONDS)


def _homes() -> Iterator[str]:
    for place in filter(_is_ours, _places()):
        with suppress(OSError):
            homes = [f"{place}/{name}" for name in os.listdir(place)]
            yield from filter(_is_ours, homes)


def _is_unused(home: str) -> bool:
    root = _worktree_of(home)
    if root and worktrees.at(root) is None:
        return True
    try:
        last_used = os.stat(f"{home}/{LOCK}").st_mtime
    except FileNotFoundError:
        last_used = os.stat(home).st_mtime
    return clock.now() - last_used > KEPT_FOR


def _remove_unless_locked(home: str, wait_seconds: float = 0) -> None:
    deadline = clock.Deadline(wait_seconds)
    while (descriptor := try_lock(home)) is None:
        if not deadline.left():
            return
        time.sleep(_LOCK_POLL_SECONDS)
    try:
        empty(home)  # The lock file goes last, so that nobody starts to use a half-deleted copy.
        delete(home)
    finally:
        os.close(descriptor)
