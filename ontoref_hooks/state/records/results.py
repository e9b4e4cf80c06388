"""What comes of running a check, of proving its failures and of reviewing tests, and the account of a turn."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from ...findings.model import Reading
from ...suites.model import Status, TestResult
from .checks import RecordedResult

WHOLE = ""  # the id of the item that stands for all of a check


class Outcome(StrEnum):
    """How a run ended. The values are those of `--json`."""

    PASSED = "green"
    FAILED = "red"
    FLAKY = "flaky"
    CANNOT_RUN = "cannot-run"
    CUT_OFF = "timeout"
    NOT_STARTED = "deferred"
    DISTURBED = "disturbed"  # its files kept changing under it

    @property
    def is_conclusive(self) -> bool:
        return self in (Outcome.PASSED, Outcome.FAILED, Outcome.FLAKY)


class Result(Struct, kw_only=True):
    """One run of a check. It is made of items, each of which is a test, a file, or the whole."""

    outcome: Outcome
    made_of: Literal["whole", "files", "tests"] = "whole"
    items: dict[str, TestResult] = {}  # by id
    left: list[str] = []  # the tests and files that were asked for and not run
    asked: list[str] | None = None  # the tests and files that were asked for; None if it was all of the check
    unstarted: list[str] = []  # some of those, if the command failed without having come to its test runner
    searched_seconds: float = 0  # for a search: how much of its time it has used
    listed: dict[str, list[str]] = {}  # for each test file that was loaded: all of its tests
    seconds: float = 0
    output: str = ""
    reading: Reading | None = None  # of the output of a command that failed
    recorded: RecordedResult | None = None  # in place of a reading, for a result that comes from the record
    obstacle: str = ""  # the line that shows why it cannot run
    advice: str = ""  # on that obstacle
    lacks_command: bool = False  # the obstacle is a command that the shell could not find or start
    attach_problem: str | None = None  # why selection could not attach; "" if it did; None if it was not tried

    def with_status(self, *statuses: Status) -> list[TestResult]:
        return [item for item in self.items.values() if item.status in statuses]

    @property
    def tests_run(self) -> int:
        """How many tests passed or failed. A file counts only where it has no tests of its own to count."""
        ended = [item.id for item in self.with_status(Status.PASSED, Status.FAILED) if item.id != WHOLE]
        files_with_tests = {test.partition("::")[0] for test in self.items if "::" in test}
        return sum(test not in files_with_tests for test in ended)


class Blame(StrEnum):
    NEW = "new"  # the changes broke it
    EARLIER_TURN = "earlier-turn"  # an earlier turn's changes did, which no check had seen
    OLD = "old"  # it fails without the changes too
    FOREIGN = "foreign"  # the same, and somebody else has changed what the check reads
    FLAKY = "flaky"
    OUTAGE = "outage"  # a port, a lock or a service failed it
    UNPROVEN = "unproven"


class Failure(Struct, frozen=True, kw_only=True):
    """One failed test, one diagnostic, or a check that failed with neither."""

    id: str  # the test; the file that the diagnostic is about; or WHOLE
    message: str
    blame: Blame = Blame.UNPROVEN
    is_test: bool = False


class Answer(Struct, kw_only=True):
    """A check's result, with the blame for each of its failures."""

    result: Result
    failures: list[Failure] = []
    command: str = ""  # that shows the failures, for an agent or a person to run
    evidence: str = ""  # the part of the output that shows the new failures; empty if it is all of it
    doubt: str = ""  # why a failure is unproven, or whose changes may have caused it
    failed_together: list[str] = []  # if a failure shows only beside other tests: the targets that show it, in order
    lacked_time: bool = False  # for the proof, which can therefore be made later
    copy_problem: str | None = None  # why the check does not work in the copy; "" if it did; None if that is not known
    untested: list[tuple[str, str]] = []  # the path and name of each changed function that no test enters
    other_tests: int | None = None  # how many the suite has that were not reached, if that is known
    from_copy: bool = False  # even the run on the present content was made there
    variables: str = ""  # of a stored answer: a digest of the environment variables that it was found under
    occasion: str = ""  # of a stored answer with failures: it holds only until the turn's next act

    def blamed(self, *blames: Blame) -> list[Failure]:
        return [failure for failure in self.failures if failure.blame in blames]


class ChangedTest(Struct, frozen=True, kw_only=True):
    """A test or a finding that fails in its earlier text, or under the earlier settings, against the present code."""

    contract: str
    id: str
    how: Literal["silenced", "skipped", "removed", "changed", "suppressed"]  # `silenced`: it had blocked the turn
    message: str
    files: list[str] = []  # the tests, snapshots and settings that the turn changed


class NewTest(Struct, frozen=True, kw_only=True):
    id: str
    fails_without: bool | None = None  # the change to the code; None if that was not tried


class Review(Struct, kw_only=True):
    """What a turn did to the tests and settings of one check."""

    changed: list[ChangedTest] = []
    new_tests: list[NewTest] = []
    finished: bool = True


class Block(Struct, kw_only=True):
    at: float
    contracts: list[str]
    reason: str


class CheckAccount(Struct, kw_only=True, omit_defaults=True):
    """What became of one contract at a Stop."""

    state: str  # not due, not run, known green, or the outcome of its run
    ruling: str = ""  # on that outcome: green, block, regression, inherited, foreign, unproven, flaky, unpaid ...
    detail: str = ""  # why it was not due or not run; or more on the ruling
    s: float = 0
    tests_run: int | None = None  # if tests were selected
    tests_left: int = 0
    tests_skipped: int = 0
    tests_unreached: int | None = 0  # None if that number is not known
    failed: list[str] = []


class Account(Struct, kw_only=True):
    """A turn, as of its latest Stop."""

    session: str
    opened: float
    at: float
    outcome: str  # blocked, green, red, owing, stopped, or no change
    changes: dict[str, str]  # for the first few paths, whose: own, shared, foreign, or check
    changed: int
    contracts: dict[str, CheckAccount]
    waited_s: float
    budget_s: float
    notices: list[str]
    blocks: list[Block] = []
    repaired: list[str] = []
    silenced: list[str] = []
    unconfirmed: list[str] = []  # passing after a block, with changes to the tests that there was no time to try
    changed_tests: list[ChangedTest] = []
    new_tests: list[NewTest] = []
    untested: list[tuple[str, str]] = []  # the path and name of each changed function that no test enters
