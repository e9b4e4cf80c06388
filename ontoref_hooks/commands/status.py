"""`status`: the gate's present state. The facts are gathered as JSON first, and the text is made from them."""

from collections.abc import Callable
from typing import Any

import click

from ..base import clock
from ..base.errors import Problem
from ..base.notices import listing
from ..engine import handover
from ..engine.pending import paused_until
from ..engine.planning import forecast
from ..engine.planning.cache import Cache
from ..engine.replying import account
from ..spend import totals
from ..state import ledger, tables
from ..state.records.results import Account, Block
from ..state.store import StateError, Store
from ..terms import lineage
from ..terms.model import Terms
from ..terms.patterns import Paths
from ..workspace import Workspace
from . import trust, why
from .shared import options, printing, spent
from .shared.targets import Targets

Facts = dict[str, Any]  # an object of the JSON output, from which the text is made too
NameFilter = Callable[[str], bool]

_MAX_LISTED = 200  # of the notices, and of a check's tests, in JSON
_NOTICES_READ = 2000  # from the ledger, where most are repeats
_TURNS_READ = 200  # in which to look for the end of the last block
_NOTICES_SHOWN = 30
_PARTS_SHOWN = 3  # tests, sessions, and the models and subagents of each
_BLOCK_ENDINGS = {
    "repaired": "repaired since",
    "silenced": "passing again, but only by a change that weakens the check",
    "unconfirmed": "passing again, beside changed tests or settings whose earlier text was not tried",
    "retired": "no longer in force",
}


@click.command()
@options.as_json
@options.in_workspace
def status(space: Workspace, as_json: bool) -> None:
    """Show which checks fail, which are pending, and the spend.

    It also lists the open turns, the last block, what the last turn did to tests, and the recent notices.

    \b
    Example:
      ontoref-hook status
    """
    space.require_terms()
    facts = _gather(space)
    last_turn = space.store.get(tables.LAST_TURN)
    if as_json:
        printing.document({**facts, "last_turn": why.tests_document(last_turn) if last_turn else None})
    else:
        _show(facts, last_turn)


def in_force_filter(terms: Terms) -> NameFilter:
    """Return a function that says whether a check is still in force, so that what is on record of it matters."""
    if terms.settings.planner:  # only the planner knows its checks
        return lambda name: True
    names = {contract.name for contract in lineage.contracts_in_force(terms.sows, clock.now())}
    return lambda name: name in names


def _gather(space: Workspace) -> Facts:
    store = space.store
    if store.in_memory and space.state_problem:  # an empty state would read as an all-clear
        raise space.state_problem
    until = paused_until(store)
    in_force = in_force_filter(space.terms)
    return {
        "trusted": trust.is_given(space),
        "paused_until": clock.iso(until) if until else None,
        "red": failing_checks(store, in_force),
        "debt": pending_checks(store, in_force),
        "running": handover.running(store),
        "uncommitted": _uncommitted(space),
        "unplanned_paths": store.get(tables.UNPLANNED) or [],
        "open_turns": _open_turns(store),
        "last_block": _last_block(store, in_force),
        "spend": [spent.document(meter, space.terms.settings) for meter in spent.latest(store)],
        "notices": _recent_notices(store),
    }


def failing_checks(store: Store, in_force: NameFilter) -> list[Facts]:
    return [
        {"contract": name, "since": clock.iso(failure.since), "regression": failure.broken_by is not None}
        for name, failure in sorted(store.all(tables.FAILING).items())
        if in_force(name)
    ]


def pending_checks(store: Store, in_force: NameFilter) -> list[Facts]:
    return [
        {"contract": name, "since": clock.iso(pending.since), "why": pending.why, "tests": len(pending.tests)}
        for name, pending in sorted(store.all(tables.PENDING).items())
        if in_force(name) and pending.is_due
    ]


def _open_turns(store: Store) -> list[Facts]:
    return [
        {
            "session": session,
            "opened": clock.iso(turn.opened),
            "spent_s": round(turn.charges.spent, 3),
            "blocks": turn.blocks.count,
        }
        for session, turn in store.all(tables.TURN).items()
    ]


def _recent_notices(store: Store) -> list[Facts]:
    """Return the latest notice of each code and subject, the newest first."""
    latest: dict[tuple[str, str], Facts] = {}
    for entry in reversed(store.entries(ledger.NoticeEntry, most=_NOTICES_READ)):
        notice = {"time": clock.iso(entry.at), "code": entry.code, "subject": entry.subject, "text": entry.text}
        latest.setdefault((entry.code, entry.subject), notice)
    return list(latest.values())[:_MAX_LISTED]


def _uncommitted(space: Workspace) -> Facts:
    """Return the tests that the uncommitted changes reach, and the Commit checks that have not seen them."""
    reached = {}
    unseen = []
    try:
        targets = Targets(space, "Turn")
        changed = Paths(targets.uncommitted())
        cache = Cache(space.store, space.planner())
        paths = len(changed.all)
        if paths and trust.is_given(space):
            reached = forecast.reach(cache, targets.snapshot, changed)
        if paths:
            unseen = forecast.unseen_at_commit(cache, targets.snapshot, changed)
    except StateError:
        raise
    except Problem as problem:  # the rest of the status is still worth showing
        return {"paths": None, "reach": [], "unseen_at_commit": [], "problem": problem.what}
    reach = [{"contract": name, "count": len(tests), "tests": tests[:_MAX_LISTED]} for name, tests in reached.items()]
    return {"paths": paths, "reach": reach, "unseen_at_commit": unseen, "problem": None}


def _last_block(store: Store, in_force: NameFilter) -> Facts | None:
    block = store.get(tables.LAST_BLOCK)
    if block is None:
        return None
    ending = _block_ending(store, block, in_force)
    return {"time": clock.iso(block.at), "contracts": block.contracts, "reason": block.reason, "end": ending}


def _block_ending(store: Store, block: Block, in_force: NameFilter) -> str:
    """Return what has become of a block: "open", "repaired", "silenced", "unconfirmed" or "retired"."""
    names = {name for name in block.contracts if in_force(name)}
    if not names:
        return "retired"
    for name, failure in store.all(tables.FAILING).items():
        # A check that a later turn broke again was repaired in between.
        if name in names and failure.broken_by and failure.broken_by <= block.at:
            return "open"
    later_turns = [turn for turn in account.ended_turns(store, _TURNS_READ) if turn.at >= block.at]
    if any(names.intersection(turn.silenced) for turn in later_turns):
        return "silenced"
    if any(names.intersection(turn.unconfirmed) for turn in later_turns):
        return "unconfirmed"
    return "repaired"


def _show(facts: Facts, last_turn: Account | None) -> None:
    if not facts["trusted"]:
        printing.say("The gate is off: this repository is not trusted. Run `ontoref-hook trust`.")
    if until := facts["paused_until"]:
        printing.say(f"The gate is paused until {until}. `ontoref-hook resume` ends that.")

    paragraphs = []
    if not (facts["red"] or facts["debt"] or facts["unplanned_paths"]):
        all_clear = "No check is known to fail, and none is pending."
        if facts["uncommitted"]["paths"] != 0:
            all_clear += " That does not mean that every check has seen the changes."
        paragraphs.append(all_clear)
    paragraphs += printing.sections(
        {
            "Failed": [_failure_line(failure) for failure in facts["red"]],
            "Pending (`ontoref-hook pay --at Turn` runs them)": _pending_lines(facts),
            "Running in the background": facts["running"],
            "Uncommitted changes": _uncommitted_lines(facts["uncommitted"]),
            "Open turns": [_open_turn_line(turn) for turn in facts["open_turns"]],
            "The latest turn of each session": _spend_lines(facts["spend"]),
            **_block_section(facts["last_block"]),
            "The last turn's tests (`ontoref-hook why` has more)": _test_lines(last_turn),
            "Recent notices": _notice_lines(facts["notices"]),
        }
    )
    printing.say("\n\n".join(paragraphs))


def _failure_line(failure: Facts) -> str:
    line = f"{failure['contract']}, since {failure['since']}"
    if failure["regression"]:
        line += ", broken by a turn"
    return line


def _pending_lines(facts: Facts) -> list[str]:
    lines = []
    for pending in facts["debt"]:
        line = f"{pending['contract']}, since {pending['since']} ({pending['why']})"
        if pending["tests"]:
            line += f": {pending['tests']:,} of its tests or test files"
        lines.append(line)
    if paths := facts["unplanned_paths"]:
        lines.append(f"whatever covers {listing(paths)}")
    return lines


def _uncommitted_lines(changes: Facts) -> list[str]:
    if changes["problem"]:
        return [f"could not be read: {changes['problem']}"]
    if not changes["paths"]:
        return []
    lines = [f"{printing.count(changes['paths'], 'file')}; `ontoref-hook dry-run` says which checks cover what"]
    for reach in changes["reach"]:
        tests = listing(reach["tests"][:_PARTS_SHOWN]) or "no test"
        if reach["count"] > _PARTS_SHOWN:
            tests += f" and {reach['count'] - _PARTS_SHOWN:,} more"
        lines.append(f"of {reach['contract']} they reach {tests}")
    if unseen := changes["unseen_at_commit"]:
        lines.append(f"not yet seen by {listing(unseen)} (once staged: `ontoref-hook pay --at Commit`)")
    return lines


def _open_turn_line(turn: Facts) -> str:
    blocks = printing.count(turn["blocks"], "block")
    return f"{turn['session']}, since {turn['opened']}: {clock.span(turn['spent_s'])} waited, {blocks}"


def _spend_lines(turns: list[Facts]) -> list[str]:
    lines = []
    with_spend = [turn for turn in turns if turn["tokens"] or turn["calls"]]
    for turn in with_spend[:_PARTS_SHOWN]:
        line = f"{turn['session']}, since {turn['since']}: {turn['summary']}"
        if turn["stopped"]:
            line += ", stopped at its limit"
        lines.append(line)
        for model in turn["models"][:_PARTS_SHOWN]:
            lines.append(_usage_line(model["model"] or "not named", model))
        for subagent in turn["subagents"][:_PARTS_SHOWN]:
            name = totals.subagent(subagent["id"], subagent["title"])
            lines.append(_usage_line(f"subagent {name}", subagent))
    return lines


def _usage_line(name: str, used: Facts) -> str:
    line = f"  {name}: {totals.tokens(used['tokens'])} tokens"
    if used["usd"]:
        line += f", {totals.dollars(used['usd'])}"
    return line


def _block_section(block: Facts | None) -> dict[str, list[str]]:
    if block is None:
        return {}
    title = f"Last block, at {block['time']}"
    if block["end"] == "open":
        return {f"{title}, not yet repaired": block["reason"].split("\n")}
    return {title: [f"{listing(block['contracts'])}: {_BLOCK_ENDINGS[block['end']]}"]}


def _test_lines(turn: Account | None) -> list[str]:
    if turn is None:
        return []
    changes = [(change.how, change.id or change.contract) for change in turn.changed_tests]
    kinds = {
        "weakened": [name for how, name in changes if how != "changed"],
        "changed expectations": [name for how, name in changes if how == "changed"],
        "changed, and entered by no test": [f"{name} ({path})" for path, name in turn.untested],
    }
    return [f"{kind}: {listing(names, _PARTS_SHOWN)}" for kind, names in kinds.items() if names]


def _notice_lines(notices: list[Facts]) -> list[str]:
    lines = [f"{notice['time']}  {notice['text']}" for notice in notices[:_NOTICES_SHOWN]]
    if len(notices) > _NOTICES_SHOWN:
        lines.append(f"and {len(notices) - _NOTICES_SHOWN} more, which --json lists")
    return lines
