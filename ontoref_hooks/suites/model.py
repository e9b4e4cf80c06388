"""The plain data that passes between the engine, this package and the runners.

A test's id is `FILE::NAME`, with FILE relative to the suite's root. Parameters come last, in square brackets. A
*target* is an id, an id without its parameters, or a file, and stands for all the tests that it covers.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, StrEnum
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ..base import clock

WHOLE_SUITE = "*"  # the target that is left of a whole run which was stopped before any test file was known
_SEPARATOR = re.compile(r"::|\[")


def file_of(target: str) -> str:
    """Return the file that holds a test."""
    return target.partition("::")[0]


def is_file(target: str) -> bool:
    return "::" not in target


def loading_of(file: str) -> str:
    """Return a target that has a file loaded, and covers none of its tests."""
    return f"{file}::"


def covers(target: str, test: str) -> bool:
    """Tell whether a target stands for a test."""
    return target in targets_covering(test)


def targets_covering(test: str) -> list[str]:
    """Return each target that stands for a test, from its file to its own id."""
    separators = _SEPARATOR.finditer(test, len(file_of(test)))
    return [*(test[: separator.start()] for separator in separators), test]


class Launch(Struct, frozen=True, kw_only=True):
    """A process to start in the suite's folder, with exactly this environment."""

    argv: Sequence[str]
    env: Mapping[str, str]
    folder: Path | None = None  # the request's, through which the process is asked to stop


class Ended(Struct, frozen=True, kw_only=True):
    """How a launch ended."""

    status: int | None  # None if it was asked to stop, or there was no time to start it
    seconds: float = 0.0
    output: str = ""  # decoded and masked; empty after a status of 0
    output_is_whole: bool = True


class Launcher(Protocol):
    """Starts the processes of one check. The engine provides it."""

    def run(self, launches: Sequence[Launch], should_stop: Callable[[], bool]) -> list[Ended]:
        """Run the launches side by side, and wait for their end.

        `should_stop` is called many times a second. Once it returns True, or the deadline has passed, the processes
        are asked to stop. They are then waited for until the deadline at most.
        """


class Suite(Struct, frozen=True, kw_only=True):
    """A check with `select`, in the place where it is to run: the worktree, or its private copy."""

    run: str  # shell text, for `/bin/sh -c`
    root: Path  # with no symbolic link in it
    folder: Path  # where the command starts
    env: Mapping[str, str]
    files: Sequence[str]  # the repository's paths in the check's scope
    record: Path  # the record of reach, which the worktree and its copy share
    worktree_id: str  # eight letters and digits, for the names of things that worktrees must not share
    notes: Path  # a private folder of this check and worktree, which lasts until the session ends
    scratch: Path  # a private folder that is deleted when the check's last process has ended
    launcher: Launcher
    deadline: clock.Deadline


class Earlier(Enum):
    """Why an edit has no earlier text."""

    ABSENT = "absent"
    UNKNOWN = "unknown"


class Edit(Struct, frozen=True):
    """A changed file. Its present text lies under the suite's root, unless it was deleted."""

    path: str
    before: bytes | Earlier
    is_input: bool = False  # it is among the check's `inputs` or scripts


class Candidate(Struct, frozen=True, gc=False):
    """A target that a change reaches."""

    target: str
    odds: float  # that it fails, compared with the other candidates; 1 for a test that entered a changed function


class Choice(Struct, frozen=True):
    """The tests that a change reaches."""

    targets: list[str]  # the likeliest to fail first
    seconds: float | None  # what those with a time on record take, with start-up; None if none has one
    guessed_seconds: float = 0.0  # what all of them may take, going by the length of those that have no time


class Request(Struct, frozen=True, kw_only=True):
    """What one launch of a runner is to do.

    The runner's process and the hook talk through three files in `folder`. The process appends to `events`. It creates
    `listening` once it watches for `stop`, which the hook creates. A process that is not listening gets SIGINT.
    """

    folder: Path  # empty and private
    targets: Sequence[str] | None = None  # in the order in which to run them; None for all of the command's tests
    skip: frozenset[str] = frozenset()  # ids of tests to leave out
    changed: Sequence[str] = ()  # if any: a target file whose imports provably lead to none of these may be dropped
    as_written: bool = False  # the command does all that it does for the user: coverage, reports, order, exit status
    repeatable: bool = False  # chance must not tell this run from the next, so seeds are fixed
    record_seconds: float | None = 0  # where recording reach slows tests: for how long to record; None: throughout
    recorded: frozenset[str] = frozenset()  # ids of tests whose reach is then not worth recording
    lane: int = 0  # tells apart launches of one suite that run side by side
    lanes: int = 1  # how many there are

    @property
    def events(self) -> Path:
        return self.folder / "events"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # an expected failure too
    CUT = "cut"  # it was still running when the run was stopped


class Cause(StrEnum):
    """Why a test failed."""

    ASSERTION = "assertion"  # an expectation or a snapshot was not met
    MISSING_NAME = "missing-name"  # it uses a module, name, attribute, fixture or parameter that does not exist
    OTHER = "other"


class TestResult(Struct, frozen=True, kw_only=True):
    """How one test ended. A file that does not load is a failed result whose id is the file."""

    __test__ = False  # pytest takes a class with such a name for a test

    id: str
    status: Status
    seconds: float = 0.0
    message: str = ""
    cause: Cause = Cause.OTHER
    reach: bytes | None = None  # the packed keys of what it used; None if that is not known


class Report(Struct, kw_only=True):
    """What one launch or several found, even if they were stopped."""

    results: dict[str, TestResult] = {}  # by id
    left: list[str] = []  # the targets that have no result, best first; spelt out as ids where those are known
    listed: dict[str, list[str]] = {}  # for each file that was loaded: the ids of all its tests, asked for or not
    test_files: list[str] | None = None  # all of the command's own, if the runner told them
    startup_reach: bytes = b""  # the packed keys of what was used outside any test, from the start of the process
    connections: list[str] = []  # the addresses that the tests connected to
    attached: bool = True  # False: the command ended, or ran long, without coming to the runner
    parallel: bool = False  # the command runs its tests side by side, so launches of it may run side by side too
    problem: str = ""  # one sentence on why the runner cannot do what was asked
    lacks_command: bool = False  # that problem is a command which the shell could not start
    ended: Ended | None = None  # of the last launch
    searched_seconds: float = 0.0  # for a search: how much of its time it has used

    @property
    def tests_run(self) -> int:
        """How many tests passed or failed. A file counts if it failed, or if its runner names no tests within files."""
        containers = {file_of(test) for test in self.results if not is_file(test)}.union(self.listed)
        passed = [result for result in self.with_status(Status.PASSED) if result.id not in containers]
        return len(passed) + len(self.with_status(Status.FAILED))

    def with_status(self, status: Status) -> list[TestResult]:
        return [result for result in self.results.values() if result.status is status]
