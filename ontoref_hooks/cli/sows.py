"""`sow`: the registry."""

from __future__ import annotations

from collections.abc import Sequence

import click

from ..admin import registry
from ..admin.workspace import Workspace
from ..errors import Problem
from . import options, orders, paying, printing, progress


@click.group()
def sow() -> None:
    """Draft, sign, list, close and archive statements of work.

    \b
    Example:
      ontoref-hook sow list
    """


@sow.command("list")
@options.as_json
@options.in_workspace
def list_all(space: Workspace, as_json: bool) -> None:
    """Show each SOW's state, relations and place, with the versions of one order together.

    \b
    Example:
      ontoref-hook sow list --json
    """
    orders.list_all(space, "sow", as_json)


@sow.command()
@options.in_workspace
def check(space: Workspace) -> int:
    """Name each fault in the terms: settings, SOWs, directives and modes. Exits 1 if there is one.

    \b
    Example:
      ontoref-hook sow check
    """
    space.require_terms()
    terms = space.terms
    for fault in terms.faults:
        printing.say(str(fault.notice()))
    if not terms.faults:
        counts = {"SOW": len(terms.sows), "contract": len(terms.contracts), "directive": len(terms.directives)}
        printing.say(f"Valid: {', '.join(printing.count(number, noun) for noun, number in counts.items())}.")
    return bool(terms.faults)


@sow.command()
@click.argument("id")
@options.in_workspace
def new(space: Workspace, id: str) -> None:
    """Write a short commented draft.

    \b
    Example:
      ontoref-hook sow new checkout-v2
    """
    orders.new(space, "sow", id)


@sow.command()
@click.argument("id")
@options.key(required=True)
@options.in_workspace
def sign(space: Workspace, id: str, key: str) -> None:
    """Sign a SOW's bytes with an SSH key.

    \b
    Example:
      ontoref-hook sow sign checkout-v2 --key ~/.ssh/id_ed25519
    """
    orders.sign(space, "sow", id, key)


@sow.command()
@click.argument("id")
@options.key(required=False)
@options.in_workspace
def receipt(space: Workspace, id: str, key: str | None) -> None:
    """Pay all of a SOW's contracts but those at Refute. If all are green, close it with a receipt.

    \b
    Example:
      ontoref-hook sow receipt checkout-v2
    """
    with progress.shown() as lines:
        payment, path = registry.receipt(space, id, key, lines)
    paying.show(payment, f"for {id}")
    if path is None:
        raise Problem("no receipt was written, since not every contract was valid, paid and green", "Mend those first.")
    if space.order("sow", id).closed is None:
        raise Problem(f"{path} was written, but closes nothing", "Sign it with a key that allowed_signers lists.")
    printing.say(f"Wrote {path}. {id} is closed.")


@sow.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--stale", is_flag=True, help="Take every SOW that is stale or inert.")
@options.in_workspace
def archive(space: Workspace, ids: Sequence[str], stale: bool) -> None:
    """Move SOWs, with their signatures, to archive/. No byte of them changes.

    \b
    Example:
      ontoref-hook sow archive --stale
    """
    if bool(ids) == stale:
        raise click.UsageError("Give either IDs or --stale.")
    space.require_terms()
    found = registry.stale(space) if stale else registry.named(space, ids)
    places = registry.archive(space, [standing.order for standing in found])
    if found:
        printing.table(
            ("id", "was", "now at"), [(s.order.id, s.state, to) for s, to in zip(found, places, strict=True)]
        )
    printing.say(f"Archived {printing.count(len(found), 'SOW')}.")
