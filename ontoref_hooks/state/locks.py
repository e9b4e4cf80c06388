"""Locks between the processes of one repository. The end of a process frees its own."""

import fcntl
import os
import time

from ..base import clock, codec


class Locks:
    """Named locks. Each name stands for one byte of one file, so locks leave no files behind."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._fd: int | None = None
        self._is_read_only = False

    def take(self, name: str, deadline: clock.Deadline | None = None, *, together: bool = False) -> bool:
        """Take a lock, and tell whether that worked. With a deadline, wait for the lock until then.

        Any number of processes can hold a lock `together`.
        """
        if together and not deadline:  # only `held_elsewhere` can be in the way, and for an instant
            deadline = clock.Deadline(0.1)
        kind = fcntl.LOCK_SH if together else fcntl.LOCK_EX
        while not self._set(name, kind | fcntl.LOCK_NB):
            if not deadline or not deadline.left():
                return False
            time.sleep(0.003)
        return True

    def release(self, name: str) -> None:
        """Release a lock, if this process holds it."""
        self._set(name, fcntl.LOCK_UN)

    def held_elsewhere(self, name: str) -> bool:
        """Tell whether another process holds a lock. If this one holds it, it is released."""
        free = self.take(name)
        self.release(name)
        return not free

    def close(self) -> None:
        """Release every lock of this process."""
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def _set(self, name: str, how: int) -> bool:
        """Lock or unlock a name's byte. Return False only if another process is in the way."""
        try:
            fd = self._open()
            if self._is_read_only and how & fcntl.LOCK_EX:  # it can still wait for a holder, and hold one together
                how = fcntl.LOCK_SH | fcntl.LOCK_NB
            fcntl.lockf(fd, how, 1, int(codec.digest(name)[:12], 16))
        except (BlockingIOError, PermissionError):
            return self._fd is None  # the refusal is another holder's only once the file is open
        except OSError:  # where there is no such file nothing is shared, and the commit will say so
            pass
        return True

    def _open(self) -> int:
        if self._fd is None:
            try:
                self._fd = os.open(self._file, os.O_RDWR | os.O_CREAT, 0o600)
            except OSError:
                self._fd = os.open(self._file, os.O_RDONLY)
                self._is_read_only = True
        return self._fd
