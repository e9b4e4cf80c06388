"""What is known of a check: its results and its cost, and what of it is failing or pending."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field


class RecordedResult(Struct, kw_only=True):
    """A pass or a failure, of the whole of a check or of one of its {files}."""

    passed: bool = field(name="green")
    findings: list[Sequence[str]] = []  # the key that identifies each finding
    complete: bool = True  # False: the run stopped early, or its output was cut, so it may hide other findings
    at: float = 0
    variables: str = ""  # a digest of the environment variables that it ran under
    from_copy: bool = False  # it was found by the background, or by `watch`


class Cost(Struct, kw_only=True):
    """What has been learnt of a check by running it. All of it is forgotten when its terms change."""

    measured: float | None = None  # the seconds of its last finished run
    files: int = 0  # how many {files} that run was given
    at_least: float = 0  # how long it had run when it was last cut off
    alone: bool = False  # it has to run alone, because files have changed while it ran
    rewrites: int = 0  # how often the turn's own files changed while it ran alone
    detached: bool = False  # test selection could not attach to its command
    attach_problem: str = ""  # why it could not
    retired: Literal["", "slow", "rewrites"] = ""  # why the hook no longer starts it
    budget: float = 0  # the budget that it was too slow for
    server: str = ""  # the address of a server that it was seen to connect to, and did not start
    server_told: bool = False  # whether the user has been told of that server
    copy_problem: str = ""  # why it does not work in the private copy

    def estimate(self, stated: float | None, files: int = 0) -> float | None:
        """Return the seconds that a run is expected to take, or None if that is not known.

        `stated` is the contract's `cost`, which serves until a run has been timed.
        A run over many files says little of a run over few, so its time is scaled down, and never up.
        """
        if self.measured is None:
            return stated
        if files and self.files:
            return self.measured * min(1, files / self.files)
        return self.measured

    def is_switched_off(self, budget: float) -> bool:
        """Tell whether the hook no longer starts the check, under this budget."""
        is_still_too_slow = self.retired == "slow" and budget <= self.budget
        return self.retired == "rewrites" or is_still_too_slow


class Pending(Struct, kw_only=True):
    """Changes of one turn or several on which a check has not yet been run."""

    since: float
    waiting_since: float  # when it arose or was last started; the longest wait runs first
    turn: float  # when the turn that left it opened
    why: str
    grown: float = 0  # when it was last added to
    grown_by_others: bool = False  # whether a turn other than the one that left it has added to it
    session: str = ""  # of that turn; empty once another session has added to it
    paths: list[str] = []  # the changed paths that no run has seen
    tests: list[str] = []  # the tests that the changes reach, and that were not run or not proven
    edits: dict[str, "FileChange"] = {}  # what a proof has to undo
    earlier_result: RecordedResult | None = None  # on the content before the edits, if one was on record
    # Only the background does the next two. They are not due, so no Stop runs them and `status` does not list them.
    rest_of_suite: bool = False  # run the tests that the changes do not reach
    review: bool = False  # review what the turn did to its own tests
    has_untried_tests: bool = False  # for the review: the earlier text of some tests is still to be run
    blocked_for: list[str] | None = None  # for the review: the tests that blocked the turn, if the check did

    @property
    def is_due(self) -> bool:
        """Whether it holds anything besides the work that only the background does."""
        has_background_work = self.rest_of_suite or self.review
        return bool(self.paths or self.tests) or not has_background_work

    @property
    def is_for_a_stop(self) -> bool:
        """Whether a later Stop runs it. Tests that did not fit one Stop would not fit the next."""
        has_only_tests = bool(self.tests) and not self.paths
        return self.is_due and not has_only_tests


class FileChange(Struct, kw_only=True):
    """A file that a turn changed."""

    before: str  # the name of its earlier content; see `authorship/earlier`
    after: str  # its content id in a snapshot


class Failing(Struct, kw_only=True):
    """A check whose last result was a failure."""

    since: float
    broken_by: float | None = None  # when the turn that broke it opened, if one is known to have
    parts: list[str] = field(name="files", default=[])  # the failing files or tests; empty if it fails as a whole
    proved_on: dict[str, str] = {}  # if the background proved it: the stamps of the files that it rests on
