"""Which processes belong to which run, in a form that outlasts a hook that is killed outright.

A run has a random mark, which every process that it starts inherits. No process id is kept, so none can be mistaken
for a later one. While the run lasts, a file is named after the mark and locked. A killed hook lets go of its locks, so
a file that is not locked stands for orphans.
"""

from __future__ import annotations

import fcntl
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

VARIABLE = "ONTOREF_HOOK_RUN"
# A daemon can shed its session, its parents and its environment, but it keeps its limits. Linux has RLIMIT_LOCKS and
# has not enforced it since 2.4, so that one can carry the mark too.
LIMIT = 10 if sys.platform == "linux" else None

_folder = ""  # where this process notes its runs


class Mark:
    def __init__(self) -> None:
        self.name = f"1{os.urandom(7).hex()}"  # as a number, it fits a limit and is far above any real one
        self._file = f"{_folder}/{self.name}"
        self._lock = _claim(self._file) if _folder else None

    def retire(self) -> None:
        """The run is over, and whatever it has left running may stay."""
        if self._lock is not None:
            _release(self._file, self._lock)
            self._lock = None


def end(marks: Collection[str], leaders: Collection[int] = ()) -> None:
    """`leaders` are children of this process, whose ids cannot pass to others before they are waited for."""
    from . import reaper

    reaper.end(marks, leaders, VARIABLE, LIMIT)


def take_charge(state_folder: str) -> None:
    """End what killed hooks have left running, and note this process's runs in the same place from now on."""
    global _folder
    _folder = f"{state_folder}/running"
    try:
        names = os.listdir(_folder)
    except OSError:
        return
    if orphaned := {name: lock for name in names if (lock := _seize(f"{_folder}/{name}")) is not None}:
        end(orphaned)
        for name, lock in orphaned.items():
            _release(f"{_folder}/{name}", lock)


def _claim(file: str) -> int | None:
    """None where the state cannot be written: the run goes ahead, and only a SIGKILL could then orphan it."""
    try:
        if not os.path.isdir(_folder):
            os.mkdir(_folder, 0o700)
        lock = os.open(file, os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits if a hook has just seized it, and so has nothing for that one to kill
    except OSError:
        _release(file, lock)
        return None
    return lock


def _seize(file: str) -> int | None:
    """The lock, if the run's owner died before it could retire the mark."""
    try:
        lock = os.open(file, os.O_RDONLY)
    except OSError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(file)  # an owner removes the file before it lets go
    except OSError:
        os.close(lock)
        return None
    return lock


def _release(file: str, lock: int) -> None:
    try:
        os.unlink(file)
    except OSError:  # the state has been deleted, or cannot be written
        pass
    os.close(lock)
