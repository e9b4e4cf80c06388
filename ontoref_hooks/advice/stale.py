"""[stale-directive]: a text or a command that leans on an order which is no longer in force."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from .. import shell
from ..base import clock, codec
from ..base.notices import Notice, listing, quoted
from ..shell import Script
from ..terms.lineage import STALE, Standing
from ..terms.model import Order
from ..terms.planner import Planner
from .citing import cites

_IN_FULL = 5  # notices for one text or command; the other orders are only named
_DRAFTS = ("invalid", "inert", "unsigned", "pending")


def in_text(planner: Planner, text: str, where: str, deadline: clock.Deadline) -> list[Notice]:
    """`where` names the text: "The prompt"."""
    lowered = text.lower()
    cited = {order.path for order in _orders(planner) if cites(lowered, order)}
    if not cited:
        return []
    standings = _standings(planner, cited, deadline)
    among = [standing for standing in standings if standing.order.path in cited]
    stale = [s for s in among if s.state in STALE and not any(_replaces(other, s) for other in among)]
    return _notices(standings, stale[::-1], f"{where} cites", where)


def in_command(planner: Planner, script: Script, command: str, deadline: clock.Deadline) -> list[Notice]:
    """Each part of a command line answers for itself, so an act that is in order does not cover one that is not."""
    governing = {order.path for order in _orders(planner) if _governs(order, script)}
    if not governing:
        return []
    planner.forget_readings(order for order in planner.terms.directives if order.path in governing)
    standings = _standings(planner, governing, deadline)
    among = [standing for standing in standings if standing.order.path in governing]
    live = [standing.order for standing in among if standing.state in ("in-force", "unknown")]
    newest: dict[str, Standing] = {}  # of each order's versions
    for standing in (standing for standing in among if standing.state in STALE):
        parts = shell.parts_matching(script, standing.order.commands)
        if not all(any(_governs(order, part) for order in live) for part in parts):
            newest[(standing.successor or standing.order).path] = standing
    lead = f"The command {quoted(command, 120)} is governed only by"
    return _notices(standings, list(newest.values())[::-1], lead, codec.digest(command))


def why_stale(standing: Standing) -> str:
    verbs = {
        "superseded": "was superseded",
        "expired": "expired",
        "closed": "was closed by a receipt",
        "archived": "has been archived",
        "not-in-force": "is not in force",
    }
    return verbs[standing.state] + (f" at {clock.moment(standing.since)}" if standing.since is not None else "")


def _orders(planner: Planner) -> list[Order]:
    return [*planner.terms.sows, *planner.terms.directives]


def _standings(planner: Planner, paths: Collection[str], deadline: clock.Deadline) -> list[Standing]:
    """Of all orders, though only those at `paths` are probed."""

    def concerned(order: Order) -> bool:
        return order.path in paths

    return planner.standings("sow", deadline, concerned) + planner.standings("directive", deadline, concerned)


def _governs(order: Order, script: Script) -> bool:
    return any(shell.matches(script, pattern) for pattern in order.commands)


def _replaces(new: Standing, old: Standing) -> bool:
    direct = new.order.kind == old.order.kind and old.order.id in new.order.supersedes and new.state not in _DRAFTS
    return direct or new.order is old.successor


def _notices(standings: Sequence[Standing], stale: Sequence[Standing], lead: str, source: str) -> list[Notice]:
    """`source` tells one occasion from another, of which each is warned of once."""
    said = [(s.order.id, f"{lead} {_explained(s, standings)}") for s in stale[:_IN_FULL]]
    if rest := [standing.order.id for standing in stale[_IN_FULL:]]:
        said.append((rest[0], f"{lead} other orders that are no longer in force: {listing(rest, 20)}."))
    return [
        Notice(code="stale-directive", subject=id, text=text, to="both", about=codec.digest(source, text))
        for id, text in said
    ]


def _explained(standing: Standing, standings: Sequence[Standing]) -> str:
    order, successor = standing.order, standing.successor
    text = f"{'SOW' if order.kind == 'sow' else 'directive'} {order.id}, which {why_stale(standing)}."
    if successor:
        state = next(s.state for s in standings if s.order is successor)
        words = successor.text or successor.title
        text += f" {successor.id}{f' (itself {state})' if state in STALE else ''} replaces it"
        text += f": {quoted(words)}" if words else "."
    elif order.text:
        text += f" Nothing replaces it. It said: {quoted(order.text)}"
    return f"{text} Do not act on {order.id} unless a person confirms it."
