"""What the sessions in a worktree are doing, as far as it concerns the background."""

from ..base import clock
from ..state import tables
from ..state.store import Store
from ..terms import loading
from ..turn import ahead
from ..turn.authorship import LONGEST_CALL

QUIET = 15 * 60.0  # seconds without an event, after which nothing more is paid ahead
_LEFT = 5 * 60.0  # and after which a turn's work is no longer taken to be half done


def have_gone(store: Store) -> bool:
    """Or no longer want anything paid ahead."""
    last = max((presence.at for presence in store.all(tables.PRESENT).values()), default=0)
    settings = loading.settings(store) or loading.current(store, "glance").settings
    return clock.now() - last > QUIET or not settings.ahead


def need_the_machine(store: Store) -> bool:
    """For a hook that pays, or for a command that is not read-only."""
    calls = (call for turn in store.all(tables.TURN).values() for call in turn.calls.commands.values())
    return (
        store.locks.held_elsewhere(ahead.way_lock(store))
        or any(not call.returned and clock.now_ns() - call.start < LONGEST_CALL for call in calls)
        or any(each.at + QUIET > clock.now() < each.commands_until for each in store.all(tables.PRESENT).values())
    )


def edited(store: Store) -> set[str]:
    """The paths that the edit tools of open turns have named."""
    return {path for turn in store.all(tables.TURN).values() for path in turn.calls.edits}


def at_work(store: Store) -> set[str]:
    """The sessions whose open turns have changed something. One that was killed or left waiting soon does not count."""
    changed = {session for session, history in store.all(tables.HISTORY).items() if history.changes}
    live = (turn for turn in store.all(tables.TURN).values() if clock.now() - turn.active < _LEFT)
    return {turn.session for turn in live if turn.calls.edits or turn.session in changed}


def doings(store: Store) -> object:
    """A value that changes when there may be something new to pay, or a reason to end."""
    turns = {session: (turn.opened, turn.blocks.total) for session, turn in store.all(tables.TURN).items()}
    return need_the_machine(store), turns, store.keys(tables.PRESENT), store.keys(tables.DEBT)
