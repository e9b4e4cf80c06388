"""`status`, `pause` and `resume`."""

from typing import Any

import click

from ..base import clock
from ..base.notices import listing
from ..commands import options, printing
from ..commands import status as gate_status
from ..spend import wording
from ..workspace import Workspace

_NOTICES_SHOWN = 30
_PARTS_SHOWN = 3  # tests, sessions, and the models and subagents of each
_ENDS = {
    "repaired": "repaired since",
    "silenced": "passing again, but only beside a change that weakens the check",
    "retired": "no longer in force",
}


@click.command()
@options.as_json
@options.in_workspace
def status(space: Workspace, as_json: bool) -> None:
    """Show what is red, what is still to run, and the spend.

    It also lists the open turns, the last block and the recent notices.

    \b
    Example:
      ontoref-hook status
    """
    space.require_terms()
    facts = gate_status.gather(space)
    if as_json:
        printing.document(facts)
    else:
        _show(facts)


def _show(facts: dict[str, Any]) -> None:
    if not facts["trusted"]:
        printing.say("The gate is off: this repository is not trusted. Run `ontoref-hook trust`.")
    if until := facts["paused_until"]:
        printing.say(f"The gate is paused until {until}. `ontoref-hook resume` ends that.")
    notices = [f"{notice['time']}  {notice['text']}" for notice in facts["notices"]]
    if rest := notices[_NOTICES_SHOWN:]:
        notices[_NOTICES_SHOWN:] = [f"and {len(rest)} more, which --json lists"]
    sections = {
        "Red": [f"{r['contract']}, since {r['since']}{', broken by a turn' * r['regression']}" for r in facts["red"]],
        "Still to run (`ontoref-hook pay --at Turn` runs it)": _owed(facts),
        "Running in the background": facts["running"],
        "Uncommitted changes": _uncommitted(facts["uncommitted"]),
        "Open turns": [
            f"{turn['session']}, since {turn['opened']}: {clock.span(turn['spent_s'])} waited, "
            + printing.count(turn["blocks"], "block")
            for turn in facts["open_turns"]
        ],
        "The latest turn of each session": _spend(facts["spend"]),
        **_block(facts["last_block"]),
        "Recent notices": notices,
    }
    shown = ["\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
    if not (facts["red"] or facts["debt"] or facts["unplanned_paths"]):
        caveat = (
            "" if facts["uncommitted"]["paths"] == 0 else " That does not mean that every check has seen the changes."
        )
        shown.insert(0, f"Nothing is known to be red, and no turn has left a check to run.{caveat}")
    printing.say("\n\n".join(shown))


def _owed(facts: dict[str, Any]) -> list[str]:
    owed = [
        f"{debt['contract']}, since {debt['since']} ({debt['why']})"
        + (f": {debt['tests']:,} of its tests or test files" if debt["tests"] else "")
        for debt in facts["debt"]
    ]
    return owed + ([f"whatever covers {listing(paths)}"] if (paths := facts["unplanned_paths"]) else [])


def _uncommitted(changes: dict[str, Any]) -> list[str]:
    if not changes["paths"]:
        return [f"could not be read: {changes['problem']}"] if changes["problem"] else []
    lines = [f"{printing.count(changes['paths'], 'file')}; `ontoref-hook dry-run` says which checks cover what"]
    for each in changes["reach"]:
        more = f" and {each['count'] - _PARTS_SHOWN:,} more" if each["count"] > _PARTS_SHOWN else ""
        lines.append(f"of {each['contract']} they reach {listing(each['tests'][:_PARTS_SHOWN]) or 'no test'}{more}")
    if unseen := changes["unseen_at_commit"]:
        lines.append(f"not yet seen by {listing(unseen)} (once staged: `ontoref-hook pay --at Commit`)")
    return lines


def _spend(sessions: list[dict[str, Any]]) -> list[str]:
    lines = []
    for turn in [turn for turn in sessions if turn["tokens"] or turn["calls"]][:_PARTS_SHOWN]:
        stopped = ", stopped at its limit" if turn["stopped"] else ""
        lines.append(f"{turn['session']}, since {turn['since']}: {turn['summary']}{stopped}")
        lines += (_part(each["model"] or "not named", each) for each in turn["models"][:_PARTS_SHOWN])
        for each in turn["subagents"][:_PARTS_SHOWN]:
            lines.append(_part(f"subagent {wording.subagent(each['id'], each['title'])}", each))
    return lines


def _part(name: str, used: dict[str, Any]) -> str:
    usd = f", {wording.dollars(used['usd'])}" if used["usd"] else ""
    return f"  {name}: {wording.tokens(used['tokens'])} tokens{usd}"


def _block(block: dict[str, Any] | None) -> dict[str, list[str]]:
    if block is None:
        return {}
    if block["end"] == "open":
        return {f"Last block, at {block['time']}, not yet repaired": block["reason"].split("\n")}
    return {f"Last block, at {block['time']}": [f"{listing(block['contracts'])}: {_ENDS[block['end']]}"]}


@click.command()
@click.option(
    "--for", "seconds", default="1h", metavar="DURATION", show_default=True, callback=options.read_as("time_limit")
)
@options.in_workspace
def pause(space: Workspace, seconds: float) -> None:
    """Turn blocks into notices in this worktree, at once.

    \b
    Example:
      ontoref-hook pause --for 20m
    """
    space.require_terms()
    printing.say(
        f"Paused until {clock.moment(gate_status.pause(space, seconds))}. Checks still run, and reds are notices."
    )


@click.command()
@options.in_workspace
def resume(space: Workspace) -> None:
    """End a pause.

    \b
    Example:
      ontoref-hook resume
    """
    space.require_terms()
    printing.say("Resumed." if gate_status.resume(space) else "The gate was not paused.")
