"""`trust`: showing the commands that the hook would run, and recording the user's approval of them."""

from collections.abc import Collection

import click

from ..base import clock
from ..state import ledger
from ..terms import lineage, trust
from ..terms.compiler import SETTINGS
from ..workspace import Workspace
from .shared import options, printing

_ENDED = ("invalid", "superseded", "closed", "archived", "expired")


@click.command("trust")
@options.yes
@options.in_workspace
def trust_command(space: Workspace, yes: bool) -> None:
    """Approve the commands that the hook would run.

    It shows those that are new. Approval covers a command's text and folder, not the code that it runs.

    \b
    Example:
      ontoref-hook trust
    """
    space.require_terms()
    printing.notices(fault.notice() for fault in space.terms.faults)
    commands = new_commands(space)
    signers = new_signers(space)
    for command in commands:
        _show(command)
    for key in signers:
        printing.say(f"Any terms that are signed with the key {key}")

    if commands or signers:
        options.confirm("Let the hook run these without asking?", yes)
    elif not is_given(space):
        options.confirm("Trust this repository?", yes)
    approve(space, commands)
    printing.say(f"Trusted, with {printing.count(len(commands), 'new command')}.")


def _show(command: trust.CommandToApprove) -> None:
    if command.folder == ".":
        printing.say(f"{command.holder} ({command.role})")
    else:
        printing.say(f"{command.holder} ({command.role}, in {command.folder})")
    for line in command.text.split("\n"):
        printing.say(f"    {line}")


def is_given(space: Workspace) -> bool:
    """Return whether the user has ever trusted this repository."""
    return trust.Trust(space.store).given


def new_commands(space: Workspace, *, drafts: bool = True) -> list[trust.CommandToApprove]:
    """Return the commands that are not approved yet. With `drafts`, include those of orders not yet in force."""
    terms = space.terms
    standings = lineage.standings_if_probes_pass(terms.sows, clock.now()) + lineage.standings_if_probes_pass(
        terms.directives, clock.now()
    )
    if drafts:
        orders = [standing.order for standing in standings if standing.state not in _ENDED]
    else:
        orders = [standing.order for standing in standings if standing.state == "in-force"]
    trusted = trust.Trust(space.store)
    return [command for command in trust.commands(terms, orders) if not trusted.approves(command)]


def new_signers(space: Workspace) -> list[str]:
    """Return the keys in allowed_signers that are not approved yet."""
    known = trust.Trust(space.store).signers
    return [key for key in space.terms.signers if key not in known]


def approve(space: Workspace, commands: list[trust.CommandToApprove]) -> None:
    """Approve these commands, and every key in allowed_signers."""
    _record(space, commands, space.terms.signers)


def approve_written(space: Workspace, paths: Collection[str], except_for: Collection[str] = ()) -> None:
    """Approve the commands in the files that `init` has just shown and written, apart from those in `except_for`.

    A probe, setting or signer that was there before stays unapproved, since the user has not been shown it.
    """
    commands = []
    for sow in space.terms.sows:
        if sow.path in paths:
            commands += [trust.of_contract(contract, sow) for contract in sow.contracts]
    commands = [command for command in commands if command.text not in except_for]
    if SETTINGS in paths:
        commands.append(trust.of_setting(space.terms.settings, "path"))
    _record(space, commands, trust.Trust(space.store).signers)


def _record(space: Workspace, commands: list[trust.CommandToApprove], signers: list[str]) -> None:
    trust.Trust(space.store).give(commands, signers)
    space.store.record(ledger.TrustEntry(commands=len(commands)))
    space.commit()
