"""What is stored of a turn's spend: counts and names, and none of the conversation.

Dollars are worked out when they are wanted, so that a price which is added later applies to earlier turns too.
"""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import astuple

from .. import ledger

MAIN = ""  # in place of a subagent's id: the agent that the person talks to


class Usage(Struct, frozen=True, omit_defaults=True):
    """Counts of tokens, by kind. Each token is counted under just one kind."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0

    def __bool__(self) -> bool:
        return any(astuple(self))

    @property
    def tokens(self) -> int:
        """The tokens that a limit counts. Cache reads are left out, since they repeat with every response."""
        return self.input + self.output + self.cache_write + self.cache_write_1h

    def combined(self, other: "Usage", how: Callable[[int, int], int]) -> "Usage":
        return Usage(*map(how, astuple(self), astuple(other)))


class Response(Struct, kw_only=True, omit_defaults=True):
    """A model's response, as one line of a transcript gives it. Later lines with its id may repeat or extend it."""

    id: str
    model: str = ""
    usage: Usage = Usage()
    calls: list[str] = []  # the ids of the tool calls that it asks for


class Share(Struct, kw_only=True, omit_defaults=True):
    """What one agent has used of one model."""

    agent: str = MAIN
    title: str = ""  # of a subagent: its kind, or its name
    model: str = ""
    repairing: bool = False  # it was used between a block and the next Stop
    usage: Usage = Usage()
    calls: int = 0


class TranscriptCursor(Struct, kw_only=True, omit_defaults=True):
    """How far one agent's transcript has been read."""

    path: str
    offset: int = 0
    mark: int = 0  # a checksum of the bytes before the offset, which tells whether this is still the same file
    placed: bool = True  # False: the turn's start has yet to be found, somewhere after the offset
    end: int | None = None  # where the next turn starts
    latest: Response | None = None  # the last response, of which more lines may follow
    responses: int = 0  # the number in this turn
    strange_lines: int = 0  # the number of lines that were neither a prompt nor a response


class Denials(Struct, kw_only=True):
    """How often one agent's tool calls have been denied."""

    calls: int = 0
    responses: int = 0  # the number of responses that asked for those calls
    at_response: int = -1  # the number of the last such response


class Meter(Struct, kw_only=True, omit_defaults=True):
    """A session's spend since a person's last prompt."""

    session: str
    host: str
    worktree: str  # the name of the worktree in which the turn began
    began: float
    renewable: bool = True  # False: no prompt was seen, and the host's events do not tell one turn from the next
    prompts: list[str] = []  # the id of the person's prompt, then those of the notifications since
    cursors: dict[str, TranscriptCursor] = {}  # by agent
    counted: list[str] = []  # digests of the latest responses' ids, so that a copy of one is not counted again
    shares: list[Share] = []
    heard_calls: int = 0  # the tool calls that reached the hook as events
    last_call: str = ""  # identifies the last of those, so that it is counted once
    calls: int = 0  # the larger of `heard_calls` and the count in the transcripts
    repairing: bool = False  # a Stop was blocked, and the next has not come
    told: list[str] = []  # the keys of the notices that this turn has been given
    denials: dict[str, Denials] = {}  # by agent
    recorded: str = ""  # a digest of its latest entry in the ledger
    earlier: list["Meter"] = []  # earlier turns whose last lines are unread, since a prompt reads no transcript


class Spent(ledger.Entry, kw_only=True):
    """A turn's spend so far. A later entry with the same `session` and `began` replaces it."""

    kind = "spend"
    session: str
    began: float
    shares: list[Share]
    calls: int
    stopped: bool = False  # its tool calls were denied
