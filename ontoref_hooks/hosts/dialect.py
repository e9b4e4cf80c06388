"""Turns a host's JSON into an Event, and a Reply into the host's JSON.

Most hosts follow Claude Code's protocol. `Dialect` implements that, and each host overrides what it does differently.
"""

import os
import re
from collections.abc import Mapping
from typing import Any

from ..base import codec
from .events import Decision, Event, EventKind, Reply
from .usage import TranscriptReader

Payload = dict[str, Any]
EVENTS: dict[str, EventKind] = {
    "SessionStart": "session-start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before-tool",
    "PostToolUse": "after-tool",
    "PostToolUseFailure": "after-tool",
    "Stop": "stop",
    "PostCompact": "compacted",
    "SessionEnd": "session-end",
}
_LONGEST_PATH = 4096  # PATH_MAX; resolving takes time that grows with the square of the length
_PATCH_HEADING = re.compile(r"^[ \t]*\*\*\* (?:Add File|Update File|Move to|Delete File): (.*)", re.MULTILINE)


class Dialect:
    """How one host words its events and wants its replies."""

    name: str
    events: dict[str, EventKind]  # by the host's name for each
    reaches_agent: tuple[EventKind, ...] = (
        "session-start",
        "prompt",
        "before-tool",
    )  # a reply to these can tell the agent
    can_halt_at: tuple[EventKind, ...] = ()  # the events at which `continue: false` ends the turn
    can_ask = True  # whether a reply can have the user asked about a tool call
    usage: TranscriptReader | None = None  # reads token counts from its transcripts

    # Its tools, by name. Any other tool is unknown, and is assumed to write.
    shells: tuple[str, ...]
    editors: tuple[str, ...]
    harmless: tuple[str, ...]  # These write nothing. Starting a subagent counts, since its calls are events too.
    stoppers: tuple[str, ...] = ()  # these end background work

    # The keys in a tool's arguments that hold an edited file, a patch, and a command's folder.
    path_keys: tuple[str, ...] = ("file_path",)
    patch_key = ""
    folder_key = ""

    # The keys in the payload itself.
    prompt_id_key = "prompt_id"
    closing_message_key = "last_assistant_message"

    @property
    def halts_at_tool(self) -> bool:
        return "before-tool" in self.can_halt_at

    def event(self, kind: EventKind) -> str:
        """Return the host's name for a kind of event. For "after-tool", that is the event for a success."""
        return next(name for name in self.events if self.events[name] == kind)

    def is_sender_of(self, payload: Payload, environment: Mapping[str, str]) -> bool:
        """Return whether an event that came through another host's settings is really from this one."""
        return False

    def parse(self, payload: Any) -> Event | None:
        """Return the event that a payload describes, or None if its shape is not understood."""
        if not isinstance(payload, dict):
            return None
        payload = self.normalised(payload)
        name = text(payload, "hook_event_name")
        session = text(payload, "session_id")
        cwd = _absolute(payload, "cwd")
        if name not in self.events or not cwd or not session:
            return None
        event = Event(
            kind=self.events[name],
            name=name,
            host=self.name,
            session=session,
            cwd=cwd,
            reaches_agent=self.events[name] in self.reaches_agent,
            transcript=_absolute(payload, "transcript_path"),
            prompt_id=text(payload, self.prompt_id_key),
            subagent=text(payload, "agent_id"),
            subagent_type=text(payload, "agent_type"),
        )
        match event.kind:
            case "before-tool" | "after-tool":
                if not text(payload, "tool_name"):
                    return None
                self._read_call(payload, event)
            case "prompt":
                event.text = text(payload, "prompt")
                event.from_person = not event.subagent and self.is_from_person(event.text)
            case "stop":
                event.text = text(payload, self.closing_message_key)
                self.read_tasks(payload, event)
            case _:
                event.text = text(payload, "compact_summary")
                event.source = text(payload, "source")
                if event.source == "fork":  # it too starts with an earlier conversation
                    event.source = "resume"
        return event

    def _read_call(self, payload: Payload, event: Event) -> None:
        name = payload["tool_name"]
        arguments = payload.get("tool_input")
        event.tool_name = name
        event.ends_background = name in self.stoppers
        if name in self.editors:
            paths = [resolved(event.cwd, path) for path in self.edited_paths(arguments, event.cwd)]
            event.paths = [path for path in paths if path]
            event.tool = "edit" if event.paths else "unknown"
        elif name in self.shells and (command := text(arguments, "command")):
            event.tool = "shell"
            event.command = command
            event.cwd = resolved(event.cwd, text(arguments, self.folder_key)) or event.cwd
            self.read_shell(payload, event)
            is_success_event = event.name == self.event("after-tool")
            if is_success_event and not event.in_background:
                event.exited_zero = self.shows_exit_zero(payload)
        elif name not in (*self.harmless, *self.stoppers):
            event.tool = "unknown"
        event.call = text(payload, "tool_use_id") or codec.digest(name, event.command)

    def normalised(self, payload: Payload) -> Payload:
        """Return the payload with its keys and values as Claude Code would send them."""
        return payload

    def is_from_person(self, prompt: str) -> bool:
        """Return whether a person wrote the prompt, and the host did not make it up."""
        return not prompt.lstrip().startswith("<task-notification>")

    def edited_paths(self, arguments: Any, cwd: str) -> list[str]:
        """Return the paths that an edit tool's arguments name. Some may be empty or relative."""
        named = [text(arguments, key) for key in self.path_keys]
        return named + files_in_patch(text(arguments, self.patch_key))

    def read_shell(self, payload: Payload, event: Event) -> None:
        """Fill in whether a command runs in the background, or in an unknown folder. `tool_input` is an object."""

    def shows_exit_zero(self, payload: Payload) -> bool:
        """Return whether the payload after a foreground command proves that the command exited 0."""
        return False

    def exited_zero(self, event: Event) -> bool:
        """Return whether it is certain that the event's command ran to its end in the foreground, and exited 0.

        Unlike `Event.exited_zero`, this may read the transcript, so call it only for a command that matters. It is
        true only of a command that was started in `event.cwd`, as far as the host shows.
        """
        return event.exited_zero and not event.folder_unsure

    def read_tasks(self, payload: Payload, event: Event) -> None:
        """Fill in what still runs at a Stop."""

    def render(self, event_name: str, reply: Reply) -> Payload:
        """Return the JSON object that gives the host this reply."""
        kind = self.events.get(event_name)
        decision = self.nearest_decision(reply.decision, kind)
        answer: Payload = {}
        specific: Payload = {}
        if reply.decision == "halt" and kind in self.can_halt_at:
            answer = {"continue": False, "stopReason": reply.reason}
        if decision == "block":
            answer = {"decision": "block", "reason": reply.reason}
        elif decision != "allow":
            specific = {"permissionDecision": decision, "permissionDecisionReason": reply.reason}
        if reply.to_agent:
            specific["additionalContext"] = reply.to_agent
        if specific:
            answer["hookSpecificOutput"] = {"hookEventName": event_name, **specific}
        if reply.to_user:
            answer["systemMessage"] = reply.to_user
        return answer

    def nearest_decision(self, decision: Decision, kind: EventKind | None) -> Decision:
        """Return the nearest decision that the host can apply to the tool call or the Stop itself."""
        if decision == "halt" and kind == "before-tool":  # a halt alone would let the tool run
            return "deny"
        if decision == "halt":
            return "allow"
        if decision == "ask" and not self.can_ask:
            return "deny"
        return decision


def text(table: Any, key: str) -> str:
    """Return the string under a key of a JSON object, or "" if either is something else."""
    if isinstance(table, dict) and isinstance(value := table.get(key), str):
        return value
    return ""


def items(table: Any, key: str) -> list[Any]:
    """Return the list under a key of a JSON object, or [] if either is something else."""
    if isinstance(table, dict) and isinstance(value := table.get(key), list):
        return value
    return []


def events_except(*lacking: str) -> dict[str, EventKind]:
    return {name: kind for name, kind in EVENTS.items() if name not in lacking}


def names(words: str) -> tuple[str, ...]:
    return tuple(words.split())


def files_in_patch(patch: str) -> list[str]:
    """Return the files that a patch in the `apply_patch` format names. That tool ignores space around a heading."""
    return [path.strip() for path in _PATCH_HEADING.findall(patch)]


def _absolute(payload: Payload, key: str) -> str:
    path = text(payload, key)
    if not path.startswith("/"):
        return ""
    return resolved("/", path)


def resolved(folder: str, path: str) -> str:
    """Return the real, absolute path, or "" for text that cannot be a path."""
    if not path or len(path) > _LONGEST_PATH:
        return ""
    try:
        return os.path.realpath(os.path.join(folder, path))
    except ValueError:  # it holds a NUL, or half a surrogate pair
        return ""
