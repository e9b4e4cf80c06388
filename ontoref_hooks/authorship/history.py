"""Who changed each path, and what it held before the turn did. All of this is pure. Times are in nanoseconds."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from ..base import files
from ..state.records.turns import Author, Call, Change, History

LONGEST_CALL = 600 * files.SECOND_NS  # how long a call is assumed to last if no after-tool event comes
LINGER = 5 * files.SECOND_NS  # an edit's after-tool hooks, such as a formatter, may still be writing its file
OWN = frozenset(("turn", "both"))
FOREIGN = frozenset(("other", "both", "nobody"))


class ObservedChange(Struct, kw_only=True):
    """A path that was found changed."""

    path: str
    since: int  # when it was last known to be unchanged
    at: int  # when it changed
    gone: bool = False  # then `at` is only the last change to its folder
    named_elsewhere: bool = False  # by an edit tool of another session


def calls_naming(path: str, edit: Call | None, commands: Collection[Call]) -> list[Call]:
    """Return the calls that plainly write a path. `edit` is the turn's latest edit of it."""
    found = [call for call in commands if call.names(path)]
    if edit:
        found.append(edit)
    return found


def author_of(change: ObservedChange, edit: Call | None, commands: Collection[Call]) -> Author:
    """Return who made one change, going by the turn's calls. `edit` is the turn's latest edit of that path."""
    named = any(call.lasts_past(change.since) for call in calls_naming(change.path, edit, commands))
    if change.named_elsewhere:
        return "both" if named else "other"
    if any(call.covers(change.at) for call in (edit, *commands) if call):
        return "turn"
    if named:
        return "turn" if change.gone else "both"
    begun = [call for call in commands if call.start <= change.at]
    if change.gone and any(call.opaque for call in begun):
        return "both"
    if any(call.may_write_unseen for call in begun):
        return "both"
    return "nobody"


def authors_of(changes: Sequence[Change], origin: str) -> frozenset[str]:
    """Return who has had a hand in a path's content. `origin` is its content before the first of the changes.

    Content that comes back keeps the authors that it had, so neither an undone edit nor a stash changes the answer.
    """
    content = origin
    authors_by_content: dict[str, frozenset[str]] = {origin: frozenset()}
    for change in changes:
        derived = authors_by_content[content] | {change.author}
        content = change.content
        is_fresh = content not in authors_by_content
        if is_fresh or (authors_by_content[content] and not derived & FOREIGN):
            authors_by_content[content] = derived
    return authors_by_content[content]


def authors(history: History, path: str) -> frozenset[str]:
    """Return who has had a hand in a path since the turn opened."""
    return authors_of(history.changes.get(path, ()), history.opening.changes.get(path, ""))


def own_paths(history: History) -> list[str]:
    """Return the paths that the turn has changed, alone or with others."""
    return [path for path in history.changes if authors(history, path) & OWN]


def content_before_own_changes(history: History, path: str) -> str | None:
    """Return the content id that a path had before the turn's own changes to it; "" stands for the anchor's.

    What others did to it before those stays. Return None if others have had a hand in it since, because the turn's
    part can then not be taken out.
    """
    changes = history.changes[path]
    all_authors = authors(history, path)
    if all_authors and not all_authors & FOREIGN:
        return history.opening.changes.get(path, "")
    for position in reversed(range(len(changes))):
        change = changes[position]
        later_authors = authors_of(changes[position + 1 :], change.content)
        if change.author in FOREIGN and later_authors & OWN and not later_authors & FOREIGN:
            return change.content
    return None


def was_ever_own(history: History, path: str) -> bool:
    """Tell whether the turn has changed a path, even if that content has gone again."""
    return any(change.author in OWN for change in history.changes.get(path, ()))


def was_ever_foreign(history: History, path: str) -> bool:
    """Tell whether somebody else has changed a path, even if that content has gone again."""
    return any(change.author in FOREIGN for change in history.changes.get(path, ()))
