"""Looking at the tree, and putting each change down to its author."""

from __future__ import annotations

import os

from .. import clock, files, snapshot
from . import authorship, focus, namings
from .authorship import Change, Sighting
from .history import History

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from ..snapshot import Snapshot
    from .authorship import Author, Call
    from .turn import Turn


def begin(turn: Turn) -> None:
    """Record the content that the turn opens with. Raises OutOfTime."""
    opening = _take(turn, None, clock.Deadline(turn.left()))
    turn.history = History(opening=opening, latest=opening, namings=namings.survey(turn.store, {}, opening)[1])
    turn.state.looked = opening.taken


def look(turn: Turn, *, after_runs: bool = False) -> set[str]:
    """Bring the history up to date. Raises OutOfTime.

    Return the paths that git or an edit has written since the last look, even where their content is as it was.
    """
    return _account(turn, _take(turn, turn.history.latest.anchor, turn.deadline_to_look()), after_runs)


def look_for_own(turn: Turn) -> None:
    """Look at as little as will show the turn's own changes, and all that their contracts read. Raises OutOfTime."""
    suspects = focus.suspects(turn)
    if suspects == set():
        return
    narrow = _look_narrowly(turn, suspects) if suspects else None
    if narrow:
        _account(turn, narrow, after_runs=False)
    else:
        look(turn)


def _look_narrowly(turn: Turn, suspects: Collection[str]) -> Snapshot | None:
    before = turn.history.latest
    if not (places := focus.places(turn, suspects)):
        return None
    narrow = _take(turn, before.anchor, turn.deadline_to_look(), places)
    # An edit that does not show may have spelled its path otherwise than git does, where case is ignored.
    shows_all = all(path in narrow.changes or path in before.changes for path in suspects)
    return narrow.over(before) if shows_all and (narrow.head, narrow.extent) == (before.head, before.extent) else None


def _account(turn: Turn, after: Snapshot, after_runs: bool) -> set[str]:
    state, history = turn.state, turn.history
    before, deadline = history.latest, turn.deadline_to_look()
    writers, seen = namings.survey(turn.store, history.namings, after)
    paths = before.differences(after)
    calls = [call for call in state.calls.values() if call.lasts_past(before.taken)]
    brought = _brought(turn, before, after, calls, deadline) if paths else {}
    untracked = {*before.untracked, *after.untracked} if after_runs else set()
    for path in paths:
        sessions = writers.get(path, set())
        sighting = _sight(turn, path, before, after).replace(named_elsewhere=bool(sessions - {state.session}))
        author = authorship.author(sighting, state.edits.get(path), calls)
        if path in brought:
            # Git may also have blended in what the turn wrote earlier, by way of a stash or a branch.
            ours = brought[path] == "both" and author in authorship.OWN
            author = "both" if ours or state.session in sessions or history.ever_own(path) else "other"
        elif after_runs and not sessions and (before.has_read(path) or _written_since(turn, path, before.taken)):
            author = "check" if path in untracked or history.authors(path) & authorship.OWN else "nobody"
        change = Change(seen=after.taken, at=sighting.at, content=after.changes.get(path, ""), author=author)
        history.changes.setdefault(path, []).append(change)
    history.latest, history.namings, state.looked = after, seen, after.taken
    rewritten = (path for path in writers if _written_since(turn, path, before.taken))
    return {*brought, *(writers.keys() & paths), *rewritten}


def claim(turn: Turn, call: Call) -> None:
    """A call has turned out to last longer than it was thought to, so what nobody did meanwhile is its doing."""
    for changes in turn.history.changes.values():
        for change in changes:
            if change.author in ("nobody", "check") and call.covers(change.at):
                change.author = "turn"


def _written_since(turn: Turn, path: str, since: int) -> bool:
    """A time in the future says nothing: the clock has been set back, or a file server's is ahead."""
    file = turn.worktree.path(path)
    return os.path.lexists(file) and since < files.changed_at(file) <= clock.now_ns()


def _take(turn: Turn, anchor: str | None, deadline: clock.Deadline, places: Sequence[str] = ()) -> Snapshot:
    began = clock.ticks()
    try:
        taken = snapshot.take(turn.store, deadline, anchor, places)
    finally:
        if not places:
            turn.state.look_cost = min(clock.ticks() - began, turn.state.budget / 10)
    turn.fresh = True
    return taken.replace(taken=turn.state.no_earlier(max(taken.taken, turn.state.looked + 2)))


def _sight(turn: Turn, path: str, before: Snapshot, after: Snapshot) -> Sighting:
    file = turn.worktree.path(path)
    at = files.changed_at(file)
    folder = os.path.dirname(path)
    while folder and at + files.blur(at) < before.taken:  # moving a folder leaves the times of its files as they were
        at, folder = files.changed_at(turn.worktree.path(folder)), os.path.dirname(folder)
    # A file's time can lag the write, so a call that starts within that lag gets the benefit of the doubt.
    calls = (turn.state.edits.get(path), *turn.state.calls.values())
    at = min((call.start for call in calls if call and at < call.start <= at + files.blur(at)), default=at)
    at = min(max(at, before.taken + 1), after.taken)
    return Sighting(path=path, since=before.taken, at=at, gone=not os.path.lexists(file))


def _brought(
    turn: Turn, before: Snapshot, after: Snapshot, calls: list[Call], deadline: clock.Deadline
) -> dict[str, Author]:
    bringers = [call for call in calls if call.brings]
    if before.head == after.head and not bringers:
        return {}
    from ..git import Git
    from . import arrivals

    edits = turn.state.edits
    paths = before.differences(after)
    named = {p for p in paths if any(c.start >= before.taken for c in authorship.namers(p, edits.get(p), calls))}
    return arrivals.find(Git(turn.worktree.root, deadline), before, after, bringers, named)
