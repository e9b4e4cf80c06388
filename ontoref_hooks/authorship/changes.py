"""The changes that are being judged: a turn's, a branch's, or those that pending work holds."""

import os
from collections.abc import Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..base import codec
from ..repo.snapshot import GONE, Snapshot
from ..repo.worktree import Worktree
from ..state.records.checks import FileChange
from ..state.records.turns import History
from ..terms.patterns import Paths
from . import earlier, history


class Changes(Struct, kw_only=True):
    """A set of changed paths, with the present content of the tree and the earlier content of each path."""

    present: Snapshot
    own: Paths  # the paths that make checks due
    before: dict[str, str]  # for each of those that can be undone: the name of its earlier content
    foreign: Paths  # the paths that somebody else has changed meanwhile
    deleted: set[str]
    by_products: list[str] = []  # untracked files that changed while checks ran
    has_other_extent: bool = False  # more or less of the commit is checked out than at the start

    @property
    def added(self) -> set[str]:
        """The paths that did not exist before these changes."""
        return {path for path, name in self.before.items() if name == earlier.ABSENT}

    @property
    def digest(self) -> str:
        """A value that changes whenever the content of the own paths does."""
        return codec.digest([(path, self.present.changes.get(path)) for path in self.own.all])

    def earlier(self) -> Snapshot:
        """Return the content without these changes. What others have changed is in it."""
        contents = dict(self.present.changes)
        anchor_lacks = set(self.present.new)
        for path, name in self.before.items():
            is_as_in_anchor = name == f"{self.present.anchor}:{path}" or (not name and path in anchor_lacks)
            if is_as_in_anchor:
                contents.pop(path, None)
            else:
                contents[path] = name or GONE
        return replace(self.present, changes=dict(sorted(contents.items())))

    def only(self, paths: Collection[str]) -> "Changes":
        """Return the part of the changes that lies in some paths."""
        before = {path: name for path, name in self.before.items() if path in paths}
        return replace(self, own=Paths(before), before=before, deleted=self.deleted.intersection(before))

    def as_edits(self) -> dict[str, FileChange]:
        """Return the changes in the form in which pending work keeps them."""
        contents = self.present.changes
        return {path: FileChange(before=name, after=contents.get(path, "")) for path, name in self.before.items()}


def of_turn(record: History) -> Changes:
    """Return what a turn has changed, as of its latest snapshot."""
    latest = record.latest
    anchor_lacks = {*record.opening.new, *latest.new, *record.born}
    own = Paths(history.own_paths(record))
    before = {}
    for path in record.changes:
        # A file that somebody else made and the turn moved away is as it was at the opening, yet has to be put back.
        both_changed_it = history.was_ever_own(record, path) and history.was_ever_foreign(record, path)
        if path not in own and not both_changed_it:
            continue
        content = history.content_before_own_changes(record, path)
        if content is not None:
            before[path] = earlier.name_of(content, latest.anchor, path, anchor_has_it=path not in anchor_lacks)
    return Changes(
        present=latest,
        own=own,
        before=before,
        foreign=Paths(path for path in record.changes if history.was_ever_foreign(record, path)),
        deleted={path for path in before if _is_missing(path, latest, anchor_lacks)},
        by_products=[path for path in record.changes if history.authors(record, path) == {"check"}],
        has_other_extent=latest.extent != record.opening.extent,
    )


def _is_missing(path: str, snapshot: Snapshot, anchor_lacks: Collection[str]) -> bool:
    if path in snapshot.changes:
        return snapshot.changes[path] == GONE
    return path in anchor_lacks


def since_commit(against_it: Snapshot, present: Snapshot) -> Changes:
    """Return all that differs from a commit. `against_it` is a snapshot with that commit for its anchor."""
    new = set(against_it.new)
    before = {
        path: earlier.name_of("", against_it.anchor, path, anchor_has_it=path not in new) for path in against_it.changes
    }
    deleted = {path for path, content in against_it.changes.items() if content == GONE}
    return Changes(present=present, own=Paths(before), before=before, foreign=Paths(()), deleted=deleted)


def of_edits(worktree: Worktree, edits: Mapping[str, FileChange], present: Snapshot) -> Changes:
    """Return the changes that pending work holds. Whatever has been done to those files since counts with them."""
    before = {path: edit.before for path, edit in edits.items()}
    deleted = {path for path in before if not os.path.lexists(worktree.path(path))}
    return Changes(present=present, own=Paths(before), before=before, foreign=Paths(()), deleted=deleted)


def empty(present: Snapshot) -> Changes:
    """Return an empty set of changes."""
    return Changes(present=present, own=Paths(()), before={}, foreign=Paths(()), deleted=set())
