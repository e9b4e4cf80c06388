"""What the background pays next: what a Stop will need, then debt and missing baselines, then records of reach."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from .. import selection
from ..base import clock
from ..payment import bills, costs, suites
from ..payment.bills import Ask, Bill
from ..payment.cache import Cache
from ..repo.git import Git
from ..repo.snapshot import Snapshot
from ..state import shelves
from ..state.records import Charges, Debt
from ..state.store import Store
from ..terms.model import Contract
from ..terms.plan import Due, Plan
from ..turn import selected, stop
from ..turn.outstanding import Outstanding
from ..turn.turn import Turn

_LONGEST = 600.0  # seconds for one run of a debt
Purpose = Literal["stop", "more tests", "debt", "verdicts", "reach"]


class Batch(Struct, kw_only=True):
    """The bills of one round."""

    purpose: Purpose
    bills: list[Bill]
    cache: Cache
    content: Snapshot
    work: str = ""  # the digest of the turn's, whose Stop will need them


def for_turns(store: Store) -> Iterator[Batch]:
    """For each open turn, the batch that its Stop would pay now; then the tests that did not fit that."""
    for record in store.all(shelves.TURN).values():
        # A copy of the turn with a budget of its own, which is never saved.
        turn = Turn(store, replace(record, charges=Charges(budget=record.charges.budget)), clock.ticks())
        with suppress(clock.OutOfTime):
            work = stop.look(turn)
            agenda = stop.plan(turn, work, Outstanding.read(store))
            content, open_cases = turn.tracker.history.latest, [c for c in agenda.cases if c.own]
            unanswered = [case.bill for case in open_cases if case.bill.name not in agenda.answered]
            needed = _unknown(turn.cache, unanswered, content)
            yield Batch(purpose="stop", bills=needed, cache=turn.cache, content=content, work=work.digest)
            rest = [
                replace(case.bill, ask=replace(case.bill.ask, first=[], only=list(tests.left)))
                for case in open_cases
                if case.bill.ask and (result := agenda.answered.get(case.bill.name)) and (tests := result.tests)
                if tests.left and not any(failure.blocks for failure in tests.failures)
            ]
            yield Batch(purpose="more tests", bills=rest, cache=turn.cache, content=content)


def for_debt(cache: Cache, plan: Plan, now: Snapshot) -> Batch:
    """Nobody waits for it, so a run may take longer than a turn would let it."""
    store, due = cache.store, []
    for contract in (each.contract for each in plan.runnable):
        if not (debt := store.get(shelves.DEBT, contract.name)) or costs.of(store, contract).retired == "rewrites":
            continue
        if suites.selects(cache, contract):
            due.append(Bill(contract=contract, ask=_debt_ask(cache, Git(store.worktree.root), contract, debt, now)))
        else:
            limited = replace(contract, timeout=contract.timeout or _LONGEST)
            due += bills.make(store.worktree, [Due(contract=limited, paths=debt.paths)], clock.Deadline())
    return Batch(purpose="debt", bills=due, cache=cache, content=now)


def for_verdicts(cache: Cache, plan: Plan, now: Snapshot) -> Batch:
    """They are the next turn's baselines."""
    plain = [due for due in plan.runnable if not suites.selects(cache, due.contract)]
    due = bills.make(cache.store.worktree, plain, clock.Deadline())
    return Batch(purpose="verdicts", bills=_unknown(cache, due, now), cache=cache, content=now)


def unrecorded(cache: Cache, contract: Contract) -> list[str]:
    with suites.suite(cache, contract) as suite:
        return selection.unrecorded(suite)


def for_reach(cache: Cache, contract: Contract, tests: list[str], now: Snapshot) -> Batch:
    due = [Bill(contract=contract, ask=_piece(cache, contract, tests, now))] if tests else []
    return Batch(purpose="reach", bills=due, cache=cache, content=now)


def _piece(cache: Cache, contract: Contract, tests: list[str], now: Snapshot) -> Ask:
    return Ask(seconds=cache.settings.budget / 2, only=tests, content_now=cache.key(contract, now))


def _debt_ask(cache: Cache, git: Git, contract: Contract, debt: Debt, now: Snapshot) -> Ask:
    """Work that no search has seen is searched first, and what that leaves joins the tests that are owed."""
    edits = selected.edits(cache, git, contract, debt.edits)
    asked = replace(_piece(cache, contract, debt.tests, now), edits=edits, content_before=debt.content_before)
    unseen = [selection.Edit(path, selection.Earlier.UNKNOWN) for path in debt.paths if path not in debt.edits]
    return replace(asked, edits=edits + unseen, only=None) if debt.paths else asked


def _unknown(cache: Cache, due: list[Bill], content: Snapshot) -> list[Bill]:
    """Less what has a verdict, and what no turn could use. None may run for longer than a turn would let it."""
    budget, unknown = cache.settings.budget, []
    for bill in (bill for bill in due if bill.contract.cache and not costs.bars(cache.store, bill, budget)):
        if missing := [part for part in bill.parts if bill.ask or not cache.get(bill.contract, content, part)]:
            limited = replace(bill.contract, timeout=min(bill.contract.timeout or budget, budget))
            unknown.append(replace(bill.only(missing), contract=limited))
    return unknown
