"""The life of an order's file: drafted, signed, closed by a receipt, archived."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from .. import clock, files
from ..errors import Problem
from ..terms import documents, fields, lineage, signatures
from ..terms.compiler import FOLDERS, place, receipt_path
from ..terms.model import Order
from ..worktree import TERMS
from . import paying
from .selection import Selection

if TYPE_CHECKING:
    from ..terms.model import Kind
    from .workspace import Workspace

FACTS = ("exists", "authentic", "recovered", "authorized", "in_force")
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
# run = "ruff check --no-fix ."  # exit 0 is green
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


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def create(space: Workspace, path: str, text: str) -> None:
    file = space.worktree.path(path)
    if os.path.lexists(file):
        raise Problem(f"{path} exists already", "Edit it, or choose another id.")
    files.write(file, text.encode())
    space.reload()


def new(space: Workspace, kind: Kind, id: str) -> str:
    """In the level that holds the current folder."""
    try:
        id = fields.identifier(id)
    except ValueError as error:
        raise Problem(f"the id {error}") from None
    if taken := [order for order in space.terms.orders(kind) if order.id == id]:
        raise Problem(f"{taken[0].path} has the id `{id}` already", "Edit it, or choose another id.")
    here = space.worktree.relative(os.getcwd()) or ""
    level = max((level for level in space.terms.settings.levels if files.under(here, level)), key=len, default=".")
    path = place(level, TERMS, FOLDERS[kind], f"{id}.toml")
    create(space, path, _TEMPLATES[kind].format(id=toml_string(id), validity=_DRAFT_VALIDITY))
    return path


def sign(space: Workspace, kind: Kind, id: str, key: str) -> Order:
    """Return the order as it stands afterwards."""
    order = space.valid_order(kind, id)
    if not order.states_id:
        raise Problem(
            f"{order.path} does not state its id, and a signature does not cover a file's name",
            f"Add id = {toml_string(id)} at its top.",
        )
    file = space.worktree.path(order.path)
    files.write(f"{file}.sig", signatures.sign(documents.read(file), key))
    space.reload()
    return space.order(kind, id)


def receipt(space: Workspace, id: str, key: str | None, progress: paying.Progress) -> tuple[paying.Payment, str | None]:
    """Pay all of a SOW's contracts but those at Refute. If all are green, write the receipt and return its path."""
    sow = space.valid_order("sow", id)
    standing = next(s for s in lineage.standings(space.terms.sows, clock.now(), {}) if s.order is sow)
    if standing.state in ("superseded", "closed", "archived"):
        raise Problem(f"{id} is {standing.state}, so there is nothing to close")
    if sow.authorized is not None and key is None:
        raise Problem("signatures are required here, so an unsigned receipt would close nothing", "Pass --key.")
    selection = Selection(space, ["Turn", "Commit", "Receipt"], sow=id)
    payment = paying.pay(selection, progress)
    torn = any(order.invalid and id in order.amends for order in space.terms.sows)
    if not payment.all_green or payment.skipped or torn or clock.interrupted():
        return payment, None
    head = selection.snapshot.head
    uncommitted = [path for path in space.snapshot(head).changes if f"/{TERMS}/" not in f"/{path}"]
    document = {
        "format": fields.FORMAT,
        "sow": id,
        "sha256": sow.sha256,
        "commit": head or None,
        "uncommitted_paths": len(uncommitted),
        "time": clock.iso(clock.now()),
        "results": payment.rows(),
    }
    data, file = (json.dumps(document, indent=2) + "\n").encode(), space.worktree.path(receipt_path(sow))
    if key is None:
        files.remove(f"{file}.sig")
    else:
        files.write(f"{file}.sig", signatures.sign(data, key))
    files.write(file, data)
    space.reload()
    return payment, receipt_path(sow)


def by_lineage(standings: Sequence[lineage.Standing]) -> list[lineage.Standing]:
    """With the versions and amendments of one order together, oldest first. `standings` come sorted by rank."""
    first = {standing.order.id: standing.order.id for standing in standings}

    def head(id: str) -> str:
        while first[id] != id:
            id = first[id]
        return id

    for order in (standing.order for standing in standings):
        for relative in (id for id in (*order.supersedes, *order.amends) if id in first):
            earlier, later = sorted((head(order.id), head(relative)))
            first[later] = earlier
    return sorted(standings, key=lambda standing: head(standing.order.id))


def is_endless(standing: lineage.Standing) -> bool:
    """An amendment ends with what it amends."""
    order = standing.order
    return standing.state == "in-force" and order.end is None and not order.probe and not order.amends


def facts(space: Workspace, id: str, as_of: float | None, channel: str | None) -> dict[str, object]:
    """What is known of a directive. No fact is inferred from another."""
    standings = space.planner(now=as_of).standings("directive", clock.Deadline(), lambda order: order.id == id)
    found = next((standing for standing in standings if standing.order.id == id), None)
    state = found and found.state
    return {
        "id": id,
        "exists": found is not None,
        "authentic": found and found.order.authentic,
        "recovered": True if channel else None,
        "authorized": found and found.order.authorized,
        "in_force": None if state == "unknown" else state == "in-force",
        "state": state,
        "superseded_by": found and found.successor and found.successor.id,
    }


def named(space: Workspace, ids: Sequence[str]) -> list[lineage.Standing]:
    paths = {space.order("sow", id).path for id in ids}
    standings = space.planner().standings("sow", clock.Deadline(), lambda sow: sow.path in paths)
    return [standing for standing in standings if standing.order.path in paths]


def stale(space: Workspace) -> list[lineage.Standing]:
    return [s for s in space.standings("sow") if s.state in (*lineage.STALE, "inert") and not s.order.archived]


def archive(space: Workspace, orders: Sequence[Order]) -> list[str]:
    """Move the files and return their new paths. If one of them cannot be moved, none is."""
    moves = [(order.path, _archive_path(space, order)) for order in orders]
    for source, target in ((space.worktree.path(old), space.worktree.path(new)) for old, new in moves):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        # The signature is in both places while the file moves, so an interruption leaves the order signed.
        if os.path.exists(f"{source}.sig"):
            files.write(f"{target}.sig", documents.read(f"{source}.sig"))
        os.rename(source, target)
        files.remove(f"{source}.sig")
    space.reload()
    return [target for _, target in moves]


def _archive_path(space: Workspace, order: Order) -> str:
    folder = place(order.level, TERMS, FOLDERS[order.kind])
    path = f"{folder}/archive{order.path.removeprefix(folder)}"
    source, target = space.worktree.path(order.path), space.worktree.path(path)
    if order.archived:
        raise Problem(f"{order.id} is archived already, at {order.path}")
    if os.path.islink(source):
        raise Problem(f"{order.path} is a symlink, which a move could break", f"Move it to {path} yourself.")
    left_over = (
        os.path.isfile(f"{source}.sig")
        and os.path.isfile(f"{target}.sig")
        and documents.read(f"{source}.sig") == documents.read(f"{target}.sig")
    )
    if os.path.lexists(target) or (os.path.lexists(f"{target}.sig") and not left_over):
        raise Problem(
            f"{path} or its signature exists already, so nothing was moved", f"Rename {order.path}, with its .sig."
        )
    return path
