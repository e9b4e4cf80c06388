"""What a reader of transcripts is, and what the readers share."""

import os
from collections.abc import Callable, Iterator
from typing import Annotated

from msgspec import Meta, Struct, ValidationError

from ...base import codec
from ...state.records.spend import Response

Count = Annotated[int, Meta(ge=0, le=10**9)]  # of one response; anything else in its place is not a count of tokens
Name = Annotated[str, Meta(max_length=500)]


class Reader(Struct, kw_only=True):
    # None for a line about something else. Raises ValidationError for a response in an unknown shape, and another
    # ValueError for what is not JSON.
    response: Callable[[bytes], Response | None]
    # Given a session's transcript, its id and a time: the id of each subagent by its file. One that has written
    # nothing since then may be left out.
    subagents: Callable[[str, str, float], dict[str, str]]
    # Given a subagent's file: what kind of subagent it is, or its name. Empty if that is not known.
    title: Callable[[str], str] = lambda file: ""


class _Line(Struct):
    type: object = None


def kind_of(line: bytes) -> object:
    """What a line is about, without building the rest of it. Raises ValueError if it is no JSON object."""
    try:
        return codec.loads(line, _Line).type
    except ValidationError as error:
        raise ValueError(error) from None


def logs_under(folder: str, depth: int = 0) -> Iterator[str]:
    for at, folders, names in os.walk(folder):
        if at.count("/") >= folder.count("/") + depth:
            folders.clear()
        yield from (f"{at}/{name}" for name in names if name.endswith(".jsonl"))


def stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".jsonl")


def first_line(path: str) -> bytes:
    """Empty if there is none to be had."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.readline(1 << 20)
    except OSError:
        return b""
