"""Paying bills within a turn: run them, and make sure that their files held still meanwhile."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.notices import Notice
from ..payment import costs, disturbance, results
from ..payment.bills import Bill
from ..payment.payer import Payer
from ..payment.results import Result
from ..state.records.contracts import Baseline
from ..state.store import StateError
from . import ahead, history
from .judge import Changes, judge
from .turn import Turn

_TRIES = 3  # for a contract whose files change while it runs


class Stakes(Struct, kw_only=True):
    """What a Stop knows beforehand of the reds that may come."""

    baselines: Mapping[str, Baseline | None] = {}
    moves: Changes | None = None  # the files that the turn added and deleted, which findings follow
    may_block: Collection[str] = ()
    twice: bool = False  # whether a new red is worth a second run
    first: str = ""  # the contract that is sure of a place

    def is_new(self, bill: Bill, result: Result) -> bool:
        """Whether a result is worse than its baseline, whoever's doing that is."""
        if result.tests and result.cover.kind == "tests":
            return any(failure.blocks for failure in result.tests.failures)
        if result.outcome != "red" or not result.reading or not self.moves:
            return False
        return judge(self.baselines.get(bill.name), result.reading, self.moves).code == "regression"


class Paid(Struct, kw_only=True):
    results: dict[str, Result] = {}  # by contract, as is the next
    content: dict[str, int] = {}  # when the snapshot that it ran on was taken
    notices: list[Notice] = []


def pay(turn: Turn, bills: Sequence[Bill], deadline: clock.Deadline, role: str, stakes: Stakes | None = None) -> Paid:
    """A result for each bill. `role` is what the ledger says that the runs were for."""
    paid = Paid(results={bill.name: Result(outcome="deferred") for bill in bills})
    if not bills:
        return paid
    _secure(turn, role)
    with ahead.right_of_way(turn.store, deadline.left()):
        for _ in range(_TRIES):
            before = turn.tracker.history.latest
            payer = Payer(turn.cache, bills, before, deadline, stakes.first if stakes else "")
            fresh = _run(turn, payer, role, stakes or Stakes())
            bills, deadline = [bill for bill in bills if bill.name in fresh], payer.runner.deadline
            paid.results |= fresh
            paid.content |= dict.fromkeys(fresh, before.taken)
            if found := _look(turn) if bills else None:
                paid.notices += disturbance.blame(turn.store, bills, fresh, found)
                bills = disturbance.keep_sound(turn.cache, bills, fresh, before, found.changed)
            for bill in (bill for bill in bills if fresh[bill.name].outcome in ("green", "red", "flaky")):
                paid.results[bill.name] = replace(fresh[bill.name], outcome="disturbed")
            if not bills or not found:
                break
    return paid


def _run(turn: Turn, payer: Payer, role: str, stakes: Stakes) -> dict[str, Result]:
    """A new red is run again if that leaves time to check a repair. Once it stands, the others make room for one."""
    found: dict[str, Result] = {}
    shortened = False
    for bill, result in payer.results():
        first = found.get(bill.name)
        if result.outcome != "deferred":
            turn.count_run()
            costs.enter(turn.store, bill, result, "second run" if first else role)
            costs.learn(turn.store, bill, result, turn.budget.total)
        elif not first:
            continue
        found[bill.name] = results.of_both(first, result) if first else result
        left = payer.runner.deadline.left()
        if found[bill.name].outcome != "red" or not (first or stakes.is_new(bill, result)):
            continue
        if not first and result.reading and stakes.twice and left > 2 * result.elapsed + 0.1:
            payer.repeat(bill)
        elif bill.name in stakes.may_block and not shortened:
            payer.runner.shorten(left / 2)
            shortened = True
    return found


def _secure(turn: Turn, role: str) -> None:
    """Make ready for being killed while the checks run."""
    turn.save()
    try:
        turn.store.commit()
    except StateError:
        # A baseline that cannot be kept would be paid again at every edit. Any other verdict can still be told.
        if role == "baseline":
            raise


def _look(turn: Turn) -> disturbance.Disturbance | None:
    """None if there was no time to."""
    record = turn.tracker.history
    before = record.latest
    # An untracked file that no tool named may be what the check leaves behind when the agent runs it too.
    own = set(history.work(record).own.all) - set(before.untracked).difference(turn.written())
    try:
        explained = turn.tracker.look(after_runs=True)
    except clock.OutOfTime:
        return None
    return disturbance.between(before, record.latest, own, explained)
