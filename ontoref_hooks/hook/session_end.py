"""A session ends, perhaps in the middle of a turn."""

from __future__ import annotations

from ..turn import abandon

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .visit import Visit


def attend(visit: Visit) -> None:
    if visit.turn:
        abandon.abandon(visit.turn)
