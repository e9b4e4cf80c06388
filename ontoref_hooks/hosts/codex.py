"""Codex CLI."""

import re

from ..repo import worktree
from .base import Host, Settings
from .dialect import Payload, events_but, names, text
from .events import Event
from .usage.codex import READER


class Codex(Host):
    name = "codex"
    title = "Codex"
    events = events_but("PostToolUseFailure")
    halts = ("stop",)  # before a tool it fails the hook, and the tool runs, as it does when told to ask
    can_ask = False
    usage = READER
    shells = ("Bash",)
    editors = ("apply_patch",)
    harmless = names(
        "list_agent_models list_agents request_user_input resume_agent send_input spawn_agent tool_search update_plan "
        "view_image wait_agent"
    )
    stoppers = names("close_agent interrupt_agent")
    other_writers = ("mcp__.*",)
    path_keys = ()
    patch_key = "command"
    prompt_id_key = "turn_id"

    marks = ("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI")
    next_step = "Start `codex` here, and trust the project and its hooks: until then it skips them in silence."
    project_file = ".codex/hooks.json"
    user_file = "hooks.json"
    home = "~/.codex"
    home_variable = "CODEX_HOME"

    def usual(self, payload: Payload) -> Payload:
        """The name of a tool for subagents follows its namespace, with nothing in between."""
        return payload | {"tool_name": re.sub(r"^multi_agent_v\d+", "", text(payload, "tool_name"))}

    def read_shell(self, payload: Payload, event: Event) -> None:
        # Some versions leave the command's folder out of `cwd`, and what is typed into an open shell is no event.
        event.folder_unsure = event.may_stay_open = True

    def settings_file(self, scope: str, root: str) -> str:
        """In a linked worktree, Codex reads the main one's file, provided that `folder` exists in both."""
        place = worktree.at(root) if root else None
        return super().settings_file(scope, place.main if place else root)

    def refused_keys(self, settings: Settings) -> list[str]:
        return [key for key in settings if key not in ("description", "hooks")]
