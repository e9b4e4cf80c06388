"""Every event's first business: what the turn has spent, and whether it may go on."""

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

_READING = 0.05  # of the budget, for one event; what is left unread waits for the next


def attend(store: Store, event: Event, settings: Settings) -> Allowance:
    if not (settings.spend.limited or event.kind in ("prompt", "stop")):
        return Allowance()
    host = hosts.named(event.host)
    if event.kind == "session-start":
        problem = wiring.unmetered(host, store.worktree)
        return Allowance(notices=[Notice(code="unmetered", subject="the hooks", text=str(problem))] if problem else [])
    known = store.get(tables.METER, event.session)
    if known is None and event.kind in ("compacted", "session-end"):
        return Allowance()
    now = meter.follow(known, event, host.usage, store.worktree.name, clock.now())
    allowance = Allowance() if event.kind == "prompt" else _read_and_rule(store, now, event, host, settings)
    store.put(tables.METER, event.session, now)
    return allowance


def note_block(store: Store, session: str) -> None:
    """What is spent from here to the next Stop goes on a repair."""
    if known := store.get(tables.METER, session):
        known.repairing = True
        store.put(tables.METER, session, known)


def _read_and_rule(store: Store, now: Meter, event: Event, host: Host, settings: Settings) -> Allowance:
    deadline = clock.Deadline(max(1, settings.budget * _READING))
    at_rest = event.kind in ("stop", "session-end")
    if host.usage:
        meter.discover(now, host.usage)
    trouble = meter.read_on(now, host.usage, deadline, at_rest=at_rest)
    # The reply to any other event may reach nobody, and each notice is given only once.
    heard = event.kind in ("before-tool", "stop") or event.reaches_agent
    allowance = limits.rule(now, event, settings, trouble) if heard else Allowance()
    now.told += allowance.told
    if allowance.denials:
        now.denials[event.subagent] = allowance.denials
    allowance.ended = allowance.decision == "halt" and host.halts_at_tool and not event.subagent
    if at_rest or allowance.ended:
        for earlier in now.earlier:
            meter.read_on(earlier, host.usage, deadline, at_rest=True)
            _record(store, earlier)
        _record(store, now)
        now.earlier, now.repairing = [], False
    return allowance


def _record(store: Store, of: Meter) -> None:
    entry = Spent(session=of.session, began=of.began, shares=of.shares, calls=of.calls, stopped=bool(of.denials))
    if (of.shares or of.calls) and of.recorded != (digest := codec.digest(entry)):
        store.record(entry)
        of.recorded = digest
