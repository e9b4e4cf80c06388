"""The state database: one SQLite file that a repository's worktrees share, with the locks and logs beside it.

Writes wait in memory until `commit`, so that a killed hook leaves all of a step or none of it, and no hook holds the
database while a check runs.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any, Self, TypeVar
from urllib.parse import quote_from_bytes

from msgspec.structs import replace

from ..base import clock, codec, files
from ..base.errors import Problem
from ..repo import snapshot
from ..repo.worktree import Worktree
from . import ledger, schema, tables
from .locks import Locks
from .logs import Logs
from .tables import Table

T = TypeVar("T")
E = TypeVar("E", bound=ledger.Entry)

_PRUNE_AFTER = 500  # pages by which the file may grow before it is pruned again
_PAGE_BYTES = 4096
_LOG_PAGES = 200  # in the write-ahead log, which each event reads through as it opens the file
_BUSY_S = 2.0  # seconds that a write waits for another process's
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")  # Any other error may be our own bug, so the state is kept.
_ADDRESS = "shelf = ? AND place = ? AND key = ?"


class StateError(Problem):
    """The state cannot be read or written, or is damaged."""


class Store:
    """One worktree's view of the state."""

    def __init__(self, worktree: Worktree, *, in_memory: bool) -> None:
        self.worktree = worktree
        self.in_memory = in_memory
        self.folder = f"{worktree.common}/ontoref-hooks"
        self.file = f"{self.folder}/state.db"
        self.locks = Locks(f"{self.folder}/locks")
        self.logs = Logs(f"{self.folder}/logs")
        self._place = os.fsencode(worktree.name)
        # These three wait for the next commit: the results of `put`, `update` and `record`.
        self._replaced: dict[tuple[Table[Any], str], str | None] = {}
        self._updates: dict[tuple[Table[Any], str], list[Callable[[Any], Any]]] = {}
        self._entries: list[tuple[float, str, str]] = []

    @classmethod
    def open(cls, worktree: Worktree, *, in_memory: bool = False) -> Self:
        """Open the state of a worktree's repository, creating or migrating it if need be. Raises StateError."""
        store = cls(worktree, in_memory=in_memory)
        with store._as_state_errors():
            store._connect()
        return store

    def close(self) -> None:
        """Close the database without a checkpoint of its write-ahead log.

        The last connection to close makes a checkpoint, which would wait for the disk at every event. A read-only
        connection makes none, so one is opened here, to be the last.
        """
        try:
            if not self.in_memory:
                with suppress(sqlite3.Error), closing(sqlite3.connect(_read_only(self.file), uri=True)) as reader:
                    schema.format_of(reader)
                    self._db.close()
        finally:
            self._db.close()
            self.locks.close()

    def get(self, table: Table[T], key: str = "") -> T | None:
        """Return the document under a key, or None. Changes that wait for a commit are included."""
        if (table, key) in self._replaced:
            return self._decode_and_update(table, key, self._replaced[table, key])
        rows = self._query(f"SELECT CAST(doc AS BLOB) FROM docs WHERE {_ADDRESS}", *self._address(table, key))
        return self._decode_and_update(table, key, rows[0][0] if rows else None)

    def all(self, table: Table[T]) -> dict[str, T]:
        """Return all of a table's documents by key. Changes that wait for a commit are included."""
        sql = "SELECT key, CAST(doc AS BLOB) FROM docs WHERE shelf = ? AND place = ?"
        rows = self._query(sql, *self._address(table)[:2])
        texts: dict[str, str | bytes | None] = {key: None for owner, key in self._updates if owner is table}
        texts |= {key.decode(errors="surrogatepass"): text for key, text in rows}
        texts |= {key: text for (owner, key), text in self._replaced.items() if owner is table}
        docs = {}
        for key, text in texts.items():
            doc = self._decode_and_update(table, key, text)
            if doc is not None:
                docs[key] = doc
        return docs

    def keys(self, table: Table[Any]) -> list[str]:
        """Return the sorted keys of a table's committed documents."""
        rows = self._query("SELECT key FROM docs WHERE shelf = ? AND place = ? ORDER BY key", *self._address(table)[:2])
        return [key.decode(errors="surrogatepass") for (key,) in rows]

    def in_other_worktrees(self, table: Table[T], key: str) -> list[T]:
        """Return the documents that the repository's other worktrees, even removed ones, have under a key."""
        sql = "SELECT CAST(doc AS BLOB) FROM docs WHERE shelf = ? AND place != ? AND key = ?"
        found = []
        for (doc,) in self._query(sql, *self._address(table, key)):
            with suppress(ValueError):  # The worktree that owns it will report the damage.
                found.append(codec.loads(doc or b"", table.holds))
        return found

    def put(self, table: Table[T], key: str, doc: T | None) -> None:
        """Replace the document under a key at the next commit. None removes it."""
        self._replaced[table, key] = _text(doc)
        self._updates.pop((table, key), None)

    def update(self, table: Table[T], key: str, change: Callable[[T | None], T | None]) -> None:
        """Change a document that other processes write too. The commit applies `change` to what it finds then."""
        self._updates.setdefault((table, key), []).append(change)

    def waiting(self, table: Table[Any]) -> dict[str, str]:
        """Return the documents of a table that have been put and not yet committed, as text."""
        return {key: text for (owner, key), text in self._replaced.items() if owner is table and text is not None}

    def record(self, entry: ledger.Entry) -> None:
        """Add an entry to the ledger at the next commit."""
        self._entries.append((clock.now(), entry.kind, codec.dumps(entry)))

    def entries(self, kind: type[E], most: int = -1) -> list[E]:
        """Return this worktree's `most` latest ledger entries of one kind, oldest first. Damaged ones are left out."""
        sql = "SELECT at, CAST(doc AS BLOB) FROM ledger WHERE place = ? AND kind = ? ORDER BY id DESC LIMIT ?"
        found = []
        for at, doc in reversed(self._query(sql, self._place, kind.kind, most)):
            try:
                found.append(replace(codec.loads(doc or b"", kind), at=at))
            except ValueError:
                continue
        return found

    def snapshot(
        self, deadline: clock.Deadline, anchor: str | None = None, filter_untracked: snapshot.UntrackedFilter = list
    ) -> snapshot.Snapshot:
        """Read the worktree, with the help of what earlier readings have left. Raises OutOfTime."""
        known = self.get(tables.TREE) or snapshot.Memo()
        reader = snapshot.SnapshotReader(self.worktree, deadline, known, filter_untracked)
        try:
            return reader.read(anchor)
        finally:
            if reader.memo != known:
                self.put(tables.TREE, "", reader.memo)

    def commit(self) -> None:
        """Write all that waits, in one transaction. Raises StateError."""
        if not (self._replaced or self._updates or self._entries):
            return
        now = clock.now()
        with self._as_state_errors(), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            self._prune_if_due(now)
            updated = {(table, key): _text(self.get(table, key)) for table, key in self._updates}
            for (table, key), text in (self._replaced | updated).items():
                if text is None:
                    db.execute(f"DELETE FROM docs WHERE {_ADDRESS}", self._address(table, key))
                else:
                    db.execute("REPLACE INTO docs VALUES (?, ?, ?, ?, ?)", (*self._address(table, key), now, text))
            rows = [(self._place, *entry) for entry in self._entries]
            db.executemany("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?)", rows)
        self.discard()

    def discard(self) -> None:
        """Forget what waits for a commit."""
        self._replaced.clear()
        self._updates.clear()
        self._entries.clear()

    def verify(self) -> None:
        """Look for damage in the whole file, and not only in what is read. Raises StateError."""
        if self._query("PRAGMA quick_check") != [("ok",)]:
            raise self._set_aside()
        for table in tables.ALL:
            if not table.room:  # In the others, a damaged document only counts as missing.
                self.all(table)

    def _address(self, table: Table[Any], key: str = "") -> tuple[str, bytes, bytes]:
        """Return the values for `_ADDRESS`. A table that all worktrees share has an empty place."""
        place = b"" if table.shared else self._place
        return table.name, place, key.encode(errors="surrogatepass")

    def _decode_and_update(self, table: Table[T], key: str, text: str | bytes | None) -> T | None:
        """Return the document that a stored text holds, after the updates that wait for a commit."""
        try:
            doc = None if text is None else codec.loads(text, table.holds)
        except ValueError as error:
            if not table.room:  # Its documents cannot be made again, so the user has to hear of the loss.
                self._query(f"DELETE FROM docs WHERE {_ADDRESS}", *self._address(table, key))
                what = f"a damaged `{table.name}` record in {self.file} was dropped ({error})"
                raise StateError(what, "`ontoref-hook doctor` says if anything is left to do.") from None
            doc = None
        for change in self._updates.get((table, key), ()):
            doc = change(doc)
        return doc

    def _prune_if_due(self, now: float) -> None:
        last = self.get(tables.PRUNED) or {"at": 0, "pages": 0}
        if abs(now - last["at"]) > clock.DAY or abs(self._pages() - last["pages"]) > _PRUNE_AFTER:
            schema.prune(self._db, self.worktree.common, now)
            schema.prune_files(f"{self.folder}/reach", now)
            if self._pages() > _PRUNE_AFTER:  # The state has grown large again, so the damaged copy has to go.
                files.remove(f"{self.file}.corrupt")
            self.put(tables.PRUNED, "", {"at": now, "pages": self._pages()})

    def _pages(self) -> int:
        return int(self._query("PRAGMA page_count")[0][0] - self._query("PRAGMA freelist_count")[0][0])

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._as_state_errors():
            return self._db.execute(sql, values).fetchall()

    def _connect(self) -> None:
        if not self.in_memory:
            if not os.path.exists(self.file):
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                os.close(os.open(self.file, os.O_RDONLY | os.O_CREAT, 0o600))
            self._opened = os.stat(self.file)
        self._db = sqlite3.connect(":memory:" if self.in_memory else self.file, timeout=_BUSY_S, isolation_level=None)
        found = self._read_format()
        if found > schema.FORMAT:
            raise StateError(f"{self.file} was written by a newer version (format {found})", "Upgrade ontoref-hooks.")
        if found < schema.FORMAT:
            schema.bring_up_to_date(self._db, self.worktree.common)
        # With a write-ahead log, this setting waits for the disk only now and then, and a power cut cannot corrupt.
        if self._db.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
            self._db.execute(f"PRAGMA journal_size_limit = {_LOG_PAGES * _PAGE_BYTES}")

    def _read_format(self) -> int:
        try:
            return schema.format_of(self._db)
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
                raise
        # A full disk has no room for the log's shared index. A connection that shuts others out needs none.
        self._db.close()
        self._db = sqlite3.connect(self.file, timeout=_BUSY_S, isolation_level=None)
        self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
        return schema.format_of(self._db)

    @contextmanager
    def _as_state_errors(self) -> Iterator[None]:
        """Turn the errors of SQLite and of the system into a StateError that says what to do."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                raise self._set_aside() from error
            hint = "Check its disk and permissions. If they are sound, delete it and run `ontoref-hook trust`."
            raise StateError(f"the state in {self.folder} cannot be used: {error}", hint) from error

    def _set_aside(self) -> StateError:
        """Go on with an empty state in place of a damaged one, and return the error that says so."""
        self.discard()
        try:
            self._db.close()
            if os.path.samestat(os.stat(self.file), self._opened):  # Otherwise another hook has set it aside.
                for companion in ("journal", "wal", "shm"):
                    files.remove(f"{self.file}-{companion}")
                os.replace(self.file, f"{self.file}.corrupt")
            self._connect()
        except (sqlite3.Error, OSError):
            self.in_memory = True
            self._connect()
            return StateError(f"{self.file} is corrupt", f"Delete {self.folder}, then run `ontoref-hook trust`.")
        return StateError(f"{self.file} was corrupt and has been set aside", "Run `ontoref-hook trust` again.")


def _read_only(file: str) -> str:
    return f"file://{quote_from_bytes(os.fsencode(file))}?mode=ro"


def _text(doc: object) -> str | None:
    return None if doc is None else codec.dumps(doc)
