"""What a turn and the background know of each other.

The background holds one lock during each round of runs. Whoever needs the machine takes another, to which it gives way.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from ..authorship.history import LONGEST_CALL
from ..base import clock, files
from ..base.notices import Notice
from ..hosts.events import Event
from ..state import tables
from ..state.records.turns import OpenTurn, Presence
from ..state.store import Store
from ..system import load, process, stopping
from ..terms import loading
from .turn import Turn

QUIET = 15 * 60.0  # seconds without an event, after which a session is taken to have gone
_SAMPLE = 0.25  # seconds over which the machine's load is judged
_LONGEST_WAIT_FOR_PAUSE = 3.0  # seconds for the background to stop its runs, or to leave them to their supervisors
_LOCK_PATIENCE = 0.1  # seconds at least for a lock that the background holds for an instant, to see whether it is free
_KEPT_NOTICES = 30


_IDLE = 5 * 60.0  # seconds without an event, after which a turn is taken to have been interrupted

_ASSUMED_DURATION = 600.0  # seconds that a background command is taken to run, until the host says more


def loop_lock(store: Store) -> str:
    return f"watch {store.worktree.name}"


def round_lock(store: Store) -> str:
    return f"round {store.worktree.name}"


def pause_lock(store: Store) -> str:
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


def must_background_pause(store: Store) -> bool:
    """Tell whether the background must give way: to a hook that runs checks, or to a command that may write."""
    if store.locks.held_elsewhere(pause_lock(store)):
        return True
    calls = [call for turn in store.all(tables.TURN).values() for call in turn.calls.commands.values()]
    if any(not call.returned and clock.now_ns() - call.start < LONGEST_CALL for call in calls):
        return True
    present = filter(_is_present, store.all(tables.PRESENT).values())
    return any(clock.now() < session.commands_until for session in present)


def pause_background(store: Store, deadline: clock.Deadline) -> None:
    """Have the background stop its runs, and start no other while this process lives."""
    patience = deadline.within(_LONGEST_WAIT_FOR_PAUSE)
    store.locks.take(pause_lock(store), clock.Deadline(max(_LOCK_PATIENCE, patience.left())), together=True)
    _await_round(store, patience)


def await_teardowns(store: Store, deadline: clock.Deadline) -> None:
    """Wait until no run in this worktree or its copy is still tearing down. The way must have been cleared."""
    _await_round(store, deadline)  # on a busy machine, the background may not have stopped its runs yet
    stopping.wait_for(store.folder, lambda note: note.worktree == store.worktree.name, deadline)


@contextmanager
def background_paused(store: Store, deadline: clock.Deadline) -> Iterator[None]:
    pause_background(store, deadline)
    try:
        yield
    finally:
        store.locks.release(pause_lock(store))


def take_over(store: Store, work_digest: str, deadline: clock.Deadline) -> None:
    """Wait for a round that checks this very work, unless it is starved or overdue. Then clear the way.

    Half of the time is kept for starting afresh, unless the runs are known to need more than that.
    """
    latest = store.get(tables.ROUND)
    if latest and latest.work_digest == work_digest:
        patience = deadline.within(deadline.left() / 2)
        if latest.expected is not None:
            age = (clock.now_ns() - latest.began) / files.SECOND_NS
            patience = deadline.within(1.5 * latest.expected + 1 - age)
        while patience.left():
            before = load.sample()
            if _await_round(store, patience.within(_SAMPLE)) or load.starves_background(before):
                break
    pause_background(store, deadline)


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
    return [current for notice in found if (current := _brought_up_to_date(store, notice))]


def _take(store: Store, key: str) -> list[Notice]:
    taken = store.get(tables.LATE, key) or []
    if taken:
        store.update(tables.LATE, key, lambda now: [notice for notice in now or () if notice not in taken] or None)
    return taken


def _brought_up_to_date(store: Store, notice: Notice) -> Notice | None:
    """Return the notice as it is to be told now, or None for a failure that has been fixed since."""
    if notice.code not in ("regression", "unproven"):
        return notice
    failing = store.get(tables.FAILING, notice.subject)
    if failing is None:
        return None
    if files.unchanged({store.worktree.path(path): stamp for path, stamp in failing.proved_on.items()}):
        return notice
    return replace(notice, text=f"{notice.text} Its files have changed since, which may have fixed it.")


# What the background has to know of the sessions in its worktree


def sessions_have_gone(store: Store) -> bool:
    """Return whether the sessions have ended, or no longer want anything run in the background."""
    settings = loading.settings(store) or loading.current(store, "glance").settings
    return not settings.ahead or not has_sessions(store)


def live_turns(store: Store) -> list[OpenTurn]:
    """Return the open turns that have had an event lately, the latest first."""
    live = [turn for turn in store.all(tables.TURN).values() if clock.now() - turn.active < _IDLE]
    return sorted(live, key=lambda turn: turn.active, reverse=True)


def sessions_at_work(store: Store) -> set[str]:
    """Return the sessions whose live turns have changed something."""
    have_changes = {session for session, history in store.all(tables.HISTORY).items() if history.changes}
    return {turn.session for turn in live_turns(store) if turn.calls.edits or turn.session in have_changes}


def session_activity(store: Store) -> object:
    """Return a value that changes when there may be something new to run, or a reason to end."""
    turns = [(turn.opened, turn.calls.count, turn.blocks.total) for turn in store.all(tables.TURN).values()]
    return sorted(turns), must_background_pause(store), store.keys(tables.PRESENT), store.keys(tables.PENDING)


# What a session does for the background, with `ahead = true`


def note_presence(store: Store, event: Event, turn: Turn | None) -> None:
    """Record that the session is present, and until when a command of its own may be running in the background."""
    if event.kind == "session-end":
        store.put(tables.PRESENT, event.session, None)
        return
    presence = store.get(tables.PRESENT, event.session) or Presence(at=0)
    until = presence.commands_until
    if event.commands_running is False:
        until = 0
    elif event.commands_running and until:
        until = clock.now() + clock.DAY  # or until a later Stop says that none runs
    if event.in_background and turn and event.call in turn.record.calls.commands:  # only one that may write is there
        until = max(until, clock.now() + _ASSUMED_DURATION)
    store.put(tables.PRESENT, event.session, Presence(at=clock.now(), commands_until=until))


def start_background(turn: Turn) -> None:
    """Start the background if the turn has changed something. Of two that start at once, one gets the lock."""
    store = turn.store
    if store.locks.held_elsewhere(loop_lock(store)) or not turn.known_work():
        return
    argv = ["nice", "-n", str(load.NICENESS), *process.HOOK_COMMAND, "watch", "--ahead"]
    with suppress(OSError):  # the Stop then runs the checks itself
        process.detach(argv, store.worktree.root, process.environment())
