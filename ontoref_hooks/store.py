"""Private state: one SQLite file that a repository's worktrees share, and the locks beside it.

State is JSON documents on named shelves, and an append-only ledger. Writes wait in memory until `commit`, so that a
killed hook leaves all of a step or none of it, and no hook holds the database while a check runs.
"""

from __future__ import annotations

import _sqlite3 as sqlite3  # without the wrapper, which imports `datetime`
import fcntl
import os
import time

from . import clock, files, lean
from .errors import Problem

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from .worktree import Worktree

FORMAT = 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS docs (shelf TEXT, place BLOB, key BLOB, at REAL, doc TEXT, UNIQUE (shelf, place, key));
CREATE TABLE IF NOT EXISTS ledger (id INTEGER PRIMARY KEY, place BLOB, at REAL, kind TEXT, doc TEXT);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_MB = 1 << 20
# How long a shelf keeps a document, and how many bytes it holds. Shelves not named here are emptied by their owners.
_RETENTION = {
    "verdict": (8 * clock.HOUR, 6 * _MB),
    "edit": (clock.DAY, _MB),
    "session": (30 * clock.DAY, 2 * _MB),
    "cost": (90 * clock.DAY, 2 * _MB),
    "nickel": (90 * clock.DAY, 3 * _MB),
    "signature": (90 * clock.DAY, _MB),
    "terms": (90 * clock.DAY, 4 * _MB),
    "tree": (30 * clock.DAY, 4 * _MB),
}
_LEDGER_BYTES = 10 * _MB
_LOG_BYTES = 8 * _MB
_PRUNE_AFTER = 2 * _MB  # written since the last pruning
_ROW_BYTES = 150  # what a row and its index entry take beside the document
_BUSY_S = 2.0


class StateError(Problem):
    pass


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class Store:
    """One worktree's view of the state. A `shared` shelf is the same for all worktrees."""

    def __init__(self, worktree: Worktree, *, in_memory: bool = False) -> None:
        self.worktree, self.in_memory = worktree, in_memory
        self.folder = f"{worktree.common}/ontoref-hooks"
        self.file = f"{self.folder}/state.db"
        self._place = _bytes(worktree.root)
        self._changes: dict[tuple[str, bytes, bytes], str | None] = {}
        self._entries: list[tuple[bytes, float, str, str]] = []
        self._locks: int | None = None
        try:
            if not in_memory and not os.path.exists(self.file):
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
            self._db = sqlite3.connect(":memory:" if in_memory else self.file, timeout=_BUSY_S, isolation_level=None)
            # A killed process cannot harm the file. A power cut can, and then it is set aside and made anew.
            self._db.execute("PRAGMA synchronous = OFF")
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if not found:
                self._db.executescript(_SCHEMA)
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error
        if found > FORMAT:
            raise StateError(f"{self.file} was written by a newer version (format {found})", "Upgrade ontoref-hooks.")

    def _explain(self, error: Exception) -> StateError:
        if type(error) is sqlite3.DatabaseError or isinstance(error, ValueError):  # no subclass of it means damage
            try:
                os.replace(self.file, f"{self.file}.corrupt")
                files.remove(f"{self.file}-journal")
            except OSError:
                return StateError(f"{self.file} is corrupt", f"Delete {self.folder}, then run `ontoref-hook trust`.")
            return StateError(f"{self.file} was corrupt and has been set aside", "Run `ontoref-hook trust` again.")
        return StateError(f"the state in {self.folder} cannot be used: {error}", "Check its disk and permissions.")

    def _query(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _parse(self, doc: str) -> Any:
        try:
            return lean.loads(doc)
        except ValueError as error:
            raise self._explain(error) from error

    def _address(self, shelf: str, key: str, shared: bool) -> tuple[str, bytes, bytes]:
        return shelf, b"" if shared else self._place, _bytes(key)

    def get(self, shelf: str, key: str = "", *, shared: bool = False) -> Any:
        """The document, or None."""
        address = self._address(shelf, key, shared)
        if address in self._changes:
            doc = self._changes[address]
        else:
            rows = self._query("SELECT doc FROM docs WHERE shelf = ? AND place = ? AND key = ?", *address)
            doc = rows[0][0] if rows else None
        return None if doc is None else self._parse(doc)

    def all(self, shelf: str, *, shared: bool = False) -> dict[str, Any]:
        where = self._address(shelf, "", shared)[:2]
        docs = dict(self._query("SELECT key, doc FROM docs WHERE shelf = ? AND place = ?", *where))
        docs |= {address[2]: doc for address, doc in self._changes.items() if address[:2] == where}
        return {key.decode(errors="surrogatepass"): self._parse(doc) for key, doc in docs.items() if doc is not None}

    def put(self, shelf: str, key: str, doc: object, *, shared: bool = False) -> None:
        """None removes the document."""
        self._changes[self._address(shelf, key, shared)] = None if doc is None else lean.dumps(doc)

    def record(self, kind: str, /, **facts: object) -> None:
        self._entries.append((self._place, clock.now(), kind, lean.dumps(facts)))

    def ledger(self, *kinds: str, most: int = -1) -> Iterator[dict[str, Any]]:
        """This worktree's entries of the given kinds, newest first."""
        sql = f"SELECT at, kind, doc FROM ledger WHERE place = ? AND kind IN ({', '.join('?' * len(kinds))})"
        for at, kind, doc in self._query(f"{sql} ORDER BY id DESC LIMIT ?", self._place, *kinds, most):
            yield {**self._parse(doc), "at": at, "kind": kind}

    def commit(self) -> None:
        if not self._changes and not self._entries:
            return
        now = clock.now()
        kept = [(*address, now, doc) for address, doc in self._changes.items() if doc is not None]
        gone = [address for address, doc in self._changes.items() if doc is None]
        try:
            with self._db as db:
                db.execute("BEGIN IMMEDIATE")
                db.executemany("REPLACE INTO docs VALUES (?, ?, ?, ?, ?)", kept)
                if gone:
                    db.executemany("DELETE FROM docs WHERE shelf = ? AND place = ? AND key = ?", gone)
                if self._entries:
                    db.executemany("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?)", self._entries)
                    self._prune_when_due([*kept, *self._entries], now)
        except sqlite3.Error as error:
            raise self._explain(error) from error
        self._changes.clear()
        self._entries.clear()

    def _prune_when_due(self, rows: Sequence[Sequence[Any]], now: float) -> None:
        # Drawn by lot, in proportion to the bytes written, which spares every commit the upkeep of a counter.
        if int.from_bytes(os.urandom(4)) % _PRUNE_AFTER >= 8 * sum(len(row[-1]) + _ROW_BYTES for row in rows):
            return
        newer = f"SUM(LENGTH(doc) + {_ROW_BYTES}) OVER (ORDER BY rowid DESC) - LENGTH(doc)"
        for shelf, (age, size) in _RETENTION.items():
            aged = f"SELECT rowid AS id, at, {newer} AS newer FROM docs WHERE shelf = ?"
            self._db.execute(
                f"DELETE FROM docs WHERE rowid IN (SELECT id FROM ({aged}) WHERE at < ? OR newer > ?)",
                (shelf, now - age, size),
            )
        # Entries are short, so their count stands for their size, and nothing has to read them all.
        self._db.execute("DELETE FROM ledger WHERE id < (SELECT MAX(id) FROM ledger) - ?", (_LEDGER_BYTES // 250,))

    def lock(self, name: str, deadline: clock.Deadline | None = None, *, together: bool = False) -> bool:
        """Take a lock of this worktree's, waiting until the deadline if there is one. The end of the process frees it.

        Any number of processes can hold a lock `together`. Each name is one byte of one file, so locks leave no litter.
        """
        while not self._lockf((fcntl.LOCK_SH if together else fcntl.LOCK_EX) | fcntl.LOCK_NB, name):
            if not deadline or not deadline.left():
                return False
            time.sleep(0.003)
        return True

    def unlock(self, name: str) -> None:
        self._lockf(fcntl.LOCK_UN, name)

    def held_elsewhere(self, name: str) -> bool:
        free = self.lock(name)
        self.unlock(name)
        return not free

    def _lockf(self, how: int, name: str) -> bool:
        try:
            if self._locks is None:
                self._locks = os.open(f"{self.folder}/locks", os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.lockf(self._locks, how, 1, int(lean.digest(self.worktree.root, name)[:12], 16))
        except (BlockingIOError, PermissionError):
            return self._locks is None
        except OSError:  # where state cannot be written nothing is shared, and the commit will say so
            pass
        return True

    def log(self, text: str) -> str:
        """Keep a text that is too long for a reply, and give its path; empty if it could not be kept."""
        folder = f"{self.folder}/logs"
        path = f"{folder}/{clock.now_ns():x}.log"
        try:
            os.makedirs(folder, mode=0o700, exist_ok=True)
            room = _LOG_BYTES - len(text)
            for entry in sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True):
                room -= entry.stat().st_size + 4096
                if room < 0:
                    files.remove(entry.path)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(text.encode(errors="replace"))
        except OSError:
            files.remove(path)
            return ""
        return path

    def close(self) -> None:
        self._db.close()
        if self._locks is not None:
            os.close(self._locks)
            self._locks = None
