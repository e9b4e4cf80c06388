"""What a turn does around each tool call."""

from __future__ import annotations

import os

from .. import clock, files
from ..notices import Notice
from ..record import Record
from . import namings
from .authorship import Call, namers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..shell import Script
    from ..terms.plan import Plan
    from .turn import Turn


class Clearance(Record):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the call is denied


def begin(turn: Turn) -> list[Notice]:
    from . import tracking

    notices = [fault.notice() for fault in turn.terms.faults]
    try:
        tracking.begin(turn)
    except clock.OutOfTime:
        text = "The working tree could not be read within the budget, so this turn's work is left to the next."
        notices.append(Notice(code="unchecked", subject="the working tree", text=text, about=None))
    return notices


def before_edit(turn: Turn, paths: Sequence[str]) -> Clearance:
    state = turn.state
    _look_before_writing(turn, paths)
    clearance = Clearance()
    if unprepared := [path for path in paths if path not in state.prepared]:
        plan = _plan(turn, unprepared)
        if plan.stops and (stops := _plan(turn, _beyond_repair(turn, unprepared)).stops):
            return Clearance(stops=stops)
        state.edits |= {path: Call(start=turn.now()) for path in paths}
        clearance.notices = _prepare(turn, plan, unprepared)
        mended = [sow for sow in turn.terms.sows if set(sow.probe_scripts).intersection(paths)]
        turn.planner.forget_readings(mended)
        if not mended and not clock.interrupted():
            state.prepared |= dict.fromkeys(unprepared, True)
    for path in paths:
        # A write that no snapshot has seen yet stays within the call, and so stays the turn's.
        earlier = state.edits.get(path)
        start = earlier.start if earlier and earlier.lasts_past(state.looked) else turn.now()
        state.edits[path] = Call(start=max(start, state.looked + 1))
    namings.announce(turn.store, state.session, paths)
    return clearance


def before_command(turn: Turn, id: str, script: Script | None) -> Clearance:
    """With no script, the tool is one of which nothing is known."""
    state = turn.state
    clearance = _governed(turn, script) if script else Clearance()
    if clearance.stops:
        return clearance
    if script and not (script.writes or script.writes_anywhere or script.brings or script.opaque):
        return clearance
    targets = _targets(turn, script.writes) if script else []
    call = Call(start=turn.now(), targets=targets, opaque=not script or script.opaque or script.writes_anywhere)
    if script and script.brings:
        call.brings, call.sources = True, _sources(turn, script)
    _watch(turn, call)
    _look_before_writing(turn, targets)
    state.calls[id] = call
    if script and script.writes_anywhere and _runs_here(turn, script):
        clearance.notices += _prepare(turn, _plan(turn, None), None)
    elif targets:
        paths = _files_of(turn, targets)
        clearance.notices += _prepare(turn, _plan(turn, paths), paths)
    # Straight after a snapshot, all that the next one finds is the call's, whatever the files' times say.
    call.start = state.looked + 1 if turn.fresh else turn.now()
    namings.announce(turn.store, state.session, [t for t in targets if not os.path.isdir(turn.worktree.path(t))])
    return clearance


def after_command(turn: Turn, call: Call) -> None:
    state, seen_meanwhile = turn.state, turn.state.looked > call.start
    call.end, call.returned = None, True
    _watch(turn, call)
    call.end = state.looked if turn.fresh else turn.now()
    if seen_meanwhile:
        from . import tracking

        tracking.claim(turn, call)
    state.forget_calls()


def _sources(turn: Turn, script: Script) -> list[str]:
    from ..git import Git
    from . import arrivals

    try:
        return arrivals.sources(Git(turn.worktree.root, turn.deadline()), script)
    except clock.OutOfTime:
        return []


def _look_before_writing(turn: Turn, paths: Sequence[str]) -> None:
    """A write must not cover up a change that no snapshot has seen, and that may not be the turn's."""
    state = turn.state
    if turn.fresh or not paths:
        return
    git_has_run = any(call.brings and call.lasts_past(state.looked) for call in state.calls.values())
    if git_has_run or any(_changed_by_others(turn, path) for path in paths):
        _look(turn)


def _changed_by_others(turn: Turn, path: str) -> bool:
    try:
        at = os.lstat(turn.worktree.path(path)).st_ctime_ns
    except OSError:
        return False
    state, latest = turn.state, at + files.blur(at)
    writers = namers(path, state.edits.get(path), state.calls.values())
    return latest > state.looked and not any(call.covers(at) or call.covers(latest) for call in writers)


def _look(turn: Turn) -> None:
    from . import tracking

    try:
        if turn.state.looked and turn.left():
            tracking.look(turn)
    except clock.OutOfTime:  # the next snapshot finds these changes, and dates them by their files
        pass


def _watch(turn: Turn, call: Call) -> None:
    """Snapshots around a call show deletions, and what git brought, which change times cannot."""
    if not turn.fresh and (call.brings or turn.may_watch):
        began = clock.ticks()
        _look(turn)
        turn.state.spent_watching += clock.ticks() - began


def _plan(turn: Turn, paths: Sequence[str] | None) -> Plan:
    from ..terms.plan import Request
    from ..terms.scope import Paths
    from . import baselines

    began = clock.ticks()
    request = Request(moments=["Turn"], paths=Paths(paths or ()), regardless=paths is None)
    # Probes decide whether work may go on, so they are not held to what is left for baselines.
    deadline = baselines.allowance(turn) if turn.terms.settings.planner else turn.deadline()
    plan = turn.planner.plan(request, deadline)
    turn.state.spent_on_baselines += clock.ticks() - began
    return plan


def _prepare(turn: Turn, plan: Plan, paths: Sequence[str] | None) -> list[Notice]:
    from . import baselines

    began = clock.ticks()
    try:
        if turn.state.looked and turn.left():
            return baselines.prepare(turn, plan.runnable, paths, baselines.allowance(turn))
    except clock.OutOfTime:  # Stop will say that there was no baseline
        pass
    finally:
        turn.state.spent_on_baselines += clock.ticks() - began
    return []


def _beyond_repair(turn: Turn, paths: Sequence[str]) -> list[str]:
    """Leave out what an agent would edit to mend a probe: the terms, and the probe's script."""
    scripts = {script for sow in turn.terms.sows for script in sow.probe_scripts}
    return [path for path in paths if path not in scripts and "/.ontoref/" not in f"/{path}"]


def _governed(turn: Turn, script: Script) -> Clearance:
    """Probe afresh the SOWs that govern a command."""
    probed = any(sow.probe for sow in turn.terms.sows)
    governing = {sow.path for sow in turn.terms.sows if probed and any(map(script.matches, sow.commands))}
    clearance = Clearance()
    if governing:
        planner = turn.planner
        planner.forget_readings(sow for sow in turn.terms.sows if sow.path in governing)
        for standing in planner.standings("sow", turn.deadline(), lambda sow: sow.path in governing):
            if standing.state == "unknown" and (sow := standing.order).path in governing:
                (clearance.stops if planner.stops(sow) else clearance.notices).append(planner.unknown_notice(sow))
    return clearance


def _targets(turn: Turn, writes: Sequence[str]) -> list[str]:
    """A write to a symlink may change the link or what it points to."""
    spellings = (
        (os.path.join(os.path.realpath(os.path.dirname(w)), os.path.basename(w)), os.path.realpath(w)) for w in writes
    )
    inside = (
        "" if files.under(turn.worktree.root, p) else turn.worktree.relative(p) for pair in spellings for p in pair
    )
    return [path for path in dict.fromkeys(inside) if path is not None and not files.under(path, ".git")]


def _runs_here(turn: Turn, script: Script) -> bool:
    folders = [os.path.realpath(folder) for folder in script.folders()]
    return not folders or any(files.under(folder, turn.worktree.root) for folder in folders)


def _files_of(turn: Turn, targets: Sequence[str]) -> list[str]:
    folders = {target for target in targets if os.path.isdir(turn.worktree.path(target))}
    if not folders:
        return list(targets)
    from ..git import Git

    try:
        inside = Git(turn.worktree.root, turn.deadline()).paths(*folders)
    except clock.OutOfTime:
        inside = []
    return [*(target for target in targets if target not in folders), *inside]
