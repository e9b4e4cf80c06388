"""What a child process prints, heard in bounded memory."""

import os
import subprocess
from contextlib import suppress
from typing import IO

CHUNK = 1 << 16  # what a pipe holds


class Stream:
    """The read end of a pipe, and the head and tail of what came through it."""

    def __init__(self, pipe: IO[bytes], kept: int) -> None:
        os.set_blocking(pipe.fileno(), False)
        self.pipe = pipe
        self.head = bytearray()
        self.tail = bytearray()
        self.dropped = 0  # the number of bytes between the head and the tail
        self._kept = kept

    def read(self) -> bool:
        """Read what is in the pipe, without waiting, and tell whether there was anything."""
        if self.pipe.closed:
            return False
        try:
            data = os.read(self.pipe.fileno(), CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self.pipe.close()
        room = self._kept - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        if (excess := len(self.tail) - self._kept) > 0:
            del self.tail[:excess]
            self.dropped += excess
        return bool(data)

    def finish(self) -> None:
        """Read the rest and close the pipe.

        A daemon may still hold the other end. It is given a reader of its own, so that it does not die of SIGPIPE.
        """
        for _ in range(32):  # more than the largest pipe holds; the daemon may write for ever
            if not self.read():
                break
        if not self.pipe.closed:
            os.set_blocking(self.pipe.fileno(), True)
            with self.pipe, suppress(OSError):  # the result matters more than the daemon
                nowhere = subprocess.DEVNULL
                reader = ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"]
                subprocess.run(
                    reader, cwd="/", env={}, stdin=self.pipe, stdout=nowhere, stderr=nowhere, start_new_session=True
                )
