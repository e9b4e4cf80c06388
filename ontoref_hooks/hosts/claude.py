"""Claude Code."""

from __future__ import annotations

import json
import os
from typing import Any

from .base import NAME, Host, text

# A subagent's own tool calls come as events of their own, so starting one is harmless.
_HARMLESS = (
    "Agent AskUserQuestion BashOutput EnterPlanMode ExitPlanMode Glob Grep LS LSP Read Skill Task TaskCreate TaskGet "
    "TaskList TaskOutput TaskUpdate TodoWrite ToolSearch WebFetch WebSearch"
)


class Claude(Host):
    name = "claude"
    title = "Claude Code"
    events = {
        "SessionStart": "session-start",
        "UserPromptSubmit": "prompt",
        "PreToolUse": "before-tool",
        "PostToolUse": "after-tool",
        "PostToolUseFailure": "after-tool",
        "Stop": "stop",
        "PostCompact": "compacted",
        "SessionEnd": "session-end",
    }
    tools = {
        "Bash": "shell",
        "Write": "edit",
        "Edit": "edit",
        "MultiEdit": "edit",
        "NotebookEdit": "edit",
        **dict.fromkeys(_HARMLESS.split(), "harmless"),
    }
    other_writers = ("PowerShell", "Monitor", "mcp__.*")
    home_variable = "CLAUDE_CONFIG_DIR"
    settings_name = "settings.json"
    local_settings_name = "settings.local.json"
    worktrees_share_local = True
    switch = "disableAllHooks"
    label = {"statusMessage": NAME}  # else a block quotes the command to the agent, with its fallback's notice
    next_step = "Start Claude Code here, and trust the folder if it asks."

    def plugins(self, settings: dict[str, Any]) -> dict[str, bool]:
        enabled = settings.get("enabledPlugins")
        names = enabled.items() if isinstance(enabled, dict) else ()
        return {name: bool(on) for name, on in names if name.startswith(f"{NAME}@")}

    def plugin_program(self, name: str) -> str:
        try:
            with open(f"{self.home_folder()}/plugins/installed_plugins.json", encoding="utf-8") as file:
                copies = [copy["installPath"] for copy in json.load(file)["plugins"][name]]
        except (OSError, ValueError, LookupError, TypeError):  # the file is the client's own, and its shape may change
            return ""
        return next(filter(os.path.isfile, (f"{copy}/hooks/handle" for copy in copies)), "")

    def hooks_are_on(self, settings: dict[str, Any]) -> bool | None:
        off = settings.get(self.switch)
        return not off if isinstance(off, bool) else None

    def edited(self, arguments: Any) -> list[str]:
        return [text(arguments, "file_path"), text(arguments, "notebook_path")]


HOST = Claude()
