"""Payload in, reply out. Claude Code set the shape of the protocol, and each other host says where it differs."""

import os
import re
from collections.abc import Mapping
from typing import Any

from ..base import codec
from .events import Decision, Event, Kind, Reply
from .usage import Reader

Payload = dict[str, Any]
EVENTS: dict[str, Kind] = {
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
    name: str
    events: dict[str, Kind]
    reaches_agent: tuple[Kind, ...] = ("session-start", "prompt", "before-tool")
    halts: tuple[Kind, ...] = ()  # where `continue: false` ends the turn
    can_ask = True  # the user, before a tool
    usage: Reader | None = None  # of its transcripts

    # Its tools. Any other is unknown, and may write.
    shells: tuple[str, ...]
    editors: tuple[str, ...]
    harmless: tuple[str, ...]  # a subagent's calls are events of their own, so starting one is harmless
    stoppers: tuple[str, ...] = ()  # which end background work

    # The keys of a tool's arguments.
    path_keys: tuple[str, ...] = ("file_path",)
    patch_key = ""
    folder_key = ""

    prompt_id_key = "prompt_id"
    closing_message_key = "last_assistant_message"

    @property
    def halts_at_tool(self) -> bool:
        return "before-tool" in self.halts

    def event(self, kind: Kind) -> str:
        return next(name for name in self.events if self.events[name] == kind)

    def sent(self, payload: Payload, environment: Mapping[str, str]) -> bool:
        """Whether an event that came through another host's settings is really from this one."""
        return False

    def parse(self, payload: Any) -> Event | None:
        """None for a shape that is not understood."""
        if not isinstance(payload, dict):
            return None
        payload = self.usual(payload)
        name, session, cwd = text(payload, "hook_event_name"), text(payload, "session_id"), _absolute(payload, "cwd")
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
                source = text(payload, "source")
                event.text, event.source = text(payload, "compact_summary"), "resume" if source == "fork" else source
        return event

    def _read_call(self, payload: Payload, event: Event) -> None:
        name, arguments = payload["tool_name"], payload.get("tool_input")
        event.tool_name, event.ends_background = name, name in self.stoppers
        if name in self.editors:
            event.paths = [path for named in self.edited(arguments, event.cwd) if (path := resolved(event.cwd, named))]
            event.tool = "edit" if event.paths else "unknown"
        elif name in self.shells and (command := text(arguments, "command")):
            event.tool, event.command = "shell", command
            event.cwd = resolved(event.cwd, text(arguments, self.folder_key)) or event.cwd
            self.read_shell(payload, event)
            if event.name == self.event("after-tool") and not event.in_background:  # and not the event for a failure
                event.exited_zero = self.shows_exit_zero(payload)
        elif name not in (*self.harmless, *self.stoppers):
            event.tool = "unknown"
        event.call = text(payload, "tool_use_id") or codec.digest(name, event.command)

    def usual(self, payload: Payload) -> Payload:
        """With the keys that `parse` reads."""
        return payload

    def is_from_person(self, prompt: str) -> bool:
        return not prompt.lstrip().startswith("<task-notification>")

    def edited(self, arguments: Any, cwd: str) -> list[str]:
        return [*(text(arguments, key) for key in self.path_keys), *patched(text(arguments, self.patch_key))]

    def read_shell(self, payload: Payload, event: Event) -> None:
        """Fill in where and for how long a command runs. `tool_input` is an object."""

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
        kind = self.events.get(event_name)
        decision = self.possible(reply.decision, kind)
        answer: Payload = {}
        specific: Payload = {}
        if reply.decision == "halt" and kind in self.halts:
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

    def possible(self, decision: Decision, kind: Kind | None) -> Decision:
        """What is said of the tool or the Stop itself. A halt alone would let the tool run."""
        if decision == "halt":
            return "deny" if kind == "before-tool" else "allow"
        return "deny" if decision == "ask" and not self.can_ask else decision


def text(table: Any, key: str) -> str:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, str) else ""


def items(table: Any, key: str) -> list[Any]:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, list) else []


def events_but(*lacking: str) -> dict[str, Kind]:
    return {name: kind for name, kind in EVENTS.items() if name not in lacking}


def names(words: str) -> tuple[str, ...]:
    return tuple(words.split())


def patched(patch: str) -> list[str]:
    """The files of a patch in the `apply_patch` format, which takes a heading with space around it."""
    return [path.strip() for path in _PATCH_HEADING.findall(patch)]


def _absolute(payload: Payload, key: str) -> str:
    path = text(payload, key)
    return resolved("/", path) if path.startswith("/") else ""


def resolved(folder: str, path: str) -> str:
    """Empty for what is no path: nothing, too much, or text with a NUL or half a surrogate pair."""
    try:
        return os.path.realpath(os.path.join(folder, path)) if 0 < len(path) <= _LONGEST_PATH else ""
    except ValueError:
        return ""
