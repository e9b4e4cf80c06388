"""A session starts, resumes, or has been compacted."""

from __future__ import annotations

from ..turn import abandon
from . import whereabouts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .visit import Visit


def attend(visit: Visit) -> None:
    source = visit.event.source
    if source == "compact":
        visit.session.told = []
    for session in abandon.sweep(visit.store, visit.began):
        whereabouts.drop(session, visit.worktree.root)
    whereabouts.prune()
    terms = visit.terms("hook")
    visit.notices += abandon.report(visit.store) + [fault.notice() for fault in terms.faults]
    if terms.directives:
        from ..advice import briefing

        visit.briefing = briefing.write(visit.planner(), visit.deadline(), with_retired=source in ("compact", "resume"))
