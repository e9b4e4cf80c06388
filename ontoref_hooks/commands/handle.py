"""`handle`, as `--help` lists it. A host's call goes straight from `entry` to the hook, without loading click."""

import click

from .. import hosts
from ..base import clock
from ..hook import dispatch


@click.command()
@click.option("--host", type=click.Choice(hosts.NAMES), default=hosts.DEFAULT, show_default=True)
def handle(host: str) -> None:
    """Answer one hook event, as a host asks it to. It prints one JSON object and exits 0, always.

    \b
    Example:
      ontoref-hook handle < event.json
    """
    click.echo(dispatch.answer(["--host", host], clock.ticks()), nl=False)
