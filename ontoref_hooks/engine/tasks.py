"""A task is all that has to be known to run one check and to prove its failures. It is plain data, for a thread."""

from pathlib import Path

from msgspec import Struct

from ..authorship.changes import Changes
from ..repo.snapshot import Snapshot
from ..state.records.checks import RecordedResult
from ..state.records.results import Answer
from .checks import Check


class Work(Struct, kw_only=True):
    """The work that is being checked: a turn's, or whatever a command was asked about."""

    changes: Changes
    opened: float = 0  # when the turn did; 0 outside a turn
    session: str = ""
    occasion: str = ""  # changes with each act of the turn, which may fix a failure and yet change no content
    blocked_for: dict[str, list[str]] = {}  # the checks that have blocked it, each with the tests that did
    earlier_fingerprints: dict[str, str] = {}  # by check: of an environment that the turn itself may have changed since


class Suspect(Struct, kw_only=True):
    """Changes that may have caused a failure, with what is on record for the content without them."""

    changes: Changes
    content: str = ""  # the key of that content; empty if nothing may be reused
    on_record: RecordedResult | None = None
    other_variables: bool = False  # the result on record was made under other environment variables
    changed_environment: bool = False  # the turn has installed something, which the copy cannot undo


class Task(Struct, kw_only=True):
    check: Check
    present: Snapshot  # the content that it is to run on
    env: dict[str, str]
    record: Path  # of the reach of its tests
    runner: str = ""  # the test runner that its command starts, if one is known
    by_test: bool = False  # some of its tests are run, and not the command as it is written
    records_reach: bool = False
    content: str = ""  # the key of the present content; empty if nothing may be reused
    paths: list[str] = []  # whose changes it is to see
    own: Suspect | None = None  # None if only pending work makes it due
    older: Suspect | None = None  # the changes that pending work holds, with the own ones
    occasion: str = ""  # the work's
    has_blocked: bool = False  # this turn

    # If it runs by test.
    search_seconds: float | None = None
    small_seconds: float = 0  # a suite that is known to take no longer is run whole
    first: list[str] = []  # tests to run before those that the changes reach
    only: list[str] | None = None  # tests to run in place of those
    so_far: Answer | None = None  # on the same content, to which their results are added
    finds_all: bool = False  # it does not end at the first failure that is proven
    unhurried: bool = False  # nobody is waiting, so reach is recorded even where that is slow

    @property
    def name(self) -> str:
        return self.check.name

    @property
    def suspects(self) -> list[Suspect]:
        return [suspect for suspect in (self.own, self.older) if suspect]
