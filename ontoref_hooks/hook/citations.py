"""What prompts, summaries and closing messages have in common: they may cite an order that is stale."""

from __future__ import annotations

from ..terms import names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..notices import Notice
    from .visit import Visit


def stale(visit: Visit, text: str, where: str) -> list[Notice]:
    if not text or not names.may_be_cited(visit.store, text):
        return []
    from ..advice import stale

    return stale.in_text(visit.planner(), text, where, visit.deadline())
