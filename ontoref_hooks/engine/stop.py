"""The end of a turn. `settle` shows the whole of a Stop, and its steps follow in order: plan, run, prove, judge, reply.

`ontoref-hook check` and the background call the same steps.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from .. import suites
from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..findings import circumstances
from ..private_copy import CopyError
from ..state import spool
from ..state.records.results import WHOLE, Answer, Blame, Failure, Outcome, Result
from ..state.store import StateError
from ..suites.model import Status
from . import costs, disturbance, handover, judge, plan, proof, reply, results, review, unchecked
from .cache import Cache
from .checks import Task
from .examination import Done, Examination, site_of
from .pending import PendingWork
from .plan import UNSEEN, Agenda
from .reply import Settlement, StopResults
from .runs import Runs, Site
from .turn import Turn

_TRIES = 3  # for a check whose files change while it runs
_SEARCHES = 4  # for a search that ends at failures which turn out not to be new
_STOPPING_SEARCHES = 2  # of those, the ones that stop at a failure


def settle(turn: Turn, reason_not_to_block: str = "") -> Settlement:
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

    found = StopResults(agenda=agenda, answers=list(agenda.answered), notices=notices, no_block=reason_not_to_block)
    pending = PendingWork(turn.store)
    if agenda.to_run or agenda.answered or agenda.passed:
        with site_of(turn.store) as site:
            _run_and_prove(turn, site, found)
            if not reply.blocking(turn, found) and not clock.interrupted():
                found.reviews = review.of_turn(turn, site, found.answers + agenda.passed_answers)
    record(turn, pending, found)
    return reply.to_turn(turn, pending, found)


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


def _run_and_prove(turn: Turn, site: Site, found: StopResults) -> None:
    """Get an answer for each task, and try again for those whose files did not hold still."""
    tasks, deadline = found.agenda.to_run, turn.budget.for_checks()
    if not tasks:
        return
    turn.save_before_runs()
    answers: dict[str, tuple[Task, Answer]] = {}
    with handover.right_of_way(turn.store, deadline):
        for _ in range(_TRIES):
            ended = _examine_all(turn, site, tasks, deadline, found.no_block)
            answers |= {task.name: (task, Answer(result=results.not_started())) for task in tasks}
            answers |= {done.task.name: (done.task, done.value) for done in ended}
            voided, notices = disturbance.after_turns_runs(turn, ended)
            found.notices += notices
            for done in ended:
                if done.task.name in voided:
                    answers[done.task.name] = done.task, _disturbed(done.value)
                else:
                    keep(turn.cache, done)
            if not (voided and deadline.left()):
                break
            tasks = _planned_again(turn, voided)
            if not tasks:
                break
    found.answers += answers.values()


def _examine_all(
    turn: Turn, site: Site, tasks: Sequence[Task], deadline: clock.Deadline, no_block: str
) -> list[Done[Answer]]:
    """Examine the tasks side by side, and return those that ended.

    Once a block is proven, the others get half of the time that is left, so that there is time to check the repair.
    """
    tasks = [task for task in tasks if not costs.is_barred(turn.store, task.check.contract, turn.budget.total)]
    examination: Examination[Answer] = Examination(turn.cache, site, deadline, "stop")
    ended: list[Done[Answer]] = []
    has_block = False
    for just_ended in examination.run(tasks, examine, first=_longest_pending(turn, tasks, deadline)):
        ended += just_ended
        for done in just_ended:
            if clock.interrupted():  # only this thread learns of a signal at once, and the check may have got it too
                done.value = Answer(result=results.not_started())
            turn.count_runs(len(done.entries))
            costs.learn(turn.store, done.task.check, done.value.result, turn.budget.total)
            if not has_block and reply.would_block(turn, done.task, done.value, no_block):
                has_block = True
                examination.executor.shorten(deadline.left() / 2)
    return ended


def _longest_pending(turn: Turn, tasks: Sequence[Task], deadline: clock.Deadline) -> str:
    """Return the check that has been pending longest and fits. It runs first, so that it cannot starve."""
    pending = PendingWork(turn.store).pending
    waiting = [task for task in tasks if task.name in pending]
    fitting = [task for task in waiting if (costs.estimate(turn.store, task.check) or 0) <= deadline.left()]
    return min((task.name for task in fitting), key=lambda name: (pending[name].waiting_since, name), default="")


def _planned_again(turn: Turn, names: set[str]) -> list[Task]:
    try:
        agenda = _agenda(turn)
    except (clock.OutOfTime, Problem):
        return []
    tasks = {task.name: task for task in (*agenda.passed, *agenda.to_run)}
    return [task for name, task in tasks.items() if name in names]


def _disturbed(answer: Answer) -> Answer:
    return Answer(result=Result(outcome=Outcome.DISTURBED, seconds=answer.result.seconds))


def examine(runs: Runs) -> Answer:
    """Run one check, and prove what fails. This is what each check's thread does."""
    try:
        if runs.task.by_test:
            answer = _examine_tests(runs)
        else:
            answer = _examine_command(runs)
        return _judged(runs, answer)
    except CopyError as error:  # only the background gets here, since it runs even the present content in the copy
        return Answer(result=Result(outcome=Outcome.CANNOT_RUN, obstacle=error.what, advice=error.hint), from_copy=True)
    except OSError as error:  # the other checks' answers still count
        advice = results.advice_on((), str(error), runs.task.check.contract)
        return Answer(result=Result(outcome=Outcome.CANNOT_RUN, obstacle=str(error), advice=advice))


def _examine_command(runs: Runs) -> Answer:
    with runs.at_present() as place:
        result = runs.command(place, runs.task.check, "present")
    return _prove(runs, result)


def _examine_tests(runs: Runs) -> Answer:
    """Search among the tests that the changes reach, until a failure is proven new or the time for it is up."""
    task = runs.task
    targets, seconds = _choose_tests(runs)
    answer = None
    if task.only is not None:  # these are the tests that an earlier search left, so its results stand
        answer = task.so_far
    for attempt in range(_SEARCHES):
        # If the first failures are old, there may be many such, so later searches do not stop for them.
        stop_at_failure = attempt < _STOPPING_SEARCHES and not task.finds_all
        result = runs.search(targets, seconds, stop_at_failure=stop_at_failure)
        found = _prove(runs, result)
        answer = _joined(answer, found)
        cut = {test.id for test in result.with_status(Status.CUT)}
        targets = [test for test in result.left if test not in cut]
        if seconds is not None:
            seconds -= result.searched_seconds
        is_decided = bool(found.blamed(Blame.NEW)) and not task.finds_all
        has_time = runs.deadline.left() and (seconds is None or seconds > 0)
        if is_decided or not (targets and has_time and (found.failures or cut)):
            break
    assert answer
    return answer


def _choose_tests(runs: Runs) -> tuple[list[str] | None, float | None]:
    """Return the tests to run, the likeliest to fail first, and the seconds for the search.

    In place of the tests it returns None for a suite that is small enough to run whole.
    """
    task, suite = runs.task, runs.suite()
    if task.only is not None:
        return task.only, task.search_seconds
    whole_seconds = suites.whole_seconds(suite)
    if whole_seconds is not None and whole_seconds <= task.small_seconds:
        return None, task.search_seconds
    choice = suites.choose(runs.runner, suite, runs.edits_of_task())
    blocked_for = [test for test in task.first if test != WHOLE]
    seconds = task.search_seconds
    if seconds:
        seconds = plan.time_to_search(choice, seconds)
    return list(dict.fromkeys(blocked_for + choice.targets)), seconds


def _joined(earlier: Answer | None, later: Answer) -> Answer:
    """Return the answer of two searches together."""
    if earlier is None:
        return later
    result = results.joined(earlier.result, later.result)
    kept = [each for each in earlier.failures if each.id in result.items and each.id not in later.result.items]
    failures = kept + later.failures
    if not later.result.outcome.is_conclusive and earlier.result.outcome.is_conclusive:
        return earlier
    return replace(
        later,
        result=result,
        failures=failures,
        doubt=later.doubt or earlier.doubt,
        lacked_time=later.lacked_time or earlier.lacked_time,
    )


# Prove


def _prove(runs: Runs, result: Result) -> Answer:
    """Prove each failure against the own changes. What those did not cause is tried against pending work."""
    task = runs.task
    if result.lacks_command and task.own:
        return proof.prove_lack_of_command(runs, result, task.own)
    answer = Answer(result=result)
    if result.outcome is Outcome.FAILED:
        answer.failures = judge.blame(result, None, judge.JudgeInputs())
        if task.own:
            answer = proof.prove(runs, result, task.own)
        if task.older and answer.result.outcome is Outcome.FAILED and not answer.blamed(Blame.NEW):
            answer = _with_older(answer, proof.prove(runs, result, task.older), has_own=task.own is not None)
    if result.made_of == "tests" and task.suspects and not answer.blamed(Blame.NEW):
        hangs = proof.prove_hang(runs, result, task.suspects[0])
        if hangs:
            blame = Blame.NEW if task.own else Blame.EARLIER_TURN
            failures = answer.failures + [replace(hang, blame=blame) for hang in hangs]
            answer = replace(answer, result=replace(result, outcome=Outcome.FAILED), failures=failures)
    return answer


def _with_older(own: Answer, older: Answer, *, has_own: bool) -> Answer:
    """Join the two proofs. A failure that is new against the changes of pending work is an earlier turn's."""
    if has_own and not older.blamed(Blame.NEW):
        return replace(own, lacked_time=own.lacked_time or older.lacked_time)
    return replace(older, failures=judge.reblamed(older.failures, Blame.NEW, Blame.EARLIER_TURN))


# Judge


def _judged(runs: Runs, answer: Answer) -> Answer:
    """Say what the failures come to for the check as a whole, and add what a reply needs to show them."""
    result, failures = answer.result, answer.failures
    answer.from_copy = runs.site.in_copy
    if failures and len(answer.blamed(Blame.FLAKY)) == len(failures):
        answer.result = replace(result, outcome=Outcome.FLAKY)
    elif failures and len(answer.blamed(Blame.OUTAGE)) == len(failures):
        obstacle = circumstances.sign_in(failures[0].message.splitlines())
        advice = results.advice_on((), obstacle, runs.task.check.contract)
        answer.result = replace(result, outcome=Outcome.CANNOT_RUN, obstacle=obstacle, advice=advice)
    answer.evidence = judge.evidence(result, failures)
    answer.command = _command_for(runs, answer.blamed(Blame.NEW, Blame.EARLIER_TURN) or failures)
    if result.made_of == "tests" and result.outcome.is_conclusive:
        _add_what_tests_show(runs, answer)
    return answer


def _command_for(runs: Runs, failures: Sequence[Failure]) -> str:
    tests = [failure.id for failure in failures if failure.is_test][:10]
    if not tests:
        return runs.task.check.pasteable()
    for position, test in enumerate(tests):
        if "***" in test:  # a secret in its parameters has been hidden, so only its definition can be named
            tests[position] = runs.runner.definition(test)
    return runs.runner.command(runs.suite(), tests)


def _add_what_tests_show(runs: Runs, answer: Answer) -> None:
    result = answer.result
    if old := [failure.id for failure in answer.blamed(Blame.OLD, Blame.FOREIGN) if failure.is_test]:
        suites.note_old(runs.suite(), old)
    if answer.blamed(Blame.NEW) or not runs.deadline.left():
        return
    if not results.is_complete(result) and (total := suites.count(runs.suite())) is not None:
        answer.other_tests = max(0, total - result.tests_run - len(result.with_status(Status.SKIPPED)))
    if not result.left:
        answer.untested = suites.untested(runs.runner, runs.suite(), runs.edits_of_task())


def keep(cache: Cache, done: Done[Answer]) -> None:
    """Record the result of a task whose files held still, and what it has shown of the private copy."""
    task, answer = done.task, done.value
    cache.keep(task.check, answer.result, task.present, from_copy=answer.from_copy)
    problem = answer.copy_problem
    if task.so_far and task.so_far.from_copy and not answer.from_copy and answer.result.outcome is Outcome.PASSED:
        problem = proof.fault_of_copy(task.so_far, task.occasion)
    if problem is not None and problem != costs.of(cache.store, task.check.contract).copy_problem:
        costs.note(cache.store, task.check.contract, copy_problem=problem)


# Record


def record(turn: Turn, pending: PendingWork, found: StopResults) -> None:
    """Bring the pending work and the failing checks up to date."""
    work, agenda = turn.work(), found.agenda
    pending.write_off(agenda.due)
    if agenda.due.plan.failed:
        pending.leave_unplanned(agenda.due.asked)
    elif work.changes.own.all:
        pending.planned()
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
        pending.take_back(work, still_due=agenda.due.touched)


def _give_up(turn: Turn, error: Exception) -> Settlement:
    """Close a turn whose tree could not be read, and leave the changes that are known to the next Stop."""
    if isinstance(error, StateError):
        raise error
    if clock.interrupted():
        return Settlement()
    named, ran_commands = turn.known_work(), bool(turn.record.calls.commands)
    PendingWork(turn.store).leave_unplanned([*named, UNSEEN] if ran_commands else named)
    turn.close("unchecked")
    if isinstance(error, Problem):
        text = f"This turn was not checked: {error}"
        return Settlement(notices=[Notice(code="internal-error", subject="git", text=text, about=None)])
    if not named and not ran_commands:
        return Settlement()
    text = f"The working tree could not be read in time, so no check saw {listing(named) or 'this turn'}."
    return Settlement(notices=[Notice(code="unchecked", subject="the working tree", text=text, about=None)])
