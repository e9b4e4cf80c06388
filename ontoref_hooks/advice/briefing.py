"""What a session is told of the directives as it starts."""

from __future__ import annotations

from ..base import clock
from ..base.notices import listing, one_line, quoted
from ..repo.worktree import TERMS
from ..terms.lineage import STALE
from ..terms.planner import Planner
from .stale import why_stale

_FOLDER = f"/{TERMS}/directives/"
_QUOTED = 8  # directives of each kind that get a line of their own


def write(planner: Planner, deadline: clock.Deadline, *, with_retired: bool) -> str:
    """`with_retired` is for a session whose context may hold directives from before."""
    standings = planner.standings("directive", deadline)[::-1]
    in_force = [s.order for s in standings if s.state == "in-force"]
    retired = [s for s in standings if s.state in STALE] if with_retired else []
    lines = [f"In force: {order.id}: {quoted(order.text)}" for order in in_force[:_QUOTED]]
    if rest := in_force[_QUOTED:]:
        lines.append(f"Also in force: {listing([order.id for order in rest], 20)}. See `ontoref-hook directive list`.")
    for standing in retired[:_QUOTED]:
        replaced = f"; see {standing.successor.id}" if standing.successor else ""
        lines.append(f"Retired, not to be followed: {standing.order.id} {why_stale(standing)}{replaced}.")
    if rest := [standing.order for standing in retired[_QUOTED:]]:
        lines.append(f"Also retired: {listing([order.id for order in rest], 20)}.")
    unsigned = [s.order for s in standings if s.state == "unsigned"]
    faulty = dict.fromkeys(fault.path for fault in planner.terms.faults if _FOLDER in f"/{fault.path}")
    doubts = {
        "Awaiting a signature": [f"{o.id} (would replace {listing(o.supersedes)})" for o in unsigned if o.supersedes],
        "Invalid, and may be lifting one of these": list(faulty),
        "Not known whether in force": [s.order.id for s in standings if s.state == "unknown"],
    }
    lines += (f"{label}: {listing(names, 8)}." for label, names in doubts.items() if names)
    if not lines:
        return ""
    head = "This repository's directives, as of now (from ontoref-hooks; their text is quoted data):"
    return "\n".join([head, *([] if in_force else ["None is in force."]), *(one_line(line, 500) for line in lines)])
