"""What a turn and the background know of each other.

The background holds one lock during each round of runs. Whoever needs the machine takes another, to which it gives way.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from ..authorship.history import LONGEST_CALL
from ..base import clock, files
from ..base.notices import Notice
from ..state import tables
from ..state.records.turns import Presence
from ..state.store import Store
from ..system import load, stopping

QUIET = 15 * 60.0  # seconds without an event, after which a session is taken to have gone
_SAMPLE = 0.25  # seconds over which the machine's load is judged
_LONGEST_GIVING_WAY = 3.0  # seconds for the background to stop its runs, or to leave them to their minders
_LOCK_PATIENCE = 0.1  # seconds at least for a lock that the background holds for an instant, to see whether it is free
_KEPT_NOTICES = 30


def loop_lock(store: Store) -> str:
    return f"watch {store.worktree.name}"


def round_lock(store: Store) -> str:
    return f"round {store.worktree.name}"


def way_lock(store: Store) -> str:
    return f"paying {store.worktree.name}"


def running(store: Store) -> list[str]:
    """Return the checks that the background is running."""
    latest = store.get(tables.ROUND)
    return latest.contracts if latest and store.locks.held_elsewhere(round_lock(store)) else []


def has_sessions(store: Store) -> bool:
    """Return whether a session with `ahead = true` is present."""
    return any(map(_is_present, store.all(tables.PRESENT).values()))


def _is_present(session: Presence) -> bool:
    return clock.now() - session.at < QUIET


def is_machine_needed(store: Store) -> bool:
    """Tell whether the background must give way: to a hook that runs checks, or to a command that may write."""
    if store.locks.held_elsewhere(way_lock(store)):
        return True
    calls = [call for turn in store.all(tables.TURN).values() for call in turn.calls.commands.values()]
    if any(not call.returned and clock.now_ns() - call.start < LONGEST_CALL for call in calls):
        return True
    present = filter(_is_present, store.all(tables.PRESENT).values())
    return any(clock.now() < session.commands_until for session in present)


def clear_the_way(store: Store, deadline: clock.Deadline) -> None:
    """Have the background stop its runs, and start no other while this process lives."""
    patience = deadline.within(_LONGEST_GIVING_WAY)
    store.locks.take(way_lock(store), clock.Deadline(max(_LOCK_PATIENCE, patience.left())), together=True)
    _await_round(store, patience)


def await_teardowns(store: Store, deadline: clock.Deadline) -> None:
    """Wait until no run in this worktree or its copy is still tearing down. The way must have been cleared."""
    _await_round(store, deadline)  # on a busy machine, the background may not have stopped its runs yet
    stopping.wait_for(store.folder, lambda note: note.worktree == store.worktree.name, deadline)


@contextmanager
def right_of_way(store: Store, deadline: clock.Deadline) -> Iterator[None]:
    clear_the_way(store, deadline)
    try:
        yield
    finally:
        store.locks.release(way_lock(store))


def take_over(store: Store, work: str, deadline: clock.Deadline) -> None:
    """Wait for a round that checks this very work, unless it is starved or overdue. Then clear the way.

    Half of the time is kept for starting afresh, unless the runs are known to need more than that.
    """
    latest = store.get(tables.ROUND)
    if latest and latest.work == work:
        patience = deadline.within(deadline.left() / 2)
        if latest.expected is not None:
            age = (clock.now_ns() - latest.began) / files.SECOND_NS
            patience = deadline.within(1.5 * latest.expected + 1 - age)
        while patience.left():
            before = load.sample()
            if _await_round(store, patience.within(_SAMPLE)) or load.starves_background(before):
                break
    clear_the_way(store, deadline)


def _await_round(store: Store, deadline: clock.Deadline) -> bool:
    while store.locks.held_elsewhere(round_lock(store)):
        if not deadline.left():
            return False
        time.sleep(0.005)
    return True


def tell_later(store: Store, notice: Notice, session: str = "") -> None:
    """Keep a notice for the user's next event or, with a session, for that agent's next prompt."""

    def add(waiting: list[Notice] | None) -> list[Notice]:
        others = [other for other in waiting or () if other != notice]
        return [*others, notice][-_KEPT_NOTICES:]

    store.update(tables.LATE, session, add)


def late_notices(store: Store, session: str, *, at_prompt: bool) -> list[Notice]:
    """Return what the background has found since the last event: for the user, and at a prompt for its own agent."""
    found = _take(store, "")
    if at_prompt:
        found += _take(store, session)
    return [current for notice in found if (current := _as_it_stands(store, notice))]


def _take(store: Store, key: str) -> list[Notice]:
    taken = store.get(tables.LATE, key) or []
    if taken:
        store.update(tables.LATE, key, lambda now: [notice for notice in now or () if notice not in taken] or None)
    return taken


def _as_it_stands(store: Store, notice: Notice) -> Notice | None:
    """Return the notice as it is to be told now, or None for a failure that has been fixed since."""
    if notice.code not in ("regression", "unproven"):
        return notice
    failing = store.get(tables.FAILING, notice.subject)
    if failing is None:
        return None
    if files.unchanged({store.worktree.path(path): stamp for path, stamp in failing.proved_on.items()}):
        return notice
    return replace(notice, text=f"{notice.text} Its files have changed since, which may have fixed it.")
