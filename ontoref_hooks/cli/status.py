"""`status`, `pause` and `resume`."""

from __future__ import annotations

from typing import Any

import click

from ..base import clock
from ..base.notices import listing
from ..commands import status as gate_status
from ..commands.workspace import Workspace
from ..spend import wording
from . import options, printing

_NOTICES_SHOWN = 30
_PARTS_SHOWN = 3  # sessions, and the models and subagents of each
_ENDS = {
    "repaired": "repaired since",
    "silenced": "passing again, but only beside a change that weakens the check",
    "retired": "no longer in force",
}


@click.command()
@options.as_json
@options.in_workspace
def status(space: Workspace, as_json: bool) -> None:
    """Show what is red, which checks are still to run, and what the latest turns have spent.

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
    if not (facts["red"] or facts["debt"] or facts["unplanned_paths"]):
        printing.say("Nothing is known to be red, and no turn has left a check to run.")
    owed = [f"{debt['contract']}, since {debt['since']} ({debt['why']})" for debt in facts["debt"]]
    if paths := facts["unplanned_paths"]:
        owed.append(f"whatever covers {listing(paths)}")
    notices = [f"{notice['time']}  {notice['text']}" for notice in facts["notices"]]
    if rest := notices[_NOTICES_SHOWN:]:
        notices[_NOTICES_SHOWN:] = [f"and {len(rest)} more, which --json lists"]
    sections = {
        "Red": [f"{r['contract']}, since {r['since']}{', broken by a turn' * r['regression']}" for r in facts["red"]],
        "Still to run (`ontoref-hook pay --at Turn` runs it)": owed,
        "Open turns": [
            f"{turn['session']}, since {turn['opened']}: {clock.span(turn['spent_s'])} waited, "
            + printing.count(turn["blocks"], "block")
            for turn in facts["open_turns"]
        ],
    }
    sections["The latest turn of each session"] = [
        f"{spend['session']}, since {spend['since']}: {spend['summary']}{', stopped at its limit' * spend['stopped']}"
        + "".join(f"\n    {_part(each['model'] or 'not named', each)}" for each in spend["models"][:_PARTS_SHOWN])
        + "".join(
            f"\n    {_part('subagent ' + wording.subagent(each['id'], each['title']), each)}"
            for each in spend["subagents"][:_PARTS_SHOWN]
        )
        for spend in [spend for spend in facts["spend"] if spend["tokens"] or spend["calls"]][:_PARTS_SHOWN]
    ]
    if block := facts["last_block"]:
        if block["end"] == "open":
            sections[f"Last block, at {block['time']}, not yet repaired"] = block["reason"].split("\n")
        else:
            sections[f"Last block, at {block['time']}"] = [f"{listing(block['contracts'])}: {_ENDS[block['end']]}"]
    sections["Recent notices"] = notices
    shown = ["\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
    if shown:
        printing.say("\n\n".join(shown))


def _part(name: str, used: dict[str, Any]) -> str:
    return f"{name}: {wording.tokens(used['tokens'])} tokens" + (
        f", {wording.dollars(used['usd'])}" if used["usd"] else ""
    )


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
