"""Cursor, from its documentation: it has not been run."""

from collections.abc import Mapping

from .base import Host, HostSettings
from .dialect import Payload, items, names, text
from .events import EventKind, Reply


class Cursor(Host):
    name = "cursor"
    title = "Cursor"
    events = {
        "sessionStart": "session-start",
        "beforeSubmitPrompt": "prompt",
        "preToolUse": "before-tool",
        "postToolUse": "after-tool",
        "postToolUseFailure": "after-tool",
        "stop": "stop",
        "sessionEnd": "session-end",
    }
    reaches_agent = ("session-start", "after-tool")
    can_ask = False  # it accepts "ask", and runs the tool anyway
    shells = ("Shell",)
    editors = names("Write Delete")
    harmless = names("Glob Grep Read Task WebFetch WebSearch")
    other_writers = ("MCP:.*",)
    path_keys = ("file_path", "path")
    folder_key = "working_directory"
    prompt_id_key = "generation_id"

    shell_variables = ("CURSOR_AGENT",)
    next_step = "Open this folder in Cursor, and trust it."
    project_file = ".cursor/hooks.json"
    user_file = "hooks.json"
    home = "~/.cursor"
    borrows = ("claude",)
    blank = {"version": 1, "hooks": {}}
    allows_comments = True
    groups_handlers = deduplicates_commands = False

    def is_sender_of(self, payload: Payload, environment: Mapping[str, str]) -> bool:
        return "cursor_version" in payload

    def normalised(self, payload: Payload) -> Payload:
        if text(payload, "status") in ("aborted", "error"):  # This is no Stop: a block would restart the agent.
            return {}
        return payload | {
            "session_id": text(payload, "conversation_id") or text(payload, "session_id"),
            "cwd": text(payload, "cwd") or next(iter(items(payload, "workspace_roots")), ""),
        }

    def render(self, event_name: str, reply: Reply) -> Payload:
        answer = {"additional_context": reply.to_agent, "user_message": reply.to_user}
        decision = self.nearest_decision(reply.decision, self.events.get(event_name))
        if decision == "block":
            answer["followup_message"] = reply.reason
        elif decision == "deny":
            answer |= {"permission": "deny", "agent_message": reply.reason}
        return {key: value for key, value in answer.items() if value}

    def entry(self, kind: EventKind, command: str, matcher: str) -> HostSettings:
        entry = super().entry(kind, command, matcher)
        if kind == "stop":
            entry["loop_limit"] = None  # Cursor's limit on blocks counts a whole conversation, and ours each turn
        return entry
