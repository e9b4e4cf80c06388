"""Private state: one SQLite file that a repository's worktrees share, and the locks and logs beside it.

State is JSON documents on named shelves, and an append-only ledger. Writes wait in memory until `commit`, so that a
killed hook leaves all of a step or none of it, and no hook holds the database while a check runs. Each row has a
seal, so that what is read is what was written, and no reader has to doubt a document's shape.
"""

from __future__ import annotations

import fcntl
import os
import time

from . import clock, files, lean
from .errors import Problem
from .lean_sqlite import sqlite3

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .logs import Logs
    from .worktree import Worktree

FORMAT = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS docs (
    shelf TEXT, place BLOB, key BLOB, at REAL, doc TEXT, seal INTEGER, UNIQUE (shelf, place, key)
);
CREATE TABLE IF NOT EXISTS ledger (id INTEGER PRIMARY KEY, place BLOB, at REAL, kind TEXT, doc TEXT, seal INTEGER);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_PRUNE_AFTER = 500  # pages of 4 KiB by which the file has grown since it was last pruned
_BUSY_S = 2.0
# What SQLite says of a file that is not as we left it: SQLITE_ERROR is for a missing table or column.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "SQLITE_CONSTRAINT", "SQLITE_MISMATCH")


class StateError(Problem):
    pass


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _seal(group: object, label: object, doc: object) -> int:
    """Of a shelf, a key and a document; or of a kind, the SQL type of its time, and an entry."""
    return lean.checksum(f"{group} {label!r} {doc}".encode())


class Store:
    """One worktree's view of the state. A `shared` shelf is the same for all worktrees."""

    def __init__(self, worktree: Worktree, *, in_memory: bool = False) -> None:
        self.worktree, self.in_memory = worktree, in_memory
        self.folder = f"{worktree.common}/ontoref-hooks"
        self.file = f"{self.folder}/state.db"
        self._place = _bytes(worktree.root)
        self._changes: dict[tuple[str, bytes, bytes], str | None] = {}
        self._entries: list[tuple[str, float, str]] = []
        self._locks: int | None = None
        self._logs: Logs | None = None
        try:
            self._open()
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from error

    def _open(self) -> None:
        if not self.in_memory:
            if not os.path.exists(self.file):
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                os.close(os.open(self.file, os.O_RDONLY | os.O_CREAT, 0o600))
            self._opened = os.stat(self.file)
        self._db = sqlite3.connect(":memory:" if self.in_memory else self.file, timeout=_BUSY_S, isolation_level=None)
        # A killed process cannot harm the file. A power cut can, and then it is set aside and made anew.
        self._db.execute("PRAGMA synchronous = OFF")
        (found,) = self._db.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise StateError(f"{self.file} was written by a newer version (format {found})", "Upgrade ontoref-hooks.")
        if not found:
            self._db.executescript(_SCHEMA)

    def _explain(self, error: Exception) -> StateError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(_DAMAGE) or (isinstance(error, sqlite3.OperationalError) and not code):  # none: not UTF-8
            return self._set_aside()
        return StateError(f"the state in {self.folder} cannot be used: {error}", "Check its disk and permissions.")

    def _set_aside(self) -> StateError:
        """Go on with an empty state in place of a damaged one."""
        self.discard()
        try:
            self._db.close()
            if os.path.samestat(os.stat(self.file), self._opened):  # or else another hook has been quicker
                files.remove(f"{self.file}-journal")
                os.replace(self.file, f"{self.file}.corrupt")
            self._open()
        except (sqlite3.Error, OSError):
            self.in_memory = True
            self._open()
            return StateError(f"{self.file} is corrupt", f"Delete {self.folder}, then run `ontoref-hook trust`.")
        return StateError(f"{self.file} was corrupt and has been set aside", "Run `ontoref-hook trust` again.")

    def _query(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def _sealed(self, sql: str, *values: object) -> list[Any]:
        """The rows of a query that starts with what `_seal` takes, and the seal."""
        rows = self._query(sql, *values)
        if any(_seal(*row[:3]) != row[3] for row in rows):
            raise self._set_aside()
        return rows

    def verify(self) -> None:
        """Look for damage everywhere, and not only in what is read. Raises StateError."""
        if self._query("PRAGMA quick_check") != [("ok",)]:
            raise self._set_aside()
        self._sealed("SELECT shelf, key, doc, seal FROM docs")
        self._sealed("SELECT kind, TYPEOF(at), doc, seal FROM ledger")

    def _address(self, shelf: str, key: str, shared: bool) -> tuple[str, bytes, bytes]:
        return shelf, b"" if shared else self._place, _bytes(key)

    def get(self, shelf: str, key: str = "", *, shared: bool = False) -> Any:
        """The document, or None."""
        address = self._address(shelf, key, shared)
        if address in self._changes:
            doc = self._changes[address]
        else:
            sql = "SELECT shelf, key, doc, seal FROM docs WHERE shelf = ? AND place = ? AND key = ?"
            doc = next((doc for _, _, doc, _ in self._sealed(sql, *address)), None)
        return None if doc is None else lean.loads(doc)

    def all(self, shelf: str, *, shared: bool = False) -> dict[str, Any]:
        where = self._address(shelf, "", shared)[:2]
        rows = self._sealed("SELECT shelf, key, doc, seal FROM docs WHERE shelf = ? AND place = ?", *where)
        docs = {key: doc for _, key, doc, _ in rows}
        docs |= {address[2]: doc for address, doc in self._changes.items() if address[:2] == where}
        return {key.decode(errors="surrogatepass"): lean.loads(doc) for key, doc in docs.items() if doc is not None}

    def put(self, shelf: str, key: str, doc: object, *, shared: bool = False) -> None:
        """None removes the document."""
        self._changes[self._address(shelf, key, shared)] = None if doc is None else lean.dumps(doc)

    def record(self, kind: str, /, **facts: object) -> None:
        self._entries.append((kind, clock.now(), lean.dumps(facts)))

    def ledger(self, *kinds: str, most: int = -1) -> Iterator[dict[str, Any]]:
        """This worktree's entries of the given kinds, newest first."""
        where = f"place = ? AND kind IN ({', '.join('?' * len(kinds))})"
        sql = f"SELECT kind, TYPEOF(at), doc, seal, at FROM ledger WHERE {where} ORDER BY id DESC LIMIT ?"
        for kind, _, doc, _, at in self._sealed(sql, self._place, *kinds, most):
            yield {**lean.loads(doc), "at": at, "kind": kind}

    def discard(self) -> None:
        """Forget what waits for a commit."""
        self._changes.clear()
        self._entries.clear()

    def commit(self) -> None:
        if not self._changes and not self._entries:
            return
        now, pruned = clock.now(), self.get("pruned", shared=True) or {"at": 0, "pages": 0}
        due = abs(now - pruned["at"]) > clock.DAY or abs(self._pages() - pruned["pages"]) > _PRUNE_AFTER
        try:
            with self._db as db:
                db.execute("BEGIN IMMEDIATE")
                if due:
                    self._prune(now)
                self._write(now)
        except sqlite3.Error as error:
            raise self._explain(error) from error
        self.discard()

    def _write(self, now: float) -> None:
        for (shelf, place, key), doc in self._changes.items():
            if doc is None:
                self._db.execute("DELETE FROM docs WHERE shelf = ? AND place = ? AND key = ?", (shelf, place, key))
            else:
                row = shelf, place, key, now, doc, _seal(shelf, key, doc)
                self._db.execute("REPLACE INTO docs VALUES (?, ?, ?, ?, ?, ?)", row)
        for kind, at, doc in self._entries:
            entry = self._place, at, kind, doc, _seal(kind, "real", doc)
            self._db.execute("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?, ?)", entry)

    def _prune(self, now: float) -> None:
        from . import retention

        retention.prune(self._db, now)
        if self._pages() > _PRUNE_AFTER:  # the room is needed
            files.remove(f"{self.file}.corrupt")
        self.put("pruned", "", {"at": now, "pages": self._pages()}, shared=True)

    def _pages(self) -> int:
        return int(self._query("PRAGMA page_count")[0][0] - self._query("PRAGMA freelist_count")[0][0])

    def lock(self, name: str, deadline: clock.Deadline | None = None, *, together: bool = False) -> bool:
        """Take a lock of this worktree's, waiting until the deadline if there is one. The end of the process frees it.

        Any number of processes can hold a lock `together`. Each name is one byte of one file, so locks leave no litter.
        """
        if together and not deadline:  # only `held_elsewhere` can be in the way, and for an instant
            deadline = clock.Deadline(0.1)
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
            return self._locks is None  # the refusal is another holder's only once the file is open
        except OSError:  # where state cannot be written nothing is shared, and the commit will say so
            pass
        return True

    def log(self, text: str) -> str:
        """Keep a text that is too long for a reply, and give its path; empty if it could not be kept."""
        if self._logs is None:
            from .logs import Logs

            self._logs = Logs(f"{self.folder}/logs")
        return self._logs.keep(text)

    def close(self) -> None:
        self._db.close()
        if self._locks is not None:
            os.close(self._locks)
            self._locks = None
