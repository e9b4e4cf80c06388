"""`watch`: paying the Turn contracts as files settle, so that a baseline is known before an agent's first edit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Protocol

from msgspec.structs import replace

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..commands.workspace import Workspace
from ..payment import bills, costs, disturbance
from ..payment.bills import Bill
from ..payment.cache import LIFE, Cache
from ..payment.payer import Payer, paying_lock
from ..payment.results import Result
from ..payment.runner import GLANCE, Runner
from ..repo.snapshot import Snapshot
from ..terms import loading
from ..terms.plan import Request
from ..terms.planner import Planner
from ..terms.scope import Paths
from ..terms.trust import Trust
from ..turn import outside_turns
from ..turn.outstanding import Outstanding
from .check_writes import Echoes
from .listening import Listener

_NICENESS = 10
# Seconds to wait for a change before the next look.
_AFTER_RUNS = 0.2
_IN_DOUBT = 1.5
_AT_REST = 10.0  # trust, dates and the environment change with no event in the tree


class Board(Protocol):
    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


class Watcher:
    """Looks at the tree, pays what has no verdict, and waits, until a signal ends it."""

    def __init__(self, space: Workspace, board: Board) -> None:
        self.space, self.board = space, board
        self.listener, self.echoes = Listener(space.git), Echoes()
        self._tried: dict[str, tuple[str, float]] = {}  # for each contract: what its last run was on, and when

    def run(self) -> None:
        os.nice(_NICENESS)
        while not clock.interrupted():
            self._open_state()
            self.listener.wait(
                _AFTER_RUNS if self.space.store.locks.held_elsewhere(paying_lock(self.space.worktree)) else self._look()
            )

    def _open_state(self) -> None:
        """Afresh each time, since its folder may be deleted at any moment."""
        space = self.space
        space.store.close()
        del space.store
        if not Trust(space.store).given:
            raise space.state_problem or Problem("this repository is not trusted", "Run `ontoref-hook trust`.")
        if not space.store.locks.take(f"watch {space.worktree.name}"):
            raise Problem("this worktree is being watched already", "Stop the other `ontoref-hook watch`.")

    def _look(self) -> float:
        """Return how long to wait for a change."""
        space = self.space
        space.terms = loading.current(space.store, "hook")
        tree = Paths(space.git.paths())
        self.listener.follow(tree.all)
        planner, now = space.planner(), space.snapshot()
        self.echoes.after_rest(now, set(tree.all).difference(now.untracked) or tree.all)
        unknown = self._unknown(self._due(planner, tree, now), planner, now)
        if not unknown:
            space.save()
            return _AT_REST
        paid = Round(self, unknown, now)
        paid.pay(planner)
        self.echoes.after_runs(paid.after)
        self._note_tries(paid, planner)
        return _IN_DOUBT if self.echoes.in_doubt else _AFTER_RUNS

    def _note_tries(self, paid: Round, planner: Planner) -> None:
        """A run may leave no verdict, as when it cannot start or writes in its own scope. It is not repeated as is."""
        cache, content = Cache(self.space.store, planner), self.echoes.left_out_of(paid.before)
        for name, bill in paid.bills.items():
            if name in paid.dropped:
                self._tried.pop(name, None)
            else:
                self._tried[name] = cache.key(bill.contract, content), clock.now()

    def _due(self, planner: Planner, tree: Paths, now: Snapshot) -> list[Bill]:
        plan = planner.plan(Request(moments=["Turn"], paths=tree), clock.Deadline())
        notices = [*(fault.notice() for fault in planner.terms.faults), *plan.stops, *plan.notices]
        if rewritten := sorted(self.echoes.paths.intersection(now.changes).difference(now.untracked)):
            text = f"{listing(rewritten)} changed in run after run, so a contract may be rewriting it."
            notices.append(Notice(code="mutated", subject=rewritten[0], text=text))
        self.board.keep_only([due.contract.name for due in plan.due])
        self.board.tell(notices)
        for due in plan.due:
            if due.action != "run":
                self.board.show(due.contract.name, due.action)
        return bills.make(self.space.worktree, plan.runnable, clock.Deadline())

    def _unknown(self, due: Sequence[Bill], planner: Planner, now: Snapshot) -> list[Bill]:
        """What is left to run of the bills. The board is told how the rest stands."""
        store, budget = self.space.store, planner.terms.settings.budget
        cache, tries, content = Cache(store, planner), Cache(store, planner), self.echoes.left_out_of(now)
        unknown = []
        for bill in due:
            contract, cost = bill.contract, costs.of(store, bill.contract)
            verdicts = {part: cache.get(contract, now, part) for part in bill.parts}
            missing = [part for part, verdict in verdicts.items() if verdict is None]
            tried_on, tried_at = self._tried.get(contract.name, ("", 0))
            if not missing:
                green = all(verdict and verdict.green for verdict in verdicts.values())
                self.board.show(contract.name, "green" if green else "red", cost.measured)
            elif not contract.cache or cost.bars(budget):
                self.board.show(contract.name, "not watched")
            elif tried_on != tries.key(contract, content) or clock.now() - tried_at > LIFE:
                self.board.show(contract.name, "waiting")
                limited = replace(contract, timeout=min(contract.timeout or budget, budget))
                unknown.append(replace(bill, contract=limited, files=missing if bill.files else []))
        return unknown


class Round:
    """One payment, on the content `before`."""

    def __init__(self, watcher: Watcher, due: Sequence[Bill], before: Snapshot) -> None:
        self.watcher, self.space, self.board = watcher, watcher.space, watcher.board
        self.bills = {bill.contract.name: bill for bill in due}
        self.before = self.after = before
        self.dropped: set[str] = set()
        self.restored: set[str] = set()
        self._costs = {name: costs.of(self.space.store, bill.contract) for name, bill in self.bills.items()}

    def pay(self, planner: Planner) -> None:
        cache = Cache(self.space.store, planner)
        store, due, results = cache.store, list(self.bills.values()), {}
        outstanding, payer = Outstanding.read(store), Payer(cache, due, clock.Deadline())
        for ended in payer.pulses(GLANCE):
            for bill, result in ended:
                results[bill.name] = result
                self._learn(bill, result)
                if payer.runner.running or payer.runner.waiting:  # the last is shown once a hook can use the verdicts
                    self._show(bill.name, result)
            self._glance(payer.runner)
        # People save files all the time while this runs, so any change voids a verdict and none marks a contract.
        changed = Paths([*self.before.differences(self.look()), *self.restored])
        voided = disturbance.keep_sound(cache, due, results, self.before, changed)
        for bill in (bill for bill in due if results[bill.name].outcome == "green" and bill not in voided):
            outside_turns.enter(outstanding, bill, results[bill.name])  # a red is left for a turn to tell of
        self.space.save()
        for name, result in results.items():
            self._show(name, result)

    def _glance(self, runner: Runner) -> None:
        if self.space.store.locks.held_elsewhere(paying_lock(self.space.worktree)):
            self.dropped.update(self.bills)
        elif self.watcher.listener.heard():
            self.dropped.update(self._overtaken())
        runner.cancel(self.dropped)
        for name in {name for job in runner.running for name in job.names} - self.dropped:
            self.board.show(name, "running")

    def _overtaken(self) -> list[str]:
        """The contracts whose terms or files have been changed, by what may be a person."""
        if loading.current(self.space.store, "glance").digest != self.space.terms.digest:
            return list(self.bills)
        echoes, paths = self.watcher.echoes, self.before.differences(self.look())
        self.restored = {*self.restored, *paths}  # should they be put back, as by `git stash pop`, they still count
        if echoes.in_doubt:  # the round that decides is let finish, or a check that writes would never end
            return []
        changed = Paths(filter(echoes.may_be_a_persons, paths))
        return [name for name, bill in self.bills.items() if changed.read_by(bill.contract)]

    def look(self) -> Snapshot:
        self.after = self.space.snapshot(self.before.anchor)
        return self.after

    def _learn(self, bill: Bill, result: Result) -> None:
        """Low priority stretches a run, and the hook starts nothing that it believes too dear for the time left."""
        costs.enter(self.space.store, bill, result, "watch")
        if result.outcome in ("green", "red") and result.elapsed < (self._costs[bill.name].measured or clock.NEVER):
            costs.learn(self.space.store, bill, result, self.space.terms.settings.budget)

    def _show(self, name: str, result: Result) -> None:
        dropped = result.outcome == "deferred" or (
            result.outcome == "timeout" and (name in self.dropped or clock.interrupted())
        )
        self.board.show(name, "dropped" if dropped else result.outcome, result.elapsed)
