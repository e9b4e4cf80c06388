"""What each result means for the turn: a block, a notice, or debt. Pure."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.files import SECOND_NS
from ..base.notices import listing
from ..findings import Finding, Reading
from ..payment.bills import Bill
from ..payment.results import Result
from ..selection import Proof
from ..state.records.contracts import Baseline, Debt, Red, Rewritten
from ..state.records.turns import Blocks
from ..terms.model import Contract, Settings
from .judge import Changes, judge

Code = Literal["green", "flaky", "unpaid", "block", "regression", "still-red", "inherited", "unproven", "foreign"]


class Case(Struct, kw_only=True):
    """One due contract, and all that is known of it before it is paid."""

    bill: Bill
    own: list[str]  # the turn's paths that make it due; none if it is only debt
    paths: list[str]  # what its debt would be for
    baseline: Baseline | None
    debt: Debt | None
    red: Red | None
    rewritten: dict[str, Rewritten] = {}  # what the turn changed, if its tests are selected


class Ruling(Struct, kw_only=True):
    case: Case
    result: Result
    code: Code
    detail: str = ""
    findings: list[Finding] = []  # of a block: the part of the output to show; if none, all of it
    broken_by: float | None = None  # when the turn that broke it opened
    earlier_red: Literal["stands", "was mended", "was taken back"] = "stands"


def excuse(contract: Contract, settings: Settings, blocks: Blocks, work: str, held_off: str) -> str:
    """`work` is the digest of the turn's, and `held_off` says why nothing at all is blocked now."""
    reasons = (
        (contract.on_fail != "Block", 'its terms say on_fail = "Warn"'),
        (held_off, held_off),
        (not settings.valid, "hooks.toml is invalid"),
        (work == blocks.work, "nothing has changed since the last block"),
        (blocks.count >= settings.max_blocks, f"max_blocks is {settings.max_blocks}"),
    )
    return next((reason for applies, reason in reasons if applies), "")


def on_other(case: Case, result: Result) -> Ruling:
    """For a result that is no red, or that nobody is left to hear of."""
    if result.outcome == "green" or result.outcome == "flaky":
        return Ruling(case=case, result=result, code=result.outcome)
    return Ruling(case=case, result=result, code="unpaid")


def on_red(case: Case, result: Result, reading: Reading, changes: Changes, opened: float, excuse: str) -> Ruling:
    """`opened` is when the turn did, and `excuse` says why a regression would not block."""
    judgement, baseline, red, debt = judge(case.baseline, reading, changes), case.baseline, case.red, case.debt
    if judgement.code == "cannot-run":
        return on_other(case, replace(result, outcome="cannot-run", obstacle=judgement.obstacle))
    ruling = Ruling(case=case, result=result, code=judgement.code)
    if red and baseline and baseline.green and not case.bill.files and red.since * SECOND_NS < baseline.taken:
        ruling.earlier_red, red = "was mended", None
    elif red and judgement.code == "inherited" and red.broken_by == opened:
        ruling.earlier_red, red = "was taken back", None

    if judgement.code == "regression":
        return _broken(replace(ruling, findings=judgement.findings), opened, excuse)
    # The debt has the baseline of the earlier turn that left it.
    moves = Changes(own=debt.paths if debt else (), added=changes.added, deleted=changes.deleted)
    late = judge(debt.baseline, reading, moves).code if debt and debt.turn != opened else None
    if debt and late == "regression":
        detail = f"was broken by the turn of {clock.moment(debt.turn)}, or since, and could not be checked then"
        return replace(ruling, code="regression", broken_by=debt.turn, detail=detail)
    if judgement.code == "foreign":
        theirs = listing(sorted(changes.foreign) or ["files that were saved while it ran"])
        return replace(ruling, detail="another worktree inside this one" if judgement.nested else theirs)
    if red and red.broken_by and red.broken_by != opened:
        return replace(ruling, code="still-red", detail=clock.moment(red.since))
    return replace(ruling, code=late) if late and late != "cannot-run" and judgement.code == "unproven" else ruling


def on_failed_tests(case: Case, result: Result, opened: float, excuse: str) -> Ruling:
    """Each failure comes with its proof."""
    proofs, red = {failure.proof for failure in (result.tests.failures if result.tests else ())}, case.red
    ruling = Ruling(case=case, result=result, code="unproven" if Proof.UNPROVEN in proofs else "inherited")
    if proofs & {Proof.BROKEN, Proof.NEW}:
        return _broken(ruling, opened, excuse)
    if red and red.broken_by and red.broken_by != opened and set(red.parts).issuperset(result.failing()):
        return replace(ruling, code="still-red", detail=clock.moment(red.since))
    if ruling.code == "unproven" and (shared := [path for path, edit in case.rewritten.items() if edit.foreign]):
        return replace(ruling, code="foreign", detail=listing(shared))
    taken_back = ruling.code == "inherited" and red and red.broken_by == opened and result.cover.parts >= set(red.parts)
    return replace(ruling, earlier_red="was taken back") if taken_back else ruling


def _broken(ruling: Ruling, opened: float, excuse: str) -> Ruling:
    if not excuse:
        return replace(ruling, code="block", broken_by=opened)
    detail = f"was broken by this turn. It was not blocked, because {excuse}"
    return replace(ruling, code="regression", broken_by=opened, detail=detail)
