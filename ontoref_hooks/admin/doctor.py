"""`doctor`: whether the gate would work here, and the command that mends each thing that is wrong."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from .. import clock, hosts, process
from ..errors import Problem
from ..hook.dispatch import DOCTOR_SESSION
from ..notices import listing
from ..payment import costs
from ..terms.scope import Paths
from ..terms.trust import Trust
from ..turn.books import paused_until
from . import approval, git_hook, installation

if TYPE_CHECKING:
    from ..hosts.base import Host
    from ..terms.model import Contract
    from .workspace import Workspace


class Diagnosis(NamedTuple):
    level: Literal["ok", "warning", "error"]  # an error means that the gate would not work
    text: str
    remedy: str = ""


def examine(space: Workspace) -> Iterator[Diagnosis]:
    if not space.worktree.has_terms:
        yield Diagnosis("error", "This repository has no terms.", "ontoref-hook init")
        return
    found = [diagnosis for name in hosts.NAMES for diagnosis in _host(space, hosts.named(name))]
    yield from found
    if not any(diagnosis.level != "warning" for diagnosis in found):
        yield Diagnosis("error", "The hook is not installed for any host.", "ontoref-hook install")
    yield from _terms(space)
    contracts = [c for s in space.standings("sow") if s.state in ("in-force", "unknown") for c in s.order.contracts]
    if not space.terms.settings.planner:
        yield from _contracts(space, contracts)
        yield from _prices(space, contracts)


def _host(space: Workspace, host: Host) -> Iterator[Diagnosis]:
    root = space.worktree.root
    scopes = {host.settings_file(scope, root): scope for scope in ("project", "user", "local")}
    settings: dict[str, dict[str, Any]] = {}
    for file in scopes:
        try:
            settings[file] = installation.read(file)
        except Problem as problem:
            yield Diagnosis("warning", f"{problem.what}.", f"mend it, then: ontoref-hook install --host {host.name}")
    ours = {file: found for file, read in settings.items() if (found := installation.commands(read))}
    as_plugin = not ours and any(map(host.has_plugin, settings.values()))
    if not ours and not as_plugin:
        return
    for file in (file for file, read in settings.items() if host.hooks_are_off(read)):
        yield Diagnosis("error", f"{file} turns all hooks off.", f"remove that setting from {file}")
    if as_plugin:
        yield Diagnosis("ok", f"{host.title} has the plugin enabled.")
    for file, commands in ours.items():
        again = f"ontoref-hook install --host {host.name} --scope {scopes[file]}"
        if missing := [name for name in host.events if name not in commands]:
            yield Diagnosis("error", f"{file} lacks the hook for {listing(missing)}.", again)
        elif not _answers(space, host, commands):
            yield Diagnosis(
                "error", f"The command in {file} did not reach ontoref-hook.", f"{again}  (or put ontoref-hook on PATH)"
            )
        else:
            yield Diagnosis("ok", f"{host.title}: the command in {file} answered an event.")
    if len({json.dumps(commands) for commands in ours.values()}) > 1:
        twice = f"ontoref-hook uninstall --host {host.name} --scope {scopes[list(ours)[-1]]}"
        yield Diagnosis("warning", f"{host.title} runs the hook twice, from {listing(list(ours))}.", twice)
    if not space.store.get("heard", host.name):
        yield Diagnosis("warning", f"No event has come from {host.title} since the hook was installed.", host.next_step)
    if ours and host.settings_file("user", root) not in ours:
        for other in space.git.worktrees():
            if os.path.isdir(f"{other}/.ontoref") and not _is_installed_in(host, other):
                yield Diagnosis(
                    "warning",
                    f"The worktree {other} lacks the settings.",
                    f"cd {shlex.quote(other)} && ontoref-hook install --host {host.name}",
                )


def _is_installed_in(host: Host, root: str) -> bool:
    try:
        return any(installation.installed(installation.read(host.settings_file(s, root))) for s in ("local", "project"))
    except Problem:
        return False


def _answers(space: Workspace, host: Host, commands: dict[str, str]) -> bool:
    name = next(name for name, kind in host.events.items() if kind == "stop")
    event = json.dumps({"hook_event_name": name, "session_id": DOCTOR_SESSION, "cwd": space.worktree.root}).encode()
    argv = ["/bin/sh", "-c", commands[name]]
    done = process.run(argv, space.worktree.root, process.environment(), clock.Deadline(20), event)
    return done.status == 0 and done.out.startswith(b'{"systemMessage":"ontoref-hooks ')


def _terms(space: Workspace) -> Iterator[Diagnosis]:
    for fault in space.terms.faults:
        yield Diagnosis("error", f"{fault.path}: {fault.cause}", "mend it, then: ontoref-hook sow check")
    if not Trust(space.store).given:
        yield Diagnosis("error", "The repository is not trusted.", "ontoref-hook trust")
    elif new := approval.new_commands(space, drafts=False):
        yield Diagnosis(
            "error", f"Not trusted yet: {listing([command.holder for command in new])}.", "ontoref-hook trust"
        )
    elif not space.terms.faults:
        yield Diagnosis("ok", "The terms are valid and trusted.")
    if until := paused_until(space.store):
        yield Diagnosis("warning", f"The gate is paused until {clock.moment(until)}.", "ontoref-hook resume")


def _contracts(space: Workspace, contracts: list[Contract]) -> Iterator[Diagnosis]:
    planner, tree = space.planner(on_purpose=True), Paths(space.git.paths())
    for contract in contracts:
        edit = f"edit {contract.source}"
        search = planner.search_path(contract.dir)
        lacking = [p for p in contract.programs if "/" not in p and "$" not in p and not process.which(p, search)]
        lacking += (path for path in contract.scripts if not os.path.exists(space.worktree.path(path)))
        if lacking:
            remedy = f"install it, add its folder to `path` in .ontoref/hooks.toml, or {edit}"
            yield Diagnosis("warning", f"{contract.name} needs {listing(lacking)}, which is not there.", remedy)
        if not tree.in_scope(contract):
            yield Diagnosis("warning", f"The scope of {contract.name} matches no file.", edit)


def _prices(space: Workspace, contracts: list[Contract]) -> Iterator[Diagnosis]:
    settings = space.terms.settings
    if any(contract.pay_at == "Commit" for contract in contracts) and not git_hook.pays(space):
        yield Diagnosis(
            "warning", "Nothing here pays the contracts at Commit, unless CI does.", "ontoref-hook install --host git"
        )
    each_turn = {
        contract.name: (contract, costs.of(space.store, contract))
        for contract in contracts
        if contract.pay_at == "Turn"
    }
    if not each_turn:
        yield Diagnosis(
            "warning", 'No contract in force has pay_at = "Turn", so no turn is checked.', "ontoref-hook sow list"
        )
        return
    estimates = {name: cost.estimate(contract) for name, (contract, cost) in each_turn.items()}
    for name, (contract, cost) in each_turn.items():
        if cost.bars(settings.budget) or (estimates[name] or 0) > settings.budget:
            why = "rewrites files" if cost.retired == "rewrites" else "does not fit the budget"
            yield Diagnosis(
                "warning",
                f"{name} {why}, so the hook does not start it.",
                f'set pay_at = "Commit" in {contract.source}',
            )
    if untimed := [name for name, estimate in estimates.items() if estimate is None]:
        yield Diagnosis("warning", f"Not timed yet: {listing(untimed)}.", "ontoref-hook pay --at Turn --all")
    total = costs.wall_clock([estimate or 0 for estimate in estimates.values()], settings.places)
    text = f"The Turn contracts together take about {clock.span(total)} of the budget of {clock.span(settings.budget)}."
    if total > settings.budget:
        yield Diagnosis("warning", text, "ontoref-hook report  (it says which to move to Commit)")
    elif not untimed:
        yield Diagnosis("ok", text)
