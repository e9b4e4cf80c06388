"""The part of `doctor` that follows an event from a host's settings to the hook."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ... import hosts
from ...base import clock
from ...base.notices import listing
from ...hook.dispatch import DOCTOR_SESSION
from ...hosts import settings, stand_in, wiring
from ...hosts.base import Host
from ...hosts.events import Event, Kind
from ...hosts.wiring import Source, Wiring
from ...repo import worktree
from ...state import tables
from ...system import process
from ...workspace import Workspace
from ..install import exclusion

_VITAL: tuple[Kind, ...] = ("before-tool", "stop")  # without either, no turn is judged
_PATIENCE = 20.0


class Diagnosis(Struct):
    level: Literal["ok", "hint", "warning", "error"]  # an error means that the gate would not work
    text: str
    remedy: str = ""


def examine(space: Workspace) -> Iterator[Diagnosis]:
    wirings = [wiring.read(host, space.worktree) for host in hosts.ALL]
    for problem in (problem for wired in wirings for problem in wired.unreadable):
        yield Diagnosis("warning", f"{problem.what}.", "mend it, if the hook is to be installed there")
    if not (in_use := [wired for wired in wirings if wired.ours or wired.plugin]):
        yield _not_installed(space)
    for wired in in_use:
        host = wired.host
        yield from (Diagnosis("error", f"{problem.what}.", problem.hint) for problem in wired.obstacles())
        yield from _settings(space, wired) if wired.ours else [_plugin(space, wired)]
        if space.terms.settings.spend.limited and (gap := wiring.unmetered(host, space.worktree)):
            yield Diagnosis("warning", f"{gap.what}.", gap.hint)
        if not space.store.get(tables.HEARD, host.name):
            yield Diagnosis(
                "warning", f"No event has come from {host.title} since the hook was installed.", host.next_step
            )
        if wired.ours and not wired.plugin:
            yield from _worktrees(space, host)


def _not_installed(space: Workspace) -> Diagnosis:
    for root in space.git.worktrees():
        for host in (host for host in hosts.ALL if _has_settings(host, root)):
            text = f"The hook is not installed: this worktree lacks the settings that {root} has."
            return Diagnosis("error", text, f"ontoref-hook install --host {host.name}")
    return Diagnosis("error", "The hook is not installed for any host.", "ontoref-hook install")


def _settings(space: Workspace, wired: Wiring) -> Iterator[Diagnosis]:
    host, last = wired.host, wired.ours[-1]
    if missing := [event for event in host.events if not wired.handlers(event)]:
        vital = any(host.events[event] in _VITAL for event in missing)
        text = f"{last.file} lacks the hook for {listing(missing, len(missing))}."
        yield Diagnosis("error" if vital else "warning", text, wired.mend("install", last))
    reached = {
        source.file: all(_answers(space, host, command) for command in {each.command for each in source.handlers})
        for source in wired.ours
    }
    for source in wired.ours:
        again = wired.mend("install", source)
        if reached[source.file]:
            yield Diagnosis("ok", f"{host.title}: the command in {source.file} answered an event.")
        else:
            text = f"The command in {source.file} did not reach ontoref-hook."
            remedy = f"put ontoref-hook on PATH, or: {again}" if source.calls_by_name else again
            yield Diagnosis("warning" if any(reached.values()) else "error", text, remedy)
        flaws = _flaws(host, source, space.terms.settings.budget)
        yield from (Diagnosis("warning", f"{source.file} {flaw}.", again) for flaw in flaws)
    if twice := wired.doubled():
        yield Diagnosis("warning", f"{twice.what}.", twice.hint)


def _flaws(host: Host, source: Source, budget: float) -> Iterator[str]:
    """Where the entries differ from what `install` writes."""
    vital = [handler for handler in source.handlers if host.events.get(handler.event) in _VITAL]
    before_tools = [handler for handler in vital if handler.event == host.event("before-tool")]
    unseen = [tool for tool in (*host.shells, *host.editors) if not any(each.takes(tool) for each in before_tools)]
    if before_tools and unseen:
        yield f"does not run the hook for {listing(unseen)}"
    for handler in vital:
        if handler.timeout is not None and handler.timeout <= budget:
            yield f"cuts {handler.event} off after {clock.span(handler.timeout)}, which is within the budget"
        if not handler.waited_for:
            yield f"does not wait for the hook at {handler.event}"
    if source.scope == "local" and not source.calls_by_name and exclusion.may_be_committed(source.file):
        yield "holds a path of this machine, and could be committed"


def _plugin(space: Workspace, wired: Wiring) -> Diagnosis:
    host = wired.host
    if not (program := host.plugin_program(wired.plugin)):
        text = f"{host.title} has the plugin enabled, but its files were not found, so it was not tried."
        return Diagnosis("warning", text, f"{host.name} plugin install {wired.plugin}")
    if not _answers(space, host, shlex.quote(program)):
        return Diagnosis("error", "The plugin did not reach ontoref-hook.", "ontoref-hook install")
    return Diagnosis("ok", f"{host.title}: the plugin answered an event.")


def _answers(space: Workspace, host: Host, command: str) -> bool:
    root = space.worktree.root
    payload = stand_in.payload(host, Event(kind="stop", host=host.name, session=DOCTOR_SESSION, cwd=root))
    env = process.environment() | stand_in.environment(root)
    done = process.run(["/bin/sh", "-c", command], root, env, clock.Deadline(_PATIENCE), json.dumps(payload).encode())
    return done.status == 0 and bool(re.match(rb'\{"\w+": ?"ontoref-hooks \d', done.out))


def _worktrees(space: Workspace, host: Host) -> Iterator[Diagnosis]:
    for root in space.git.worktrees():
        if os.path.isdir(f"{root}/{worktree.TERMS}") and not _has_settings(host, root):
            text = f"The worktree {root} lacks the settings for {host.title}."
            if host.worktrees_share_local:
                text += " In a terminal it reads the main worktree's too; elsewhere it may not."
            yield Diagnosis("warning", text, f"cd {shlex.quote(root)} && ontoref-hook install --host {host.name}")


def _has_settings(host: Host, root: str) -> bool:
    """Whether the files that `install` writes there hold the hook."""
    own = {host.settings_file(scope, root) for scope in settings.SCOPES}
    return any(source.file in own for source in wiring.read(host, worktree.at(root)).ours)
