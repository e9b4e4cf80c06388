"""The last step of a Stop: block the turn or close it, say why, and leave an account of it."""

from collections.abc import Sequence

from msgspec import Struct

from ...base import clock
from ...base.notices import Notice
from ...findings.model import is_test
from ...state import ledger, tables
from ...state.records.results import WHOLE, Answer, Blame, Block, Outcome, Review
from ..pending import PendingWork, paused_until
from ..planning import costs
from ..planning.checks import Task
from ..planning.plan import Agenda
from ..review import has_more_to_try
from ..running import results
from ..turn import Turn
from . import account, summary, wording
from . import review_notices as review_notices
from .wording import Conclusion

_MOST_TESTS = 200  # of each kind, that are noted of a block


class StopResults(Struct, kw_only=True):
    """All that a Stop has found."""

    agenda: Agenda
    answers: list[tuple[Task, Answer]]
    reviews: dict[str, Review] = {}
    notices: list[Notice] = []
    ban_on_blocking: str = ""  # a reason for which nothing may be blocked


class StopReply(Struct, kw_only=True):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the work stops
    block: Block | None = None


def reason_not_to_block(turn: Turn, task: Task, ban_on_blocking: str) -> str:
    """Return why a new failure of a check would not block the turn, or "" if it would."""
    settings, blocks = turn.terms.settings, turn.record.blocks
    if task.check.contract.on_fail != "Block":
        return 'its terms say on_fail = "Warn"'
    if ban_on_blocking:
        return ban_on_blocking
    if paused_until(turn.store):
        return "the gate is paused"
    if not settings.valid:
        return "hooks.toml is invalid"
    if turn.work().changes.digest == blocks.work_digest:
        return "nothing has changed since the last block"
    if blocks.count >= settings.max_blocks:
        return f"max_blocks is {settings.max_blocks}"
    return ""


def would_block(turn: Turn, task: Task, answer: Answer, ban_on_blocking: str) -> bool:
    return bool(answer.blamed(Blame.NEW)) and not reason_not_to_block(turn, task, ban_on_blocking)


def blocking(turn: Turn, found: StopResults) -> list[tuple[Task, Answer]]:
    return [(task, answer) for task, answer in found.answers if would_block(turn, task, answer, found.ban_on_blocking)]


def block_or_close(turn: Turn, pending: PendingWork, found: StopResults) -> StopReply:
    """Return the reply. An interrupted turn stays open for the next Stop."""
    if clock.interrupted():
        return StopReply(notices=found.notices)
    conclusions = [_conclude(turn, pending, task, answer, found.ban_on_blocking) for task, answer in found.answers]
    broken = [each for each in conclusions if each.code == "block"]
    block = None
    in_background: set[str] = set()
    if broken:
        block = _block(turn, broken)
    else:
        in_background = _leave_to_background(turn, pending, found)
    notices = found.notices + _notices(turn, pending, found, conclusions, in_background)

    repaired, silenced = _repaired_and_silenced(turn, pending, found)
    outcome = "blocked" if block else _outcome(turn, pending, found.agenda)
    if turn.terms.settings.summary and not block:
        line = summary.line(found.agenda.passed, conclusions, found.reviews, in_background, turn.budget.this_event)
        if line:
            notices.append(line)
    told = account.of_stop(turn, found.agenda, conclusions, found.reviews, outcome, notices)
    told = account.keep(turn.store, told, block, repaired, silenced)
    if not block:
        turn.close(outcome, told)
    return StopReply(notices=notices, stops=found.agenda.due.plan.stops, block=block)


def _conclude(turn: Turn, pending: PendingWork, task: Task, answer: Answer, ban_on_blocking: str) -> Conclusion:
    """Return what one check's answer means for the turn."""
    outcome, failing = answer.result.outcome, pending.failing.get(task.name)

    def conclusion(code: wording.Code, detail: str = "") -> Conclusion:
        return Conclusion(task=task, answer=answer, code=code, detail=detail)

    if not outcome.is_conclusive:
        return conclusion("unpaid")
    if outcome is Outcome.PASSED:
        return conclusion("green")
    if outcome is not Outcome.FAILED:
        return conclusion("flaky")
    if answer.blamed(Blame.NEW):
        reason = reason_not_to_block(turn, task, ban_on_blocking)
        if not reason:
            return conclusion("block")
        return conclusion("regression", f"was broken by this turn. It was not blocked, because {reason}")
    if answer.blamed(Blame.EARLIER_TURN) and failing and failing.broken_by:
        when = clock.moment(failing.broken_by)
        return conclusion("regression", f"was broken by the turn of {when}, or since, and could not be checked then")
    if answer.blamed(Blame.UNPROVEN):
        return conclusion("unproven", answer.doubt)
    if answer.blamed(Blame.FOREIGN):
        return conclusion("foreign", answer.doubt)
    if failing and failing.broken_by:
        return conclusion("still-red", clock.moment(failing.since))
    return conclusion("inherited")


def _block(turn: Turn, broken: Sequence[Conclusion]) -> Block:
    store, blocks = turn.store, turn.record.blocks
    names = [each.task.name for each in broken]
    blocks.count += 1
    blocks.total += 1
    blocks.work_digest = turn.work().changes.digest
    blocks.contracts = sorted({*blocks.contracts, *names})
    for each in broken:
        _note_tests(turn, each.task.name, each.answer)
        turn.cache.keep_answer(each.task, None)  # the next Stop has to see for itself
    block = Block(at=clock.now(), contracts=names, reason=wording.reason(broken, store.logs))
    store.record(ledger.BlockEntry(contracts=names[:5], count=len(names)))
    store.put(tables.LAST_BLOCK, "", block)
    return block


def _note_tests(turn: Turn, name: str, answer: Answer) -> None:
    """Note what the next Stop needs in order to tell whether the block has been repaired."""
    blocks, result = turn.record.blocks, answer.result
    blocking = [*_tests_that_block(answer), *blocks.tests.get(name, ())]
    blocks.tests[name] = list(dict.fromkeys(blocking))[:_MOST_TESTS]
    blocks.run_first[name] = [test for test in answer.failed_together if test in result.items][:_MOST_TESTS]
    changed = turn.work().changes.own
    in_changed_files = [test for file, tests in result.listed.items() if file in changed for test in tests]
    blocks.tests_in_changed_files[name] = in_changed_files[-_MOST_TESTS:]


def _tests_that_block(answer: Answer) -> list[str]:
    """Return the ids of the newly failed tests.

    Tests that were read from a command's output have no ids, so the whole check stands for them.
    """
    reading = answer.result.reading
    if reading and any(is_test(finding.shape) for finding in reading.findings):
        return [WHOLE]
    return [failure.id for failure in answer.blamed(Blame.NEW) if failure.is_test]


def _leave_to_background(turn: Turn, pending: PendingWork, found: StopResults) -> set[str]:
    """Have the background run the rest of each suite and finish each review. Return the checks that it will run."""
    if not turn.terms.settings.ahead:
        return set()
    names = set()
    for task, answer in (*found.answers, *found.agenda.passed_answers):
        if not costs.may_run_in_background(turn.store, task.check.contract):
            continue
        names.add(task.name)
        review = found.reviews.get(task.name)
        has_rest = task.by_test and answer.result.outcome.is_conclusive and not results.is_complete(answer.result)
        if review and not has_more_to_try(review):
            review = None
        if task.own_suspect and (has_rest or review):
            pending.follow_up(task, turn.work(), rest_of_suite=has_rest, review=review)
    return names


def _notices(
    turn: Turn, pending: PendingWork, found: StopResults, conclusions: Sequence[Conclusion], in_background: set[str]
) -> list[Notice]:
    store, settings = turn.store, turn.terms.settings
    digest = turn.work().changes.digest
    notices = []
    for each in conclusions:
        name = each.task.name
        # What was said of a failure or of pending work is said again of the next, though it looks the same.
        entry = pending.pending.get(name) if each.code == "unpaid" else pending.failing.get(name)
        since = entry.since if entry else 0
        notices += wording.on_result(store, each, turn.budget.total, digest, since)
        if each.answer.result.left and each.code not in ("block", "unpaid") and not settings.summary:
            notices.append(wording.partial(each, digest, in_background=name in in_background, ahead=settings.ahead))
    for task in (*found.agenda.passed, *(each.task for each in conclusions)):
        notices += wording.on_check(store, task.check.contract, ahead=settings.ahead)
    for name, review in found.reviews.items():
        notices += review_notices.of_review(name, review)
        if not review.finished and not review.changed and name in turn.record.blocks.contracts:
            notices.append(review_notices.unfinished(name, in_background=name in in_background))
    return notices


def _repaired_and_silenced(turn: Turn, pending: PendingWork, found: StopResults) -> tuple[list[str], list[str]]:
    """Of the checks that have blocked the turn and pass now, return those that were repaired, and those silenced."""
    repaired, silenced = [], []
    for name in turn.record.blocks.contracts:
        failing, work = pending.failing.get(name), pending.pending.get(name)
        if (failing and failing.broken_by) or (work and work.is_for_a_stop):
            continue
        review = found.reviews.get(name, Review())
        if any(change.how != "changed" for change in review.changed):
            silenced.append(name)
        elif review.finished:
            repaired.append(name)
    return repaired, silenced


def _outcome(turn: Turn, pending: PendingWork, agenda: Agenda) -> str:
    """Return how a turn ended that was not blocked, as `why --json` gives it."""
    due = {name for name, work in pending.pending.items() if work.is_due}
    names = agenda.due.touched
    if agenda.due.plan.failed:
        names = due
    if not turn.work().changes.own.all:
        return "no change"
    if agenda.due.plan.stops:
        return "stopped"
    if names & pending.failing.keys():
        return "red"
    if names & due:
        return "owing"
    return "green"
