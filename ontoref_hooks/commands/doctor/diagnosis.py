"""`doctor`: whether the gate would work here, and the command that mends each thing that is wrong."""

import os
from collections import defaultdict
from collections.abc import Iterator

from ...base import clock
from ...base.notices import listing
from ...init import update
from ...payment import costs
from ...system import process
from ...terms.compiler import SETTINGS
from ...terms.model import Contract
from ...terms.scope import Paths
from ...terms.trust import Trust
from ...turn.outstanding import paused_until
from ...workspace import Workspace
from .. import approval
from ..install import git_hook
from . import installed
from .installed import Diagnosis

_FETCH = f"install it, add its folder to `path` in {SETTINGS}, or edit {{}}"


def examine(space: Workspace) -> Iterator[Diagnosis]:
    if complaint := space.git.too_old():
        yield Diagnosis("error", complaint, "upgrade git")
        return
    if not space.worktree.has_terms:
        yield Diagnosis("error", "This repository has no terms.", "ontoref-hook init")
        return
    yield from installed.examine(space)
    yield from _terms(space)
    if planner := space.terms.settings.planner:
        if not _is_there(space, planner[0], "."):
            yield Diagnosis("warning", f"The planner needs {planner[0]}, which is not there.", _FETCH.format(SETTINGS))
        return
    contracts = [c for s in space.standings("sow") if s.state in ("in-force", "unknown") for c in s.order.contracts]
    yield from _contracts(space, contracts)
    yield from _commits(git_hook.of(space), contracts)
    yield from _prices(space, [contract for contract in contracts if contract.pay_at == "Turn"])
    if offered := update.on_offer(space):
        yield Diagnosis("hint", f"An update of the terms would {'; '.join(offered)}.", "ontoref-hook init --update")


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
    tree = Paths(space.git.paths())
    for contract in contracts:
        needs = dict.fromkeys([*contract.programs, *(f"./{path}" for path in contract.scripts)])
        if lacking := [name.removeprefix("./") for name in needs if not _is_there(space, name, contract.dir)]:
            text = f"{contract.name} needs {listing(lacking)}, which is not there."
            yield Diagnosis("warning", text, _FETCH.format(contract.source))
        if not tree.in_scope(contract):
            yield Diagnosis("warning", f"The scope of {contract.name} matches no file.", f"edit {contract.source}")


def _commits(hook: git_hook.GitHook, contracts: list[Contract]) -> Iterator[Diagnosis]:
    if any(contract.pay_at == "Commit" for contract in contracts) and not hook.payer():
        text = "Nothing here runs the checks that are left to the commit, unless CI does."
        yield Diagnosis("warning", text, "ontoref-hook install --host git")
    elif hook.is_outdated:
        text = f"{hook.file} is from an earlier version: it refuses every commit once Python has lost this package."
        yield Diagnosis("warning", text, "ontoref-hook install --host git")


def _is_there(space: Workspace, program: str, level: str) -> bool:
    """A path is absolute, or from the repository's root."""
    if "$" in program:  # only the shell will know what it names
        return True
    if "/" in program:
        return os.path.exists(os.path.join(space.worktree.root, program))
    return bool(process.which(program, space.planner(on_purpose=True).search_path(level)))


def _prices(space: Workspace, contracts: list[Contract]) -> Iterator[Diagnosis]:
    if not contracts:
        text = 'No contract in force has pay_at = "Turn", so no turn is checked.'
        yield Diagnosis("warning", text, "ontoref-hook sow list")
        return
    settings = space.terms.settings
    untimed = []
    lanes: dict[str, float] = defaultdict(float)  # contracts that share a lock run one after another
    for contract in (each for each in contracts if not each.select):  # selected tests get a share of the budget
        cost = costs.of(space.store, contract)
        estimate = cost.estimate(contract.cost)
        if cost.bars(settings.budget) or (estimate or 0) > settings.budget:
            why = "rewrites files" if cost.retired == "rewrites" else "does not fit the budget"
            text = f"{contract.name} {why}, so the hook does not start it."
            yield Diagnosis("warning", text, f'set pay_at = "Commit" in {contract.source}')
        elif estimate is None:
            untimed.append(contract.name)
        else:
            lanes[contract.lock or contract.name] += estimate
    if untimed:
        yield Diagnosis("warning", f"Not timed yet: {listing(untimed)}.", "ontoref-hook pay --at Turn --all")
    total = costs.wall_clock(list(lanes.values()), settings.slots)
    text = f"The Turn contracts together take about {clock.span(total)} of the budget of {clock.span(settings.budget)}."
    if total > settings.budget:
        yield Diagnosis("warning", text, "ontoref-hook report  # says which to move to Commit")
    elif lanes and not untimed:
        yield Diagnosis("ok", text)
