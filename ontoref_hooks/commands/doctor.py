"""`doctor`: whether the gate would work here, and how to fix each thing that is wrong."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import click
from msgspec import Struct

from .. import hosts
from ..base import clock, codec
from ..base.notices import listing
from ..engine.pending import paused_until
from ..engine.planning import costs
from ..hook.dispatch import DOCTOR_SESSION
from ..hosts import settings, stand_in, wiring
from ..hosts.base import Host
from ..hosts.events import Event, EventKind
from ..hosts.wiring import SettingsFile, Wiring
from ..init import update
from ..repo import worktree
from ..state import tables
from ..state.records.checks import Cost
from ..system import process
from ..terms.compiler import SETTINGS
from ..terms.model import Contract
from ..terms.patterns import Paths
from ..workspace import Workspace
from . import trust
from .install import git_hook, host_settings
from .shared import options, orders, printing

_VITAL_EVENTS: tuple[EventKind, ...] = ("before-tool", "stop")  # without either of these, no turn is checked
_REPLY_SECONDS = 20.0
_OUR_REPLY = re.compile(rb'\{"\w+": ?"ontoref-hooks \d')


class Diagnosis(Struct):
    """One line of the output, with the command or edit that would fix it."""

    level: Literal["ok", "hint", "warning", "error"]  # an error means that the gate would not work
    text: str
    remedy: str = ""


@click.command()
@options.in_workspace
def doctor(space: Workspace) -> int:
    """Try the gate as it is installed. Exits 1 if it would not work: not installed, untrusted or invalid.

    \b
    Example:
      ontoref-hook doctor
    """
    broken = False
    for diagnosis in examine(space):
        printing.say(diagnosis.text, label=f"{diagnosis.level:<9}")
        if diagnosis.remedy:
            printing.say(f"{'':<9}-> {diagnosis.remedy}")
        broken |= diagnosis.level == "error"
    return broken


def examine(space: Workspace) -> Iterator[Diagnosis]:
    if complaint := space.git.version_complaint():
        yield Diagnosis("error", complaint, "upgrade git")
        return
    if not space.worktree.has_terms:
        yield Diagnosis("error", "This repository has no terms.", "ontoref-hook init")
        return
    yield from _examine_hosts(space)
    yield from _examine_terms(space)
    if planner := space.terms.settings.planner:
        if not _program_exists(space, planner[0], "."):
            yield _missing_program("The planner", planner[0], SETTINGS)
        return

    contracts: list[Contract] = []
    for standing in space.standings("sow"):
        if standing.state in ("in-force", "unknown"):
            contracts += standing.order.contracts
    yield from _examine_contracts(space, contracts)
    if at_turn := [contract for contract in contracts if contract.pay_at == "Turn"]:
        yield from _examine_times(space, at_turn)
    else:
        remedy = orders.how_to_get_a_turn_check(space.terms.contracts, contracts)
        yield Diagnosis("warning", orders.NO_TURN_CHECK, remedy)
    if offered := update.descriptions(space):
        yield Diagnosis("hint", f"An update of the terms would {'; '.join(offered)}.", "ontoref-hook init --update")


def _examine_hosts(space: Workspace) -> Iterator[Diagnosis]:
    wirings = [wiring.read(host, space.worktree) for host in hosts.ALL]
    for wired in wirings:
        for problem in wired.unreadable:
            yield Diagnosis("warning", f"{problem.what}.", "fix it, if the hook is to be installed there")
    in_use = [wired for wired in wirings if wired.ours or wired.plugin]
    if not in_use:
        yield _not_installed(space)
    for wired in in_use:
        yield from _examine_host(space, wired)


def _not_installed(space: Workspace) -> Diagnosis:
    for root in space.git.worktrees():
        for host in hosts.ALL:
            if _is_installed_in(host, root):
                text = f"The hook is not installed: this worktree lacks the settings that {root} has."
                return Diagnosis("error", text, f"ontoref-hook install --host {host.name}")
    if file := git_hook.find(space).active_file():
        text = f"The hook is not installed for any agent, so no turn is checked. {file} does run checks at each commit."
        return Diagnosis("error", text, "ontoref-hook install")
    return Diagnosis("error", "The hook is not installed for any host.", "ontoref-hook install")


def _examine_host(space: Workspace, wired: Wiring) -> Iterator[Diagnosis]:
    host = wired.host
    for problem in wired.obstacles():
        yield Diagnosis("error", f"{problem.what}.", problem.hint)
    if wired.ours:
        yield from _examine_events(wired)
        yield from _examine_settings(space, wired)
    else:
        yield _examine_plugin(space, wired)
    if space.terms.settings.spend.limited and (gap := wiring.metering_problem(host, space.worktree)):
        yield Diagnosis("warning", f"{gap.what}.", gap.hint)
    if not space.store.get(tables.HEARD, host.name):
        text = f"No event has come from {host.title} since the hook was installed."
        yield Diagnosis("warning", text, host.next_step)
    if wired.ours and not wired.plugin:
        yield from _examine_worktrees(space, host)


def _examine_events(wired: Wiring) -> Iterator[Diagnosis]:
    """Report the host's events for which no settings file runs the hook."""
    missing = [event for event in wired.host.events if not wired.handlers(event)]
    if not missing:
        return
    source = wired.ours[-1]
    text = f"{source.file} lacks the hook for {listing(missing, len(missing))}."
    if any(wired.host.events[event] in _VITAL_EVENTS for event in missing):
        yield Diagnosis("error", text, wired.command_for("install", source))
    else:
        yield Diagnosis("warning", text, wired.command_for("install", source))


def _examine_settings(space: Workspace, wired: Wiring) -> Iterator[Diagnosis]:
    """Send an event to each installed command, and compare each file with what `install` writes."""
    host = wired.host
    working = set()
    for source in wired.ours:
        commands = {handler.command for handler in source.handlers}
        if all(_gets_our_reply(space, host, command) for command in commands):
            working.add(source.file)

    for source in wired.ours:
        reinstall = wired.command_for("install", source)
        if source.file in working:
            yield Diagnosis("ok", f"{host.title}: the command in {source.file} answered an event.")
        else:
            yield _unanswered(source, reinstall, another_works=bool(working))
        for difference in _differences_from_install(host, source, space.terms.settings.budget):
            yield Diagnosis("warning", f"{source.file} {difference}.", reinstall)
    if duplicate_problem := wired.duplicate_problem():
        yield Diagnosis("warning", f"{duplicate_problem.what}.", duplicate_problem.hint)


def _unanswered(source: SettingsFile, remedy: str, *, another_works: bool) -> Diagnosis:
    text = f"The command in {source.file} did not reach ontoref-hook."
    if source.calls_by_name:
        remedy = f"put ontoref-hook on PATH, or: {remedy}"
    if another_works:
        return Diagnosis("warning", text, remedy)
    return Diagnosis("error", text, remedy)


def _differences_from_install(host: Host, source: SettingsFile, budget: float) -> Iterator[str]:
    """Yield each way in which a file's entries differ from what `install` writes, in words that follow its name."""
    vital = [handler for handler in source.handlers if host.events.get(handler.event) in _VITAL_EVENTS]
    if before_tool := [handler for handler in vital if handler.event == host.event("before-tool")]:
        writers = (*host.shells, *host.editors)
        if unseen := [tool for tool in writers if not any(handler.takes(tool) for handler in before_tool)]:
            yield f"does not run the hook for {listing(unseen)}"
    for handler in vital:
        if handler.timeout is not None and handler.timeout <= budget:
            yield f"cuts {handler.event} off after {clock.span(handler.timeout)}, which is within the budget"
        if not handler.waited_for:
            yield f"does not wait for the hook at {handler.event}"
    if source.scope == "local" and not source.calls_by_name and host_settings.may_be_committed(source.file):
        yield "holds a path of this machine, and could be committed"


def _examine_plugin(space: Workspace, wired: Wiring) -> Diagnosis:
    host = wired.host
    if not (program := host.plugin_program(wired.plugin)):
        text = f"{host.title} has the plugin enabled, but its files were not found, so it was not tried."
        return Diagnosis("warning", text, f"{host.name} plugin install {wired.plugin}")
    if not _gets_our_reply(space, host, shlex.quote(program)):
        return Diagnosis("error", "The plugin did not reach ontoref-hook.", "ontoref-hook install")
    return Diagnosis("ok", f"{host.title}: the plugin answered an event.")


def _gets_our_reply(space: Workspace, host: Host, command: str) -> bool:
    """Send the command a Stop that changes no turn, and return whether ontoref-hook replied."""
    root = space.worktree.root
    payload = stand_in.payload(host, Event(kind="stop", host=host.name, session=DOCTOR_SESSION, cwd=root))
    env = process.environment() | stand_in.environment(root)
    deadline = clock.Deadline(_REPLY_SECONDS)
    done = process.run(["/bin/sh", "-c", command], root, env, deadline, codec.dumps(payload).encode())
    return done.status == 0 and bool(_OUR_REPLY.match(done.out))


def _examine_worktrees(space: Workspace, host: Host) -> Iterator[Diagnosis]:
    for root in space.git.worktrees():
        if os.path.isdir(f"{root}/{worktree.TERMS}") and not _is_installed_in(host, root):
            text = f"The worktree {root} lacks the settings for {host.title}."
            if host.worktrees_share_local:
                text += " In a terminal it reads the main worktree's too; elsewhere it may not."
            yield Diagnosis("warning", text, f"cd {shlex.quote(root)} && ontoref-hook install --host {host.name}")


def _is_installed_in(host: Host, root: str) -> bool:
    """Return whether the files that `install` writes there hold the hook."""
    own = {host.settings_file(scope, root) for scope in settings.SCOPES}
    return any(source.file in own for source in wiring.read(host, worktree.at(root)).ours)


def _examine_terms(space: Workspace) -> Iterator[Diagnosis]:
    for fault in space.terms.faults:
        yield Diagnosis("error", f"{fault.path}: {fault.cause}", "fix it, then: ontoref-hook sow check")
    if not trust.is_given(space):
        yield Diagnosis("error", "The repository is not trusted.", "ontoref-hook trust")
    elif new := trust.new_commands(space, drafts=False):
        holders = listing([command.holder for command in new])
        yield Diagnosis("error", f"Not trusted yet: {holders}.", "ontoref-hook trust")
    elif not space.terms.faults:
        yield Diagnosis("ok", "The terms are valid and trusted.")
    if until := paused_until(space.store):
        yield Diagnosis("warning", f"The gate is paused until {clock.moment(until)}.", "ontoref-hook resume")


def _examine_contracts(space: Workspace, contracts: list[Contract]) -> Iterator[Diagnosis]:
    tree = Paths(space.git.paths())
    for contract in contracts:
        needed = dict.fromkeys([*contract.programs, *(f"./{path}" for path in contract.scripts)])
        missing = [name.removeprefix("./") for name in needed if not _program_exists(space, name, contract.dir)]
        if missing:
            yield _missing_program(contract.name, listing(missing), contract.source)
        if not tree.in_scope(contract):
            yield Diagnosis("warning", f"The scope of {contract.name} matches no file.", f"edit {contract.source}")

    has_commit_checks = any(contract.pay_at == "Commit" for contract in contracts)
    if has_commit_checks and not git_hook.find(space).active_file():
        text = "Nothing here runs the checks that are left to the commit, unless CI does."
        yield Diagnosis("warning", text, "ontoref-hook install --host git")


def _missing_program(needed_by: str, program: str, file: str) -> Diagnosis:
    remedy = f"install it, add its folder to `path` in {SETTINGS}, or edit {file}"
    return Diagnosis("warning", f"{needed_by} needs {program}, which is not there.", remedy)


def _program_exists(space: Workspace, program: str, level: str) -> bool:
    """Return whether a check could find the program. A relative path starts from the repository's root."""
    if "$" in program:  # only the shell will know what it names
        return True
    if "/" in program:
        return os.path.exists(os.path.join(space.worktree.root, program))
    return bool(process.which(program, space.planner(assume_trust=True).search_path(level)))


def _examine_times(space: Workspace, contracts: list[Contract]) -> Iterator[Diagnosis]:
    """Compare the known times of the Turn checks with the budget."""
    budget = space.terms.settings.budget
    untimed = []
    seconds_by_lock: dict[str, float] = defaultdict(float)  # checks that share a lock run one after another
    for contract in contracts:
        if contract.select:  # it runs only as many tests as fit
            continue
        cost = costs.of(space.store, contract)
        estimate = cost.estimate(contract.cost)
        if reason := _why_never_started(cost, estimate, budget):
            yield _never_started(contract, reason)
        elif estimate is None:
            untimed.append(contract.name)
        else:
            seconds_by_lock[contract.lock or contract.name] += estimate
    if untimed:
        yield Diagnosis("warning", f"Not timed yet: {listing(untimed)}.", "ontoref-hook pay --at Turn --all")

    total = costs.side_by_side(list(seconds_by_lock.values()), space.terms.settings.slots)
    text = f"The checks of a turn together take about {clock.span(total)} of the budget of {clock.span(budget)}."
    if any(contract.select for contract in contracts):
        text += " That is without the selected tests, of which as many run as fit."
    if total > budget:
        yield Diagnosis("warning", text, "ontoref-hook report  # says which to move to Commit")
    elif seconds_by_lock and not untimed:
        yield Diagnosis("ok", text)


def _why_never_started(cost: Cost, estimate: float | None, budget: float) -> str:
    """Return why no turn starts a check, or "" if one may."""
    if cost.retired == "rewrites" and cost.is_switched_off(budget):
        return "rewrites files"
    if cost.is_switched_off(budget) or (estimate or 0) > budget:
        return "does not fit the budget"
    return ""


def _never_started(contract: Contract, reason: str) -> Diagnosis:
    text = f"{contract.name} {reason}, so the hook does not start it."
    return Diagnosis("warning", text, f'set pay_at = "Commit" in {contract.source}')
