"""Notices connections to servers that this process did not start."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_STREAM = 1  # socket.SOCK_STREAM; to connect a datagram socket reaches no server


def watch(report: Callable[[str], None]) -> None:
    """Call `report` with "host:port", or the path of a socket, for each connection from now on."""
    bound: weakref.WeakSet[Any] = weakref.WeakSet()

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.bind":
            with suppress(TypeError):  # A bare `_socket.socket` cannot be referred to weakly.
                bound.add(arguments[0])
        elif event == "socket.connect":
            client, address = arguments
            if client.type == _STREAM and not any(_listens_at(server, address) for server in list(bound)):
                report(_spelled(address))

    sys.addaudithook(audit)


def _listens_at(server: Any, address: object) -> bool:
    try:
        own_address = server.getsockname()
    except OSError:  # It has been closed.
        return False
    if isinstance(address, tuple) and isinstance(own_address, tuple):
        return address[1:2] == own_address[1:2]
    return bool(address == own_address)


def _spelled(address: object) -> str:
    if isinstance(address, tuple):
        return ":".join(map(str, address[:2]))
    if isinstance(address, bytes):
        return address.decode(errors="replace")
    return str(address)
