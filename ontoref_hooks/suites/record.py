"""The record of a suite: each test's time, and its reach, which is the set of functions and files that it used."""

import os
from array import array
from collections.abc import Iterable
from zlib import crc32

from msgspec import Struct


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


class Entry(Struct, frozen=True, array_like=True):
    """What is known of one test. A runner that records by file has an entry whose id is the file."""

    id: str
    seconds: float | None = None
    reach: bytes | None = None  # None if it is not known, as for a test that was skipped
    stale: bool = False  # code that it used has changed since it was recorded, so it may now go further


class Record(Struct, kw_only=True):
    entries: dict[str, list[Entry]] = {}  # by test file
    startup_reach: bytes = b""  # what was used outside any test
    test_files: list[str] | None = None  # all of the command's own, when it last told them
