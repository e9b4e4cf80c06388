"""`statusline`: one short line for an agent client's screen. It runs no check, and stores nothing."""

from contextlib import closing

from .. import hosts
from ..base import clock
from ..base.notices import listing, one_line
from ..hosts.events import Event
from ..repo import worktree
from ..spend import limits, meter, totals, wording
from ..state import tables
from ..state.store import Store
from ..terms import loading
from ..terms.model import Settings
from ..turn import ahead
from ..turn.outstanding import paused_until
from . import spent, status

_LONGEST = 120  # characters


def line(event: Event) -> str:
    """Empty where there is no gate."""
    place = worktree.holding(event.cwd)
    if not (place and place.has_terms):
        return ""
    with closing(Store.open(place)) as store:
        if not store.get(tables.TRUST):
            return "checks are off: run ontoref-hook trust"
        terms = loading.current(store, "glance")
        governs = status.governing(terms)
        red = sorted(filter(governs, store.all(tables.RED)))
        owed = sorted(filter(governs, store.all(tables.DEBT)))
        parts = [
            *_spend(store, event, terms.settings),
            f"red: {listing(red, 1)}" if red else "",
            f"running: {listing(running, 1)}" if (running := ahead.running(store)) else "",
            f"{len(owed)} still to run" if owed and not running else "",
            "paused" if paused_until(store) else "",
        ]
    return one_line(" · ".join(filter(None, parts)), _LONGEST)


def _spend(store: Store, event: Event, settings: Settings) -> list[str]:
    known, reader = store.get(tables.METER, event.session), hosts.named(event.host).usage
    now = spent.catch_up(meter.follow(known, event, reader, store.worktree.name, clock.now()))
    total = totals.total(now.shares, settings.prices, now.calls)
    over = "stopped" if now.denials else "over the limit" if limits.level(total, settings.spend) == "over" else ""
    return [*wording.figures(total, settings.spend, "/"), over]
