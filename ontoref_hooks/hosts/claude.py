"""Claude Code."""

import json
import os

from .base import NAME, Host, Settings
from .dialect import EVENTS, Payload, items, names, text
from .events import Event
from .usage.claude import READER

_AGENTS = {"subagent", "workflow", "teammate"}  # background tasks that make tool calls of their own


class Claude(Host):
    name = "claude"
    title = "Claude Code"
    events = EVENTS
    halts = ("before-tool", "stop")
    usage = READER
    shells = names("Bash PowerShell Monitor")
    editors = names("Write Edit MultiEdit NotebookEdit")
    harmless = names(
        "Agent AskUserQuestion BashOutput CronCreate CronList EnterPlanMode ExitPlanMode Glob Grep LS LSP ListAgents "
        "ListMcpResourcesTool Read ReadMcpResourceTool ScheduleWakeup SendMessage Skill Task TaskCreate TaskGet "
        "TaskList TaskOutput TaskUpdate TodoWrite ToolSearch WebFetch WebSearch Workflow"
    )
    stoppers = names("TaskStop KillShell KillBash CronDelete")
    other_writers = ("mcp__.*",)
    path_keys = ("file_path", "notebook_path")

    marks = ("CLAUDECODE", "AI_AGENT")
    next_step = "Start Claude Code here, and trust the folder if it asks."
    project_file = ".claude/settings.json"
    local_file = ".claude/settings.local.json"
    user_file = "settings.json"
    home = "~/.claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    worktrees_share_local = True
    label = {"statusMessage": NAME}  # else a block quotes the command to the agent, with its fallback's notice
    switch = "disableAllHooks"

    def read_shell(self, payload: Payload, event: Event) -> None:
        asked = event.tool_name == "Monitor" or payload["tool_input"].get("run_in_background") is True
        # A command that outlasts its timeout is put there too.
        event.in_background = asked or bool(text(payload.get("tool_response"), "backgroundTaskId"))

    def read_tasks(self, payload: Payload, event: Event) -> None:
        tasks = items(payload, "background_tasks")
        running = {text(task, "type") for task in tasks if text(task, "status") == "running"}
        event.subagents_running, event.commands_running = bool(running & _AGENTS), bool(running - _AGENTS)

    def plugins(self, settings: Settings) -> dict[str, bool]:
        enabled = settings.get("enabledPlugins")
        states = enabled.items() if isinstance(enabled, dict) else ()
        return {name: bool(on) for name, on in states if name.startswith(f"{NAME}@")}

    def plugin_program(self, name: str) -> str:
        try:
            with open(f"{self.home_folder()}/plugins/installed_plugins.json", encoding="utf-8") as file:
                copies = [copy["installPath"] for copy in json.load(file)["plugins"][name]]
        except (OSError, ValueError, LookupError, TypeError):  # the file is the client's own, and its shape may change
            return ""
        return next(filter(os.path.isfile, (f"{copy}/hooks/handle" for copy in copies)), "")
