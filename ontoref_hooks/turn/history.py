"""What a turn's history says of its work. Pure."""

from msgspec import Struct

from ..base import codec
from ..state.records.turns import History
from ..terms.scope import Paths
from . import authorship


class Work(Struct, kw_only=True):
    """How the latest snapshot differs from the opening."""

    own: Paths  # what the turn has changed, alone or with others
    changed: Paths  # by anybody, even if it is again as it was
    added: set[str]
    deleted: set[str]
    removed: set[str]  # what the turn has changed and is gone, if only again
    digest: str  # of the own paths' content


def work(history: History) -> Work:
    own = [path for path in history.changes if authors(history, path) & authorship.OWN]
    added, deleted = history.opening.comings_and_goings(history.latest)
    never_there = set(history.opening.new).union(history.born).difference(history.latest.changes)
    return Work(
        own=Paths(own),
        changed=Paths(history.changes),
        added=added,
        deleted=deleted,
        removed={path for path in deleted | never_there if ever_own(history, path)},
        digest=codec.digest([(path, history.latest.changes.get(path)) for path in sorted(own)]),
    )


def authors(history: History, path: str, since: int = 0) -> frozenset[str]:
    return authorship.authors(history.changes.get(path, ()), history.opening.changes.get(path, ""), since)


def ever_own(history: History, path: str) -> bool:
    return any(change.author in authorship.OWN for change in history.changes.get(path, ()))


def had_foreign_hand(history: History, path: str, since: int = 0) -> bool:
    """Unlike `authors`, this remembers a change whose content has gone again."""
    return any(c.seen > since and c.author in authorship.FOREIGN for c in history.changes.get(path, ()))


def slot(contract: str, part: str) -> str:
    """Where the history keeps a baseline."""
    return f"{contract}\0{part}"
