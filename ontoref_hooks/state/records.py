"""The types of what `shelves` holds. They are plain data, and a field that a later release adds needs a default.

A time in `float` is seconds on the wall clock. One in `int` is nanoseconds on it, as files are stamped.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field

from ..base import files
from ..base.notices import Notice
from ..repo.snapshot import Snapshot
from ..terms.model import Settings

# `nobody` is foreign too, unless a tool turns out to have been running. `check` is one of our own runs.
Author = Literal["turn", "other", "both", "nobody", "check"]


class Trusted(Struct, kw_only=True):
    signers: list[str]  # the fingerprints in allowed_signers at the time


class Compilation(Struct, kw_only=True):
    """Which terms are current, and how to tell that they no longer are."""

    version: str
    digest: str
    settings: Settings
    complete: bool
    cut_at: list[float] = []  # the limits that Nickel files ran into
    stamps: dict[str, str | None]
    expires: float | None = None  # when a signer's key becomes valid, or lapses


class Evaluation(Struct, kw_only=True):
    """Of a Nickel file."""

    json: str = ""
    error: str = ""
    cut_at: float | None = None  # the limit that it ran into
    imports: bool = False
    final: bool = True  # False: the file was not at fault, so another try may do better


class Verification(Struct, kw_only=True):
    """Of a signature."""

    authentic: bool  # it matches the bytes, whoever made it
    key: str = ""
    signer: str = ""  # the name under which allowed_signers lists the key
    as_issuer: bool = False

    @property
    def flaw(self) -> str:
        if not self.authentic:
            return "its signature does not match its bytes; sign it again"
        return "" if self.signer else f"it is signed with the key {self.key}, which allowed_signers does not allow"


class Verdict(Struct, kw_only=True):
    """A green or a red, for the whole of a contract or for one of its {files}."""

    green: bool
    findings: list[Sequence[str]] = []  # what identifies each
    complete: bool = True  # False: the run stopped early, or its output was cut, so it may hide other findings
    pooled: bool = False  # the red of a batch of files, of which this one may well be green
    at: float = 0
    variables: str = ""  # a digest of those that it ran under


class Cost(Struct, kw_only=True):
    """What has been learnt of a contract by running it. All of it is forgotten when its terms change."""

    measured: float | None = None  # its last finished run
    files: int = 0  # how many it was given then
    at_least: float = 0  # how long it had run when it was last cut off
    skips_baseline: bool = False  # cut off as a baseline, so that next turn's Stop may have the whole budget
    alone: bool = False  # files have changed while it ran
    rewrites: int = 0  # how often that was the turn's work, while it ran alone
    detached: bool = False  # selection could not attach to its command
    retired: Literal["", "slow", "rewrites"] = ""  # why the hook no longer starts it
    budget: float = 0  # the one that it was too slow for

    def estimate(self, stated: float | None, files: int = 0) -> float | None:
        """A run over many files says little of a run over few, so its time is scaled down, and never up."""
        if self.measured is None:
            return stated
        return self.measured * min(1, files / self.files) if files and self.files else self.measured

    def bars(self, budget: float) -> bool:
        return self.retired == "rewrites" or (self.retired == "slow" and budget <= self.budget)


class Baseline(Struct, kw_only=True):
    green: bool
    taken: int  # when its content was read
    ran: float = 0  # when its run ended, which may be long before that; 0 if it is not known
    findings: list[Sequence[str]] = []
    complete: bool = True
    speaks_for: list[str] | None = None  # if not for all that is judged: only findings in these files can be new
    sign: str = ""  # of its surroundings, as is the next; empty if they are not known
    variables: str = ""
    assumed: list[str] = []  # its files, if some are new and so never ran: findings elsewhere may be old


class Cover(Struct, frozen=True):
    """What a verdict speaks of. It clears the reds and the debt of that, and of no more."""

    kind: Literal["whole", "files", "tests"] = "whole"
    parts: frozenset[str] = frozenset()


class Rewritten(Struct, kw_only=True):
    """A file that a turn changed."""

    before: str  # the name of its earlier content; empty if it is new
    after: str
    foreign: bool = False  # somebody else changed it too


class Debt(Struct, kw_only=True):
    since: float
    waiting_since: float  # for a place: since it arose, or was last started
    turn: float  # when the turn that left it opened
    why: str
    grown: float = 0  # when it was last added to
    grown_by_others: bool = False  # than the turn that left it
    session: str = ""  # of that turn; empty once another session has added to it
    paths: list[str] = []  # whose changes no run has seen
    baseline: Baseline | None = None

    # Of a contract with `select`: the tests or files that were reached and not run, and what their proof needs.
    tests: list[str] = []
    edits: dict[str, Rewritten] = {}
    content_before: str | None = None

    @property
    def by_test(self) -> bool:
        """Its work has been searched, and only some tests are left."""
        return bool(self.tests) and not self.paths


class Red(Struct, kw_only=True):
    since: float
    broken_by: float | None = None  # when the turn that broke it opened, if one is known to have
    parts: list[str] = field(name="files", default=[])  # the files or tests that are red; none if the whole is
    proved_on: dict[str, str] = {}  # if the background proved it: the stamps of the files that it rests on


class Block(Struct, kw_only=True):
    at: float
    contracts: list[str]
    reason: str


class Item(Struct, kw_only=True, omit_defaults=True):
    """What became of one contract at a Stop."""

    state: str  # not due, not run, known green, or the outcome of its run
    ruling: str = ""  # on that outcome: green, block, regression, inherited, foreign, unproven, flaky, unpaid ...
    detail: str = ""  # why it was not due or not run; or more on the ruling
    s: float = 0
    tests_run: int | None = None  # if tests were selected
    tests_left: int = 0
    failed: list[str] = []


class Account(Struct, kw_only=True):
    """A turn, as of its latest Stop."""

    session: str
    opened: float
    at: float
    outcome: str  # blocked, green, red, owing, stopped, or no change
    changes: dict[str, str]  # for the first few paths, whose: own, shared, foreign, or check
    changed: int
    contracts: dict[str, Item]
    waited_s: float
    budget_s: float
    notices: list[str]
    blocks: list[Block] = []
    repaired: list[str] = []
    silenced: list[str] = []


class Presence(Struct, kw_only=True):
    """Of a session, for as long as contracts are paid ahead for it."""

    at: float  # its last event
    commands_until: float = 0  # its commands may be running in the background until then


class Round(Struct, kw_only=True):
    """Of runs in the background."""

    contracts: list[str]
    work: str  # the digest of the turn's work that it pays for, if any
    expected: float | None  # seconds
    began: int
    ended: int = 0


class Session(Struct, kw_only=True):
    """What is kept of a session from turn to turn."""

    told: list[str] = []
    waiting: list[Notice] = []  # for the next event that can reach the agent
    report_by: float | None = None  # when the turn will have run past `turn_time`; 0 once that has been said
    blocked_at: float = 0  # in ticks
    blocked_with: str = ""  # the start of the reason


class Call(Struct, kw_only=True):
    """The time during which one of the turn's tools may have been writing."""

    start: int
    end: int | None = None
    returned: bool = False  # its after-tool event has come
    targets: list[str] = []  # the files and folders that a command plainly writes
    brings: bool = False  # git brings content into the tree
    sources: list[str] = []  # the commits and stashes that it may take content from while HEAD stays put
    opaque: bool = False  # it may write other files than its targets
    stays_open: bool = False  # until its after-tool event it may be typed into, with no event
    stashes: list[str] | None = None  # those there were before a command that uses `git stash`
    stashes_left: int | None = None  # how many it should leave, if git unpacks none but the turn's own

    def covers(self, at: int) -> bool:
        return self.start <= at and (self.end is None or at <= self.end)

    def lasts_past(self, at: int) -> bool:
        return self.end is None or self.end > at or (self.stays_open and not self.returned)

    def names(self, path: str) -> bool:
        return any(files.under(path, target) for target in self.targets)


class Calls(Struct, kw_only=True):
    """Kept by `turn/tracking`."""

    looked: int = 0  # when the turn's latest snapshot was taken; 0 if it could take none
    commands: dict[str, Call] = {}  # by id
    edits: dict[str, Call] = {}  # by path
    stashes: set[str] = set()  # those that it has made
    ran_programs: bool = False  # which may have installed packages
    count: int = 0  # of all that may have written


class Charges(Struct, kw_only=True):
    """Kept by `turn/budget`, in seconds. A person's prompt renews all but the first three."""

    budget: float
    look_cost: float = 0  # of the latest snapshot
    longest: float = 0  # the wait under any earlier prompt
    until: float = 0  # in ticks: what lies before this has been charged
    busy: float = 0  # in events that ran a check, a probe or a planner
    idle: float = 0  # in the others
    on_baselines: float = 0
    on_watching: float = 0

    @property
    def spent(self) -> float:
        """The events that run nothing are charged a tenth at most, so that the Stop of a long turn can still pay."""
        return self.busy + min(self.idle, self.budget / 10)


class Tries(Struct, kw_only=True):
    """Kept by `turn/baselines`."""

    paths: set[str] = set()  # the edited paths whose baselines have been seen to
    slots: set[str] = set()  # the baselines that were
    too_slow: set[str] = set()  # the contracts that get no more baselines in this turn


class Blocks(Struct, kw_only=True):
    """Kept by the Stop."""

    count: int = 0  # since a person's prompt
    total: int = 0
    work: str = ""  # the digest of the turn's work at the last one
    contracts: list[str] = []
    shown: str = ""  # the latest of their reasons


class OpenTurn(Struct, kw_only=True):
    """The small part of an open turn, which each of its events reads and writes."""

    session: str
    terms: str  # the digest of those that it opened with
    opened: float
    active: float
    charges: Charges
    calls: Calls = field(default_factory=Calls)
    tries: Tries = field(default_factory=Tries)
    blocks: Blocks = field(default_factory=Blocks)
    readings: dict[str, bool | str] = {}  # of probes; kept by the planner
    runs: int = 0
    hits: int = 0


class Change(Struct, kw_only=True):
    seen: int
    at: int
    content: str  # empty for the anchor's
    author: Author


class History(Struct, kw_only=True):
    """The bulky part of an open turn: the content it opened with, each change since, and its baselines."""

    opening: Snapshot
    latest: Snapshot
    blocked: Snapshot | None = None  # at its first block
    changes: dict[str, list[Change]] = {}
    baselines: dict[str, Baseline] = {}  # by slot
    signs: dict[str, str] = {}  # by contract: of its surroundings at the opening
    born: set[str] = set()  # the paths among those that the anchor lacks
    announced: dict[str, int] = {}  # the announced writes that the latest snapshot holds
