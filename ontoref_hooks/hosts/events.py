"""The events that hosts send and the replies that the hook gives, in a form that is the same for every host."""

from typing import Literal

from msgspec import Struct

EventKind = Literal["session-start", "prompt", "before-tool", "after-tool", "stop", "compacted", "session-end"]
Tool = Literal["edit", "shell", "harmless", "unknown"]
# "halt" ends the turn at once. Before a tool it also denies that tool, and on some hosts that is all it can do.
Decision = Literal["allow", "block", "halt", "ask", "deny"]


class Event(Struct, kw_only=True):
    """Something that happened in an agent's session."""

    kind: EventKind
    host: str
    session: str
    cwd: str  # absolute, with symlinks resolved, as are `paths`
    name: str = ""  # the host's name for the event, which the reply repeats
    sent: float = 0  # when the host sent it, by `clock.ticks`
    reaches_agent: bool = False  # whether this event's reply can carry a text for the agent
    transcript: str = ""  # its path; the file may not exist yet
    prompt_id: str = ""  # the same for all that one prompt sets off, on a host that has such an id
    subagent: str = ""  # the id of the subagent that the event comes from
    subagent_type: str = ""
    text: str = ""  # the prompt, the summary or the closing message
    source: str = ""  # why the session starts: "compact", "resume" (with an earlier conversation), or another word
    from_person: bool = True  # false for a prompt that the host made up, such as a task's notification

    # Before and after a tool.
    tool: Tool = "harmless"
    tool_name: str = ""  # as the host calls it
    call: str = ""  # an id that the events before and after one tool call share
    paths: list[str] = []  # the files that an edit tool names
    command: str = ""
    folder_unsure: bool = False  # the command may run in another folder than `cwd`
    may_stay_open: bool = False  # the agent may type into the command until it ends, and no event tells of that
    in_background: bool = False  # the command goes on after its after-tool event
    exited_zero: bool = False  # the event itself proves that the command ran in the foreground and exited 0
    ends_background: bool = False  # the tool does nothing but end work that runs in the background

    # At a Stop.
    subagents_running: bool = False  # in the background
    commands_running: bool | None = None  # in the background; None if the host does not say


class Reply(Struct, kw_only=True):
    """The hook's answer to an event. The default lets it through and says nothing."""

    decision: Decision = "allow"
    reason: str = ""
    to_user: str = ""
    to_agent: str = ""
