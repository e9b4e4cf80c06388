"""What the commands for SOWs and for directives have in common."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Sequence

from ..base import clock
from ..base.notices import cut, listing
from ..commands import printing
from ..commands.orders import registry
from ..terms.lineage import Standing
from ..terms.model import Kind
from ..workspace import Workspace

_ROOMY = 120  # columns of a terminal that has room for titles and files' names


def list_all(space: Workspace, kind: Kind, as_json: bool) -> None:
    space.require_terms()
    standings = registry.by_lineage(space.standings(kind))
    if as_json:
        printing.document({f"{kind}s": [_entry(standing) for standing in standings]})
    elif standings:
        _show(kind, standings)
    else:
        printing.say(f"There is none. `ontoref-hook {kind} new ID` drafts one.")
    printing.notices(fault.notice() for fault in space.terms.faults)


def _entry(standing: Standing) -> dict[str, object]:
    order = standing.order
    return {
        "id": order.id,
        "path": order.path,
        "state": standing.state,
        "superseded_by": standing.successor and standing.successor.id,
        "supersedes": order.supersedes,
        "amends": order.amends,
        "endless": registry.is_endless(standing),
    }


def _show(kind: Kind, standings: Sequence[Standing]) -> None:
    cramped = sys.stdout.isatty() and shutil.get_terminal_size().columns < _ROOMY
    orders = [standing.order for standing in standings]
    columns = {
        "id": [order.id for order in orders],
        "state": [standing.state for standing in standings],
        "ends": [_end(standing) for standing in standings],
        "relations": [_relations(standing) for standing in standings],
        "place": [os.path.dirname(order.path) if cramped else order.path for order in orders],
        "title": [] if cramped else [cut(order.title, 80) for order in orders],
        "text": [cut(order.text, 80) for order in orders],
    }
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    printing.table(list(filled), list(zip(*filled.values(), strict=True)))
    if kind == "sow" and (endless := [s.order.id for s in standings if registry.is_endless(s)]):
        printing.say(
            f"\n{len(endless)} in force with no end (no date, probe or receipt): {listing(endless, 30)}.\n"
            "Give each an effective_until, or end it with `ontoref-hook sow receipt ID` or `sow archive ID`."
        )


def _end(standing: Standing) -> str:
    order = standing.order
    if registry.is_endless(standing):
        return "no end"
    at = standing.since or order.end
    return clock.moment(at) if at else "by its probe" if order.probe else ""


def _relations(standing: Standing) -> str:
    order = standing.order
    named = {
        "superseded by": [standing.successor.id] if standing.successor else [],
        "supersedes": order.supersedes,
        "amends": order.amends,
    }
    return "; ".join(f"{relation} {listing(ids, 3)}" for relation, ids in named.items() if ids)


def new(space: Workspace, kind: Kind, id: str) -> None:
    printing.say(f"Wrote {registry.new(space, kind, id)}. It is a draft until it has a [validity].")


def sign(space: Workspace, kind: Kind, id: str, key: str) -> None:
    order = registry.sign(space, kind, id, key)
    printing.say(f"Wrote {order.path}.sig.")
    if order.authorized is None:
        printing.warn("there is no .ontoref/allowed_signers, so no signature is required or trusted")
    elif not order.authorized:
        who = f" as {order.issuer}" if order.issuer else ""
        printing.warn(f"allowed_signers does not list this key{who}, so the signature authorizes nothing")
