"""The one format in which every runner tells what happens, and the report that is made of it.

A runner's process appends one JSON object to a line, each in a single write, as things happen. So a run that is stopped
or that crashes still tells what ran. Paths are relative to the suite's root. The key `event` is one of these:

    attached   the runner has been found in the command; `parallel` is true if the command runs tests side by side
    files      `files` are all of the command's test files
    started    the test `id` has begun; or the file `id` has, to load or to run
    imported   the file `id` has loaded, and its tests will be listed later
    listed     the file `id` has loaded, and `tests` are the ids of all of its tests, whether asked for or not
    result     the test `id` has ended, with `status`, `seconds`, `message`, `cause` and `reach` (in base64);
               a result for a file tells that it failed to load, or gives the time and reach of all of it
    finished   each test that was asked for in the file `id` has a result, or does not exist, or is not reached
    loaded     `reach` was used outside any test
    connected  a test connected to `address`: "host:port", or the path of a socket
    problem    `message` says why the runner cannot do what was asked; `lacks_command` is true if that is
               because the shell could not start a command
    ended      the runner has come to its own end, or has stopped as it was asked to

A test that is broken off has no result.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.notices import masked
from .model import Cause, Ended, Report, Status, TestResult, file_of, is_file, targets_covering

_LONGEST_MESSAGE = 2000  # characters
_LONGEST_START = 4.0  # seconds, after which a command that has not come to its runner is taken to hide it
_TIME_TO_FINISH = 1.9  # seconds; a runner breaks its test off two seconds after it was asked to stop
_WORST_FIRST = [Status.FAILED, Status.CUT, Status.PASSED, Status.SKIPPED]


class RunnerEvent(Struct, kw_only=True):
    event: str
    id: str = ""
    status: Status = Status.PASSED
    seconds: float = 0.0
    message: str = ""
    cause: Cause = Cause.OTHER
    reach: bytes | None = None
    lacks_command: bool = False
    tests: list[str] = []
    files: list[str] = []
    address: str = ""
    parallel: bool = False


_DECODER = msgspec.json.Decoder(RunnerEvent)


class Listener:
    """Follows the events of one launch while it runs."""

    def __init__(self, file: Path, targets: Sequence[str] | None, skip: Collection[str] = ()) -> None:
        self._file = file
        self._targets = targets
        self._skip = skip
        self._offset = 0
        self._finished: set[str] = set()
        self._runners_at_work = 0  # a command may start its runner more than once
        self._last_read_at = clock.ticks()
        self._stop_asked_at: float | None = None
        self.report = Report(attached=False)
        self.running: dict[str, float] = {}  # the tests and files that have started and not ended, and since when
        self.ended_tests: list[TestResult] = []  # in the order in which they came
        self.load_seconds: dict[str, float] = {}  # by file
        self.first_start_at: float | None = None  # of a file or a test
        self.first_test_at: float | None = None

    def catch_up(self) -> None:
        """Take in the lines that have been written since the last call."""
        events = self._new_events()
        if self._file.with_name("stop").exists():
            self._note_stop(self._last_read_at)
        self._last_read_at = clock.ticks()
        for event in _without_secrets(events):
            self._take(event)

    def expect_stop(self) -> None:
        """Note that the process is about to be asked to stop."""
        self._note_stop(clock.ticks())

    def conclude(self, ended: Ended, test_files: Sequence[str] = ()) -> Report:
        """Return the report of a launch that has ended, or has been left to stop.

        `test_files` stand in for the targets of a whole run whose runner has not told its files.
        """
        if ended.status is None:
            self._note_stop(self._last_read_at)
        self.catch_up()
        report = self.report
        report.ended = ended
        targets = self._targets
        if targets is None:
            targets = report.test_files or list(dict.fromkeys([*report.listed, *test_files]))

        if ended.status is None:
            report.attached = report.attached or ended.seconds < _LONGEST_START
            for test in self.innermost():
                self._mark_as_cut(test)
        elif self._runners_at_work > 0 and not report.problem:
            self._mark_as_crashed(ended, targets)

        may_have_stopped_at_a_failure = ended.status != 0 and bool(report.with_status(Status.FAILED))
        if self.has_ended(ended) and not may_have_stopped_at_a_failure:
            # A file of which the runner said nothing is then not one of its own.
            targets = [target for target in targets if file_of(target) in report.listed]
        report.left = self._left(targets)
        return report

    def has_ended(self, ended: Ended) -> bool:
        """Tell whether the runner came to its own end: it was not stopped, did not crash, and had no problem."""
        was_stopped = ended.status is None
        return self.report.attached and not (was_stopped or self.report.problem or self._runners_at_work > 0)

    def innermost(self) -> list[str]:
        """Return what is running, less the files in which a test is."""
        files_with_a_test = {file_of(test) for test in self.running if not is_file(test)}
        return [test for test in self.running if test not in files_with_a_test]

    def _note_stop(self, at: float) -> None:
        if self._stop_asked_at is None:
            self._stop_asked_at = at

    def _new_events(self) -> list[RunnerEvent]:
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole_lines)
        return [_decoded(line) for line in whole_lines.splitlines() if line]

    def _take(self, event: RunnerEvent) -> None:
        report = self.report
        match event.event:
            case "attached":
                report.attached = True
                report.parallel |= event.parallel
                self._runners_at_work += 1
            case "files":
                report.test_files = [*(report.test_files or ()), *event.files]
            case "started":
                self._take_start(event.id)
            case "imported":
                self._take_load(event.id)
            case "listed":
                self._take_listing(event.id, event.tests)
            case "result":
                self._take_result(event)
            case "finished":
                self._take_finish(event.id)
            case "loaded":
                report.startup_reach += event.reach or b""
            case "connected":
                report.connections.append(event.address)
            case "problem":
                report.problem = report.problem or event.message
                report.lacks_command |= event.lacks_command
            case "ended":
                self._runners_at_work -= 1

    def _take_start(self, test: str) -> None:
        now = clock.ticks()
        self.running[test] = now
        self.first_start_at = self.first_start_at or now
        if not is_file(test):
            self.first_test_at = self.first_test_at or now

    def _take_listing(self, file: str, tests: list[str]) -> None:
        """Add to the tests of a file, since a command that starts its runner twice may list other ones each time."""
        self.report.listed[file] = list(dict.fromkeys([*self.report.listed.get(file, ()), *tests]))
        self._take_load(file)

    def _take_load(self, file: str) -> None:
        if file in self.running:
            self.load_seconds[file] = clock.ticks() - self.running.pop(file)

    def _take_finish(self, file: str) -> None:
        if not self._was_interrupted():
            self._finished.add(file)
            self.running.pop(file, None)

    def _take_result(self, event: RunnerEvent) -> None:
        if self._was_broken_off(event):
            self._mark_as_cut(event.id)
            return
        self.running.pop(event.id, None)
        self.first_test_at = self.first_test_at or clock.ticks()
        result = TestResult(
            id=event.id,
            status=event.status,
            seconds=event.seconds,
            message=event.message.strip()[:_LONGEST_MESSAGE],
            cause=event.cause,
            reach=event.reach,
        )
        self.ended_tests.append(result)
        self._add(result)

    def _add(self, result: TestResult) -> None:
        """Tests that share a name count as one: the worst, with the reach of both."""
        namesake = self.report.results.get(result.id)
        if namesake:
            reach = None
            if namesake.reach is not None and result.reach is not None:
                reach = namesake.reach + result.reach
            worst = min(namesake, result, key=lambda each: _WORST_FIRST.index(each.status))
            result = replace(worst, reach=reach)
        self.report.results[result.id] = result

    def _was_interrupted(self) -> bool:
        """Tell whether the process has been sent a signal, after which nothing that it says can be trusted."""
        return self._stop_asked_at is not None and not self._file.with_name("listening").exists()

    def _was_broken_off(self, event: RunnerEvent) -> bool:
        """Tell whether a test was broken off.

        A test may catch what breaks it off, and then pass or fail for that reason alone.
        """
        if self._stop_asked_at is None:
            return False
        began = min(self.running.get(event.id, clock.NEVER), self._stop_asked_at)
        return self._was_interrupted() or began + event.seconds > self._stop_asked_at + _TIME_TO_FINISH

    def _mark_as_cut(self, test: str) -> None:
        stop_asked_at = self._stop_asked_at or clock.ticks()
        began = self.running.pop(test, stop_asked_at)
        self._add(TestResult(id=test, status=Status.CUT, seconds=max(0.0, stop_asked_at - began)))

    def _mark_as_crashed(self, ended: Ended, targets: Sequence[str]) -> None:
        """Fail what was running at a crash, or else the first file that was still to come, or the one that ran last."""
        last_lines = "\n".join(ended.output.strip().splitlines()[-4:])
        message = f"The test run ended early, with status {ended.status}.\n{last_lines}".strip()
        nearest = self._left(targets)[:1] or list(self.report.results)[-1:]
        crashed = self.innermost() or [file_of(target) for target in nearest]
        for test in crashed:
            self.report.results[test] = TestResult(id=test, status=Status.FAILED, message=message)
        if not crashed:
            self.report.problem = message

    def _left(self, targets: Sequence[str]) -> list[str]:
        report = self.report
        if report.test_files is not None:
            own_files = set(report.test_files)
            targets = [target for target in targets if file_of(target) in own_files]
        listed = tests_by_target(test for tests in report.listed.values() for test in tests)
        left: list[str] = []
        for target in targets:
            file = file_of(target)
            if file in self._finished:
                continue
            if file in report.listed:
                left += (test for test in listed.get(target, ()) if self._is_waiting(test))
            elif self._is_waiting(file) and self._is_waiting(target):
                left.append(target)
        left += (result.id for result in report.with_status(Status.CUT))
        return list(dict.fromkeys(left))

    def _is_waiting(self, test: str) -> bool:
        result = self.report.results.get(test)
        if result is None:
            return test not in self._skip
        return result.status is Status.CUT


def tests_by_target(tests: Iterable[str]) -> dict[str, list[str]]:
    """Return the tests under each target that stands for any of them."""
    covered = defaultdict(list)
    for test in tests:
        for target in targets_covering(test):
            covered[target].append(test)
    return dict(covered)


def _decoded(line: bytes) -> RunnerEvent:
    try:
        return _DECODER.decode(line)
    except (msgspec.DecodeError, UnicodeError):
        pass
    try:
        # A test's name or message may hold half of a surrogate pair, which only the standard library will read.
        fields = json.loads(line.decode(errors="replace"))
        return _DECODER.decode(json.dumps(fields, ensure_ascii=False).encode(errors="replace"))
    except (msgspec.DecodeError, ValueError):
        return RunnerEvent(event="problem", message="The test runner's report is damaged. The disk may be full.")


def _without_secrets(events: list[RunnerEvent]) -> list[RunnerEvent]:
    """Masking reads the whole environment, so one call first finds out whether any of these events needs it."""
    texts = "\0".join(text for event in events for text in (event.id, event.message, *event.tests))
    if not texts or masked(texts) == texts:
        return events
    return [
        replace(event, id=masked(event.id), message=masked(event.message), tests=list(map(masked, event.tests)))
        for event in events
    ]
