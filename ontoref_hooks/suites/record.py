"""The record of a suite: each test's time, and its reach, which is the set of functions and files that it used."""

import os
from array import array
from collections.abc import Collection, Iterable
from zlib import crc32

from msgspec import Struct

_FEW_KEYS = 6  # up to so many, a search of the bytes for each is quicker than unpacking them


def key(path: str, function: str = "") -> int:
    """Return the key of a function in a file or, without a function, of any use of the file.

    Two things that share a key only cause a test to be run needlessly.
    """
    return crc32(os.fsencode(f"{path}:{function}"))


UNSEEN = key("", "unseen")  # in a reach: the test started a process, so it may have used anything


def pack(keys: Iterable[int]) -> bytes:
    """Return keys as 32-bit numbers in the machine's byte order."""
    return array("I", sorted(keys)).tobytes()


def unpack(reach: bytes) -> memoryview:
    return memoryview(reach).cast("I")


class Keys:
    """A set of keys to look for in the reach of many tests."""

    def __init__(self, keys: Collection[int]) -> None:
        self._keys = frozenset(keys)
        self._packed = [pack([key]) for key in keys]

    def are_in(self, reach: bytes) -> bool:
        """Tell whether a reach has any of the keys."""
        if len(self._packed) <= _FEW_KEYS and not any(map(reach.__contains__, self._packed)):
            return False
        return not self._keys.isdisjoint(unpack(reach))


class RecordEntry(Struct, frozen=True, array_like=True, gc=False):
    """What is known of one test. A runner that records by file has an entry whose id is the file."""

    id: str
    seconds: float | None = None
    reach: bytes | None = None  # None if it is not known, as for a test that was skipped
    stale: bool = False  # code that it used has changed since it was recorded, so it may now go further
    startup_version: int = 0  # of the sources, when its reach and that of start-up were last recorded together
    was_skipped: bool = False  # at its last run


class Record(Struct, kw_only=True):
    entries: dict[str, list[RecordEntry]] = {}  # by test file
    startup_reach: bytes = b""  # what was used outside any test
    test_files: list[str] | None = None  # all of the command's own, when it last told them
    changed_since: dict[int, frozenset[int]] = {}  # for a version of the sources: the keys that differ now

    def all_entries(self) -> list[RecordEntry]:
        return [entry for entries in self.entries.values() for entry in entries]
