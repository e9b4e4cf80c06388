"""`dry-run`: what would be paid and what that would cost, with no contract run."""

from __future__ import annotations

from .. import clock
from ..payment import bills, costs
from ..payment.verdicts import Cache
from ..record import Record
from ..snapshot import content_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..notices import Notice
    from ..snapshot import Snapshot
    from ..terms.model import Contract
    from .selection import Selection


class Line(Record):
    contract: Contract
    paths: list[str]
    action: str
    estimate: float | None  # None: it has never run, and states no cost
    lacks_baseline: bool = False


class Forecast(Record):
    budget: float
    estimate: float  # on the wall clock
    due: list[Line]
    not_due: list[tuple[str, str, str]]
    notices: list[Notice]
    planned: bool  # False if an outside planner failed


def make(selection: Selection) -> Forecast:
    space = selection.space
    planner, settings, in_turn = space.planner(), space.terms.settings, selection.moment == "Turn"
    plan, cache = selection.plan(planner), Cache(space.store, planner)
    drawn_up = {bill.contract.name: bill for bill in bills.make(space.worktree, plan.due, clock.Deadline())}
    before = _before(selection, {path for due in plan.due for path in due.paths}) if in_turn and plan.due else None
    lines, not_due = [], list(plan.not_due)
    for due in plan.due:
        contract = due.contract
        if (bill := drawn_up.get(contract.name)) is None:
            not_due.append((contract.sow, contract.id, "scope"))
            continue
        cost = costs.of(space.store, contract)
        estimate = cost.estimate(contract, len(bill.files))
        line = Line(contract=contract, paths=due.paths, action=due.action, estimate=estimate)
        if before and line.action == "run":
            if all(cache.is_green(contract, selection.snapshot, part) for part in bill.parts):
                line.action, line.estimate = "cached", 0.0
            elif cost.bars(settings.budget):
                line.action = "defer"
            else:
                line.lacks_baseline = not all(cache.get(contract, before, part) for part in bill.parts)
        lines.append(line)

    runs, limit = [line for line in lines if line.action == "run"], settings.budget if in_turn else float("inf")
    baselines, _ = _schedule([line for line in runs if line.lacks_baseline], settings.places, limit / 2)
    paying, left_out = _schedule(runs, settings.places, limit - baselines)
    for line in left_out:
        line.action, line.lacks_baseline = "defer", False
    return Forecast(
        budget=settings.budget,
        estimate=baselines + paying,
        due=lines,
        not_due=not_due,
        notices=[*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices],
        planned=not plan.failed,
    )


def _schedule(lines: list[Line], places: int, limit: float) -> tuple[float, list[Line]]:
    """Queue the runs as the runner would. Return when the last one ends, and those that do not fit within `limit`."""
    free_at = [0.0] * min(places, len(lines))
    unlocked_at: dict[str, float] = {}
    started, left_out = set(), []
    for line in sorted(lines, key=lambda line: line.estimate or 0):
        contract = line.contract
        job = (contract.run, contract.dir, *(line.paths if contract.per_file else ()))
        if job in started:
            continue
        start = max(min(free_at), unlocked_at.get(contract.lock, 0))
        if (end := start + (line.estimate or 0)) > limit:
            left_out.append(line)
            continue
        started.add(job)
        free_at[free_at.index(max(at for at in free_at if at <= start))] = end
        if contract.lock:
            unlocked_at[contract.lock] = end
    return max(free_at, default=0.0), left_out


def _before(selection: Selection, paths: set[str]) -> Snapshot:
    """The content as it would be with `paths` as HEAD has them: what their baseline is a verdict on."""
    now = selection.snapshot
    committed = {path: content_id(new) for path, (_, new) in selection.space.git.between(now.anchor, now.head).items()}
    changes = {path: id for path, id in now.changes.items() if path not in paths}
    changes |= {path: id for path, id in committed.items() if path in paths}
    return now.replace(changes=dict(sorted(changes.items())), taken=now.taken - 1)
