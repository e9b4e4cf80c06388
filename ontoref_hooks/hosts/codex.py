"""Codex CLI."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from .base import Host, text
from .events import Reply

_PATCH_HEADINGS = ("*** Add File: ", "*** Update File: ", "*** Move to: ", "*** Delete File: ")


class Codex(Host):
    name = "codex"
    title = "Codex"
    events = {
        "SessionStart": "session-start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before-tool",
        "PostToolUse": "after-tool",
        "Stop": "stop",
        "PostCompact": "compacted",
        "SessionEnd": "session-end",
    }
    tools = {"Bash": "shell", "apply_patch": "edit", "update_plan": "harmless", "view_image": "harmless"}
    other_writers = ("mcp__.*",)
    home_variable = "CODEX_HOME"
    settings_name = "hooks.json"
    next_step = "Start `codex` here, and trust the project and its hooks: until then it skips them in silence."

    def refused_keys(self, settings: dict[str, Any]) -> list[str]:
        return [key for key in settings if key not in ("description", "hooks")]

    def edited(self, arguments: Any) -> list[str]:
        lines = text(arguments, "command").split("\n")
        return [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADINGS)]

    def render(self, event_name: str, reply: Reply) -> dict[str, object]:
        # Told to ask, Codex would fail the hook and run the tool.
        return super().render(event_name, replace(reply, decision="deny") if reply.decision == "ask" else reply)


HOST = Codex()
