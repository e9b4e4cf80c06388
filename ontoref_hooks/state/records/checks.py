"""What is known of a check: its results and its cost, and what of it is failing or pending."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field


class RecordedResult(Struct, kw_only=True):
    """A pass or a failure, of the whole of a check or of one of its {files}."""

    passed: bool = field(name="green")
    findings: list[Sequence[str]] = []  # what identifies each
    complete: bool = True  # False: the run stopped early, or its output was cut, so it may hide other findings
    at: float = 0
    variables: str = ""  # a digest of those that it ran under
    from_copy: bool = False  # it was found by the background, or by `watch`


class Cost(Struct, kw_only=True):
    """What has been learnt of a check by running it. All of it is forgotten when its terms change."""

    measured: float | None = None  # the seconds of its last finished run
    files: int = 0  # how many it was given then
    at_least: float = 0  # how long it had run when it was last cut off
    alone: bool = False  # files have changed while it ran
    rewrites: int = 0  # how often that was the turn's work, while it ran alone
    detached: bool = False  # selection could not attach to its command
    attach_problem: str = ""  # why not
    retired: Literal["", "slow", "rewrites"] = ""  # why the hook no longer starts it
    budget: float = 0  # the one that it was too slow for
    server: str = ""  # the address of one that it was seen to connect to, and did not start
    server_told: bool = False  # to the user
    copy_problem: str = ""  # why it does not work in the private copy

    def estimate(self, stated: float | None, files: int = 0) -> float | None:
        """Return the seconds that a run is expected to take, or None if that is not known.

        A run over many files says little of a run over few, so its time is scaled down, and never up.
        """
        if self.measured is None:
            return stated
        if files and self.files:
            return self.measured * min(1, files / self.files)
        return self.measured

    def bars(self, budget: float) -> bool:
        """Tell whether the hook no longer starts the check, under this budget."""
        return self.retired == "rewrites" or (self.retired == "slow" and budget <= self.budget)


class Pending(Struct, kw_only=True):
    """Work of one turn or several that a check has still to see."""

    since: float
    waiting_since: float  # for a place: since it arose, or was last started
    turn: float  # when the turn that left it opened
    why: str
    grown: float = 0  # when it was last added to
    grown_by_others: bool = False  # than the turn that left it
    session: str = ""  # of that turn; empty once another session has added to it
    paths: list[str] = []  # whose changes no run has seen
    tests: list[str] = []  # that were reached, and not run or not proven
    edits: dict[str, "FileChange"] = {}  # what a proof has to undo
    earlier_result: RecordedResult | None = None  # on the content before the edits, if one was on record
    # What only the background does. Neither is due, so no Stop runs them and `status` does not list them.
    rest_of_suite: bool = False
    review: bool = False  # of what the turn did to its tests
    blocked_for: list[str] | None = None  # for that: the tests that blocked the turn, if the check did

    @property
    def is_due(self) -> bool:
        return bool(self.paths or self.tests) or not (self.rest_of_suite or self.review)

    @property
    def is_for_a_stop(self) -> bool:
        """Whether a later Stop runs it. Tests that did not fit one Stop would not fit the next."""
        return self.is_due and (bool(self.paths) or not self.tests)


class FileChange(Struct, kw_only=True):
    """A file that a turn changed."""

    before: str  # the name of its earlier content; see `authorship/earlier`
    after: str  # its content id in a snapshot


class Failing(Struct, kw_only=True):
    """A check whose last result was a failure."""

    since: float
    broken_by: float | None = None  # when the turn that broke it opened, if one is known to have
    parts: list[str] = field(name="files", default=[])  # the files or tests that fail; none if the whole does
    proved_on: dict[str, str] = {}  # if the background proved it: the stamps of the files that it rests on
