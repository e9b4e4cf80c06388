"""How little of the tree a Stop has to read before its runs.

The tree is read whole after them, for what they changed. Where the turn's edits fall under contracts with folders of
their own, reading only those beforehand nearly halves what a large repository costs.
"""

from __future__ import annotations

import os

from ..terms.scope import Paths

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection

    from ..terms.model import Contract
    from .turn import Turn

_MOST = 100  # places; git compares each path with each


def suspects(turn: Turn) -> set[str] | None:
    """The only paths that can be the turn's own. None if a command has run since the last look, and so any can."""
    state, history = turn.state, turn.history
    if any(call.lasts_past(history.latest.taken) for call in state.calls.values()):
        return None
    return {*state.edits, *filter(history.ever_own, history.changes)}


def places(turn: Turn, paths: Collection[str]) -> list[str]:
    """The files and folders that hold `paths`, and all that is read by what may be due. Empty for the whole tree."""
    if turn.terms.settings.planner or turn.store.get("unplanned"):
        return []
    changed, owed = Paths(paths), turn.store.all("debt")
    due = (c for c in turn.terms.contracts if c.pay_at == "Turn" and (c.name in owed or changed.making_due(c)))
    found = {*paths, *(place for contract in due for place in _read_by(contract))}
    if "" in found or len(found) > _MOST or any(_is_in_submodule(turn, place) for place in found):
        return []
    return sorted(found)


def _read_by(contract: Contract) -> list[str]:
    narrowest = [*contract.scopes[0], *contract.inputs]
    return [*(prefix.removesuffix("/") for include, prefix, _, _ in narrowest if include), *contract.scripts]


def _is_in_submodule(turn: Turn, path: str) -> bool:
    """Asked about such a path, git says nothing."""
    while path := os.path.dirname(path):
        if os.path.lexists(turn.worktree.path(f"{path}/.git")):
            return True
    return False
