"""What git brought into the tree between two snapshots: by a checkout, pull, merge, rebase, stash and the like."""

from __future__ import annotations

from itertools import groupby

from ..snapshot import GONE, content_id

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from ..git import Git
    from ..snapshot import Snapshot
    from .authorship import Author, Call

_COMMITS = ("commit", "commit (amend)", "commit (initial)")


def find(
    git: Git, before: Snapshot, after: Snapshot, bringers: Collection[Call], named: Collection[str]
) -> dict[str, Author]:
    """The changed paths in which git had a hand. `named` holds those that the turn's tools named meanwhile."""
    committed: set[str] = set()
    arrived: dict[str, str] = {}
    # A rebase is many moves, which take the turn's own commit away and put it back. Only their sum counts.
    moves = git.moves(before.head)[::-1] if before.head != after.head and after.head else []
    for commits, group in groupby(moves, key=lambda move: move[0] in _COMMITS):
        stretch = list(group)
        difference = git.between(stretch[0][1], stretch[-1][2])
        if commits:
            committed.update(difference)
        else:
            arrived |= {path: content_id(entry) for path, (_, entry) in difference.items()}

    found: dict[str, Author] = {}
    doubtful: dict[str, str] = {}
    for path in before.differences(after):
        written = path in committed or path in named
        if path in arrived:
            as_it_came = after.changes.get(path, arrived[path]) == arrived[path]
            found[path] = "other" if as_it_came and not written else "both"
        elif bringers and not written:  # content that moves no HEAD: a stash, a restore, a conflict
            found[path] = "other"
            if any(call.opaque for call in bringers) and after.changes.get(path, GONE) != GONE:
                doubtful[path] = after.changes[path].rpartition(":")[2]
    # Some other program ran beside git. What git has never stored can only be that program's.
    stored = git.stored(doubtful.values()) if doubtful else set()
    return {path: author for path, author in found.items() if path not in doubtful or doubtful[path] in stored}
