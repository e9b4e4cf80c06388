"""Telling what `watch`'s own checks write from what a person saves meanwhile. Pure: it is handed snapshots."""

from __future__ import annotations

from collections import Counter

from ..snapshot import Snapshot

_STRIKES = 3  # rounds in a row in which a file changed, and never between them
_PAUSE = 1.5  # seconds between the last two of those, for a person who is typing to show it


class Echoes:
    def __init__(self) -> None:
        self._strikes: Counter[str] = Counter()
        self._last: Snapshot | None = None

    def __contains__(self, path: str) -> bool:
        return self._strikes[path] >= _STRIKES

    @property
    def pause(self) -> float:
        return _PAUSE if _STRIKES - 1 in self._strikes.values() else 0

    def round_begins(self, before: Snapshot) -> None:
        """What has changed while no check ran is a person's."""
        if self._last and self._last.anchor == before.anchor:
            for path in self._last.differences(before):
                del self._strikes[path]
        self._last = before

    def round_ends(self, before: Snapshot, after: Snapshot) -> None:
        changed, new = set(before.differences(after)), set(after.untracked).difference(before.untracked)
        self._strikes = Counter({path: n for path, n in self._strikes.items() if path in self or path in changed})
        self._strikes.update({path: _STRIKES if path in new else 1 for path in changed})
        self._last = after

    def left_out_of(self, snapshot: Snapshot) -> Snapshot:
        changes = {path: content for path, content in snapshot.changes.items() if path not in self}
        return snapshot.replace(changes=changes, taken=snapshot.taken - 1)
