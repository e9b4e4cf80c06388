"""Finding the processes of a run, even after the hook that started them has been killed.

A run has a random mark, which every process that it starts inherits. No process id is kept, so none can be mistaken
for a later one. While the run lasts, a file is named after the mark and locked. A killed hook lets go of its locks, so
a file that is not locked belongs to a run whose processes are orphans.
"""

import fcntl
import os
import resource
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

import psutil

VARIABLE = "ONTOREF_HOOK_RUN"
# A daemon can shed its session, its parents and its environment, but it keeps its resource limits. Linux has not
# enforced RLIMIT_LOCKS since 2.4, so there the value of that limit carries the mark too.
_RLIMIT_LOCKS = 10 if sys.platform == "linux" else None
_LONGEST_NOTE = 1 << 16  # bytes
_KILL_ROUNDS = 20  # a process may fork between being found and being killed
_KILL_PAUSE = 0.002  # seconds between two rounds

_folder = ""  # holds a file for each run of this process; `end_orphaned_runs` sets it


class Mark:
    """A random name that all the processes of one run carry."""

    def __init__(self) -> None:
        self.name = f"1{os.urandom(7).hex()}"  # as a number, it fits a limit and is far above any real one
        self._file = f"{_folder}/{self.name}"
        self._lock: int | None = None

    @contextmanager
    def inherited_by_children(self, env: dict[str, str]) -> Iterator[None]:
        """Pass the mark on to a process that is started inside this block with `env`, which is changed."""
        self._lock = _create_locked(self._file) if _folder else None
        # A hook that runs inside a check keeps the outer marks, so that the outer deadline reaches its children.
        env[VARIABLE] = f"{env.get(VARIABLE, '')} {self.name}".lstrip()
        previous_limit = _set_limit(int(self.name, 16))
        try:
            yield
        finally:
            if previous_limit is not None:
                _set_limit(previous_limit)

    def note(self, facts: bytes) -> None:
        """Keep some facts about the run, for whoever finds it orphaned."""
        if self._lock is not None:
            with suppress(OSError), open(self._file, "r+b") as file:
                file.write(facts)

    def retire(self) -> None:
        """Record that the run is over, so that whatever it has left running may stay."""
        if self._lock is not None:
            _release(self._file, self._lock)
            self._lock = None


def end_orphaned_runs(state_folder: str, stop_gently: Callable[[bytes], bool]) -> None:
    """End what killed hooks have left running, and note this process's runs in the same place from now on.

    `stop_gently` is given the note of each such run. If it returns False, the run is killed.
    """
    global _folder
    _folder = f"{state_folder}/running"
    try:
        names = os.listdir(_folder)
    except OSError:
        return
    orphaned = {}
    for name in names:
        lock = _lock_if_orphaned(f"{_folder}/{name}")
        if lock is not None:
            orphaned[name] = lock
    to_kill = []
    for name, lock in orphaned.items():
        if not stop_gently(os.read(lock, _LONGEST_NOTE)):
            to_kill.append(name)
    end(to_kill)
    for name, lock in orphaned.items():
        _release(f"{_folder}/{name}", lock)


def end(marks: Collection[str]) -> None:
    """Kill each process that carries one of the marks, and its descendants."""
    if not marks:
        return
    for _ in range(_KILL_ROUNDS):
        if not (processes := marked_processes(marks)):
            return
        for process in processes:
            with suppress(psutil.Error):
                process.kill()  # psutil first checks that the id has not been reused
        time.sleep(_KILL_PAUSE)


def marked_processes(marks: Collection[str]) -> list[psutil.Process]:
    """Return the processes that carry one of the marks, and their descendants."""
    children: dict[int, list[psutil.Process]] = {}
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error), process.oneshot():
            if process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                children.setdefault(process.ppid(), []).append(process)
                if _marks_of(process).intersection(marks):
                    found.append(process)
    for process in found:  # The loop goes on to the children that it appends.
        found += children.pop(process.pid, ())
    return found


def _marks_of(process: psutil.Process) -> set[str]:
    marks = set()
    with suppress(psutil.Error, OSError):
        marks.update(process.environ().get(VARIABLE, "").split())
    if _RLIMIT_LOCKS is not None:
        with suppress(OSError):
            marks.add(f"{resource.prlimit(process.pid, _RLIMIT_LOCKS)[0]:x}")
    return marks


def _set_limit(value: int) -> int | None:
    """Set the limit that carries the mark. Return its previous value, or None if it cannot be set."""
    if _RLIMIT_LOCKS is None:
        return None
    try:
        soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
        resource.setrlimit(_RLIMIT_LOCKS, (value, hard))
    except (OSError, ValueError):
        return None
    return soft


def _create_locked(file: str) -> int | None:
    """Create and lock a run's file, and return its descriptor.

    Return None if the state cannot be written. The run then goes ahead, and only a SIGKILL of the hook could orphan it.
    """
    try:
        if not os.path.isdir(_folder):
            os.mkdir(_folder, 0o700)
        lock = os.open(file, os.O_RDONLY | os.O_CREAT, 0o600)
    except OSError:
        return None
    try:
        # Another hook may just have taken the new file for an orphan's. By waiting, we give it no process to kill.
        fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError:
        _release(file, lock)
        return None
    return lock


def _lock_if_orphaned(file: str) -> int | None:
    """Lock a run's file and return its descriptor, if the run's owner died before it could retire the mark."""
    try:
        lock = os.open(file, os.O_RDONLY)
    except OSError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.stat(file)  # An owner that ends normally removes the file before it unlocks it.
    except OSError:
        os.close(lock)
        return None
    return lock


def _release(file: str, lock: int) -> None:
    with suppress(OSError):  # the state has been deleted, or cannot be written
        os.unlink(file)
    os.close(lock)
