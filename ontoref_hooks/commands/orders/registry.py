"""The orders' files: drafted, signed, and looked up."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence

from ...base import clock, files
from ...base.errors import Problem
from ...repo.worktree import TERMS
from ...terms import documents, fields, lineage, signatures
from ...terms.compiler import FOLDERS, place
from ...terms.model import Kind, Order
from ...workspace import Workspace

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
        raise Problem(f"the id {error}", "Choose one such as checkout-v2.") from None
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
    write(space, f"{order.path}.sig", signatures.sign(documents.read(space.worktree.path(order.path)), key))
    space.reload()
    return space.order(kind, id)


def write(space: Workspace, path: str, data: bytes) -> None:
    """For a file whose name comes from an id. It lands at that name, and never where a link there leads."""
    if os.path.islink(space.worktree.path(path)):
        raise Problem(f"{path} is a symlink, so it was not written", "Remove the link.")
    files.write(space.worktree.path(path), data)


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


def unlisted_levels(space: Workspace) -> list[str]:
    """The sub-folders that hold SOWs or directives which nothing reads."""
    marks = [f"/{TERMS}/{folder}/" for folder in FOLDERS.values()]
    holders = {path.partition(mark)[0] for path in space.git.paths() for mark in marks if mark in path}
    unlisted = holders.difference(space.terms.settings.levels)
    return sorted(folder for folder in unlisted if not os.path.lexists(space.worktree.path(f"{folder}/.git")))
