"""`sow`: drafting, signing, listing, closing and archiving statements of work."""

import filecmp
import os
from collections.abc import Sequence
from pathlib import Path

import click

from ..base import clock, codec, files
from ..base.errors import Problem
from ..base.notices import listing
from ..repo.worktree import TERMS
from ..terms import fields, lineage, signatures
from ..terms.compiler import FOLDERS, allowed_signers, path_in_level, receipt_path
from ..terms.documents import TermsReader
from ..terms.lineage import STALE, Standing
from ..terms.model import Order, Terms
from ..terms.plan import family
from ..workspace import Workspace
from . import pay
from .shared import options, orders, printing, progress
from .shared.targets import Targets


@click.group()
def sow() -> None:
    """Draft, sign, list, close and archive statements of work.

    A statement of work, or SOW, is a file in .ontoref/sows/ that lists checks.

    \b
    Example:
      ontoref-hook sow list
    """


@sow.command("list")
@options.as_json
@options.in_workspace
def list_all(space: Workspace, as_json: bool) -> None:
    """Show each SOW's state, relations and place. The versions of one SOW are listed together.

    \b
    Example:
      ontoref-hook sow list --json
    """
    orders.list_all(space, "sow", as_json)


@sow.command()
@options.in_workspace
def check(space: Workspace) -> int:
    """Name each fault in the terms. It also covers settings, directives and modes. Exits 1 if there is one.

    \b
    Example:
      ontoref-hook sow check
    """
    space.require_terms()
    terms = space.terms
    for fault in terms.faults:
        printing.say(str(fault.notice()))
    for folder in _unlisted_levels(space):
        printing.warn(f"the terms in {folder} are not read, since `levels` in .ontoref/hooks.toml does not list it")
    if terms.faults:
        return 1
    printing.say(f"The terms are valid: {_contents(terms)}.")
    _hint_if_no_turn_is_checked(terms)
    return 0


def _contents(terms: Terms) -> str:
    text = f"{printing.count(len(terms.contracts), 'check')} in {printing.count(len(terms.sows), 'file')}"
    if terms.directives:
        text += f", and {printing.count(len(terms.directives), 'directive')}"
    return text


def _hint_if_no_turn_is_checked(terms: Terms) -> None:
    if terms.settings.planner:  # only the planner knows its checks
        return
    in_force = lineage.contracts_in_force(terms.sows, clock.now())
    if all(contract.pay_at != "Turn" for contract in in_force):
        advice = orders.how_to_get_a_turn_check(terms.contracts, in_force)
        printing.say(f"{orders.NO_TURN_CHECK} {advice}", label="hint: ", err=True)


def _unlisted_levels(space: Workspace) -> list[str]:
    """Return the sub-folders that hold SOWs or directives but are not in `levels`, so that nothing reads them."""
    holders = set()
    for path in space.git.paths():
        for folder in FOLDERS.values():
            holder, separator, _ = path.partition(f"/{TERMS}/{folder}/")
            if separator:
                holders.add(holder)
    unlisted = holders.difference(space.terms.settings.levels)
    # A repository within this one has terms of its own.
    return sorted(folder for folder in unlisted if not os.path.lexists(space.worktree.path(f"{folder}/.git")))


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
    """Run all of a SOW's checks, and close it if they pass. Those at Refute are left out.

    \b
    Example:
      ontoref-hook sow receipt checkout-v2
    """
    order = _sow_to_close(space, id, key)
    with progress.shown() as display:
        results = pay.run(Targets(space, "Receipt", sow=order.id, closing=True), display)
    pay.show(results, f"for {id}")
    if not clock.interrupted():
        printing.say(f"Wrote {_write_receipt(space, order, results, key)}. {id} is closed.")


def _sow_to_close(space: Workspace, id: str, key: str | None) -> Order:
    """Return the SOW. Raise Problem if it is plain, before any check has run, that it could not be closed."""
    sow = space.valid_order("sow", id)
    sows = space.terms.sows
    standings = lineage.standings(sows, clock.now(), {})
    state = next(standing.state for standing in standings if standing.order is sow)
    if state in ("superseded", "closed", "archived"):
        raise Problem(f"{id} is {state}, so there is nothing to close", "`ontoref-hook sow list` shows what is open.")
    ids = family(sows, id)
    for order in sows:
        if order.id in ids and not order.archived:
            space.valid_order("sow", order.id)  # an invalid amendment would leave its checks out
    if sow.authorized is not None and key is None:
        raise Problem("signatures are required here, so an unsigned receipt would close nothing", "Pass --key.")
    return sow


def _write_receipt(space: Workspace, sow: Order, results: pay.PayResults, key: str | None) -> str:
    """Write the receipt, and return its path.

    Nothing is written unless the receipt would close the SOW, so that a valid one is never replaced by one that is not.
    """
    if not results.all_passed or results.has_skipped_checks:
        raise Problem("no receipt was written, since not every check ran and passed", "Fix those first.")
    space.reload()
    if space.order("sow", sow.id).sha256 != sow.sha256:
        raise Problem(f"no receipt was written, since {sow.path} changed while its checks ran", "Run this again.")
    path = receipt_path(sow)
    data = _receipt_text(space, sow, results)
    if key is None:
        files.remove(space.worktree.path(f"{path}.sig"))
    else:
        orders.write(space, f"{path}.sig", _receipt_signature(space, sow, data, key))
    orders.write(space, path, data)
    return path


def _receipt_text(space: Workspace, sow: Order, results: pay.PayResults) -> bytes:
    head = space.git.head()
    uncommitted = [path for path in space.snapshot(head).changes if f"/{TERMS}/" not in f"/{path}"]
    document = {
        "format": fields.FORMAT,
        "sow": sow.id,
        "sha256": sow.sha256,
        "commit": head or None,
        "uncommitted_paths": len(uncommitted),
        "time": clock.iso(clock.now()),
        "results": results.rows(),
    }
    return f"{codec.indented(document)}\n".encode()


def _receipt_signature(space: Workspace, sow: Order, data: bytes, key: str) -> bytes:
    signature = signatures.sign(data, key)
    signers = allowed_signers(TermsReader(space.worktree), sow.level)
    if signers is not None and signatures.verify(space.store, data, signature, signers, "", clock.Deadline()).flaw:
        raise Problem(
            f"no receipt was written, since allowed_signers does not allow {key}", "Pass a key that it lists."
        )
    return signature


@sow.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--stale", is_flag=True, help="Archive every SOW that is stale, and every draft.")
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
    chosen = _stale_sows(space) if stale else _named_sows(space, ids)
    to_move = [standing for standing in chosen if not standing.order.archived]

    # Every destination is checked first, so that nothing moves if something is in the way of one file.
    destinations = [_archive_path(space, standing.order) for standing in to_move]
    rows = []
    for standing, destination in zip(to_move, destinations, strict=True):
        _move(space.worktree.path(standing.order.path), space.worktree.path(destination))
        rows.append((standing.order.id, standing.state, destination))

    if rows:
        printing.table(("id", "was", "now at"), rows)
    if already := [standing.order.id for standing in chosen if standing.order.archived]:
        printing.say(f"In the archive already: {listing(already, 30)}.")
    printing.say(f"Archived {printing.count(len(to_move), 'SOW')}.")


def _named_sows(space: Workspace, ids: Sequence[str]) -> list[Standing]:
    paths = {space.order("sow", id).path for id in ids}
    standings = space.planner().standings("sow", clock.Deadline(), lambda sow: sow.path in paths)
    return [standing for standing in standings if standing.order.path in paths]


def _stale_sows(space: Workspace) -> list[Standing]:
    """Return the stale and inert SOWs. An amendment is spared while the SOW that it amends may be in force."""
    stale: list[Standing] = []
    in_doubt: set[str] = set()
    for standing in space.standings("sow"):
        order, state = standing.order, standing.state
        if state == "unknown" or (state == "not-in-force" and in_doubt.intersection(order.amends)):
            in_doubt.add(order.id)
        elif state in (*STALE, "inert") and not order.archived:
            stale.append(standing)
    return stale


def _move(source: str, target: str) -> None:
    """Move a file with its signature. The signature is copied first, so an interruption leaves the file signed."""
    os.makedirs(os.path.dirname(target), exist_ok=True)
    is_signed = os.path.isfile(f"{source}.sig")
    if is_signed:
        files.write(f"{target}.sig", Path(f"{source}.sig").read_bytes())
    os.rename(source, target)
    if is_signed:
        files.remove(f"{source}.sig")


def _archive_path(space: Workspace, order: Order) -> str:
    """Return the order's path in the archive. Raise Problem if it cannot safely be moved there."""
    folder = path_in_level(order.level, TERMS, FOLDERS[order.kind])
    path = f"{folder}/archive{order.path.removeprefix(folder)}"
    source, target = space.worktree.path(order.path), space.worktree.path(path)
    if os.path.islink(source):
        raise Problem(f"{order.path} is a symlink, which a move could break", f"Move it to {path} yourself.")
    if os.path.lexists(target):
        raise Problem(f"{path} exists already, so nothing was moved", f"Rename {order.path}, with its .sig.")
    if os.path.lexists(f"{target}.sig") and not _is_copy(f"{target}.sig", f"{source}.sig"):
        raise Problem(f"{path}.sig exists already, so nothing was moved", "Remove it, if nothing needs it.")
    return path


def _is_copy(file: str, original: str) -> bool:
    """Return whether the file is a plain copy of the original, such as an interrupted move leaves."""
    both = os.path.isfile(file) and os.path.isfile(original)
    return both and not os.path.islink(file) and filecmp.cmp(file, original, shallow=False)
