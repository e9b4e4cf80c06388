"""What the background has to know of the sessions in its worktree."""

from ...base import clock
from ...state import tables
from ...state.records.turns import OpenTurn
from ...state.store import Store
from ...terms import loading
from .. import handover

_IDLE = 5 * 60.0  # seconds without an event, after which a turn is taken to have been interrupted


def have_gone(store: Store) -> bool:
    """Return whether the sessions have ended, or no longer want anything run in the background."""
    settings = loading.settings(store) or loading.current(store, "glance").settings
    return not settings.ahead or not handover.has_sessions(store)


def live_turns(store: Store) -> list[OpenTurn]:
    """Return the open turns that have had an event lately, the latest first."""
    live = [turn for turn in store.all(tables.TURN).values() if clock.now() - turn.active < _IDLE]
    return sorted(live, key=lambda turn: turn.active, reverse=True)


def at_work(store: Store) -> set[str]:
    """Return the sessions whose live turns have changed something."""
    have_changes = {session for session, history in store.all(tables.HISTORY).items() if history.changes}
    return {turn.session for turn in live_turns(store) if turn.calls.edits or turn.session in have_changes}


def activity(store: Store) -> object:
    """Return a value that changes when there may be something new to run, or a reason to end."""
    turns = [(turn.opened, turn.calls.count, turn.blocks.total) for turn in store.all(tables.TURN).values()]
    return sorted(turns), handover.is_machine_needed(store), store.keys(tables.PRESENT), store.keys(tables.PENDING)
