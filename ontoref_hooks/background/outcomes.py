"""What the results of a round mean for the state: answers for a Stop, debt that is paid, and reds proved late."""

from msgspec.structs import replace

from ..base import clock
from ..base.notices import Notice, listing, quoted
from ..payment.bills import Ask, Bill
from ..payment.results import Result
from ..repo.snapshot import Snapshot
from ..selection import Outcome, Proof
from ..state import shelves
from ..state.records import Debt
from ..state.store import Store
from ..turn import earlier, outside_turns, selected
from ..turn.outstanding import Outstanding
from .wanted import Batch


def enter(batch: Batch, outstanding: Outstanding, bill: Bill, result: Result, *, hindered: bool) -> None:
    """Of a run whose content held still. A `hindered` one was starved, or ended early."""
    store, tests, debt = batch.cache.store, result.tests, outstanding.debts.get(bill.name)
    if not bill.ask or not tests:
        _enter_verdict(store, outstanding, bill, result, debt if batch.purpose == "debt" else None)
    elif tests.problem or (hindered and any(failure.proof is Proof.UNPROVEN for failure in tests.failures)):
        return  # it is run again
    elif batch.purpose == "debt" and debt:
        if tests.left:
            outstanding.owe(bill.name, replace(debt, paths=[], tests=list(tests.left)), started=True)
        outside_turns.enter(outstanding, bill, result)
        if result.outcome == "red":
            _tell_of_tests(store, bill.name, debt, tests, batch.content)
        earlier.tidy(store)
    elif batch.purpose in ("stop", "more tests"):
        _keep_for_stop(store, bill.ask, tests, hindered)


def _keep_for_stop(store: Store, ask: Ask, tests: Outcome, hindered: bool) -> None:
    """What was hindered and has no proven failure is less than the Stop would have done."""
    key = selected.key(ask)
    if ask.only is None:
        if not (hindered and tests.left) or any(failure.blocks for failure in tests.failures):
            store.put(shelves.ANSWER, key, tests)
    elif known := store.get(shelves.ANSWER, key):
        joined = {name: getattr(known, name) + getattr(tests, name) for name in ("passed", "failures", "skipped")}
        store.put(shelves.ANSWER, key, replace(tests, silenced=known.silenced, **joined))


def _enter_verdict(store: Store, outstanding: Outstanding, bill: Bill, result: Result, debt: Debt | None) -> None:
    """A red that no debt explains is left for a turn, which tells the user whose it is."""
    if result.outcome == "green":
        outside_turns.enter(outstanding, bill, result)
    elif debt and outside_turns.broke(debt, result):
        outside_turns.enter(outstanding, bill, result)
        log = store.logs.keep(result.output)
        _tell(store, bill.name, debt, f"Output: {log}" if log else "", to_agent=not debt.grown_by_others)


def _tell_of_tests(store: Store, name: str, debt: Debt, tests: Outcome, now: Snapshot) -> None:
    if broken := [failure for failure in tests.failures if failure.blocks]:
        untouched = all(now.changes.get(path, "") == edit.after for path, edit in debt.edits.items())
        details = f"Failing: {listing([failure.id for failure in broken])}. The first says {quoted(broken[0].message)}."
        _tell(store, name, debt, f"{details} To run them: {tests.command}", to_agent=untouched)
    else:
        text = f"{name} is red in tests that an earlier turn reached, which may not be its doing: "
        text += f"{listing([failure.id for failure in tests.failures])}."
        _queue(store, "", Notice(code="unproven", subject=name, text=text, about=text))


def _tell(store: Store, name: str, debt: Debt, details: str, *, to_agent: bool) -> None:
    text = (
        f"{name} was broken by the turn of {clock.moment(debt.turn)}, or since, as the background has found. {details}"
    )
    _queue(store, "", Notice(code="regression", subject=name, text=text, about=None))
    if to_agent and debt.session:
        text = (
            f"For your information: your earlier work broke {name}, as was found after that turn had ended. {details}"
        )
        _queue(store, debt.session, Notice(code="regression", subject=name, text=text, to="agent", about=None))


def _queue(store: Store, session: str, notice: Notice) -> None:
    store.update(shelves.LATE, session, lambda waiting: [*(waiting or ())[-9:], notice])
