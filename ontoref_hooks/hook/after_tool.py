"""A tool has returned, so what changes from now on is not its doing."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .visit import Visit


def attend(visit: Visit) -> None:
    turn = visit.turn
    if turn is None:
        return
    for path in visit.event.paths:
        turn.state.edit_returned(visit.worktree.relative(path) or "", turn.now())
    if call := turn.state.calls.get(visit.event.call):
        from ..turn import acts

        acts.after_command(turn, call)
