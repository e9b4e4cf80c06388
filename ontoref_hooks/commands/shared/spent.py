"""What each session's latest turn has spent so far, for `status`, `statusline`, `why` and `report`."""

from ... import hosts
from ...base import clock
from ...spend import meter, totals
from ...state import tables
from ...state.records.spend import Meter
from ...state.store import Store
from ...terms.model import Settings

_LIVE_SESSIONS = 8  # only so many of the newest may still be at work, so only their transcripts are read
_READ_SECONDS = 0.25  # for each session


def catch_up(session_meter: Meter) -> Meter:
    """Add what the transcript has gained since the last event. Only the session's own events store the result."""
    if session_meter.host in hosts.NAMES and (reader := hosts.named(session_meter.host).usage):
        meter.find_subagents(session_meter, reader)
        meter.count_new(session_meter, reader, clock.Deadline(_READ_SECONDS), at_rest=True)
    return session_meter


def latest(store: Store) -> list[Meter]:
    """Return the meter of each session in this worktree, the newest first."""
    here = [each for each in store.all(tables.METER).values() if each.worktree == store.worktree.name]
    here.sort(key=lambda each: -each.began)
    for session_meter in here[:_LIVE_SESSIONS]:
        catch_up(session_meter)
    return here


def document(session_meter: Meter, settings: Settings) -> dict[str, object]:
    """Return the spend of a session's latest turn, as JSON."""
    prices = settings.prices
    total = totals.total(session_meter.shares, prices, session_meter.calls)
    return {
        "session": session_meter.session,
        "since": clock.iso(session_meter.began),
        **total.figures(),
        "summary": totals.summary(total, settings.spend),
        "stopped": bool(session_meter.denials),
        "models": models(totals.by_model(session_meter.shares, prices)),
        "subagents": subagents(totals.by_subagent(session_meter.shares, prices)),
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
