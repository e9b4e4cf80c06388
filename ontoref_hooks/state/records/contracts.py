"""What is known of a contract: its verdicts and cost, and what is red or owed."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field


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
