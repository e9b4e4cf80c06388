"""Follows the files that tests have used, to tell when a test's reach is stale. It keeps checksums, and no text.

Each state of those files that has been seen is a *version*, stored as its difference from the one before: for each key
of reach, the old checksum XOR the new. Combining the differences since a test was recorded gives the keys that differ
now, so an edit that is taken back leaves nothing stale.
"""

import os
from collections.abc import Collection, Iterable, Mapping
from zlib import crc32

from msgspec import Struct

from ..base import clock, files
from . import database
from .database import Connection, RecordTable
from .model import Suite
from .record import key
from .runner import Runner

_MOST_VERSIONS = 500  # reach that is older is stale
_MOST_STAMPS = 3  # a file has one in the worktree, and one in each copy
_HURRIED_OUTLINING = 0.25  # seconds; the files that do not fit get one checksum each

Checksums = dict[int, int]  # by key of reach


class SourceFile(Struct, array_like=True):
    checksum: int  # of its bytes
    stamps: list[str]  # those under which it is known to have these bytes
    is_outlined: bool


class Version(Struct, array_like=True):
    number: int
    difference: Checksums


class FileVersion(Struct):
    """A file as it is now."""

    file: SourceFile
    checksums: Checksums | None  # None if those on record still hold
    changed_at: int = 0


_FILES = RecordTable("source files", dict[bytes, SourceFile])
_CHECKSUMS = RecordTable("checksums", Checksums)
_VERSIONS = RecordTable("versions", list[Version])


def changed_since(runner: Runner, suite: Suite, numbers: Collection[int]) -> dict[int, frozenset[int]]:
    """Return the keys that differ now from each of these versions. A version that is not on record is left out."""
    if not numbers:
        return {}
    readings = _read_changed_files(runner, suite, (), hurried=True)

    def compare(db: Connection) -> tuple[Checksums, list[Version]]:
        return _difference(db, readings), _VERSIONS.get(db) or []

    difference, versions = database.read(suite.record, compare)
    changed = {}
    for version in reversed(versions):
        if version.number in numbers:
            changed[version.number] = frozenset(difference)
        _combine(difference, version.difference)
    return changed


def note_present(runner: Runner, suite: Suite, *, hurried: bool) -> int | None:
    """Put the present state of the files on record, and return its version; or None if that cannot be written."""
    readings = _read_changed_files(runner, suite, (), hurried=hurried)
    return database.write(suite.record, lambda db: _store(db, readings, {}))


def follow(runner: Runner, suite: Suite, paths: Iterable[str], used_at: int, *, hurried: bool) -> None:
    """Begin to follow these files, which tests have used in a run that began at `used_at`, in nanoseconds."""
    readings = _read_changed_files(runner, suite, paths, hurried=hurried)
    # Nobody knows what the tests saw of a file that was written while they ran.
    doubtful = {key(path): reading.file.checksum for path, reading in readings.items() if reading.changed_at > used_at}
    if readings:
        database.write(suite.record, lambda db: _store(db, readings, doubtful))


def _read_changed_files(runner: Runner, suite: Suite, more: Iterable[str], *, hurried: bool) -> dict[str, FileVersion]:
    """Read each followed file whose stamp is not known, and each of `more` that is not followed yet."""
    followed = database.read(suite.record, _FILES.get) or {}
    outlining = suite.deadline
    if hurried:
        outlining = outlining.within(_HURRIED_OUTLINING)
    readings = {}
    for path in dict.fromkeys([*map(os.fsdecode, followed), *more]):
        known = followed.get(os.fsencode(path))
        is_unchanged = known is not None and files.stamp(f"{suite.root}/{path}") in known.stamps
        if known and is_unchanged and (known.is_outlined or hurried):
            continue
        readings[path] = _read(runner, suite, path, known, may_outline=outlining.left() > 0)
    return readings


def _read(runner: Runner, suite: Suite, path: str, known: SourceFile | None, *, may_outline: bool) -> FileVersion:
    location = suite.root / path
    read_at = clock.now_ns()
    stamp = files.stamp(str(location))
    try:
        text = location.read_bytes() if location.is_file() else b""
    except OSError:
        text = b""
    file = SourceFile(crc32(text, 1), [], may_outline)
    if files.settled(stamp, read_at):
        file.stamps.append(stamp)

    if known and known.checksum == file.checksum:
        file.stamps = list(dict.fromkeys(file.stamps + known.stamps))[:_MOST_STAMPS]
        if known.is_outlined or not may_outline:
            file.is_outlined = known.is_outlined
            return FileVersion(file, None)
    outline: Mapping[int, int] = {}
    if may_outline:
        outline = runner.outline(path, text)
    changed_at = 0
    if known is None:
        changed_at = files.changed_at(str(location))
    return FileVersion(file, dict(outline) or {key(path): file.checksum}, changed_at)


def _difference(db: Connection, readings: Mapping[str, FileVersion]) -> Checksums:
    """Return how the files that were read differ from the latest version."""
    difference: Checksums = {}
    if not readings:
        return difference
    followed = _FILES.get(db) or {}
    for path, reading in readings.items():
        known = followed.get(os.fsencode(path))
        if known and known.checksum != reading.file.checksum:
            _combine(difference, _CHECKSUMS.get(db, path) or {})
            _combine(difference, reading.checksums or {key(path): reading.file.checksum})
    return difference


def _store(db: Connection, readings: Mapping[str, FileVersion], doubtful: Checksums) -> int:
    difference = doubtful | _difference(db, readings)
    versions = _VERSIONS.get(db) or []
    if difference or not versions:
        # A number from the clock is not used again by a record that has been begun afresh.
        number = max([clock.now_ns(), *(version.number + 1 for version in versions)])
        versions = [*versions, Version(number, difference)][-_MOST_VERSIONS:]
        _VERSIONS.put(db, "", versions)
    if readings:
        _store_files(db, readings)
    return versions[-1].number


def _store_files(db: Connection, readings: Mapping[str, FileVersion]) -> None:
    followed = _FILES.get(db) or {}
    for path, reading in readings.items():
        known = followed.get(os.fsencode(path))
        if reading.checksums is not None:
            _CHECKSUMS.put(db, path, reading.checksums)
        elif known is None or known.checksum != reading.file.checksum:
            # Another process has replaced the checksums since this one found that they still held.
            reading.file.is_outlined = False
            _CHECKSUMS.put(db, path, {key(path): reading.file.checksum})
        followed[os.fsencode(path)] = reading.file
    _FILES.put(db, "", followed)


def _combine(total: Checksums, more: Mapping[int, int]) -> None:
    """XOR `more` into `total`, and drop the keys that cancel out."""
    for changed_key, checksum in more.items():
        combined = total.pop(changed_key, 0) ^ checksum
        if combined:
            total[changed_key] = combined
