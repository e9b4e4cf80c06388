"""The agent wants to end its turn."""

from __future__ import annotations

from .. import clock, hosts, notices
from . import citations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .visit import Visit


def attend(visit: Visit) -> None:
    event, session = visit.event, visit.session
    if event.subagents_running:
        return
    if event.sent < session.blocked_at <= clock.ticks():  # a duplicate of the Stop that has just blocked
        visit.turn = None
        return
    visit.notices += (n.replace(to="user") for n in citations.stale(visit, event.text, "The closing message"))
    if visit.turn:
        from ..turn.settle import settle

        settlement = settle(visit.turn, hosts.SETTINGS_FILES)
        visit.notices += settlement.notices
        visit.if_unrecorded = settlement.unrecorded
        if settlement.stops:
            visit.notices += settlement.stops
            visit.decide("halt", notices.render(settlement.stops))
        elif settlement.reason:
            visit.decide("block", settlement.reason)
            session.blocked_at, session.blocked_with = clock.ticks(), settlement.reason.partition("\n")[0]
            return
    if session.report_by is not None or session.blocked_with:
        session.report_by, session.blocked_with = None, ""
