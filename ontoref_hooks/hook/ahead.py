"""With `ahead = true`: tell the background that a session is there, and start it once an edit has landed."""

from contextlib import suppress

from ..base import clock
from ..engine import handover
from ..engine.turn import Turn
from ..hosts.events import Event
from ..state import tables
from ..state.records.turns import Presence
from ..state.store import Store
from ..system import load, process

_ASSUMED_DURATION = 600.0  # seconds that a background command is taken to run, until the host says more


def note(store: Store, event: Event, turn: Turn | None) -> None:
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


def start(turn: Turn) -> None:
    """Start the background if the turn has changed something. Of two that start at once, one gets the lock."""
    store = turn.store
    if store.locks.held_elsewhere(handover.loop_lock(store)) or not turn.known_work():
        return
    argv = ["nice", "-n", str(load.NICENESS), *process.OURSELVES, "watch", "--ahead"]
    with suppress(OSError):  # the Stop then runs the checks itself
        process.detach(argv, store.worktree.root, process.environment())
