"""What is known of a suite's tests from earlier runs. It is only a cache, so a damaged one is begun afresh."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import replace

from .model import Report, Status, Suite, file_of

T = TypeVar("T")
VERSION = 1
SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS tests_{VERSION} (file BLOB PRIMARY KEY, entries BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS sources_{VERSION} (path BLOB PRIMARY KEY, checksum INTEGER NOT NULL, text BLOB NOT NULL);
"""
IMPORTS = ""  # stands in for a file: its one entry has the reach of loading the tests
KEPT_PASSES = 3


class Entry(Struct, frozen=True, array_like=True):
    id: str
    seconds: float | None = None
    reach: bytes | None = None
    stale: bool = False  # code that it entered has changed since, so it may now go further
    failed: bool = False  # its last failure was not that turn's doing, and it has not passed since
    passes: tuple[str, ...] = ()  # the latest contents that it passed on


Record = dict[str, list[Entry]]
_decoder = msgpack.Decoder(list[Entry])


def load(path: Path, files: Iterable[str] | None = None) -> Record:
    """The entries of each test file, or of just these."""
    return _transact(path, lambda db: _read(db, files), {}) if path.exists() else {}


def save(suite: Suite, report: Report, content: str, *, keep: str | None, old_failures: frozenset[str]) -> None:
    """Takes in what ran on `content`, and forgets tests that are gone. A pass on the content `keep` stays."""
    results = {result.id: result for result in report.results}
    seen: dict[str, list[str]] = {file: [] for file in report.listed}
    for test in (*report.unchosen, *results, *(test for test in report.left if file_of(test) in report.listed)):
        seen.setdefault(results[test].file if test in results else file_of(test), []).append(test)

    def updated(entry: Entry) -> Entry:
        result = results.get(entry.id)
        if result is None:
            return (
                replace(entry, seconds=max(report.cut[entry.id], entry.seconds or 0))
                if entry.id in report.cut
                else entry
            )
        passes = [other for other in entry.passes if other != content]
        passes = [other for other in passes if other == keep or other in passes[1 - KEPT_PASSES :]]
        if result.status is Status.PASSED:
            passes.append(content)
        if result.reach is not None and result.status is Status.FAILED:  # it stopped short of its usual reach
            entry = replace(entry, reach=entry.reach or result.reach, stale=entry.stale or not entry.reach)
        elif result.reach is not None:
            entry = replace(entry, reach=result.reach, stale=False)
        elif result.status is Status.SKIPPED:
            entry = replace(entry, reach=entry.reach or b"")
        seconds = entry.seconds if result.status is Status.FAILED and entry.seconds else result.seconds
        return replace(entry, seconds=seconds, failed=entry.id in old_failures, passes=tuple(passes))

    def write(db: sqlite3.Connection) -> None:
        db.execute("BEGIN IMMEDIATE")
        known = _read(db, [*seen, IMPORTS])
        for file, tests in seen.items():
            entries = {entry.id: entry for entry in known.get(file, [])}
            names = dict.fromkeys(tests if file in report.listed else [*entries, *tests])
            _write(db, file, [updated(entries.get(name) or Entry(name)) for name in names])
        if report.imports:
            earlier = b"".join(entry.reach or b"" for entry in known.get(IMPORTS, []))
            keys = {both[at : at + 4] for both in [earlier + report.imports] for at in range(0, len(both), 4)}
            _write(db, IMPORTS, [Entry(IMPORTS, reach=b"".join(keys))])
        for (file,) in db.execute(f"SELECT file FROM tests_{VERSION}").fetchall():
            if not (suite.root / os.fsdecode(file)).exists():
                db.execute(f"DELETE FROM tests_{VERSION} WHERE file = ?", (file,))

    _transact(suite.record, write, None)


def follow(
    path: Path, sources: Mapping[str, bytes], spoiled: Callable[[dict[str, bytes]], Callable[[bytes], bool]]
) -> None:
    """Marks as stale the reach that the sources have moved away from since they were last seen, by anybody's hand.

    `spoiled` takes the earlier text of the files that differ, and gives a test of a reach.
    """

    def write(db: sqlite3.Connection) -> None:
        known = {
            os.fsdecode(name): value for name, value in db.execute(f"SELECT path, checksum FROM sources_{VERSION}")
        }
        moved = [name for name, text in sources.items() if known.get(name) != zlib.crc32(text)]
        earlier = {}
        for name in [*moved, *known.keys() - sources.keys()]:
            for (text,) in db.execute(
                f"DELETE FROM sources_{VERSION} WHERE path = ? RETURNING text", (os.fsencode(name),)
            ):
                earlier[name] = zlib.decompress(text)
        rows = ((os.fsencode(name), zlib.crc32(sources[name]), zlib.compress(sources[name], 1)) for name in moved)
        db.executemany(f"INSERT INTO sources_{VERSION} VALUES (?, ?, ?)", rows)
        if earlier:
            is_spoiled = spoiled(earlier)
            for file, entries in _read(db, None).items():
                marked = [
                    replace(e, stale=True) if e.reach and not e.stale and is_spoiled(e.reach) else e for e in entries
                ]
                if marked != entries:
                    _write(db, file, marked)

    _transact(path, write, None)


def _transact(path: Path, work: Callable[[sqlite3.Connection], T], fallback: T) -> T:
    for _ in range(2):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(path, timeout=2)) as db, db:
                db.executescript(SCHEMA)
                return work(db)
        except (sqlite3.OperationalError, OSError):  # it is busy, or the disk is full or read-only
            break
        except (sqlite3.DatabaseError, zlib.error, DecodeError):
            with suppress(OSError):
                path.unlink()
    return fallback


def _read(db: sqlite3.Connection, files: Iterable[str] | None) -> Record:
    query = f"SELECT file, entries FROM tests_{VERSION}"
    if files is None:
        rows = db.execute(query).fetchall()
    else:
        rows = [row for file in files for row in db.execute(query + " WHERE file = ?", (os.fsencode(file),))]
    return {os.fsdecode(file): _decoder.decode(zlib.decompress(entries)) for file, entries in rows}


def _write(db: sqlite3.Connection, file: str, entries: list[Entry]) -> None:
    packed = zlib.compress(msgpack.encode(entries), 3)
    db.execute(f"REPLACE INTO tests_{VERSION} VALUES (?, ?)", (os.fsencode(file), packed))
