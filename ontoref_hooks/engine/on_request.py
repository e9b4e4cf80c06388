"""Runs that a person or an agent asks for, outside a Stop: whole commands for `pay` and `init`, proofs for `check`."""

from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from .. import suites
from ..authorship import earlier
from ..base import clock
from ..base.notices import Notice
from ..private_copy import CopyError
from ..repo.snapshot import Snapshot
from ..state.records.results import Answer, Blame, Outcome, Result, Review
from ..suites.model import Status, file_of
from ..terms.planner import Planner
from . import handover, review
from .pending import PendingWork
from .planning import costs, plan
from .planning.cache import Cache
from .planning.checks import Check, Task, Work
from .planning.plan import Agenda
from .proving import judge
from .proving.examine import examine, record_result
from .running import disturbance, results
from .running.pool import FinishedTask, TaskPool, run_context
from .running.runs import CheckRuns, RunContext


class Progress(Protocol):
    def running(self, names: Sequence[str], waiting: int) -> None: ...
    def finished(self, check: Check, result: Result) -> None: ...


class Unreached(Struct, kw_only=True):
    """The part of a suite that the changes do not reach. A file that has never been loaded has no count of tests."""

    tests: int = 0
    files: int = 0


class Checked(Struct, kw_only=True):
    """What `check` has found."""

    agenda: Agenda
    answers: list[tuple[Task, Answer]] = []
    unreached: dict[str, Unreached] = {}  # by check
    reviews: dict[str, Review] = {}
    notices: list[Notice] = []


def run_whole(
    cache: Cache,
    context: RunContext,
    checks: Sequence[Check],
    content: Snapshot,
    progress: Progress,
    deadline: clock.Deadline,
    role: str,
) -> list[FinishedTask[Answer]]:
    """Run commands as they are written, side by side where their locks allow. Nothing is proved."""
    handover.pause_background(cache.store, deadline)
    tasks = [plan.plain_task(cache, check, content) for check in checks]
    return _examine_all(TaskPool(cache, context, deadline, role), tasks, _run_command, progress)


def _run_command(runs: CheckRuns) -> Answer:
    try:
        with runs.at_present() as place:
            return Answer(result=runs.command(place, runs.task.check, "present"))
    except CopyError as error:
        return Answer(result=Result(outcome=Outcome.NOT_STARTED, obstacle=error.what, advice=error.hint))


def _examine_all(
    pool: TaskPool[Answer], tasks: Sequence[Task], examine: Callable[[CheckRuns], Answer], progress: Progress
) -> list[FinishedTask[Answer]]:
    """Return an answer for each task, in their order, even for one that was not started."""
    ended = {
        task.name: FinishedTask(task=task, value=Answer(result=results.not_started()), entries=[]) for task in tasks
    }
    for just_ended in pool.run(tasks, examine):
        for done in just_ended:
            ended[done.task.name] = done
            if not clock.interrupted():
                progress.finished(done.task.check, done.value.result)
        if running := [name for job in pool.executor.running for name in job.names]:
            progress.running(running, len(pool.executor.waiting))
    return list(ended.values())


def record_undisturbed(
    cache: Cache, ended: Sequence[FinishedTask[Answer]], before: Snapshot
) -> tuple[set[str], list[Notice]]:
    """Record the results whose files held still. Return the checks whose files did not, and what to say of that."""
    store = cache.store
    found = disturbance.between(before, store.snapshot(clock.Deadline(grace=1), before.anchor))
    voided = disturbance.voided(ended, found.changed)
    for done in ended:
        check, result = done.task.check, done.value.result
        if done.task.name not in voided:
            record_result(cache, done)
        if result.outcome.is_conclusive:
            costs.learn(store, check, result, cache.settings.budget)
            # A check that was retired for rewriting files comes back with a run that has changed none.
            if not found.unexplained and costs.of(store, check.contract).retired == "rewrites":
                costs.note(store, check.contract, retired="", rewrites=0)
    return voided, disturbance.find_writers(store, ended, found)


def apply_to_pending(pending: PendingWork, done: FinishedTask[Answer]) -> None:
    """Apply the result of a whole run. A failure that pending work has added is put down to its turn."""
    result = done.value.result
    work = pending.pending.get(done.task.name)
    failures = []
    if result.outcome is Outcome.FAILED and work and work.earlier_result:
        before = Result(outcome=Outcome.PASSED if work.earlier_result.passed else Outcome.FAILED)
        before.recorded = work.earlier_result
        found = judge.blame(result, before, judge.JudgeInputs(own=work.paths, just_ran=False))
        failures = [replace(each, blame=Blame.EARLIER_TURN) for each in found if each.blame is Blame.NEW]
    pending.apply(done.task, Answer(result=result, failures=failures))


def check(
    cache: Cache, planner: Planner, work: Work, moments: Sequence[str], budget: float | None, progress: Progress
) -> Checked:
    """Give the Stop's answer for some work, and leave it on record for that Stop. Raises OutOfTime."""
    store, deadline = cache.store, clock.Deadline(clock.NEVER if budget is None else budget)
    agenda = plan.make_agenda(cache, planner, work, {}, [], deadline, moments)
    if agenda.to_run and (in_background := handover.running(store)):
        progress.running(in_background, 0)
        handover.take_over(store, work.changes.digest, deadline)
        agenda = plan.make_agenda(cache, planner, work, {}, [], deadline, moments)
    if budget is None or budget > cache.settings.budget:
        _go_on_with_what_is_left(agenda)
    checked = Checked(agenda=agenda, answers=[*agenda.passed_answers, *agenda.answered])
    with run_context(store) as context:
        if agenda.to_run:
            handover.pause_background(store, deadline)
            tasks = [_finding_all_failures(task, budget) for task in agenda.to_run]
            ended = _examine_all(TaskPool(cache, context, deadline, "check"), tasks, examine, progress)
            _keep_for_stop(cache, ended, work, checked)
        for task, answer in checked.answers:
            if answer.result.made_of == "tests" and answer.result.asked is not None:
                checked.unreached[task.name] = _unreached(CheckRuns(context, task, clock.Deadline()), answer.result)
        reviewing = deadline if budget is None else deadline.within(budget * review.SHARE)
        checked.reviews = review.of_work(cache, context, work, checked.answers, reviewing, "check")
    return checked


def _go_on_with_what_is_left(agenda: Agenda) -> None:
    """Have the searches on record continued, for a caller who gives them more time than a turn has."""
    unfinished = [(task, answer) for task, answer in agenda.answered if answer.result.left]
    agenda.answered = [(task, answer) for task, answer in agenda.answered if not answer.result.left]
    agenda.to_run += [replace(task, only=answer.result.left, so_far=answer) for task, answer in unfinished]


def _finding_all_failures(task: Task, budget: float | None) -> Task:
    """Return the task as `check` has it done, which is to find each failure and what no test covers."""
    task = replace(task, finds_all=True)
    if task.by_test:
        task.search_seconds = None if budget is None else budget * plan.SEARCH_SHARE
    return task


def _unreached(runs: CheckRuns, result: Result) -> Unreached:
    suite = runs.suite()
    if (total := suites.count(suite)) is not None:
        reached = result.tests_run + len(result.with_status(Status.SKIPPED)) + suites.count_tests(suite, result.left)
        return Unreached(tests=max(0, total - reached))
    reached_targets = {*result.items, *result.left}
    reached_files = {*result.listed, *map(file_of, reached_targets)}
    listed = {test for tests in result.listed.values() for test in tests}
    files = set(suites.all_test_files(runs.runner, suite))
    return Unreached(tests=len(listed - reached_targets), files=len(files - reached_files))


def _keep_for_stop(cache: Cache, ended: Sequence[FinishedTask[Answer]], work: Work, checked: Checked) -> None:
    voided, checked.notices = record_undisturbed(cache, ended, work.changes.present)
    pending = PendingWork(cache.store)
    for done in ended:
        task, answer = done.task, done.value
        if task.name in voided:
            answer = Answer(result=Result(outcome=Outcome.DISTURBED, seconds=answer.result.seconds))
        elif not answer.lacked_time and not clock.interrupted():
            cache.keep_answer(task, replace(answer, occasion=work.occasion))
        if answer.result.outcome is Outcome.PASSED and not work.session:
            pending.apply(task, answer)
        checked.answers.append((task, answer))
    earlier.tidy(cache.store, work.changes.present)
