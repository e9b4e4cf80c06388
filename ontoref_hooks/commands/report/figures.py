"""What the gate has cost a worktree, what it has caught, and what the turns have spent, summed from the ledger."""

import math
import os
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ...base import clock
from ...engine.planning import costs
from ...engine.replying import account
from ...spend import limits, totals
from ...spend.totals import Prices, Total
from ...state import ledger, tables
from ...state.records.checks import Cost, Pending
from ...state.records.spend import Spent
from ...state.records.turns import OpenTurn
from ...terms import lineage
from ...terms.model import FILES, Contract, Limits
from ...workspace import Workspace

FEWEST_TURNS = 10  # that must be on record before a limit is suggested
_HEADROOM = 2  # times the 95th percentile: a limit is for the turn that runs away, and not for a long one

End = Literal["repaired", "silenced", "unconfirmed", "not-repaired", "open"]
WARNINGS = ("stale-directive", "actor-mismatch", "priced-later", "turn-time", "weakened", "test-changed", "over-spend")
# The roles of the runs that an agent waited for. The last two are found only in the ledgers of earlier releases.
_ROLES_IN_TURNS = ("stop", "proof", "baseline", "second run")

# A Turn check above the first share of the budget should move to Commit, since a block and its repair take four runs.
# A Commit check below the second should move to Turn. The gap keeps a check from being sent back and forth.
_EXPENSIVE_SHARE = 1 / 4
_CHEAP_SHARE = 1 / 10
_RECENT_RUNS = 9


class TurnSpend(Struct, kw_only=True):
    session: str
    began: float
    total: Total
    subagents: Total
    repairs: Total
    stopped: bool


class Spending(Struct, kw_only=True):
    limits: Limits
    turns: list[TurnSpend]  # the oldest first
    total: Total
    repairs: Total  # between a block and the next Stop
    by_model: dict[str, Total]
    by_subagent: dict[tuple[str, str], Total]
    suggested: Limits | None

    def turns_over(self, proposed: Limits) -> int:
        """Return how many turns would have gone past the proposed limits."""
        return sum(limits.level(turn.total, proposed) == "over" for turn in self.turns)


def sum_up(entries: Iterable[Spent], prices: Prices, in_force: Limits) -> Spending:
    """Return the totals of the turns' spend. `in_force` has the present limits."""
    by_turn = {(entry.session, entry.began): entry for entry in entries}  # a later entry replaces an earlier one
    latest = sorted(by_turn.values(), key=lambda entry: entry.began)
    shares = [share for entry in latest for share in entry.shares]
    turns = [_turn_spend(entry, prices) for entry in latest]
    return Spending(
        limits=in_force,
        turns=turns,
        total=totals.total(shares, prices, sum(entry.calls for entry in latest)),
        repairs=totals.total((share for share in shares if share.repairing), prices),
        by_model=totals.by_model(shares, prices),
        by_subagent=totals.by_subagent(shares, prices),
        suggested=suggest([turn.total for turn in turns]),
    )


def _turn_spend(entry: Spent, prices: Prices) -> TurnSpend:
    return TurnSpend(
        session=entry.session,
        began=entry.began,
        total=totals.total(entry.shares, prices, entry.calls),
        subagents=totals.total((share for share in entry.shares if share.agent), prices),
        repairs=totals.total((share for share in entry.shares if share.repairing), prices),
        stopped=entry.stopped,
    )


def suggest(turns: Sequence[Total]) -> Limits | None:
    """Return limits that would stop only a runaway turn, or None if too little is on record."""
    if len(turns) < FEWEST_TURNS:
        return None
    tokens = math.ceil(_limit_for([turn.tokens for turn in turns]))
    calls = math.ceil(_limit_for([turn.calls for turn in turns]))
    usd = _limit_for([turn.priced for turn in turns])
    suggested = Limits(tokens=tokens or None, calls=calls or None)
    if usd and not any(turn.unpriced for turn in turns):
        suggested = replace(suggested, usd=max(usd, 0.01))
    if not suggested.limited:
        return None
    return suggested


def p95(values: Sequence[float]) -> float:
    """Return the 95th percentile by nearest rank, so that it is a value that a turn really had."""
    return sorted(values)[math.ceil(len(values) * 0.95) - 1]


def _limit_for(values: Sequence[float]) -> float:
    """Return the 95th percentile with headroom, rounded up to one significant figure."""
    limit = _HEADROOM * p95(values)
    if not limit:
        return 0
    places = -math.floor(math.log10(limit))
    leading = round(limit * 10.0**places, 6)  # without the rounding, 3.0000000001 would become 4
    return round(math.ceil(leading) / 10.0**places, places)


class CheckHistory(Struct):
    """The runs of one check."""

    name: str
    pay_at: str | None = None  # None: it is no longer in force
    runs: list[ledger.RunEntry] = []
    hits: int = 0
    blocked_turns: int = 0

    def count(self, verdict: str) -> int:
        return sum(run.verdict == verdict for run in self.runs)

    @property
    def total_seconds(self) -> float:
        return math.fsum(run.s for run in self.runs)

    @property
    def seconds_in_turns(self) -> float:
        return math.fsum(run.s for run in self.runs if run.role in _ROLES_IN_TURNS)

    @property
    def median_seconds(self) -> float | None:
        if not self.runs:
            return None
        return statistics.median(run.s for run in self.runs)


class BlockedTurn(Struct):
    at: float
    blocks: int
    contracts: list[str]
    end: End


class Move(Struct):
    """Advice to run a check at another moment."""

    contract: Contract
    to: str
    seconds: float
    cut_off: bool = False  # if so, `seconds` is only a lower bound


class Waits(Struct):
    """How long turns have waited for the hook, in seconds."""

    median: float
    p95: float
    worst: float


class Figures(Struct, kw_only=True):
    """All the figures. Turns, blocks and warnings have the oldest first."""

    project: str
    made: float  # when the report was made
    since: float | None  # the time of the oldest entry
    budget: float
    turns: list[ledger.TurnEntry]
    checks: list[CheckHistory]  # the most expensive first
    blocked: list[BlockedTurn]
    pending: dict[str, Pending]  # by check
    notices: Counter[str]
    warnings: list[ledger.NoticeEntry]
    pauses: int
    moves: list[Move]
    spend: Spending

    @property
    def waits(self) -> Waits | None:
        seconds = [turn.s for turn in self.turns]
        if not seconds:
            return None
        return Waits(statistics.median(seconds), p95(seconds), max(seconds))

    @property
    def used_checks(self) -> list[CheckHistory]:
        return [check for check in self.checks if check.runs or check.hits]

    @property
    def over_budget(self) -> int:
        return sum(turn.s > turn.budget_s for turn in self.turns)

    @property
    def changed_tests(self) -> int:
        """How many times a turn changed what a test expects."""
        return sum(turn.changed_tests for turn in self.turns)

    @property
    def untested(self) -> int:
        """How many times a turn changed a function that no test enters."""
        return sum(turn.untested for turn in self.turns)

    def blocks_that_ended(self, end: End) -> int:
        return sum(turn.end == end for turn in self.blocked)


def gather(space: Workspace) -> Figures:
    store = space.store
    settings = space.terms.settings
    turns = account.ended_turns(store)
    all_runs = store.entries(ledger.RunEntry)
    hits = store.entries(ledger.CacheHitEntry)
    notices = store.entries(ledger.NoticeEntry)
    pauses = store.entries(ledger.PauseEntry)
    spent = store.entries(Spent)
    first_times = [entries[0].at for entries in (turns, all_runs, hits, notices, pauses, spent) if entries]

    # `watch` runs at low priority and drops a run at each save, so its times and cut-offs would mislead.
    runs = [run for run in all_runs if run.role != "watch"]
    in_force = lineage.contracts_in_force(space.terms.sows, clock.now())
    moments: dict[str, str] = {}
    if settings.planner:  # its checks are known only by their runs
        moments = {run.contract: run.at_moment for run in runs}
    moments |= {contract.name: contract.pay_at for contract in in_force}

    blocked = _blocked_turns(turns, store.all(tables.TURN).values())
    checks = _histories(moments, runs, hits, blocked)
    pending = {name: work for name, work in sorted(store.all(tables.PENDING).items()) if work.is_due}
    if not settings.planner:
        pending = {name: entry for name, entry in pending.items() if name in moments}
    given = [notice for notice in notices if not notice.repeat]
    return Figures(
        project=os.path.basename(space.worktree.root),
        made=clock.now(),
        since=min(first_times, default=None),
        budget=settings.budget,
        turns=turns,
        checks=sorted(checks.values(), key=lambda check: (-check.seconds_in_turns, -check.total_seconds, check.name)),
        blocked=blocked,
        pending=pending,
        notices=Counter(notice.code for notice in given),
        warnings=[notice for notice in given if notice.code in WARNINGS],
        pauses=len(pauses),
        moves=_moves(space, in_force, checks),
        spend=sum_up(spent, settings.prices, settings.spend),
    )


def _blocked_turns(ended: Iterable[ledger.TurnEntry], still_open: Iterable[OpenTurn]) -> list[BlockedTurn]:
    blocked = [BlockedTurn(turn.at, turn.blocks, turn.blocked_for, _ending(turn)) for turn in ended if turn.blocks]
    for turn in still_open:
        if turn.blocks.total:
            blocked.append(BlockedTurn(turn.active, turn.blocks.total, turn.blocks.contracts, "open"))
    return sorted(blocked, key=lambda turn: turn.at)


def _ending(turn: ledger.TurnEntry) -> End:
    broken = set(turn.blocked_for)
    if not broken or broken.difference(turn.repaired, turn.silenced, turn.unconfirmed):
        return "not-repaired"
    if broken.intersection(turn.silenced):
        return "silenced"
    if broken.intersection(turn.unconfirmed):
        return "unconfirmed"
    return "repaired"


def _histories(
    moments: dict[str, str],
    runs: Sequence[ledger.RunEntry],
    hits: Sequence[ledger.CacheHitEntry],
    blocked: Sequence[BlockedTurn],
) -> dict[str, CheckHistory]:
    hit_counts = Counter(hit.contract for hit in hits)
    block_counts = Counter(name for turn in blocked for name in turn.contracts)
    names = {*moments, *hit_counts, *block_counts, *(run.contract for run in runs)}
    checks = {}
    for name in names:
        checks[name] = CheckHistory(name, moments.get(name), hits=hit_counts[name], blocked_turns=block_counts[name])
    for run in runs:
        checks[run.contract].runs.append(run)
    return checks


def _moves(space: Workspace, contracts: Sequence[Contract], checks: dict[str, CheckHistory]) -> list[Move]:
    """Return the checks that should run at another moment, the slowest first."""
    # Where a turn runs part of a command, by `select` or {files}, the whole run belongs at Commit however quick it is.
    run_in_part = set()
    for contract in contracts:
        if contract.pay_at == "Turn" and (contract.select or contract.per_file):
            run_in_part.add(contract.run.replace(FILES, "."))

    moves = []
    for contract in contracts:
        if contract.pay_at == "Commit" and contract.run in run_in_part:
            continue
        cost = costs.of(space.store, contract)
        if move := advise_move(contract, cost, checks[contract.name].runs, space.terms.settings.budget):
            moves.append(move)
    return sorted(moves, key=lambda move: -move.seconds)


def advise_move(contract: Contract, cost: Cost, runs: Sequence[ledger.RunEntry], budget: float) -> Move | None:
    """Return the moment that would suit a check better, if there is one.

    The last run and the recent ones must agree, so that neither one cold run nor an old command moves a check.
    """
    last = max(cost.estimate(contract.cost) or 0, cost.at_least)
    usual = last
    if runs:
        usual = statistics.median(run.s for run in runs[-_RECENT_RUNS:])
    is_expensive = min(last, usual) > budget * _EXPENSIVE_SHARE
    is_cheap = cost.measured is not None and max(last, usual) <= budget * _CHEAP_SHARE

    # With `select`, a turn runs only as many tests as fit, however long the whole suite is.
    if contract.pay_at == "Turn" and is_expensive and not contract.select:
        if last == cost.at_least:
            return Move(contract, "Commit", last, cut_off=True)
        return Move(contract, "Commit", usual)
    if contract.pay_at == "Commit" and is_cheap:
        return Move(contract, "Turn", usual)
    return None
