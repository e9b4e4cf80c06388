"""What a session's latest turn has spent, up to this moment."""

from .. import hosts
from ..base import clock
from ..spend import meter, totals, wording
from ..state import tables
from ..state.records.spend import Meter
from ..state.store import Store
from ..terms.model import Settings

_LIVE = 8  # sessions
_PATIENCE = 0.25  # seconds of reading for each session


def catch_up(known: Meter) -> Meter:
    """Count what has been written since the last event. It is not stored: only the session's own events do that."""
    if known.host in hosts.NAMES and (reader := hosts.named(known.host).usage):
        meter.discover(known, reader)
        meter.read_on(known, reader, clock.Deadline(_PATIENCE), at_rest=True)
    return known


def latest(store: Store) -> list[Meter]:
    """Of this worktree's sessions, the newest first. Only those that may still be at work are caught up with."""
    here = [known for known in store.all(tables.METER).values() if known.worktree == store.worktree.name]
    here.sort(key=lambda known: -known.began)
    return [*map(catch_up, here[:_LIVE]), *here[_LIVE:]]


def document(known: Meter, settings: Settings) -> dict[str, object]:
    prices = settings.prices
    total = totals.total(known.shares, prices, known.calls)
    return {
        "session": known.session,
        "since": clock.iso(known.began),
        **total.figures(),
        "summary": wording.summary(total, settings.spend),
        "stopped": bool(known.denials),
        "models": models(totals.by_model(known.shares, prices)),
        "subagents": subagents(totals.by_subagent(known.shares, prices)),
    }


def models(by_model: dict[str, totals.Total]) -> list[dict[str, object]]:
    """Some hosts do not say which model asked for a tool call."""
    return [{"model": name, **{k: v for k, v in t.figures().items() if k != "calls"}} for name, t in by_model.items()]


def subagents(by_subagent: dict[tuple[str, str], totals.Total]) -> list[dict[str, object]]:
    return [{"id": id, "title": title, **total.figures()} for (id, title), total in by_subagent.items()]
