"""What each session's latest turn has spent so far, for `status`, `statusline`, `why` and `report`."""

from ... import hosts
from ...base import clock
from ...spend import meter, totals
from ...state import tables
from ...state.records.spend import Meter
from ...state.store import Store
from ...terms.model import Settings

_LIVE = 8  # the newest sessions, which may still be at work
_READ_SECONDS = 0.25  # for each session


def catch_up(known: Meter) -> Meter:
    """Add what the transcript has gained since the last event. Only the session's own events store the result."""
    if known.host in hosts.NAMES and (reader := hosts.named(known.host).usage):
        meter.discover(known, reader)
        meter.read_on(known, reader, clock.Deadline(_READ_SECONDS), at_rest=True)
    return known


def latest(store: Store) -> list[Meter]:
    """Return the meter of each session in this worktree, the newest first."""
    here = [known for known in store.all(tables.METER).values() if known.worktree == store.worktree.name]
    here.sort(key=lambda known: -known.began)
    for known in here[:_LIVE]:
        catch_up(known)
    return here


def document(known: Meter, settings: Settings) -> dict[str, object]:
    prices = settings.prices
    total = totals.total(known.shares, prices, known.calls)
    return {
        "session": known.session,
        "since": clock.iso(known.began),
        **total.figures(),
        "summary": totals.summary(total, settings.spend),
        "stopped": bool(known.denials),
        "models": models(totals.by_model(known.shares, prices)),
        "subagents": subagents(totals.by_subagent(known.shares, prices)),
    }


def models(by_model: dict[str, totals.Total]) -> list[dict[str, object]]:
    entries = []
    for name, total in by_model.items():
        entry: dict[str, object] = {"model": name, **total.figures()}
        del entry["calls"]  # some hosts do not say which model asked for a tool call
        entries.append(entry)
    return entries


def subagents(by_subagent: dict[tuple[str, str], totals.Total]) -> list[dict[str, object]]:
    return [{"id": id, "title": title, **total.figures()} for (id, title), total in by_subagent.items()]
