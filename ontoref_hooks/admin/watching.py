"""`watch`: paying the Turn contracts as files settle, so that a baseline is known before an agent's first edit."""

from __future__ import annotations

import os
import queue
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import watchfiles

from .. import clock
from ..errors import Problem
from ..payment import bills, costs
from ..payment.payer import PAYING, Observer, Payer
from ..payment.verdicts import Cache, Result
from ..terms import loading
from ..terms.plan import Request
from ..terms.scope import Paths
from ..turn.books import Books
from .echoes import Echoes
from .paying import enter

if TYPE_CHECKING:
    from ..notices import Notice
    from ..payment.bills import Bill
    from ..payment.runner import Runner
    from ..snapshot import Snapshot
    from .workspace import Workspace

_QUIET_MS = 200  # without a change, for files to count as settled
_LOOK_AGAIN = 10.0  # seconds; trust, dates and the environment change with no event in the tree
_NICENESS = 10
_PATIENCE = 2  # budgets, after which a run is cut off: no turn could use a contract as slow as that


class Board(Protocol):
    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


class Watcher(Observer):
    def __init__(self, space: Workspace, board: Board) -> None:
        self.space, self.board = space, board
        self.on_glance = self._glance
        self._touched: queue.SimpleQueue[set[str] | Exception] = queue.SimpleQueue()
        self._echoes = Echoes()
        self._tried: dict[str, str] = {}  # for each contract whose last run left no verdict to reuse: on what content
        self._bills: dict[str, Bill] = {}
        self._dropped: set[str] = set()
        self._stirred = False

    def run(self) -> None:
        """Until a signal ends it."""
        if not self.space.store.lock("watch"):
            raise Problem("this worktree is being watched already", "Stop the other `ontoref-hook watch`.")
        os.nice(_NICENESS)
        stop = threading.Event()
        listener = threading.Thread(target=self._listen, args=[stop])
        listener.start()
        try:
            while not clock.interrupted():
                self._stirred = False
                if self.space.store.held_elsewhere(PAYING):
                    time.sleep(0.1)
                    continue
                self._round()
                self.space.save()
                rest = clock.Deadline(self._echoes.pause if self._stirred else _LOOK_AGAIN)
                while rest.left() and not self._changed_paths(wait=0.1):
                    pass
        finally:
            stop.set()
            listener.join()

    def _listen(self, stop: threading.Event) -> None:
        root = self.space.worktree.root
        try:
            batches = watchfiles.watch(
                root,
                watch_filter=lambda _, path: "/.git/" not in f"{path[len(root) :]}/",
                step=_QUIET_MS,
                stop_event=stop,
                ignore_permission_denied=True,
            )
            for batch in batches:
                self._touched.put({path[len(root) + 1 :] for _, path in batch})
        except Exception as error:
            self._touched.put(error)

    def _changed_paths(self, wait: float = 0) -> set[str]:
        try:
            paths = self._touched.get(timeout=wait)
        except queue.Empty:
            return set()
        if isinstance(paths, Exception):
            raise Problem(
                f"the files cannot be watched: {paths}",
                "If the system's limit was reached, raise fs.inotify.max_user_watches.",
            )
        return paths - self.space.git.ignored(paths - {""})

    def _round(self) -> None:
        space = self.space
        space.terms = loading.current(space.store, "hook")
        planner, self._before = space.planner(), space.snapshot()
        self._echoes.round_begins(self._before)
        self._after, self._quiet = self._before, self._echoes.left_out_of(self._before)
        cache, tree = Cache(space.store, planner), Paths(space.git.paths())
        plan = planner.plan(Request(moments=["Turn"], paths=tree), clock.Deadline())
        self.board.keep_only([due.contract.name for due in plan.due])
        self.board.tell([*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices])
        for due in (due for due in plan.due if due.action != "run"):
            self.board.show(due.contract.name, due.action)
        wanted = (self._unknown(cache, bill) for bill in bills.make(space.worktree, plan.runnable, clock.Deadline()))
        self._bills, self._dropped = {bill.contract.name: bill for bill in wanted if bill}, set()
        if not self._bills:
            return
        payer = Payer(cache, self, "watch", budgeted=False)
        results = payer.pay(list(self._bills.values()), self._before, clock.Deadline())
        self._echoes.round_ends(self._before, self._after)
        books, later, quiet = Books(space.store), Cache(space.store, planner), self._echoes.left_out_of(self._before)
        for name, bill in self._bills.items():
            contract = bill.contract
            if results[name].outcome == "green" and cache.get(contract, self._before, bill.parts[0]):
                enter(books, bill, results[name])  # a red is left for a turn, which tells the user whose it is
            if name not in self._dropped and not later.get(contract, self._after, bill.parts[0]):
                self._tried[name] = later.key(contract, quiet)

    def _unknown(self, cache: Cache, bill: Bill) -> Bill | None:
        """What is left to run of a bill. The board is told how the rest stands."""
        contract, budget = bill.contract, self.space.terms.settings.budget
        cost = costs.of(self.space.store, contract)
        verdicts = {part: cache.get(contract, self._before, part) for part in bill.parts}
        missing = [part for part, verdict in verdicts.items() if verdict is None]
        if not missing:
            green = all(verdict and verdict.green for verdict in verdicts.values())
            self.board.show(contract.name, "green" if green else "red", cost.measured)
        elif not contract.cache or cost.bars(budget):
            self.board.show(contract.name, "left to the hook")
        elif cache.key(contract, self._quiet) != self._tried.get(contract.name):
            self.board.show(contract.name, "waiting")
            limited = contract.replace(timeout=min(contract.timeout or float("inf"), _PATIENCE * budget))
            return bill.replace(contract=limited, files=missing if bill.files else [])
        return None

    def _glance(self, runner: Runner) -> None:
        """Drop the runs that have been overtaken: all for a hook that is paying, or those whose files changed."""
        running = {name: run for run in runner.running.values() for name in run.job.names}
        if self.space.store.held_elsewhere(PAYING):
            runner.deadline.at = 0
            self._dropped.update(self._bills)
        elif self._changed_paths():
            now = self.space.snapshot(self._before.anchor)
            new = set(now.untracked).difference(self._before.untracked)
            changed = Paths(p for p in self._before.differences(now) if p not in new and p not in self._echoes)
            for name, run in running.items():
                if changed.read_by(self._bills[name].contract):
                    run.limit.at = 0
                    self._dropped.add(name)
            self._stirred |= bool(changed.all)
        self._stirred |= bool(self._dropped)
        for name in running:
            self.board.show(name, "running")

    def look(self) -> Snapshot:
        self._after = self.space.snapshot(self._before.anchor)
        return self._after

    def explains(self, path: str) -> bool:
        """People save files all the time while this runs, so no contract is marked for it."""
        by_product = path in self._echoes or path not in self._before.untracked
        return not (by_product and path in self._after.untracked)

    def review(self, bill: Bill, result: Result, runner: Runner) -> bool:
        name = bill.contract.name
        self.board.show(name, "dropped" if name in self._dropped else result.outcome, result.elapsed)
        return False
