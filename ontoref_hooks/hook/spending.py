"""Metering what a turn spends, at each event, and deciding whether the turn may go on."""

from .. import hosts
from ..base import clock, codec
from ..base.notices import Notice
from ..hosts import wiring
from ..hosts.base import Host
from ..hosts.events import Event
from ..spend import limits, meter
from ..spend.limits import Allowance
from ..state import tables
from ..state.records.spend import Meter, Spent
from ..state.store import Store
from ..terms.model import Settings

_READING_SHARE = 0.05  # of the budget, for one event; what is left unread waits for the next


def enforce(store: Store, event: Event, settings: Settings) -> Allowance:
    """Bring the session's meter up to date, and return what the limits on spend allow at this event."""
    if not (settings.spend.limited or event.kind in ("prompt", "stop")):
        return Allowance()
    host = hosts.named(event.host)
    if event.kind == "session-start":
        if problem := wiring.metering_problem(host, store.worktree):
            return Allowance(notices=[Notice(code="unmetered", subject="the hooks", text=str(problem))])
        return Allowance()
    stored = store.get(tables.METER, event.session)
    if stored is None and event.kind in ("compacted", "session-end"):
        return Allowance()
    current = meter.meter_for(stored, event, host.usage, store.worktree.name, clock.now())
    allowance = Allowance()
    if event.kind != "prompt":
        allowance = _read_and_apply_limits(store, current, event, host, settings)
    store.put(tables.METER, event.session, current)
    return allowance


def note_block(store: Store, session: str) -> None:
    """Record that a Stop was blocked, so that what is spent until the next Stop counts as a repair."""
    if known := store.get(tables.METER, session):
        known.repairing = True
        store.put(tables.METER, session, known)


def _read_and_apply_limits(store: Store, current: Meter, event: Event, host: Host, settings: Settings) -> Allowance:
    deadline = clock.Deadline(max(1, settings.budget * _READING_SHARE))
    at_rest = event.kind in ("stop", "session-end")
    if host.usage:
        meter.find_subagents(current, host.usage)
    trouble = meter.count_new(current, host.usage, deadline, at_rest=at_rest)
    # The reply to any other event may reach nobody, and each notice is given only once.
    heard = event.kind in ("before-tool", "stop") or event.reaches_agent
    allowance = limits.decide(current, event, settings, trouble) if heard else Allowance()
    current.told += allowance.notice_keys
    if allowance.denials:
        current.denials[event.subagent] = allowance.denials
    allowance.ended = allowance.decision == "halt" and host.halts_at_tool and not event.subagent
    if at_rest or allowance.ended:
        for earlier in current.earlier:
            meter.count_new(earlier, host.usage, deadline, at_rest=True)
            _record(store, earlier)
        _record(store, current)
        current.earlier = []
        current.repairing = False
    return allowance


def _record(store: Store, metered: Meter) -> None:
    """Put what a meter shows in the ledger, unless that is nothing or is there already."""
    if not (metered.shares or metered.calls):
        return
    entry = Spent(
        session=metered.session,
        began=metered.began,
        shares=metered.shares,
        calls=metered.calls,
        stopped=bool(metered.denials),
    )
    digest = codec.digest(entry)
    if metered.recorded != digest:
        store.record(entry)
        metered.recorded = digest
