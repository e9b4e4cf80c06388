"""`dry-run`: what would be paid and what that would cost, with no contract run."""

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.notices import Notice
from ..payment import costs, payer, schedule
from ..payment.bills import Bill
from ..payment.cache import Cache
from ..repo.snapshot import Snapshot, content_id
from ..terms.model import Contract
from .targets import Targets


class Line(Struct, kw_only=True):
    contract: Contract
    paths: list[str]
    action: str
    estimate: float | None  # None: it has never run, and states no cost
    lacks_baseline: bool = False


class Forecast(Struct, kw_only=True):
    budget: float
    estimate: float  # on the wall clock
    due: list[Line]
    not_due: list[tuple[str, str, str]]
    notices: list[Notice]
    planned: bool  # False if an outside planner failed


def make(targets: Targets) -> Forecast:
    space, in_turn = targets.space, targets.moment == "Turn"
    planner, budget = space.planner(), space.terms.settings.budget
    owed, cache = targets.owed(planner), Cache(space.store, planner)
    plan, bills = owed.plan, {bill.name: bill for bill in (*owed.bills, *(bill for bill, _ in owed.held))}
    before = _before(targets, {path for due in plan.due for path in due.paths}) if in_turn and plan.due else None
    lines, not_due = {}, list(plan.not_due)
    runs: list[Bill] = []
    baselines: list[Bill] = []
    for due in plan.due:
        contract = due.contract
        if contract.name not in bills and due.action != "skip":
            not_due.append((contract.sow, contract.id, "scope"))
            continue
        bill = bills.get(contract.name, Bill(contract=contract))
        line = Line(contract=contract, paths=due.paths, action=due.action, estimate=costs.estimate(space.store, bill))
        lines[contract.name] = line
        if before and line.action == "run":
            if cache.green_parts(bill, targets.snapshot) == bill.parts:
                line.action, line.estimate = "cached", 0.0
            elif costs.of(space.store, contract).bars(budget):
                line.action = "defer"
            elif not all(cache.get(contract, before, part) for part in bill.parts):
                line.lacks_baseline = True
                baselines.append(bill)
        runs += [bill] if line.action == "run" else []

    def play(bills: list[Bill], seconds: float) -> tuple[float, list[schedule.Job]]:
        return schedule.forecast(payer.queue(cache, bills, seconds), cache.settings.slots, seconds)

    limit = budget if in_turn else clock.NEVER
    for_baselines, _ = play(baselines, limit / 2)
    for_runs, left_out = play(runs, limit - for_baselines)
    for name in (name for job in left_out for name in job.names):
        lines[name] = replace(lines[name], action="defer", lacks_baseline=False)
    return Forecast(
        budget=budget,
        estimate=for_baselines + for_runs,
        due=list(lines.values()),
        not_due=not_due,
        notices=[*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices],
        planned=not plan.failed,
    )


def _before(targets: Targets, paths: set[str]) -> Snapshot:
    """The content as it would be with `paths` as HEAD has them: what their baseline is a verdict on."""
    now = targets.snapshot
    committed = {path: content_id(new) for path, (_, new) in targets.space.git.between(now.anchor, now.head).items()}
    changes = {path: id for path, id in now.changes.items() if path not in paths}
    changes |= {path: id for path, id in committed.items() if path in paths}
    return replace(now, changes=dict(sorted(changes.items())), taken=now.taken - 1)
