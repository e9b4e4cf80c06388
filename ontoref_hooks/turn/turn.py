"""An open turn in one worktree, as one event has it: its record, and the parts that keep that."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

from .. import hosts
from ..base import clock
from ..base.errors import Problem
from ..payment.cache import Cache
from ..repo.git import Git
from ..repo.worktree import TERMS, Worktree
from ..state import ledger, tables
from ..state.records.turns import Charges, OpenTurn
from ..state.store import Store
from ..terms import loading, planner
from ..terms.model import Contract, Terms
from ..terms.scope import Paths
from ..terms.trust import Trust
from . import announced, earlier, history
from .budget import Budget
from .tracking import Tracker

ABANDONED_AFTER = clock.DAY


def session_lock(worktree: Worktree, session: str) -> str:
    """Whoever holds this lock may change the session's record and its turn."""
    return f"session {worktree.name} {session}"


class Turn:
    """The terms and the history are loaded on demand, since most events need neither."""

    def __init__(self, store: Store, record: OpenTurn, arrived: float) -> None:
        self.store, self.record, self.worktree = store, record, store.worktree
        self.budget = Budget(record.charges, arrived)
        self.tracker = Tracker(store, record.session, record.calls, self.budget, self._sift, record.active)
        self.closed = False
        self._has_run = False

    @classmethod
    def new(cls, store: Store, session: str, terms: Terms, arrived: float) -> Self:
        now, charges = clock.now(), Charges(budget=terms.settings.budget)
        turn = cls(
            store, OpenTurn(session=session, terms=terms.digest, opened=now, active=now, charges=charges), arrived
        )
        turn.terms = terms
        return turn

    @cached_property
    def terms(self) -> Terms:
        """Those that it opened with."""
        return self.store.get(tables.TERMS, self.record.terms) or loading.current(self.store, "glance")

    @cached_property
    def planner(self) -> planner.Planner:
        now, readings, limit = self.record.opened, self.record.readings, planner.HOOK_PROBE_LIMIT
        trust = Trust(self.store)
        return planner.Planner(self.worktree, self.terms, trust, now=now, probe_limit=limit, readings=readings)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.store, self.planner)

    @property
    def git(self) -> Git:
        return Git(self.worktree.root, self.budget.for_git())

    def begin(self) -> None:
        """Record the content and the tools that it opens with, and copy what a proof may need. Raises OutOfTime."""
        self.tracker.open()
        opening, selecting = self.tracker.history.opening, [c for c in self.terms.contracts if c.select]
        in_turns = (contract for contract in self.terms.contracts if contract.pay_at == "Turn")
        self.tracker.history.signs = {contract.name: self.cache.surroundings.sign(contract) for contract in in_turns}
        dirty = Paths(opening.changes if selecting else ())
        earlier.keep(self.store, opening, {path for contract in selecting for path in dirty.read_by(contract)})

    def written(self, since: float = 0) -> list[str]:
        """What its tools plainly wrote. It takes no snapshot to know that."""
        return announced.written(self.store, self.record.session, max(since, self.record.opened))

    def may_have_installed(self, contract: Contract) -> bool:
        """Whether a change in the contract's surroundings may be its doing."""
        return self.record.calls.ran_programs or not self.record.calls.edits.keys().isdisjoint(contract.ignored)

    def known_work(self) -> list[str]:
        """What it is known to have changed, with no further look at the tree."""
        try:
            seen = history.work(self.tracker.history).own.all
        except (clock.OutOfTime, Problem):
            seen = []
        return sorted({*seen, *self.written()})

    def count_run(self) -> None:
        self.record.runs += 1
        self._has_run = True

    def count_hit(self, contract: str) -> None:
        self.record.hits += 1
        self.store.record(ledger.Hit(contract=contract))

    def renew(self) -> None:
        """At a person's prompt."""
        self.budget.renew()
        self.record.blocks.count = 0
        self.record.readings.clear()

    def save(self) -> None:
        if not self.closed:
            self._charge()
            self.store.put(tables.TURN, self.record.session, self.record)
            self.tracker.save()

    def close(self, outcome: str, repaired: Sequence[str] = (), silenced: Sequence[str] = ()) -> None:
        self._charge()
        self.closed, record, store = True, self.record, self.store
        store.put(tables.TURN, record.session, None)
        store.put(tables.HISTORY, record.session, None)
        announced.tidy(store, {session: turn.calls.looked for session, turn in store.all(tables.TURN).items()})
        earlier.tidy(store)
        entry = ledger.Turn(
            session=record.session,
            outcome=outcome,
            s=round(self.budget.longest_wait, 3),
            budget_s=self.budget.total,
            runs=record.runs,
            hits=record.hits,
            blocks=record.blocks.total,
            blocked_for=record.blocks.contracts,
            repaired=list(repaired),
            silenced=list(silenced),
        )
        store.record(entry)

    def _charge(self) -> None:
        self.budget.charge(busy=self._has_run or ("planner" in vars(self) and self.planner.asked))
        self.record.active = clock.now()

    def _sift(self, untracked: list[str]) -> list[str]:
        """Those that the terms concern."""
        if self.terms.settings.planner:
            return untracked
        paths = Paths(untracked)
        kept = {path for contract in self.terms.contracts for path in paths.read_by(contract)}
        kept.update(path for sow in self.terms.sows if sow.probe for path in paths.matching(sow.scope))
        kept.update(path for path in hosts.SETTINGS_FILES if path in paths)
        return [path for path in untracked if path in kept or TERMS in path]
