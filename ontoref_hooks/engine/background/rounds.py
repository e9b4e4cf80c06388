"""One round: run a batch in the private copy, stop what is no longer wanted, and record what comes of the rest."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from ...authorship import earlier
from ...base import clock
from ...state import tables
from ...state.records.checks import Pending
from ...state.records.results import Answer, Blame, Outcome, Review
from ...state.records.turns import Round
from ...system.file_watcher import FileWatcher
from ...terms import loading
from ...terms.patterns import Paths
from .. import handover, review
from ..planning import costs
from ..planning.checks import Task, Work
from ..proving.examine import examine, record_result
from ..replying import wording
from ..running import disturbance, results
from ..running.pool import FinishedTask, TaskPool, run_context
from ..running.runs import CheckRuns, RunContext
from . import late
from .batches import LONGEST_RUN, Batch, LoopMemory, Purpose, attempt_at
from .wanted import Display

_THREADS_PATIENCE = 20.0  # seconds


class Interruptions:
    """Finds the reasons to stop a batch's runs."""

    def __init__(self, batch: Batch, listener: FileWatcher, *, for_sessions: bool) -> None:
        self._batch = batch
        self._store = batch.cache.store
        self._listener = listener
        self._for_sessions = for_sessions
        self._terms = loading.current(self._store, "glance").digest
        self._must_end = False
        self.changed = Paths(())  # since the batch was planned, even if they have been changed back

    def must_batch_end(self) -> bool:
        """Return whether the whole batch has to end. Once it has to, that stays so."""
        if self._listener.has_changes():
            self.look_at_files()
            # What an agent's Stop will need after this change comes before any other work.
            is_edited = self._batch.purpose is not Purpose.STOP and bool(handover.sessions_at_work(self._store))
            self._must_end |= is_edited or loading.current(self._store, "glance").digest != self._terms
        self._must_end = self._must_end or handover.must_background_pause(self._store) or self._serves_nobody()
        return self._must_end

    def _serves_nobody(self) -> bool:
        if clock.interrupted() or (self._for_sessions and handover.sessions_have_gone(self._store)):
            return True
        work = self._batch.work
        if work is None:
            return False
        turn = self._store.get(tables.TURN, work.session)
        return turn is None or turn.opened != work.opened

    def look_at_files(self) -> None:
        content = self._batch.content
        now = self._store.snapshot(clock.Deadline(grace=1), content.anchor)
        self.changed = Paths([*self.changed.all, *content.differences(now)])

    def have_files_changed(self, task: Task) -> bool:
        """Return whether a task's files have been seen to change, so that its result would be for other content."""
        return disturbance.reads_any(task.check, self.changed)


class BatchRun:
    def __init__(self, batch: Batch, interruptions: Interruptions, memory: LoopMemory, display: Display) -> None:
        self._batch = batch
        self._cache = batch.cache
        self._store = batch.cache.store
        self._interruptions = interruptions
        self._memory = memory
        self._display = display
        self._attempts = {task.name: attempt_at(batch, task) for task in batch.tasks}
        self._unfinished = {task.name: task for task in batch.tasks}
        self._stopped: set[str] = set()
        self._started: dict[str, CheckRuns] = {}  # written by the checks' threads

    def play(self) -> None:
        locks, lock = self._store.locks, handover.round_lock(self._store)
        locks.take(lock, clock.Deadline())
        try:
            # A hook that came while the batch was being planned saw no round to wait for.
            if self._interruptions.must_batch_end():
                return
            self._announce()
            with run_context(self._store, in_copy=True) as context, _awaiting_threads():
                if self._batch.purpose in (Purpose.REVIEW, Purpose.LATE_REVIEW):
                    self._review(context)
                else:
                    self._examine(context)
            self._store.commit()
        finally:
            locks.release(lock)

    def _announce(self) -> None:
        """Put the round on record, so that `status` can show it and a Stop can take it over."""
        batch = self._batch
        announced = Round(contracts=list(self._unfinished), work_digest="", expected=None, began=clock.now_ns())
        if batch.work and batch.purpose is Purpose.STOP:
            announced = replace(announced, work_digest=batch.work.changes.digest, expected=self._expected_seconds())
        self._store.put(tables.ROUND, "", announced)
        self._store.commit()

    def _expected_seconds(self) -> float | None:
        times = []
        for task in self._batch.tasks:
            # A search is followed by the proof of what it finds.
            seconds = 2 * task.search_seconds if task.search_seconds else costs.estimate(self._store, task.check)
            if seconds is None:
                return None
            times.append(seconds)
        return costs.side_by_side(times, self._cache.settings.slots)

    # Running checks

    def _examine(self, context: RunContext) -> None:
        pool: TaskPool[Answer] = TaskPool(self._cache, context, clock.Deadline(), "watch")
        for ended in pool.run(self._batch.tasks, self._examine_one):
            if ended:
                self._interruptions.look_at_files()
            for done in ended:
                self._finish(done)
            self._stopped |= self._to_be_stopped()
            pool.executor.cancel(self._stopped)
            for job in pool.executor.running:
                for name in set(job.names) - self._stopped:
                    self._display.show(name, "running")
            if ended:
                self._store.commit()
        for task in self._unfinished.values():
            self._drop(task)

    def _examine_one(self, runs: CheckRuns) -> Answer:
        self._started[runs.task.name] = runs
        return examine(runs)

    def _to_be_stopped(self) -> set[str]:
        using_servers = {name for name in list(self._started) if self._has_met_a_server(name)}
        if self._interruptions.must_batch_end():
            return set(self._unfinished)
        outdated = {name for name, task in self._unfinished.items() if self._interruptions.have_files_changed(task)}
        return outdated | using_servers

    def _has_met_a_server(self, name: str) -> bool:
        """Return True, once, if a check has connected to a server without its contract's leave. The user is told."""
        runs = self._started[name]
        contract = runs.task.check.contract
        if not runs.server or contract.ahead:
            return False
        del self._started[name]
        costs.note(self._store, contract, server=runs.server)
        for notice in wording.on_check(self._store, contract, ahead=True):
            handover.tell_later(self._store, notice)
        return True

    def _drop(self, task: Task) -> None:
        """Leave a task that has given no result to be run again."""
        self._display.show(task.name, "dropped")
        has_only_given_way = task.name in self._stopped and not self._interruptions.have_files_changed(task)
        if not has_only_given_way:
            self._memory.note_setback(task)

    def _finish(self, done: FinishedTask[Answer]) -> None:
        task, answer = self._unfinished.pop(done.task.name), done.value
        disturbance.voided([done], self._interruptions.changed)
        if self._interruptions.have_files_changed(task):
            self._drop(task)
        elif task.name in self._stopped:
            if self._is_of_use_though_stopped(answer):
                self._record(done)
            self._drop(task)
        elif _had_no_copy(answer):
            late.tell_of_no_result(self._store, task, answer.result)
            self._memory.note_setback(task)
            self._display.show(task.name, wording.OUTCOMES[Outcome.CANNOT_RUN])
        else:
            self._record(done)
            self._memory.note_attempt(self._batch, task, self._attempts[task.name])
            self._display.show(task.name, wording.OUTCOMES[answer.result.outcome], answer.result.seconds)

    def _is_of_use_though_stopped(self, answer: Answer) -> bool:
        """Tell whether a run that was stopped is worth keeping.

        The tests that it got through count, but they do not stand for all that a Stop would have run.
        """
        if answer.blamed(Blame.NEW):
            return True
        if answer.result.outcome is not Outcome.PASSED:
            return False
        return self._batch.purpose is not Purpose.STOP or not answer.result.left

    # Recording

    def _record(self, done: FinishedTask[Answer]) -> None:
        batch, task, answer = self._batch, done.task, done.value
        left = batch.left_for(task)
        if left and _fails_only_in_the_copy(task, answer):
            late.tell_of_failure_in_copy(self._store, task, answer)
            return
        record_result(self._cache, done)
        self._learn_cost(task, answer)
        if task.unhurried and answer.result.outcome.is_conclusive:
            self._memory.pieces(batch, task).take_in(task, answer.result, was_cut_short=task.name in self._stopped)
        if batch.work:
            self._cache.keep_answer(task, replace(answer, occasion=batch.work.occasion))
        elif left:
            self._settle(task, answer, left)
        elif batch.pending and answer.result.outcome is Outcome.PASSED:
            batch.pending.apply(task, answer)

    def _learn_cost(self, task: Task, answer: Answer) -> None:
        """Low priority and a cold copy stretch a run, and a Stop starts nothing that it believes to be too long."""
        result, budget = answer.result, self._cache.settings.budget
        known = costs.of(self._store, task.check.contract).measured
        is_quicker = result.seconds < (budget if known is None else known)
        if result.outcome.is_conclusive and (is_quicker or result.attach_problem):
            costs.learn(self._store, task.check, result, budget)

    def _settle(self, task: Task, answer: Answer, left: Pending) -> None:
        """Apply an answer to the pending work that it was run for, and tell what it has found."""
        pending = self._batch.pending
        assert pending
        if not answer.result.outcome.is_conclusive:
            late.tell_of_no_result(self._store, task, answer.result)
            return
        # A test that no change reaches, and that fails without the changes too, may fail only in the copy.
        are_all_old = bool(answer.failures) and answer.failures == answer.blamed(Blame.OLD)
        if task.by_test and are_all_old and self._batch.purpose is Purpose.REST_OF_SUITE:
            return
        told = self._memory.told.setdefault(task.name, set())
        told.intersection_update(pending.failing[task.name].parts if task.name in pending.failing else ())
        pending.apply(task, answer)
        told.update(late.tell_of_failures(self._store, task, answer, left, already_told=told))
        earlier.tidy(self._store, task.present)

    # Reviewing

    def _review(self, context: RunContext) -> None:
        """Make the reviews that a Stop will have no time for, or had none for."""
        batch, interruptions = self._batch, self._interruptions
        work = batch.work or _work_of_ended_turn(batch)
        answers = [(task, task.so_far or _nothing_run(task)) for task in batch.tasks]

        def should_end() -> bool:
            return interruptions.must_batch_end() or any(map(interruptions.have_files_changed, batch.tasks))

        deadline = clock.Deadline(LONGEST_RUN)
        reviews = review.of_work(self._cache, context, work, answers, deadline, "watch", should_end=should_end)
        interruptions.look_at_files()
        if outdated := list(filter(interruptions.have_files_changed, batch.tasks)):
            self._store.discard()
            for task in outdated:
                self._memory.note_setback(task)
        elif not interruptions.must_batch_end():
            for task in batch.tasks:
                self._memory.note_attempt(batch, task, self._attempts[task.name])
                self._close_late_review(task, reviews.get(task.name, Review()))

    def _close_late_review(self, task: Task, found: Review) -> None:
        pending, left = self._batch.pending, self._batch.left_for(task)
        if not (pending and left):
            return
        pending.finish_follow_up(task.name, review=False, has_untried_tests=False)
        late.tell_of_review(self._store, task, found, left)
        earlier.tidy(self._store, task.present)


@contextmanager
def _awaiting_threads() -> Iterator[None]:
    """Wait at the end for the threads that were started within.

    The executor soon gives up on a thread. At low priority, that may be before the thread has stopped its processes.
    """
    others = set(threading.enumerate())
    try:
        yield
    finally:
        patience = clock.Deadline(_THREADS_PATIENCE, grace=_THREADS_PATIENCE)
        for thread in set(threading.enumerate()) - others:
            thread.join(patience.left())


def _had_no_copy(answer: Answer) -> bool:
    """Return whether the copy could not be made, or was lost. No run's time is then part of the result."""
    result = answer.result
    return result.outcome is Outcome.CANNOT_RUN and not result.seconds


def _fails_only_in_the_copy(task: Task, answer: Answer) -> bool:
    """Return whether a command fails in the copy even on the earlier content, for which a pass is on record."""
    on_record = task.older_suspect.on_record if task.older_suspect else None
    if task.by_test or on_record is None or not on_record.passed:
        return False
    return bool(answer.failures) and answer.failures == answer.blamed(Blame.OLD)


def _work_of_ended_turn(batch: Batch) -> Work:
    (task,) = batch.tasks
    left = batch.left_for(task)
    assert left and task.own_suspect
    work = Work(changes=task.own_suspect.changes, opened=left.turn)
    if left.blocked_for is not None:
        work.blocked_for = {task.name: left.blocked_for}
    return work


def _nothing_run(task: Task) -> Answer:
    """Return an answer with which a review finds out for itself how each test does now."""
    result = replace(results.passed(task.check), items={})
    if task.by_test:
        result = replace(result, made_of="tests", asked=[])
    return Answer(result=result)
