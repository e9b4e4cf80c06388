"""What became of a turn, for `why` and `status` to tell."""

from msgspec import Struct

from .results import ChangedTest, NewTest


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
