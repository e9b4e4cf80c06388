"""The plain data that passes between the engine, this library and its runners."""

from collections.abc import Generator, Mapping, Sequence
from enum import Enum, StrEnum
from pathlib import Path
from typing import TypeAlias, TypeVar

from msgspec import Struct

_LONGEST_START = 4.0  # seconds


class Suite(Struct, frozen=True):
    """A contract with `select`. Every path of a file or a test is relative to `root`."""

    runner: str
    run: str  # shell text, started by `/bin/sh -c` in `folder`
    root: Path
    folder: Path
    env: Mapping[str, str]
    files: Sequence[str]  # the repository's paths in the contract's scope
    record: Path
    scratch: Path


class Earlier(Enum):
    """Why an edit has no earlier text."""

    ABSENT = "absent"
    UNKNOWN = "unknown"


class Edit(Struct, frozen=True):
    """A file that the turn changed. Its present text is in the tree, unless the turn deleted it."""

    path: str
    before: bytes | Earlier
    foreign: bool = False  # somebody else changed it too, so its earlier text is never served
    input: bool = False


class Launch(Struct, frozen=True):
    """A process to start in the suite's folder, with exactly this environment."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    timeout: float | None  # None: only the caller's own deadline holds


class Ended(Struct, frozen=True):
    status: int | None  # None: it was cut, or there was no time to start it
    elapsed: float
    output: str = ""

    @property
    def cut_at_once(self) -> bool:
        """So soon that it may just not have come to its runner yet."""
        return self.status is None and self.elapsed < _LONGEST_START


T = TypeVar("T")
Steps: TypeAlias = Generator[Launch, Ended, T]


def file_of(target: str) -> str:
    return target.partition("::")[0]


class Choice(Struct, frozen=True):
    """What a change reaches: test ids, or files where ids are not known, the likeliest to fail first."""

    targets: tuple[str, ...]
    seconds: float | None = None  # None: no time is on record


class Purpose(Enum):
    WHOLE = "whole"  # the user's command, unchanged in order and in exit status
    SEARCH = "search"  # the targets, best first, until a few have failed
    REPEAT = "repeat"  # just these results' tests, in this order, to the end


class Job(Struct, frozen=True):
    """One request to a runner."""

    purpose: Purpose
    folder: Path  # empty and private
    seconds: float | None = None
    targets: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    served: Mapping[str, bytes | None] = {}  # text to load in place of a file's own; None: there is no such file
    done: frozenset[str] = frozenset()  # tests that an earlier search of this inquiry has run
    tolerated: frozenset[str] = frozenset()  # old failures, which do not count towards `most_failures`
    most_failures: int | None = None
    hurried: bool = False  # a turn is waiting, so recording must not slow the tests


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


class Result(Struct, frozen=True):
    """How one test ended. A file that does not load is a failed result whose id is the file."""

    id: str
    file: str
    status: Status
    seconds: float = 0.0
    message: str = ""
    reach: bytes | None = None  # keys of the functions that it entered, where the runner records them


class Report(Struct, frozen=True):
    """What a runner found, even if it was cut."""

    results: tuple[Result, ...] = ()
    left: tuple[str, ...] = ()  # the ids, or else the targets, that were due and have no result
    problem: str | None = None  # one sentence: it crashed, could not attach, or has an unknown version
    attached: bool = True  # False: the command never came to the runner's plugin
    undone: frozenset[str] = frozenset()  # the edits whose present text the tests are known not to have seen
    listed: frozenset[str] = frozenset()  # the files all of whose tests are in `results`, `left` or `unchosen`
    unchosen: tuple[str, ...] = ()  # tests that were found and were not due
    cut: Mapping[str, float] = {}  # the tests that were running when it was cut, and for how long
    imports: bytes = b""  # the reach of loading the tests


class Proof(StrEnum):
    BROKEN = "broken"  # it fails twice, and passes without the turn's changes
    NEW = "new"  # it fails twice, and did not exist before the turn
    INHERITED = "inherited"  # it fails without the turn's changes too
    FLAKY = "flaky"  # it passed when it was run again
    UNPROVEN = "unproven"


class Failure(Struct, frozen=True):
    id: str
    file: str
    message: str
    proof: Proof

    @property
    def blocks(self) -> bool:
        return self.proof in (Proof.BROKEN, Proof.NEW)


class Silenced(Struct, frozen=True):
    """A test that the turn skipped or deleted, and that would have failed."""

    id: str
    file: str
    how: str  # "skipped" or "deleted"


class Outcome(Struct, frozen=True):
    passed: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    skipped: tuple[str, ...] = ()
    left: tuple[str, ...] = ()  # reached and not run: ids, or files where ids are not known
    silenced: tuple[Silenced, ...] = ()
    command: str = ""  # runs just the failures
    problem: str | None = None
    attached: bool = True
    ended: Ended | None = None  # of the user's own command, after a whole run

    @property
    def ran(self) -> int:
        return len(self.passed) + len(self.failures)
