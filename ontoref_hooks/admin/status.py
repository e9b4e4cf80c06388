"""`status`: what the worktree's books and ledger say now."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .. import clock
from ..terms import lineage
from ..terms.trust import Trust
from ..turn.books import Books, paused_until

if TYPE_CHECKING:
    from .workspace import Workspace

_RECENT = 200  # notices; enough for every contract that one summed-up line stands for


def gather(space: Workspace) -> dict[str, Any]:
    store, terms = space.store, space.terms
    if store.in_memory and space.state_problem:  # an empty state would read as an all-clear
        raise space.state_problem
    books, until, block = Books(store), paused_until(store), store.get("last-block")
    standings = lineage.at_best(terms.sows, clock.now())
    live = {contract.name for s in standings if s.state == "in-force" for contract in s.order.contracts}

    def governs(name: str) -> bool:
        return name in live or bool(terms.settings.planner)

    notices: dict[str, dict[str, Any]] = {}
    for entry in store.ledger("notice", most=10 * _RECENT):
        if len(notices) < _RECENT:
            shown = {"time": clock.iso(entry["at"]), **{key: entry[key] for key in ("code", "subject", "text")}}
            notices.setdefault(f"{entry['code']} {entry['subject']}", shown)
    return {
        "trusted": Trust(store).given,
        "paused_until": until and clock.iso(until),
        "red": [
            {"contract": name, "since": clock.iso(red.since), "regression": red.broken_by is not None}
            for name, red in sorted(books.reds.items())
            if governs(name)
        ],
        "debt": [
            {"contract": name, "since": clock.iso(debt.since), "why": debt.why}
            for name, debt in sorted(books.debts.items())
            if governs(name)
        ],
        "unplanned_paths": books.unplanned,
        "open_turns": [
            {
                "session": session,
                "opened": clock.iso(turn["opened"]),
                "spent_s": round(turn.get("spent", 0), 3),
                "blocks": turn.get("blocks", 0),
            }
            for session, turn in store.all("turn").items()
        ],
        "last_block": block
        and {"time": clock.iso(block["at"]), "contracts": block["contracts"], "reason": block["reason"]},
        "notices": list(notices.values()),
    }


def pause(space: Workspace, seconds: float) -> float:
    until = clock.now() + seconds
    space.store.put("pause", "", until)
    space.store.record("pause", s=seconds)
    space.commit()
    return until


def resume(space: Workspace) -> bool:
    """Say whether it was paused."""
    if not paused_until(space.store):
        return False
    space.store.put("pause", "", None)
    space.store.record("resume")
    space.commit()
    return True
