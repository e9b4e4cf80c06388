"""How a host is wired to the hook in one worktree, by all the settings files that it reads there."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...base.errors import Problem
from ...base.notices import listing
from ...hosts.base import Host
from ...repo.worktree import Worktree
from . import installation


class Source(NamedTuple):
    file: str
    scope: str
    elsewhere: str  # the worktree that holds it, if that is another
    settings: dict[str, Any]

    @property
    def groups(self) -> dict[str, list[Any]]:
        return installation.installed(self.settings)

    @property
    def calls_by_name(self) -> bool:
        commands = (installation.shell_command(handler) for event in self.groups for handler in self.handlers(event))
        return any(command.startswith(f"{installation.COMMAND} ") for command in commands)

    def handlers(self, event: str) -> list[dict[str, Any]]:
        return [h for group in self.groups.get(event, ()) for h in group["hooks"] if installation.is_ours(h)]


class Wiring:
    def __init__(self, host: Host, worktree: Worktree | None) -> None:
        self.host = host
        self.sources: list[Source] = []  # a later one overrules an earlier
        self.unreadable: list[Problem] = []
        for file, (scope, elsewhere) in _files(host, worktree).items():
            try:
                source = Source(file, scope, elsewhere, installation.read(file))
            except Problem as problem:
                self.unreadable.append(problem)
                continue
            # Where one file serves both scopes, the command in it tells which was asked for.
            is_shared = scope == "local" and not host.local_settings_name and source.calls_by_name
            self.sources.append(source._replace(scope="project") if is_shared else source)
        self.ours = [source for source in self.sources if source.groups]

    @property
    def plugin(self) -> str:
        """The name under which our plugin is enabled, if it is."""
        states = {name: on for source in self.sources for name, on in self.host.plugins(source.settings).items()}
        return next((name for name, on in states.items() if on), "")

    def obstacles(self) -> Iterator[Problem]:
        """What keeps the host from running the hook at all."""
        switches = [(s.file, on) for s in self.sources if (on := self.host.hooks_are_on(s.settings)) is not None]
        if switches and not switches[-1][1]:
            file = switches[-1][0]
            yield Problem(f"{file} turns the hook off", f"Change `{self.host.switch}` there.")
        for source in self.ours:
            if keys := self.host.refused_keys(source.settings):
                yield Problem(f"{self.host.title} ignores all of {source.file}", f"Remove its key {listing(keys)}.")

    def doubled(self) -> Problem | None:
        """A host runs equal commands once, but a shared scope's command differs from a private one's."""
        runs = {installation.shell_command(h) for source in self.ours for h in source.handlers(self.host.event("stop"))}
        if len(runs) < 2 or len(self.ours) < 2:
            return None
        spare = next((source for source in self.ours[::-1] if not source.calls_by_name), self.ours[-1])
        return Problem(
            f"{self.host.title} runs the hook twice, from {listing([source.file for source in self.ours])}",
            f"Run `{self.mend('uninstall', spare)}`.",
        )

    def mend(self, verb: str, source: Source) -> str:
        """The command that installs in that file, or uninstalls from it."""
        command = f"{installation.COMMAND} {verb} --host {self.host.name} --scope {source.scope}"
        return f"cd {shlex.quote(source.elsewhere)} && {command}" if source.elsewhere else command


def _files(host: Host, worktree: Worktree | None) -> dict[str, tuple[str, str]]:
    """Each file, with its scope and any other worktree that holds it."""
    found = {host.settings_file("user", ""): ("user", "")}
    if worktree:
        main, git_folder = os.path.split(worktree.common)
        if host.local_settings_name:
            found.setdefault(host.settings_file("project", worktree.root), ("project", ""))
        if host.worktrees_share_local and git_folder == ".git" and main != worktree.root:
            found.setdefault(host.settings_file("local", main), ("local", main))
        found.setdefault(host.settings_file("local", worktree.root), ("local", ""))
    return found
