"""What a host tells the hook and what the hook answers, in no host's own words."""

from typing import Literal

from msgspec import Struct

Kind = Literal["session-start", "prompt", "before-tool", "after-tool", "stop", "compacted", "session-end"]
Tool = Literal["edit", "shell", "harmless", "unknown"]
# To halt is to end the turn outright. Before a tool it denies that tool too, and on some hosts does no more.
Decision = Literal["allow", "block", "halt", "ask", "deny"]


class Event(Struct, kw_only=True):
    kind: Kind
    host: str
    session: str
    cwd: str  # absolute, with symlinks resolved, as are `paths`
    name: str = ""  # the host's own for this event, which its reply repeats
    sent: float = 0  # in ticks
    reaches_agent: bool = False  # whether this event's reply can carry a text for the agent
    transcript: str = ""  # its path; the file may not exist yet
    prompt_id: str = ""  # the same for all that one prompt sets off, on a host that has such an id
    subagent: str = ""  # the id of the one that the event comes from
    subagent_type: str = ""
    text: str = ""  # the prompt, the summary or the closing message
    source: str = ""  # why the session starts: "compact", "resume" (with an earlier conversation), or another word
    from_person: bool = True  # of a prompt

    # Before and after a tool.
    tool: Tool = "harmless"
    tool_name: str = ""  # the host's own
    call: str = ""  # the same for a tool's two events
    paths: list[str] = []  # what an edit tool names
    command: str = ""
    folder_unsure: bool = False  # the command may run in another folder than `cwd`
    may_stay_open: bool = False  # until its own after-tool event the command may run, and be typed into, unannounced
    in_background: bool = False  # the command goes on after its after-tool event
    exited_zero: bool = False  # the event itself proves that the command ran in the foreground and exited 0
    ends_background: bool = False  # the tool does nothing but end work that runs in the background

    # At a Stop.
    subagents_running: bool = False  # in the background, as are the next
    commands_running: bool | None = None  # None where the host does not say


class Reply(Struct, kw_only=True):
    decision: Decision = "allow"
    reason: str = ""
    to_user: str = ""
    to_agent: str = ""
