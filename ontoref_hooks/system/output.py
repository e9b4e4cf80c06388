"""Reading a child process's output in bounded memory, and turning it into text.

A `Stream` keeps the first and the last bytes that come through a pipe. `text_of` decodes them, applies the control
characters as a terminal would, and masks secrets. `excerpt` cuts the text down to a given length.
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
_MAX_FINAL_READS = 32  # These take more than the largest pipe holds. A daemon might otherwise be read for ever.

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_^][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_LINE_START = re.compile(r"\x1b\[[01]?G")
_LINE_WIPE = re.compile(r"\x1b\[2K|(?<=\r)\x1b\[0?[JK]")
_CURSOR_UP = re.compile(r"\x1b\[(\d{0,4})[AF]")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MARGIN = 4096  # characters dropped beside a cut that falls in the only line
_ROOM_FOR_ELLIPSIS = 8  # characters

# Reading the findings counts against the turn's budget, and takes at worst 2 µs a character or 20 µs a line.
_CHARACTERS_A_SECOND = 200_000
_MIN_CHARACTERS = 20_000  # characters that are read even after the deadline
_MAX_LINES = 50_000
_MAX_CHARACTERS = 4 * KEPT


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
        for _ in range(_MAX_FINAL_READS):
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
    readable_in_time = _MIN_CHARACTERS + seconds * _CHARACTERS_A_SECOND
    within_line_limit = len(text) * _MAX_LINES / (text.count("\n") + 1)
    limit = min(_MAX_CHARACTERS, readable_in_time, within_line_limit)
    is_whole = len(text) <= limit and not any(stream.dropped for stream in streams)
    return excerpt(text, int(limit)), is_whole


def excerpt(text: str, limit: int) -> str:
    """Cut a text down to its head, where compilers say what matters, and its tail, where test runners do."""
    if len(text) <= limit:
        return text
    head = text[: limit // 3]
    tail = text[-(limit * 2 // 3 - _ROOM_FOR_ELLIPSIS) :]
    # Drop the lines that were cut in two, unless there is no other.
    head = head.rpartition("\n")[0] or head
    tail = tail.partition("\n")[2] or tail
    return f"{head}\n…\n{tail}"


def _text_of_stream(stream: Stream) -> str:
    if not stream.dropped:
        return _readable(stream.head + stream.tail)
    head = _readable(stream.head)
    tail = _readable(stream.tail)
    # Half of a line could be read as a finding of its own, or hold half of a secret.
    head = head.rpartition("\n")[0] or head[:-_MARGIN]
    tail = tail.partition("\n")[2] or tail[_MARGIN:]
    return f"{head}\n… about {stream.dropped:,} bytes left out …\n{tail}"


def _readable(data: bytearray) -> str:
    """Return output as a terminal would have left it, with secrets masked."""
    # Secrets are masked twice, because applying the control characters can both split one and join one.
    return masked(_as_on_a_terminal(masked(data.decode(errors="replace"))))


def _as_on_a_terminal(text: str) -> str:
    """Drop the text that was overwritten, such as a progress bar's, and then all escapes and control characters."""
    text = _LINE_START.sub("\r", text)
    text = _LINE_WIPE.sub("\r\0", text)  # The NUL overwrites the line, and goes with the other control characters.
    text = _ESCAPES.sub("", _without_redrawn_lines(text))
    if "\b" in text:
        text = "\n".join(map(_without_backspaces, text.split("\n")))
    if "\r" in text:
        text = "\n".join(map(_after_last_carriage_return, text.split("\n")))
    return _CONTROLS.sub("", text)


def _without_redrawn_lines(text: str) -> str:
    """Drop the lines that the cursor went up over, since a program does that to draw them anew."""
    first, *rest = _CURSOR_UP.split(text)
    lines = first.split("\n")
    for count, redrawn in zip(rest[::2], rest[1::2], strict=True):
        lines_up = int(count or 1)
        lines[-1 - lines_up :] = redrawn.split("\n")
    return "\n".join(lines)


def _after_last_carriage_return(line: str) -> str:
    return line.rstrip("\r").rpartition("\r")[2]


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
