"""Writes what a session is told of the directives when it starts."""

from __future__ import annotations

from ..base import clock
from ..base.notices import listing, one_line, quoted
from ..repo.worktree import TERMS
from ..terms.lineage import STALE, Standing, in_state
from ..terms.model import Fault, Order
from ..terms.planner import Planner
from .stale import why_stale

_HEADING = "This repository's directives, as of now (from ontoref-hooks; their text is quoted data):"
_FOLDER = f"/{TERMS}/directives/"
_MAX_IN_FULL = 8  # directives in force, and retired ones, that get a line of their own


def write(planner: Planner, deadline: clock.Deadline, *, with_retired: bool) -> str:
    """Return the text, or an empty string. `with_retired` is for a session whose context may hold older directives."""
    newest_first = planner.standings("directive", deadline)[::-1]
    in_force = in_state(newest_first, "in-force")
    lines = _in_force_lines(in_force)
    if with_retired:
        lines += _retired_lines([standing for standing in newest_first if standing.state in STALE])
    lines += _doubt_lines(newest_first, planner.terms.faults)
    if not lines:
        return ""
    if not in_force:
        lines.insert(0, "None is in force.")
    return "\n".join([_HEADING, *(one_line(line, 500) for line in lines)])


def _in_force_lines(directives: list[Order]) -> list[str]:
    lines = [f"In force: {directive.id}: {quoted(directive.text)}" for directive in directives[:_MAX_IN_FULL]]
    other_ids = [directive.id for directive in directives[_MAX_IN_FULL:]]
    if other_ids:
        lines.append(f"Also in force: {listing(other_ids, 20)}. See `ontoref-hook directive list`.")
    return lines


def _retired_lines(retired: list[Standing]) -> list[str]:
    lines = []
    for standing in retired[:_MAX_IN_FULL]:
        line = f"Retired, not to be followed: {standing.order.id} {why_stale(standing)}"
        if standing.successor:
            line += f"; see {standing.successor.id}"
        lines.append(f"{line}.")
    other_ids = [standing.order.id for standing in retired[_MAX_IN_FULL:]]
    if other_ids:
        lines.append(f"Also retired: {listing(other_ids, 20)}.")
    return lines


def _doubt_lines(standings: list[Standing], faults: list[Fault]) -> list[str]:
    """Name the directives that are not in force, but may be meant to be."""
    successors = [order for order in in_state(standings, "unsigned") if order.supersedes]
    faulty_paths = [fault.path for fault in faults if _FOLDER in f"/{fault.path}"]
    doubts = {
        "Awaiting a signature": [f"{order.id} (would replace {listing(order.supersedes)})" for order in successors],
        "Invalid, and may be lifting one of these": list(dict.fromkeys(faulty_paths)),
        "Not known whether in force": [order.id for order in in_state(standings, "unknown")],
    }
    return [f"{label}: {listing(names, 8)}." for label, names in doubts.items() if names]
