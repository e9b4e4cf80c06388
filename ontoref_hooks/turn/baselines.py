"""Baselines: paid before the act, in the real tree, unless a verdict on that content is known."""

from collections.abc import Collection, Sequence

from ..base import clock
from ..base.notices import Notice
from ..payment import bills, costs, suites
from ..payment.bills import WHOLE, Bill
from ..payment.cache import Cache
from ..payment.surroundings import Surroundings
from ..repo.git import Git
from ..state.records.contracts import Baseline, Verdict
from ..state.records.turns import History, Tries
from ..state.store import Store
from ..terms.model import Contract
from ..terms.plan import Due
from ..terms.scope import Paths
from . import paying
from .history import Work, had_foreign_hand, slot, work
from .turn import Turn


def prepare(turn: Turn, dues: Sequence[Due], paths: Collection[str] | None) -> list[Notice]:
    """See to the baselines for an act that writes `paths`; None if it cannot tell which. Raises OutOfTime."""
    tries, deadline = turn.record.tries, turn.budget.for_baselines()
    whole = [due for due in dues if not suites.selects(turn.cache, due.contract)]  # tests are proved afterwards
    due = bills.make(turn.worktree, whole, deadline, everything=paths is None)
    wanted = [bill.only(parts) for bill in due if (parts := _untried(bill, tries))]
    if not wanted:
        return []
    if not turn.tracker.fresh:
        turn.tracker.look()
    history = turn.tracker.history
    own, unknown = work(history).own, []
    for bill in wanted:
        if missing := _recall(turn.cache, history, bill, own):
            unknown.append(bill.only(missing))
        elif slot(bill.name, bill.parts[0]) in history.baselines:
            turn.count_hit(bill.name)
    if unknown and paths and Git(turn.worktree.root, deadline).ignored(paths) >= set(paths):
        return []
    unknown = [bill for bill in unknown if _may_run(turn.store, tries, bill.contract, turn.budget.total)]
    paid = paying.pay(turn, unknown, deadline, "baseline")
    _keep(turn, unknown, paid)
    if not clock.interrupted():  # else the act will not take place, and the next may try again
        tries.slots.update(slot(bill.name, part) for bill in wanted for part in bill.parts)
    return paid.notices


def of(cache: Cache, history: History, done: Work, bill: Bill) -> Baseline | None:
    """The baseline that a bill is judged by. For {files} it is made up of each file's."""
    contract = bill.contract
    if not bill.files:
        return _of_part(cache, history, contract, WHOLE)
    files = bill.files if done.own.supporting(contract) else [file for file in bill.files if file in done.own]
    new = [file for file in files if file in done.added and slot(contract.name, file) not in history.baselines]
    # A new file may be a moved one, so it answers to the baselines of all that the turn found and removed.
    found = (p for p in done.changed.in_scope(contract) if p in done.deleted or had_foreign_hand(history, p))
    sources = [path for path in found if path in done.removed] if new else []
    known = {file: _of_part(cache, history, contract, file) for file in sorted({*files, *sources}.difference(new))}
    vouched = [file for file in files if known.get(file)] + (new if all(known[s] for s in sources) else [])
    if not vouched:
        return None
    parts = [baseline for baseline in known.values() if baseline]
    reds = [baseline for baseline in parts if not baseline.green]
    return Baseline(
        green=not reds,
        taken=min((baseline.taken for baseline in parts), default=history.opening.taken),
        ran=min((baseline.ran for baseline in parts), default=0),
        findings=[finding for red in reds for finding in red.findings] if all(r.findings for r in reds) else [],
        complete=all(red.complete for red in reds),
        speaks_for=None if len(vouched) == len(bill.files) else vouched,
        assumed=vouched if new else [],
        sign=min((baseline.sign for baseline in parts), default=""),
        variables=min((baseline.variables for baseline in parts), default=""),
    )


def _of_part(cache: Cache, history: History, contract: Contract, part: str) -> Baseline | None:
    """The one that was paid, or else any verdict on the opening's content."""
    if paid := history.baselines.get(slot(contract.name, part)):
        return paid
    for sign in dict.fromkeys([cache.surroundings.sign(contract), history.signs.get(contract.name, "")]):
        if verdict := cache.get(contract, history.opening, part, sign):
            return _baseline(verdict, history.opening.taken, sign)
    return None


def _untried(bill: Bill, tries: Tries) -> list[str]:
    return [part for part in bill.parts if slot(bill.name, part) not in tries.slots]


def _untainted(bill: Bill, own: Paths) -> list[str]:
    """A verdict on content that the turn itself has changed is no baseline."""
    if bill.files:
        return [] if own.supporting(bill.contract) else [file for file in bill.files if file not in own]
    return [] if own.read_by(bill.contract) else [WHOLE]


def _recall(cache: Cache, history: History, bill: Bill, own: Paths) -> list[str]:
    """Take what the cache has for the present content, and return the parts that are left to run."""
    missing = []
    for part in _untainted(bill, own):
        if verdict := cache.get(bill.contract, history.latest, part):
            history.baselines[slot(bill.name, part)] = _baseline(
                verdict, history.latest.taken, cache.surroundings.sign(bill.contract)
            )
        else:
            missing.append(part)
    return missing


def _may_run(store: Store, tries: Tries, contract: Contract, budget: float) -> bool:
    cost = costs.of(store, contract)
    if cost.skips_baseline and contract.name not in tries.too_slow:
        costs.note(store, contract, skips_baseline=False)
        tries.too_slow.add(contract.name)
    return contract.name not in tries.too_slow and not cost.bars(budget)


def _keep(turn: Turn, run: Sequence[Bill], paid: paying.Paid) -> None:
    history = turn.tracker.history
    as_left = Surroundings(turn.planner)  # read afresh, since a check may install what it needs
    own = work(history).own  # a parallel edit may have landed meanwhile
    for bill in run:
        result = paid.results[bill.name]
        if result.outcome == "timeout" and not clock.interrupted():
            costs.note(turn.store, bill.contract, skips_baseline=True)
            turn.record.tries.too_slow.add(bill.name)
        elif result.outcome in ("green", "red"):
            verdicts, sign = result.verdicts(bill.parts), as_left.sign(bill.contract)
            for part in _untainted(bill, own):
                history.baselines[slot(bill.name, part)] = _baseline(verdicts[part], paid.content[bill.name], sign)


def _baseline(verdict: Verdict, taken: int, sign: str) -> Baseline:
    return Baseline(
        green=verdict.green,
        findings=verdict.findings,
        complete=verdict.complete,
        taken=taken,
        ran=verdict.at,
        sign=sign,
        variables=verdict.variables,
    )
