"""The account of a worktree's last turn, which `why` tells, and what the background adds to it later."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ...authorship import history
from ...authorship.history import FOREIGN, OWN
from ...base import clock
from ...base.notices import Notice, cut
from ...state import ledger, tables
from ...state.records.results import Account, Blame, Block, ChangedTest, CheckAccount, Review
from ...state.records.turns import History
from ...state.store import Store
from ..planning.plan import Agenda
from ..turn import Turn
from . import summary
from .wording import Conclusion

_MOST = 200  # paths, notices or tests
_MOST_FAILED = 20  # tests of one check


class LateReviewEntry(ledger.Entry, kw_only=True):
    """The background has finished a review that its turn had no time for."""

    kind = "review"
    contract: str
    opened: float  # when the first turn whose changes it saw was opened
    weakened: bool
    changed_tests: int


def of_stop(
    turn: Turn,
    agenda: Agenda,
    conclusions: Sequence[Conclusion],
    reviews: Mapping[str, Review],
    outcome: str,
    notices: Sequence[Notice],
) -> Account:
    """Return the account of a Stop."""
    changes = _authors_by_path(turn.tracker.history)
    changed_tests = [change for review in reviews.values() for change in review.changed]
    new_tests = [test for review in reviews.values() for test in review.new_tests]
    turn.charge()
    return Account(
        session=turn.record.session,
        opened=turn.record.opened,
        at=clock.now(),
        outcome=outcome,
        changes=dict(list(changes.items())[:_MOST]),
        changed=len(changes),
        contracts=_of_checks(agenda, conclusions),
        waited_s=round(turn.budget.longest_wait, 3),
        budget_s=turn.budget.total,
        notices=[str(notice) for notice in notices[:_MOST]],
        changed_tests=list(map(_shortened, changed_tests[:_MOST])),
        new_tests=new_tests[:_MOST],
        untested=summary.untested(conclusions)[:_MOST],
        unconfirmed=_unconfirmed(turn, conclusions, reviews),
    )


def _of_checks(agenda: Agenda, conclusions: Sequence[Conclusion]) -> dict[str, CheckAccount]:
    plan = agenda.due.plan
    checks = {f"{sow}/{id}": CheckAccount(state="not due", detail=why) for sow, id, why in plan.not_due}
    for due in plan.due:
        if due.action != "run":
            checks[due.contract.name] = CheckAccount(state="not run", detail=due.action)
    for task in agenda.passed:
        checks[task.name] = CheckAccount(state="known green")
    for conclusion in conclusions:
        checks[conclusion.task.name] = _of_check(conclusion)
    return checks


def _unconfirmed(turn: Turn, conclusions: Sequence[Conclusion], reviews: Mapping[str, Review]) -> list[str]:
    """Return the checks that pass after a block, beside changed tests whose earlier text has not been tried."""
    not_passing = {
        conclusion.task.name for conclusion in conclusions if conclusion.code in ("block", "regression", "unpaid")
    }
    passing_again = set(turn.record.blocks.contracts) - not_passing
    return [name for name, review in reviews.items() if not review.finished and name in passing_again]


def keep(store: Store, told: Account, block: Block | None, repaired: list[str], silenced: list[str]) -> Account:
    """Store an account, with the blocks of the turn's earlier Stops."""
    last = store.get(tables.LAST_TURN)
    blocks: list[Block] = []
    if last and last.opened == told.opened:
        blocks += last.blocks
    if block:
        blocks.append(block)
    unconfirmed = [name for name in told.unconfirmed if name not in silenced]
    told = replace(told, blocks=blocks, repaired=repaired, silenced=silenced, unconfirmed=unconfirmed)
    store.put(tables.LAST_TURN, "", told)
    return told


def add_review(store: Store, name: str, opened: float, review: Review) -> Review:
    """Record what the background has found of a check's tests after their turn. Return what the turn had not found."""
    news = _not_yet_told(review, store.get(tables.LAST_TURN))
    is_weakened = any(change.how != "changed" for change in review.changed)
    changed_tests = sum(change.how == "changed" for change in news.changed)
    late = LateReviewEntry(contract=name, opened=opened, weakened=is_weakened, changed_tests=changed_tests)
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


def _not_yet_told(review: Review, account: Account | None) -> Review:
    if account is None:
        return Review(changed=review.changed, new_tests=review.new_tests)
    told = {(change.contract, change.id) for change in account.changed_tests}
    tried = {test.id for test in account.new_tests if test.fails_without is not None}
    return Review(
        changed=[change for change in review.changed if (change.contract, change.id) not in told],
        new_tests=[test for test in review.new_tests if test.id not in tried],
    )


def ended_turns(store: Store, most: int = -1) -> list[ledger.TurnEntry]:
    """Return the latest turns of the ledger, the oldest first, with what the background has found of them since."""
    turns = store.entries(ledger.TurnEntry, most)
    for late in store.entries(LateReviewEntry, most):
        concerned = [turn for turn in turns if late.opened <= turn.at <= late.at]
        for turn in concerned:
            _end_block(turn, late)
        if concerned:
            concerned[0].changed_tests += late.changed_tests
    return turns


def _end_block(turn: Account | ledger.TurnEntry, late: LateReviewEntry) -> None:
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


def _authors_by_path(record: History) -> dict[str, str]:
    """Return the word for whose change each changed path is."""
    words = {}
    for path in sorted(record.changes):
        authors = history.authors(record, path)
        if authors & OWN and authors & FOREIGN:
            words[path] = "shared"
        elif authors & OWN:
            words[path] = "own"
        elif authors & FOREIGN:
            words[path] = "foreign"
        elif authors:
            words[path] = "check"
    return words


def _of_check(conclusion: Conclusion) -> CheckAccount:
    result = conclusion.answer.result
    detail = conclusion.detail or result.obstacle
    told = CheckAccount(state=result.outcome.value, ruling=conclusion.code, detail=detail, s=round(result.seconds, 3))
    if result.made_of == "tests":
        failed = [each.id for each in conclusion.answer.failures if each.is_test and each.blame is not Blame.FLAKY]
        told.failed = failed[:_MOST_FAILED]
        told.tests_run = result.tests_run
        told.tests_left = len(result.left)
        told.tests_skipped = summary.skipped(result)
        told.tests_unreached = summary.not_run(conclusion)
    return told
