"""Every event's first business: what the turn has spent, and whether it may go on."""

from typing import Literal

from msgspec import Struct

from .. import hosts
from ..base import clock, codec
from ..base.notices import Notice
from ..hosts import wiring
from ..hosts.base import Host
from ..hosts.events import Event
from ..spend import limits, meter
from ..state import shelves
from ..state.spend import Meter, Spent
from ..state.store import Store
from ..terms.model import Settings

_READING = 0.05  # of the budget, for one event; what is left unread waits for the next


class Outcome(Struct, kw_only=True):
    notices: list[Notice] = []
    decision: Literal["allow", "deny", "halt"] = "allow"  # on a tool call
    reason: str = ""
    denying: bool = False  # tool calls are being denied, so a break could not be repaired
    ended: bool = False  # the host ends the turn here, and sends no Stop


def attend(store: Store, event: Event, settings: Settings) -> Outcome:
    if not (settings.spend.limited or event.kind in ("prompt", "stop")):
        return Outcome()
    host = hosts.named(event.host)
    if event.kind == "session-start":
        problem = wiring.unmetered(host, store.worktree)
        return Outcome(notices=[Notice(code="unmetered", subject="the hooks", text=str(problem))] if problem else [])
    known = store.get(shelves.METER, event.session)
    if known is None and event.kind in ("compacted", "session-end"):
        return Outcome()
    now = meter.follow(known, event, host.usage, store.worktree.name, clock.now())
    outcome = Outcome() if event.kind == "prompt" else _read_and_rule(store, now, event, host, settings)
    store.put(shelves.METER, event.session, now)
    return outcome


def note_block(store: Store, session: str) -> None:
    """What is spent from here to the next Stop goes on a repair."""
    if known := store.get(shelves.METER, session):
        known.repairing = True
        store.put(shelves.METER, session, known)


def _read_and_rule(store: Store, now: Meter, event: Event, host: Host, settings: Settings) -> Outcome:
    deadline = clock.Deadline(max(1, settings.budget * _READING))
    at_rest = event.kind in ("stop", "session-end")
    if host.usage:
        meter.discover(now, host.usage)
    trouble = meter.read_on(now, host.usage, deadline, at_rest=at_rest)
    # The reply to any other event may reach nobody, and each notice is given only once.
    heard = event.kind in ("before-tool", "stop") or event.reaches_agent
    allowance = limits.rule(now, event, settings, trouble) if heard else limits.Allowance()
    now.told += allowance.told
    if allowance.denials:
        now.denials[event.subagent] = allowance.denials
    ended = allowance.decision == "halt" and host.halts_at_tool and not event.subagent
    if at_rest or ended:
        for earlier in now.earlier:
            meter.read_on(earlier, host.usage, deadline, at_rest=True)
            _record(store, earlier)
        _record(store, now)
        now.earlier, now.repairing = [], False
    return Outcome(
        notices=allowance.notices,
        decision=allowance.decision,
        reason=allowance.reason,
        denying=allowance.denying,
        ended=ended,
    )


def _record(store: Store, of: Meter) -> None:
    entry = Spent(session=of.session, began=of.began, shares=of.shares, calls=of.calls, stopped=bool(of.denials))
    if (of.shares or of.calls) and of.recorded != (digest := codec.digest(entry)):
        store.record(entry)
        of.recorded = digest
