"""The tables of the state database, and the way to them from each earlier format."""

import json
import os
import sqlite3
from contextlib import suppress
from typing import Any

from ..repo import worktree

FORMAT = 2
_TABLES = (
    "CREATE TABLE docs (shelf TEXT, place BLOB, key BLOB, at REAL, doc TEXT, UNIQUE (shelf, place, key))",
    "CREATE TABLE ledger (id INTEGER PRIMARY KEY, place BLOB, at REAL, kind TEXT, doc TEXT)",
)


def format_of(db: sqlite3.Connection) -> int:
    """0 for an empty file."""
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def bring_up_to_date(db: sqlite3.Connection, common: str) -> None:
    """In one transaction, so that of several hooks one does it. `common` is the git folder that holds the state."""
    db.execute("PRAGMA auto_vacuum = FULL")
    with db:
        db.execute("BEGIN IMMEDIATE")
        if (found := format_of(db)) >= FORMAT:
            return
        if found:
            db.execute("ALTER TABLE docs RENAME TO docs_1")
            db.execute("ALTER TABLE ledger RENAME TO ledger_1")
        for table in _TABLES:
            db.execute(table)
        if found:
            _copy_from_1(db, common)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _copy_from_1(db: sqlite3.Connection, common: str) -> None:
    """Format 1 has a checksum in each row, and names a worktree by its folder, which may be renamed."""

    def place(root: bytes) -> bytes:
        found = worktree.at(root.decode(errors="surrogatepass")) if root else None
        return os.fsencode(found.name) if found and found.common == common else root

    db.create_function("renamed", 1, place, deterministic=True)
    db.execute("REPLACE INTO docs SELECT shelf, renamed(place), key, at, doc FROM docs_1 ORDER BY rowid")
    db.execute("INSERT INTO ledger SELECT id, renamed(place), at, kind, doc FROM ledger_1")
    db.execute("DELETE FROM docs WHERE shelf IN ('sources', 'names')")  # caches with a key of another kind
    for shelf, convert in (("turn", _turn_from_1), ("history", _history_from_1)):
        for row, doc in db.execute("SELECT rowid, doc FROM docs WHERE shelf = ?", (shelf,)).fetchall():
            with suppress(ValueError, LookupError, TypeError):  # a damaged one is told of when it is read
                db.execute("UPDATE docs SET doc = ? WHERE rowid = ?", (json.dumps(convert(json.loads(doc))), row))
    db.execute("DROP TABLE docs_1")
    db.execute("DROP TABLE ledger_1")


def _turn_from_1(old: dict[str, Any]) -> dict[str, Any]:
    """Its fields were not grouped."""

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
