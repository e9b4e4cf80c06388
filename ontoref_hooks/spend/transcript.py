"""Reads the new lines of a file that a host is writing, and may replace. The work grows only with what is new."""

import os
import stat
import zlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from ..base import clock
from ..state.records.spend import Cursor

LONGEST_LINE = 16 << 20  # a longer one holds a tool's output or an image, and is skipped
_MARKED_BYTES = 512  # before a cursor; their checksum shows whether the file is still the same one


def at_end(path: str, known: Cursor | None) -> Cursor:
    """Return a cursor for what is written from now on. A file that does not exist yet is read from its start."""
    try:
        size = _size(path)
        if known and size == known.offset:
            return Cursor(path=path, offset=known.offset, mark=known.mark)
        with open(path, "rb") as file:
            return Cursor(path=path, offset=size, mark=_mark(file, size))
    except OSError:
        return Cursor(path=path)


def new_lines(cursor: Cursor, prompts: Sequence[str], deadline: clock.Deadline) -> Iterator[bytes]:
    """Yield the whole lines after the cursor, and move it along. `prompts` are the turn's ids. Raises OSError."""
    if _size(cursor.path) == cursor.offset and cursor.placed:
        return
    with open(cursor.path, "rb", buffering=1 << 16) as file:
        cursor.offset = _where_to_start(file, cursor, prompts, deadline)
        cursor.placed = True
        for line, end in _lines(file, cursor.offset, deadline):
            if cursor.end is not None and end > cursor.end:
                break
            cursor.offset = end
            if line.strip():
                yield line
        cursor.mark = _mark(file, cursor.offset)


def _where_to_start(file: BinaryIO, cursor: Cursor, prompts: Sequence[str], deadline: clock.Deadline) -> int:
    """Return the offset to read from. In doubt it is the end, since counting an earlier turn could stop this one."""
    size = file.seek(0, os.SEEK_END)
    is_same_file = cursor.offset <= size and _mark(file, cursor.offset) == cursor.mark
    if not is_same_file:
        found = None
        if cursor.latest:
            found = _find(file, 0, [cursor.latest.id], deadline)
        if found is None:
            found = _find(file, 0, prompts, deadline)
    elif cursor.placed and cursor.offset:
        return cursor.offset
    else:
        # The prompt is looked for in a new file too, since a forked session's begins with a copy of its history.
        found = _find(file, cursor.offset, prompts, deadline)
    if found is not None:
        return found
    if is_same_file and cursor.placed:
        return 0
    return size


def _find(file: BinaryIO, offset: int, ids: Sequence[str], deadline: clock.Deadline) -> int | None:
    """Return the offset of the first line that holds one of the ids. It takes at most half of the time that is left."""
    quoted_ids = [f'"{id}"'.encode(errors="replace") for id in ids if id]
    if not quoted_ids:
        return None
    for line, end in _lines(file, offset, deadline.within(deadline.left() / 2)):
        if any(id in line for id in quoted_ids):
            return end - len(line)
    return None


def _lines(file: BinaryIO, offset: int, deadline: clock.Deadline) -> Iterator[tuple[bytes, int]]:
    """Yield each line with the offset after it. A piece of a line is yielded empty, and a half-written one is not."""
    at_line_start = _bytes_before(file, offset)[-1:] in (b"", b"\n")
    file.seek(offset)
    while deadline.left():
        line = file.readline(LONGEST_LINE)
        ends_line = line.endswith(b"\n")
        if not ends_line and len(line) < LONGEST_LINE:
            return
        offset += len(line)
        if at_line_start and ends_line:
            yield line, offset
        else:
            yield b"", offset
        at_line_start = ends_line


def _mark(file: BinaryIO, offset: int) -> int:
    return zlib.crc32(_bytes_before(file, offset))


def _bytes_before(file: BinaryIO, offset: int) -> bytes:
    length = min(offset, _MARKED_BYTES)
    return os.pread(file.fileno(), length, offset - length)


def _size(path: str) -> int:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise OSError(0, "Not a regular file")
    return status.st_size
