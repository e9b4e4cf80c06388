"""What the results of a round mean for the state: answers for a Stop, debt that is paid, and reds proved late."""

from msgspec.structs import replace

from ..base import clock, files
from ..base.notices import Notice, listing, quoted
from ..payment.bills import Ask, Bill
from ..payment.results import Result
from ..repo.snapshot import Snapshot
from ..selection import Outcome, Proof
from ..state import tables
from ..state.records.contracts import Debt
from ..state.store import Store
from ..turn import earlier, outside_turns, selected
from ..turn.outstanding import Outstanding
from .wanted import Batch, changed_since

_PINNED = 200  # files


def enter(batch: Batch, outstanding: Outstanding, bill: Bill, result: Result, *, hindered: bool) -> None:
    """Of a run whose content held still. A `hindered` one was starved, or ended early."""
    store, tests = batch.cache.store, result.tests
    debt = outstanding.debts.get(bill.name) if batch.purpose == "debt" else None
    if not bill.ask or not tests or result.cover.kind != "tests":
        _enter_verdict(batch, outstanding, bill, result, debt)
    elif tests.problem or ((hindered or batch.half_done) and is_in_doubt(tests, half_done=batch.half_done)):
        return  # it stays due
    elif debt:
        if tests.left:
            outstanding.owe(bill.name, replace(debt, paths=[], tests=list(tests.left)), started=True)
        outside_turns.enter(outstanding, bill, result)
        if result.outcome == "red":
            _tell_of_tests(store, bill.name, debt, tests, batch.content)
    elif batch.purpose == "reds" and result.outcome == "green":
        outstanding.mark_green(bill.name, result.cover)
    elif batch.session:
        _keep_for_stop(store, bill.ask, tests, hindered)
    if debt:
        earlier.tidy(store)


def is_in_doubt(tests: Outcome, *, half_done: bool = False) -> bool:
    """Whether a run in better conditions might say more. Half-done work fails a test with a turn's changes or not."""
    doubtful = (Proof.UNPROVEN, Proof.INHERITED) if half_done else (Proof.UNPROVEN,)
    return bool(tests.problem) or any(failure.proof in doubtful for failure in tests.failures)


def _keep_for_stop(store: Store, ask: Ask, tests: Outcome, hindered: bool) -> None:
    """What was hindered and has no proven failure is less than the Stop would have done."""
    if ask.only is None:
        if not (hindered and tests.left) or any(failure.blocks for failure in tests.failures):
            selected.keep_answer(store, ask, tests)
    elif known := selected.answer(store, ask):
        joined = {name: getattr(known, name) + getattr(tests, name) for name in ("passed", "failures", "skipped")}
        selected.keep_answer(store, ask, replace(tests, silenced=known.silenced, **joined))


def _enter_verdict(batch: Batch, outstanding: Outstanding, bill: Bill, result: Result, debt: Debt | None) -> None:
    """A red that no debt explains is left for a turn, which tells the user whose it is."""
    store = batch.cache.store
    if result.outcome == "green":
        outside_turns.enter(outstanding, bill, result)
    elif debt and outside_turns.broke(debt, result):
        outside_turns.enter(outstanding, bill, result)
        _pin(store, bill.name, debt.paths)
        log = store.logs.keep(result.output)
        untouched = not changed_since(store, bill.contract, debt, batch.content)
        _tell(store, bill.name, debt, f"Output: {log}" if log else "", to_agent=untouched)


def _tell_of_tests(store: Store, name: str, debt: Debt, tests: Outcome, now: Snapshot) -> None:
    _pin(store, name, [*(failure.file for failure in tests.failures), *debt.edits])
    if broken := [failure for failure in tests.failures if failure.blocks]:
        untouched = all(now.changes.get(path, "") == edit.after for path, edit in debt.edits.items())
        details = f"Failing: {listing([failure.id for failure in broken])}. The first says {quoted(broken[0].message)}."
        _tell(store, name, debt, f"{details} To run them: {tests.command}", to_agent=untouched)
    else:
        text = f"{name} is red in tests that an earlier turn reached, which may not be its doing: "
        text += f"{listing([failure.id for failure in tests.failures])}."
        _queue(store, "", Notice(code="unproven", subject=name, text=text, about=text))


def _pin(store: Store, name: str, paths: list[str]) -> None:
    """Note the files that a red rests on."""
    stamps = {path: files.stamp(store.worktree.path(path)) for path in list(dict.fromkeys(paths))[:_PINNED]}
    store.update(tables.RED, name, lambda red: red and replace(red, proved_on=stamps))


def _tell(store: Store, name: str, debt: Debt, details: str, *, to_agent: bool) -> None:
    text = f"{name} was broken by the turn of {clock.moment(debt.turn)}, or since, as the background has found."
    _queue(store, "", Notice(code="regression", subject=name, text=f"{text} {details}", about=None))
    if to_agent and debt.session:
        text = f"For your information: your earlier work broke {name}, as was found after that turn had ended."
        notice = Notice(code="regression", subject=name, text=f"{text} {details}", to="agent", about=None)
        _queue(store, debt.session, notice)


def _queue(store: Store, session: str, notice: Notice) -> None:
    store.update(tables.LATE, session, lambda waiting: [*(waiting or ())[-9:], notice])
