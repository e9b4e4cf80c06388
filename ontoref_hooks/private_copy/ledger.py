"""The record that one update of the copy leaves for the next."""

from __future__ import annotations

import os

from msgspec import Struct

from ..base import codec, files
from . import stamps
from .rules import Treatment

# These are names in the copy's home. A ledger of another format gets another name, and its copy is made anew.
_LEDGER = "ledger-1.json"
ORIGIN_STAMPS = "origin-stamps"
COPY_STAMPS = "copy-stamps"


class Folder(Struct):
    """A folder of the copy, as it was when it was last visited."""

    treatment: Treatment
    origin: str  # The user's folder, or "" if only replaced files lie in it.
    origin_stamp: str = ""
    copy_stamp: str = ""
    joined_names: str = ""  # One string loads many times faster than a list.
    is_repository: bool = False

    @property
    def names(self) -> set[str]:
        return set(filter(None, self.joined_names.split("/")))


class Write(Struct):
    """A file that is still to be written."""

    modified: int
    size: int
    undoes_a_run: bool = False  # The user's file is as it was, and only the copy's was touched.


class Ledger(Struct, kw_only=True):
    """Its paths are relative to the root."""

    folders: dict[str, Folder] = {}
    left_out: set[str] = set()
    departures: set[str] = set()  # Where the copy was made to differ from the worktree.
    origin_stamps: dict[str, str] = {}
    copy_stamps: dict[str, str] = {}
    indexes: list[str] = []  # The stamps of the two files that hold the older stamps.
    versions: dict[str, list[tuple[int, int]]] = {}  # See `Times`.
    latest_time: int = 0
    repositories: dict[str, list[str]] = {}  # See `Repository.update`.
    siblings: dict[str, list[str]] = {}  # For each manifest, the dependencies outside the project that it names.
    to_visit: list[str] = []  # A heap, so that a folder comes before what it holds.
    to_write: dict[str, Write] = {}
    was_complete: bool = False  # Until it is true, nothing has run in the copy, and so nothing was built there.

    def save(self, home: str) -> None:
        self.indexes = _stamps_of_indexes(home)
        files.write(os.path.join(home, _LEDGER), codec.dumps(self).encode(), 0o600, durably=False)


def load(home: str) -> Ledger | None:
    """Return None if the ledger is missing or damaged, or does not belong with the stamps beside it."""
    try:
        with open(os.path.join(home, _LEDGER), "rb") as file:
            ledger = codec.loads(file.read(), Ledger)
    except (OSError, ValueError):
        return None
    if ledger.indexes != _stamps_of_indexes(home):
        return None
    return ledger


def seal(home: str) -> list[str]:
    """Return a value that changes if any of the records does."""
    return [stamps.stamp(os.path.join(home, _LEDGER)), *_stamps_of_indexes(home)]


def _stamps_of_indexes(home: str) -> list[str]:
    return [stamps.stamp(f"{home}/{name}/index") for name in (ORIGIN_STAMPS, COPY_STAMPS)]
