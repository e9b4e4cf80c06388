"""Puts what a launch has found on record."""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from . import database, history, versions
from .database import Connection
from .history import FileHistory, FileResults, Reach, SuiteHistory, TestHistory
from .launching import EndedLaunch
from .model import Status, Suite, TestResult, file_of, is_file, targets_covering
from .record import key, pack, unpack
from .runner import Runner

_MOST_CONTENTS = 8  # for which a file's results are kept


class FileRun(Struct):
    """What one launch found out about one test file."""

    results: list[TestResult] = []
    listed: list[str] | None = None
    settled_targets: set[str] = set()  # those that were asked for, and of which nothing is left
    has_skips: bool = False  # some of its tests were left out on request


def save(runner: Runner, suite: Suite, run: EndedLaunch, content: str, version: int | None) -> None:
    """Save the times, reach and results of a run on the present code, whose sources had this version."""
    file_runs = _by_file(run)
    other_files = _other_files(runner, suite, run)

    def write(db: Connection) -> None:
        for file, file_run in file_runs.items():
            tests = _save_times(db, file, file_run, run)
            _save_reach(db, file, file_run, tests, version or 0, with_startup=bool(run.report.startup_reach))
        _save_results(db, run, file_runs, content)
        _save_startup_reach(db, run)
        _forget_deleted_files(db, suite)
        _save_suite(db, run, other_files)

    # The files come first: reach without them on record would never turn stale.
    hurried = run.request.record_seconds is not None
    if used_files := _used_files(suite, run):
        versions.follow(runner, suite, used_files, run.began_at, hurried=hurried)
    database.write(suite.record, write)


def save_results(suite: Suite, run: EndedLaunch, content: str) -> None:
    """Save the results alone of a run that may have been on earlier code."""
    if content:
        database.write(suite.record, lambda db: _save_results(db, run, _by_file(run), content))


def forget(suite: Suite, content: str) -> None:
    """Drop the results that were saved under a content, because the files changed while the tests ran."""
    if content:
        database.write(suite.record, lambda db: history.RESULTS.delete_content(db, content))


def note_old(suite: Suite, tests: Collection[str]) -> None:
    """Note that the last failures of these tests are not the turn's, so that a search does not stop for them again."""
    _mark_failures(suite, tests, failure_is_old=True)


def note_failed_with_suite(suite: Suite, tests: Collection[str]) -> None:
    """Note that the last failures of these tests show with the suite too, so that this need not be tried again."""
    _mark_failures(suite, tests, failed_with_suite=True)


def _mark_failures(suite: Suite, tests: Collection[str], **marks: bool) -> None:
    def write(db: Connection) -> None:
        histories = history.FILES.get_many(db, map(file_of, tests))
        for test in tests:
            by_test = histories.get(file_of(test), FileHistory()).tests
            if test in by_test and by_test[test].failure is not None:
                by_test[test] = replace(by_test[test], **marks)
        for file, file_history in histories.items():
            history.FILES.put(db, file, file_history)

    if tests:
        database.write(suite.record, write)


def note_slow(suite: Suite, test: str, seconds: float) -> None:
    """Note that a test with no time on record was cut off after so long, and does not hang. A pass corrects that."""

    def write(db: Connection) -> None:
        file_history = history.FILES.get(db, file_of(test)) or FileHistory()
        test_history = file_history.tests.get(test)
        if test_history and test_history.seconds is None:
            test_history.seconds = seconds
            history.FILES.put(db, file_of(test), file_history)

    database.write(suite.record, write)


def note_if_all_have_run(runner: Runner, suite: Suite) -> None:
    """Make the whole suite's time known once each of its tests has run, if only in pieces."""
    if history.of_suite(suite).overhead_seconds is not None:
        return
    histories = history.of_files(suite)
    test_files = history.all_test_files(runner, suite)
    if not test_files or not all(_is_timed(histories.get(file)) for file in test_files):
        return

    def write(db: Connection) -> None:
        suite_history = history.SUITE.get(db) or SuiteHistory()
        suite_history.overhead_seconds = suite_history.startup_seconds or 0
        history.SUITE.put(db, "", suite_history)

    database.write(suite.record, write)


def _is_timed(file: FileHistory | None) -> bool:
    return file is not None and file.is_complete and all(test.seconds is not None for test in file.tests.values())


def _by_file(run: EndedLaunch) -> dict[str, FileRun]:
    report, request = run.report, run.request
    file_runs: dict[str, FileRun] = defaultdict(FileRun)
    for result in report.results.values():
        is_empty_file = result.status is Status.PASSED and report.listed.get(result.id) == []
        if not is_empty_file:
            file_runs[file_of(result.id)].results.append(result)
    for file, tests in report.listed.items():
        file_runs[file].listed = tests

    left = set(report.left)
    unsettled = {target for test in left for target in targets_covering(test)}
    for target in run.targets:
        may_have_been_dropped = bool(request.changed) and file_of(target) not in file_runs
        if target not in unsettled and file_of(target) not in left and not may_have_been_dropped:
            file_runs[file_of(target)].settled_targets.add(target)
    for file in file_runs.keys() & map(file_of, request.skip):
        file_runs[file].has_skips = True
    return file_runs


def _measured(file: str, file_run: FileRun) -> list[TestResult]:
    """Return the results whose time and reach hold. Those of a file hold only if all of it ran."""
    ran_whole = file in file_run.settled_targets and not file_run.has_skips
    ended = [result for result in file_run.results if result.status is not Status.CUT]
    return [result for result in ended if ran_whole or not is_file(result.id)]


def _save_times(db: Connection, file: str, file_run: FileRun, run: EndedLaunch) -> Collection[str]:
    """Bring a file's history up to date, and return the ids that it has now."""
    file_history = history.FILES.get(db, file) or FileHistory()
    tests = file_history.tests
    if file_run.listed is not None:
        tests = _as_listed(file, tests, file_run.listed)
    for result in _measured(file, file_run):
        _note_time(tests.setdefault(result.id, TestHistory()), result)
    for result in file_run.results:
        if result.status is Status.FAILED:
            test = tests.setdefault(result.id, TestHistory())
            _note_failure(test, history.fingerprint(result))
            test.failed_with_suite |= run.request.targets is None
        elif result.id in tests and result.status is not Status.CUT:
            _note_failure(tests[result.id], None)

    file_history.tests = tests
    file_history.is_complete |= file_run.listed is not None or file in file_run.settled_targets
    file_history.load_seconds = run.load_seconds.get(file) or file_history.load_seconds
    if file in file_run.settled_targets or any(result.status is Status.CUT for result in file_run.results):
        file_history.last_run_at = clock.now()
    history.FILES.put(db, file, file_history)
    return tests


def _as_listed(file: str, tests: Mapping[str, TestHistory], listed: Sequence[str]) -> dict[str, TestHistory]:
    """Return the histories of the tests that a file has now. That it once failed to load is forgotten."""
    kept = dict(tests)
    if file in kept and (kept[file].failure is not None or kept[file].was_skipped):
        del kept[file]
    names = [*filter(is_file, kept), *listed]
    return {name: kept.get(name) or TestHistory() for name in names}


def _note_time(test: TestHistory, result: TestResult) -> None:
    """Note a test's time. That of a failure or a skip is kept only where nothing better is on record."""
    if result.status is Status.PASSED or test.seconds is None or test.was_skipped:
        test.seconds = result.seconds
    test.was_skipped = result.status is Status.SKIPPED


def _note_failure(test: TestHistory, failure: int | None) -> None:
    """Note how a test has failed, or None for a pass. What was known of another failure no longer holds."""
    if test.failure != failure:
        test.failure_is_old = False
        test.failed_with_suite = False
    test.failure = failure


def _save_reach(
    db: Connection, file: str, file_run: FileRun, tests: Collection[str], version: int, *, with_startup: bool
) -> None:
    recorded = [result for result in _measured(file, file_run) if result.reach is not None]
    if not recorded:
        return
    reaches = {test: reach for test, reach in (history.REACH.get(db, file) or {}).items() if test in tests}
    for result in recorded:
        keys = result.reach or b""
        earlier = reaches.get(result.id, Reach(b"", 0, 0))
        startup_version = version if with_startup else earlier.startup_version
        if result.status is Status.PASSED:
            reaches[result.id] = Reach(keys, version, startup_version)
        else:
            # It stopped short, perhaps for a reason that passes without any change to the code.
            reaches[result.id] = Reach(_union(earlier.packed_keys, keys), 0, startup_version)
    history.REACH.put(db, file, reaches)


def _save_results(db: Connection, run: EndedLaunch, file_runs: dict[str, FileRun], content: str) -> None:
    if not content:
        return
    for file, file_run in file_runs.items():
        done = history.RESULTS.get(db, file, content)
        if done is None or not history.is_recent(done):
            done = FileResults(clock.now())
        if file_run.listed is not None or file_run.results:
            done.results.pop(file, None)
        for result in file_run.results:
            if result.status is not Status.CUT:
                done.results[result.id] = replace(result, reach=None)
                continue
            done.results.pop(result.id, None)
            if result.id in run.stuck:
                done.cuts[result.id] = done.cuts.get(result.id, 0) + 1
        done.waiting = _waiting(file, file_run, done)
        history.RESULTS.put(db, file, done, content)
    history.RESULTS.prune(db, clock.now() - history.RESULTS_LAST, _MOST_CONTENTS)


def _waiting(file: str, file_run: FileRun, done: FileResults) -> list[str] | None:
    """Return the tests of a file that have no result on the content, after this run.

    The first listing counts, since some ids differ in each run. Such an id is done once it has been asked for.
    """
    if file in file_run.settled_targets:
        return []
    waiting = done.waiting
    if waiting is None:
        waiting = file_run.listed
    if waiting is None:
        return None
    cut = [result.id for result in file_run.results if result.status is Status.CUT]
    unsettled = [test for test in waiting if file_run.settled_targets.isdisjoint(targets_covering(test))]
    return [test for test in dict.fromkeys([*unsettled, *cut]) if test not in done.results]


def _save_startup_reach(db: Connection, run: EndedLaunch) -> None:
    """Record what was used outside any test.

    A run of some files adds to what is known of start-up. Only a whole run shows what is no longer used.
    """
    if run.report.startup_reach:
        earlier = b""
        if not run.was_whole or run.request.record_seconds is not None:
            earlier = history.STARTUP_REACH.get(db) or b""
        history.STARTUP_REACH.put(db, "", _union(earlier, run.report.startup_reach))


def _save_suite(db: Connection, run: EndedLaunch, other_files: list[bytes]) -> None:
    report = run.report
    suite_history = history.SUITE.get(db) or SuiteHistory()
    if run.startup_seconds is not None:
        suite_history.startup_seconds = run.startup_seconds
        suite_history.is_parallel = report.parallel
    if run.launch_seconds is not None and run.request.targets is not None:
        suite_history.launch_seconds = run.launch_seconds
    if report.test_files is not None:
        suite_history.test_files = report.test_files
        suite_history.other_files = other_files
    if run.was_whole and report.ended:
        in_files = sum(file.seconds() for file in history.FILES.get_many(db).values())
        suite_history.overhead_seconds = report.ended.seconds - in_files
        suite_history.first_test_seconds = next(iter(report.results.values())).seconds
    history.SUITE.put(db, "", suite_history)


def _other_files(runner: Runner, suite: Suite, run: EndedLaunch) -> list[bytes]:
    if run.report.test_files is None:
        return []
    return sorted(map(os.fsencode, set(runner.test_files(suite)).difference(run.report.test_files)))


def _forget_deleted_files(db: Connection, suite: Suite) -> None:
    if not suite.root.exists():  # a copy that is deleted in mid-run says nothing about the project
        return
    for file in history.FILES.names(db):
        if not os.path.exists(f"{suite.root}/{file}"):
            history.FILES.delete(db, file)
            history.REACH.delete(db, file)


def _used_files(suite: Suite, run: EndedLaunch) -> list[str]:
    """Return the files whose keys are in any reach that the run recorded."""
    keys = set(unpack(run.report.startup_reach))
    for result in run.report.results.values():
        keys.update(unpack(result.reach or b""))
    if not keys:
        return []
    return [path for path in [*run.request.changed, *run.report.listed, *suite.files] if key(path) in keys]


def _union(first: bytes, second: bytes) -> bytes:
    return pack({*unpack(first), *unpack(second)})
