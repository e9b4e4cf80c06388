"""The files that each session's tools are about to write.

Agents that share a checkout use these declarations to tell their changes apart. A declaration is stored under its path
and session, and holds its time and the stamp that the file had then.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..base import clock, files
from ..repo.snapshot import Snapshot
from ..state.store import Store
from ..state.tables import ANNOUNCED
from .history import LONGEST_CALL


def declare(store: Store, session: str, paths: Iterable[str]) -> None:
    """Record that a tool of the session is about to write these paths."""
    for path in paths:
        store.put(ANNOUNCED, f"{path}\0{session}", (clock.now_ns(), files.stamp(store.worktree.path(path))))


def writers_since(
    store: Store, seen: Mapping[str, int], snapshot: Snapshot
) -> tuple[dict[str, set[str]], dict[str, int]]:
    """Return the sessions that may have written each path since the last snapshot, and the next value of `seen`.

    `seen` holds the declarations that earlier snapshots have accounted for, with the time of each.
    """
    writers: dict[str, set[str]] = {}
    now_seen = {}
    for key, (declared_at, stamp) in store.all(ANNOUNCED).items():
        path, _, session = key.partition("\0")
        if seen.get(key) != declared_at:
            writers.setdefault(path, set()).add(session)
            file = store.worktree.path(path)
            is_in_snapshot = files.stamp(file) != stamp and files.changed_at(file) < snapshot.taken
            if not is_in_snapshot and snapshot.taken - declared_at < LONGEST_CALL:
                continue  # The write may still come, so the next snapshot has to consider it too.
        now_seen[key] = declared_at
    return writers, now_seen


def written(store: Store, session: str, since: float) -> list[str]:
    """Return the paths that a session has declared since a time and that then changed, even if git ignores them."""
    found = []
    for key, (at, stamp) in store.all(ANNOUNCED).items():
        path, _, by = key.partition("\0")
        if by == session and at >= since * files.SECOND_NS and files.stamp(store.worktree.path(path)) != stamp:
            found.append(path)
    return found


def tidy(store: Store, open_turns: Mapping[str, int]) -> None:
    """Delete the declarations of closed turns, once every open turn has seen the file.

    `open_turns` gives the time of the latest snapshot of each session that has an open turn.
    """
    oldest = min(open_turns.values(), default=None)
    for key in store.all(ANNOUNCED):
        path, _, session = key.partition("\0")
        if session not in open_turns and (oldest is None or _last_written(store.worktree.path(path)) < oldest):
            store.put(ANNOUNCED, key, None)


def _last_written(file: str) -> int:
    at = files.changed_at(file)
    return at + files.time_uncertainty(at)
