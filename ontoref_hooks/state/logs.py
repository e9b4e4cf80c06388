"""Log files for texts that are too long for a reply. Only the user can read them, and their total size is limited."""

from __future__ import annotations

import os

from ..base import codec, files

ROOM = 8_000_000  # bytes
_BLOCK = 4096  # bytes; the least that a file takes on disk


class Logs:
    """The folder of logs.

    The logs of one event push out older ones but never each other, so that every path in a reply leads somewhere.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._own: dict[str, int] = {}  # the sizes of this event's logs, by path
        self._older: dict[str, int] | None = None  # those of the other logs, newest first

    def keep(self, text: str) -> str:
        """Write a log and return its path, or "" if it could not be kept. The same text has the same path."""
        path = f"{self._folder}/{codec.digest(text)[:16]}.log"
        if path in self._own:
            return path
        share = (ROOM - sum(self._own.values())) // 2  # The other half is left for this event's later logs.
        if share < _BLOCK:
            return ""
        data = _head_and_tail(text.encode(errors="replace"), share)
        try:
            self._make_room(path, len(data) + _BLOCK)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(data)
        except OSError:
            return ""
        self._own[path] = len(data) + _BLOCK
        return path

    def _make_room(self, path: str, size: int) -> None:
        if self._older is None:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            self._older = _sizes(self._folder)
        self._older.pop(path, None)
        excess = size + sum(self._own.values()) + sum(self._older.values()) - ROOM
        while excess > 0 and self._older:
            oldest, freed = self._older.popitem()
            files.remove(oldest)
            excess -= freed


def _head_and_tail(data: bytes, max_bytes: int) -> bytes:
    if len(data) <= max_bytes:
        return data
    both_ends = data[: max_bytes // 2] + b"\n...\n" + data[-max_bytes // 2 :]
    return both_ends.decode(errors="ignore").encode()  # This drops a character that was cut in two.


def _sizes(folder: str) -> dict[str, int]:
    """Return the room that each file in a folder takes, newest first."""
    found = []
    for entry in os.scandir(folder):
        try:
            found.append((entry.stat().st_mtime_ns, entry.path, entry.stat().st_size + _BLOCK))
        except FileNotFoundError:  # another hook has just pushed it out
            continue
    return {path: size for _, path, size in sorted(found, reverse=True)}
