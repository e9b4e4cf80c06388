"""The record that one update of the copy leaves for the next: what the copy holds, and what is still to be done."""

from __future__ import annotations

import os

from msgspec import Struct

from ..base import codec, files
from .rules import Treatment
from .stamps import stamp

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
    joined_names: str = ""  # Its entries, joined by slashes. One string loads many times faster than a list.
    is_repository: bool = False

    @property
    def names(self) -> set[str]:
        return set(filter(None, self.joined_names.split("/")))


class Write(Struct):
    """A file that is still to be written."""

    modified: int  # The modification time of the user's file, in nanoseconds.
    size: int
    undoes_a_run: bool = False  # The user's file is as it was, and only the copy's was touched.


class Ledger(Struct, kw_only=True):
    """What is known of the copy. Its paths are relative to the root."""

    folders: dict[str, Folder] = {}
    left_out: set[str] = set()  # The user's files and folders that are not copied.
    departures: set[str] = set()  # See `Content.replaced_paths`.
    origin_stamps: dict[str, str] = {}  # The recent stamps of the user's files. See `stamps.Stamps`.
    copy_stamps: dict[str, str] = {}  # Those of the copy's files.
    indexes: list[str] = []  # The stamps of the two files that hold the older stamps.
    versions: dict[str, list[tuple[int, int]]] = {}  # See `writing.ModificationTimes`.
    latest_time: int = 0  # The latest modification time that a file of the copy was given.
    repositories: dict[str, list[str]] = {}  # See `Repository.update`.
    siblings: dict[str, list[str]] = {}  # For each manifest, the dependencies outside the project that it names.
    to_visit: list[str] = []  # A heap, so that a folder comes before what it holds.
    to_write: dict[str, Write] = {}
    was_complete: bool = False  # Until it is true, nothing has run in the copy, and so nothing was built there.

    def save(self, home: str) -> None:
        self.indexes = _stamps_of_indexes(home)
        files.write(os.path.join(home, _LEDGER), codec.dumps(self).encode(), 0o600, durably=False)


def load_ledger(home: str) -> Ledger | None:
    """Return the saved ledger, or None if it is missing or damaged, or does not belong with the indexes beside it."""
    try:
        with open(os.path.join(home, _LEDGER), "rb") as file:
            ledger = codec.loads(file.read(), Ledger)
    except (OSError, ValueError):
        return None
    if ledger.indexes != _stamps_of_indexes(home):
        return None
    return ledger


def stamps_of_records(home: str) -> list[str]:
    """Return the stamps of the ledger's file and of both indexes, which show whether any of them was touched."""
    return [stamp(os.path.join(home, _LEDGER)), *_stamps_of_indexes(home)]


def _stamps_of_indexes(home: str) -> list[str]:
    return [stamp(f"{home}/{name}/index") for name in (ORIGIN_STAMPS, COPY_STAMPS)]
