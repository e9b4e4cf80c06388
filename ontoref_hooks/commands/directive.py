"""`directive`: drafting, signing, listing and checking standing instructions."""

import click

from ..base import clock
from ..terms import fields
from ..workspace import Workspace
from .shared import options, orders, printing

FACTS = ("exists", "authentic", "recovered", "authorized", "in_force")
FACT_WORDS: dict[object, str] = {True: "true", False: "false", None: "not known"}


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
@click.option(
    "--as-of",
    metavar="TIME",
    callback=options.read_as(fields.instant),
    help="The time to ask about, in ISO 8601. By default, now.",
)
@click.option("--recovered-from", metavar="CHANNEL", help="Where the agent found it again, such as a transcript.")
@options.as_json
@options.in_workspace
def check(space: Workspace, id: str, as_of: float | None, recovered_from: str | None, as_json: bool) -> int:
    """Give the five facts about a directive. Each is true, false or not known. Exits 1 unless it is in force.

    \b
    Example:
      ontoref-hook directive check DIR-17 --as-of 2026-07-12T22:10Z --recovered-from transcript
    """
    facts = _facts(space, id, as_of, recovered_from)
    if as_json:
        printing.document(facts)
    else:
        for name, value in facts.items():
            if value is not None or name in FACTS:
                printing.say(f"{name:<14} {FACT_WORDS.get(value, value)}")
    return 0 if facts["in_force"] else 1


def _facts(space: Workspace, id: str, as_of: float | None, channel: str | None) -> dict[str, object]:
    """Return what is known of a directive, with None for what is not. No fact is inferred from another."""
    facts: dict[str, object] = {
        "id": id,
        "exists": False,
        "authentic": None,
        "recovered": True if channel else None,
        "authorized": None,
        "in_force": False,
        "state": None,
        "superseded_by": None,
    }
    standings = space.planner(now=as_of).standings("directive", clock.Deadline(), lambda order: order.id == id)
    found = next((standing for standing in standings if standing.order.id == id), None)
    if found is None:
        return facts
    facts.update(exists=True, authentic=found.order.authentic, authorized=found.order.authorized, state=found.state)
    if found.state == "unknown":
        facts["in_force"] = None
    else:
        facts["in_force"] = found.state == "in-force"
    if found.successor:
        facts["superseded_by"] = found.successor.id
    return facts
