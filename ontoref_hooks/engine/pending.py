"""What a worktree carries from turn to turn: its pending work, its failing checks, and whether the gate is paused.

Other processes write these too, so each change is a function that is applied again inside the transaction.
"""

import os
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from msgspec.structs import replace

from ..base import clock
from ..state import tables
from ..state.records.checks import Failing, Pending
from ..state.records.results import WHOLE, Answer, Blame, Outcome, Result, Review
from ..state.store import Store
from ..suites.model import Status, file_of, is_file, targets_covering
from .planning.checks import Task, Work
from .planning.plan import DueChecks, was_left_only_by
from .running import results

T = TypeVar("T")

_WHY_PENDING = {Outcome.FAILED: "interrupted", Outcome.DISTURBED: "unchecked", Outcome.CANNOT_RUN: "cannot-run"}
_SOME_PATHS = 20  # of a check that takes none, for an outside planner to know the pending work by


class PendingWork:
    """The two tables as they were read, with this process's own changes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.pending = store.all(tables.PENDING)
        self.failing = store.all(tables.FAILING)
        self.unplanned = store.get(tables.UNPLANNED) or []

    def apply(self, task: Task, answer: Answer, work: Work | None = None, why: str = "") -> None:
        """Bring both tables up to date with the answer to a task.

        If the task was run for a turn, `work` is that turn's. Whatever the answer leaves undecided becomes pending.
        """
        name, result = task.name, answer.result
        seen = self.pending.get(name)
        if not result.outcome.is_conclusive:
            if work:
                why = why or _WHY_PENDING.get(result.outcome, "over-budget")
                self._add(name, _pending_for(task, work, why), was_started=result.outcome is not Outcome.NOT_STARTED)
            return
        self._update_failing(
            name, answer, broken_by=_breaking_turn(answer, work, seen), opened=work.opened if work else 0
        )
        if seen and work and task.by_test and was_left_only_by(seen, work):
            self._replace_pending(name, None)  # the turn's new search takes the place of its last
        elif seen:
            self._replace_pending(name, _what_remains(seen, task, answer))
        if work:
            self._add_what_is_open(task, answer, work)

    def follow_up(self, task: Task, work: Work, *, rest_of_suite: bool, review: Review | None) -> None:
        """Leave to the background some work that is not due: the rest of a suite, or a review that has more to try."""
        added = replace(_pending_for(task, work, "partial"), paths=[], rest_of_suite=rest_of_suite)
        added.review = review is not None
        added.has_untried_tests = review is not None and not review.finished
        added.blocked_for = work.blocked_for.get(task.name)
        self._add(task.name, added)

    def finish_follow_up(self, name: str, **flags: bool) -> None:
        """Note that the background has done what `follow_up` left to it."""
        self._replace_pending(name, _unless_empty(replace(self.pending[name], **flags)))

    def drop_obsolete(self, due: DueChecks) -> None:
        """Drop what a plan shows to need no run: files that are gone, and checks that are no longer in force."""
        for name, gone in due.gone.items():
            if gone and (seen := self.pending.get(name)):
                rest = _unless_empty(replace(seen, paths=sorted(set(seen.paths).difference(gone))))
                self._replace_pending(name, rest)
            if gone and name in self.failing:
                self._change(tables.FAILING, self.failing, name, lambda now: now and self._still_there(now))
        for name in due.lapsed:
            self._replace_pending(name, None)

    def clear_undone(self, work: Work, still_due: Collection[str]) -> None:
        """Clear what a turn broke or left pending, if it has since undone the changes that made those checks due."""
        for name, failing in list(self.failing.items()):
            if failing.broken_by == work.opened and name not in still_due:
                self._change(tables.FAILING, self.failing, name, _without_blame)
        for name, pending in list(self.pending.items()):
            if was_left_only_by(pending, work) and name not in still_due:
                self._replace_pending(name, None)

    def leave_unplanned(self, paths: Collection[str]) -> None:
        """Keep changed paths for which no plan could be made, for the next turn that changes a file."""
        if paths:
            self.unplanned = sorted({*self.unplanned, *paths})
            self._store.update(tables.UNPLANNED, "", lambda others: sorted({*(others or ()), *paths}))

    def clear_unplanned(self) -> None:
        """Note that a plan has been made for the paths that had none."""
        if paths := set(self.unplanned):
            self.unplanned = []
            self._store.update(tables.UNPLANNED, "", lambda others: sorted(set(others or ()) - paths) or None)

    def _add_what_is_open(self, task: Task, answer: Answer, work: Work) -> None:
        added = _pending_for(task, work, "unproven" if answer.lacked_time else "partial")
        if answer.result.made_of == "tests":
            added = replace(added, paths=[], tests=_open_tests(answer))
        elif not answer.lacked_time:
            return
        # The proof of the session's older work has to undo this work too, since it may build on that.
        older = self.pending.get(task.name)
        if added.paths or added.tests or (older and older.session == work.session):
            self._add(task.name, added)

    def _add(self, name: str, added: Pending, *, was_started: bool = False) -> None:
        def add(older: Pending | None) -> Pending:
            if older is None:
                return added
            return _joined(older, added, was_started)

        self._change(tables.PENDING, self.pending, name, add)

    def _replace_pending(self, name: str, rest: Pending | None) -> None:
        """Replace a check's pending work, unless another process has changed it since this one read it.

        Work that was added meanwhile is for content that this process's results may not have seen.
        """
        seen = self.pending.get(name)

        def unless_changed(stored: Pending | None) -> Pending | None:
            if stored != seen:
                return stored
            return rest

        self._change(tables.PENDING, self.pending, name, unless_changed)

    def _update_failing(self, name: str, answer: Answer, broken_by: float | None, opened: float) -> None:
        result = answer.result
        if result.outcome is Outcome.FLAKY or (result.outcome is Outcome.PASSED and name not in self.failing):
            return
        failing_parts = _failing_parts(answer)
        is_all_new = len(answer.blamed(Blame.NEW)) == len(answer.failures) > 0
        now = clock.now()

        def change(known: Failing | None) -> Failing | None:
            rest = known and self._not_cleared(known, result, failing_parts)
            if result.outcome is Outcome.PASSED:
                return rest
            if known is None or (is_all_new and not rest and known.broken_by != opened):  # it was fixed in between
                return Failing(since=now, broken_by=broken_by, parts=failing_parts)
            parts = set(failing_parts)
            if rest:
                parts.update(rest.parts)
            known = replace(known, parts=sorted(parts))
            if known.broken_by == opened and not broken_by and not rest and not answer.blamed(Blame.UNPROVEN):
                return replace(known, broken_by=None)  # the turn has taken its own break back
            return replace(known, broken_by=known.broken_by or broken_by)

        self._change(tables.FAILING, self.failing, name, change)

    def _not_cleared(self, known: Failing, result: Result, failing_parts: Collection[str]) -> Failing | None:
        """Return the part of an earlier failure of which a result says nothing."""
        if results.is_complete(result):
            return None
        if not known.parts:  # the whole had failed, and some tests do not show that it passes
            if result.made_of == "tests" and WHOLE not in result.items:
                return known
            return None
        loaded = {file_of(item.id) for item in result.with_status(Status.PASSED, Status.FAILED)}
        accounted_for = {*failing_parts, *loaded, *_settled_among(known.parts, result)}
        return self._still_there(replace(known, parts=[part for part in known.parts if part not in accounted_for]))

    def _still_there(self, failing: Failing) -> Failing | None:
        parts = [part for part in failing.parts if os.path.exists(self._store.worktree.path(file_of(part)))]
        if not parts:
            return None
        return replace(failing, parts=parts)

    def _change(
        self, table: tables.Table[T], view: dict[str, T], name: str, change: Callable[[T | None], T | None]
    ) -> None:
        self._store.update(table, name, change)
        changed = change(view.pop(name, None))
        if changed is not None:
            view[name] = changed


def _settled_among(targets: Iterable[str], result: Result) -> set[str]:
    """Return the tests and files that have ended in a result, or were asked for and turned out not to exist."""
    asked = set(result.asked or ())
    left = set(result.left)
    partly_left = {target for test in left for target in targets_covering(test)}

    def is_settled(target: str) -> bool:
        if not is_file(target) and target in result.items:
            return result.items[target].status is not Status.CUT
        covering = targets_covering(target)
        was_asked = result.asked is None or not asked.isdisjoint(covering)
        return was_asked and left.isdisjoint(covering) and target not in partly_left

    return set(filter(is_settled, targets))


def _pending_for(task: Task, work: Work, why: str) -> Pending:
    """Return all of a task as pending work, with what a later proof needs."""
    now = clock.now()
    paths = task.check.files or task.paths
    if not task.check.files and not task.by_test:
        paths = paths[:_SOME_PATHS]
    return Pending(
        since=now,
        waiting_since=now,
        turn=work.opened,
        session=work.session,
        why=why,
        paths=paths,
        edits=work.changes.as_edits(),
        earlier_result=task.own_suspect.on_record if task.own_suspect else None,
    )


def _open_tests(answer: Answer) -> list[str]:
    """Return the tests that were not run, after those that failed and could not be proven in time."""
    unproven = [failure.id for failure in answer.blamed(Blame.UNPROVEN) if answer.lacked_time and failure.is_test]
    return list(dict.fromkeys([*unproven, *answer.result.left]))


def _what_remains(pending: Pending, task: Task, answer: Answer) -> Pending | None:
    """Return the part of some pending work that an answer does not settle."""
    result = answer.result
    if answer.lacked_time and result.made_of != "tests":
        return pending
    if result.made_of == "files":
        return _unless_empty(replace(pending, paths=[path for path in pending.paths if path not in result.items]))
    was_proved = task.older_suspect is not None or result.made_of == "whole"
    if results.is_complete(result) and (was_proved or not answer.failures) and not answer.lacked_time:
        return _unless_empty(replace(pending, paths=[], tests=[], rest_of_suite=False))
    rest = replace(pending, tests=_tests_still_pending(pending.tests, answer, was_proved=was_proved))
    if task.older_suspect and pending.is_due:
        rest.tests = list(dict.fromkeys([*_open_tests(answer), *rest.tests]))
    if task.older_suspect and task.only is None:  # the search has seen its paths
        rest = replace(rest, paths=[], why="partial")
    return _unless_empty(rest)


def _tests_still_pending(tests: Collection[str], answer: Answer, *, was_proved: bool) -> list[str]:
    """Return the tests that an answer does not settle.

    A failed test stays pending until it has been proved against the turn that left it.
    """
    result = answer.result
    awaiting_proof: set[str] = set()
    if not was_proved:
        failed = [failure.id for failure in answer.failures]
        awaiting_proof = {*failed, *map(file_of, failed)}
    asked, left = set(result.asked or ()), set(result.left)
    touched_files = {*map(file_of, result.items), *map(file_of, asked)}
    settled = asked | _settled_among(tests, result)

    def is_untouched(test: str) -> bool:
        return test in left or (result.asked is not None and file_of(test) not in touched_files)

    return [test for test in tests if is_untouched(test) or test in awaiting_proof or test not in settled]


def _unless_empty(pending: Pending) -> Pending | None:
    """Return the pending work, or None if nothing is left of it."""
    if pending.paths or pending.tests or pending.rest_of_suite or pending.review:
        return pending
    return None


def _joined(older: Pending, newer: Pending, was_started: bool) -> Pending:
    """Return two lots of pending work as one. Two changes of a file count from the content before the first."""
    edits = dict(older.edits)
    for path, edit in newer.edits.items():
        edits[path] = replace(edit, before=older.edits.get(path, edit).before)
    if older.is_due and not older.edits:  # what it holds cannot be undone, so a proof would take it for old
        edits = {}
    joined = replace(
        older,
        grown=newer.since,
        grown_by_others=older.grown_by_others or newer.turn != older.turn,
        paths=sorted({*older.paths, *newer.paths}),
        tests=list(dict.fromkeys([*newer.tests, *older.tests])),
        edits=edits,
        rest_of_suite=older.rest_of_suite or newer.rest_of_suite,
        review=older.review or newer.review,
        has_untried_tests=older.has_untried_tests or newer.has_untried_tests,
    )
    if newer.is_due:
        joined.why = newer.why
    if was_started:  # it has had its chance, so it goes to the end of the queue
        joined.waiting_since = newer.waiting_since
    if newer.session != older.session:
        joined.session = ""
    if newer.review:
        joined.blocked_for = newer.blocked_for
    return joined


def _breaking_turn(answer: Answer, work: Work | None, pending: Pending | None) -> float | None:
    """Return when the turn opened that an answer shows to have broken its check."""
    if work and answer.blamed(Blame.NEW):
        return work.opened
    if pending and answer.blamed(Blame.EARLIER_TURN):
        return pending.turn
    return None


def _failing_parts(answer: Answer) -> list[str]:
    flaky = {failure.id for failure in answer.blamed(Blame.FLAKY)}
    failed = {item.id for item in answer.result.with_status(Status.FAILED)}
    failed.update(failure.id for failure in answer.failures if failure.is_test)
    return sorted(failed - flaky - {WHOLE})


def _without_blame(failing: Failing | None) -> Failing | None:
    """Return what is left of a failure without the blamed turn: all of it if it is older, or else nothing."""
    if failing and failing.since < (failing.broken_by or 0):
        return replace(failing, broken_by=None)
    return None


def paused_until(store: Store) -> float | None:
    """Return the time at which a pause of the gate ends, or None if it is not paused."""
    until = store.get(tables.PAUSE)
    if until and until > clock.now():
        return until
    return None
