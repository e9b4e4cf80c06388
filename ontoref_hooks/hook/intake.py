"""Reading one event from a host that may never close the pipe."""

from __future__ import annotations

import os
import select

from .. import lean

LARGEST = 64 << 20  # an edit's event carries the whole file
_PATIENCE = 3.0  # seconds of silence


def read() -> object:
    """Raises ValueError, with words that follow "The event"."""
    data = bytearray()
    tried = 0
    while select.select([0], [], [], _PATIENCE)[0] and (chunk := os.read(0, 1 << 20)):
        data += chunk
        if len(data) > LARGEST:
            raise ValueError(f"is over the limit of {LARGEST >> 20} MiB")
        # What ends like an object may be whole. A big one is tried again only after a pause, to keep the work linear.
        if chunk.rstrip().endswith(b"}") and not (tried and select.select([0], [], [], 0.05)[0]):
            tried += 1
            try:
                return _parse(data)
            except ValueError:
                continue
    return _parse(data)


def _parse(data: bytearray) -> object:
    try:
        return lean.loads(data.decode(errors="surrogateescape").lstrip("\ufeff \t\r\n"))
    except RecursionError:
        raise ValueError("is nested deeper than Python's recursion limit") from None
    except ValueError as error:
        raise ValueError(f"is not JSON ({error})") from None
