"""What the hosts have in common. Claude Code set the shape of the protocol, and the others vary it."""

from __future__ import annotations

import os

from .. import lean
from ..events import Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..events import Kind, Reply, Tool


class Host:
    name: str
    title: str
    events: dict[str, Kind]
    tools: dict[str, Tool]  # any other is unknown
    other_writers: tuple[str, ...]  # patterns for the unknown tools that are worth a hook
    reaches_agent: tuple[Kind, ...] = ("session-start", "prompt", "before-tool")
    closing_message = "last_assistant_message"
    timeout = 600
    home_variable: str  # which moves its folder out of the user's home
    settings_name: str
    local_settings_name = ""
    next_step: str  # after `install`

    def settings_file(self, scope: str, root: str) -> str:
        if scope == "user":
            return f"{self.home_folder()}/{self.settings_name}"
        return f"{root}/.{self.name}/{(scope == 'local' and self.local_settings_name) or self.settings_name}"

    def home_folder(self) -> str:
        return os.environ.get(self.home_variable) or os.path.expanduser(f"~/.{self.name}")

    def matcher(self) -> str:
        return "|".join([*(name for name, tool in self.tools.items() if tool != "harmless"), *self.other_writers])

    def has_plugin(self, settings: dict[str, Any]) -> bool:
        return False

    def hooks_are_off(self, settings: dict[str, Any]) -> bool:
        return False

    def parse(self, payload: Any) -> Event | None:
        """None for a shape that is not understood."""
        kind = self.events.get(text(payload, "hook_event_name"))
        cwd = text(payload, "cwd")
        if kind is None or not cwd.startswith("/") or not text(payload, "session_id"):
            return None
        event = Event(kind=kind, host=self.name, session=payload["session_id"], cwd=os.path.realpath(cwd))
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
            event.paths = [os.path.realpath(os.path.join(event.cwd, path)) for path in self.edited(arguments) if path]
        elif event.tool == "shell":
            event.command = text(arguments, "command")
        if not (event.paths or event.command or event.tool == "harmless"):
            event.tool = "unknown"
        event.call = text(payload, "tool_use_id") or lean.digest(name, event.command)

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
