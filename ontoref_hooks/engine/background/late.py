"""What the background finds after a turn has ended, put into notices for the next event."""

import os
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ...base import clock, files
from ...base.notices import Notice, listing, quoted
from ...repo.snapshot import GONE, Snapshot
from ...repo.worktree import Worktree
from ...state import tables
from ...state.records.checks import Failing, Pending
from ...state.records.results import Answer, Blame, Failure, Outcome, Result, Review
from ...state.store import Store
from ...suites.model import file_of
from .. import handover
from ..planning.checks import Task
from ..replying import review_notices as review_notices

_MOST_STAMPS = 200  # of the files that a failure rests on
_BY_HAND = "`ontoref-hook pay --at Turn` runs it in the worktree."


def tell_of_failures(
    store: Store, task: Task, answer: Answer, left: Pending, *, already_told: Collection[str]
) -> list[str]:
    """Tell what pending work has turned out to break, or may have. Return the tests that are told of."""
    broken = _untold(answer.blamed(Blame.EARLIER_TURN), already_told)
    failures = broken or _untold(answer.blamed(Blame.UNPROVEN), already_told)
    if not failures:
        return []
    tests = [failure.id for failure in failures if failure.is_test]
    _stamp_files(store, task.name, [*map(file_of, tests), *left.edits, *left.paths])
    details = f"It says {quoted(failures[0].message)}. To run it: {answer.command}"
    if tests:
        details = f"Failing: {listing(tests)}. {details}"
    if broken:
        _tell_of_regression(store, task, left, details)
    else:
        doubt = answer.doubt or "nothing shows whether it passed before"
        text = f"{task.name} fails in the background, and no turn is blamed, because {doubt}. {details}"
        handover.tell_later(store, Notice(code="unproven", subject=task.name, text=text, about=text))
    return tests


def _untold(failures: Sequence[Failure], already_told: Collection[str]) -> list[Failure]:
    return [failure for failure in failures if not (failure.is_test and failure.id in already_told)]


def _stamp_files(store: Store, name: str, paths: Sequence[str]) -> None:
    """Note how the files stand, so that the notice can say if they change before it is read."""
    stamps = {path: files.stamp(store.worktree.path(path)) for path in list(dict.fromkeys(paths))[:_MOST_STAMPS]}

    def with_stamps(failing: Failing | None) -> Failing | None:
        return replace(failing, proved_on=stamps) if failing else None

    store.update(tables.FAILING, name, with_stamps)


def _tell_of_regression(store: Store, task: Task, left: Pending, details: str) -> None:
    """Queue the notice of a proven failure.

    The proof undoes whole files. So the agent is told only if nobody else has changed those since.
    """
    name = task.name
    is_own = is_as_the_turn_left_it(store.worktree, left, task.present)
    culprit = f"the turn of {clock.moment(left.turn)}"
    if left.grown_by_others:
        culprit += " or a later one"
    if not is_own:
        culprit += ", or by a later change to the same files"
    text = f"{name} was broken by {culprit}, as the background has found. {details}"
    handover.tell_later(store, Notice(code="regression", subject=name, text=text, about=None))
    if is_own and left.session:
        text = f"For your information: your earlier work broke {name}, as was found after that turn had ended."
        notice = Notice(code="regression", subject=name, text=f"{text} {details}", to="agent", about=None)
        handover.tell_later(store, notice, left.session)


def is_as_the_turn_left_it(worktree: Worktree, left: Pending, present: Snapshot) -> bool:
    """Return whether the files that pending work would undo are unchanged since it was left."""
    left_at = max(left.since, left.grown) * files.SECOND_NS
    for path, edit in left.edits.items():
        file = worktree.path(path)
        if not os.path.lexists(file):
            is_unchanged = edit.after in (GONE, "")
        else:  # after a commit the snapshot no longer lists the file, so its time has to tell
            is_unchanged = present.changes.get(path) == edit.after or files.changed_at(file) <= left_at
        if not is_unchanged:
            return False
    return True


def tell_of_no_result(store: Store, task: Task, result: Result) -> None:
    """Tell why a run has left its work undone. The user may have been told that the background would do it."""
    if result.outcome is Outcome.CANNOT_RUN:
        code = "cannot-run"
        text = f"{task.name} could not be run in the background: {quoted(result.obstacle)}. {result.advice}"
    elif result.outcome is Outcome.CUT_OFF:
        code = "over-budget"
        timeout = clock.span(task.check.contract.timeout or result.seconds)
        text = f"{task.name} was cut off in the background after {timeout}, and is still pending. {_BY_HAND}"
    else:
        return
    handover.tell_later(store, Notice(code=code, subject=task.name, text=text.strip(), about=text))


def tell_of_failure_in_copy(store: Store, task: Task, answer: Answer) -> None:
    text = f"{task.name} is still pending: in the private copy it fails even on content that has passed before. "
    text += f"It says {quoted(answer.failures[0].message, 200)}. {_BY_HAND}"
    handover.tell_later(store, Notice(code="cannot-run", subject=task.name, text=text, about=task.check.contract.terms))


def tell_of_review(store: Store, task: Task, found: Review, left: Pending) -> None:
    """Tell what a review has found after its turn, or that it could not be made."""
    if not is_as_the_turn_left_it(store.worktree, left, task.present):  # what was found may be a person's doing
        found = Review(finished=False)
    review_notices.tell_late(store, task.name, left.turn, found)
    if left.has_untried_tests and not found.finished and not found.changed:
        text = f"The turn of {clock.moment(left.turn)} changed the tests or settings of {task.name}"
        if left.blocked_for is not None:
            text += ", after that check had blocked it"
        text += ". The background could not try their earlier text. Review the diff."
        handover.tell_later(store, Notice(code="unchecked", subject=task.name, text=text, about=None))
