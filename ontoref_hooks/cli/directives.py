"""`directive`: standing instructions."""

from __future__ import annotations

import click

from ..commands import options, printing
from ..commands.orders import registry
from ..workspace import Workspace
from . import orders


@click.group()
def directive() -> None:
    """Draft, sign, list and check standing instructions.

    \b
    Example:
      ontoref-hook directive check DIR-17
    """


@directive.command("list")
@options.as_json
@options.in_workspace
def list_all(space: Workspace, as_json: bool) -> None:
    """Show each directive's state, relations and text.

    \b
    Example:
      ontoref-hook directive list
    """
    orders.list_all(space, "directive", as_json)


@directive.command()
@click.argument("id")
@options.in_workspace
def new(space: Workspace, id: str) -> None:
    """Write a short commented draft.

    \b
    Example:
      ontoref-hook directive new DIR-18
    """
    orders.new(space, "directive", id)


@directive.command()
@click.argument("id")
@options.key(required=True)
@options.in_workspace
def sign(space: Workspace, id: str, key: str) -> None:
    """Sign a directive's bytes with an SSH key.

    \b
    Example:
      ontoref-hook directive sign DIR-18 --key ~/.ssh/id_ed25519
    """
    orders.sign(space, "directive", id, key)


@directive.command()
@click.argument("id")
@click.option("--as-of", metavar="TIME", callback=options.read_as("instant"), help="In ISO 8601; by default, now.")
@click.option("--recovered-from", metavar="CHANNEL", help="What it came back through, such as a transcript.")
@options.as_json
@options.in_workspace
def check(space: Workspace, id: str, as_of: float | None, recovered_from: str | None, as_json: bool) -> int:
    """Give the five facts about a directive. Each is true, false or not known. Exits 1 unless it is in force.

    \b
    Example:
      ontoref-hook directive check DIR-17 --as-of 2026-07-12T22:10Z --recovered-from transcript
    """
    facts = registry.facts(space, id, as_of, recovered_from)
    if as_json:
        printing.document(facts)
    else:
        words: dict[object, str] = {True: "true", False: "false", None: "not known"}
        for name, value in facts.items():
            if value is not None or name in registry.FACTS:
                printing.say(f"{name:<14} {words.get(value, value)}")
    return facts["in_force"] is not True
