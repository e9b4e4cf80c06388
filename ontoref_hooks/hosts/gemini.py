"""Gemini CLI."""

import os
from collections.abc import Mapping
from typing import Any

from ..base.errors import Problem
from ..base.notices import MOST, cut
from ..repo.git import Git
from .base import NAME, Host, Settings
from .dialect import Payload, items, names, resolved, text
from .events import Event, Reply
from .usage.gemini import READER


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
    reaches_agent = ("session-start", "prompt", "after-tool")
    halts = ("before-tool", "stop")
    can_ask = False
    usage = READER
    shells = ("run_shell_command",)
    editors = names("replace write_file")
    harmless = names(
        "activate_skill ask_user enter_plan_mode exit_plan_mode glob google_web_search grep_search invoke_agent "
        "list_background_processes list_directory read_background_output read_file read_many_files update_topic "
        "web_fetch write_todos"
    )
    other_writers = ("mcp_.*",)
    folder_key = "dir_path"
    closing_message_key = "prompt_response"

    marks = ("GEMINI_CLI",)
    next_step = "Start `gemini` in the repository's root, not in a sub-folder, and trust the folder."
    project_file = ".gemini/settings.json"
    user_file = ".gemini/settings.json"
    home = "~"
    home_variable = "GEMINI_CLI_HOME"
    allows_comments = True
    second = 1000
    label = {"name": NAME}
    switch = "hooksConfig"

    def is_from_person(self, prompt: str) -> bool:
        return bool(prompt.strip())  # an empty one can follow a block

    def edited(self, arguments: Any, cwd: str) -> list[str]:
        """Gemini corrects a path that names no file: it drops an `@`, and `replace` takes the end of a longer path."""
        path = text(arguments, "file_path")
        if path.startswith("@") and not os.path.exists(resolved(cwd, path.partition("/")[0])):
            path = path[1:].lstrip("/")
        if text(arguments, "old_string") and not os.path.isabs(path) and not os.path.exists(resolved(cwd, path)):
            return _nearest_ending(path, cwd) or [path]
        return [path]

    def read_shell(self, payload: Payload, event: Event) -> None:
        moved = text(payload.get("tool_response"), "returnDisplay").startswith("Command moved to background")
        event.in_background = moved or payload["tool_input"].get("is_background") is True

    def render(self, event_name: str, reply: Reply) -> Payload:
        answer = super().render(event_name, Reply(to_user=reply.to_user, to_agent=reply.to_agent))
        if reply.decision == "halt":  # it keeps a tool from running by itself
            return {"continue": False, "stopReason": reply.reason} | answer
        if reply.decision == "allow":
            return answer
        if reply.to_user and reply.reason not in reply.to_user:  # a message is shown in place of the reason
            answer["systemMessage"] = f"{cut(reply.reason, MOST // 2)}\n\n{cut(reply.to_user, MOST // 2)}"
        return {"decision": "block" if reply.decision == "block" else "deny", "reason": reply.reason} | answer

    def turned_off_in(self, files: Mapping[str, Settings]) -> str:
        """The last word on `enabled` holds, but the lists of disabled hooks add up."""
        off = ""
        for file, settings in files.items():
            config = settings.get(self.switch)
            if NAME in items(config, "disabled"):
                return file
            if isinstance(config, dict) and isinstance(config.get("enabled"), bool):
                off = "" if config["enabled"] else file
        return off


def _nearest_ending(ending: str, folder: str) -> list[str]:
    """Gemini looks in the nearest folders only, so of several it may find just the shallowest."""
    try:
        paths = Git(folder).paths()
    except Problem:  # it is no repository
        return []
    found = [path for path in paths if path.endswith(ending) and os.path.basename(path) == os.path.basename(ending)]
    return sorted(found, key=lambda path: path.count("/"))[:1]
