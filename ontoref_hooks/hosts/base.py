"""A host: a dialect, and an installer that knows where its settings lie and what shape they have."""

import os
from collections.abc import Mapping
from typing import Any

from . import json_edit
from .dialect import Dialect
from .events import Kind

NAME = "ontoref-hooks"
WAIT = 600  # seconds: longer than the largest budget, so that it is never the host that ends a hook
Settings = dict[str, Any]


class Host(Dialect):
    title: str
    marks: tuple[str, ...] = ()  # variables that it sets in the agent's shell
    session_variable = ""  # the one there that holds the session's id
    next_step: str  # what the user is told to do after `install`

    project_file: str
    local_file = ""  # without one, `project_file` serves both scopes
    user_file: str  # within `home`
    home: str
    home_variable = ""  # which moves `home`
    worktrees_share_local = False  # whether a linked worktree gets the main one's local file beside its own
    borrows: tuple[str, ...] = ()  # the hosts whose settings it runs too, the closest to its own first

    blank: Settings = {}  # the least that a file must hold
    allows_comments = False
    grouped = True  # whether handlers stand in groups, under their matcher
    runs_equal_once = True  # of two equal commands in two files
    second = 1  # in the unit of its timeouts
    label: Settings = {}  # a handler's keys that have the host show our name in place of the command
    other_writers: tuple[str, ...] = ()  # patterns for the unknown tools that are worth a hook
    switch = ""  # the setting that turns hooks off

    def home_folder(self) -> str:
        return os.environ.get(self.home_variable) or os.path.expanduser(self.home)

    def settings_file(self, scope: str, root: str) -> str:
        if scope == "user":
            return f"{self.home_folder()}/{self.user_file}"
        return f"{root}/{(scope == 'local' and self.local_file) or self.project_file}"

    def folder(self, root: str) -> str:
        """Its own in a worktree. Without that it reads only the user's settings there, or those it shares."""
        return os.path.dirname(f"{root}/{self.project_file}")

    def matcher(self) -> str:
        """For the tools that may write. An empty one takes every tool."""
        return "|".join([*self.shells, *self.editors, *self.other_writers])

    def entry(self, kind: Kind, command: str, matcher: str) -> Settings:
        """Ours, in one event's list. It is always a command: some hosts drop a file that has another type."""
        handler = {"type": "command", "command": command, "timeout": WAIT * self.second, **self.label}
        return ({"matcher": matcher} if matcher else {}) | ({"hooks": [handler]} if self.grouped else handler)

    def json_in(self, text: str) -> str:
        """The strict JSON that a settings file holds."""
        return json_edit.without_comments(text) if self.allows_comments else text

    def rewritten(self, text: str, settings: Settings) -> str:
        return json_edit.edited(text, settings)

    def turned_off_in(self, files: Mapping[str, Settings]) -> str:
        """The file that keeps our hook from running, if one does. A later file overrules an earlier."""
        said = [file for file, settings in files.items() if isinstance(settings.get(self.switch), bool)]
        return said[-1] if said and files[said[-1]][self.switch] else ""

    def refused_keys(self, settings: Settings) -> list[str]:
        """Those for which the host ignores the whole file."""
        return []

    def plugins(self, settings: Settings) -> dict[str, bool]:
        """Our plugin under each name that these settings give it, and whether it is enabled."""
        return {}

    def plugin_program(self, name: str) -> str:
        """The executable in the host's copy of that plugin; empty if there is none."""
        return ""
