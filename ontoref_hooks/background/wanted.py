"""What the background pays next: what a Stop will need, then debt and missing baselines, then records of reach."""

import os
from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from .. import selection
from ..base import clock, files
from ..base.errors import Problem
from ..payment import bills, costs, suites
from ..payment.bills import Ask, Bill
from ..payment.cache import Cache
from ..repo.git import Git
from ..repo.snapshot import Snapshot
from ..state import tables
from ..state.records.contracts import Debt
from ..state.records.turns import Charges
from ..state.store import Store
from ..terms.model import Contract
from ..terms.plan import Due, Plan
from ..terms.scope import Paths
from ..turn import ahead, selected, stop
from ..turn.outstanding import Outstanding
from ..turn.turn import Turn

_LONGEST = 600.0  # seconds for one run that no turn waits for
Purpose = Literal["stop", "more tests", "reds", "debt", "verdicts", "reach"]


class Batch(Struct, kw_only=True):
    """The bills of one round."""

    purpose: Purpose
    bills: list[Bill]
    cache: Cache
    content: Snapshot
    session: str = ""  # whose open turn they are for
    work: str = ""  # the digest of that turn's, if its Stop will need them
    half_done: bool = False  # the content holds the work of another turn than the one that they are for


def for_turns(store: Store) -> list[Batch]:
    """What the Stop of each open turn would pay now; then the tests that did not fit that."""
    batches = []
    for record in store.all(tables.TURN).values():
        # A copy of the turn with a budget of its own, which is never saved.
        turn = Turn(store, replace(record, charges=Charges(budget=record.charges.budget)), clock.ticks())
        with suppress(clock.OutOfTime, Problem):  # it may have closed meanwhile; of any other fault its Stop will tell
            batches += _for_turn(turn)
    return sorted(batches, key=lambda batch: batch.purpose != "stop")


def _for_turn(turn: Turn) -> list[Batch]:
    work = stop.look(turn)
    agenda = stop.plan(turn, work, Outstanding.read(turn.store))
    unanswered, more = [], []
    for bill in (case.bill for case in agenda.cases if case.own):
        if not (answer := agenda.answered.get(bill.name)):
            unanswered.append(bill)
        elif bill.ask and (tests := answer.tests) and tests.left and not any(each.blocks for each in tests.failures):
            more.append(replace(bill, ask=replace(bill.ask, first=[], only=list(tests.left))))
    cache, content, session = turn.cache, turn.tracker.history.latest, turn.record.session
    needed = _unknown(cache, unanswered, content)
    return [
        Batch(purpose="stop", bills=needed, cache=cache, content=content, session=session, work=work.digest),
        Batch(purpose="more tests", bills=more, cache=cache, content=content, session=session),
    ]


def for_reds(cache: Cache, plan: Plan, now: Snapshot) -> Batch:
    """Those that were proved here, and that somebody may have mended since."""
    store, due = cache.store, []
    for contract in _harmless(store, plan):
        if not (red := store.get(tables.RED, contract.name)) or not ahead.may_be_mended(store, red):
            continue
        if not suites.selects(cache, contract):
            due += _unhurried(store, contract, red.parts)
        elif red.parts:
            due.append(Bill(contract=contract, ask=_piece(cache, contract, red.parts, now)))
    return Batch(purpose="reds", bills=due, cache=cache, content=now)


def for_debt(cache: Cache, plan: Plan, now: Snapshot, at_work: Collection[str]) -> Batch:
    """Beside the half-done work of other sessions, only a test's proof can still tell whose a failure is."""
    store, due = cache.store, []
    for contract in _harmless(store, plan):
        if not (debt := store.get(tables.DEBT, contract.name)) or debt.session in at_work:
            continue
        if suites.selects(cache, contract):
            due.append(Bill(contract=contract, ask=_debt_ask(cache, contract, debt, now)))
        elif not at_work:
            due += _unhurried(store, contract, debt.paths)
    return Batch(purpose="debt", bills=due, cache=cache, content=now, half_done=bool(at_work))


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


def changed_since(store: Store, contract: Contract, debt: Debt, now: Snapshot) -> bool:
    """Whether what the contract reads has been written since the debt last grew, what may be litter aside."""
    paths = set(Paths(now.changes).read_by(contract)).difference(now.untracked).union(debt.paths, debt.edits)
    since = max(debt.since, debt.grown) * files.SECOND_NS
    return any(os.path.lexists(file) and files.changed_at(file) > since for file in map(store.worktree.path, paths))


def _harmless(store: Store, plan: Plan) -> list[Contract]:
    return [due.contract for due in plan.runnable if costs.of(store, due.contract).retired != "rewrites"]


def _unhurried(store: Store, contract: Contract, paths: list[str]) -> list[Bill]:
    """Nobody waits for it, so a run may take longer than a turn would let it."""
    limited = replace(contract, timeout=contract.timeout or _LONGEST)
    return bills.make(store.worktree, [Due(contract=limited, paths=paths)], clock.Deadline())


def _piece(cache: Cache, contract: Contract, tests: list[str], now: Snapshot) -> Ask:
    return Ask(seconds=cache.settings.budget / 2, only=tests, content_now=cache.key_of_passes(contract, now))


def _debt_ask(cache: Cache, contract: Contract, debt: Debt, now: Snapshot) -> Ask:
    """Work that no search has seen is searched first, and what that leaves joins the tests that are owed."""
    edits = selected.edits(cache, Git(cache.store.worktree.root), contract, debt.edits)
    before = None if changed_since(cache.store, contract, debt, now) else debt.content_before
    asked = replace(_piece(cache, contract, debt.tests, now), edits=edits, content_before=before)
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
