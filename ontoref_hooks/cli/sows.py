"""`sow`: the registry."""

from __future__ import annotations

from collections.abc import Sequence

import click

from ..base import clock
from ..base.notices import listing
from ..commands import options, pay, printing, progress
from ..commands.orders import archive as archiving
from ..commands.orders import receipts, registry
from ..workspace import Workspace
from . import orders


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
    """Show each SOW's state, relations and place. The versions of one order stand together.

    \b
    Example:
      ontoref-hook sow list --json
    """
    orders.list_all(space, "sow", as_json)


@sow.command()
@options.in_workspace
def check(space: Workspace) -> int:
    """Name each fault in the terms. That takes in settings, directives and modes. Exits 1 if there is one.

    \b
    Example:
      ontoref-hook sow check
    """
    space.require_terms()
    terms = space.terms
    for fault in terms.faults:
        printing.say(str(fault.notice()))
    for folder in registry.unlisted_levels(space):
        printing.warn(f"the terms in {folder} are not read, since `levels` in .ontoref/hooks.toml does not list it")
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
    """Pay a SOW in full, and close it if all is green. Its contracts at Refute are left out.

    \b
    Example:
      ontoref-hook sow receipt checkout-v2
    """
    order = receipts.closable(space, id, key)
    with progress.shown() as lines:
        payment = receipts.pay(space, order, lines)
    pay.show(payment, f"for {id}")
    if not clock.interrupted():
        printing.say(f"Wrote {receipts.write(space, order, payment, key)}. {id} is closed.")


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
    asked = archiving.stale(space) if stale else archiving.named(space, ids)
    found = [standing for standing in asked if not standing.order.archived]
    places = archiving.move(space, [standing.order for standing in found])
    if rows := [(standing.order.id, standing.state, place) for standing, place in zip(found, places, strict=True)]:
        printing.table(("id", "was", "now at"), rows)
    if already := [standing.order.id for standing in asked if standing.order.archived]:
        printing.say(f"In the archive already: {listing(already, 30)}.")
    printing.say(f"Archived {printing.count(len(found), 'SOW')}.")
