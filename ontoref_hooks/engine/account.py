"""The account of a worktree's last turn, which `why` tells, and what the background adds to it later."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..authorship import history
from ..authorship.history import FOREIGN, OWN
from ..base import clock
from ..base.notices import Notice, cut
from ..state import ledger, tables
from ..state.records.accounts import Account, Block, CheckAccount
from ..state.records.results import Blame, ChangedTest, Review
from ..state.records.turns import History
from ..state.store import Store
from . import summary
from .plan import Agenda
from .turn import Turn
from .wording import Judgement

_MOST = 200  # paths, notices or tests


class LateReview(ledger.Entry, kw_only=True):
    """The background has finished a review that its turn had no time for."""

    kind = "review"
    contract: str
    opened: float  # when the first of the turns did whose changes it saw
    weakened: bool
    changed_tests: int


def of(
    turn: Turn,
    agenda: Agenda,
    judgements: Sequence[Judgement],
    reviews: Mapping[str, Review],
    outcome: str,
    notices: Sequence[Notice],
) -> Account:
    record, plan = turn.tracker.history, agenda.due.plan
    changes = {path: whose for path in sorted(record.changes) if (whose := _whose(record, path))}
    checks = {f"{sow}/{id}": CheckAccount(state="not due", detail=why) for sow, id, why in plan.not_due}
    for due in plan.due:
        if due.action != "run":
            checks[due.contract.name] = CheckAccount(state="not run", detail=due.action)
    checks |= {task.name: CheckAccount(state="known green") for task in agenda.passed}
    checks |= {judged.task.name: _of_check(judged) for judged in judgements}
    changed_tests = [change for review in reviews.values() for change in review.changed]
    unfinished = [name for name, review in reviews.items() if not review.finished]
    not_passing = {judged.task.name for judged in judgements if judged.code in ("block", "regression", "unpaid")}
    turn.charge()
    return Account(
        session=turn.record.session,
        opened=turn.record.opened,
        at=clock.now(),
        outcome=outcome,
        changes=dict(list(changes.items())[:_MOST]),
        changed=len(changes),
        contracts=checks,
        waited_s=round(turn.budget.longest_wait, 3),
        budget_s=turn.budget.total,
        notices=[str(notice) for notice in notices[:_MOST]],
        changed_tests=list(map(_shortened, changed_tests[:_MOST])),
        new_tests=[test for review in reviews.values() for test in review.new_tests][:_MOST],
        untested=summary.untested(judgements)[:_MOST],
        unconfirmed=[name for name in unfinished if name in turn.record.blocks.contracts and name not in not_passing],
    )


def keep(store: Store, told: Account, block: Block | None, repaired: list[str], silenced: list[str]) -> Account:
    """Store an account, with the blocks of the turn's earlier Stops."""
    last = store.get(tables.LAST_TURN)
    blocks = list(last.blocks) if last and last.opened == told.opened else []
    if block:
        blocks.append(block)
    unconfirmed = [name for name in told.unconfirmed if name not in silenced]
    told = replace(told, blocks=blocks, repaired=repaired, silenced=silenced, unconfirmed=unconfirmed)
    store.put(tables.LAST_TURN, "", told)
    return told


def add_review(store: Store, name: str, opened: float, review: Review) -> Review:
    """Record what the background has found of a check's tests after their turn. Return what the turn had not found."""
    last = store.get(tables.LAST_TURN)
    told = {(change.contract, change.id) for change in last.changed_tests} if last else set()
    tried = {test.id for test in last.new_tests if test.fails_without is not None} if last else set()
    news = Review(
        changed=[change for change in review.changed if (change.contract, change.id) not in told],
        new_tests=[test for test in review.new_tests if test.id not in tried],
    )
    is_weakened = any(change.how != "changed" for change in review.changed)
    changed_tests = sum(change.how == "changed" for change in news.changed)
    late = LateReview(contract=name, opened=opened, weakened=is_weakened, changed_tests=changed_tests)
    is_decided = review.finished or is_weakened
    if is_decided:
        store.record(late)

    def add(account: Account | None) -> Account | None:
        if account is None or account.opened < opened:
            return account
        if is_decided:
            _end_block(account, late)
        if account.opened == opened:  # a later turn's account must not hold what an earlier turn did
            new_tests = {test.id: test for test in (*account.new_tests, *news.new_tests)}
            account.new_tests = list(new_tests.values())[:_MOST]
            account.changed_tests = [*account.changed_tests, *map(_shortened, news.changed)][:_MOST]
        return account

    store.update(tables.LAST_TURN, "", add)
    return news


def ended_turns(store: Store, most: int = -1) -> list[ledger.Turn]:
    """Return the latest turns of the ledger, the oldest first, with what the background has found of them since."""
    turns = store.entries(ledger.Turn, most)
    for late in store.entries(LateReview, most):
        concerned = [turn for turn in turns if late.opened <= turn.at <= late.at]
        for turn in concerned:
            _end_block(turn, late)
        if concerned:
            concerned[0].changed_tests += late.changed_tests
    return turns


def _end_block(turn: Account | ledger.Turn, late: LateReview) -> None:
    """Mark as repaired or as silenced a block whose review had not been finished."""
    if late.contract not in turn.unconfirmed:
        return
    turn.unconfirmed = [name for name in turn.unconfirmed if name != late.contract]
    if late.weakened:
        turn.silenced = [*turn.silenced, late.contract]
    else:
        turn.repaired = [*turn.repaired, late.contract]


def _shortened(change: ChangedTest) -> ChangedTest:
    return replace(change, message=cut(change.message, 300))


def _whose(record: History, path: str) -> str:
    hands = history.authors(record, path)
    if hands & OWN:
        return "shared" if hands & FOREIGN else "own"
    if hands & FOREIGN:
        return "foreign"
    return "check" if hands else ""


def _of_check(judged: Judgement) -> CheckAccount:
    answer, result = judged.answer, judged.answer.result
    detail = judged.detail or result.obstacle
    told = CheckAccount(state=result.outcome.value, ruling=judged.code, detail=detail, s=round(result.seconds, 3))
    if result.made_of == "tests":
        failed = [failure.id for failure in answer.failures if failure.is_test and failure.blame is not Blame.FLAKY]
        told.tests_run, told.tests_left, told.failed = result.tests_run, len(result.left), failed[:20]
        told.tests_skipped, told.tests_unreached = summary.skipped(result), summary.not_run(judged)
    return told
