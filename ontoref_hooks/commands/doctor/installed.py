"""The part of `doctor` that follows an event from a host's settings to the hook."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ... import hosts
from ...base import clock
from ...base.notices import listing
from ...hook.dispatch import DOCTOR_SESSION
from ...hosts.base import Host
from ...hosts.events import Kind
from ...repo import worktree
from ...state import shelves
from ...system import process
from ..install import installation
from ..install.wiring import Source, Wiring
from ..workspace import Workspace

_VITAL: tuple[Kind, ...] = ("before-tool", "stop")  # without either, no turn is judged
_PATIENCE = 20.0


class Diagnosis(NamedTuple):
    level: Literal["ok", "warning", "error"]  # an error means that the gate would not work
    text: str
    remedy: str = ""


def examine(space: Workspace) -> Iterator[Diagnosis]:
    wirings = [Wiring(hosts.named(name), space.worktree) for name in hosts.NAMES]
    for problem in (problem for wiring in wirings for problem in wiring.unreadable):
        yield Diagnosis("warning", f"{problem.what}.", "mend it, if the hook is to be installed there")
    if not (wired := [wiring for wiring in wirings if wiring.ours or wiring.plugin]):
        yield _not_installed(space)
    for wiring in wired:
        yield from (Diagnosis("error", f"{problem.what}.", problem.hint) for problem in wiring.obstacles())
        yield from _settings(space, wiring) if wiring.ours else [_plugin(space, wiring)]
        if not space.store.get(shelves.HEARD, wiring.host.name):
            text = f"No event has come from {wiring.host.title} since the hook was installed."
            yield Diagnosis("warning", text, wiring.host.next_step)
        if wiring.ours and not wiring.plugin:
            yield from _worktrees(space, wiring.host)


def _not_installed(space: Workspace) -> Diagnosis:
    for root in space.git.worktrees():
        for name in (name for name in hosts.NAMES if _has_settings(hosts.named(name), root)):
            text = f"The hook is not installed: this worktree lacks the settings that {root} has."
            return Diagnosis("error", text, f"ontoref-hook install --host {name}")
    return Diagnosis("error", "The hook is not installed for any host.", "ontoref-hook install")


def _settings(space: Workspace, wiring: Wiring) -> Iterator[Diagnosis]:
    host, last = wiring.host, wiring.ours[-1]
    if missing := [name for name in host.events if not any(name in source.groups for source in wiring.ours)]:
        vital = any(host.events[name] in _VITAL for name in missing)
        text = f"{last.file} lacks the hook for {listing(missing, len(missing))}."
        yield Diagnosis("error" if vital else "warning", text, wiring.mend("install", last))
    reached = {source.file: _all_answer(space, host, source) for source in wiring.ours}
    for source in wiring.ours:
        again = wiring.mend("install", source)
        if reached[source.file]:
            yield Diagnosis("ok", f"{host.title}: the command in {source.file} answered an event.")
        else:
            text = f"The command in {source.file} did not reach ontoref-hook."
            remedy = f"put ontoref-hook on PATH, or: {again}" if source.calls_by_name else again
            yield Diagnosis("warning" if any(reached.values()) else "error", text, remedy)
        yield from (Diagnosis("warning", f"{source.file} {flaw}.", again) for flaw in _flaws(space, host, source))
    if twice := wiring.doubled():
        yield Diagnosis("warning", f"{twice.what}.", twice.hint)


def _flaws(space: Workspace, host: Host, source: Source) -> Iterator[str]:
    """What an edit by hand has done to the entries that `install` wrote."""
    if matchers := [group.get("matcher") for group in source.groups.get(host.event("before-tool"), ())]:
        writers = (name for name, tool in host.tools.items() if tool != "harmless")
        if unseen := [name for name in writers if not any(_matches(matcher, name) for matcher in matchers)]:
            yield f"does not run the hook for {listing(unseen)}"
    for event in map(host.event, _VITAL):
        for handler in source.handlers(event):
            timeout = handler.get("timeout")
            if isinstance(timeout, int | float) and timeout / host.second <= space.terms.settings.budget:
                yield f"cuts {event} off after {clock.span(timeout / host.second)}, which is within the budget"
            if handler.get("async"):
                yield f"does not wait for the hook at {event}"


def _matches(matcher: object, tool: str) -> bool:
    try:
        return matcher in (None, "*") or bool(re.search(str(matcher), tool))
    except re.error:
        return False


def _plugin(space: Workspace, wiring: Wiring) -> Diagnosis:
    host = wiring.host
    if not (program := host.plugin_program(wiring.plugin)):
        text = f"{host.title} has the plugin enabled, but its files were not found, so it was not tried."
        return Diagnosis("warning", text, f"{host.name} plugin install {wiring.plugin}")
    if not _answers(space, host.event("stop"), shlex.quote(program)):
        return Diagnosis("error", "The plugin did not reach ontoref-hook.", "ontoref-hook install")
    return Diagnosis("ok", f"{host.title}: the plugin answered an event.")


def _all_answer(space: Workspace, host: Host, source: Source) -> bool:
    commands = {installation.shell_command(handler) for event in source.groups for handler in source.handlers(event)}
    return all(_answers(space, host.event("stop"), command) for command in commands)


def _answers(space: Workspace, event: str, command: str) -> bool:
    root = space.worktree.root
    payload = json.dumps({"hook_event_name": event, "session_id": DOCTOR_SESSION, "cwd": root}).encode()
    env = process.environment() | {hosts.PROJECT_VARIABLE: root}
    done = process.run(["/bin/sh", "-c", command], root, env, clock.Deadline(_PATIENCE), payload)
    return done.status == 0 and done.out.startswith(b'{"systemMessage":"ontoref-hooks ')


def _worktrees(space: Workspace, host: Host) -> Iterator[Diagnosis]:
    for root in space.git.worktrees():
        if os.path.isdir(f"{root}/{worktree.TERMS}") and not _has_settings(host, root):
            text = f"The worktree {root} lacks the settings for {host.title}."
            if host.worktrees_share_local:
                text += " In a terminal it reads the main worktree's too; elsewhere it may not."
            yield Diagnosis("warning", text, f"cd {shlex.quote(root)} && ontoref-hook install --host {host.name}")


def _has_settings(host: Host, root: str) -> bool:
    """Whether the worktree's own files, or the user's, hold the hook."""
    own = {host.settings_file(scope, root) for scope in installation.SCOPES}
    return any(source.file in own for source in Wiring(host, worktree.at(root)).ours)
