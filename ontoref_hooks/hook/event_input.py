"""Reading one event from a host that may never close the pipe."""

from __future__ import annotations

import json
import os
import select
from contextlib import suppress

from ..base import clock

LARGEST = 64 << 20  # an edit's event carries the whole file
PATIENCE = 5.0  # seconds for all of it to arrive
_PAUSE = 0.05  # seconds of silence, after which what has arrived may be all


_DECODER = json.JSONDecoder()  # which, unlike msgspec, takes half of a surrogate pair and text after the value


def read() -> object:
    """Return the JSON value on stdin. Raises ValueError, with a message that completes "The event ..."."""
    deadline = clock.Deadline(PATIENCE, grace=_PAUSE)
    data = bytearray()
    tried = 0  # the length of the data when it last failed to parse
    while (chunk := _next_chunk()) != b"":
        data += chunk or b""
        if len(data) > LARGEST:
            _discard_rest(deadline)
            raise ValueError(f"is over the limit of {LARGEST >> 20} MiB")
        # The first thing that ends like an object is tried at once, and the rest at a pause, to keep the work linear.
        may_be_complete = chunk is None or (not tried and chunk.rstrip().endswith(b"}"))
        if may_be_complete and len(data) > tried:
            tried = len(data)
            with suppress(ValueError):
                return _parse(data)
        if not deadline.left():
            break
    return _parse(data)


def _discard_rest(deadline: clock.Deadline) -> None:
    """Read on to the end, because a host whose write fails may throw the reply away."""
    while _next_chunk() and deadline.left():
        pass


def _next_chunk() -> bytes | None:
    """Return the next bytes of stdin: b"" at its end, and None if nothing comes for a moment."""
    try:
        readable, _, _ = select.select([0], [], [], _PAUSE)
        if not readable:
            return None
        return os.read(0, 1 << 20)
    except OSError as error:
        raise ValueError(f"could not be read ({error.strerror})") from None


def _parse(data: bytearray) -> object:
    try:
        text = data.decode(errors="surrogateescape").lstrip("\ufeff \t\r\n")
        value, _ = _DECODER.raw_decode(text)
    except RecursionError:
        raise ValueError("is nested deeper than Python's recursion limit") from None
    except ValueError as error:
        raise ValueError(f"is not JSON ({error})") from None
    return value
