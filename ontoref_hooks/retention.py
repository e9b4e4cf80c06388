"""What the state keeps, and for how long. With the logs, the sizes here add up to well under 50 MB."""

from __future__ import annotations

import os

from .clock import DAY, HOUR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from sqlite3 import Connection

MB = 1_000_000
# The age and the bytes. The newest document always stays, and a shelf that is not named is emptied by its owner.
SHELVES = {
    "verdict": (8 * HOUR, 6 * MB),
    "edit": (DAY, MB),
    "session": (30 * DAY, 2 * MB),
    "tree": (30 * DAY, 4 * MB),
    "last-block": (90 * DAY, MB),
    "cost": (90 * DAY, MB),
    "nickel": (90 * DAY, 2 * MB),
    "signature": (90 * DAY, MB),
    "terms": (90 * DAY, 4 * MB),
}
LEDGER = 12 * MB
_OVERHEAD = 40  # bytes of a row's time, seal and pointers


def prune(db: Connection, now: float) -> None:
    for shelf, (age, room) in SHELVES.items():
        db.execute("DELETE FROM docs WHERE shelf = ? AND at < ?", (shelf, now - age))
        # A document's address is stored again in the index.
        _keep_newest(db, "docs", f"shelf = '{shelf}'", "2 * (LENGTH(place) + LENGTH(key)) + LENGTH(doc)", room)
    _keep_newest(db, "ledger", "1", "LENGTH(place) + LENGTH(doc)", LEDGER)
    # The week's grace is for a worktree that only a container sees, or that lies on a disk which is unplugged.
    idle = "SELECT CAST(place AS BLOB) FROM docs WHERE LENGTH(place) GROUP BY place HAVING MAX(at) < ?"
    for (place,) in db.execute(idle, (now - 7 * DAY,)).fetchall():
        if not os.path.isdir(place.decode(errors="surrogatepass")):
            db.execute("DELETE FROM docs WHERE place = ?", (place,))


def _keep_newest(db: Connection, table: str, rows: str, size: str, room: int) -> None:
    newest_first = f"SELECT rowid, IFNULL({size}, 0) FROM {table} WHERE {rows} ORDER BY rowid DESC"
    for rowid, taken in db.execute(newest_first).fetchall():
        room -= taken + _OVERHEAD
        if room < 0:
            db.execute(f"DELETE FROM {table} WHERE {rows} AND rowid < ?", (rowid,))
            return
