"""Files that changed while checks ran in the worktree: which results that voids, and which checks may have done it."""

import os
from collections.abc import Collection, Sequence

from msgspec import Struct

from ... import shell, suites
from ...base import clock, files
from ...base.notices import Notice, listing
from ...findings import lies_in
from ...repo.snapshot import Snapshot
from ...state.records.results import Answer, Blame
from ...state.store import Store
from ...terms.model import Contract
from ...terms.patterns import Paths
from ..planning import costs
from ..planning.checks import Check
from ..turn import Turn
from .pool import FinishedTask


class Disturbance(Struct, kw_only=True):
    changed: Paths
    unexplained: list[str]  # those that a check may have written
    own: Collection[str] = ()  # the work of the turn for which the checks ran


def between(
    before: Snapshot, after: Snapshot, own: Collection[str] = (), explained: Collection[str] = ()
) -> Disturbance:
    """Return the disturbance between two snapshots.

    `explained` holds what is known to have been written by no check, even if it is again as it was.
    """
    # An untracked file that nobody has claimed is taken for a check's by-product: a cache, or a report.
    by_products = {*before.untracked, *after.untracked}.difference(own)
    unexplained = [path for path in before.differences(after) if path not in by_products and path not in explained]
    return Disturbance(changed=Paths([*unexplained, *explained]), unexplained=unexplained, own=own)


def after_runs(turn: Turn, ended: Sequence[FinishedTask[Answer]]) -> tuple[set[str], list[Notice]]:
    """Look at the tree again. Return the checks whose results are void, and what there is to say of it."""
    if not any(done.entries for done in ended):
        return set(), []
    before = turn.tracker.history.latest
    # An untracked file that no tool named may be what the check leaves behind when the agent runs it too.
    own = set(turn.work().changes.own.all) - set(before.untracked).difference(turn.written())
    try:
        explained = turn.tracker.look(after_runs=True)
    except clock.OutOfTime:
        return {done.task.name for done in ended if done.value.result.outcome.is_conclusive}, []
    found = between(before, turn.tracker.history.latest, own, explained)
    saved = before.differences(turn.tracker.history.latest)
    void = voided(ended, found.changed) | {done.task.name for done in ended if _has_old_failure_in(done.value, saved)}
    return void, find_writers(turn.store, ended, found)


def _has_old_failure_in(answer: Answer, saved: Collection[str]) -> bool:
    """Tell whether a failure that looks old lies in a file that was saved while the check ran, and so is not old."""
    return any(lies_in(failure.id, path) for failure in answer.blamed(Blame.OLD) for path in saved)


def voided(ended: Sequence[FinishedTask[Answer]], changed: Paths) -> set[str]:
    """Return the checks whose files changed while they ran, and forget what their tests recorded."""
    names = set()
    for done in ended:
        if reads_any(done.task.check, changed):
            if done.suite:
                suites.forget(done.suite, done.task.content_key)
            if done.value.result.outcome.is_conclusive:
                names.add(done.task.name)
    return names


def reads_any(check: Check, changed: Paths) -> bool:
    if check.files:
        return any(file in changed for file in check.files) or bool(changed.supporting(check.contract))
    return bool(changed.read_by(check.contract))


def find_writers(store: Store, ended: Sequence[FinishedTask[Answer]], found: Disturbance) -> list[Notice]:
    """Find the checks that may have changed files, and return the notices about them.

    A check that ran as a file changed runs alone from then on, and one that rewrites the turn's work is retired. A
    person may have saved the file just then, so retiring takes a command that plainly writes it, or a second time.
    """
    times = {path: files.changed_at(store.worktree.path(path)) for path in found.unexplained}
    during = {done.task.name: [path for path, at in times.items() if _ran_at(done, at)] for done in ended}
    notices = []
    for done in ended:
        contract, changed = done.task.check.contract, during[done.task.name]
        if not changed:
            continue
        commands = {other.task.check.contract.run for other in ended if set(changed) & set(during[other.task.name])}
        is_only_suspect = done.ran_alone and len(commands) == 1
        rewritten = [path for path in changed if path in found.own and is_only_suspect]
        rewrites = costs.of(store, contract).rewrites + bool(rewritten)
        costs.note(store, contract, alone=True, rewrites=rewrites)
        if rewritten and (rewrites > 1 or _plainly_writes(store, contract, rewritten)):
            costs.note(store, contract, retired="rewrites")
            notices.append(switched_off_notice(contract, changed))
        else:
            text = f"{listing(changed)} changed while {contract.name} ran. It runs alone from now on."
            notices.append(Notice(code="mutated", subject=contract.name, text=text, about=contract.terms))
    return notices


def _ran_at(done: FinishedTask[Answer], at: int) -> bool:
    return done.in_tree_from - files.time_uncertainty(at) <= at <= done.in_tree_until


def switched_off_notice(contract: Contract, paths: Sequence[str] = ()) -> Notice:
    what = listing(paths) or "the agent's work"
    text = f"{contract.name} rewrote {what}, so the hook no longer starts it. Give it a form that only checks, in "
    text += f"{contract.source}. If it writes nothing, `ontoref-hook pay --at Turn` brings it back."
    return Notice(code="mutated", subject=contract.name, text=text, about=f"retired {contract.terms}")


def _plainly_writes(store: Store, contract: Contract, paths: Sequence[str]) -> bool:
    targets = [store.worktree.path(path) for path in paths]
    script = shell.read(Check(contract=contract, files=list(paths)).pasteable(), store.worktree.path(contract.dir))
    return any(files.under(target, os.path.normpath(written)) for target in targets for written in script.writes)
