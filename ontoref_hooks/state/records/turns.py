"""What is kept of a session, of its turn while that is open, and of the runs made ahead for it."""

from typing import Literal

from msgspec import Struct, field

from ...base import files
from ...base.notices import Notice
from ...repo.snapshot import Snapshot

# `nobody` is foreign too, unless a tool turns out to have been running. `check` is one of our own runs.
Author = Literal["turn", "other", "both", "nobody", "check"]


class Presence(Struct, kw_only=True):
    """The sign that a session is still there, which keeps the background running for it."""

    at: float  # its last event
    commands_until: float = 0  # its commands may be running in the background until then


class Round(Struct, kw_only=True):
    """The runs that the background is making now."""

    contracts: list[str]
    work_digest: str = field(name="work")  # of the turn's changes that it checks, if any
    expected: float | None  # seconds
    began: int


class Session(Struct, kw_only=True):
    """What is kept of a session from turn to turn."""

    told: list[str] = []  # a digest of each notice that it has been given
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
    git_updates_files: bool = field(default=False, name="brings")
    sources: list[str] = []  # the commits and stashes that it may take content from while HEAD stays put
    opaque: bool = False  # it may write other files than its targets
    stays_open: bool = False  # until its after-tool event it may be typed into, with no event
    in_background: bool = False  # it went on after its after-tool event
    stashes: list[str] | None = None  # those there were before a command that uses `git stash`
    stashes_left: int | None = None  # how many it should leave, if git unpacks none but the turn's own

    def covers(self, at: int) -> bool:
        return self.start <= at and (self.end is None or at <= self.end)

    @property
    def may_write_unseen(self) -> bool:
        """Whether it may still be writing, with no event to show when."""
        return self.in_background or (self.stays_open and not self.returned)

    def lasts_past(self, at: int) -> bool:
        return self.end is None or self.end > at or self.may_write_unseen

    def names(self, path: str) -> bool:
        return any(files.under(path, target) for target in self.targets)


class Calls(Struct, kw_only=True):
    """A turn's tool calls, as `authorship/tracker` keeps them."""

    looked: int = 0  # when the turn's latest snapshot was taken; 0 if it could take none
    commands: dict[str, Call] = {}  # by id
    edits: dict[str, Call] = {}  # by path
    stashes: set[str] = set()  # those that it has made
    used_git: bool = False  # to move content into the tree or out of it
    ran_programs: bool = False  # which may have installed packages
    count: int = 0  # of all that may have written


class Charges(Struct, kw_only=True):
    """The seconds that `state/budget` has charged to a turn. A person's prompt resets all but the first three."""

    budget: float
    look_cost: float = 0  # of the latest snapshot
    longest: float = 0  # the wait under any earlier prompt
    until: float = 0  # in ticks: what lies before this has been charged
    busy: float = 0  # in events that ran a check, a probe or a planner
    idle: float = 0  # in the others
    on_watching: float = 0

    @property
    def spent(self) -> float:
        """The events that run nothing are charged a tenth at most, so that the Stop of a long turn has time."""
        return self.busy + min(self.idle, self.budget / 10)


class Blocks(Struct, kw_only=True):
    """How often a turn has been blocked, and for what."""

    count: int = 0  # since a person's prompt
    total: int = 0
    work_digest: str = field(name="work", default="")  # of the turn's changes at the last block
    contracts: list[str] = []
    tests: dict[str, list[str]] = {}  # by check: those that it was blocked for
    run_first: dict[str, list[str]] = {}  # by check: the tests that showed the last block, if it took several together
    tests_in_changed_files: dict[str, list[str]] = {}  # by check: all of them, at the last block


class OpenTurn(Struct, kw_only=True):
    """The small part of an open turn, which each of its events reads and writes."""

    session: str
    terms: str  # the digest of those that it opened with
    opened: float
    active: float  # when its last event came
    charges: Charges
    calls: Calls = field(default_factory=Calls)
    planned_paths: set[str] = set()  # the edited paths of which it is known that no order stops their editing
    blocks: Blocks = field(default_factory=Blocks)
    readings: dict[str, bool | str] = {}  # of probes; kept by the planner
    runs: int = 0
    hits: int = 0


class Change(Struct, kw_only=True):
    """One change of one path."""

    seen: int  # when a snapshot found it
    at: int  # when it was made
    content: str  # empty for the anchor's
    author: Author


class History(Struct, kw_only=True):
    """The bulky part of an open turn: the content it opened with, and each change since."""

    opening: Snapshot
    latest: Snapshot
    changes: dict[str, list[Change]] = {}
    fingerprints: dict[str, str] = field(name="signs", default={})  # by check: of its environment at the opening
    reflog_size: int | None = None  # at the opening
    born: set[str] = set()  # the changed paths that the anchor lacks
    announced: dict[str, int] = {}  # the announced writes that the latest snapshot holds
