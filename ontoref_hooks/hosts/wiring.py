"""How a host is wired to the hook in one worktree, by all the settings files that it reads there."""

import os
import shlex
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ..base.errors import Problem
from ..base.notices import listing
from ..repo import worktree
from ..repo.worktree import Worktree
from . import ALL, named, settings
from .base import Host, HostSettings
from .settings import PROGRAM, Handler


class SettingsFile(Struct, kw_only=True):
    """One file that a host reads, with those of its handlers that are ours."""

    file: str
    scope: str
    elsewhere: str  # the worktree in which `install` writes it, if that is another
    settings: HostSettings
    handlers: list[Handler]

    @property
    def calls_by_name(self) -> bool:
        return any(handler.command.startswith(f"{PROGRAM} ") for handler in self.handlers)


class Wiring(Struct, kw_only=True):
    """All the settings files that one host reads in a worktree."""

    host: Host
    sources: list[SettingsFile]  # a later one overrules an earlier
    unreadable: list[Problem]

    @property
    def ours(self) -> list[SettingsFile]:
        """The files that run our hook."""
        return [source for source in self.sources if source.handlers]

    def handlers(self, event: str) -> list[Handler]:
        return [handler for source in self.sources for handler in source.handlers if handler.event == event]

    @property
    def plugin(self) -> str:
        """The name under which our plugin is enabled, if it is."""
        states: dict[str, bool] = {}
        for source in self.sources:
            states |= self.host.plugins(source.settings)
        return next((name for name, on in states.items() if on), "")

    def obstacles(self) -> Iterator[Problem]:
        """Yield whatever keeps the host from running the hook at all."""
        if file := self.host.turned_off_in({source.file: source.settings for source in self.sources}):
            yield Problem(f"{file} turns the hook off", f"Change `{self.host.off_switch}` there.")
        for source in self.ours:
            if keys := self.host.refused_keys(source.settings):
                yield Problem(f"{self.host.title} ignores all of {source.file}", f"Remove its key {listing(keys)}.")

    def duplicate_problem(self) -> Problem | None:
        """Return the problem if two files each make the host run the hook."""
        commands = [handler.command for handler in self.handlers(self.host.event("stop"))]
        if self.host.deduplicates_commands:
            commands = list(set(commands))
        if len(commands) < 2 or len(self.ours) < 2:
            return None
        # A file that calls the hook by name may be shared with a team, so another is the better one to give up.
        personal = [source for source in self.ours if not source.calls_by_name]
        spare = (personal or self.ours)[-1]
        return Problem(
            f"{self.host.title} runs the hook twice, from {listing([source.file for source in self.ours])}",
            f"Run `{self.command_for('uninstall', spare)}`.",
        )

    def command_for(self, verb: str, source: SettingsFile) -> str:
        """Return the command that would "install" in that file, or "uninstall" from it."""
        command = f"{PROGRAM} {verb} --host {self.host.name} --scope {source.scope}"
        if source.elsewhere:
            return f"cd {shlex.quote(source.elsewhere)} && {command}"
        return command


def read(host: Host, tree: Worktree | None) -> Wiring:
    """Read the files that the host reads in a worktree. With no worktree, read only the user's own."""
    wiring = Wiring(host=host, sources=[], unreadable=[])
    for file, (scope, elsewhere) in _files(host, tree).items():
        try:
            found = settings.read(host, file)
        except Problem as problem:
            wiring.unreadable.append(problem)
            continue
        handlers = settings.handlers(host, found)
        source = SettingsFile(file=file, scope=scope, elsewhere=elsewhere, settings=found, handlers=handlers)
        if scope == "local" and not host.local_file and source.calls_by_name:  # one file serves both scopes
            source.scope = "project"
        wiring.sources.append(source)
    return wiring


def _files(host: Host, tree: Worktree | None) -> dict[str, tuple[str, str]]:
    """Return each file that the host reads, with its scope and the root of any other worktree that holds it."""
    found = {host.settings_file("user", ""): ("user", "")}
    if tree:
        if host.local_file:
            found.setdefault(host.settings_file("project", tree.root), ("project", ""))
        if host.worktrees_share_local and tree.main != tree.root:
            found.setdefault(host.settings_file("local", tree.main), ("local", tree.main))
        if os.path.isdir(host.folder(tree.root)):
            found.setdefault(host.settings_file("local", tree.root), ("local", ""))
    return found


def _first_working(names: Sequence[str], tree: Worktree | None) -> Wiring | None:
    """Return the wiring of the first of these hosts whose settings would run the hook."""
    for name in names:
        wiring = read(named(name), tree)
        if wiring.ours and not any(wiring.obstacles()):
            return wiring
    return None


def sender(name: str, payload: object) -> Host | None:
    """Return the host that sent an event through the settings of the host `name`. Some hosts run another's hooks.

    Return None if the event also arrives through settings closer to its sender's own, so that it is handled once.
    """
    if not isinstance(payload, dict):
        return named(name)
    borrower = next((host for host in ALL if name in host.borrows and host.is_sender_of(payload, os.environ)), None)
    if borrower is None:
        return named(name)
    event = borrower.parse(payload)
    position = borrower.borrows.index(name)
    closer_hosts = (borrower.name, *borrower.borrows[:position])
    if event and _first_working(closer_hosts, worktree.holding(event.cwd)):
        return None
    return borrower


def metering_problem(host: Host, tree: Worktree) -> Problem | None:
    """Return the problem if some tools' calls do not reach the hook, so that a limit on spend cannot stop them."""
    wiring = _first_working((host.name, *host.borrows), tree) or read(host, tree)
    before_tool = wiring.handlers(wiring.host.event("before-tool"))
    if not host.matcher() or any(handler.takes_every_tool for handler in before_tool):
        return None
    what = f"A limit on spend is set, but {host.title} does not send every tool call to the hook"
    if wiring.ours:
        return Problem(what, f"Run `{wiring.command_for('install', wiring.ours[-1])}` again, and start a new session.")
    return Problem(what, f"Run `{PROGRAM} install --host {host.name}` beside the plugin, and start a new session.")
