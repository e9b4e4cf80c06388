"""Reach is a set of 32-bit keys. Two things that share a key only cause a test to be run needlessly."""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable
from zlib import crc32


def key(path: str, function: str = "") -> int:
    """Stands for a function of a file or, without one, for any use of the file."""
    return crc32(os.fsencode(f"{path}:{function}"))


SUBPROCESS = key("", "subprocess")


def pack(keys: Iterable[int]) -> bytes:
    return array("I", sorted(keys)).tobytes()


def unpack(reach: bytes) -> memoryview:
    return memoryview(reach).cast("I")
