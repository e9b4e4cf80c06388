"""`dry-run`: what would be paid and what that would cost, with no contract run."""

from msgspec import Struct
from msgspec.structs import replace

from .. import selection
from ..base import clock
from ..base.notices import Notice
from ..payment import bills, costs, payer, schedule, suites
from ..payment.bills import Ask, Bill
from ..payment.cache import Cache
from ..repo.snapshot import Snapshot, content_id
from ..state.records.contracts import Rewritten
from ..terms import lineage
from ..terms.model import Contract
from ..terms.plan import Due, Request
from ..terms.plan import make as make_plan
from ..terms.scope import Paths
from ..turn import selected
from ..workspace import Workspace
from .targets import Targets


class Line(Struct, kw_only=True):
    contract: Contract
    paths: list[str]
    action: str
    estimate: float | None  # None: it has never run, and states no cost
    lacks_baseline: bool = False
    tests: list[str] | None = None  # of a contract with `select`: the tests or files that the paths reach


class Forecast(Struct, kw_only=True):
    budget: float
    estimate: float  # on the wall clock
    due: list[Line]
    not_due: list[tuple[str, str, str]]
    notices: list[Notice]
    planned: bool  # False if an outside planner failed
    unseen_at_commit: list[str]


def make(targets: Targets) -> Forecast:
    space, in_turn = targets.space, targets.moment == "Turn"
    planner, budget = space.planner(), space.terms.settings.budget
    owed, cache = targets.owed(planner), Cache(space.store, planner)
    plan, drawn_up = owed.plan, {bill.name: bill for bill in (*owed.bills, *(bill for bill, _ in owed.held))}
    before = _before(targets, {path for due in plan.due for path in due.paths}) if in_turn and plan.due else None
    lines, not_due = {}, list(plan.not_due)
    runs: list[Bill] = []
    baselines: list[Bill] = []
    for due in plan.due:
        contract = due.contract
        if contract.name not in drawn_up and due.action != "skip":
            not_due.append((contract.sow, contract.id, "scope"))
            continue
        bill = drawn_up.get(contract.name, Bill(contract=contract))
        line = Line(contract=contract, paths=due.paths, action=due.action, estimate=costs.estimate(space.store, bill))
        lines[contract.name] = line
        if before and line.action == "run":
            if cache.green_parts(bill, targets.snapshot) == bill.parts:
                line.action, line.estimate = "cached", 0.0
            elif suites.selects(cache, contract):
                choice = _reached(targets, cache, contract, due.paths)
                share = budget * selected.SHARE
                line.tests, line.estimate = (
                    list(choice.targets),
                    min(share, share if choice.seconds is None else choice.seconds),
                )
                bill = Bill(contract=contract, ask=Ask(seconds=line.estimate, content_now=""))
            elif costs.bars(space.store, bill, budget):
                line.action = "defer"
            elif not all(cache.get(contract, before, part) for part in bill.parts):
                line.lacks_baseline = True
                baselines.append(bill)
        runs += [bill] if line.action == "run" else []

    def play(due: list[Bill], seconds: float) -> tuple[float, list[schedule.Job]]:
        queue = payer.queue(cache, due, seconds)
        for job in (job for job in queue if lines[job.names[0]].tests is not None):
            job.estimate = min(lines[job.names[0]].estimate or 0, seconds)
        return schedule.forecast(queue, cache.settings.slots, seconds)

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
        unseen_at_commit=unseen_at_commit(targets) if in_turn else [],
    )


def reach(targets: Targets) -> dict[str, list[str]]:
    """By contract: the tests or files that the uncommitted changes reach. No probe and no planner is run."""
    space, changed = targets.space, Paths(targets.uncommitted())
    cache = Cache(space.store, space.planner())
    selecting = (c for c in _in_force(space, "Turn") if suites.selects(cache, c) and changed.making_due(c))
    return {c.name: list(_reached(targets, cache, c, changed.read_by(c)).targets) for c in selecting}


def unseen_at_commit(targets: Targets) -> list[str]:
    """The contracts priced at Commit that the uncommitted changes concern, and that have not run on them."""
    space, changed = targets.space, Paths(targets.uncommitted())
    cache = Cache(space.store, space.planner())
    due = [Due(contract=c, paths=paths) for c in _in_force(space, "Commit") if (paths := changed.making_due(c))]
    drawn_up = bills.make(space.worktree, due, clock.Deadline())
    return [b.name for b in drawn_up if not all(cache.get(b.contract, targets.snapshot, part) for part in b.parts)]


def _in_force(space: Workspace, moment: str) -> list[Contract]:
    request = Request(moments=[moment], paths=Paths(()), regardless=True)
    return [
        due.contract for due in make_plan(lineage.at_best(space.terms.sows, clock.now()), request, lambda _: True).due
    ]


def _reached(targets: Targets, cache: Cache, contract: Contract, paths: list[str]) -> selection.Choice:
    """By what differs from HEAD. A path that was named and does not differ counts as changed throughout."""
    space, differing = targets.space, targets.space.snapshot(targets.snapshot.head)
    changed = {
        path: Rewritten(before="" if path in differing.new else f"{differing.head}:{path}", after="")
        for path in paths
        if path in differing.changes
    }
    edits = selected.edits(cache, space.git, contract, changed)
    edits += (selection.Edit(path, selection.Earlier.UNKNOWN) for path in paths if path not in changed)
    with suites.suite(cache, contract) as suite:
        choice = selection.reached(suite, edits)
    files = set(choice.targets)  # a file stands for all of its tests
    return replace(
        choice, targets=tuple(t for t in choice.targets if "::" not in t or t.partition("::")[0] not in files)
    )


def _before(targets: Targets, paths: set[str]) -> Snapshot:
    """The content as it would be with `paths` as HEAD has them: what their baseline is a verdict on."""
    now = targets.snapshot
    committed = {path: content_id(new) for path, (_, new) in targets.space.git.between(now.anchor, now.head).items()}
    changes = {path: id for path, id in now.changes.items() if path not in paths}
    changes |= {path: id for path, id in committed.items() if path in paths}
    return replace(now, changes=dict(sorted(changes.items())))
