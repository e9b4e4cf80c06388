"""What a turn did to its own tests.

There is one rule: the earlier text of the tests, snapshots and settings is run against the present code, in the private
copy. A test that fails there, and that is not failing now, has been changed, skipped or removed. The other way round,
the new tests are run against the earlier code, to see whether they show the change. None of this blocks.

`sides` divides the changed files into tests and code, `by_test` and `by_command` make the runs, and
`replying/review_notices` words what they find.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from ...authorship import earlier
from ...base import clock
from ...private_copy import CopyError
from ...state import tables
from ...state.records.results import WHOLE, Answer, ChangedTest, Review
from ...terms.patterns import Paths
from .. import handover
from ..planning.cache import Cache
from ..planning.checks import Task, Work
from ..proving import suppressions
from ..running.pool import TaskPool
from ..running.runs import CheckRuns, RunContext
from ..turn import Turn
from . import by_command, by_test, sides
from .sides import Sides

SHARE = 0.09  # of the budget, for all reviews. With the time that their runs take to stop, that is a tenth.
_SECONDS_TO_READ = 0.2  # for comparing texts, even when no time is left for runs


def of_turn(turn: Turn, context: RunContext, answers: Sequence[tuple[Task, Answer]]) -> dict[str, Review]:
    """Return a review for each check whose tests or settings the turn has changed, or that has a new suppression."""
    deadline = turn.budget.for_checks().within(turn.budget.total * SHARE)
    reviews = of_work(turn.cache, context, turn.work(), answers, deadline, "stop")
    for name, path in _ignored_settings(turn):
        silenced = ChangedTest(contract=name, id=WHOLE, how="silenced", message="", files=[path])
        _add(reviews, name, Review(changed=[silenced]))
    return reviews


def of_work(
    cache: Cache,
    context: RunContext,
    work: Work,
    answers: Sequence[tuple[Task, Answer]],
    deadline: clock.Deadline,
    role: str,
    should_end: Callable[[], bool] = lambda: False,
) -> dict[str, Review]:
    """Return the reviews, by check. One that did not fit, or that `should_end` ended, is marked as not finished."""
    answers = [(task, answer) for task, answer in answers if task.own_suspect and answer.result.outcome.is_conclusive]
    reviews: dict[str, Review] = {}
    wanted: list[tuple[Task, Sides]] = []
    reading = clock.Deadline(max(deadline.left(), _SECONDS_TO_READ))
    for task, answer in answers:
        if known := cache.review(task):
            _add(reviews, task.name, known)
            continue
        try:
            if divided := sides.divide(cache, context, task, answer.result, work, reading):
                wanted.append((task, divided))
            elif gone := by_test.gone_since_block(context, task, answer.result):  # so the turn had written those itself
                removed = [by_test.dropped_own_test(task, test, "removed") for test in gone]
                _add(reviews, task.name, Review(changed=removed))
        except clock.OutOfTime:
            _add(reviews, task.name, Review(finished=False))

    if wanted and not context.in_copy:
        handover.pause_background(cache.store, deadline)
    if wanted:
        for task, review in _run(cache, TaskPool(cache, context, deadline, role), wanted, should_end):
            _add(reviews, task.name, review)

    reading = clock.Deadline(max(deadline.left(), _SECONDS_TO_READ))
    with suppress(clock.OutOfTime):
        _add_suppressions(context, [task for task, _ in answers], reviews, reading)
    return reviews


def _add(reviews: dict[str, Review], name: str, more: Review) -> None:
    """Add to a check's review. A check with {files} may have two tasks, if some of its files are known to pass."""
    review = reviews.setdefault(name, Review())
    review.changed += [change for change in more.changed if change not in review.changed]
    review.new_tests += more.new_tests
    review.finished = review.finished and more.finished


def _run(
    cache: Cache, pool: TaskPool[Review], wanted: Sequence[tuple[Task, Sides]], should_end: Callable[[], bool]
) -> list[tuple[Task, Review]]:
    """Review the checks side by side, and record each review that has nothing left to try."""
    tasks = [task for task, _ in wanted]
    sides_of = {id(task): divided for task, divided in wanted}
    reviews = {id(task): Review(finished=False) for task in tasks}
    for ended in pool.run(tasks, lambda runs: _review(runs, sides_of[id(runs.task)])):
        if should_end():
            pool.executor.shorten(0)
        for done in ended:
            reviews[id(done.task)] = done.value
            if not has_more_to_try(done.value):
                cache.store.put(tables.REVIEW, cache.key_of_review(done.task), done.value)
    return [(task, reviews[id(task)]) for task in tasks]


def has_more_to_try(review: Review) -> bool:
    """Tell whether the background should take a review up: for the earlier text, or only for some new tests."""
    return not review.finished or any(test.fails_without is None for test in review.new_tests)


def _review(runs: CheckRuns, divided: Sides) -> Review:
    """Review one check. This is what its thread does. What it has found when the time ends is kept."""
    review = Review(finished=False)
    with suppress(clock.OutOfTime, CopyError):
        if runs.task.by_test:
            by_test.Reviewer(runs, divided).fill_in(review)
        else:
            review = Review(changed=by_command.changes(runs, divided))
    return review


def _add_suppressions(
    context: RunContext, tasks: Sequence[Task], reviews: dict[str, Review], deadline: clock.Deadline
) -> None:
    """Add each new suppression to the first check that it concerns, and to each such check that had blocked."""
    told: set[suppressions.Suppression] = set()
    for task in tasks:
        for found in _new_suppressions(context, task, deadline):
            if found in told and not task.has_blocked:
                continue
            told.add(found)
            change = ChangedTest(contract=task.name, id=WHOLE, how="suppressed", message=found.mark, files=[found.path])
            _add(reviews, task.name, Review(changed=[change]))


def _new_suppressions(context: RunContext, task: Task, deadline: clock.Deadline) -> list[suppressions.Suppression]:
    assert task.own_suspect
    contract, before = task.check.contract, task.own_suspect.changes.before
    if contract.select:
        return []
    pattern = suppressions.suppression_pattern(contract.run)
    paths = Paths(before).in_scope(contract)
    texts = (earlier.read(context.worktree.path(path)).decode(errors="replace") for path in paths)
    if not any(map(pattern.search, texts)):  # this spares most turns the reading of earlier texts
        return []
    undone = context.earlier_files.find({path: before[path] for path in paths}, deadline)
    return suppressions.added(pattern, {path: sides.both_texts(context, path, undone) for path in undone})


def _ignored_settings(turn: Turn) -> list[tuple[str, str]]:
    """Return each check that blocked the turn with each of its settings that the turn wrote and git ignores.

    No earlier text of such a file is known, so it cannot be tried.
    """
    blocked = [contract for contract in turn.terms.contracts if contract.name in turn.record.blocks.contracts]
    if not blocked:
        return []
    unseen = [path for path in turn.written() if path not in turn.tracker.history.changes]
    pairs = [(each.name, path) for each in blocked for path in unseen if suppressions.may_configure(each.run, path)]
    if not pairs:
        return []
    try:
        ignored = turn.git.ignored({path for _, path in pairs})
    except clock.OutOfTime:
        return []
    return [(name, path) for name, path in pairs if path in ignored]
