"""`step`: the record of who took which step of a workflow."""

from __future__ import annotations

import click

from ..base.notices import Notice
from ..commands import options, printing, steps
from ..workspace import Workspace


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
    if entry["verified"] is False:
        printing.warn(f"allowed_signers does not list the key {entry['signer']}, so the signature is no evidence")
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
        printing.table((*columns, "note"), [(*(e[name] or "" for name in columns), _note(e)) for e in entries])
    else:
        printing.say("No step has been reported.")
    for complaint in complaints:
        printing.warn(complaint)


def _note(entry: dict[str, object]) -> str:
    notes = ["usurped"] if entry["actor_usurped"] else []
    if entry["verified"]:
        notes.append(f"signed by {entry['signer']}")
    elif entry["signer"]:
        notes.append(f"signed with {entry['signer']}, which is not in allowed_signers")
    elif entry["verified"] is False:
        notes.append("its signature does not match it")
    return ", ".join(notes)
