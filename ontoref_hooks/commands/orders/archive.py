"""`sow archive`: moving orders out of force by place, with not a byte changed."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Sequence

from ...base import clock, files
from ...base.errors import Problem
from ...repo.worktree import TERMS
from ...terms.compiler import FOLDERS, place
from ...terms.lineage import STALE, Standing
from ...terms.model import Order
from ...workspace import Workspace


def named(space: Workspace, ids: Sequence[str]) -> list[Standing]:
    paths = {space.order("sow", id).path for id in ids}
    standings = space.planner().standings("sow", clock.Deadline(), lambda sow: sow.path in paths)
    return [standing for standing in standings if standing.order.path in paths]


def stale(space: Workspace) -> list[Standing]:
    """An amendment is spared while it is not known whether what it amends is in force."""
    found: list[Standing] = []
    in_doubt: set[str] = set()
    for standing in space.standings("sow"):
        order, state = standing.order, standing.state
        if state == "unknown" or (state == "not-in-force" and in_doubt.intersection(order.amends)):
            in_doubt.add(order.id)
        elif state in (*STALE, "inert") and not order.archived:
            found.append(standing)
    return found


def move(space: Workspace, orders: Sequence[Order]) -> list[str]:
    """Return the files' new paths. If something is in the way of one of them, none is moved."""
    moves = {order.path: _destination(space, order) for order in orders}
    for source, target in (map(space.worktree.path, pair) for pair in moves.items()):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        # The signature is in both places while the file moves, so an interruption leaves the order signed.
        if signed := os.path.isfile(f"{source}.sig"):
            with open(f"{source}.sig", "rb") as signature:
                files.write(f"{target}.sig", signature.read())
        os.rename(source, target)
        if signed:
            files.remove(f"{source}.sig")
    return list(moves.values())


def _destination(space: Workspace, order: Order) -> str:
    folder = place(order.level, TERMS, FOLDERS[order.kind])
    path = f"{folder}/archive{order.path.removeprefix(folder)}"
    source, target = space.worktree.path(order.path), space.worktree.path(path)
    if os.path.islink(source):
        raise Problem(f"{order.path} is a symlink, which a move could break", f"Move it to {path} yourself.")
    if os.path.lexists(target):
        raise Problem(f"{path} exists already, so nothing was moved", f"Rename {order.path}, with its .sig.")
    if os.path.lexists(f"{target}.sig") and not _is_copy(f"{target}.sig", f"{source}.sig"):
        raise Problem(f"{path}.sig exists already, so nothing was moved", "Remove it, if nothing needs it.")
    return path


def _is_copy(file: str, original: str) -> bool:
    """As an interrupted move leaves one."""
    both = os.path.isfile(file) and os.path.isfile(original)
    return both and not os.path.islink(file) and filecmp.cmp(file, original, shallow=False)
