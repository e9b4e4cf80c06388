"""Telling what the background's own checks write from what a person saves meanwhile. Pure: it is handed snapshots.

The system does not say who wrote a file. But a check writes in every run, and only a person writes between runs.
"""

from __future__ import annotations

from collections.abc import Iterable

from msgspec.structs import replace

from ..base.files import kind_of
from ..repo.snapshot import Snapshot

_STRIKES = 3  # rounds in a row during which files changed, before those files are taken for the checks' doing


class CheckWrites:
    """The paths that are taken for the checks' own writing, each until it changes while no check runs."""

    def __init__(self) -> None:
        self.paths: set[str] = set()
        self._strikes = 0
        self._just_ran = False
        self._kinds: set[str] = set()  # of the files that git tracks
        self._last: Snapshot | None = None

    @property
    def in_doubt(self) -> bool:
        """Whether one more round would decide. A person who is typing shows it, if given a moment."""
        return self._strikes == _STRIKES - 1

    def may_be_a_persons(self, path: str) -> bool:
        """Of a change during a run. A kind of file that git does not track here, such as .log or .pyc, is not."""
        return path not in self.paths and kind_of(path) in self._kinds

    def after_rest(self, now: Snapshot, tracked: Iterable[str]) -> None:
        self._kinds = set(map(kind_of, tracked))
        changed = self._changes(now)
        # What a check has left running may write a moment after its end.
        late = {path for path in changed if self._just_ran and kind_of(path) not in self._kinds}
        self.paths = (self.paths - changed) | late
        self._strikes, self._just_ran = 0 if changed - late else self._strikes, False

    def after_runs(self, now: Snapshot, edited: set[str]) -> None:
        """`edited` holds what agents are known to have written."""
        changed, self._just_ran = self._changes(now) - edited, True
        doubtful = set(filter(self.may_be_a_persons, changed))
        if doubtful and not self.in_doubt:
            self._strikes += 1
            self.paths |= changed - doubtful
        else:
            self._strikes = 0
            self.paths |= changed

    def left_out_of(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, changes={path: id for path, id in snapshot.changes.items() if path not in self.paths})

    def _changes(self, now: Snapshot) -> set[str]:
        last, self._last = self._last, now
        return set(last.differences(now)) if last and last.anchor == now.anchor else set()
