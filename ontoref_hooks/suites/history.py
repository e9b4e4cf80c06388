"""What earlier runs have left on record: times, reach, and the results on recent contents. This module reads it."""

import os
import re
from collections.abc import Collection, Iterable
from zlib import crc32

from msgspec import Struct

from ..base import clock
from . import database, versions
from .database import Connection, RecordTable
from .events import tests_by_target
from .model import Suite, TestResult, file_of, is_file
from .record import Keys, Record, RecordEntry, unpack
from .runner import Runner

RESULTS_LAST = 8 * clock.HOUR
MOST_CUTS = 3  # the background gives up on a test that has seemed to hang this often on one content
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+")


class TestHistory(Struct, array_like=True, gc=False):
    __test__ = False  # pytest takes a class with such a name for a test

    seconds: float | None = None
    failure: int | None = None  # the fingerprint of how it failed at its last run, if it did
    failure_is_old: bool = False  # that failure was found not to be the turn's
    was_skipped: bool = False
    failed_with_suite: bool = False  # that failure has shown with the suite around the test, and not only alone


class FileHistory(Struct, array_like=True):
    tests: dict[str, TestHistory] = {}  # by id; the file's own is among them if its runner gives a result for it
    is_complete: bool = False  # all of its tests are here
    load_seconds: float | None = None
    last_run_at: float = 0.0

    @property
    def has_no_tests(self) -> bool:
        return self.is_complete and not self.tests

    def seconds(self) -> float:
        """Return what the file takes to load and to run, as far as that is known."""
        whole = [test.seconds or 0 for name, test in self.tests.items() if is_file(name)]
        parts = [test.seconds or 0 for name, test in self.tests.items() if not is_file(name)]
        return max(sum(whole), sum(parts) + (self.load_seconds or 0))


class FileResults(Struct, array_like=True):
    """What has run of one file on one content."""

    began_at: float
    results: dict[str, TestResult] = {}
    waiting: list[str] | None = None  # the ids that have no result; None until the file's tests are known
    cuts: dict[str, int] = {}  # how often each test has seemed to hang


class Reach(Struct, array_like=True, gc=False):
    packed_keys: bytes
    version: int  # of the sources; 0 if the test may go further on the same ones
    startup_version: int  # of the last run that recorded both this test and start-up; 0 if none has


class SuiteHistory(Struct):
    startup_seconds: float | None = None  # from a launch until its first file or test starts
    launch_seconds: float | None = None  # until its first test, for a launch with only some files to load
    first_test_seconds: float = 0.0  # the first test of a run also sets up what all tests share
    overhead_seconds: float | None = None  # what a whole run takes beyond its files; None until all have run
    is_parallel: bool = False
    test_files: list[str] | None = None  # the command's own, when it last told them
    other_files: list[bytes] = []  # those that then looked like test files, and were not among them


SUITE = RecordTable("suite", SuiteHistory)
FILES = RecordTable("files", FileHistory)
RESULTS = RecordTable("results", FileResults)
REACH = RecordTable("reach", dict[str, Reach])
STARTUP_REACH = RecordTable("startup reach", bytes)


def of_suite(suite: Suite) -> SuiteHistory:
    return database.read(suite.record, SUITE.get) or SuiteHistory()


def of_files(suite: Suite, files: Iterable[str] | None = None) -> dict[str, FileHistory]:
    """Return the history of these test files, or of all."""
    if files is not None:
        files = set(files)
    return database.read(suite.record, lambda db: FILES.get_many(db, files))


def results_on(suite: Suite, content: str, files: Collection[str] | None = None) -> dict[str, FileResults]:
    """Return what has run on a content, by file."""
    if not content:
        return {}
    found = database.read(suite.record, lambda db: RESULTS.get_many(db, files, content))
    return {file: results for file, results in found.items() if is_recent(results)}


def is_recent(results: FileResults) -> bool:
    return 0 <= clock.now() - results.began_at < RESULTS_LAST


def fingerprint(failure: TestResult) -> int:
    """Return a number that is the same for two failures whose messages begin alike, but for addresses and counts."""
    first_line = failure.message.partition("\n")[0]
    return crc32(_NUMBER.sub("", first_line).encode(errors="replace"))


def load(runner: Runner, suite: Suite, files: Collection[str] | None = None) -> Record:
    """Return the record of these test files, or of all, with what the present sources have made stale marked so."""

    def read(db: Connection) -> tuple[dict[str, FileHistory], dict[str, dict[str, Reach]], bytes]:
        return FILES.get_many(db, files), REACH.get_many(db, files), STARTUP_REACH.get(db) or b""

    histories, reaches, startup_reach = database.read(suite.record, read)
    all_reaches = [reach for by_test in reaches.values() for reach in by_test.values()]
    numbers = {number for reach in all_reaches for number in (reach.version, reach.startup_version)}
    changed_since = versions.changed_since(runner, suite, numbers)
    changed_keys = {number: Keys(keys) for number, keys in changed_since.items()}

    def entry(name: str, test: TestHistory, reach: Reach | None) -> RecordEntry:
        if reach is None:
            return RecordEntry(name, test.seconds, was_skipped=test.was_skipped)
        changed = changed_keys.get(reach.version)
        is_stale = changed is None or changed.are_in(reach.packed_keys)
        return RecordEntry(name, test.seconds, reach.packed_keys, is_stale, reach.startup_version, test.was_skipped)

    record = Record(startup_reach=startup_reach, test_files=of_suite(suite).test_files, changed_since=changed_since)
    for file, history in histories.items():
        if os.path.exists(f"{suite.root}/{file}"):
            by_test = reaches.get(file, {})
            record.entries[file] = [entry(name, test, by_test.get(name)) for name, test in history.tests.items()]
    return record


def freshly_recorded(runner: Runner, suite: Suite, files: Collection[str] | None = None) -> frozenset[str]:
    """Return the tests whose reach still holds: neither what they used has changed, nor what ran before them."""
    record = load(runner, suite, files)
    startup = set(unpack(record.startup_reach))
    versions_that_hold = {number for number, keys in record.changed_since.items() if startup.isdisjoint(keys)}
    fresh = [entry for entry in record.all_entries() if entry.reach is not None and not entry.stale]
    return frozenset(entry.id for entry in fresh if not startup or entry.startup_version in versions_that_hold)


def known_results(suite: Suite, tests: Collection[str], content: str) -> dict[str, TestResult]:
    """Return the results on record for these tests on a content."""
    found: dict[str, TestResult] = {}
    for file_results in results_on(suite, content, set(map(file_of, tests))).values():
        found |= file_results.results
    return {test: found[test] for test in tests if test in found}


def known_to_fail(suite: Suite, tests: Collection[str]) -> set[str]:
    """Return the tests whose latest failure has been proven old before."""
    return {name for name, test in _of_tests(suite, tests).items() if test.failure_is_old}


def known_to_fail_with_suite(suite: Suite, tests: Collection[str]) -> set[str]:
    """Return the tests whose latest failure is known not to come from their running alone."""
    return {name for name, test in _of_tests(suite, tests).items() if test.failed_with_suite}


def _of_tests(suite: Suite, tests: Collection[str]) -> dict[str, TestHistory]:
    on_record: dict[str, TestHistory] = {}
    for history in of_files(suite, map(file_of, tests)).values():
        on_record |= history.tests
    return {test: on_record[test] for test in tests if test in on_record}


def in_command_order(suite: Suite, files: Collection[str]) -> list[str]:
    """Sort test files as the last whole run had them. The files of one folder go by their names."""
    folders = [os.path.dirname(file) for file in of_suite(suite).test_files or ()]
    positions = {folder: position for position, folder in enumerate(dict.fromkeys(folders))}
    return sorted(files, key=lambda file: (positions.get(os.path.dirname(file), len(positions)), file))


def usual_seconds(suite: Suite, tests: Collection[str]) -> dict[str, float]:
    """Return the time on record for each of these tests or files that has one."""
    times: dict[str, float] = {}
    for file, history in of_files(suite, map(file_of, tests)).items():
        timed = {name: test.seconds for name, test in history.tests.items() if test.seconds is not None}
        if timed:
            times |= timed
            times[file] = history.seconds()
    return {test: times[test] for test in tests if test in times}


def tests_in(suite: Suite, files: Iterable[str]) -> list[str]:
    """Return the ids of the tests that these files held when they were last loaded."""
    histories = of_files(suite, files)
    return [test for file in sorted(histories) for test in histories[file].tests if not is_file(test)]


def known_to_be_empty(suite: Suite, files: Iterable[str]) -> set[str]:
    """Return those of the files that held no test when they were last loaded, such as a package's __init__.py."""
    return {file for file, history in of_files(suite, files).items() if history.has_no_tests}


def count_tests(suite: Suite, targets: Collection[str]) -> int:
    """Return how many tests the targets stand for. One that covers no test on record counts as one."""
    histories = of_files(suite, map(file_of, targets))
    on_record = tests_by_target(test for history in histories.values() for test in history.tests if not is_file(test))
    files_known_to_be_empty = {file for file, history in histories.items() if history.has_no_tests}
    tests = {test for target in targets for test in on_record.get(target, [target])}
    files_with_named_tests = {file_of(test) for test in tests if not is_file(test)}
    return len(tests - files_with_named_tests - files_known_to_be_empty)


def count(suite: Suite) -> int | None:
    """Return how many tests the whole suite has; or None if some of it has never run."""
    if of_suite(suite).overhead_seconds is None:
        return None
    return count_tests(suite, database.read(suite.record, FILES.names))


def whole_seconds(suite: Suite) -> float | None:
    """Return the time of the whole suite, with start-up; or None if some of it has never run."""
    history = of_suite(suite)
    if history.overhead_seconds is None:
        return None
    seconds = history.overhead_seconds + sum(file.seconds() for file in of_files(suite).values())
    return max(seconds, history.startup_seconds or 0)


def all_test_files(runner: Runner, suite: Suite) -> list[str]:
    """Return the files that may hold tests, as far as the runner and its earlier runs tell."""
    history = of_suite(suite)
    others = set(map(os.fsdecode, history.other_files))
    likely = [file for file in runner.test_files(suite) if file not in others]
    seen = [*(history.test_files or ()), *database.read(suite.record, FILES.names)]
    return list(dict.fromkeys([*likely, *(file for file in seen if os.path.exists(f"{suite.root}/{file}"))]))


def not_yet_run(runner: Runner, suite: Suite, content: str) -> list[str]:
    """Return the targets that have no result on a content, those that have gone unrun for longest first."""
    last_run_at = {file: history.last_run_at for file, history in of_files(suite).items()}
    on_content = results_on(suite, content)
    targets: list[str] = []
    for file in sorted(all_test_files(runner, suite), key=lambda file: last_run_at.get(file, 0)):
        done = on_content.get(file, FileResults(0))
        waiting = done.waiting
        if waiting is None:
            waiting = [file]
        given_up = {test for test, cuts in done.cuts.items() if cuts >= MOST_CUTS}
        if not given_up.difference(waiting):  # or else the file hangs however little of it is asked for
            targets += (target for target in waiting if target not in given_up)
    return targets
