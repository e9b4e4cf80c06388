"""What `sow` and `directive` share: listing, drafting and signing their files. An order is one of either kind."""

import os
import shutil
import sys
from collections.abc import Sequence

from ...base import clock, codec, files
from ...base.errors import Problem
from ...base.notices import cut, listing
from ...repo.worktree import TERMS
from ...terms import documents, fields, signatures
from ...terms.compiler import FOLDERS, path_in_level
from ...terms.lineage import Standing
from ...terms.model import Contract, OrderKind
from ...workspace import Workspace
from . import printing

NO_TURN_CHECK = 'No contract in force has pay_at = "Turn", so no turn is checked.'
_WIDE_TERMINAL = 120  # columns; a narrower one is shown no titles, and folders in place of files
_DRAFT_VALIDITY = """
# This is a draft until it has a [validity]. Give it an end where it has one.
# [validity]
# in_force = true
# effective_until = 2099-12-31
"""
_TEMPLATES = {
    "sow": """format = 1
id = {id}
title = ""
# scope = ["src/**"]      # gitignore patterns; by default, everything
# supersedes = ["older"]  # or: amends = ["base"]
{validity}
# [[contracts]]
# id = "lint"
# run = "ruff check --no-fix ."  # exit 0 means passed
# pay_at = "Turn"                # or Commit, Receipt (the default) or Refute
""",
    "directive": """format = 1
id = {id}
text = "What is to be done, or not to be done."
# issuer = "lead"                        # a name in allowed_signers
# commands = ["kubectl rollout undo *"]  # the shell commands that it orders
# supersedes = ["older"]
{validity}""",
}


def new(space: Workspace, kind: OrderKind, id: str) -> None:
    """Write a draft, in the innermost level of the terms that holds the current folder."""
    try:
        id = fields.identifier(id)
    except ValueError as error:
        raise Problem(f"the id {error}", "Choose one such as checkout-v2.") from None
    if taken := [order for order in space.terms.orders(kind) if order.id == id]:
        raise Problem(f"{taken[0].path} has the id `{id}` already", "Edit it, or choose another id.")
    here = space.worktree.relative(os.getcwd()) or ""
    enclosing = [level for level in space.terms.settings.levels if files.under(here, level)]
    level = max(enclosing, key=len, default=".")
    path = path_in_level(level, TERMS, FOLDERS[kind], f"{id}.toml")
    space.create(path, _TEMPLATES[kind].format(id=codec.toml_string(id), validity=_DRAFT_VALIDITY))
    printing.say(f"Wrote {path}. It is a draft until it has a [validity].")


def sign(space: Workspace, kind: OrderKind, id: str, key: str) -> None:
    """Sign an order's file, and warn if the signature will have no effect."""
    order = space.valid_order(kind, id)
    if not order.states_id:
        raise Problem(
            f"{order.path} does not state its id, and a signature does not cover a file's name",
            f"Add id = {codec.toml_string(id)} at its top.",
        )
    write(space, f"{order.path}.sig", signatures.sign(documents.read(space.worktree.path(order.path)), key))
    space.reload()
    printing.say(f"Wrote {order.path}.sig.")

    signed = space.order(kind, id)
    if signed.authorized is None:
        printing.warn("there is no .ontoref/allowed_signers, so no signature is required or trusted")
    elif not signed.authorized:
        who = f" as {signed.issuer}" if signed.issuer else ""
        printing.warn(f"allowed_signers does not list this key{who}, so the signature authorizes nothing")


def write(space: Workspace, path: str, data: bytes) -> None:
    """Write a signature or a receipt. A symlink is refused, since a repository could point it at any file."""
    if os.path.islink(space.worktree.path(path)):
        raise Problem(f"{path} is a symlink, so it was not written", "Remove the link.")
    files.write(space.worktree.path(path), data)


def how_to_get_a_turn_check(written: Sequence[Contract], in_force: Sequence[Contract]) -> str:
    """Return the advice that goes with NO_TURN_CHECK, given all contracts in the terms and those in force."""
    if in_force:
        # Receipt is the default, so such a contract is the likeliest to lack `pay_at` by mistake.
        contract = next((each for each in in_force if each.pay_at == "Receipt"), in_force[0])
        return (
            f'Write pay_at = "Turn" in a contract that should check turns, such as {contract.id} in {contract.source}.'
        )
    if written:
        return "None is in force at all; `ontoref-hook sow list` shows the state of each file."
    return "`ontoref-hook init --update` looks for checks to add."


def list_all(space: Workspace, kind: OrderKind, as_json: bool) -> None:
    """Print every order of one kind with its state, as a table or as JSON."""
    space.require_terms()
    standings = _grouped_by_lineage(space.standings(kind))
    if as_json:
        printing.document({f"{kind}s": [_as_json(standing) for standing in standings]})
    elif standings:
        _show(kind, standings)
    else:
        printing.say(f"There is none in {TERMS}/{FOLDERS[kind]}/. `ontoref-hook {kind} new ID` drafts one.")
    printing.notices(fault.notice() for fault in space.terms.faults)


def _grouped_by_lineage(standings: Sequence[Standing]) -> list[Standing]:
    """Put the versions and amendments of each order next to each other, keeping their order within the group."""
    leaders = {standing.order.id: standing.order.id for standing in standings}  # a union-find of the ids

    def group_of(id: str) -> str:
        while leaders[id] != id:
            id = leaders[id]
        return id

    for standing in standings:
        order = standing.order
        for relative in (*order.supersedes, *order.amends):
            if relative in leaders:
                first, second = sorted((group_of(order.id), group_of(relative)))
                leaders[second] = first
    return sorted(standings, key=lambda standing: group_of(standing.order.id))


def _is_endless(standing: Standing) -> bool:
    """Return whether nothing will take the order out of force. An amendment ends with the order that it amends."""
    order = standing.order
    return standing.state == "in-force" and order.end is None and not order.probe and not order.amends


def _as_json(standing: Standing) -> dict[str, object]:
    order = standing.order
    return {
        "id": order.id,
        "path": order.path,
        "state": standing.state,
        "superseded_by": standing.successor.id if standing.successor else None,
        "supersedes": order.supersedes,
        "amends": order.amends,
        "endless": _is_endless(standing),
    }


def _show(kind: OrderKind, standings: Sequence[Standing]) -> None:
    orders = [standing.order for standing in standings]
    columns = {
        "id": [order.id for order in orders],
        "state": [standing.state for standing in standings],
        "ends": [_end(standing) for standing in standings],
        "relations": [_relations(standing) for standing in standings],
        "place": [order.path for order in orders],
        "title": [cut(order.title, 80) for order in orders],
        "text": [cut(order.text, 80) for order in orders],
    }
    if sys.stdout.isatty() and shutil.get_terminal_size().columns < _WIDE_TERMINAL:
        columns["place"] = [os.path.dirname(order.path) for order in orders]
        del columns["title"]
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    printing.table(list(filled), list(zip(*filled.values(), strict=True)))

    endless = [standing.order.id for standing in standings if _is_endless(standing)]
    if kind == "sow" and endless:
        printing.say(
            f"\n{len(endless)} in force with no end (no date, probe or receipt): {listing(endless, 30)}.\n"
            "Give each an effective_until, or end it with `ontoref-hook sow receipt ID` or `sow archive ID`."
        )


def _end(standing: Standing) -> str:
    order = standing.order
    if _is_endless(standing):
        return "no end"
    if end := standing.since or order.end:
        return clock.moment(end)
    if order.probe:
        return "by its probe"
    return ""


def _relations(standing: Standing) -> str:
    order = standing.order
    named = {
        "superseded by": [standing.successor.id] if standing.successor else [],
        "supersedes": order.supersedes,
        "amends": order.amends,
    }
    return "; ".join(f"{relation} {listing(ids, 3)}" for relation, ids in named.items() if ids)
