"""The one format in which every runner tells what happens, and the report that is made of it.

A runner's process appends one JSON object to a line, each in a single write, as things happen. So a run that is stopped
or that crashes still tells what ran. Paths are relative to the suite's root. The key `event` is one of these:

    attached   the runner has been found in the command; `parallel` is true if the command runs tests side by side
    files      `files` are all of the command's test files
    started    the test `id` has begun; or the file `id` has, to load or to run
    listed     the file `id` has loaded, and `tests` are the ids of all of its tests, whether asked for or not
    result     the test `id` has ended, with `status`, `seconds`, `message`, `cause` and `reach` (in base64);
               a result for a file tells that it failed to load, or gives the time and reach of all of it
    finished   each test that was asked for in the file `id` has a result, or does not exist, or is not reached
    loaded     `reach` was used outside any test
    connected  a test connected to `address`: "host:port", or the path of a socket
    problem    `message` says why the runner cannot do what was asked
    ended      the runner has come to its own end, or has stopped as it was asked to

A test that is broken off has no result.
"""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ..base import clock
from ..base.notices import masked
from .model import Cause, Ended, Report, Status, TestResult, file_of

_LONGEST_MESSAGE = 2000  # characters
_LONGEST_START = 4.0  # seconds, after which a command that has not come to its runner is taken to hide it
_WORST_FIRST = [Status.FAILED, Status.PASSED, Status.SKIPPED]


class Event(Struct, kw_only=True):
    event: str
    id: str = ""
    status: Status = Status.PASSED
    seconds: float = 0.0
    message: str = ""
    cause: Cause = Cause.OTHER
    reach: bytes | None = None
    tests: list[str] = []
    files: list[str] = []
    address: str = ""
    parallel: bool = False


class Listener:
    """Follows the events of one launch while it runs."""

    def __init__(self, file: Path, targets: Sequence[str] | None) -> None:
        self._file = file
        self._targets = targets
        self._offset = 0
        self._finished: set[str] = set()
        self._runners_at_work = 0  # a command may start its runner more than once
        self.report = Report(attached=False)
        self.running: dict[str, float] = {}  # the tests and files that have started and not ended, and since when

    def catch_up(self) -> None:
        """Take in the lines that have been written since the last call."""
        try:
            with self._file.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._offset += len(whole_lines)
        for line in whole_lines.splitlines():
            self._take(msgspec.json.decode(line, type=Event))

    def conclude(self, ended: Ended) -> Report:
        """Return the report of a launch that has ended, or has been left to stop."""
        self.catch_up()
        report = self.report
        report.ended = ended
        if ended.status is None:
            report.attached = report.attached or ended.seconds < _LONGEST_START
            self._mark_as_cut()
        elif report.attached and self._runners_at_work and not report.problem:
            self._mark_as_crashed(ended)
        came_to_its_end = ended.status is not None and report.attached and not self._runners_at_work
        if not came_to_its_end or report.problem:
            report.left = self._left()
        return report

    def _take(self, event: Event) -> None:
        report = self.report
        match event.event:
            case "attached":
                report.attached = True
                report.parallel |= event.parallel
                self._runners_at_work += 1
            case "files":
                report.test_files = [*(report.test_files or ()), *event.files]
            case "started":
                self.running[masked(event.id)] = clock.ticks()
            case "listed":
                report.listed[event.id] = [masked(test) for test in event.tests]
                self.running.pop(event.id, None)
            case "result":
                self._take_result(event)
            case "finished":
                self._finished.add(event.id)
                self.running.pop(event.id, None)
            case "loaded":
                report.startup_reach += event.reach or b""
            case "connected":
                report.connections.append(event.address)
            case "problem":
                report.problem = report.problem or masked(event.message)
            case "ended":
                self._runners_at_work -= 1

    def _take_result(self, event: Event) -> None:
        """Tests that share a name count as one: the worst."""
        test = masked(event.id)
        self.running.pop(test, None)
        namesake = self.report.results.get(test)
        if namesake and _WORST_FIRST.index(namesake.status) <= _WORST_FIRST.index(event.status):
            return
        message = masked(event.message).strip()[:_LONGEST_MESSAGE]
        self.report.results[test] = TestResult(
            id=test, status=event.status, seconds=event.seconds, message=message, cause=event.cause, reach=event.reach
        )

    def _innermost(self) -> list[str]:
        """Return what is running, less the files in which a test is."""
        files_with_a_test = {file_of(test) for test in self.running if test != file_of(test)}
        return [test for test in self.running if test not in files_with_a_test]

    def _mark_as_cut(self) -> None:
        for test in self._innermost():
            seconds = clock.ticks() - self.running[test]
            self.report.results.setdefault(test, TestResult(id=test, status=Status.CUT, seconds=seconds))

    def _mark_as_crashed(self, ended: Ended) -> None:
        """A crash is a failure of what was running, or else of the first file that was still to come."""
        last_lines = "\n".join(ended.output.strip().splitlines()[-4:])
        message = f"The test run ended early, with status {ended.status}.\n{last_lines}".strip()
        for test in self._innermost() or [file_of(target) for target in self._left()[:1]]:
            self.report.results[test] = TestResult(id=test, status=Status.FAILED, message=message)

    def _left(self) -> list[str]:
        report = self.report
        targets = self._targets
        if targets is None:
            targets = report.test_files or list(report.listed)
        left: list[str] = []
        for target in targets:
            if file_of(target) in self._finished:
                continue
            tests = [target]
            if file_of(target) in report.listed:
                tests = [test for test in report.listed[file_of(target)] if covers(target, test)]
            left += (test for test in tests if not self._has_ended(test))
        return list(dict.fromkeys(left))

    def _has_ended(self, test: str) -> bool:
        result = self.report.results.get(test)
        return result is not None and result.status is not Status.CUT


def covers(target: str, test: str) -> bool:
    """Tell whether a target stands for a test."""
    return test == target or test.startswith((f"{target}::", f"{target}["))
