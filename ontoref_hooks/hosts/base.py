"""What the hosts have in common. Claude Code set the shape of the protocol, and the others vary it."""

from __future__ import annotations

import os
from typing import Any

from ..base import codec
from .events import Event, Kind, Reply, Tool

NAME = "ontoref-hooks"
_LONGEST_PATH = 4096  # PATH_MAX; resolving takes time that grows with the square of the length


class Host:
    name: str
    title: str
    events: dict[str, Kind]
    tools: dict[str, Tool]  # any other is unknown
    other_writers: tuple[str, ...]  # patterns for the unknown tools that are worth a hook
    reaches_agent: tuple[Kind, ...] = ("session-start", "prompt", "before-tool")
    closing_message = "last_assistant_message"
    second = 1  # in the unit of its timeouts
    home_variable: str  # which moves its folder out of the user's home
    settings_name: str
    local_settings_name = ""
    worktrees_share_local = False  # whether a linked worktree gets the main one's local settings
    switch = ""  # the setting that can turn the hook off
    label: dict[str, str] = {}  # a handler's keys that have the host show our name in place of the command
    next_step: str  # after `install`

    @property
    def timeout(self) -> int:
        """Longer than the largest budget, so that it is never the host that ends a hook."""
        return 600 * self.second

    def event(self, kind: Kind) -> str:
        return next(name for name in self.events if self.events[name] == kind)

    def settings_file(self, scope: str, root: str) -> str:
        if scope == "user":
            return f"{self.home_folder()}/{self.settings_name}"
        return f"{root}/.{self.name}/{(scope == 'local' and self.local_settings_name) or self.settings_name}"

    def home_folder(self) -> str:
        return os.environ.get(self.home_variable) or os.path.expanduser(f"~/.{self.name}")

    def matcher(self) -> str:
        return "|".join([*(name for name, tool in self.tools.items() if tool != "harmless"), *self.other_writers])

    def plugins(self, settings: dict[str, Any]) -> dict[str, bool]:
        """Our plugin under each name that these settings give it, and whether it is enabled."""
        return {}

    def plugin_program(self, name: str) -> str:
        """The executable in the host's copy of that plugin; empty if there is none."""
        return ""

    def hooks_are_on(self, settings: dict[str, Any]) -> bool | None:
        """None where these settings do not say."""
        return None

    def refused_keys(self, settings: dict[str, Any]) -> list[str]:
        """Those for which the host ignores the whole file."""
        return []

    def parse(self, payload: Any) -> Event | None:
        """None for a shape that is not understood."""
        kind = self.events.get(text(payload, "hook_event_name"))
        cwd = text(payload, "cwd")
        cwd = resolved("/", cwd) if cwd.startswith("/") else ""
        if kind is None or not cwd or not text(payload, "session_id"):
            return None
        event = Event(kind=kind, host=self.name, session=payload["session_id"], cwd=cwd)
        event.reaches_agent = kind in self.reaches_agent
        if kind in ("before-tool", "after-tool"):
            if not text(payload, "tool_name"):
                return None
            self._parse_call(payload, event)
        elif kind == "prompt":
            event.text = text(payload, "prompt")
            event.from_person = not event.text.lstrip().startswith("<task-notification>")
        elif kind == "stop":
            event.text = text(payload, self.closing_message)
            tasks = payload.get("background_tasks")
            event.subagents_running = isinstance(tasks, list) and any(
                (text(task, "type"), text(task, "status")) == ("subagent", "running") for task in tasks
            )
        else:
            event.text, event.source = text(payload, "compact_summary"), text(payload, "source")
        return event

    def _parse_call(self, payload: dict[str, Any], event: Event) -> None:
        name, arguments = payload["tool_name"], payload.get("tool_input")
        event.tool = self.tools.get(name, "unknown")
        if event.tool == "edit":
            event.paths = [path for named in self.edited(arguments) if (path := resolved(event.cwd, named))]
        elif event.tool == "shell":
            event.command = text(arguments, "command")
        if not (event.paths or event.command or event.tool == "harmless"):
            event.tool = "unknown"
        event.call = text(payload, "tool_use_id") or codec.digest(name, event.command)

    def edited(self, arguments: Any) -> list[str]:
        return [text(arguments, "file_path")]

    def render(self, event_name: str, reply: Reply) -> dict[str, object]:
        answer: dict[str, object] = {}
        specific: dict[str, str] = {}
        if reply.decision == "block":
            answer = {"decision": "block", "reason": reply.reason}
        elif reply.decision == "halt":
            answer = {"continue": False, "stopReason": reply.reason}
        elif reply.decision != "allow":
            specific = {"permissionDecision": reply.decision, "permissionDecisionReason": reply.reason}
        if reply.to_agent:
            specific["additionalContext"] = reply.to_agent
        if specific:
            answer["hookSpecificOutput"] = {"hookEventName": event_name, **specific}
        if reply.to_user:
            answer["systemMessage"] = reply.to_user
        return answer


def text(table: Any, key: str) -> str:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, str) else ""


def resolved(folder: str, path: str) -> str:
    """Empty for what is no path: nothing, too much, or text with a NUL or half a surrogate pair."""
    try:
        return os.path.realpath(os.path.join(folder, path)) if 0 < len(path) <= _LONGEST_PATH else ""
    except ValueError:
        return ""
