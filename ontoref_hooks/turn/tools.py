"""Before a tool runs: see whether it may, note what it can write, and pay the baselines for that."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from .. import shell
from ..base import clock, files
from ..base.notices import Notice
from ..repo.git import Git
from ..repo.worktree import TERMS, Worktree
from ..state.records.turns import Call
from ..terms.model import Terms
from ..terms.plan import Plan, Request
from ..terms.planner import Planner
from ..terms.scope import Paths
from . import ahead, baselines, git_changes, stashes
from .turn import Turn


class Clearance(Struct, kw_only=True):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the call is denied


def before_edit(turn: Turn, paths: Sequence[str]) -> Clearance:
    unprepared = [path for path in paths if path not in turn.record.tries.paths]
    plan = _plan(turn, unprepared)
    if plan.stops and (stops := _plan(turn, _beyond_repair(turn.terms, unprepared)).stops):
        return Clearance(stops=stops)
    turn.tracker.edit_begins(paths)
    notices = _prepare(turn, plan, unprepared)
    if mended := [sow for sow in turn.terms.sows if set(sow.probe_scripts).intersection(paths)] if unprepared else []:
        turn.planner.forget_readings(mended)
    elif not clock.interrupted():
        turn.record.tries.paths.update(unprepared)
    turn.tracker.let_go("", paths)
    return Clearance(notices=notices)


def before_command(turn: Turn, id: str, script: shell.Script | None, *, stays_open: bool) -> Clearance:
    """With no script, the tool is one of which nothing is known."""
    clearance = _governed(turn.planner, script, turn.budget.for_checks()) if script else Clearance()
    if clearance.stops or (script and only_reads(script)):
        return clearance
    ahead.clear_the_way(turn.store)
    call = _call(turn.worktree, Git(turn.worktree.root, turn.budget.for_checks()), script, turn.record.calls.stashes)
    turn.tracker.command_begins(id, replace(call, stays_open=stays_open))
    anywhere = script and script.writes_anywhere and _runs_here(turn.worktree, script)
    paths = None if anywhere else _files_of(Git(turn.worktree.root, turn.budget.for_checks()), call.targets)
    clearance.notices += _prepare(turn, _plan(turn, paths), paths)
    turn.tracker.let_go(id, call.targets)
    return clearance


def only_reads(script: shell.Script) -> bool:
    return not (script.writes or script.writes_anywhere or script.brings or script.opaque)


def _plan(turn: Turn, paths: Sequence[str] | None) -> Plan:
    """None stands for any path."""
    if paths is not None and not paths:
        return Plan()
    request = Request(moments=["Turn"], paths=Paths(paths or ()), regardless=paths is None)
    # Probes decide whether work may go on, so they are not held to what is left for baselines.
    deadline = turn.budget.for_baselines() if turn.terms.settings.planner else turn.budget.for_checks()
    with turn.budget.spending("baselines"):
        return turn.planner.plan(request, deadline)


def _prepare(turn: Turn, plan: Plan, paths: Sequence[str] | None) -> list[Notice]:
    with turn.budget.spending("baselines"), suppress(clock.OutOfTime):  # the Stop will say that there was no baseline
        if plan.runnable and turn.budget.left():
            return baselines.prepare(turn, plan.runnable, paths)
    return []


def _beyond_repair(terms: Terms, paths: Sequence[str]) -> list[str]:
    """Leave out what an agent would edit to mend a probe: the terms, and the probe's script."""
    scripts = {script for sow in terms.sows for script in sow.probe_scripts}
    return [path for path in paths if path not in scripts and f"/{TERMS}/" not in f"/{path}"]


def _governed(planner: Planner, script: shell.Script, deadline: clock.Deadline) -> Clearance:
    """Probe afresh the SOWs that govern a command."""
    sows = planner.terms.sows if any(sow.probe for sow in planner.terms.sows) else []
    governing = {sow.path: sow for sow in sows if any(shell.matches(script, line) for line in sow.commands)}
    planner.forget_readings(governing.values())
    clearance = Clearance()
    for standing in planner.standings("sow", deadline, lambda sow: sow.path in governing) if governing else ():
        if standing.state == "unknown" and (sow := standing.order).path in governing:
            (clearance.stops if planner.stops(sow) else clearance.notices).append(planner.unknown_notice(sow))
    return clearance


def _call(worktree: Worktree, git: Git, script: shell.Script | None, own_stashes: Collection[str]) -> Call:
    if not script:
        return Call(start=0, opaque=True)
    opaque = script.opaque or script.writes_anywhere
    call = Call(start=0, targets=_targets(worktree, script.writes), opaque=opaque, brings=script.brings)
    with suppress(clock.OutOfTime):
        call.sources = git_changes.sources(git, script) if script.brings else []
        if script.brings and stashes.uses(script):
            call.stashes = git.stashes()
            call.stashes_left = stashes.left_by(script, call.stashes, own_stashes)
    return call


def _targets(worktree: Worktree, writes: Sequence[str]) -> list[str]:
    """A write to a symlink may change the link or what it points to."""
    spellings = (
        (os.path.join(os.path.realpath(os.path.dirname(w)), os.path.basename(w)), os.path.realpath(w)) for w in writes
    )
    inside = ("" if files.under(worktree.root, p) else worktree.relative(p) for pair in spellings for p in pair)
    return [path for path in dict.fromkeys(inside) if path is not None and not files.under(path, ".git")]


def _runs_here(worktree: Worktree, script: shell.Script) -> bool:
    folders = [os.path.realpath(folder) for folder in script.folders()]
    return not folders or any(files.under(folder, worktree.root) for folder in folders)


def _files_of(git: Git, targets: Sequence[str]) -> list[str]:
    folders = {target for target in targets if os.path.isdir(os.path.join(git.root, target))}
    paths = [target for target in targets if target not in folders]
    with suppress(clock.OutOfTime):
        paths += git.paths(*folders) if folders else ()
    return paths
