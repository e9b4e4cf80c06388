"""`pause` and `resume`: turning the gate's blocks into notices for a while."""

import click

from ..base import clock
from ..engine.pending import paused_until
from ..state import ledger, tables
from ..terms import fields
from ..workspace import Workspace
from .shared import options, printing


@click.command()
@click.option(
    "--for",
    "seconds",
    default="1h",
    metavar="DURATION",
    show_default=True,
    callback=options.read_as(fields.time_limit),
    help="How long, such as 20m or 2h.",
)
@options.in_workspace
def pause(space: Workspace, seconds: float) -> None:
    """Turn blocks into notices in this worktree, at once.

    \b
    Example:
      ontoref-hook pause --for 20m
    """
    space.require_terms()
    until = clock.now() + seconds
    space.store.put(tables.PAUSE, "", until)
    space.store.record(ledger.PauseEntry(s=seconds))
    space.commit()
    printing.say(f"Paused until {clock.moment(until)}. Checks still run, and failures are notices.")


@click.command()
@options.in_workspace
def resume(space: Workspace) -> None:
    """End a pause.

    \b
    Example:
      ontoref-hook resume
    """
    space.require_terms()
    if not paused_until(space.store):
        printing.say("The gate was not paused.")
        return
    space.store.put(tables.PAUSE, "", None)
    space.store.record(ledger.ResumeEntry())
    space.commit()
    printing.say("Resumed.")
