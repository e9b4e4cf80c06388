"""Gemini CLI."""

from __future__ import annotations

import os
from typing import Any

from msgspec.structs import replace

from ..base.notices import MOST, cut
from .base import NAME, Host, resolved, text
from .events import Event, Reply

_HARMLESS = "glob google_web_search grep_search list_directory read_file read_many_files web_fetch write_todos"


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    events = {
        "SessionStart": "session-start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before-tool",
        "AfterTool": "after-tool",
        "AfterAgent": "stop",
        "SessionEnd": "session-end",
    }
    tools = {
        "run_shell_command": "shell",
        "replace": "edit",
        "write_file": "edit",
        **dict.fromkeys(_HARMLESS.split(), "harmless"),
    }
    other_writers = ("mcp_.*",)
    reaches_agent = ("session-start", "prompt", "after-tool")
    closing_message = "prompt_response"
    second = 1000
    home_variable = "GEMINI_CLI_HOME"
    settings_name = "settings.json"
    switch = "hooksConfig"
    label = {"name": NAME}
    next_step = "Start `gemini` in the repository's root, not in a sub-folder, and trust the folder."

    def home_folder(self) -> str:
        return os.path.join(os.environ.get(self.home_variable) or os.path.expanduser("~"), ".gemini")

    def hooks_are_on(self, settings: dict[str, Any]) -> bool | None:
        match settings:
            case {"hooksConfig": {"disabled": list(names)}} if NAME in names:
                return False
            case {"hooksConfig": {"enabled": bool(on)}}:
                return on
        return None

    def parse(self, payload: Any) -> Event | None:
        event = super().parse(payload)
        if event and event.command:
            event.cwd = resolved(event.cwd, text(payload["tool_input"], "dir_path")) or event.cwd
        return event

    def render(self, event_name: str, reply: Reply) -> dict[str, object]:
        if reply.decision in ("block", "deny", "ask") and reply.to_user and reply.reason not in reply.to_user:
            # A message is shown in place of the reason, so it has to carry both.
            reply = replace(reply, to_user=f"{cut(reply.reason, MOST // 2)}\n\n{cut(reply.to_user, MOST // 2)}")
        if reply.decision in ("deny", "ask"):
            return super().render(event_name, replace(reply, decision="block")) | {"decision": "deny"}
        return super().render(event_name, reply)


HOST = Gemini()
