"""The bulky part of an open turn: the content it opened with, each change since, and its baselines."""

from __future__ import annotations

from ..record import Record
from ..snapshot import Snapshot
from ..terms.scope import Paths
from . import authorship
from .authorship import Change

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class Baseline(Record):
    green: bool
    taken: int  # when its content was read
    findings: list[Sequence[str]] = []
    complete: bool = True
    speaks_for: list[str] | None = None  # if not for all that is judged: only findings in these files can be new
    assumed: list[str] = []  # its files, if some are new and so never ran: findings elsewhere may be old


class History(Record):
    opening: Snapshot
    latest: Snapshot
    changes: dict[str, list[Change]] = {}
    baselines: dict[str, Baseline] = {}  # by `slot`
    namings: dict[str, int] = {}  # those whose writes `latest` holds
    _surveyed: tuple[Snapshot, tuple[Paths, set[str], set[str]]] | None = None

    def authors(self, path: str, since: int = 0) -> frozenset[str]:
        return authorship.authors(self.changes.get(path, ()), self.opening.changes.get(path, ""), since)

    def ever_own(self, path: str) -> bool:
        return any(change.author in authorship.OWN for change in self.changes.get(path, ()))

    def had_foreign_hand(self, path: str, since: int = 0) -> bool:
        """Unlike `authors`, this remembers a change whose content has gone again."""
        return any(c.seen > since and c.author in authorship.FOREIGN for c in self.changes.get(path, ()))

    def own(self) -> list[str]:
        """The paths that the turn has changed, and whose content differs from the opening."""
        return [path for path in sorted(self.changes) if self.authors(path) & authorship.OWN]

    def survey(self) -> tuple[Paths, set[str], set[str]]:
        """All the paths that have changed since the opening, those added, and those deleted."""
        if self._surveyed is None or self._surveyed[0] is not self.latest:
            self._surveyed = self.latest, (Paths(self.changes), *self.opening.comings_and_goings(self.latest))
        return self._surveyed[1]

    @classmethod
    def revive(cls, doc: dict[str, Any]) -> History:
        return cls(
            opening=Snapshot(**doc["opening"]),
            latest=Snapshot(**(doc["latest"] or doc["opening"])),
            changes={path: [Change(**change) for change in changes] for path, changes in doc["changes"].items()},
            baselines={slot: Baseline(**baseline) for slot, baseline in doc["baselines"].items()},
            namings=doc["namings"],
        )

    def stored(self) -> dict[str, object]:
        return vars(self) | {
            "latest": None if self.latest.taken == self.opening.taken else self.latest,
            "_surveyed": None,
        }


def slot(contract: str, part: str) -> str:
    return f"{contract}\0{part}"
