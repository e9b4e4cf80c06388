"""Pruning the database to the ages and sizes that `tables` and `ledger` declare."""

import os
from contextlib import suppress
from sqlite3 import Connection

from ..base.clock import DAY
from . import ledger, tables

_OVERHEAD = 40  # bytes of a row's time and pointers


def prune(db: Connection, common: str, now: float) -> None:
    """Delete what is too old or has no room, and the documents of worktrees that were removed and long unused."""
    for table in tables.ALL:
        db.execute("DELETE FROM docs WHERE shelf = ? AND at < ?", (table.name, now - table.age))
        if table.room:  # a document's address is stored again in the index
            size = "2 * (LENGTH(place) + LENGTH(key)) + LENGTH(doc)"
            _keep_newest(db, "docs", f"shelf = '{table.name}'", size, table.room)
    _keep_newest(db, "ledger", "1", "LENGTH(place) + LENGTH(doc)", ledger.ROOM)
    idle = "SELECT CAST(place AS BLOB) FROM docs WHERE LENGTH(place) GROUP BY place HAVING MAX(at) < ?"
    for (place,) in db.execute(idle, (now - 7 * DAY,)).fetchall():
        if not os.path.isdir(os.path.join(common, os.fsdecode(place))):  # git has forgotten that worktree
            db.execute("DELETE FROM docs WHERE place = ?", (place,))


def prune_files(folder: str, now: float) -> None:
    """Delete the files in a folder that nothing has written for 90 days."""
    with suppress(OSError):
        for entry in os.scandir(folder):
            if now - entry.stat().st_mtime > 90 * DAY:
                os.unlink(entry.path)


def _keep_newest(db: Connection, table: str, rows: str, size: str, room: int) -> None:
    """Delete the oldest of the rows that match `rows` until the rest about fit in `room` bytes.

    `rows` and `size` are SQL expressions. The newest row stays, whatever its size.
    """
    newest_first = f"SELECT rowid, IFNULL({size}, 0) FROM {table} WHERE {rows} ORDER BY rowid DESC"
    for rowid, taken in db.execute(newest_first).fetchall():
        room -= taken + _OVERHEAD
        if room < 0:
            db.execute(f"DELETE FROM {table} WHERE {rows} AND rowid < ?", (rowid,))
            return
