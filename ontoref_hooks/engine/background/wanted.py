"""What the background is to run next, and what `watch` shows of the rest.

`batches.Purpose` lists the kinds of work in their order.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Protocol

from msgspec.structs import replace

from ... import suites
from ...authorship import changes, earlier
from ...base import clock
from ...base.errors import Problem
from ...base.notices import Notice
from ...repo.snapshot import Snapshot
from ...state.records.checks import Pending
from ...state.records.results import Answer, Blame, Outcome
from ...state.records.turns import Charges
from ...state.store import Store
from ...system import load
from ...terms import loading
from ...terms.patterns import Paths
from ...terms.plan import Due, Plan, PlanRequest
from ...terms.planner import COMMAND_PROBE_LIMIT, Planner
from ...terms.trust import Trust
from .. import handover, stop
from ..pending import PendingWork
from ..planning import checks, costs, plan
from ..planning.cache import Cache
from ..planning.checks import Check, Task
from ..replying import wording
from ..running.pool import run_context
from ..running.runs import CheckRuns
from ..turn import Turn
from .batches import LONGEST_RUN, Batch, LoopMemory, Purpose


class WorktreeView:
    """One look at the worktree. Its parts are read on demand, since an open turn needs none of them."""

    def __init__(self, store: Store, paths: Paths) -> None:
        self.store = store
        self._paths = paths

    @cached_property
    def _planner(self) -> Planner:
        terms, trust = loading.current(self.store, "hook"), Trust(self.store)
        return Planner(self.store.worktree, terms, trust, now=clock.now(), probe_limit=COMMAND_PROBE_LIMIT)

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.store, self._planner)

    @cached_property
    def content(self) -> Snapshot:
        return self.store.snapshot(clock.Deadline())

    @cached_property
    def in_force(self) -> Plan:
        """What a turn that changed every file would make due."""
        return self._planner.plan(PlanRequest(moments=["Turn"], paths=self._paths), clock.Deadline())

    @cached_property
    def checks(self) -> list[Check]:
        return checks.make(self.store.worktree, self.in_force.runnable, clock.Deadline())

    @cached_property
    def pending(self) -> PendingWork:
        return PendingWork(self.store)

    def batch(self, purpose: Purpose, tasks: list[Task]) -> Batch:
        return Batch(purpose=purpose, tasks=tasks, cache=self.cache, content=self.content, pending=self.pending)


def next_batch(view: WorktreeView, memory: LoopMemory, *, for_a_person: bool) -> Batch | None:
    """Return the most pressing batch that has a task which may be run now."""
    for batch in _in_order(view, memory, for_a_person=for_a_person):
        allowed = [task for task in batch.tasks if costs.may_run_in_background(view.store, task.check.contract)]
        batch.tasks = [_with_timeout(task) for task in allowed if memory.is_worth_trying(batch, task)]
        if batch.tasks:
            return batch
    return None


def _in_order(view: WorktreeView, memory: LoopMemory, *, for_a_person: bool) -> Iterator[Batch]:
    yield from _for_open_turns(view.store, memory)
    at_work = handover.sessions_at_work(view.store)
    yield from _for_ended_turns(view, memory, at_work)
    if for_a_person and not at_work:
        yield _for_a_person(view)


def _with_timeout(task: Task) -> Task:
    """Return a task whose runs end at some time, though nobody waits for them."""
    contract = replace(task.check.contract, timeout=task.check.contract.timeout or LONGEST_RUN)
    return replace(task, check=replace(task.check, contract=contract))


def serves_a_stop(cache: Cache, check: Check) -> bool:
    """Return whether a later Stop could use a result of the check."""
    return check.contract.cache and not costs.is_switched_off(cache.store, check.contract, cache.settings.budget)


# For open turns


def _for_open_turns(store: Store, memory: LoopMemory) -> list[Batch]:
    batches = []
    for record in handover.live_turns(store):
        # This copy of the turn has a budget of its own, and is never saved.
        turn = Turn(store, replace(record, charges=Charges(budget=record.charges.budget)), clock.ticks())
        with suppress(clock.OutOfTime, Problem):  # it may have ended meanwhile, and its Stop tells of any other fault
            batches += _for_turn(turn, memory)
    return sorted(batches, key=lambda batch: batch.purpose.value)


def _for_turn(turn: Turn, memory: LoopMemory) -> list[Batch]:
    """Return what the turn's Stop would run now, the review of its tests, and the tests that would not fit."""
    agenda, work, cache = stop.make_plan(turn), turn.work(), turn.cache
    needed, reviews, more_tests = (
        Batch(purpose=purpose, tasks=[], cache=cache, content=work.changes.present, work=work)
        for purpose in (Purpose.STOP, Purpose.REVIEW, Purpose.MORE_TESTS)
    )
    answered = [*agenda.answered, *agenda.passed_answers]
    for task in agenda.to_run:
        if task.so_far and task.so_far.occasion == work.occasion:  # only the Stop's own run can add to that
            answered.append((task, task.so_far))
        elif task.own_suspect and serves_a_stop(cache, task.check) and _fits_a_stop(cache, task):
            needed.tasks.append(replace(task, older_suspect=None, only=None, so_far=None))

    for task, answer in answered:
        if not task.own_suspect or not _lets_the_turn_end(answer):
            continue
        going_on = replace(task, so_far=answer, older_suspect=None)
        if not cache.review(task):
            reviews.tasks.append(going_on)
        if answer.result.left:
            more_tests.tasks.append(memory.pieces(more_tests, task).next(going_on, answer.result.left))
    return [needed, reviews, more_tests]


def _fits_a_stop(cache: Cache, task: Task) -> bool:
    """Tell whether a run would end within a turn's budget.

    A Stop would wait in vain for a run that takes longer than its budget. That is run once it is pending.
    """
    return task.by_test or (costs.estimate(cache.store, task.check) or 0) <= cache.settings.budget


def _lets_the_turn_end(answer: Answer) -> bool:
    return answer.result.outcome.is_conclusive and not answer.blamed(Blame.NEW)


# For turns that have ended


def _for_ended_turns(view: WorktreeView, memory: LoopMemory, at_work: set[str]) -> Iterator[Batch]:
    waiting = []
    for name, left in view.pending.pending.items():
        if not _must_wait(left, at_work) and (task := _task_for(view, name, left)):
            waiting.append((task, left))
    if not waiting:
        return

    due = view.batch(Purpose.PENDING, [])
    due.tasks = [_due_part(due, memory, task, left) for task, left in waiting if left.is_due]
    yield due
    for task, left in waiting:
        if left.review:
            yield view.batch(Purpose.LATE_REVIEW, [replace(task, own_suspect=task.older_suspect, older_suspect=None)])
    for task, left in waiting:
        if left.rest_of_suite and not left.is_due and not load.is_on_battery():
            yield _rest_of_suite(view, memory, task)


def _must_wait(left: Pending, at_work: set[str]) -> bool:
    """Work in progress may fail a check whatever the pending work did.

    The proof of a test can tell the two apart, so another session's pending tests need not wait.
    """
    if left.session in at_work:
        return True
    has_only_tests = left.is_due and not left.is_for_a_stop
    return bool(at_work) and not has_only_tests


def _task_for(view: WorktreeView, name: str, left: Pending) -> Task | None:
    """Return the task for a check's pending work, or None if the check may not be run or has no files left."""
    cache, store = view.cache, view.store
    contract = next((due.contract for due in view.in_force.runnable if due.contract.name == name), None)
    if contract is None or not costs.may_run_in_background(store, contract):
        return None
    made = checks.make(store.worktree, [Due(contract=contract, paths=left.paths)], clock.Deadline())
    if not made:
        return None
    task = plan.by_test(cache, plan.plain_task(cache, made[0], view.content))
    task.older_suspect = plan.older_suspect(cache, task.check, left, changes.empty(view.content))
    task.paths = left.paths or Paths(left.edits).read_by(contract)
    task.finds_all = True
    return task


def _due_part(batch: Batch, memory: LoopMemory, task: Task, left: Pending) -> Task:
    if not task.by_test:
        return task
    pieces = memory.pieces(batch, task)
    if left.paths or not left.tests:  # no search has yet chosen the tests
        return pieces.next(task, None)
    return pieces.next(task, left.tests)


def _rest_of_suite(view: WorktreeView, memory: LoopMemory, task: Task) -> Batch:
    """Return the next piece of the tests that have not run. Once they all have, return an empty batch."""
    batch = view.batch(Purpose.REST_OF_SUITE, [task])
    if not task.by_test:
        return batch
    pieces = memory.pieces(batch, task)
    if pieces.rest is None:  # they are listed once, so that they come to an end however the content changes
        with run_context(view.store) as context:
            runs = CheckRuns(context, task, clock.Deadline())
            pieces.rest = suites.not_yet_run(runs.runner, runs.suite(), task.content_key)
    if pieces.rest and not pieces.are_stuck:
        return replace(batch, tasks=[pieces.next(task, pieces.rest)])
    view.pending.finish_follow_up(task.name, rest_of_suite=False)
    earlier.tidy(view.store, view.content)
    return replace(batch, tasks=[])


# Under `watch`


def _for_a_person(view: WorktreeView) -> Batch:
    """Return a task for each check that has no result for the present content. It runs the command as it is written."""
    cache, tasks = view.cache, []
    for check in view.checks:
        missing = [part for part in check.parts if not cache.get(check.contract, view.content, part)]
        if missing and serves_a_stop(cache, check):
            tasks.append(plan.plain_task(cache, check.only(missing), view.content))
    return view.batch(Purpose.WATCH, tasks)


class Display(Protocol):
    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


def show_states(display: Display, view: WorktreeView) -> None:
    """Show the faults in the terms, and the state of each check that needs no run or will get none."""
    cache, in_force = view.cache, view.in_force
    display.keep_only([due.contract.name for due in in_force.due])
    display.tell([*(fault.notice() for fault in cache.terms.faults), *in_force.stops, *in_force.notices])
    for due in in_force.due:
        if due.action != "run":
            display.show(due.contract.name, due.action)
    for check in view.checks:
        if known := cache.get_all(check.contract, view.content, check.parts, ""):
            outcome = Outcome.PASSED if known.passed else Outcome.FAILED
            display.show(check.name, wording.OUTCOMES[outcome], costs.of(view.store, check.contract).measured)
        elif not serves_a_stop(cache, check) or not costs.may_run_in_background(view.store, check.contract):
            display.show(check.name, "not watched")
