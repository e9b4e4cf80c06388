"""Texts that are too long for a reply, kept for their owner's eyes in a folder of bounded size."""

from __future__ import annotations

import os

from ..base import codec, files

ROOM = 8_000_000  # bytes
_BLOCK = 4096  # the least that a file takes


class Logs:
    """The folder of logs.

    The logs of one event push out older ones but never each other, so that every path in a reply leads somewhere.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._own: dict[str, int] = {}  # sizes by path
        self._older: dict[str, int] | None = None  # the same, newest first

    def keep(self, text: str) -> str:
        """Write a log and return its path, or "" if it could not be kept. The same text has the same path."""
        path = f"{self._folder}/{codec.digest(text)[:16]}.log"
        if path in self._own:
            return path
        share = (ROOM - sum(self._own.values())) // 2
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


def _head_and_tail(data: bytes, most: int) -> bytes:
    if len(data) <= most:
        return data
    return (data[: most // 2] + b"\n...\n" + data[-most // 2 :]).decode(errors="ignore").encode()


def _sizes(folder: str) -> dict[str, int]:
    """Return the room that each file in a folder takes, newest first."""
    found = []
    for entry in os.scandir(folder):
        try:
            found.append((entry.stat().st_mtime_ns, entry.path, entry.stat().st_size + _BLOCK))
        except FileNotFoundError:  # another hook has just pushed it out
            continue
    return {path: size for _, path, size in sorted(found, reverse=True)}
