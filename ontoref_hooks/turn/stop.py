"""The end of a turn. `settle` shows the whole of a Stop, and each of its steps follows below, in order."""

from collections.abc import Mapping, Sequence

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..payment import costs, suites
from ..payment.bills import Bill
from ..payment.results import Result
from ..state.store import StateError
from ..terms.plan import Request
from . import ahead, baselines, ending, evidence, history, owed, paying, recording, rulings, selected, terms_changes
from .ending import Settlement
from .history import Work
from .outstanding import UNSEEN, Outstanding, paused_until
from .owed import Agenda, Owed
from .rulings import Case, Ruling
from .turn import Turn


def settle(turn: Turn, held_off: str = "") -> Settlement:
    """Block the turn, or close it. `held_off` is a reason for which nothing may be blocked."""
    outstanding = Outstanding.read(turn.store)
    try:
        work = look(turn)
        agenda = plan(turn, work, outstanding)
        if len(agenda.cases) > len(agenda.answered) and ahead.running(turn.store):
            ahead.take_over(turn.store, work.digest, turn.budget.for_checks())
            outstanding, work = Outstanding.read(turn.store), look(turn)
            agenda = plan(turn, work, outstanding)
        notices = terms_changes.notices(turn, work) + agenda.owed.plan.notices
    except (clock.OutOfTime, Problem) as error:
        return give_up(turn, outstanding, error)
    held_off = "the work is stopped" if agenda.owed.plan.stops else held_off
    paid = pay(turn, work, agenda, held_off)
    ruled = judge(turn, agenda.cases, agenda.answered | paid.results, _excuses(turn, work, agenda.cases, held_off))
    record(turn, work, outstanding, agenda, ruled)
    return ending.reply(turn, work, outstanding, agenda, ruled, notices + paid.notices)


def look(turn: Turn) -> Work:
    """Read the tree, and put each change down to its author."""
    if turn.tracker.may_have_written:
        turn.tracker.look()
    return history.work(turn.tracker.history)


def plan(turn: Turn, work: Work, outstanding: Outstanding) -> Agenda:
    """What the turn's own changes make due, and the debt with it. A turn that changed nothing pays nothing."""
    if not work.own.all:
        return Agenda(owed=Owed())
    debts = {name: debt for name, debt in outstanding.debts.items() if not debt.by_test}
    request = Request(moments=["Turn"], paths=work.own)
    unplanned = outstanding.unplanned
    if UNSEEN in unplanned:
        unplanned = [*unplanned, *turn.tracker.history.latest.changes]
    due = owed.find(turn.planner, request, debts, unplanned, turn.budget.for_checks())
    agenda = Agenda(owed=due, held=[(_case(turn, work, outstanding, due, bill), why) for bill, why in due.held])
    for bill in due.bills:
        if green := turn.cache.green_parts(bill, turn.tracker.history.latest):
            agenda.known.append(bill.only(green))
        if rest := sorted(set(bill.parts).difference(green)):
            agenda.cases.append(case := _case(turn, work, outstanding, due, bill.only(rest)))
            if (asked := case.bill.ask) and (tests := selected.answer(turn.store, asked)):
                agenda.answered[bill.name] = suites.result_of(tests, asked)
    return agenda


def _case(turn: Turn, work: Work, outstanding: Outstanding, due: Owed, bill: Bill) -> Case:
    contract, record = bill.contract, turn.tracker.history
    own, debt, red = work.own.making_due(contract), outstanding.debts.get(bill.name), outstanding.reds.get(bill.name)
    baseline = baselines.of(turn.cache, record, work, bill) if own else None
    case = Case(bill=bill, own=own, paths=due.paths[bill.name], baseline=baseline, debt=debt, red=red)
    if suites.selects(turn.cache, contract):
        case.rewritten = selected.rewritten(record, work, contract)
        case.bill = Bill(contract=contract, ask=selected.ask(turn, work, contract, case.rewritten, debt, red))
    return case


def pay(turn: Turn, work: Work, agenda: Agenda, held_off: str) -> paying.Paid:
    """The oldest debt that fits is sure of a place: one that is never started would keep that for ever."""
    store, deadline = turn.store, turn.budget.for_checks()
    cases = [case for case in agenda.cases if case.bill.name not in agenda.answered]
    cases = [case for case in cases if not costs.bars(store, case.bill, turn.budget.total)]
    fitting = [case for case in cases if (costs.estimate(store, case.bill) or 0) <= deadline.left()]
    stakes = paying.Stakes(
        baselines={case.bill.name: case.baseline for case in cases},
        moves=evidence.moves(work),
        may_block={name for name, excuse in _excuses(turn, work, cases, held_off).items() if not excuse},
        twice=work.digest != turn.record.blocks.work,
        first=min(((case.debt.waiting_since, case.bill.name) for case in fitting if case.debt), default=(0, ""))[1],
    )
    return paying.pay(turn, [case.bill for case in cases], deadline, "stop", stakes)


def _excuses(turn: Turn, work: Work, cases: Sequence[Case], held_off: str) -> dict[str, str]:
    """By contract: why a regression would not block. A person may pause the gate while the checks run."""
    held_off = held_off or ("the gate is paused" if paused_until(turn.store) else "")
    blocks = turn.record.blocks
    return {
        c.bill.name: rulings.excuse(c.bill.contract, turn.terms.settings, blocks, work.digest, held_off) for c in cases
    }


def judge(turn: Turn, cases: Sequence[Case], results: Mapping[str, Result], excuses: Mapping[str, str]) -> list[Ruling]:
    """By the history as it is after the runs. After an interrupt no reply is read, so a red has to be found again."""
    work, opened, ruled = history.work(turn.tracker.history), turn.record.opened, []
    for case in cases:
        result, excuse = results.get(case.bill.name, Result(outcome="deferred")), excuses[case.bill.name]
        if result.outcome != "red" or clock.interrupted():
            ruled.append(rulings.on_other(case, result))
        elif result.reading:
            changes = evidence.gather(turn, work, case.bill, case.baseline, result.reading)
            ruled.append(rulings.on_red(case, result, result.reading, changes, opened, excuse))
        else:
            ruled.append(rulings.on_failed_tests(case, result, opened, excuse))
    return ruled


def record(turn: Turn, work: Work, outstanding: Outstanding, agenda: Agenda, ruled: Sequence[Ruling]) -> None:
    """Bring the reds and the debt up to date."""
    due, opened, session = agenda.owed, turn.record.opened, turn.record.session
    owed.write_off(outstanding, due)
    if due.plan.failed:
        outstanding.leave_unplanned(due.asked)
    elif work.own.all:
        outstanding.planned()
    for bill in agenda.known:
        outstanding.mark_green(bill.name, bill.cover)
        outstanding.forgive(bill.name, bill.cover)
        turn.count_hit(bill.name)
    for name in agenda.answered:
        turn.count_hit(name)
    for case, why in agenda.held:
        outstanding.owe(case.bill.name, recording.debt_of(case, why, opened, session))
    for ruling in ruled:
        recording.enter(outstanding, ruling, opened, session)
    if not due.plan.failed:
        recording.take_back(outstanding, opened, still_due=due.touched)


def give_up(turn: Turn, outstanding: Outstanding, error: Exception) -> Settlement:
    """The tree could not be read. What the turn is known to have changed is all that can be handed on."""
    if isinstance(error, StateError):
        raise error
    if clock.interrupted():
        return Settlement()
    named = turn.known_work()
    outstanding.leave_unplanned([*named, UNSEEN] if turn.record.calls.commands else named)
    turn.close("unchecked")
    if isinstance(error, Problem):
        text = f"This turn was not checked: {error}"
        return Settlement(notices=[Notice(code="internal-error", subject="git", text=text, about=None)])
    text = f"The working tree could not be read in time, so no check saw {listing(named) or 'this turn'}."
    unchecked = Notice(code="unchecked", subject="the working tree", text=text, about=None)
    return Settlement(notices=[unchecked] if named or turn.record.calls.commands else [])
