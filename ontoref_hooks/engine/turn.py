"""An open turn in one worktree: its stored record, its budget, and the tracker of its changes."""

from contextlib import suppress
from functools import cached_property
from typing import Self

from .. import hosts
from ..authorship import changes, declared_writes, earlier, history
from ..authorship.tracker import Tracker
from ..base import clock
from ..base.errors import Problem
from ..repo.git import Git
from ..repo.worktree import TERMS, Worktree
from ..state import ledger, tables
from ..state.budget import Budget
from ..state.records.results import Account
from ..state.records.turns import Charges, OpenTurn
from ..state.store import StateError, Store
from ..terms import loading, planner
from ..terms.model import Terms
from ..terms.patterns import Paths
from ..terms.trust import Trust
from .planning.cache import Cache
from .planning.checks import Work


def session_lock(worktree: Worktree, session: str) -> str:
    """Return the name of the lock whose holder may change the session's record and its turn."""
    return f"session {worktree.name} {session}"


class Turn:
    """An open turn. Its terms and its history are loaded on demand, since most events need neither."""

    def __init__(self, store: Store, record: OpenTurn, arrived: float) -> None:
        self.store = store
        self.record = record
        self.worktree = store.worktree
        self.budget = Budget(record.charges, arrived)
        self.tracker = Tracker(
            store, record.session, record.calls, self.budget, self._relevant_untracked, record.active
        )
        self.closed = False
        self._has_run = False
        self._work: Work | None = None

    @classmethod
    def new(cls, store: Store, session: str, terms: Terms, arrived: float) -> Self:
        now = clock.now()
        charges = Charges(budget=terms.settings.budget)
        record = OpenTurn(session=session, terms=terms.digest, opened=now, active=now, charges=charges)
        turn = cls(store, record, arrived)
        turn.terms = terms
        return turn

    @cached_property
    def terms(self) -> Terms:
        """The terms that the turn opened with."""
        return self.store.get(tables.TERMS, self.record.terms) or loading.current(self.store, "glance")

    @cached_property
    def planner(self) -> planner.Planner:
        return planner.Planner(
            self.worktree,
            self.terms,
            Trust(self.store),
            now=self.record.opened,
            probe_limit=planner.HOOK_PROBE_LIMIT,
            readings=self.record.readings,
        )

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.store, self.planner)

    @property
    def git(self) -> Git:
        return Git(self.worktree.root, self.budget.for_git())

    def begin(self) -> None:
        """Record the content and the tools that it opens with, and copy what a proof may need. Raises OutOfTime."""
        self.tracker.open()
        record, environment = self.tracker.history, self.cache.environment
        contracts = [contract for contract in self.terms.contracts if contract.pay_at == "Turn"]
        record.fingerprints = {contract.name: environment.fingerprint(contract) for contract in contracts}
        uncommitted = Paths(record.opening.changes)
        read = {path for contract in contracts for path in uncommitted.read_by(contract)}
        tracked = set(uncommitted.all).difference(record.opening.untracked)
        earlier.keep(self.worktree, record.opening, [*sorted(tracked), *sorted(read - tracked)])

    def work(self) -> Work:
        """Return what the turn has done, as of its latest look at the tree. Raises OutOfTime if it has had none."""
        latest = self.tracker.history.latest
        if self._work is None or self._work.changes.present is not latest:
            record = self.record
            self._work = Work(
                changes=changes.of_turn(self.tracker.history),
                opened=record.opened,
                session=record.session,
                occasion=f"{record.opened} {record.calls.count}",
                blocked_for={name: record.blocks.tests.get(name, []) for name in record.blocks.contracts},
                run_first=record.blocks.run_first,
                tests_at_block=record.blocks.tests_in_changed_files,
                earlier_fingerprints=self._fingerprints_it_may_have_changed(),
            )
        return self._work

    def _fingerprints_it_may_have_changed(self) -> dict[str, str]:
        """Return the earlier fingerprint of each environment that the turn may have changed.

        A program that the turn ran may have installed packages, and so may an edit of a file that git ignores.
        """
        calls, at_opening = self.record.calls, self.tracker.history.fingerprints
        if calls.ran_programs:
            return at_opening
        if not calls.edits:
            return {}
        names = [each.name for each in self.terms.contracts if not calls.edits.keys().isdisjoint(each.ignored)]
        return {name: at_opening[name] for name in names if name in at_opening}

    def written(self, since: float = 0) -> list[str]:
        """Return the paths that the turn's tools named as theirs to write. This takes no snapshot."""
        return declared_writes.written(self.store, self.record.session, max(since, self.record.opened))

    def known_work(self) -> list[str]:
        """Return the paths that the turn is known to have changed, with no further look at the tree."""
        try:
            seen = history.own_paths(self.tracker.history)
        except (clock.OutOfTime, Problem):
            seen = []
        return sorted({*seen, *self.written()})

    def count_runs(self, runs: int) -> None:
        self.record.runs += runs
        self._has_run = True

    def count_hit(self, contract: str) -> None:
        self.record.hits += 1
        self.store.record(ledger.CacheHitEntry(contract=contract))

    def renew(self) -> None:
        """Give the turn a fresh budget and fresh probes, as a person's prompt does."""
        self.tracker.person_prompts()
        self.budget.renew()
        self.record.blocks.count = 0
        self.record.readings.clear()

    def save(self) -> None:
        if not self.closed:
            self.charge()
            self.store.put(tables.TURN, self.record.session, self.record)
            self.tracker.save()

    def save_before_runs(self) -> None:
        """Make ready for being killed while the checks run. A result that cannot be kept can still be told."""
        self.save()
        with suppress(StateError):
            self.store.commit()

    def close(self, outcome: str, account: Account | None = None) -> None:
        self.charge()
        self.closed = True
        record, store = self.record, self.store
        latest = self.tracker.history.latest if account else None
        store.put(tables.TURN, record.session, None)
        store.put(tables.HISTORY, record.session, None)
        last_snapshots = {session: turn.calls.looked for session, turn in store.all(tables.TURN).items()}
        declared_writes.tidy(store, last_snapshots)
        earlier.tidy(store, likely_next=latest)
        entry = ledger.TurnEntry(
            session=record.session,
            outcome=outcome,
            s=round(self.budget.longest_wait, 3),
            budget_s=self.budget.total,
            runs=record.runs,
            hits=record.hits,
            blocks=record.blocks.total,
            blocked_for=record.blocks.contracts,
        )
        if account:
            entry.repaired, entry.silenced = account.repaired, account.silenced
            entry.unconfirmed = account.unconfirmed
            entry.changed_tests = sum(change.how == "changed" for change in account.changed_tests)
            entry.untested = len(account.untested)
        store.record(entry)

    def charge(self) -> None:
        self.budget.charge(busy=self._has_run or ("planner" in vars(self) and self.planner.has_run_commands))
        self.record.active = clock.now()

    def _relevant_untracked(self, untracked: list[str]) -> list[str]:
        """Return the untracked paths that the terms concern."""
        if self.terms.settings.planner:
            return untracked
        paths = Paths(untracked)
        kept = {path for contract in self.terms.contracts for path in paths.read_by(contract)}
        kept.update(path for sow in self.terms.sows if sow.probe for path in paths.matching(sow.scope))
        kept.update(path for path in hosts.SETTINGS_FILES if path in paths)
        return [path for path in untracked if path in kept or TERMS in path]
