"""What a turn and the background know of each other.

The background holds one lock during each round of runs. Whoever needs the machine takes another, to which it gives way.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from ..base import clock, files
from ..base.notices import Notice
from ..payment.suites import GRACE
from ..state import tables
from ..state.records.contracts import Red
from ..state.store import Store
from ..system import load

_SAMPLE = 0.25  # seconds over which the machine's load is judged


def loop_lock(store: Store) -> str:
    return f"watch {store.worktree.name}"


def round_lock(store: Store) -> str:
    return f"round {store.worktree.name}"


def way_lock(store: Store) -> str:
    return f"paying {store.worktree.name}"


def running(store: Store) -> list[str]:
    """The contracts that the background is paying."""
    rounds = store.get(tables.ROUNDS)
    return rounds[-1].contracts if rounds and store.locks.held_elsewhere(round_lock(store)) else []


def clear_the_way(store: Store, seconds: float = clock.NEVER) -> None:
    """Have the background end its runs, and start no other while this process lives. Wait `seconds` at most."""
    store.locks.take(way_lock(store), together=True)
    _await_round(store, clock.Deadline(min(seconds, GRACE + 0.3)))


@contextmanager
def right_of_way(store: Store, seconds: float) -> Iterator[None]:
    clear_the_way(store, seconds)
    try:
        yield
    finally:
        store.locks.release(way_lock(store))


def take_over(store: Store, work: str, deadline: clock.Deadline) -> None:
    """Wait for a round that pays for this very work, unless it is starved or overdue. Then clear the way.

    Half of the time is kept for starting afresh, unless the runs are known to need more than that.
    """
    if (rounds := store.get(tables.ROUNDS)) and (latest := rounds[-1]).work == work:
        expected, age = latest.expected, (clock.now_ns() - latest.began) / 1e9
        patience = deadline.within(deadline.left() / 2 if expected is None else 1.5 * expected + 1 - age)
        while patience.left():
            before = load.sample()
            if _await_round(store, patience.within(_SAMPLE)) or load.starves_background(before):
                break
    clear_the_way(store, deadline.left())


def was_running(store: Store, at: int) -> bool:
    """Whether the background may have written a file that has this time."""
    rounds = store.get(tables.ROUNDS) or []
    return any(each.began <= at <= (each.ended or (clock.now_ns() if running(store) else 0)) for each in rounds)


def late_reds(store: Store, session: str, *, at_prompt: bool) -> list[Notice]:
    """What the background has proved since the last event: for the user, and with a prompt for its own agent."""
    found: list[Notice] = []
    for key in ("", session) if at_prompt else ("",):
        if waiting := store.get(tables.LATE, key):
            store.update(tables.LATE, key, partial(_without, waiting))
            for notice in waiting:
                if red := store.get(tables.RED, notice.subject):
                    doubt = " Its files have changed since, which may have mended it." * may_be_mended(store, red)
                    found.append(replace(notice, text=notice.text + doubt))
    return found


def may_be_mended(store: Store, red: Red) -> bool:
    """Of a red that the background has proved."""
    return not files.unchanged({store.worktree.path(path): stamp for path, stamp in red.proved_on.items()})


def _without(told: list[Notice], waiting: list[Notice] | None) -> list[Notice] | None:
    return [notice for notice in waiting or () if notice not in told] or None


def _await_round(store: Store, deadline: clock.Deadline) -> bool:
    while (held := store.locks.held_elsewhere(round_lock(store))) and deadline.left():
        time.sleep(0.005)
    return not held
