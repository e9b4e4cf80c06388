"""A prompt. Only a person's renews an open turn: a task's notification, or our own reason sent back, does not."""

from __future__ import annotations

from .. import clock
from . import citations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .visit import Visit


def attend(visit: Visit) -> None:
    event, session = visit.event, visit.session
    if not event.from_person or (session.blocked_with and session.blocked_with in event.text):
        return
    if visit.turn:
        visit.turn.state.renew()
    # Compiling here, when the terms have changed, keeps that work off the budget of the turn to come.
    turn_time = visit.terms().settings.turn_time
    session.report_by = turn_time and clock.now() + turn_time
    visit.notices += citations.stale(visit, event.text, "The prompt")
