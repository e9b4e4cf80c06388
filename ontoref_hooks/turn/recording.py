"""What a Stop's rulings do to the worktree's reds and debt."""

from collections.abc import Collection

from msgspec.structs import replace

from ..base import clock
from ..payment.results import Result
from ..state.records.contracts import Cover, Debt
from .outstanding import Outstanding
from .rulings import Case, Ruling

_WHY_UNPAID = {"red": "interrupted", "disturbed": "unchecked", "cannot-run": "cannot-run"}
_SOME_PATHS = 20  # of a contract that takes none, for an outside planner to know the debt by


def debt_of(case: Case, why: str, opened: float, session: str) -> Debt:
    """For all of the case, with what a later judgement needs."""
    baseline, files, asked, now = case.baseline, case.bill.files, case.bill.ask, clock.now()
    if baseline and files:  # files may join the debt later, of which this baseline knows nothing
        baseline = replace(baseline, speaks_for=baseline.speaks_for or files)
    return Debt(
        since=now,
        waiting_since=now,
        turn=opened,
        session=session,
        why=why,
        paths=files or case.paths[: None if asked else _SOME_PATHS],
        baseline=baseline,
        edits=case.rewritten,
        content_before=asked.content_before if asked else None,
    )


def enter(outstanding: Outstanding, ruling: Ruling, opened: float, session: str) -> None:
    case, result, name = ruling.case, ruling.result, ruling.case.bill.name
    if ruling.code == "unpaid":
        debt = debt_of(case, _WHY_UNPAID.get(result.outcome, "over-budget"), opened, session)
        outstanding.owe(name, debt, started=result.outcome != "deferred")
        return
    own_debt = case.debt and case.debt.turn == opened and not case.debt.grown_by_others
    outstanding.forgive(name, Cover() if own_debt and case.bill.ask else _paid(result))  # its search begins anew
    if result.cover.kind == "tests" and result.tests:
        left, older = list(result.tests.left), outstanding.debts.get(name)
        # The proof of the session's older debt has to undo this work too, since it may build on that turn's.
        if left or (older and older.session == session):
            outstanding.owe(name, replace(debt_of(case, "partial", opened, session), paths=[], tests=left))
    if result.outcome == "green" or ruling.earlier_red == "was mended":
        outstanding.mark_green(name, result.cover)
    elif ruling.earlier_red == "was taken back":
        outstanding.acquit(name)
    if result.outcome == "red":
        outstanding.mark_red(name, result.cover, result.failing(), ruling.broken_by)


def _paid(result: Result) -> Cover:
    """A test that fails stays owed: the turn that left it may have broken it, which only the debt's own proof shows."""
    cover = result.cover
    return replace(cover, parts=cover.parts.difference(result.failing())) if cover.kind == "tests" else cover


def take_back(outstanding: Outstanding, opened: float, still_due: Collection[str]) -> None:
    """What a turn broke or left owing, and has since undone, is not on its record."""
    for name, red in list(outstanding.reds.items()):
        if red.broken_by == opened and name not in still_due:
            outstanding.acquit(name)
    for name, debt in list(outstanding.debts.items()):
        if debt.turn == opened and not debt.grown_by_others and name not in still_due:
            outstanding.forgive(name, Cover())
