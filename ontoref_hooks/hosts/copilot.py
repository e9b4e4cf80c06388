"""Copilot CLI. If hooks are registered under Claude Code's event names, it sends Claude Code's shape of payload.

Its tools' arguments are its own.
"""

import re
from collections.abc import Mapping
from typing import Any

from .base import NAME, Host
from .dialect import Payload, events_except, files_in_patch, names, text
from .events import Event, Reply

_EXITED_ZERO = re.compile(r"<shellId: \S+ completed with exit code 0>\s*\Z")  # it follows the command's output


class Copilot(Host):
    name = "copilot"
    title = "Copilot CLI"
    events = events_except("PostCompact")
    shells: tuple[str, ...] = ("Bash",)
    editors = names("Write Edit")
    harmless = names(
        "Agent AskUserQuestion Glob Grep Read TodoWrite WebFetch WebSearch fetch_copilot_cli_documentation "
        "list_agents list_bash read_agent read_bash session_store_sql skill sql write_agent"
    )
    stoppers: tuple[str, ...] = ("stop_bash",)
    other_writers = (".*-.*",)  # SERVER-TOOL, from MCP
    path_keys: tuple[str, ...] = ("path",)
    patch_key = "input"

    shell_variables: tuple[str, ...] = ("COPILOT_CLI",)
    next_step = "Start `copilot` here, and trust the folder."
    project_file = f".github/hooks/{NAME}.json"
    user_file = f"hooks/{NAME}.json"
    home = "~/.copilot"
    home_variable = "COPILOT_HOME"
    borrows = ("vscode", "claude")
    blank = {"version": 1}
    groups_handlers = deduplicates_commands = False
    off_switch = "disableAllHooks"

    def is_sender_of(self, payload: Payload, environment: Mapping[str, str]) -> bool:
        # A Claude Code that was started from Copilot's shell has the variable too.
        return "COPILOT_CLI" in environment and "timestamp" in payload

    def is_from_person(self, prompt: str) -> bool:
        return not prompt.lstrip().startswith("<system_notification>")

    def edited_paths(self, arguments: Any, cwd: str) -> list[str]:
        if isinstance(arguments, str):
            return files_in_patch(arguments)
        return super().edited_paths(arguments, cwd)

    def read_shell(self, payload: Payload, event: Event) -> None:
        # A command that outlasts its first wait is moved to the background, so only its result shows that it has ended.
        result = text(payload.get("tool_result"), "text_result_for_llm")
        unfinished = bool(result) and "completed with exit code" not in result
        event.in_background = unfinished or text(payload["tool_input"], "mode") == "async"
        event.folder_unsure = "shellId" in payload["tool_input"]  # that shell stays where its last `cd` left it

    def shows_exit_zero(self, payload: Payload) -> bool:
        return bool(_EXITED_ZERO.search(text(payload.get("tool_result"), "text_result_for_llm")))

    def render(self, event_name: str, reply: Reply) -> Payload:
        # Before a tool it reads the context where Claude Code does, and at other events from the top.
        answer = super().render(event_name, reply)
        if reply.to_agent:
            answer["additionalContext"] = reply.to_agent
        return answer
