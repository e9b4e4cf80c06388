"""`pay`: the hook's planner and runner, with no turn and no budget."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from ..base import clock
from ..base.notices import Notice
from ..payment import costs, disturbance, known_reds
from ..payment.bills import Bill
from ..payment.cache import Cache
from ..payment.payer import Payer
from ..payment.results import Result
from ..payment.runner import GLANCE
from ..repo.snapshot import Snapshot
from ..state.store import Store
from ..terms.planner import Planner
from ..terms.scope import Paths
from ..turn import ahead, earlier, outside_turns, owed, wording
from .targets import Targets


class Progress(Protocol):
    def running(self, names: Sequence[str], waiting: int) -> None: ...
    def finished(self, bill: Bill, result: Result) -> None: ...


class Payment(Struct, kw_only=True):
    results: list[tuple[Bill, Result]]
    notices: list[Notice]
    not_due: list[tuple[str, str, str]]
    stopped: bool  # by an order of unknown validity
    skipped: bool  # some contracts were, for the same reason
    planned: bool  # False if an outside planner failed
    known_reds: list[str] = []  # the reds that are let pass

    @property
    def all_green(self) -> bool:
        passes = (result.outcome == "green" or bill.name in self.known_reds for bill, result in self.results)
        return self.planned and not self.stopped and all(passes)

    @property
    def refuses_commit(self) -> bool:
        """A stale contract or a typo in the terms must not keep anyone from committing the repair."""
        reds = [bill for bill, result in self.results if result.outcome == "red" and bill.name not in self.known_reds]
        return self.stopped or any(bill.contract.on_fail == "Block" for bill in reds)

    def rows(self) -> list[dict[str, object]]:
        return [
            {"sow": b.contract.sow, "contract": b.contract.id, "verdict": r.outcome, "elapsed_s": round(r.elapsed, 3)}
            for b, r in self.results
        ]


def pay(targets: Targets, progress: Progress, *, allow_known_reds: bool = False) -> Payment:
    space, store = targets.space, targets.space.store
    planner, outstanding = space.planner(on_purpose=True), targets.outstanding
    due, cache = targets.owed(planner), Cache(store, planner)
    plan, bills = due.plan, due.bills
    notices = [*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices]
    before = targets.snapshot if bills else None
    results = _run(cache, bills, before, progress, clock.Deadline()) if before else {}
    if before:
        found = disturbance.between(before, space.snapshot(before.anchor))
        notices += disturbance.blame(store, bills, results, found)
        disturbance.keep_sound(cache, bills, results, before, found.changed)
        for bill in bills:
            _learn(cache, bill, results[bill.name], harmless=not found.unexplained)
    paid = [(bill, results[bill.name]) for bill in bills]
    notices += (wording.cannot_run(bill.contract, result) for bill, result in paid if result.outcome == "cannot-run")

    known = _known_reds(targets, paid)
    for name in known if allow_known_reds else ():
        text = f"{name} is red, but only with findings that were on record before these changes."
        notices.append(Notice(code="inherited", subject=name, text=text))

    answered = [outside_turns.enter(outstanding, bill, result) for bill, result in paid]
    if targets.takes_debt and not plan.failed:
        owed.write_off(outstanding, due)
        if all(answered) and not targets.sow and len(plan.runnable) == len(plan.due):
            outstanding.planned()
    earlier.tidy(store)
    return Payment(
        results=paid,
        notices=notices,
        not_due=plan.not_due,
        stopped=bool(plan.stops),
        skipped=len(plan.runnable) < len(plan.due),
        planned=not plan.failed,
        known_reds=known if allow_known_reds else [],
    )


def run(
    store: Store, planner: Planner, bills: Sequence[Bill], progress: Progress, deadline: clock.Deadline
) -> dict[str, Result]:
    """Only run them, side by side where their locks allow. Nothing is put on record."""
    return _run(Cache(store, planner), bills, store.snapshot(clock.Deadline(grace=1)), progress, deadline)


def _run(
    cache: Cache, bills: Sequence[Bill], content: Snapshot, progress: Progress, deadline: clock.Deadline
) -> dict[str, Result]:
    ahead.clear_the_way(cache.store)
    payer, results = Payer(cache, bills, content, deadline), {}
    for ended in payer.pulses(GLANCE):
        for bill, result in ended:
            results[bill.name] = result
            if not clock.interrupted():
                progress.finished(bill, result)
        if running := [name for job in payer.runner.running for name in job.names]:
            progress.running(running, len(payer.runner.waiting))
    return results


def _known_reds(targets: Targets, paid: Sequence[tuple[Bill, Result]]) -> list[str]:
    """What is seen on committed content goes on record, and so does a red that has shrunk."""
    store, known = targets.space.store, []
    changed = Paths(targets.uncommitted() if paid else ())
    for bill, result in paid:
        if result.outcome == "red" and known_reds.is_known(store, bill, result, changed.all):
            known.append(bill.name)
        if (
            bill.name in known
            or not disturbance.voids(changed, bill)
            or (result.outcome == "green" and targets.moment == "Commit")
        ):
            known_reds.note(store, bill, result)
    return known


def _learn(cache: Cache, bill: Bill, result: Result, *, harmless: bool) -> None:
    """A contract that was retired for rewriting files comes back with a run that has changed none."""
    costs.enter(cache.store, bill, result, "pay")
    if result.outcome in ("green", "red"):
        costs.learn(cache.store, bill, result, cache.settings.budget)
        if harmless and costs.of(cache.store, bill.contract).retired == "rewrites":
            costs.note(cache.store, bill.contract, retired="", rewrites=0)
