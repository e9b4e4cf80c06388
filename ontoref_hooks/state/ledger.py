"""The entries of the ledger, which says what has happened in a worktree and is only ever added to."""

from typing import ClassVar

from msgspec import Struct

ROOM = 12_000_000  # bytes; past this, the oldest entries are deleted


class Entry(Struct, kw_only=True, omit_defaults=True):
    """The base of all entries. Each subclass is stored under its `kind`."""

    kind: ClassVar[str]
    at: float = 0  # filled in by the store


class RunEntry(Entry, kw_only=True):
    """A check was run, and took `s` seconds."""

    kind = "run"
    contract: str
    at_moment: str
    role: str  # what it was for: stop, proof, check, pay or watch
    verdict: str
    s: float


class CacheHitEntry(Entry, kw_only=True):
    """A stored result was used in place of a run."""

    kind = "hit"
    contract: str


class TurnEntry(Entry, kw_only=True):
    """A turn ended."""

    kind = "turn"
    outcome: str
    s: float  # the longest that it waited for the hook under one prompt
    budget_s: float
    runs: int
    hits: int
    blocks: int
    blocked_for: list[str] = []
    repaired: list[str] = []
    silenced: list[str] = []  # passing again, but beside a change that weakens the check
    unconfirmed: list[str] = []  # passing again, with changes to the tests that there was no time to try
    changed_tests: int = 0  # the number of tests whose expectations it changed
    untested: int = 0  # the number of changed functions that no test enters
    session: str = ""


class BlockEntry(Entry, kw_only=True):
    """A Stop was blocked."""

    kind = "block"
    contracts: list[str]  # the first few
    count: int


class NoticeEntry(Entry, kw_only=True):
    """A notice was raised."""

    kind = "notice"
    code: str
    subject: str
    text: str
    repeat: bool  # the session had been given it before, so it was not shown


class TrustEntry(Entry, kw_only=True):
    """A person trusted the terms."""

    kind = "trust"
    commands: int


class PauseEntry(Entry, kw_only=True):
    """A person paused the gate for `s` seconds."""

    kind = "pause"
    s: float


class ResumeEntry(Entry, kw_only=True):
    """A person ended a pause."""

    kind = "resume"
