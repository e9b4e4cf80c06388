"""Locks between the processes of one repository. A process's locks are released when it ends."""

import fcntl
import os
import time

from ..base import clock, codec

_POLL_INTERVAL = 0.003  # seconds
_SHARED_WAIT = 0.1  # seconds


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
        if together and not deadline:  # Another process's `held_elsewhere` may hold the lock for an instant.
            deadline = clock.Deadline(_SHARED_WAIT)
        kind = fcntl.LOCK_SH if together else fcntl.LOCK_EX
        while not self._set(name, kind | fcntl.LOCK_NB):
            if not deadline or not deadline.left():
                return False
            time.sleep(_POLL_INTERVAL)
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
            if self._is_read_only and how & fcntl.LOCK_EX:
                # A read-only file allows only a shared lock. That still waits for an exclusive holder.
                how = fcntl.LOCK_SH | fcntl.LOCK_NB
            offset = int(codec.digest(name)[:12], 16)
            fcntl.lockf(fd, how, 1, offset)
        except (BlockingIOError, PermissionError):
            # If the file is open, this error means that another process holds the lock. If not, nobody is in the way.
            return self._fd is None
        except OSError:  # With no lock file there is no state to protect, and the commit will report that.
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
