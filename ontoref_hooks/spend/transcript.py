"""Reading on in a file of lines that a host is writing, and may replace. The work grows only with what is new."""

import os
import stat
import zlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from ..base import clock
from ..state.records.spend import Cursor

LONGEST_LINE = 16 << 20  # a longer one holds a tool's output or an image, and is passed over
_MARKED = 512  # bytes


def at_end(path: str, known: Cursor | None) -> Cursor:
    """A cursor for what is written from now on. A file that does not exist yet will be read from its start."""
    try:
        size = _size(path)
        if known and size == known.offset:
            return Cursor(path=path, offset=known.offset, mark=known.mark)
        with open(path, "rb") as file:
            return Cursor(path=path, offset=size, mark=zlib.crc32(_before(file, size)))
    except OSError:
        return Cursor(path=path)


def new_lines(cursor: Cursor, prompts: Sequence[str], deadline: clock.Deadline) -> Iterator[bytes]:
    """The whole lines after the cursor, which moves along with them. Raises OSError."""
    if _size(cursor.path) == cursor.offset and cursor.placed:
        return
    with open(cursor.path, "rb", buffering=1 << 16) as file:
        cursor.offset, cursor.placed = _start(file, cursor, prompts, deadline), True
        for line, after in _lines(file, cursor.offset, deadline):
            if cursor.end is not None and after > cursor.end:
                break
            cursor.offset = after
            if line.strip():
                yield line
        cursor.mark = zlib.crc32(_before(file, cursor.offset))


def _start(file: BinaryIO, cursor: Cursor, prompts: Sequence[str], deadline: clock.Deadline) -> int:
    """Where there is doubt it is the later place, since to count an earlier turn again could stop this one."""
    size = file.seek(0, os.SEEK_END)
    intact = cursor.offset <= size and zlib.crc32(_before(file, cursor.offset)) == cursor.mark
    if intact and cursor.placed and cursor.offset:
        return cursor.offset
    for ids in ([cursor.latest.id] if cursor.latest and not intact else [], prompts):
        if (found := _find(file, cursor.offset if intact else 0, ids, deadline)) is not None:
            return found  # in a new file too, since a forked session's begins with a copy of its history
    return 0 if intact and cursor.placed else size


def _find(file: BinaryIO, offset: int, ids: Sequence[str], deadline: clock.Deadline) -> int | None:
    """Where the first line that holds one of them starts."""
    if not (wanted := [f'"{id}"'.encode(errors="replace") for id in ids if id]):
        return None
    lines = _lines(file, offset, deadline.within(deadline.left() / 2))
    return next((after - len(line) for line, after in lines if any(id in line for id in wanted)), None)


def _lines(file: BinaryIO, offset: int, deadline: clock.Deadline) -> Iterator[tuple[bytes, int]]:
    """Each with the offset after it. A piece of a line comes as an empty one, and a half-written one not at all."""
    starts_line = _before(file, offset)[-1:] in (b"", b"\n")
    file.seek(offset)
    while deadline.left():
        line = file.readline(LONGEST_LINE)
        ends_line = line.endswith(b"\n")
        if not ends_line and len(line) < LONGEST_LINE:
            return
        offset += len(line)
        yield line if starts_line and ends_line else b"", offset
        starts_line = ends_line


def _before(file: BinaryIO, offset: int) -> bytes:
    return os.pread(file.fileno(), min(offset, _MARKED), max(0, offset - _MARKED))


def _size(path: str) -> int:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
        raise OSError(0, "Not a regular file")
    return status.st_size
