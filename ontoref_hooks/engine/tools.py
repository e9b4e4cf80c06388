"""Around a tool: see whether it may run, note what it can write, and credit a check that the agent ran itself."""

import os
import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from .. import shell
from ..authorship import earlier, git_changes
from ..base import clock, files
from ..base.notices import Notice
from ..repo.git import Git
from ..repo.worktree import TERMS, Worktree
from ..state.records.turns import Call
from ..terms.model import Contract, Terms
from ..terms.patterns import Paths
from ..terms.plan import PlanRequest
from ..terms.planner import Planner
from . import handover
from .planning.checks import Check
from .running import results
from .turn import Turn

_CHANGE_OF_FOLDER = re.compile(r"""cd ([\w./@+-]+|'[^']*'|"[^"$`\\]*") *&& *""")


class ToolDecision(Struct, kw_only=True):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the call is denied


def before_edit(turn: Turn, paths: Sequence[str]) -> ToolDecision:
    """Note that some files are about to be edited.

    An edit waits for no check. It is denied only where an order of unknown validity says to stop the work.
    """
    new_paths = [path for path in paths if path not in turn.record.planned_paths]
    if new_paths:
        if stops := _reasons_to_stop(turn, _without_probe_files(turn.terms, new_paths)):
            return ToolDecision(stops=stops)
        if with_edited_probe := [sow for sow in turn.terms.sows if set(sow.probe_scripts).intersection(paths)]:
            turn.planner.forget_readings(with_edited_probe)
        elif not clock.interrupted():
            turn.record.planned_paths.update(new_paths)
    turn.tracker.edit_begins(paths)
    if new_paths and turn.tracker.has_looked:  # the opening keeps only so many files
        earlier.keep(turn.worktree, turn.tracker.history.latest, new_paths)
    turn.tracker.tool_starts("", paths)
    return ToolDecision()


def _reasons_to_stop(turn: Turn, paths: Sequence[str]) -> list[Notice]:
    if not paths or not (turn.terms.settings.planner or any(sow.probe for sow in turn.terms.sows)):
        return []
    deadline = turn.budget.for_checks()
    if turn.terms.settings.planner:  # the Stop has to ask it again
        deadline = deadline.within(deadline.left() / 2)
    return turn.planner.plan(PlanRequest(moments=["Turn"], paths=Paths(paths)), deadline).stops


def _without_probe_files(terms: Terms, paths: Sequence[str]) -> list[str]:
    """Leave out what an agent would edit to fix a probe: the terms, and the probe's script."""
    scripts = {script for sow in terms.sows for script in sow.probe_scripts}
    return [path for path in paths if path not in scripts and f"/{TERMS}/" not in f"/{path}"]


def before_command(turn: Turn, id: str, script: shell.Script | None, *, stays_open: bool) -> ToolDecision:
    """Note what a command may write, once the background is out of its way. With no script, it may write anything."""
    decision = _probe_governing_orders(turn.planner, script, turn.budget.for_checks()) if script else ToolDecision()
    if decision.stops or (script and only_reads(script)):
        return decision
    handover.pause_background(turn.store, clock.Deadline(max(1, turn.budget.left())))
    handover.await_teardowns(turn.store, turn.budget.for_checks())
    call = _call(turn.worktree, Git(turn.worktree.root, turn.budget.for_checks()), script, turn.record.calls.stashes)
    turn.tracker.command_begins(id, replace(call, stays_open=stays_open))
    turn.tracker.tool_starts(id, call.targets)
    return decision


def only_reads(script: shell.Script) -> bool:
    """Tell whether a command changes nothing. `ontoref-hook check` counts as such, so the background goes on for it."""
    if script.writes or script.git_updates_files:
        return False
    if not (script.opaque or script.writes_anywhere):
        return True
    others = [each for each in script.commands if (each.program, *each.argv[1:2]) != ("ontoref-hook", "check")]
    if script.limit or len(others) == len(script.commands):
        return False
    return all(only_reads(shell.read_pattern(shlex.join(each.argv))) for each in others)


def _probe_governing_orders(planner: Planner, script: shell.Script, deadline: clock.Deadline) -> ToolDecision:
    """Probe afresh the SOWs that govern a command."""
    decision = ToolDecision()
    if not any(sow.probe for sow in planner.terms.sows):
        return decision
    sows = planner.terms.sows
    governing = {sow.path: sow for sow in sows if any(shell.matches(script, line) for line in sow.commands)}
    if not governing:
        return decision
    planner.forget_readings(governing.values())
    for standing in planner.standings("sow", deadline, lambda sow: sow.path in governing):
        if standing.state == "unknown" and standing.order.path in governing:
            notices = decision.stops if planner.stops_the_work(standing.order) else decision.notices
            notices.append(planner.unknown_notice(standing.order))
    return decision


def _call(worktree: Worktree, git: Git, script: shell.Script | None, own_stashes: Collection[str]) -> Call:
    if not script:
        return Call(start=0, opaque=True)
    opaque = script.opaque or script.writes_anywhere
    call = Call(
        start=0, targets=_targets(worktree, script.writes), opaque=opaque, git_updates_files=script.git_updates_files
    )
    if not script.git_updates_files:
        return call
    with suppress(clock.OutOfTime):
        call.sources = git_changes.sources(git, script)
        if git_changes.uses_stash(script):
            call.stashes = git.stashes()
            call.stashes_left = git_changes.stashes_left_by(script, call.stashes, own_stashes)
    return call


def _targets(worktree: Worktree, writes: Sequence[str]) -> list[str]:
    """Return the paths in the worktree that some writes may change. One to a symlink changes the link or its target."""
    targets = []
    for written in writes:
        as_link = os.path.join(os.path.realpath(os.path.dirname(written)), os.path.basename(written))
        for path in (as_link, os.path.realpath(written)):
            inside = "" if files.under(worktree.root, path) else worktree.relative(path)
            if inside is not None and not files.under(inside, ".git"):
                targets.append(inside)
    return list(dict.fromkeys(targets))


def checks_run_by(terms: Terms, worktree: Worktree, command: str, cwd: str) -> list[Contract]:
    """Return the checks whose very command a shell command is, in their own folder."""
    command = command.strip().removesuffix("2>&1").strip()
    spellings = [(command, cwd)]
    if change := _CHANGE_OF_FOLDER.match(command):
        folder = os.path.realpath(os.path.join(cwd, shlex.split(change[1])[0]))
        spellings.append((command[change.end() :], folder))
    return [each for each in terms.contracts if (each.run.strip(), worktree.path(each.dir)) in spellings]


def record_agents_pass(turn: Turn, contracts: Sequence[Contract], started: int) -> None:
    """Record a pass for checks that the agent has just run to their end, unless their files changed meanwhile."""
    try:
        if not turn.tracker.fresh:
            turn.tracker.look()
    except clock.OutOfTime:
        return
    history = turn.tracker.history
    by_products = set(history.latest.untracked).difference(turn.record.calls.edits)
    changed = Paths(
        path for path, changes in history.changes.items() if changes[-1].at >= started and path not in by_products
    )
    for contract in contracts:
        if not changed.read_by(contract):
            check = Check(contract=contract)
            turn.cache.keep(check, results.passed(check), history.latest)
