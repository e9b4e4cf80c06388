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
from .base import Host, Settings
from .command import PROGRAM
from .settings import Handler


class SettingsFile(Struct, kw_only=True):
    file: str
    scope: str
    elsewhere: str  # the worktree in which `install` writes it, if that is another
    settings: Settings
    handlers: list[Handler]

    @property
    def calls_by_name(self) -> bool:
        return any(handler.command.startswith(f"{PROGRAM} ") for handler in self.handlers)


class Wiring(Struct, kw_only=True):
    host: Host
    sources: list[SettingsFile]  # a later one overrules an earlier
    unreadable: list[Problem]

    @property
    def ours(self) -> list[SettingsFile]:
        return [source for source in self.sources if source.handlers]

    def handlers(self, event: str) -> list[Handler]:
        return [handler for source in self.sources for handler in source.handlers if handler.event == event]

    @property
    def plugin(self) -> str:
        """The name under which our plugin is enabled, if it is."""
        states = {name: on for source in self.sources for name, on in self.host.plugins(source.settings).items()}
        return next((name for name, on in states.items() if on), "")

    def obstacles(self) -> Iterator[Problem]:
        """What keeps the host from running the hook at all."""
        if file := self.host.turned_off_in({source.file: source.settings for source in self.sources}):
            yield Problem(f"{file} turns the hook off", f"Change `{self.host.switch}` there.")
        for source in self.ours:
            if keys := self.host.refused_keys(source.settings):
                yield Problem(f"{self.host.title} ignores all of {source.file}", f"Remove its key {listing(keys)}.")

    def doubled(self) -> Problem | None:
        commands = [handler.command for handler in self.handlers(self.host.event("stop"))]
        if len(set(commands) if self.host.runs_equal_once else commands) < 2 or len(self.ours) < 2:
            return None
        spare = next((source for source in self.ours[::-1] if not source.calls_by_name), self.ours[-1])
        return Problem(
            f"{self.host.title} runs the hook twice, from {listing([source.file for source in self.ours])}",
            f"Run `{self.command_for('uninstall', spare)}`.",
        )

    def command_for(self, verb: str, source: SettingsFile) -> str:
        """The command that installs in that file, or uninstalls from it."""
        command = f"{PROGRAM} {verb} --host {self.host.name} --scope {source.scope}"
        return f"cd {shlex.quote(source.elsewhere)} && {command}" if source.elsewhere else command


def read(host: Host, place: Worktree | None) -> Wiring:
    wiring = Wiring(host=host, sources=[], unreadable=[])
    for file, (scope, elsewhere) in _files(host, place).items():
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


def _files(host: Host, place: Worktree | None) -> dict[str, tuple[str, str]]:
    """Each file, with its scope and any other worktree that holds it."""
    found = {host.settings_file("user", ""): ("user", "")}
    if place:
        if host.local_file:
            found.setdefault(host.settings_file("project", place.root), ("project", ""))
        if host.worktrees_share_local and place.main != place.root:
            found.setdefault(host.settings_file("local", place.main), ("local", place.main))
        if os.path.isdir(host.folder(place.root)):
            found.setdefault(host.settings_file("local", place.root), ("local", ""))
    return found


def _first_working(names: Sequence[str], place: Worktree | None) -> Wiring | None:
    wirings = (read(named(name), place) for name in names)
    return next((wiring for wiring in wirings if wiring.ours and not any(wiring.obstacles())), None)


def sender(name: str, payload: object) -> Host | None:
    """The host behind an event that came through the settings of the host `name`, which others may borrow.

    None if the same event also comes through settings that are closer to its sender's, so that it is handled once.
    """
    if not isinstance(payload, dict):
        return named(name)
    host = next((host for host in ALL if name in host.borrows and host.sent(payload, os.environ)), None)
    if host is None or not (event := host.parse(payload)):
        return host or named(name)
    closer = (host.name, *host.borrows[: host.borrows.index(name)])
    return None if _first_working(closer, worktree.holding(event.cwd)) else host


def unmetered(host: Host, place: Worktree) -> Problem | None:
    """What keeps the calls of some tools from the hook, and so from a limit on spend."""
    wiring = _first_working((host.name, *host.borrows), place) or read(host, place)
    if not host.matcher() or any(each.takes_every_tool for each in wiring.handlers(wiring.host.event("before-tool"))):
        return None
    what = f"A limit on spend is set, but {host.title} does not send every tool call to the hook"
    if wiring.ours:
        return Problem(what, f"Run `{wiring.command_for('install', wiring.ours[-1])}` again, and start a new session.")
    return Problem(what, f"Run `{PROGRAM} install --host {host.name}` beside the plugin, and start a new session.")
