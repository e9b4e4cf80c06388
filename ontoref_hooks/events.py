"""What a host tells the hook and what the hook answers, in no host's own words."""

from __future__ import annotations

from .record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Kind = Literal["session-start", "prompt", "before-tool", "after-tool", "stop", "compacted", "session-end"]
    Tool = Literal["edit", "shell", "harmless", "unknown"]
    Decision = Literal["allow", "block", "halt", "ask", "deny"]


class Event(Record):
    kind: Kind
    host: str
    session: str
    cwd: str  # absolute, with symlinks resolved, as are `paths`
    sent: float = 0  # in ticks
    tool: Tool = "harmless"
    call: str = ""  # the same for a tool's before and after events
    paths: list[str] = []  # what an edit tool names
    command: str = ""
    text: str = ""  # the prompt, the summary or the closing message
    source: str = ""  # why the session starts
    from_person: bool = True  # of a prompt
    subagents_running: bool = False
    reaches_agent: bool = False  # whether this event's reply can carry a text for the agent


class Reply(Record):
    decision: Decision = "allow"
    reason: str = ""
    to_user: str = ""
    to_agent: str = ""
