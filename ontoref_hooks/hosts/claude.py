"""Claude Code."""

from __future__ import annotations

from .base import Host, text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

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
    next_step = "Start Claude Code here, and trust the folder if it asks."

    def has_plugin(self, settings: dict[str, Any]) -> bool:
        plugins = settings.get("enabledPlugins")
        return isinstance(plugins, dict) and any(
            on and name.startswith("ontoref-hooks@") for name, on in plugins.items()
        )

    def hooks_are_off(self, settings: dict[str, Any]) -> bool:
        return settings.get("disableAllHooks") is True

    def edited(self, arguments: Any) -> list[str]:
        return [text(arguments, "file_path"), text(arguments, "notebook_path")]


HOST = Claude()
