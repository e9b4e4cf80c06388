"""`step`: the record of who took which step of a workflow."""

from __future__ import annotations

import click

from ..admin import steps
from ..admin.workspace import Workspace
from ..notices import Notice
from . import options, printing


@click.group()
def step() -> None:
    """Report a mode's steps, and see who reported which.

    \b
    Example:
      ontoref-hook step list
    """


@step.command()
@click.argument("mode")
@click.argument("name", metavar="STEP")
@click.option("--status", type=click.Choice(["pass", "fail", "skip"], case_sensitive=False), required=True)
@options.key(required=False)
@options.in_workspace
def report(space: Workspace, mode: str, name: str, status: str, key: str | None) -> None:
    """Add a step to the record. Only --key shows that a person reported it.

    \b
    Example:
      ontoref-hook step report release approve --status pass --key ~/.ssh/id_ed25519
    """
    space.require_terms()
    entry = steps.report(space, mode, name, status, key)
    printing.say(f"Recorded {mode}/{name}: {status}, by {entry['actor']} (evidence: {entry['evidence']}).")
    if entry["actor_usurped"]:
        text = f"The step {mode}/{name} belongs to a person, and an agent reported it. The record says actor_usurped."
        printing.notices([Notice(code="actor-mismatch", subject=f"{mode}/{name}", text=text)])


@step.command("list")
@options.as_json
@options.in_workspace
def list_all(space: Workspace, as_json: bool) -> None:
    """Show the record, with each signature verified.

    \b
    Example:
      ontoref-hook step list --json
    """
    space.require_terms()
    entries, complaints = steps.read(space)
    if as_json:
        printing.document({"steps": entries})
    elif entries:
        columns = ("time", "mode", "step", "status", "declared_actor", "actor", "evidence")
        printing.table((*columns, "note"), [(*(str(e[name]) for name in columns), _note(e)) for e in entries])
    else:
        printing.say("No step has been reported.")
    for complaint in complaints:
        printing.warn(complaint)


def _note(entry: dict[str, object]) -> str:
    notes = {
        "usurped": entry["actor_usurped"],
        f"signed by {entry['signer']}": entry["verified"],
        "its signature does not hold": entry["verified"] is False,
    }
    return ", ".join(note for note, applies in notes.items() if applies)
