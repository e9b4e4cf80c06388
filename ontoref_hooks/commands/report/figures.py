"""What the gate has cost a worktree and what it has caught, summed from its ledger."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from ...base import clock
from ...payment import costs
from ...state import ledger, tables
from ...state.records.contracts import Debt
from ...state.records.spend import Spent
from ...state.records.turns import OpenTurn
from ...terms import lineage
from ...terms.model import FILES
from ...workspace import Workspace
from . import moves, spending

End = Literal["repaired", "silenced", "not-repaired", "open"]
WARNINGS = ("stale-directive", "actor-mismatch", "priced-later", "turn-time", "weakened", "over-spend")
_ROLES_IN_TURNS = ("baseline", "stop", "second run")  # as against `pay`, for which no agent waits


class Account(Struct):
    """One contract's history."""

    name: str
    pay_at: str | None = None  # None: it is no longer in force
    runs: list[ledger.Run] = []
    hits: int = 0
    blocked_turns: int = 0

    def count(self, verdict: str) -> int:
        return sum(run.verdict == verdict for run in self.runs)

    @property
    def total(self) -> float:
        return math.fsum(run.s for run in self.runs)

    @property
    def in_turns(self) -> float:
        return math.fsum(run.s for run in self.runs if run.role in _ROLES_IN_TURNS)

    @property
    def median(self) -> float | None:
        return statistics.median(run.s for run in self.runs) if self.runs else None


class BlockedTurn(Struct):
    at: float
    blocks: int
    contracts: list[str]
    end: End


class Report(Struct, kw_only=True):
    """Lists that follow the ledger have the oldest first."""

    project: str
    made: float
    since: float | None
    budget: float
    turns: list[ledger.Turn]
    accounts: list[Account]  # the dearest first
    blocked: list[BlockedTurn]
    debt: dict[str, Debt]  # by contract
    notices: Counter[str]
    warnings: list[ledger.Notice]
    pauses: int
    moves: list[moves.Move]
    spend: spending.Spending

    @property
    def waits(self) -> dict[str, float] | None:
        if not (waits := sorted(turn.s for turn in self.turns)):
            return None
        return {"median": statistics.median(waits), "p95": spending.p95(waits), "worst": waits[-1]}

    @property
    def over_budget(self) -> int:
        return sum(turn.s > turn.budget_s for turn in self.turns)

    def ended(self, end: End) -> int:
        return sum(turn.end == end for turn in self.blocked)


def gather(space: Workspace) -> Report:
    store, settings = space.store, space.terms.settings
    turns, all_runs, hits = store.entries(ledger.Turn), store.entries(ledger.Run), store.entries(ledger.Hit)
    notices, pauses, spent = store.entries(ledger.Notice), store.entries(ledger.Pause), store.entries(Spent)
    # `watch` runs at low priority and drops a run at each save, so its times and cut-offs would mislead.
    runs = [run for run in all_runs if run.role != "watch"]
    in_force = lineage.contracts_in_force(space.terms.sows, clock.now())
    moments = {run.contract: run.at_moment for run in runs if settings.planner}
    moments |= {contract.name: contract.pay_at for contract in in_force}
    blocked = _blocked(turns, store.all(tables.TURN).values())
    accounts = _accounts(moments, runs, hits, blocked)
    given = [notice for notice in notices if not notice.repeat]
    # A Turn contract with `select` or {files} and its whole run at Commit are priced as they should be.
    in_turns = {c.run.replace(FILES, ".") for c in in_force if c.pay_at == "Turn" and (c.select or c.per_file)}
    twins = [c for c in in_force if c.pay_at == "Commit" and c.run in in_turns]
    advised = (
        moves.advise(c, costs.of(store, c), accounts[c.name].runs, settings.budget) for c in in_force if c not in twins
    )
    return Report(
        project=os.path.basename(space.worktree.root),
        made=clock.now(),
        since=min((kind[0].at for kind in (turns, all_runs, hits, notices, pauses, spent) if kind), default=None),
        budget=settings.budget,
        turns=turns,
        accounts=sorted(accounts.values(), key=lambda account: (-account.in_turns, -account.total, account.name)),
        blocked=blocked,
        debt={
            name: debt for name, debt in sorted(store.all(tables.DEBT).items()) if name in moments or settings.planner
        },
        notices=Counter(notice.code for notice in given),
        warnings=[notice for notice in given if notice.code in WARNINGS],
        pauses=len(pauses),
        moves=sorted(filter(None, advised), key=lambda move: -move.seconds),
        spend=spending.sum_up(spent, settings.prices, settings.spend),
    )


def _blocked(closed: Iterable[ledger.Turn], still_open: Iterable[OpenTurn]) -> list[BlockedTurn]:
    found = [BlockedTurn(turn.at, turn.blocks, turn.blocked_for, _end(turn)) for turn in closed if turn.blocks]
    found += (
        BlockedTurn(turn.active, turn.blocks.total, turn.blocks.contracts, "open")
        for turn in still_open
        if turn.blocks.total
    )
    return sorted(found, key=lambda turn: turn.at)


def _end(turn: ledger.Turn) -> End:
    if not turn.blocked_for or not set(turn.blocked_for) <= {*turn.repaired, *turn.silenced}:
        return "not-repaired"
    return "repaired" if set(turn.blocked_for).isdisjoint(turn.silenced) else "silenced"


def _accounts(
    moments: dict[str, str], runs: Sequence[ledger.Run], hits: Sequence[ledger.Hit], blocked: Sequence[BlockedTurn]
) -> dict[str, Account]:
    reused = Counter(hit.contract for hit in hits)
    caught = Counter(name for turn in blocked for name in turn.contracts)
    names = {*moments, *reused, *caught, *(run.contract for run in runs)}
    accounts = {name: Account(name, moments.get(name), hits=reused[name], blocked_turns=caught[name]) for name in names}
    for run in runs:
        accounts[run.contract].runs.append(run)
    return accounts
