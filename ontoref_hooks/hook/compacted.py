"""The conversation has been replaced by a summary. What is said of that waits for an event that reaches the agent."""

from __future__ import annotations

from . import citations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .visit import Visit


def attend(visit: Visit) -> None:
    visit.session.told = []
    text = visit.event.text
    # The model's notes on the way to its summary are not kept in the conversation.
    summary = text.partition("</analysis>")[2] if text.lstrip().startswith("<analysis>") else text
    visit.notices += citations.stale(visit, summary or text, "The summary")
