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


def make(selection: Selection) -> Forecast:
    space = selection.space
    planner, settings, in_turn = space.planner(), space.terms.settings, selection.moments[0] == "Turn"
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
        line = Line(
            contract=contract, paths=due.paths, action=due.action, estimate=cost.estimate(contract, len(bill.files))
        )
        if before and line.action == "run":
            if all(cache.is_green(contract, selection.snapshot, part) for part in bill.parts):
                line.action, line.estimate = "cached", 0.0
            elif cost.bars(settings.budget) or (line.estimate or 0) > settings.budget:
                line.action = "defer"
            else:
                line.lacks_baseline = not all(cache.get(contract, before, part) for part in bill.parts)
        lines.append(line)
    runs = [line for line in lines if line.action == "run"]
    paying = costs.wall_clock([line.estimate or 0 for line in runs], settings.places)
    baselines = costs.wall_clock([line.estimate or 0 for line in runs if line.lacks_baseline], settings.places)
    return Forecast(
        budget=settings.budget,
        estimate=paying + min(baselines, settings.budget / 2),
        due=lines,
        not_due=not_due,
        notices=[*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices],
    )


def _before(selection: Selection, paths: set[str]) -> Snapshot:
    """The content as it would be with `paths` as HEAD has them: what their baseline is a verdict on."""
    now = selection.snapshot
    committed = {path: content_id(new) for path, (_, new) in selection.space.git.between(now.anchor, now.head).items()}
    changes = {p: id for p, id in now.changes.items() if p not in paths} | {
        p: id for p, id in committed.items() if p in paths
    }
    return now.replace(changes=dict(sorted(changes.items())), taken=now.taken - 1)
