"""One round of runs in the background: it is announced, gives way when it must, and leaves its results on record."""

from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.notices import Notice
from ..payment import costs, disturbance, suites
from ..payment.payer import Payer
from ..payment.results import Result
from ..payment.runner import GLANCE
from ..state import tables
from ..state.records.sessions import Round
from ..state.store import Store
from ..system import load
from ..terms import loading
from ..terms.scope import Paths
from ..turn import ahead
from ..turn.outstanding import Outstanding
from . import outcomes, sessions
from .check_writes import CheckWrites
from .listening import Listener
from .wanted import Batch

_KEPT = 50  # rounds on record


class Board(Protocol):
    """Where a person sees what goes on."""

    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


class Played(Struct, kw_only=True):
    results: dict[str, Result] = {}
    dropped: set[str] = set()  # the contracts whose runs were ended early
    stirred: set[str] = set()  # the paths that changed meanwhile, if only for a while
    starved: bool = False  # of the processors

    def state(self, name: str) -> str:
        outcome = self.results[name].outcome
        return "dropped" if outcome == "deferred" or (outcome == "timeout" and name in self.dropped) else outcome


def play(batch: Batch, listener: Listener, writes: CheckWrites, board: Board, *, for_sessions: bool) -> Played:
    store = batch.cache.store
    store.locks.take(ahead.round_lock(store), clock.Deadline())  # only a probe of it can be in the way
    try:
        outstanding, load_before = Outstanding.read(store), load.sample()
        _announce(store, batch)
        played = _pay(batch, listener, writes, board, for_sessions)
        played.starved = load.starves_background(load_before)
        _record(batch, played, writes, outstanding)
    finally:
        store.locks.release(ahead.round_lock(store))
    # Before the results are shown: a save in answer to them is no write of the checks'.
    writes.after_runs(store.snapshot(clock.Deadline(grace=1)), sessions.edited(store))
    for name, result in played.results.items():
        board.show(name, played.state(name), result.elapsed)
    return played


def _announce(store: Store, batch: Batch) -> None:
    """So that a Stop can take the round over, and a turn can tell its litter from a person's work."""
    times = [2 * bill.ask.seconds if bill.ask else costs.estimate(store, bill) for bill in batch.bills]
    known = [seconds for seconds in times if seconds is not None]
    expected = costs.wall_clock(known, batch.cache.settings.slots) if known == times else None
    this = Round(contracts=[b.name for b in batch.bills], work=batch.work, expected=expected, began=clock.now_ns())
    store.put(tables.ROUNDS, "", [*(store.get(tables.ROUNDS) or ())[1 - _KEPT :], this])
    store.commit()


def _pay(batch: Batch, listener: Listener, writes: CheckWrites, board: Board, for_sessions: bool) -> Played:
    store, names, played = batch.cache.store, {bill.name for bill in batch.bills}, Played()
    terms = loading.current(store, "glance").digest
    payer = Payer(batch.cache, batch.bills, batch.content, clock.Deadline(grace=suites.GRACE))
    payer.runner.grace = suites.GRACE
    for name in names:
        board.show(name, "waiting")
    for ended in payer.pulses(GLANCE):
        played.results |= {bill.name: result for bill, result in ended}
        if _must_end(batch) or (for_sessions and sessions.have_gone(store)):
            played.dropped |= names - played.results.keys()
        elif listener.heard():
            now = store.snapshot(clock.Deadline(grace=1), batch.content.anchor)
            played.stirred.update(batch.content.differences(now))
            changed_terms = loading.current(store, "glance").digest != terms
            played.dropped |= names if changed_terms else _overtaken(batch, writes, played.stirred)
        payer.runner.cancel(played.dropped)
        running = {name for job in payer.runner.running for name in job.names}
        for bill, result in ended if running else ():  # the last is shown once all are on record
            board.show(bill.name, played.state(bill.name), result.elapsed)
        for name in running - played.dropped:
            board.show(name, "running")
    return played


def _must_end(batch: Batch) -> bool:
    """An answer for a turn that has closed would serve nobody, and keep its debt waiting."""
    store = batch.cache.store
    in_vain = batch.purpose == "more tests" and batch.session not in store.keys(tables.TURN)
    return clock.interrupted() or in_vain or sessions.need_the_machine(store)


def _overtaken(batch: Batch, writes: CheckWrites, stirred: Collection[str]) -> set[str]:
    """The contracts whose files have been changed by an agent, or by what may be a person."""
    edited = sessions.edited(batch.cache.store)
    if batch.purpose in ("reds", "debt", "reach") and edited.intersection(stirred):  # a Stop's needs come first
        return {bill.name for bill in batch.bills}
    # The round that decides whether a check writes is let finish, or one that does would never end.
    changed = Paths(p for p in stirred if p in edited or (writes.may_be_a_persons(p) and not writes.in_doubt))
    return {bill.name for bill in batch.bills if changed.read_by(bill.contract)}


def _record(batch: Batch, played: Played, writes: CheckWrites, outstanding: Outstanding) -> None:
    """People save files all the time while this runs, so a change voids a verdict and marks no contract."""
    store = batch.cache.store
    after = store.snapshot(clock.Deadline(grace=1), batch.content.anchor)
    litter = {path for path in after.untracked if not writes.may_be_a_persons(path)} - sessions.edited(store)
    changed = Paths({*batch.content.differences(after), *played.stirred} - litter)
    disturbance.keep_sound(batch.cache, batch.bills, played.results, batch.content, changed)
    for bill in batch.bills:
        result = played.results[bill.name]
        costs.enter(store, bill, result, "watch")
        # Low priority stretches a run, and the hook starts nothing that it believes too dear for the time left.
        known = costs.of(store, bill.contract).measured
        if result.outcome in ("green", "red") and (known is None or result.elapsed < known):
            costs.learn(store, bill, result, batch.cache.settings.budget)
        if result.tests and not result.tests.attached and result.outcome in ("green", "red"):
            costs.note(store, bill.contract, detached=True)
        if not disturbance.voids(changed, bill):
            outcomes.enter(batch, outstanding, bill, result, hindered=played.starved or bill.name in played.dropped)
    if rounds := store.get(tables.ROUNDS):
        store.put(tables.ROUNDS, "", [*rounds[:-1], replace(rounds[-1], ended=clock.now_ns())])
    store.commit()
