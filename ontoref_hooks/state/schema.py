"""The upkeep of the state database: creating its tables, migrating earlier formats, and pruning."""

import json
import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..base.clock import DAY
from ..repo import worktree
from . import ledger, tables

FORMAT = 3
# In SQL, `shelf` is the name of a `tables.Table`, and `place` is the name of a worktree, or empty for a shared table.
_TABLES = (
    "CREATE TABLE docs (shelf TEXT, place BLOB, key BLOB, at REAL, doc TEXT, UNIQUE (shelf, place, key))",
    "CREATE TABLE ledger (id INTEGER PRIMARY KEY, place BLOB, at REAL, kind TEXT, doc TEXT)",
)

_OVERHEAD = 40  # bytes of a row's time and pointers
_KEEP_REMOVED_WORKTREES = 7 * DAY
_KEEP_FILES = 90 * DAY


def format_of(db: sqlite3.Connection) -> int:
    """Return the format of a database, which is 0 for an empty file."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def bring_up_to_date(db: sqlite3.Connection, common: str) -> None:
    """Create the tables, or migrate them. `common` is the git folder that holds the state.

    This takes one transaction, so that only one of several hooks does it.
    """
    db.execute("PRAGMA auto_vacuum = FULL")
    with db:
        db.execute("BEGIN IMMEDIATE")
        if (found := format_of(db)) >= FORMAT:
            return
        if found == 0:
            _create_tables(db)
        if found == 1:
            _from_1_to_2(db, common)
        if found in (1, 2):
            _from_2_to_3(db)
        db.execute(f"PRAGMA user_version = {FORMAT}")
    with suppress(sqlite3.OperationalError):  # another hook is reading; without the log, commits are only slower
        db.execute("PRAGMA journal_mode = WAL")


def _create_tables(db: sqlite3.Connection) -> None:
    for table in _TABLES:
        db.execute(table)


# Migrations


def _convert(db: sqlite3.Connection, table: str, convert: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """Rewrite each document of a table. A damaged one is left as it is, and is reported when it is read."""
    for row, doc in db.execute("SELECT rowid, doc FROM docs WHERE shelf = ?", (table,)).fetchall():
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            db.execute("UPDATE docs SET doc = ? WHERE rowid = ?", (json.dumps(convert(json.loads(doc))), row))


def _from_1_to_2(db: sqlite3.Connection, common: str) -> None:
    """Format 1 has a checksum in each row, and names a worktree by its folder, which may be renamed."""

    def name_of_worktree(root: bytes) -> bytes:
        found = worktree.at(root.decode(errors="surrogatepass")) if root else None
        if found and found.common == common:
            return os.fsencode(found.name)
        return root

    db.execute("ALTER TABLE docs RENAME TO docs_1")
    db.execute("ALTER TABLE ledger RENAME TO ledger_1")
    _create_tables(db)
    db.create_function("renamed", 1, name_of_worktree, deterministic=True)
    db.execute("REPLACE INTO docs SELECT shelf, renamed(place), key, at, doc FROM docs_1 ORDER BY rowid")
    db.execute("INSERT INTO ledger SELECT id, renamed(place), at, kind, doc FROM ledger_1")
    db.execute("DELETE FROM docs WHERE shelf IN ('sources', 'names')")  # caches with a key of another kind
    _convert(db, "turn", _turn_from_1)
    _convert(db, "history", _history_from_1)
    db.execute("DROP TABLE docs_1")
    db.execute("DROP TABLE ledger_1")


def _turn_from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Group the fields of an open turn, which format 1 kept side by side."""

    def group(**names: str) -> dict[str, Any]:
        return {name: old[was] for name, was in names.items() if was in old}

    charges = group(budget="budget", look_cost="look_cost", longest="waited", busy="spent")
    return old | {
        "charges": charges | group(on_baselines="spent_on_baselines", on_watching="spent_watching"),
        "calls": group(looked="looked", commands="calls", edits="edits"),
        "tries": {
            name: list(keys) for name, keys in group(paths="prepared", slots="tried", too_slow="unbased").items()
        },
        "blocks": group(count="blocks", total="all_blocks", work="blocked_content", contracts="blocked_for"),
    }


def _history_from_1(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"latest": old["latest"] or old["opening"], "announced": old["namings"]}


def _from_2_to_3(db: sqlite3.Connection) -> None:
    """Format 2 ran checks before each edit, and kept those results with the pending work."""
    db.execute("DELETE FROM docs WHERE shelf IN ('answer', 'rounds')")  # caches of another shape
    _convert(db, "debt", _pending_from_2)
    _convert(db, "verdict", _result_from_2)
    _convert(db, "known-red", _result_from_2)
    _convert(db, "turn", _turn_from_2)


def _pending_from_2(old: dict[str, Any]) -> dict[str, Any]:
    for edit in old.get("edits", {}).values():
        if edit["before"].isalnum():  # a blob's id, with no mode
            edit["before"] = f"100644:{edit['before']}"
    baseline = old.pop("baseline", None)
    return old | {"earlier_result": baseline and _result_from_2(baseline)}


def _result_from_2(old: dict[str, Any]) -> dict[str, Any]:
    """Pad the findings that have three parts to five. Older readers found those, so the list may be incomplete."""
    findings = old.get("findings", [])
    if any(len(key) == 3 for key in findings):
        return old | {"findings": [[*key, "", ""][:5] for key in findings], "complete": False}
    return old


def _turn_from_2(old: dict[str, Any]) -> dict[str, Any]:
    return old | {"planned_paths": old.get("tries", {}).get("paths", [])}


# Pruning


def prune(db: sqlite3.Connection, common: str, now: float) -> None:
    """Delete what is too old or has no room, and the documents of worktrees that were removed and long unused."""
    for table in tables.ALL:
        db.execute("DELETE FROM docs WHERE shelf = ? AND at < ?", (table.name, now - table.age))
        if table.room:  # a document's address is stored again in the index
            size = "2 * (LENGTH(place) + LENGTH(key)) + LENGTH(doc)"
            _keep_newest(db, "docs", f"shelf = '{table.name}'", size, table.room)
    _keep_newest(db, "ledger", "1", "LENGTH(place) + LENGTH(doc)", ledger.ROOM)
    idle = "SELECT CAST(place AS BLOB) FROM docs WHERE LENGTH(place) GROUP BY place HAVING MAX(at) < ?"
    for (place,) in db.execute(idle, (now - _KEEP_REMOVED_WORKTREES,)).fetchall():
        if not os.path.isdir(os.path.join(common, os.fsdecode(place))):  # git has forgotten that worktree
            db.execute("DELETE FROM docs WHERE place = ?", (place,))


def prune_files(folder: str, now: float) -> None:
    """Delete the files in a folder that nothing has written for 90 days."""
    with suppress(OSError):
        for entry in os.scandir(folder):
            if now - entry.stat().st_mtime > _KEEP_FILES:
                os.unlink(entry.path)


def _keep_newest(db: sqlite3.Connection, table: str, rows: str, size: str, room: int) -> None:
    """Delete the oldest of the rows that match `rows` until the rest about fit in `room` bytes.

    `rows` and `size` are SQL expressions. The newest row stays, whatever its size.
    """
    newest_first = f"SELECT rowid, IFNULL({size}, 0) FROM {table} WHERE {rows} ORDER BY rowid DESC"
    for rowid, taken in db.execute(newest_first).fetchall():
        room -= taken + _OVERHEAD
        if room < 0:
            db.execute(f"DELETE FROM {table} WHERE {rows} AND rowid < ?", (rowid,))
            return
