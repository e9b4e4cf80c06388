"""What the commands for SOWs and for directives have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import clock
from ..admin import registry
from ..admin.workspace import Workspace
from ..notices import cut, listing
from ..terms.lineage import Standing
from . import printing

if TYPE_CHECKING:
    from ..terms.model import Kind


def list_all(space: Workspace, kind: Kind, as_json: bool) -> None:
    space.require_terms()
    standings = registry.by_lineage(space.standings(kind))
    if as_json:
        printing.document({f"{kind}s": [_entry(standing) for standing in standings]})
    elif standings:
        _show(kind, standings)
    else:
        printing.say(f"There is none. `ontoref-hook {kind} new ID` drafts one.")
    paths = {standing.order.path for standing in standings}
    printing.notices(fault.notice() for fault in space.terms.faults if fault.path in paths)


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
    rows = [
        (s.order.id, s.state, _end(s), _relations(s), s.order.path, cut(s.order.title or s.order.text, 80))
        for s in standings
    ]
    printing.table(("id", "state", "ends", "relations", "place", "title" if kind == "sow" else "text"), rows)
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
