"""Whose change it is. Pure: it is handed the calls, and what was seen of each path. Times are in nanoseconds."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from msgspec import Struct

from ..base import files
from ..state.records.turns import Author, Call, Change

LONGEST_CALL = 600 * files.SECOND_NS  # with no after-tool event
LINGER = 5 * files.SECOND_NS  # an edit's after-tool hooks, such as a formatter, may still be writing its file
OWN = frozenset(("turn", "both"))
FOREIGN = frozenset(("other", "both", "nobody"))


class Sighting(Struct, kw_only=True):
    """A path was found changed."""

    path: str
    since: int  # when it was last known to be unchanged
    at: int  # when it changed
    gone: bool = False  # then `at` is only the last change to its folder
    named_elsewhere: bool = False  # by an edit tool of another session


def namers(path: str, edit: Call | None, calls: Collection[Call]) -> list[Call]:
    return [call for call in calls if call.names(path)] + ([edit] if edit else [])


def author(sighting: Sighting, edit: Call | None, calls: Collection[Call]) -> Author:
    """`edit` is the turn's latest edit of this path."""
    named = any(call.lasts_past(sighting.since) for call in namers(sighting.path, edit, calls))
    if sighting.named_elsewhere:
        return "both" if named else "other"
    if (edit and edit.covers(sighting.at)) or any(call.covers(sighting.at) for call in calls):
        return "turn"
    if named:
        return "turn" if sighting.gone else "both"
    if sighting.gone and any(call.start <= sighting.at for call in calls if call.opaque):
        return "both"
    typed_into = any(call.stays_open and not call.returned and call.start <= sighting.at for call in calls)
    return "both" if typed_into else "nobody"


def authors(changes: Sequence[Change], origin: str, since: int = 0) -> frozenset[str]:
    """Who has had a hand in a path's content since a time. `origin` is its content before the first change.

    Content that comes back keeps the authors that it had, so neither an undone edit nor a stash changes the answer.
    """
    content = next((change.content for change in reversed(changes) if change.seen <= since), origin)
    hands: dict[str, frozenset[str]] = {content: frozenset()}
    for change in (change for change in changes if change.seen > since):
        derived = hands[content] | {change.author}
        content = change.content
        if content not in hands or (hands[content] and not derived & FOREIGN):
            hands[content] = derived
    return hands[content]
