"""`status`: what is red, what is still to run, and what the latest turns have spent."""

from collections.abc import Callable
from typing import Any

from ..base import clock
from ..base.errors import Problem
from ..state import ledger, tables
from ..state.records.accounts import Block
from ..state.store import StateError, Store
from ..terms import lineage
from ..terms.model import Terms
from ..terms.trust import Trust
from ..turn import ahead
from ..turn.outstanding import paused_until
from ..workspace import Workspace
from . import forecast, spent
from .targets import Targets

_RECENT = 200  # notices; enough for every contract that one summed-up line stands for


def governing(terms: Terms) -> Callable[[str], bool]:
    """A test of a contract's name. What is on record of one that has left force is of no interest."""
    live = {contract.name for contract in lineage.contracts_in_force(terms.sows, clock.now())}
    return lambda name: name in live or bool(terms.settings.planner)


def gather(space: Workspace) -> dict[str, Any]:
    store, terms = space.store, space.terms
    if store.in_memory and space.state_problem:  # an empty state would read as an all-clear
        raise space.state_problem
    until, block = paused_until(store), store.get(tables.LAST_BLOCK)
    governs = governing(terms)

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
            for name, red in sorted(store.all(tables.RED).items())
            if governs(name)
        ],
        "debt": [
            {"contract": name, "since": clock.iso(debt.since), "why": debt.why, "tests": len(debt.tests)}
            for name, debt in sorted(store.all(tables.DEBT).items())
            if governs(name)
        ],
        "running": ahead.running(store),
        "uncommitted": _uncommitted(space),
        "unplanned_paths": store.get(tables.UNPLANNED) or [],
        "open_turns": [
            {
                "session": session,
                "opened": clock.iso(turn.opened),
                "spent_s": round(turn.charges.spent, 3),
                "blocks": turn.blocks.count,
            }
            for session, turn in store.all(tables.TURN).items()
        ],
        "last_block": block
        and {
            "time": clock.iso(block.at),
            "contracts": block.contracts,
            "reason": block.reason,
            "end": _end(store, block, governs),
        },
        "spend": [spent.document(meter, terms.settings) for meter in spent.latest(store)],
        "notices": list(notices.values()),
    }


def _uncommitted(space: Workspace) -> dict[str, Any]:
    """What the present changes reach, and what has not seen them. The rest of the status stands without it."""
    try:
        targets = Targets(space, "Turn")
        paths = len(targets.uncommitted())
        reached = forecast.reach(targets) if paths and Trust(space.store).given else {}
        unseen = forecast.unseen_at_commit(targets) if paths else []
    except StateError:
        raise
    except Problem as problem:
        return {"paths": None, "reach": [], "unseen_at_commit": [], "problem": problem.what}
    reach = [{"contract": name, "count": len(tests), "tests": tests[:_RECENT]} for name, tests in reached.items()]
    return {"paths": paths, "reach": reach, "unseen_at_commit": unseen, "problem": None}


def _end(store: Store, block: Block, governs: Callable[[str], bool]) -> str:
    """What has become of it. A check that a later turn has broken again was repaired in between."""
    names = [name for name in block.contracts if governs(name)]
    if any(name in names and (red.broken_by or clock.NEVER) <= block.at for name, red in store.all(tables.RED).items()):
        return "open"
    later = (turn for turn in store.entries(ledger.Turn, most=_RECENT) if turn.at >= block.at)
    if any(name in turn.silenced for turn in later for name in names):
        return "silenced"
    return "repaired" if names else "retired"


def pause(space: Workspace, seconds: float) -> float:
    until = clock.now() + seconds
    space.store.put(tables.PAUSE, "", until)
    space.store.record(ledger.Pause(s=seconds))
    space.commit()
    return until


def resume(space: Workspace) -> bool:
    """Say whether it was paused."""
    if not paused_until(space.store):
        return False
    space.store.put(tables.PAUSE, "", None)
    space.store.record(ledger.Resume())
    space.commit()
    return True
