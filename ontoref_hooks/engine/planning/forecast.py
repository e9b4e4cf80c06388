"""What checks would run for some paths, and what that would cost. No check is run."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ... import suites
from ...authorship import changes
from ...base import clock
from ...repo.snapshot import Snapshot
from ...suites.model import Choice, file_of, is_file
from ...terms import lineage
from ...terms.model import Contract, Terms
from ...terms.patterns import Paths
from ...terms.plan import Due, PlanRequest
from ...terms.plan import make as make_plan
from ..running import executor, pool
from ..running.runs import CheckRuns
from . import checks, costs, plan
from .cache import Cache
from .checks import Check, SuspectChanges, Task
from .plan import DueChecks


class PlannedCheck(Struct, kw_only=True):
    """What would become of one check that is due."""

    contract: Contract
    paths: list[str]
    action: str
    estimate: float | None  # None: it has never run, and states no cost
    tests: list[str] | None = None  # of a check with `select`: the tests or files that the paths reach


class Forecast(Struct, kw_only=True):
    estimate: float  # on the wall clock
    due: list[PlannedCheck]
    not_due: list[tuple[str, str, str]]


def make(cache: Cache, due: DueChecks, present: Snapshot, *, in_turn: bool) -> Forecast:
    made = {check.name: check for check in (*due.runnable, *(check for check, _ in due.held))}
    forecast = Forecast(estimate=0, due=[], not_due=list(due.plan.not_due))
    tasks: list[Task] = []
    for each in due.plan.due:
        contract = each.contract
        if contract.name not in made and each.action != "skip":  # it takes {files}, and has none
            forecast.not_due.append((contract.sow, contract.id, "scope"))
            continue
        check = made.get(contract.name, Check(contract=contract))
        estimate = costs.estimate(cache.store, check)
        line = PlannedCheck(contract=contract, paths=each.paths, action=each.action, estimate=estimate)
        if in_turn and line.action == "run":
            line = _in_a_turn(cache, check, present, line)
        if line.action == "run":
            task = plan.plain_task(cache, check, present)
            tasks.append(plan.by_test(cache, task) if in_turn else task)
        forecast.due.append(line)
    _simulate(cache, forecast, tasks, cache.settings.budget if in_turn else clock.NEVER)
    return forecast


def _in_a_turn(cache: Cache, check: Check, present: Snapshot, line: PlannedCheck) -> PlannedCheck:
    budget = cache.settings.budget
    if cache.passed_parts(check, present) == check.parts:
        return replace(line, action="cached", estimate=0.0)
    if costs.runs_by_test(cache.store, check.contract):
        choice = _reached(cache, check.contract, present, line.paths)
        most = plan.time_to_search(choice, budget * plan.SEARCH_SHARE)
        seconds = most if choice.seconds is None else min(most, choice.seconds)
        return replace(line, tests=list(choice.targets), estimate=seconds)
    if costs.is_switched_off(cache.store, check.contract, budget):
        return replace(line, action="defer")
    return line


def _simulate(cache: Cache, forecast: Forecast, tasks: Sequence[Task], seconds: float) -> None:
    """Fill in the total time, and mark the checks that would find none."""
    lines = {line.contract.name: line for line in forecast.due}
    slots = cache.settings.slots
    ordered = executor.order(list(pool.jobs_for(cache.store, tasks)), slots, seconds)
    for job in ordered:
        if lines[job.names[0]].tests is not None:
            job.estimate = lines[job.names[0]].estimate
    forecast.estimate, left_out = executor.forecast(ordered, slots, seconds)
    for name in (name for job in left_out for name in job.names):
        lines[name].action = "defer"


def reach(cache: Cache, present: Snapshot, changed: Paths) -> dict[str, list[str]]:
    """Return, by check, the tests or files that some changed paths reach. No probe and no planner is run."""
    return {
        contract.name: list(_reached(cache, contract, present, changed.read_by(contract)).targets)
        for contract in _in_force(cache.terms, "Turn")
        if costs.runs_by_test(cache.store, contract) and changed.making_due(contract)
    }


def unseen_at_commit(cache: Cache, present: Snapshot, changed: Paths) -> list[str]:
    """Return the checks of Commit that some changed paths concern, and that have not run on them."""
    contracts = [contract for contract in _in_force(cache.terms, "Commit") if changed.making_due(contract)]
    due = [Due(contract=contract, paths=changed.making_due(contract)) for contract in contracts]
    made = checks.make(cache.store.worktree, due, clock.Deadline())
    return [check.name for check in made if not cache.get_all(check.contract, present, check.parts, "")]


def _in_force(terms: Terms, moment: str) -> list[Contract]:
    request = PlanRequest(moments=[moment], paths=Paths(()), all_due=True)
    return [
        due.contract
        for due in make_plan(lineage.standings_if_probes_pass(terms.sows, clock.now()), request, lambda _: True).due
    ]


def _reached(cache: Cache, contract: Contract, present: Snapshot, paths: list[str]) -> Choice:
    """Return the tests that the differences from HEAD reach. A named path that has none counts as wholly changed."""
    against_head = cache.store.snapshot(clock.Deadline(grace=1), present.head)
    task = plan.by_test(cache, plan.plain_task(cache, Check(contract=contract), present))
    task.own_suspect = SuspectChanges(changes=changes.since_commit(against_head, present))
    task.paths = paths
    with pool.run_context(cache.store) as context:
        runs = CheckRuns(context, task, clock.Deadline())
        choice = suites.choose(runs.runner, runs.suite(), runs.edits_of_task())
        # A runner loads some files that hold no test. One that has been changed may hold some by now.
        without_tests = suites.known_to_be_empty(runs.suite(), set(filter(is_file, choice.targets)).difference(paths))
    whole_files = set(filter(is_file, choice.targets))  # each stands for all of its tests
    targets = [target for target in choice.targets if is_file(target) or file_of(target) not in whole_files]
    return replace(choice, targets=[target for target in targets if target not in without_tests])
