"""What a host tells the hook and what the hook answers, in no host's own words."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Kind = Literal["session-start", "prompt", "before-tool", "after-tool", "stop", "compacted", "session-end"]
Tool = Literal["edit", "shell", "harmless", "unknown"]
Decision = Literal["allow", "block", "halt", "ask", "deny"]


class Event(Struct, kw_only=True):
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


class Reply(Struct, kw_only=True):
    decision: Decision = "allow"
    reason: str = ""
    to_user: str = ""
    to_agent: str = ""
