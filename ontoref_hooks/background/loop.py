"""The loop of `watch` and of paying ahead: look at the tree, pay a round of what is wanted, and wait for a change."""

import os
from collections.abc import Iterator
from contextlib import closing

from msgspec.structs import replace

from ..base import clock, codec
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..payment import bills, costs, suites
from ..payment.bills import Bill
from ..payment.cache import LIFE, Cache
from ..repo.git import Git
from ..repo.snapshot import Snapshot
from ..repo.worktree import Worktree
from ..state.store import Store
from ..terms import loading
from ..terms.model import Terms
from ..terms.plan import Plan, Request
from ..terms.planner import COMMAND_PROBE_LIMIT, Planner
from ..terms.scope import Paths
from ..terms.trust import Trust
from ..turn import ahead
from . import outcomes, rounds, sessions, wanted
from .check_writes import CheckWrites
from .listening import Listener
from .rounds import Board, Played
from .wanted import Batch

# Seconds to wait for a change before the next look.
_AFTER_RUNS = 0.2
_IN_DOUBT = 1.5
_AT_REST = 10.0  # trust, dates and the environment change with no event in the tree
_LONGEST_PIECE = 32  # times the usual one


class Loop:
    def __init__(self, worktree: Worktree, board: Board, *, for_sessions: bool) -> None:
        """One that is `for_sessions` ends with them."""
        self._worktree, self._board, self._for_sessions = worktree, board, for_sessions
        self._listener, self._writes = Listener(Git(worktree.root)), CheckWrites()
        self._tried: dict[tuple[str, str, str], tuple[str, float]] = {}  # by purpose, session, contract: on what, when
        self._unrecorded: dict[str, tuple[str, list[str]]] = {}  # by contract: on what content, and which tests
        self._stretch: dict[str, int] = {}  # by contract: how many times the usual time a piece of its tests gets

    def run(self) -> None:
        """Until a signal ends it."""
        while not clock.interrupted() and self._worktree.has_terms:
            # Afresh each time, since the state's folder may be deleted at any moment.
            with closing(Store.open(self._worktree)) as store:
                if not Trust(store).given:
                    raise Problem("this repository is not trusted", "Run `ontoref-hook trust`.")
                if not store.locks.take(ahead.loop_lock(store), clock.Deadline(0.1)):
                    hint = "Another `ontoref-hook watch` is running, or a session's, which `ahead = true` starts."
                    raise Problem("this worktree is being watched already", hint)
                if self._for_sessions and sessions.have_gone(store):
                    return
                doings = sessions.doings(store)
                self._rest(store, _AT_REST if sessions.need_the_machine(store) else self._look(store), doings)

    def _rest(self, store: Store, seconds: float, doings: object) -> None:
        """Until the files have changed and settled, or the sessions are doing something else."""
        rest = clock.Deadline(seconds)
        while rest.left() and os.path.exists(store.file):
            if self._listener.wait(rest) or sessions.doings(store) != doings:
                return

    def _look(self, store: Store) -> float:
        """Pay one round, if any is wanted. Return how long to rest."""
        terms, tree = loading.current(store, "hook"), Paths(Git(self._worktree.root).paths())
        self._listener.follow(tree.all)
        now = store.snapshot(clock.Deadline(grace=1))
        self._writes.after_rest(now, set(tree.all).difference(now.untracked) or tree.all)
        planner = Planner(self._worktree, terms, Trust(store), now=clock.now(), probe_limit=COMMAND_PROBE_LIMIT)
        plan, cache = planner.plan(Request(moments=["Turn"], paths=tree), clock.Deadline()), Cache(store, planner)
        self._show(cache, terms, plan, now)
        for batch in self._wanted(cache, plan, now):
            stretched = (self._stretched(batch, bill) for bill in batch.bills)
            batch.bills = [bill for bill in stretched if not self._was_tried(batch, bill)]
            if batch.bills:
                played = rounds.play(batch, self._listener, self._writes, self._board, for_sessions=self._for_sessions)
                self._note(batch, played)
                return _IN_DOUBT if self._writes.in_doubt else _AFTER_RUNS
        store.commit()
        return _AT_REST

    def _wanted(self, cache: Cache, plan: Plan, now: Snapshot) -> Iterator[Batch]:
        """The most pressing first."""
        yield from wanted.for_turns(cache.store)
        at_work = sessions.at_work(cache.store)
        if not at_work:
            yield wanted.for_reds(cache, plan, now)
        yield wanted.for_debt(cache, plan, now, at_work)
        yield wanted.for_verdicts(cache, plan, now)
        for contract in (due.contract for due in plan.runnable if not at_work and suites.selects(cache, due.contract)):
            content = cache.key(contract, self._writes.left_out_of(now))
            if self._unrecorded.get(contract.name, ("", []))[0] != content:
                self._unrecorded[contract.name] = content, wanted.unrecorded(cache, contract)
            yield wanted.for_reach(cache, contract, self._unrecorded[contract.name][1], now)

    def _stretched(self, batch: Batch, bill: Bill) -> Bill:
        if not bill.ask or batch.purpose == "stop":
            return bill
        seconds = bill.ask.seconds * self._stretch.get(bill.name, 1)
        return replace(bill, ask=replace(bill.ask, seconds=seconds))

    def _try_of(self, batch: Batch, bill: Bill) -> str:
        asked = bill.ask and (bill.ask.only, bill.ask.seconds, bill.ask.content_before, bill.ask.occasion)
        content = batch.cache.key(bill.contract, self._writes.left_out_of(batch.content))
        return codec.digest(content, asked, batch.half_done)

    def _was_tried(self, batch: Batch, bill: Bill) -> bool:
        """A run may leave no verdict, as when it cannot start or writes in its own scope. It is not repeated as is."""
        tried_on, at = self._tried.get((batch.purpose, batch.session, bill.name), ("", 0))
        return tried_on == self._try_of(batch, bill) and clock.now() - at < LIFE

    def _note(self, batch: Batch, played: Played) -> None:
        for bill in batch.bills:
            name, result = bill.name, played.results[bill.name]
            tried_on = "" if name in played.dropped else self._try_of(batch, bill)
            self._tried[batch.purpose, batch.session, name] = tried_on, clock.now()
            if not bill.ask or batch.purpose == "stop" or not (tests := result.tests):
                continue
            too_short = tests.left and not result.cover.parts and not tests.problem  # for one of the tests
            if tried_on and (too_short or (played.starved and outcomes.is_in_doubt(tests))):
                self._stretch[name] = min(2 * self._stretch.get(name, 1), _LONGEST_PIECE)  # which makes a new try
            if batch.purpose == "reach" and not tests.problem:
                self._unrecorded[name] = self._unrecorded[name][0], list(tests.left)

    def _show(self, cache: Cache, terms: Terms, plan: Plan, now: Snapshot) -> None:
        """How each contract stands that needs no run."""
        notices = [*(fault.notice() for fault in terms.faults), *plan.stops, *plan.notices]
        if rewritten := sorted(self._writes.paths.intersection(now.changes).difference(now.untracked)):
            text = f"{listing(rewritten)} changed in run after run, so a contract may be rewriting it."
            notices.append(Notice(code="mutated", subject=rewritten[0], text=text))
        self._board.keep_only([due.contract.name for due in plan.due])
        self._board.tell(notices)
        for due in (due for due in plan.due if due.action != "run"):
            self._board.show(due.contract.name, due.action)
        for bill in bills.make(self._worktree, plan.runnable, clock.Deadline()):
            cost = costs.of(cache.store, bill.contract)
            verdicts = [verdict for part in bill.parts if (verdict := cache.get(bill.contract, now, part))]
            if len(verdicts) == len(bill.parts):
                self._board.show(bill.name, "green" if all(each.green for each in verdicts) else "red", cost.measured)
            elif not bill.contract.cache or (cost.bars(terms.settings.budget) and not bill.contract.select):
                self._board.show(bill.name, "not watched")
