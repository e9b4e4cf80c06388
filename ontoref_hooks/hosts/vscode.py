"""The agent in VS Code, from its documentation: it has not been run.

It reads the same files as Copilot CLI, and can hand its work to that. So this class knows the tools of both, and gives
replies that both understand.
"""

from collections.abc import Mapping
from typing import Any

from .base import NAME
from .copilot import Copilot
from .dialect import Payload, events_except, items, names, text
from .events import Event, Reply


class VSCode(Copilot):
    name = "vscode"
    title = "VS Code"
    events = events_except("PostToolUseFailure", "PostCompact", "SessionEnd")
    reaches_agent = ("session-start", "before-tool", "after-tool")
    can_halt_at = ("before-tool", "stop")
    shells = (*Copilot.shells, "run_in_terminal")
    editors = Copilot.editors + names(
        "apply_patch create_file edit_notebook_file insert_edit_into_file multi_replace_string_in_file "
        "replace_string_in_file"
    )
    harmless = Copilot.harmless + names(
        "fetch_webpage file_search get_changed_files get_errors get_terminal_output grep_search list_dir "
        "manage_todo_list read_file runSubagent semantic_search view_image"
    )
    stoppers = (*Copilot.stoppers, "kill_terminal")
    path_keys = (*Copilot.path_keys, "filePath")

    shell_variables = ()
    next_step = "Open this folder in VS Code, trust it, and check that agent hooks are enabled."
    project_file = f".github/hooks/{NAME}-vscode.json"
    user_file = f"hooks/{NAME}-vscode.json"
    home_variable = ""
    borrows = ("copilot", "claude")

    def is_sender_of(self, payload: Payload, environment: Mapping[str, str]) -> bool:
        return "timestamp" in payload and "permission_mode" not in payload and "COPILOT_CLI" not in environment

    def normalised(self, payload: Payload) -> Payload:
        """Return the payload with the usual names, since the documentation has spelt two keys in both ways."""
        return {"hook_event_name": payload.get("hookEventName"), "session_id": payload.get("sessionId")} | payload

    def edited_paths(self, arguments: Any, cwd: str) -> list[str]:
        several = (text(replacement, "filePath") for replacement in items(arguments, "replacements"))
        return [*super().edited_paths(arguments, cwd), *several]

    def read_shell(self, payload: Payload, event: Event) -> None:
        super().read_shell(payload, event)
        event.in_background |= payload["tool_input"].get("isBackground") is True
        event.folder_unsure = True  # its terminal stays where the last `cd` left it

    def matcher(self) -> str:
        return ""  # it ignores matchers

    def render(self, event_name: str, reply: Reply) -> Payload:
        answer = super().render(event_name, reply)
        if reply.decision == "block":
            answer["hookSpecificOutput"] = {"hookEventName": event_name, "decision": "block", "reason": reply.reason}
        return answer
