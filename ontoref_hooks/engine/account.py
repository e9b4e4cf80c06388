"""The account of a worktree's last turn, which `why` tells."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ..authorship import history
from ..authorship.history import FOREIGN, OWN
from ..base import clock
from ..base.notices import Notice, cut
from ..state import tables
from ..state.records.accounts import Account, Block, CheckAccount
from ..state.records.results import Blame, Review
from ..state.records.turns import History
from ..state.store import Store
from .plan import Agenda
from .turn import Turn
from .wording import Judgement

_MOST = 200  # paths, notices or tests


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
        changed_tests=[replace(change, message=cut(change.message, 300)) for change in changed_tests[:_MOST]],
        new_tests=[test for review in reviews.values() for test in review.new_tests][:_MOST],
        untested=[function for judged in judgements for function in judged.answer.untested][:_MOST],
    )


def keep(store: Store, told: Account, block: Block | None, repaired: list[str], silenced: list[str]) -> Account:
    """Store an account, with the blocks of the turn's earlier Stops."""
    last = store.get(tables.LAST_TURN)
    blocks = list(last.blocks) if last and last.opened == told.opened else []
    if block:
        blocks.append(block)
    told = replace(told, blocks=blocks, repaired=repaired, silenced=silenced)
    store.put(tables.LAST_TURN, "", told)
    return told


def add_review(store: Store, opened: float, review: Review) -> None:
    """Add to the account of a turn what the background has found of its tests."""

    def add(account: Account | None) -> Account | None:
        if account is None or account.opened != opened:
            return account
        changed = [*account.changed_tests, *(each for each in review.changed if each not in account.changed_tests)]
        new_tests = {test.id: test for test in (*account.new_tests, *review.new_tests)}
        return replace(account, changed_tests=changed[:_MOST], new_tests=list(new_tests.values())[:_MOST])

    store.update(tables.LAST_TURN, "", add)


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
    return told
