"""What a child process prints, heard in bounded memory."""

from __future__ import annotations

import os

CHUNK = 1 << 16  # what a pipe holds


class Stream:
    """The read end of a pipe, and the head and tail of what came through it."""

    def __init__(self, fd: int, kept: int) -> None:
        os.set_blocking(fd, False)
        self.fd: int | None = fd
        self.head, self.tail, self.dropped, self._kept = bytearray(), bytearray(), 0, kept

    def read(self) -> bool:
        """Take what is there, without waiting. False if that was nothing."""
        if self.fd is None:
            return False
        try:
            data = os.read(self.fd, CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self.close()
        room = self._kept - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        if (excess := len(self.tail) - self._kept) > 0:
            del self.tail[:excess]
            self.dropped += excess
        return bool(data)

    def drain(self) -> None:
        for _ in range(32):  # more than the largest pipe holds; something left running may write for ever
            if not self.read():
                break

    def close(self) -> None:
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None

    def give_away(self) -> None:
        """Leave the pipe to a reader of its own, so that a daemon that still holds it does not die of SIGPIPE."""
        if self.fd is not None:
            os.set_blocking(self.fd, True)
            nowhere = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
            actions = [(os.POSIX_SPAWN_DUP2, self.fd, 0), *nowhere]
            try:
                os.posix_spawn("/bin/sh", ["sh", "-c", "cd /; exec cat"], {}, file_actions=actions, setsid=True)
            except OSError:  # the verdict matters more than the daemon
                pass
            self.close()
