"""The end of a turn. `settle` shows the whole of a Stop, and each of its steps follows below, in order."""

from collections.abc import Sequence

from msgspec import Struct

from .. import hosts
from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..payment import costs
from ..payment.bills import Bill
from ..payment.results import Result
from ..state import ledger, shelves
from ..state.records import Block, Cover
from ..state.store import StateError
from ..terms.plan import Request
from . import baselines, evidence, history, owed, paying, rulings, terms_changes, wording
from .history import Work
from .outstanding import Outstanding, paused_until
from .owed import Owed
from .rulings import Case, Ruling
from .turn import Turn


class Settlement(Struct, kw_only=True):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the work stops
    reason: str = ""  # if there is one, the turn is blocked
    blocked_for: list[str] = []


class Agenda(Struct, kw_only=True):
    owed: Owed
    cases: list[Case]  # to be paid
    known: list[Bill]  # what is known to be green on this content
    held: list[tuple[Case, str]]  # what may not be run, and why


def settle(turn: Turn, held_off: str = "") -> Settlement:
    """Block the turn, or close it. `held_off` is a reason for which nothing may be blocked."""
    outstanding = Outstanding.read(turn.store)
    try:
        work = look(turn)
        notices = terms_changes.notices(turn, work, hosts.SETTINGS_FILES)
        agenda = plan(turn, work, outstanding, held_off)
    except (clock.OutOfTime, Problem) as error:
        return give_up(turn, outstanding, error)
    paid = pay(turn, work, agenda.cases)
    ruled = judge(turn, agenda.cases, paid.results)
    record(turn, work, outstanding, agenda, ruled)
    return reply(turn, work, outstanding, agenda.owed, ruled, notices + agenda.owed.plan.notices + paid.notices)


def look(turn: Turn) -> Work:
    """Read the tree, and put each change down to its author."""
    if turn.tracker.may_have_written:
        turn.tracker.look()
    return history.work(turn.tracker.history)


def plan(turn: Turn, work: Work, outstanding: Outstanding, held_off: str) -> Agenda:
    """What the turn's own changes make due, and the debt with it. A turn that changed nothing pays nothing."""
    if not work.own.all:
        return Agenda(owed=Owed(), cases=[], known=[], held=[])
    request, record = Request(moments=["Turn"], paths=work.own), turn.tracker.history
    due = owed.find(turn.planner, request, outstanding.debts, outstanding.unplanned, turn.budget.for_checks())
    held_off = (
        "the work is stopped" if due.plan.stops else "the gate is paused" if paused_until(turn.store) else held_off
    )

    def case(bill: Bill) -> Case:
        own = work.own.making_due(bill.contract)
        return Case(
            bill=bill,
            own=own,
            paths=due.paths[bill.name],
            baseline=baselines.of(turn.cache, record, work, bill) if own else None,
            debt=outstanding.debts.get(bill.name),
            red=outstanding.reds.get(bill.name),
            excuse=rulings.excuse(bill.contract, turn.terms.settings, turn.record.blocks, work.digest, held_off),
        )

    agenda = Agenda(owed=due, cases=[], known=[], held=[(case(bill), why) for bill, why in due.held])
    for bill in due.bills:
        if green := turn.cache.green_parts(bill, record.latest):
            agenda.known.append(bill.only(green))
        if rest := sorted(set(bill.parts).difference(green)):
            agenda.cases.append(case(bill.only(rest)))
    return agenda


def pay(turn: Turn, work: Work, cases: Sequence[Case]) -> paying.Paid:
    """The oldest debt that fits is sure of a place: one that is never started would keep that for ever."""
    store, deadline = turn.store, turn.budget.for_checks()
    startable = [case for case in cases if not costs.of(store, case.bill.contract).bars(turn.budget.total)]
    fitting = [case for case in startable if (costs.estimate(store, case.bill) or 0) <= deadline.left()]
    stakes = paying.Stakes(
        baselines={case.bill.name: case.baseline for case in cases},
        moves=evidence.moves(work),
        may_block={case.bill.name for case in cases if not case.excuse},
        twice=work.digest != turn.record.blocks.work,
        first=min(((case.debt.waiting_since, case.bill.name) for case in fitting if case.debt), default=(0, ""))[1],
    )
    return paying.pay(turn, [case.bill for case in startable], deadline, "stop", stakes)


def judge(turn: Turn, cases: Sequence[Case], results: dict[str, Result]) -> list[Ruling]:
    """By the history as it is after the runs. After an interrupt no reply is read, so a red has to be found again."""
    record, ruled = turn.tracker.history, []
    work = history.work(record)
    for case in cases:
        result = results.get(case.bill.name, Result(outcome="deferred"))
        if result.outcome == "red" and result.reading and not clock.interrupted():
            changes = evidence.gather(turn.worktree.root, record, work, case.bill, case.baseline, result.reading)
            ruled.append(rulings.on_red(case, result, result.reading, changes, turn.record.opened))
        else:
            ruled.append(rulings.on_other(case, result))
    return ruled


def record(turn: Turn, work: Work, outstanding: Outstanding, agenda: Agenda, ruled: Sequence[Ruling]) -> None:
    """Bring the reds and the debt up to date."""
    due, opened = agenda.owed, turn.record.opened
    owed.write_off(outstanding, due)
    if due.plan.failed:
        outstanding.leave_unplanned(due.asked)
    elif work.own.all:
        outstanding.planned()
    for bill in agenda.known:
        outstanding.mark_green(bill.name, bill.cover)
        outstanding.forgive(bill.name, bill.cover)
        turn.count_hit(bill.name)
    for case, why in agenda.held:
        outstanding.owe(case.bill.name, rulings.debt_of(case, why, opened))
    for ruling in ruled:
        _enter(outstanding, ruling, opened)
    # What this turn broke or left owing, and has since undone, is not on its record.
    for name in [name for name, red in outstanding.reds.items() if red.broken_by == opened]:
        if not due.paths.get(name) and not due.plan.failed:
            outstanding.acquit(name)
    for name in [name for name, debt in outstanding.debts.items() if debt.turn == opened and not debt.grown_by_others]:
        if not due.paths.get(name) and not due.plan.failed:
            outstanding.forgive(name, Cover())


def _enter(outstanding: Outstanding, ruling: Ruling, opened: float) -> None:
    name, result = ruling.case.bill.name, ruling.result
    if ruling.code == "unpaid":
        debt = rulings.debt_of(ruling.case, wording.why_unpaid(result), opened)
        outstanding.owe(name, debt, started=result.outcome != "deferred")
        return
    outstanding.forgive(name, result.cover)
    if ruling.code == "green" or ruling.earlier_red == "was mended":
        outstanding.mark_green(name, result.cover)
    elif ruling.earlier_red == "was taken back":
        outstanding.acquit(name)
    if result.outcome == "red":
        outstanding.mark_red(name, result.cover, result.failing(), ruling.broken_by)


def reply(
    turn: Turn, work: Work, outstanding: Outstanding, due: Owed, ruled: Sequence[Ruling], notices: list[Notice]
) -> Settlement:
    """Block for what the turn broke, or else close it. An interrupted turn stays open for the next Stop."""
    store, blocks = turn.store, turn.record.blocks
    notices = notices + [notice for r in ruled if (notice := wording.notice(store, r, turn.budget.total, work.digest))]
    settlement = Settlement(notices=notices, stops=due.plan.stops)
    if clock.interrupted():
        return settlement
    if broken := [ruling for ruling in ruled if ruling.code == "block"]:
        settlement.blocked_for = names = [ruling.case.bill.name for ruling in broken]
        settlement.reason = wording.reason(broken, store.logs)
        blocks.count, blocks.total = blocks.count + 1, blocks.total + 1
        blocks.work, blocks.contracts = work.digest, sorted({*blocks.contracts, *names})
        store.record(ledger.Block(contracts=names[:5], count=len(names)))
        store.put(shelves.LAST_BLOCK, "", Block(at=clock.now(), contracts=names, reason=settlement.reason))
    else:
        left = {*outstanding.debts, *(name for name, red in outstanding.reds.items() if red.broken_by)}
        turn.close(_outcome(work, outstanding, due), [name for name in blocks.contracts if name not in left])
    return settlement


def _outcome(work: Work, outstanding: Outstanding, due: Owed) -> str:
    names = set(outstanding.debts) if due.plan.failed else {name for name, paths in due.paths.items() if paths}
    if not work.own.all:
        return "no change"
    if due.plan.stops:
        return "stopped"
    return "red" if names & outstanding.reds.keys() else "owing" if names & outstanding.debts.keys() else "green"


def give_up(turn: Turn, outstanding: Outstanding, error: Exception) -> Settlement:
    """The tree could not be read. What the turn's tools named is all that can be handed on."""
    if isinstance(error, StateError):
        raise error
    if clock.interrupted():
        return Settlement()
    named, calls = turn.written(), turn.record.calls
    outstanding.leave_unplanned(named)
    turn.close("unchecked")
    if isinstance(error, Problem):
        text = f"This turn was not checked: {error}"
        return Settlement(notices=[Notice(code="internal-error", subject="git", text=text, about=None)])
    text = f"The working tree could not be read in time, so no check saw {listing(named) or 'this turn'}."
    unchecked = Notice(code="unchecked", subject="the working tree", text=text, about=None)
    return Settlement(notices=[unchecked] if named or calls.commands else [])
