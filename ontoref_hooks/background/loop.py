"""The loop of `watch` and of paying ahead: look at the tree, pay what is wanted, and wait for a change."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Protocol

from msgspec.structs import replace

from ..base import clock, codec, files
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..payment import bills, costs, disturbance, suites
from ..payment.bills import Bill
from ..payment.cache import LIFE, Cache
from ..payment.payer import Payer
from ..payment.results import Result
from ..payment.runner import GLANCE
from ..repo.git import Git
from ..repo.snapshot import Snapshot
from ..repo.worktree import Worktree
from ..state import shelves
from ..state.records import Round
from ..state.store import Store
from ..system import load
from ..terms import loading
from ..terms.model import Terms
from ..terms.plan import Plan, Request
from ..terms.planner import COMMAND_PROBE_LIMIT, Planner
from ..terms.scope import Paths
from ..terms.trust import Trust
from ..turn import ahead
from ..turn.authorship import LONGEST_CALL
from ..turn.outstanding import Outstanding
from . import outcomes, wanted
from .check_writes import CheckWrites
from .listening import Listener
from .wanted import Batch

QUIET = 15 * 60.0  # seconds without an event, after which paying ahead ends
# Seconds to wait for a change before the next look.
_AFTER_RUNS = 0.1
_IN_DOUBT = 1.5
_AT_REST = 10.0  # trust, dates and the environment change with no event in the tree
_ROUNDS_KEPT = 50


class Board(Protocol):
    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


class Loop:
    def __init__(self, worktree: Worktree, board: Board, *, for_sessions: bool) -> None:
        """One that is `for_sessions` ends with them."""
        self._worktree, self._board, self._for_sessions = worktree, board, for_sessions
        self._listener, self._writes = Listener(Git(worktree.root)), CheckWrites()
        self._tried: dict[tuple[str, str], tuple[str, float]] = {}  # by purpose and contract: on what, and when
        self._unrecorded: dict[str, tuple[str, list[str]]] = {}  # by contract: on what content, and which tests
        self._patience: dict[str, float] = {}  # by contract: how much longer than usual a piece needs to be

    def run(self) -> None:
        """Until a signal ends it."""
        while not clock.interrupted():
            # Afresh each time, since the state's folder may be deleted at any moment.
            with closing(Store.open(self._worktree)) as store:
                if not Trust(store).given:
                    raise Problem("this repository is not trusted", "Run `ontoref-hook trust`.")
                if not store.locks.take(ahead.loop_lock(store), clock.Deadline(0.1)):
                    raise Problem("this worktree is being watched already", "`ontoref-hook status` says what runs.")
                if self._is_over(store):
                    return
                self._rest(store, _AT_REST if _must_give_way(store) else self._look(store))

    def _is_over(self, store: Store) -> bool:
        if not self._for_sessions:
            return False
        last = max((presence.at for presence in store.all(shelves.PRESENT).values()), default=0)
        return (
            clock.now() - last > QUIET
            or not (loading.settings(store) or loading.current(store, "glance").settings).ahead
        )

    def _rest(self, store: Store, seconds: float) -> None:
        """Until the files have changed and settled, or the sessions' doings have changed."""
        rest, doings = clock.Deadline(seconds), _doings(store)
        while rest.left() and not self._listener.wait(rest) and _doings(store) == doings:
            if not files.stamp(store.file):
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
            if untried := [bill for bill in batch.bills if not self._was_tried(batch, bill)]:
                self._round(replace(batch, bills=untried), terms)
                self._writes.after_runs(store.snapshot(clock.Deadline(grace=1)))
                return _IN_DOUBT if self._writes.in_doubt else _AFTER_RUNS
        store.commit()
        return _AT_REST

    def _wanted(self, cache: Cache, plan: Plan, now: Snapshot) -> Iterator[Batch]:
        yield from wanted.for_turns(cache.store)
        at_rest = not any(history.changes for history in cache.store.all(shelves.HISTORY).values())
        if at_rest := at_rest and not any(turn.calls.edits for turn in cache.store.all(shelves.TURN).values()):
            yield wanted.for_debt(cache, plan, now)
        yield wanted.for_verdicts(cache, plan, now)
        for contract in (due.contract for due in plan.runnable if at_rest and suites.selects(cache, due.contract)):
            content = cache.key(contract, self._writes.left_out_of(now))
            if self._unrecorded.get(contract.name, ("", []))[0] != content:
                self._unrecorded[contract.name] = content, wanted.unrecorded(cache, contract)
            if tests := self._unrecorded[contract.name][1]:
                bill = Bill(contract=contract, ask=wanted.piece(cache, contract, tests, now))
                yield Batch(purpose="reach", bills=[bill], cache=cache, content=now)

    def _try_of(self, batch: Batch, bill: Bill) -> str:
        content = replace(self._writes.left_out_of(batch.content), taken=batch.content.taken - 1)
        return codec.digest(
            batch.cache.key(bill.contract, content), bill.ask and bill.ask.only, self._patience.get(bill.name)
        )

    def _was_tried(self, batch: Batch, bill: Bill) -> bool:
        """A run may leave no verdict, as when it cannot start or writes in its own scope. It is not repeated as is."""
        tried_on, at = self._tried.get((batch.purpose, bill.name), ("", 0))
        return tried_on == self._try_of(batch, bill) and clock.now() - at < LIFE

    def _round(self, batch: Batch, terms: Terms) -> None:
        store = batch.cache.store
        if not store.locks.take(ahead.round_lock(store), clock.Deadline(0.1)):
            return
        try:
            outstanding, load_before = Outstanding.read(store), load.sample()
            _announce(store, batch)
            results, dropped, stirred = self._pay(batch, terms)
            starved = load.starves_background(load_before)
            after = store.snapshot(clock.Deadline(grace=1), batch.content.anchor)
            # People save files all the time while this runs, so a change voids a verdict and marks no contract.
            litter = {path for path in after.untracked if not self._writes.may_be_a_persons(path)}
            changed = Paths({*batch.content.differences(after), *stirred} - litter)
            disturbance.keep_sound(batch.cache, batch.bills, results, batch.content, changed)
            for bill in batch.bills:
                result = results[bill.name]
                if not disturbance.voids(changed, bill) and not (bill.name in dropped and batch.purpose == "stop"):
                    outcomes.enter(batch, outstanding, bill, result, starved=starved)
                self._note(batch, bill, result, dropped=bill.name in dropped)
            store.update(
                shelves.ROUNDS, "", lambda rounds: rounds and [*rounds[:-1], replace(rounds[-1], ended=clock.now_ns())]
            )
            store.commit()
        finally:
            store.locks.release(ahead.round_lock(store))
        for name, result in results.items():
            cut = result.outcome == "deferred" or (result.outcome == "timeout" and name in dropped)
            self._board.show(name, "dropped" if cut else result.outcome, result.elapsed)

    def _pay(self, batch: Batch, terms: Terms) -> tuple[dict[str, Result], set[str], set[str]]:
        """The results, the contracts that were dropped, and the paths that changed meanwhile, if only for a while."""
        store, names = batch.cache.store, [bill.name for bill in batch.bills]
        due = [
            replace(b, ask=replace(b.ask, seconds=b.ask.seconds * self._patience.get(b.name, 1)))
            if b.ask and b.ask.only
            else b
            for b in batch.bills
        ]
        payer = Payer(batch.cache, due, batch.content, clock.Deadline(grace=suites.GRACE))
        payer.runner.grace = suites.GRACE
        results: dict[str, Result] = {}
        dropped: set[str] = set()
        stirred: set[str] = set()
        for ended in payer.pulses(GLANCE):
            results |= {bill.name: result for bill, result in ended}
            if clock.interrupted() or _must_give_way(store) or self._is_over(store):
                dropped.update(set(names) - results.keys())
            elif self._listener.heard():
                stirred.update(batch.content.differences(store.snapshot(clock.Deadline(), batch.content.anchor)))
                dropped.update(self._overtaken(batch, terms, stirred))
            payer.runner.cancel(dropped)
            for bill, result in ended if payer.runner.running else ():  # the last is shown once it is on record
                self._board.show(bill.name, "dropped" if bill.name in dropped else result.outcome, result.elapsed)
            for name in {name for job in payer.runner.running for name in job.names} - dropped:
                self._board.show(name, "running")
        return results, dropped, stirred

    def _overtaken(self, batch: Batch, terms: Terms, stirred: set[str]) -> list[str]:
        """The contracts whose terms or files have been changed, by what may be a person or an agent."""
        if loading.current(batch.cache.store, "glance").digest != terms.digest:
            return [bill.name for bill in batch.bills]
        named = {path for turn in batch.cache.store.all(shelves.TURN).values() for path in turn.calls.edits}
        # The round that decides whether a check writes is let finish, or one that does would never end.
        changed = (p for p in stirred if p in named or (self._writes.may_be_a_persons(p) and not self._writes.in_doubt))
        paths = Paths(changed)
        self._writes.explained.update(named.intersection(stirred))
        return [bill.name for bill in batch.bills if paths.read_by(bill.contract)]

    def _note(self, batch: Batch, bill: Bill, result: Result, *, dropped: bool) -> None:
        store, tests = batch.cache.store, result.tests
        costs.enter(store, bill, result, "watch")
        # Low priority stretches a run, and the hook starts nothing that it believes too dear for the time left.
        if result.outcome in ("green", "red") and result.elapsed < (
            costs.of(store, bill.contract).measured or clock.NEVER
        ):
            costs.learn(store, bill, result, batch.cache.settings.budget)
        if dropped:
            self._tried.pop((batch.purpose, bill.name), None)
        else:
            self._tried[batch.purpose, bill.name] = self._try_of(batch, bill), clock.now()
        if tests and bill.ask and bill.ask.only and not tests.problem:
            if not dropped and tests.left and not result.cover.parts:  # one test is longer than a piece
                self._patience[bill.name] = min(2 * self._patience.get(bill.name, 1), 64)
            if batch.purpose == "reach":
                self._unrecorded[bill.name] = self._unrecorded[bill.name][0], list(tests.left)

    def _show(self, cache: Cache, terms: Terms, plan: Plan, now: Snapshot) -> None:
        notices = [*(fault.notice() for fault in terms.faults), *plan.stops, *plan.notices]
        if rewritten := sorted(self._writes.paths.intersection(now.changes).difference(now.untracked)):
            text = f"{listing(rewritten)} changed in run after run, so a contract may be rewriting it."
            notices.append(Notice(code="mutated", subject=rewritten[0], text=text))
        self._board.keep_only([due.contract.name for due in plan.due])
        self._board.tell(notices)
        for due in (due for due in plan.due if due.action != "run"):
            self._board.show(due.contract.name, due.action)
        for bill in bills.make(self._worktree, plan.runnable, clock.Deadline()):
            verdicts = [cache.get(bill.contract, now, part) for part in bill.parts]
            if all(verdicts):
                green = all(verdict and verdict.green for verdict in verdicts)
                self._board.show(bill.name, "green" if green else "red", costs.of(cache.store, bill.contract).measured)
            elif not bill.contract.cache or (
                costs.bars(cache.store, bill, terms.settings.budget) and not bill.contract.select
            ):
                self._board.show(bill.name, "not watched")


def _announce(store: Store, batch: Batch) -> None:
    """So that a Stop can take the round over, and a turn can tell its litter from a person's work."""
    times = [2 * bill.ask.seconds if bill.ask else costs.estimate(store, bill) for bill in batch.bills]
    known = [seconds for seconds in times if seconds is not None]
    expected = costs.wall_clock(known, batch.cache.settings.slots) if known == times else None
    this = Round(
        contracts=[bill.name for bill in batch.bills], work=batch.work, expected=expected, began=clock.now_ns()
    )
    store.update(shelves.ROUNDS, "", lambda rounds: [*(rounds or ())[1 - _ROUNDS_KEPT :], this])
    store.commit()


def _must_give_way(store: Store) -> bool:
    """To a hook that pays, or to any session's command that is not read-only."""
    calls = (call for turn in store.all(shelves.TURN).values() for call in turn.calls.commands.values())
    return (
        store.locks.held_elsewhere(ahead.way_lock(store))
        or any(not call.returned and clock.now_ns() - call.start < LONGEST_CALL for call in calls)
        or any(presence.commands_until > clock.now() for presence in store.all(shelves.PRESENT).values())
    )


def _doings(store: Store) -> object:
    """What changes when there may be something new to pay, or a reason to end."""
    turns = {session: (turn.opened, turn.blocks.total) for session, turn in store.all(shelves.TURN).items()}
    return _must_give_way(store), turns, list(store.all(shelves.PRESENT)), list(store.all(shelves.DEBT))
