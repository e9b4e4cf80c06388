"""`status`: what the worktree's books and ledger say now."""

from __future__ import annotations

from typing import Any

from ..base import clock
from ..state import ledger, shelves
from ..terms import lineage
from ..terms.trust import Trust
from ..turn.outstanding import paused_until
from .workspace import Workspace

_RECENT = 200  # notices; enough for every contract that one summed-up line stands for


def gather(space: Workspace) -> dict[str, Any]:
    store, terms = space.store, space.terms
    if store.in_memory and space.state_problem:  # an empty state would read as an all-clear
        raise space.state_problem
    until, block = paused_until(store), store.get(shelves.LAST_BLOCK)
    standings = lineage.at_best(terms.sows, clock.now())
    live = {contract.name for s in standings if s.state == "in-force" for contract in s.order.contracts}

    def governs(name: str) -> bool:
        return name in live or bool(terms.settings.planner)

    notices: dict[str, dict[str, Any]] = {}
    for entry in reversed(store.entries(ledger.Notice, most=10 * _RECENT)):
        if len(notices) < _RECENT:
            shown = {"time": clock.iso(entry.at), "code": entry.code, "subject": entry.subject, "text": entry.text}
            notices.setdefault(f"{entry.code} {entry.subject}", shown)
    return {
        "trusted": Trust(store).given,
        "paused_until": until and clock.iso(until),
        "red": [
            {"contract": name, "since": clock.iso(red.since), "regression": red.broken_by is not None}
            for name, red in sorted(store.all(shelves.RED).items())
            if governs(name)
        ],
        "debt": [
            {"contract": name, "since": clock.iso(debt.since), "why": debt.why}
            for name, debt in sorted(store.all(shelves.DEBT).items())
            if governs(name)
        ],
        "unplanned_paths": store.get(shelves.UNPLANNED) or [],
        "open_turns": [
            {
                "session": session,
                "opened": clock.iso(turn.opened),
                "spent_s": round(turn.charges.spent, 3),
                "blocks": turn.blocks.count,
            }
            for session, turn in store.all(shelves.TURN).items()
        ],
        "last_block": block and {"time": clock.iso(block.at), "contracts": block.contracts, "reason": block.reason},
        "notices": list(notices.values()),
    }


def pause(space: Workspace, seconds: float) -> float:
    until = clock.now() + seconds
    space.store.put(shelves.PAUSE, "", until)
    space.store.record(ledger.Pause(s=seconds))
    space.commit()
    return until


def resume(space: Workspace) -> bool:
    """Say whether it was paused."""
    if not paused_until(space.store):
        return False
    space.store.put(shelves.PAUSE, "", None)
    space.store.record(ledger.Resume())
    space.commit()
    return True
