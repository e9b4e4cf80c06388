"""Whose change it is. Pure: it is handed the calls, and what was seen of each path. Times are in nanoseconds."""

from __future__ import annotations

from .. import files
from ..record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence
    from typing import Literal

    # `nobody` is foreign too, unless a tool turns out to have been running. `check` is one of our own runs.
    Author = Literal["turn", "other", "both", "nobody", "check"]

LONGEST_CALL = 600 * files.SECOND_NS  # with no after-tool event
LINGER = 5 * files.SECOND_NS  # an edit's after-tool hooks, such as a formatter, may still be writing its file
OWN = frozenset(("turn", "both"))
FOREIGN = frozenset(("other", "both", "nobody"))


class Call(Record):
    """The time during which one of the turn's tools may have been writing."""

    start: int
    end: int | None = None
    returned: bool = False  # its after-tool event has come
    targets: list[str] = []  # the files and folders that a command plainly writes
    brings: bool = False  # git brings content into the tree
    sources: list[str] = []  # the commits and stashes that it may take content from while HEAD stays put
    opaque: bool = False  # it may write other files than its targets

    def covers(self, at: int) -> bool:
        return self.start <= at and (self.end is None or at <= self.end)

    def lasts_past(self, at: int) -> bool:
        return self.end is None or self.end > at

    def names(self, path: str) -> bool:
        return any(files.under(path, target) for target in self.targets)


class Sighting(Record):
    """A path was found changed."""

    path: str
    since: int  # when it was last known to be unchanged
    at: int  # when it changed
    gone: bool = False  # then `at` is only the last change to its folder
    named_elsewhere: bool = False  # by an edit tool of another session


class Change(Record):
    seen: int
    at: int
    content: str  # empty for the anchor's
    author: Author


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
    return "nobody"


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
