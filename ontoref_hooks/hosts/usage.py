"""Reading token counts from a host's transcript: what each host provides, and the helpers that they share.

A reader takes counts and names from a transcript, and none of the conversation's text.
"""

import os
from collections.abc import Callable, Iterator
from typing import Annotated, BinaryIO

from msgspec import Meta, Struct, ValidationError

from ..base import codec
from ..state.records.spend import Response

Count = Annotated[int, Meta(ge=0, le=10**9)]  # tokens in one response; a value outside this range is no such count
Name = Annotated[str, Meta(max_length=500)]
_TAIL_BYTES = 4 << 20
_MAX_FIRST_LINE = 1 << 20  # bytes


class TranscriptReader(Struct, kw_only=True):
    """The functions that read one host's transcripts."""

    # Returns the response that a line describes, or None for a line about something else. It raises ValidationError
    # for a response in an unknown shape, and another ValueError for a line that is not JSON.
    response: Callable[[bytes], Response | None]
    # Returns what other models, such as an advisor, used to help with a line's response. It is called only for a
    # line that `response` has read, and its results are to be counted before that response.
    consultations: Callable[[bytes], list[Response]] = lambda line: []
    # Takes a session's transcript, its id and a time, and returns each subagent's id by its file. A subagent that
    # has written nothing since that time may be left out.
    subagents: Callable[[str, str, float], dict[str, str]]
    # Takes a subagent's file, and returns the subagent's kind or name, or "" if that is not known.
    title: Callable[[str], str] = lambda file: ""


class _TypedLine(Struct):
    type: object = None


def type_of(line: bytes) -> object:
    """Return a line's `type`, without building the rest of it. Raise ValueError if it is no JSON object."""
    try:
        return codec.loads(line, _TypedLine).type
    except ValidationError as error:
        raise ValueError(error) from None


def transcripts_under(folder: str, depth: int = 0) -> Iterator[str]:
    """Yield the JSON-lines files in a folder, and in its sub-folders down to `depth`."""
    for at, folders, names in os.walk(folder):
        if at.count("/") >= folder.count("/") + depth:
            folders.clear()
        yield from (f"{at}/{name}" for name in names if name.endswith(".jsonl"))


def stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".jsonl")


def first_line(path: str) -> bytes:
    """Return a file's first line, or nothing if it cannot be read."""
    try:
        with _open(path) as file:
            return file.readline(_MAX_FIRST_LINE)
    except OSError:
        return b""


def last_lines(path: str) -> list[bytes]:
    """Return the lines at the end of a file, or none if it cannot be read. The first and last may be incomplete."""
    try:
        with _open(path) as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(0, size - _TAIL_BYTES))
            return file.read(_TAIL_BYTES).split(b"\n")
    except OSError:
        return []


def _open(path: str) -> BinaryIO:
    """Open a file without waiting, in case the path names a pipe."""
    return open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))
