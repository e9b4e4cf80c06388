"""The end of a turn. `check_turn` shows the whole of a Stop: plan, run, prove, review, record, reply.

Each folder beside this module holds one of those steps. `on_request` and the background call the same steps.
"""

from collections.abc import Sequence

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..state import spool, tables
from ..state.records.results import Answer, Outcome, Result
from ..state.records.turns import OpenTurn
from ..state.store import StateError, Store
from . import handover, review
from .pending import PendingWork
from .planning import costs, plan
from .planning.checks import Task
from .planning.plan import UNSEEN, Agenda
from .proving.examine import examine, record_result
from .replying import reply, unchecked
from .replying.reply import StopReply, StopResults
from .running import disturbance, results
from .running.pool import FinishedTask, TaskPool, run_context
from .running.runs import RunContext
from .turn import Turn, session_lock

_TRIES = 3  # for a check whose files change while it runs

ABANDONED_AFTER = clock.DAY


def check_turn(turn: Turn, reason_not_to_block: str = "") -> StopReply:
    """Block the turn, or close it."""
    try:
        agenda = make_plan(turn)
        if agenda.to_run and handover.running(turn.store):
            handover.take_over(turn.store, turn.work().changes.digest, turn.budget.for_checks())
            agenda = make_plan(turn)
        notices = unchecked.notices(turn) + agenda.due.plan.notices
    except (clock.OutOfTime, Problem) as error:
        return _give_up(turn, error)
    if agenda.due.plan.stops:
        reason_not_to_block = "the work is stopped"

    found = StopResults(
        agenda=agenda, answers=list(agenda.answered), notices=notices, ban_on_blocking=reason_not_to_block
    )
    pending = PendingWork(turn.store)
    if agenda.to_run or agenda.answered or agenda.passed:
        with run_context(turn.store) as context:
            _run_and_prove(turn, context, found)
            if not reply.blocking(turn, found) and not clock.interrupted():
                found.reviews = review.of_turn(turn, context, found.answers + agenda.passed_answers)
    record(turn, pending, found)
    return reply.block_or_close(turn, pending, found)


# Plan


def make_plan(turn: Turn) -> Agenda:
    """Read the tree, put each change down to its author, and return what the turn's own changes make due."""
    if turn.tracker.may_have_written:
        turn.tracker.look()
    return _agenda(turn)


def _agenda(turn: Turn) -> Agenda:
    work = turn.work()
    if not work.changes.own.all:
        return Agenda()
    spool.collect(turn.store)
    known = PendingWork(turn.store)
    return plan.make_agenda(turn.cache, turn.planner, work, known.pending, known.unplanned, turn.budget.for_checks())


# Run


def _run_and_prove(turn: Turn, context: RunContext, found: StopResults) -> None:
    """Get an answer for each task, and try again for those whose files did not hold still."""
    tasks, deadline = found.agenda.to_run, turn.budget.for_checks()
    if not tasks:
        return
    turn.save_before_runs()
    answers: dict[str, tuple[Task, Answer]] = {}
    with handover.background_paused(turn.store, deadline):
        for _ in range(_TRIES):
            ended = _run_side_by_side(turn, context, tasks, deadline, found.ban_on_blocking)
            answers |= {task.name: (task, Answer(result=results.not_started())) for task in tasks}
            answers |= {done.task.name: (done.task, done.value) for done in ended}
            voided, notices = disturbance.after_runs(turn, ended)
            found.notices += notices
            for done in ended:
                if done.task.name in voided:
                    answers[done.task.name] = done.task, _disturbed(done.value)
                else:
                    record_result(turn.cache, done)
            if not (voided and deadline.left()):
                break
            tasks = _plan_again(turn, voided)
            if not tasks:
                break
    found.answers += answers.values()


def _run_side_by_side(
    turn: Turn, context: RunContext, tasks: Sequence[Task], deadline: clock.Deadline, ban_on_blocking: str
) -> list[FinishedTask[Answer]]:
    """Examine the tasks side by side, and return those that ended.

    Once a block is proven, the others get half of the time that is left, so that there is time to check the repair.
    """
    tasks = [task for task in tasks if not costs.is_switched_off(turn.store, task.check.contract, turn.budget.total)]
    pool: TaskPool[Answer] = TaskPool(turn.cache, context, deadline, "stop")
    ended: list[FinishedTask[Answer]] = []
    has_block = False
    for just_ended in pool.run(tasks, examine, first=_longest_pending(turn, tasks, deadline)):
        ended += just_ended
        for done in just_ended:
            if clock.interrupted():  # only this thread learns of a signal at once, and the check may have got it too
                done.value = Answer(result=results.not_started())
            turn.count_runs(len(done.entries))
            costs.learn(turn.store, done.task.check, done.value.result, turn.budget.total)
            if not has_block and reply.would_block(turn, done.task, done.value, ban_on_blocking):
                has_block = True
                pool.executor.shorten(deadline.left() / 2)
    return ended


def _longest_pending(turn: Turn, tasks: Sequence[Task], deadline: clock.Deadline) -> str:
    """Return the check that has been pending longest and fits. It runs first, so that it cannot starve."""
    pending = PendingWork(turn.store).pending
    waiting = [task for task in tasks if task.name in pending]
    fitting = [task for task in waiting if (costs.estimate(turn.store, task.check) or 0) <= deadline.left()]
    return min((task.name for task in fitting), key=lambda name: (pending[name].waiting_since, name), default="")


def _plan_again(turn: Turn, names: set[str]) -> list[Task]:
    try:
        agenda = _agenda(turn)
    except (clock.OutOfTime, Problem):
        return []
    tasks = {task.name: task for task in (*agenda.passed, *agenda.to_run)}
    return [task for name, task in tasks.items() if name in names]


def _disturbed(answer: Answer) -> Answer:
    return Answer(result=Result(outcome=Outcome.DISTURBED, seconds=answer.result.seconds))


# Record


def record(turn: Turn, pending: PendingWork, found: StopResults) -> None:
    """Bring the pending work and the failing checks up to date."""
    work, agenda = turn.work(), found.agenda
    pending.drop_obsolete(agenda.due)
    if agenda.due.plan.failed:
        pending.leave_unplanned(agenda.due.asked)
    elif work.changes.own.all:
        pending.clear_unplanned()
    for task, answer in agenda.passed_answers:
        pending.apply(task, answer, work)
    for task in (*agenda.passed, *(task for task, _ in agenda.answered)):
        turn.count_hit(task.name)
    for task, why in agenda.held:
        pending.apply(task, Answer(result=results.not_started()), work, why)
    for task, answer in found.answers:
        if clock.interrupted() and answer.failures:  # no reply will be read, so the failure has to be found again
            pending.apply(task, Answer(result=results.not_started()), work, "interrupted")
        else:
            pending.apply(task, answer, work)
    if not agenda.due.plan.failed:
        pending.clear_undone(work, still_due=agenda.due.touched)


def _give_up(turn: Turn, error: Exception) -> StopReply:
    """Close a turn whose tree could not be read, and leave the changes that are known to the next Stop."""
    if isinstance(error, StateError):
        raise error
    if clock.interrupted():
        return StopReply()
    named, ran_commands = turn.known_work(), bool(turn.record.calls.commands)
    PendingWork(turn.store).leave_unplanned([*named, UNSEEN] if ran_commands else named)
    turn.close("unchecked")
    if isinstance(error, Problem):
        text = f"This turn was not checked: {error}"
        return StopReply(notices=[Notice(code="internal-error", subject="git", text=text, about=None)])
    if not named and not ran_commands:
        return StopReply()
    text = f"The working tree could not be read in time, so no check saw {listing(named) or 'this turn'}."
    return StopReply(notices=[Notice(code="unchecked", subject="the working tree", text=text, about=None)])


# A turn that will never see a Stop. What it left unchecked becomes pending work of the worktree.


def is_stale(record: OpenTurn) -> bool:
    return clock.now() - record.active > ABANDONED_AFTER


def abandon(turn: Turn) -> None:
    """Close a turn without running anything."""
    pending = PendingWork(turn.store)
    turn.tracker.next_event()
    try:
        agenda = make_plan(turn)
        newly_due = [task for task in agenda.to_run if task.own_suspect or task.name in agenda.due.touched]
        agenda.held += [(task, "abandoned") for task in newly_due]
        record(turn, pending, StopResults(agenda=agenda, answers=list(agenda.answered)))
        names = [name for name, work in pending.pending.items() if work.is_due and name in agenda.due.touched]
        if agenda.due.plan.failed:
            names += turn.work().changes.own.all
    except (clock.OutOfTime, Problem):
        names = turn.known_work()
        pending.leave_unplanned(names)
    if names:
        turn.store.update(tables.ABANDONED, "", lambda others: sorted({*names, *(others or ())}))
    turn.close("abandoned")


def abandon_stale_turns(store: Store, arrived: float) -> list[str]:
    """Abandon the turns that have had no event for a day, and return their sessions."""
    swept = []
    stale = [session for session, record in store.all(tables.TURN).items() if is_stale(record)]
    for session in stale:
        if not store.locks.take(session_lock(store.worktree, session)):
            continue
        if record := store.get(tables.TURN, session):  # another hook may have closed it before the lock was taken
            abandon(Turn(store, record, arrived))
            swept.append(session)
    return swept


def abandoned_work_notices(store: Store) -> list[Notice]:
    """Tell, once, of what abandoned turns have left."""
    names = store.get(tables.ABANDONED)
    if not names:
        return []
    store.update(tables.ABANDONED, "", lambda now: sorted(set(now or ()).difference(names)) or None)
    text = f"A turn ended before its work was checked: {listing(names)}. The next turn that edits will see to it."
    return [Notice(code="unchecked", subject=names[0], text=text, about=None)]
