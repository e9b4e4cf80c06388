"""Baselines: paid before the act, in the real tree, unless a verdict on that content is known."""

from __future__ import annotations

from .. import clock
from ..git import Git
from ..payment import bills, costs
from ..payment.verdicts import WHOLE
from ..terms.scope import Paths
from . import tracking
from .history import Baseline, slot

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from ..notices import Notice
    from ..payment.bills import Bill
    from ..payment.verdicts import Verdict
    from ..terms.model import Contract
    from ..terms.plan import Due
    from .turn import Turn


def allowance(turn: Turn) -> clock.Deadline:
    return turn.deadline(turn.state.budget / 2 - turn.state.spent_on_baselines)


def prepare(turn: Turn, dues: Sequence[Due], paths: Collection[str] | None, deadline: clock.Deadline) -> list[Notice]:
    """See to the baselines for an act that writes `paths`; None if it cannot tell which. Raises OutOfTime."""
    state = turn.state
    wanted = [
        bill.replace(files=untried if bill.files else [])
        for bill in bills.make(turn.worktree, dues, deadline, everything=paths is None)
        if (untried := [part for part in bill.parts if slot(bill.contract.name, part) not in state.tried])
    ]
    if not wanted:
        return []
    if not turn.fresh:
        tracking.look(turn)
    own = Paths(turn.history.own())
    unknown = [left for bill in wanted if (left := _recall(turn, bill, own))]
    if unknown and paths and Git(turn.worktree.root, deadline).ignored(paths) >= set(paths):
        return []
    unknown = [bill for bill in unknown if _may_run(turn, bill.contract)]
    notices = _pay(turn, unknown, deadline) if unknown else []
    if not clock.interrupted():  # else the act will not take place, and the next may try again
        state.tried |= {slot(bill.contract.name, part): True for bill in wanted for part in bill.parts}
    return notices


def _tainted(contract: Contract, part: str, own: Paths) -> bool:
    """A verdict on content that the turn itself has changed is no baseline."""
    return bool(own.read_by(contract) if part == WHOLE else part in own or own.supporting(contract))


def _recall(turn: Turn, bill: Bill, own: Paths) -> Bill | None:
    """Take what the cache has for the present content, and return what is left to run."""
    contract, history = bill.contract, turn.history
    missing = []
    for part in (part for part in bill.parts if not _tainted(contract, part, own)):
        if verdict := turn.cache.get(contract, history.latest, part):
            history.baselines[slot(contract.name, part)] = _baseline(verdict, history.latest.taken)
        else:
            missing.append(part)
    if missing:
        return bill.replace(files=missing if bill.files else [])
    if slot(contract.name, bill.parts[0]) in history.baselines:
        turn.hit(contract.name)
    return None


def _may_run(turn: Turn, contract: Contract) -> bool:
    cost, unbased = costs.of(turn.store, contract), turn.state.unbased
    if cost.skips_baseline and contract.name not in unbased:
        costs.note(turn.store, contract, skips_baseline=False)
        unbased.append(contract.name)
    return contract.name not in unbased and not cost.bars(turn.state.budget)


def _pay(turn: Turn, unknown: Sequence[Bill], deadline: clock.Deadline) -> list[Notice]:
    from .paying import TurnObserver

    results, notices = TurnObserver(turn).pay(unknown, deadline, "baseline")
    own = Paths(turn.history.own())
    for bill in unknown:
        contract, result = bill.contract, results[bill.contract.name]
        if result.outcome == "timeout" and not clock.interrupted():
            costs.note(turn.store, contract, skips_baseline=True)
            turn.state.unbased.append(contract.name)
        elif result.outcome in ("green", "red"):
            for part, verdict in result.verdicts(bill.parts).items():
                if not _tainted(contract, part, own):  # a parallel edit may have landed meanwhile
                    turn.history.baselines[slot(contract.name, part)] = _baseline(verdict, result.content)
    return notices


def _baseline(verdict: Verdict, taken: int) -> Baseline:
    return Baseline(green=verdict.green, findings=verdict.findings, complete=verdict.complete, taken=taken)


def _of_part(turn: Turn, contract: Contract, part: str) -> Baseline | None:
    """The one that was paid, or else any verdict on the opening's content."""
    history = turn.history
    if paid := history.baselines.get(slot(contract.name, part)):
        return paid
    verdict = turn.cache.get(contract, history.opening, part)
    return _baseline(verdict, history.opening.taken) if verdict else None


def of(turn: Turn, bill: Bill, own: Paths) -> Baseline | None:
    """The baseline that a bill is judged by. For {files} it is made up of each file's."""
    contract, history = bill.contract, turn.history
    if not bill.files:
        return _of_part(turn, contract, WHOLE)
    changed, added, deleted = history.survey()
    files = bill.files if own.supporting(contract) else [file for file in bill.files if file in own]
    new = [file for file in files if file in added and slot(contract.name, file) not in history.baselines]
    # A new file may be a moved one, so it answers to the baselines of all that the turn found and removed.
    found = (path for path in changed.in_scope(contract) if path in deleted or history.had_foreign_hand(path))
    sources = list(filter(turn.removed, found)) if new else []
    known = {file: _of_part(turn, contract, file) for file in sorted({*files, *sources}.difference(new))}
    vouched = [file for file in files if known.get(file)] + (new if all(known[s] for s in sources) else [])
    if not vouched:
        return None
    parts = [baseline for baseline in known.values() if baseline]
    reds = [baseline for baseline in parts if not baseline.green]
    return Baseline(
        green=not reds,
        taken=min((baseline.taken for baseline in parts), default=history.opening.taken),
        findings=[finding for red in reds for finding in red.findings] if all(r.findings for r in reds) else [],
        complete=all(red.complete for red in reds),
        speaks_for=None if len(vouched) == len(bill.files) else vouched,
        assumed=vouched if new else [],
    )
