"""Qwen Code."""

import re

from .base import NAME, Host
from .dialect import EVENTS, Payload, items, names, text
from .events import Event

# The lines that Qwen adds after a command's output.
_EXITED_ZERO = re.compile(r"\nExit Code: 0\nSignal: \(none\)\nProcess Group PGID: .*\s*\Z")


class Qwen(Host):
    name = "qwen"
    title = "Qwen Code"
    events = EVENTS
    reaches_agent = ("session-start", "prompt", "after-tool")
    shells = names("run_shell_command monitor")
    editors = names("write_file edit notebook_edit")
    harmless = names(
        "agent ask_user_question enter_plan_mode exit_plan_mode glob grep_search list_agents list_directory lsp "
        "read_file read_mcp_resource send_message skill task_create task_list task_update todo_write tool_search "
        "web_fetch web_search workflow"
    )
    stoppers = names("task_stop cron_delete")
    other_writers = ("mcp__.*",)
    path_keys = ("file_path", "notebook_path")
    folder_key = "directory"

    shell_variables = ("QWEN_CODE",)
    next_step = "Start `qwen` in the repository's root, not in a sub-folder."
    project_file = ".qwen/settings.json"
    user_file = "settings.json"
    home = "~/.qwen"
    home_variable = "QWEN_HOME"
    allows_comments = True
    label = {"name": NAME}
    off_switch = "disableAllHooks"

    def is_from_person(self, prompt: str) -> bool:
        """Tell whether a person wrote the prompt. An empty prompt follows each tool.

        `submitted_prompt` cannot tell, because a person's prompt lacks it too in Vim mode.
        """
        return bool(prompt.strip()) and super().is_from_person(prompt)

    def read_shell(self, payload: Payload, event: Event) -> None:
        event.in_background = event.tool_name == "monitor" or payload["tool_input"].get("is_background") is True

    def shows_exit_zero(self, payload: Payload) -> bool:
        # The result of a command that was cancelled or timed out starts with a sentence, and ends with its output.
        content = text(payload.get("tool_response"), "llmContent")
        return content.startswith("Command: ") and bool(_EXITED_ZERO.search(content))

    def read_tasks(self, payload: Payload, event: Event) -> None:
        event.subagents_running = any(text(task, "status") == "running" for task in items(payload, "background_tasks"))
