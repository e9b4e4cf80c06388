"""A batch, which is the work of one round, and what the loop remembers of its batches.

That memory makes the work come to an end, and keeps anything from being told twice.
"""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto

from msgspec import Struct
from msgspec.structs import replace

from ...base import clock, codec
from ...repo.snapshot import Snapshot
from ...state.records.checks import Pending
from ...state.records.results import Result
from ...suites.model import Status
from ..pending import PendingWork
from ..planning.cache import LIFE, Cache
from ..planning.checks import Task, Work

LONGEST_RUN = 600.0  # seconds, for a check that has no timeout of its own

_FREE_SETBACKS = 2  # in a row, after which a check pauses
_FIRST_PAUSE = 15.0  # seconds; each further one is four times as long
_FIRST_STRETCH = 2  # times the length of a Stop's search, for a piece of tests
_LONGEST_STRETCH = 64


class Purpose(Enum):
    """Why a batch is run. The most pressing comes first."""

    # For an open turn.
    STOP = auto()  # what its Stop would run now
    REVIEW = auto()  # of what it has done to its tests
    MORE_TESTS = auto()  # that it reaches, and that would not fit its Stop

    # For turns that have ended.
    PENDING = auto()
    LATE_REVIEW = auto()
    REST_OF_SUITE = auto()

    WATCH = auto()  # a result for what a person has saved


class Batch(Struct, kw_only=True):
    purpose: Purpose
    tasks: list[Task]
    cache: Cache
    content: Snapshot
    work: Work | None = None  # of the open turn that it is for
    pending: PendingWork | None = None  # as it was when the batch was planned; None if it is for an open turn

    def left_for(self, task: Task) -> Pending | None:
        """Return the pending work that a task is there to do, if it is."""
        if self.pending is None or self.purpose is Purpose.WATCH:
            return None
        return self.pending.pending.get(task.name)


class PiecewiseRun(Struct, kw_only=True):
    """How a check's tests are run piece by piece, so that each piece's results are recorded and told at once."""

    occasion: str  # the work that they are run for
    rest: list[str] | None = None  # for the rest of a suite: the tests that have still to run
    stretch: int = _FIRST_STRETCH
    slow: set[str] = set()  # the tests that have outlasted a piece, and so go last
    are_stuck: bool = False  # not even the longest piece got through one test

    def next(self, task: Task, tests: Sequence[str] | None) -> Task:
        """Return the task for the next piece of some tests; with None, of those that its paths reach."""
        only = None
        if tests is not None:
            only = sorted(tests, key=lambda test: test in self.slow)
        return replace(task, only=only, search_seconds=(task.search_seconds or 0) * self.stretch, unhurried=True)

    def take_in(self, task: Task, result: Result, *, was_cut_short: bool) -> None:
        """Note how far a piece has come. One that got through no test makes the next one longer."""
        if self.rest is not None:
            self.rest = result.left
        if was_cut_short or not task.only or not set(result.left).issuperset(task.only):
            return
        self.slow.update(test.id for test in result.with_status(Status.CUT))
        self.are_stuck = self.stretch == _LONGEST_STRETCH
        self.stretch = min(2 * self.stretch, _LONGEST_STRETCH)


class LoopMemory:
    def __init__(self) -> None:
        self.told: dict[str, set[str]] = {}  # by check: the failed tests that have been told
        self._latest_attempts: dict[tuple[Purpose, str, str], tuple[str, float]] = {}  # its digest, and when
        self._setbacks: Counter[str] = Counter()  # by check, as is the next
        self._pauses: dict[str, clock.Deadline] = {}
        self._pieces: dict[tuple[Purpose, str, str], PiecewiseRun] = {}

    def is_worth_trying(self, batch: Batch, task: Task) -> bool:
        """Tell whether running a task could show anything new.

        A run may leave no result, as when it cannot start. It is not repeated until something about it changes.
        """
        if task.name in self._pauses and self._pauses[task.name].left():
            return False
        attempt, at = self._latest_attempts.get(_subject(batch, task), ("", 0))
        return attempt != attempt_at(batch, task) or clock.now() - at > LIFE

    def note_attempt(self, batch: Batch, task: Task, attempt: str) -> None:
        self._latest_attempts[_subject(batch, task)] = attempt, clock.now()
        del self._setbacks[task.name]

    def note_setback(self, task: Task) -> None:
        """Note a run that was lost to a change of its files or to a fault of the copy. The run may be the cause."""
        self._setbacks[task.name] += 1
        beyond = self._setbacks[task.name] - _FREE_SETBACKS
        if beyond > 0:
            self._pauses[task.name] = clock.Deadline(_FIRST_PAUSE * 4 ** (beyond - 1))

    def forget_setbacks(self) -> None:
        self._setbacks.clear()
        self._pauses.clear()

    def pieces(self, batch: Batch, task: Task) -> PiecewiseRun:
        """Return the pieces of a task's tests. They begin anew when the work that they are for changes."""
        subject, occasion = _subject(batch, task), _occasion(batch, task)
        if subject not in self._pieces or self._pieces[subject].occasion != occasion:
            self._pieces[subject] = PiecewiseRun(occasion=occasion)
        return self._pieces[subject]


def _subject(batch: Batch, task: Task) -> tuple[Purpose, str, str]:
    session = batch.work.session if batch.work else ""
    return batch.purpose, session, task.name


def _occasion(batch: Batch, task: Task) -> str:
    """Return a digest of the work that a task is for.

    For pending work it leaves out the content, so that a save by hand does not start again what has been tried.
    """
    contract = task.check.contract
    if left := batch.left_for(task):
        return codec.digest(contract.terms, batch.cache.environment.fingerprint(contract), left.since, left.grown)
    content = batch.cache.key(contract, batch.content)
    if batch.work:
        return codec.digest(content, batch.work.occasion, batch.work.blocked_for)
    return content


def attempt_at(batch: Batch, task: Task) -> str:
    """Return a digest that is the same for two runs of which the second could add nothing to the first."""
    return codec.digest(_occasion(batch, task), sorted(task.only or ()), task.search_seconds)
