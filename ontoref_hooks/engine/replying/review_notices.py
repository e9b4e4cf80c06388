"""What the user is told of a review: at the Stop, or at the next event if the background has finished it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...base import clock
from ...base.notices import Notice, listing, quoted
from ...state.records.results import WHOLE, ChangedTest, Review
from ...state.store import Store
from .. import handover
from ..proving import judge
from . import account, summary

_LONGEST_MESSAGE = 160


def of_review(name: str, review: Review, who: str = "This turn") -> list[Notice]:
    """Return one notice for each kind of thing that a turn did to a check's tests or settings."""
    kinds: dict[tuple[str, str], list[ChangedTest]] = {}
    for change in review.changed:
        mark = change.message if change.how == "suppressed" else ""
        kinds.setdefault((change.how, mark), []).append(change)
    notices = []
    for (how, _), changes in kinds.items():
        code = "test-changed" if how == "changed" else "weakened"
        text = f"{who} {_what_it_did(name, changes)}"
        notices.append(Notice(code=code, subject=name, text=text, about=text))
    return notices


def _what_it_did(name: str, changes: Sequence[ChangedTest]) -> str:
    """Return the rest of a sentence that starts with "This turn", for changes of one kind."""
    first = changes[0]
    files = listing(list(dict.fromkeys(file for change in changes for file in change.files)), 3)
    if first.how == "suppressed":
        return f"added `{first.message}` to {files}, which keeps {name} from looking there."
    if first.id != WHOLE:
        return _what_it_did_to_tests(changes, files)
    if not first.message:
        return f"changed the settings of {name} in {files}, after that check had blocked it."
    return f"changed {files}. Without that change, {name} fails: {quoted(first.message, _LONGEST_MESSAGE)}."


def _what_it_did_to_tests(changes: Sequence[ChangedTest], files: str) -> str:
    first = changes[0]
    tests = listing([change.id for change in changes], 3)
    if not first.message:
        return f"{first.how} its own new {tests}, after that had blocked it."
    said = quoted(judge.without_stack(first.message), _LONGEST_MESSAGE)
    which = "it" if len(changes) == 1 else "the first"
    if first.how == "silenced":
        return f"got past the block for {tests} by changing {files}. As it was, {which} still fails: {said}."
    if any(not change.id.startswith(file) for change in changes for file in change.files):
        tests += f", through {files}"
    if first.how == "changed":
        return f"changed what is expected in {tests}. As it was, {which} fails now: {said}."
    verb = "skipped" if first.how == "skipped" else "removed or excluded"
    return f"{verb} {tests}. If it ran, {which} would fail: {said}."


def unfinished(name: str, *, in_background: bool) -> Notice:
    """Return the notice for a check that passes after a block, beside changed tests that could not be tried."""
    text = f"{name} passes after the block, but the turn also changed its tests or settings, and their earlier text "
    text += "could not be tried in time. "
    if in_background:
        text += "The background will try it."
    else:
        text += "Read the diff, or run `ontoref-hook check`."
    return Notice(code="unchecked", subject=name, text=text, about=None)


def tell_late(store: Store, name: str, opened: float, review: Review) -> None:
    """Record what the background has found of a closed turn, and keep for the next event what that turn did not tell.

    Pending work holds the changes of all turns since `opened`, so the notice does not say which of them it was.
    """
    review = replace(review, changed=[change for change in review.changed if change.how != "suppressed"])
    news = account.add_review(store, name, opened, review)
    for notice in of_review(name, news, who=f"The turn of {clock.moment(opened)}, or one since,"):
        handover.tell_later(store, notice)
    if sentence := summary.on_new_tests(news.new_tests):
        handover.tell_later(store, Notice(code="checked", subject=name, text=sentence, about=None))
