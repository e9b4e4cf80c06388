"""The state database: one SQLite file that a repository's worktrees share, with the locks and logs beside it.

Writes wait in memory until `commit`, so that a killed hook leaves all of a step or none of it, and no hook holds the
database while a check runs.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from msgspec.structs import replace

from ..base import clock, codec, files
from ..base.errors import Problem
from ..repo import snapshot
from ..repo.worktree import Worktree
from . import ledger, retention, schema, tables
from .locks import Locks
from .logs import Logs
from .tables import Table

T = TypeVar("T")
E = TypeVar("E", bound=ledger.Entry)

_PRUNE_AFTER = 500  # pages of 4 KiB by which the file has grown since it was last pruned
_LOG_PAGES = 200  # in the write-ahead log, which each event reads through as it opens the file
_BUSY_S = 2.0
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")  # any other error may be a mistake of ours, and costs the user nothing
_ADDRESS = "shelf = ? AND place = ? AND key = ?"


class StateError(Problem):
    pass


class Store:
    """One worktree's view of the state."""

    def __init__(self, worktree: Worktree, *, in_memory: bool) -> None:
        self.worktree, self.in_memory = worktree, in_memory
        self.folder = f"{worktree.common}/ontoref-hooks"
        self.file = f"{self.folder}/state.db"
        self.locks, self.logs = Locks(f"{self.folder}/locks"), Logs(f"{self.folder}/logs")
        self._place = os.fsencode(worktree.name)
        self._replaced: dict[tuple[Table[Any], str], str | None] = {}
        self._updates: dict[tuple[Table[Any], str], list[Callable[[Any], Any]]] = {}
        self._entries: list[tuple[float, str, str]] = []

    @classmethod
    def open(cls, worktree: Worktree, *, in_memory: bool = False) -> Self:
        store = cls(worktree, in_memory=in_memory)
        with store._explained():
            store._connect()
        return store

    def close(self) -> None:
        """Close the database, and leave its log as it is.

        The last connection to close would move the log into the file, and so wait for the disk at every event. One
        that can only read does not, so such a one is made the last.
        """
        try:
            if not self.in_memory:
                with suppress(sqlite3.Error), closing(sqlite3.connect(_read_only(self.file), uri=True)) as reader:
                    schema.format_of(reader)
                    self._db.close()
        finally:
            self._db.close()
            self.locks.close()

    def get(self, shelf: Table[T], key: str = "") -> T | None:
        if (shelf, key) in self._replaced:
            return self._present(shelf, key, self._replaced[shelf, key])
        rows = self._query(f"SELECT CAST(doc AS BLOB) FROM docs WHERE {_ADDRESS}", *self._address(shelf, key))
        return self._present(shelf, key, rows[0][0] if rows else None)

    def all(self, shelf: Table[T]) -> dict[str, T]:
        sql = "SELECT key, CAST(doc AS BLOB) FROM docs WHERE shelf = ? AND place = ?"
        texts = {key.decode(errors="surrogatepass"): doc for key, doc in self._query(sql, *self._address(shelf)[:2])}
        texts = {key: None for on, key in self._updates if on is shelf} | texts
        texts |= {key: text for (on, key), text in self._replaced.items() if on is shelf}
        return {key: doc for key, text in texts.items() if (doc := self._present(shelf, key, text)) is not None}

    def keys(self, shelf: Table[Any]) -> list[str]:
        """Of what has been committed."""
        rows = self._query("SELECT key FROM docs WHERE shelf = ? AND place = ? ORDER BY key", *self._address(shelf)[:2])
        return [key.decode(errors="surrogatepass") for (key,) in rows]

    def elsewhere(self, shelf: Table[T], key: str) -> list[T]:
        """The documents that the repository's other worktrees have under that key, removed ones too."""
        sql = "SELECT CAST(doc AS BLOB) FROM docs WHERE shelf = ? AND place != ? AND key = ?"
        found = []
        for (doc,) in self._query(sql, *self._address(shelf, key)):
            with suppress(ValueError):  # its own worktree tells of the damage
                found.append(codec.loads(doc or b"", shelf.holds))
        return found

    def put(self, shelf: Table[T], key: str, doc: T | None) -> None:
        """None removes the document."""
        self._replaced[shelf, key] = _text(doc)
        self._updates.pop((shelf, key), None)

    def update(self, shelf: Table[T], key: str, change: Callable[[T | None], T | None]) -> None:
        """For what other processes write too: `change` is applied to the document as the transaction finds it."""
        self._updates.setdefault((shelf, key), []).append(change)

    def waiting(self, table: Table[Any]) -> dict[str, str]:
        """Return the documents of a table that have been put and not yet committed, as text."""
        return {key: text for (on, key), text in self._replaced.items() if on is table and text is not None}

    def record(self, entry: ledger.Entry) -> None:
        self._entries.append((clock.now(), entry.kind, codec.dumps(entry)))

    def entries(self, kind: type[E], most: int = -1) -> list[E]:
        """This worktree's latest entries of one kind, oldest first. One that is damaged is left out."""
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
        if not (self._replaced or self._updates or self._entries):
            return
        now = clock.now()
        with self._explained(), self._db as db:
            db.execute("BEGIN IMMEDIATE")
            self._prune_if_due(now)
            texts = self._replaced | {at: _text(self.get(*at)) for at in self._updates}
            for (shelf, key), text in texts.items():
                if text is None:
                    db.execute(f"DELETE FROM docs WHERE {_ADDRESS}", self._address(shelf, key))
                else:
                    db.execute("REPLACE INTO docs VALUES (?, ?, ?, ?, ?)", (*self._address(shelf, key), now, text))
            db.executemany("INSERT INTO ledger VALUES (NULL, ?, ?, ?, ?)", [(self._place, *e) for e in self._entries])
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
        for shelf in (shelf for shelf in tables.ALL if not shelf.room):
            self.all(shelf)

    def _address(self, shelf: Table[Any], key: str = "") -> tuple[str, bytes, bytes]:
        return shelf.name, b"" if shelf.shared else self._place, key.encode(errors="surrogatepass")

    def _present(self, shelf: Table[T], key: str, text: str | bytes | None) -> T | None:
        """The document, with the updates that wait."""
        try:
            doc = None if text is None else codec.loads(text, shelf.holds)
        except ValueError as error:
            if not shelf.room:
                self._query(f"DELETE FROM docs WHERE {_ADDRESS}", *self._address(shelf, key))
                what = f"a damaged `{shelf.name}` record in {self.file} was dropped ({error})"
                raise StateError(what, "`ontoref-hook doctor` says if anything is left to do.") from None
            doc = None
        for change in self._updates.get((shelf, key), ()):
            doc = change(doc)
        return doc

    def _prune_if_due(self, now: float) -> None:
        last = self.get(tables.PRUNED) or {"at": 0, "pages": 0}
        if abs(now - last["at"]) > clock.DAY or abs(self._pages() - last["pages"]) > _PRUNE_AFTER:
            retention.prune(self._db, self.worktree.common, now)
            retention.prune_files(f"{self.folder}/reach", now)
            if self._pages() > _PRUNE_AFTER:  # the room is needed
                files.remove(f"{self.file}.corrupt")
            self.put(tables.PRUNED, "", {"at": now, "pages": self._pages()})

    def _pages(self) -> int:
        return int(self._query("PRAGMA page_count")[0][0] - self._query("PRAGMA freelist_count")[0][0])

    def _query(self, sql: str, *values: object) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, values).fetchall()

    def _connect(self) -> None:
        if not self.in_memory:
            if not os.path.exists(self.file):
                os.makedirs(self.folder, mode=0o700, exist_ok=True)
                os.close(os.open(self.file, os.O_RDONLY | os.O_CREAT, 0o600))
            self._opened = os.stat(self.file)
        self._db = sqlite3.connect(":memory:" if self.in_memory else self.file, timeout=_BUSY_S, isolation_level=None)
        found = schema.format_of(self._db)
        if found > schema.FORMAT:
            raise StateError(f"{self.file} was written by a newer version (format {found})", "Upgrade ontoref-hooks.")
        if found < schema.FORMAT:
            schema.bring_up_to_date(self._db, self.worktree.common)
        # With a write-ahead log, this setting waits for the disk only now and then, and a power cut cannot corrupt.
        if self._db.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._db.execute(f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}")
            self._db.execute(f"PRAGMA journal_size_limit = {_LOG_PAGES * 4096}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorname", "").startswith(_DAMAGE):
                raise self._set_aside() from error
            hint = "Check its disk and permissions. If they are sound, delete it and run `ontoref-hook trust`."
            raise StateError(f"the state in {self.folder} cannot be used: {error}", hint) from error

    def _set_aside(self) -> StateError:
        """Go on with an empty state in place of a damaged one."""
        self.discard()
        try:
            self._db.close()
            if os.path.samestat(os.stat(self.file), self._opened):  # or else another hook has been quicker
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
    return f"{Path(file).as_uri()}?mode=ro"


def _text(doc: object) -> str | None:
    return None if doc is None else codec.dumps(doc)
