"""What a child process prints: heard in bounded memory, and then made fit to read.

It is decoded, shown as a terminal would have left it, and has its secrets masked.
"""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import IO

from ..base.notices import masked

CHUNK = 1 << 16  # what a pipe holds
KEPT = 1 << 20  # bytes of a check's output, at its head and again at its tail

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_LINE_START = re.compile(r"\x1b\[[01]?G")
_LINE_WIPE = re.compile(r"\x1b\[2K|(?<=\r)\x1b\[0?[JK]")
_UP = re.compile(r"\x1b\[(\d{0,4})[AF]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARGIN = 4096  # characters dropped beside a cut that falls in the only line
# Findings are read in the turn's time, at worst 2 µs a character or 20 µs a line.
_CHARACTERS_A_SECOND = 200_000
_LEAST = 20_000  # characters that are read even after the deadline
_MOST_LINES = 50_000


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


def text_of(streams: Sequence[Stream], seconds: float) -> tuple[str, bool]:
    """Return as much of a run's output as can be searched for findings in time, and whether that is all of it."""
    text = "\n".join(_text_of_stream(stream) for stream in streams)
    readable_in_time = _LEAST + seconds * _CHARACTERS_A_SECOND
    within_line_limit = len(text) * _MOST_LINES / (text.count("\n") + 1)
    most = min(4 * KEPT, readable_in_time, within_line_limit)
    is_whole = len(text) <= most and not any(stream.dropped for stream in streams)
    return excerpt(text, int(most)), is_whole


def _text_of_stream(stream: Stream) -> str:
    if not stream.dropped:
        return _clean(stream.head + stream.tail)
    head = _clean(stream.head)
    tail = _clean(stream.tail)
    # Half of a line could be read as a finding of its own, or hold half of a secret.
    head = head.rpartition("\n")[0] or head[:-_MARGIN]
    tail = tail.partition("\n")[2] or tail[_MARGIN:]
    return f"{head}\n… about {stream.dropped:,} bytes left out …\n{tail}"


def _clean(data: bytearray) -> str:
    """Return output as a terminal would have left it, without escapes and with secrets masked."""
    text = masked(data.decode(errors="replace"))
    text = _LINE_START.sub("\r", text)
    text = _LINE_WIPE.sub("\r\0", text)
    first, *rest = _UP.split(text)
    lines = first.split("\n")
    for count, more in zip(rest[::2], rest[1::2], strict=True):  # a program goes up to draw those lines anew
        lines[-1 - int(count or 1) :] = more.split("\n")
    text = _ESCAPES.sub("", "\n".join(lines))
    if "\b" in text:
        text = "\n".join(map(_without_backspaces, text.split("\n")))
    if "\r" in text:  # what was written last stands; after a wipe that is the NUL, which goes with the controls
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return masked(_CONTROLS.sub("", text))


def _without_backspaces(line: str) -> str:
    """Return a line less the characters that backspaces went over, as a spinner's are."""
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character == "\b":
            del kept[-1:]
        else:
            kept.append(character)
    return "".join(kept)


def excerpt(text: str, most: int) -> str:
    """Cut a text down to its head, where compilers say what matters, and its tail, where test runners do."""
    if len(text) <= most:
        return text
    head = text[: most // 3]
    tail = text[-(most * 2 // 3 - 8) :]
    # Drop the lines that were cut in two, unless there is no other.
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    return f"{head}\n…\n{tail}"
