"""The files that each session has said it will write: how agents that share a checkout tell their work apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..base import clock, files
from ..repo.snapshot import Snapshot
from ..state.store import Store
from ..state.tables import ANNOUNCED
from .history import LONGEST_CALL


def announce(store: Store, session: str, paths: Iterable[str]) -> None:
    for path in paths:
        store.put(ANNOUNCED, f"{path}\0{session}", (clock.now_ns(), files.stamp(store.worktree.path(path))))


def survey(store: Store, seen: Mapping[str, int], snapshot: Snapshot) -> tuple[dict[str, set[str]], dict[str, int]]:
    """Who may have written each path since the last snapshot; and what is `seen` once this one counts."""
    writers: dict[str, set[str]] = {}
    now_seen, taken = {}, snapshot.taken
    for key, (at, stamp) in store.all(ANNOUNCED).items():
        path, _, session = key.partition("\0")
        if seen.get(key) != at:
            writers.setdefault(path, set()).add(session)
            file = store.worktree.path(path)
            landed = files.stamp(file) != stamp and files.changed_at(file) < taken
            if not landed and taken - at < LONGEST_CALL:
                continue
        now_seen[key] = at
    return writers, now_seen


def written(store: Store, session: str, since: float) -> list[str]:
    """The paths that a session has named since a time and that have then changed, whether or not git sees them."""
    found = []
    for key, (at, stamp) in store.all(ANNOUNCED).items():
        path, _, by = key.partition("\0")
        if by == session and at >= since * files.SECOND_NS and files.stamp(store.worktree.path(path)) != stamp:
            found.append(path)
    return found


def tidy(store: Store, open_turns: Mapping[str, int]) -> None:
    """Drop those of closed turns, once every open turn has seen the file. `open_turns` says when each looked."""
    oldest = min(open_turns.values(), default=None)
    for key in store.all(ANNOUNCED):
        path, _, session = key.partition("\0")
        if session not in open_turns and (oldest is None or _last_written(store.worktree.path(path)) < oldest):
            store.put(ANNOUNCED, key, None)


def _last_written(file: str) -> int:
    at = files.changed_at(file)
    return at + files.blur(at)
