"""Reading one event from a host that may never close the pipe."""

from __future__ import annotations

import json
import os
import select

from ..base import clock

LARGEST = 64 << 20  # an edit's event carries the whole file
PATIENCE = 5.0  # seconds for all of it to arrive
_PAUSE = 0.05  # seconds of silence, after which what has arrived may be all


_DECODER = json.JSONDecoder()  # which, unlike msgspec, takes half of a surrogate pair and text after the value


def read() -> object:
    """Raises ValueError, with words that follow "The event"."""
    deadline = clock.Deadline(PATIENCE, grace=_PAUSE)
    data = bytearray()
    tried = 0  # how much of it has been found wanting
    while (chunk := _next_chunk()) != b"":
        data += chunk or b""
        if len(data) > LARGEST:
            while _next_chunk() and deadline.left():  # a host whose write fails may throw the reply away
                pass
            raise ValueError(f"is over the limit of {LARGEST >> 20} MiB")
        # The first thing that ends like an object is tried at once, and the rest at a pause, to keep the work linear.
        if len(data) > tried and (chunk is None or (not tried and chunk.rstrip().endswith(b"}"))):
            tried = len(data)
            try:
                return _parse(data)
            except ValueError:
                pass
        if not deadline.left():
            break
    return _parse(data)


def _next_chunk() -> bytes | None:
    """Empty at the end, and None at a pause."""
    try:
        return os.read(0, 1 << 20) if select.select([0], [], [], _PAUSE)[0] else None
    except OSError as error:
        raise ValueError(f"could not be read ({error.strerror})") from None


def _parse(data: bytearray) -> object:
    try:
        return _DECODER.raw_decode(data.decode(errors="surrogateescape").lstrip("\ufeff \t\r\n"))[0]
    except RecursionError:
        raise ValueError("is nested deeper than Python's recursion limit") from None
    except ValueError as error:
        raise ValueError(f"is not JSON ({error})") from None
