"""`trust`, and the help of `handle`."""

from __future__ import annotations

import click

from .. import hosts
from ..base import clock
from ..commands import approval, options, printing
from ..hook import dispatch
from ..workspace import Workspace


@click.command()
@click.option("--host", type=click.Choice(hosts.NAMES), default=hosts.DEFAULT, show_default=True)
def handle(host: str) -> None:
    """Answer one hook event, as a host asks it to. It prints one JSON object and exits 0, always.

    \b
    Example:
      ontoref-hook handle < event.json
    """
    click.echo(dispatch.answer(["--host", host], clock.ticks()), nl=False)


@click.command()
@options.yes
@options.in_workspace
def trust(space: Workspace, yes: bool) -> None:
    """Approve the commands that the hook would run.

    It shows those that are new. Approval covers a command's text and folder, not the code that it runs.

    \b
    Example:
      ontoref-hook trust
    """
    space.require_terms()
    printing.notices(fault.notice() for fault in space.terms.faults)
    commands, signers = approval.new_commands(space), approval.new_signers(space)
    for command in commands:
        where = "" if command.folder == "." else f", in {command.folder}"
        printing.say(f"{command.holder} ({command.role}{where})")
        printing.say("\n".join(f"    {line}" for line in command.text.split("\n")))
    for key in signers:
        printing.say(f"Any terms that are signed with the key {key}")
    if commands or signers or not approval.is_given(space):
        options.confirm("Let the hook run these without asking?" if commands or signers else "Trust it?", yes)
    approval.approve(space, commands)
    printing.say(f"Trusted, with {printing.count(len(commands), 'new command')}.")
