"""What is kept of a session between its turns, and of the runs made ahead for it."""

from msgspec import Struct

from ...base.notices import Notice


class Presence(Struct, kw_only=True):
    """Of a session, for as long as contracts run in the background for it."""

    at: float  # its last event
    commands_until: float = 0  # its commands may be running in the background until then


class Round(Struct, kw_only=True):
    """Of runs in the background."""

    contracts: list[str]
    work: str  # the digest of the turn's work that it checks, if any
    expected: float | None  # seconds
    began: int


class Session(Struct, kw_only=True):
    """What is kept of a session from turn to turn."""

    told: list[str] = []
    waiting: list[Notice] = []  # for the next event that can reach the agent
    report_by: float | None = None  # when the turn will have run past `turn_time`; 0 once that has been said
    blocked_at: float = 0  # in ticks
    blocked_with: str = ""  # the start of the reason
