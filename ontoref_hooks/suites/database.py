"""The SQLite file that holds a suite's record.

The record is only a cache. One that is damaged, or of another format, is begun afresh; one that is busy or cannot be
written is left as it is. SQLite's default journal and syncing keep a power cut from corrupting it.
"""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import DecodeError, msgpack

from ..base import clock

T = TypeVar("T")
Connection = sqlite3.Connection

_FORMAT = 2
_LONGEST_WAIT = 5.0  # seconds, for another process's transaction
_SCHEMA = """
CREATE TABLE items (
    kind TEXT NOT NULL,
    content TEXT NOT NULL,
    name BLOB NOT NULL,
    saved_at REAL NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (kind, content, name)
)
"""
_UNAVAILABLE = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
)
_ERRORS = (sqlite3.DatabaseError, zlib.error, DecodeError, OSError)


class RecordTable(Generic[T]):
    """Values of one type, each stored under a name such as a file's path, and perhaps under a content too."""

    def __init__(self, kind: str, value_type: type[T]) -> None:
        self._kind = kind
        self._decoder = msgpack.Decoder(value_type)

    def get(self, db: Connection, name: str = "", content: str = "") -> T | None:
        return self.get_many(db, [name], content).get(name)

    def get_many(self, db: Connection, names: Iterable[str] | None = None, content: str = "") -> dict[str, T]:
        """Return the values that are stored under these names, or all values."""
        query = "SELECT name, data FROM items WHERE kind = ? AND content = ?"
        if names is None:
            rows = db.execute(query, (self._kind, content)).fetchall()
        else:
            rows = []
            for name in set(names):
                rows += db.execute(f"{query} AND name = ?", (self._kind, content, os.fsencode(name)))
        return {os.fsdecode(name): self._decoder.decode(zlib.decompress(data)) for name, data in rows}

    def names(self, db: Connection) -> list[str]:
        rows = db.execute("SELECT name FROM items WHERE kind = ?", (self._kind,))
        return [os.fsdecode(name) for (name,) in rows]

    def put(self, db: Connection, name: str, value: T, content: str = "") -> None:
        data = zlib.compress(msgpack.encode(value), 1)
        row = (self._kind, content, os.fsencode(name), clock.now(), data)
        db.execute("REPLACE INTO items VALUES (?, ?, ?, ?, ?)", row)

    def delete(self, db: Connection, name: str) -> None:
        db.execute("DELETE FROM items WHERE kind = ? AND content = '' AND name = ?", (self._kind, os.fsencode(name)))

    def delete_content(self, db: Connection, content: str) -> None:
        db.execute("DELETE FROM items WHERE kind = ? AND content = ?", (self._kind, content))

    def prune(self, db: Connection, saved_before: float, most_contents: int) -> None:
        """Delete the values that are old, and for each name all but those of its latest contents."""
        db.execute(
            """
            DELETE FROM items WHERE rowid IN (
                SELECT id FROM (
                    SELECT rowid AS id, saved_at, row_number() OVER (PARTITION BY name ORDER BY saved_at DESC) AS place
                    FROM items WHERE kind = ?
                ) WHERE saved_at < ? OR place > ?
            )
            """,
            (self._kind, saved_before, most_contents),
        )


def read(path: Path, work: Callable[[Connection], T]) -> T:
    """Return what `work` finds in the record, or in an empty one if the record cannot be read."""
    try:
        with closing(_connect(path, "rw")) as db:  # SQLite falls back on reading alone where it may not write
            db.execute("BEGIN")
            if _has_present_format(db):
                return work(db)
    except _ERRORS as error:
        _discard_if_damaged(path, error)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(_SCHEMA)
        return work(db)


def write(path: Path, work: Callable[[Connection], T]) -> T | None:
    """Do `work` in one transaction, and return its result. Return None if the record cannot be written."""
    for _ in range(2):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(_connect(path, "rwc")) as db:
                db.execute("BEGIN IMMEDIATE")
                if not _has_present_format(db):
                    _begin_afresh(db)
                result = work(db)
                db.execute("COMMIT")
                return result
        except _ERRORS as error:
            if not _discard_if_damaged(path, error):
                break
    return None


def _connect(path: Path, mode: str) -> Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, uri=True, timeout=_LONGEST_WAIT, isolation_level=None)


def _has_present_format(db: Connection) -> bool:
    return bool(db.execute("PRAGMA user_version").fetchone()[0] == _FORMAT)


def _begin_afresh(db: Connection) -> None:
    db.execute("PRAGMA secure_delete = ON")  # the first format held source text
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
        db.execute(f'DROP TABLE "{table}"')
    db.execute(_SCHEMA)
    db.execute(f"PRAGMA user_version = {_FORMAT}")


def _discard_if_damaged(path: Path, error: Exception) -> bool:
    """Delete the record if the error shows that it is damaged, and tell whether it was."""
    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if isinstance(error, OSError) or primary_code in _UNAVAILABLE:
        return False
    with suppress(OSError):
        path.unlink()
    return True
