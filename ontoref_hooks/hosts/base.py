"""The base class of the hosts."""

import os
from collections.abc import Mapping
from typing import Any

from . import json_edit
from .dialect import Dialect
from .events import EventKind

NAME = "ontoref-hooks"
TIMEOUT = 600  # seconds: longer than the largest budget, so that it is never the host that ends a hook
HostSettings = dict[str, Any]


class Host(Dialect):
    """An agent client: its dialect, and where its settings files are and what shape they have."""

    title: str
    shell_variables: tuple[str, ...] = ()  # variables that it sets in the agent's shell
    session_variable = ""  # the variable in that shell that holds the session's id
    next_step: str  # what the user is told to do after `install`

    project_file: str
    local_file = ""  # without one, `project_file` serves both scopes
    user_file: str  # within `home`
    home: str  # the folder of the user's own settings
    home_variable = ""  # an environment variable that overrides `home`
    worktrees_share_local = False  # whether a linked worktree gets the main one's local file beside its own
    borrows: tuple[str, ...] = ()  # the hosts whose settings it runs too, the closest to its own first

    blank: HostSettings = {}  # what a settings file must hold even when it has no hooks
    allows_comments = False
    groups_handlers = True  # whether handlers stand in groups, under their matcher
    deduplicates_commands = True  # whether the same command in two files runs only once
    timeout_units_per_second = 1  # 1000 if a handler's `timeout` is in milliseconds
    label: HostSettings = {}  # a handler's keys that have the host show our name in place of the command
    other_writers: tuple[str, ...] = ()  # patterns for the names of further tools that may write, such as MCP tools
    off_switch = ""  # the setting that turns hooks off

    def home_folder(self) -> str:
        return os.environ.get(self.home_variable) or os.path.expanduser(self.home)

    def settings_file(self, scope: str, root: str) -> str:
        if scope == "user":
            return f"{self.home_folder()}/{self.user_file}"
        if scope == "local" and self.local_file:
            return f"{root}/{self.local_file}"
        return f"{root}/{self.project_file}"

    def folder(self, root: str) -> str:
        """Return the host's folder in a worktree. Without it, the host reads no settings of that worktree."""
        return os.path.dirname(f"{root}/{self.project_file}")

    def matcher(self) -> str:
        """Return a pattern for the tools that may write. An empty pattern matches every tool."""
        return "|".join([*self.shells, *self.editors, *self.other_writers])

    def entry(self, kind: EventKind, command: str, matcher: str) -> HostSettings:
        """Return our entry for one event's list. Its type is `command`, since some hosts drop a file with any other."""
        handler = {
            "type": "command",
            "command": command,
            "timeout": TIMEOUT * self.timeout_units_per_second,
            **self.label,
        }
        entry: HostSettings = {}
        if matcher:
            entry["matcher"] = matcher
        if self.groups_handlers:
            return entry | {"hooks": [handler]}
        return entry | handler

    def json_in(self, text: str) -> str:
        """Return the strict JSON that a settings file holds."""
        if self.allows_comments:
            return json_edit.without_comments(text)
        return text

    def text_with(self, text: str, settings: HostSettings, indent: str) -> str:
        """Return a settings file's text, changed so that it holds these settings."""
        return json_edit.edited(text, settings, indent)

    def turned_off_in(self, files: Mapping[str, HostSettings]) -> str:
        """Return the file that turns hooks off, or "" if none does. A later file overrules an earlier one."""
        for file, settings in reversed(list(files.items())):
            if settings.get(self.off_switch) is True:
                return file
            if settings.get(self.off_switch) is False:
                break
        return ""

    def refused_keys(self, settings: HostSettings) -> list[str]:
        """Return the keys that make the host ignore the whole file."""
        return []

    def plugins(self, settings: HostSettings) -> dict[str, bool]:
        """Return each name under which these settings list our plugin, and whether it is enabled."""
        return {}

    def plugin_program(self, name: str) -> str:
        """Return the executable in the host's copy of that plugin, or "" if there is none."""
        return ""
