"""Which processes belong to which run, in a form that outlasts a hook that is killed outright.

A run has a random mark, which every process that it starts inherits. No process id is kept, so none can be mistaken
for a later one. While the run lasts, a file is named after the mark and locked. A killed hook lets go of its locks, so
a file that is not locked stands for orphans.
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
# A daemon can shed its session, its parents and its environment, but it keeps its limits. Linux has RLIMIT_LOCKS and
# has not enforced it since 2.4, so there that one carries the mark too.
_LIMIT = 10 if sys.platform == "linux" else None
_LONGEST_NOTE = 1 << 16  # bytes
_ROUNDS = 20  # a process may fork between being found and being killed

_folder = ""  # where this process notes its runs


class Mark:
    """A random name that all the processes of one run carry."""

    def __init__(self) -> None:
        self.name = f"1{os.urandom(7).hex()}"  # as a number, it fits a limit and is far above any real one
        self._file = f"{_folder}/{self.name}"
        self._lock: int | None = None

    @contextmanager
    def passed_on(self, env: dict[str, str]) -> Iterator[None]:
        """Pass the mark on to a process that is started inside this block with `env`, which is changed."""
        self._lock = _claim(self._file) if _folder else None
        # A hook that runs inside a check keeps the outer marks, so that the outer deadline reaches its children.
        env[VARIABLE] = f"{env.get(VARIABLE, '')} {self.name}".lstrip()
        usual = _set_limit(int(self.name, 16))
        try:
            yield
        finally:
            if usual is not None:
                _set_limit(usual)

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


def take_charge(state_folder: str, stop_gently: Callable[[bytes], bool]) -> None:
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
        lock = _seize(f"{_folder}/{name}")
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
    """Kill each process that bears one of the marks, and its descendants."""
    if not marks:
        return
    for _ in range(_ROUNDS):
        if not (doomed := bearers(marks)):
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()  # psutil first checks that the id has not been reused
        time.sleep(0.002)


def bearers(marks: Collection[str]) -> list[psutil.Process]:
    """Return the processes that bear one of the marks, and their descendants."""
    children: dict[int, list[psutil.Process]] = {}
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error), process.oneshot():
            if process.pid != os.getpid() and process.status() != psutil.STATUS_ZOMBIE:
                children.setdefault(process.ppid(), []).append(process)
                if _marks_of(process).intersection(marks):
                    found.append(process)
    for process in found:  # grows as it goes
        found += children.pop(process.pid, ())
    return found


def _marks_of(process: psutil.Process) -> set[str]:
    marks = set()
    with suppress(psutil.Error, OSError):
        marks.update(process.environ().get(VARIABLE, "").split())
    if _LIMIT is not None:
        with suppress(OSError):
            marks.add(f"{resource.prlimit(process.pid, _LIMIT)[0]:x}")
    return marks


def _set_limit(value: int) -> int | None:
    """Set the limit that carries the mark. Return its previous value, or None if it cannot be set."""
    if _LIMIT is None:
        return None
    try:
        soft, hard = resource.getrlimit(_LIMIT)
        resource.setrlimit(_LIMIT, (value, hard))
    except (OSError, ValueError):
        return None
    return soft


def _claim(file: str) -> int | None:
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
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits if a hook has just seized it, and so has nothing for that one to kill
    except OSError:
        _release(file, lock)
        return None
    return lock


def _seize(file: str) -> int | None:
    """Lock a run's file and return its descriptor, if the run's owner died before it could retire the mark."""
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
    with suppress(OSError):  # the state has been deleted, or cannot be written
        os.unlink(file)
    os.close(lock)
