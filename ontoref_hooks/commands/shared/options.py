"""The arguments and options that several commands share, and asking for the user's consent."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, Concatenate

import click

from ... import hosts
from ...base.errors import Problem
from ...terms import fields
from ...terms.model import MOMENTS
from ...workspace import Workspace
from . import printing

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
every = click.option("--all", "every", is_flag=True, help="Treat every file as changed.")
paths = click.argument("paths", nargs=-1, type=click.Path(readable=False), metavar="[PATH]...")
HOST = click.Choice([*hosts.NAMES, "git"], case_sensitive=False)


def moment(**settings: Any) -> Decorator:
    """Return the option --at."""
    kind = click.Choice(MOMENTS, case_sensitive=False)
    help = "Take the checks that have this pay_at. Turn is the end of an agent's turn."
    return click.option("--at", type=kind, metavar="|".join(MOMENTS), help=help, **settings)


def key(*, required: bool) -> Decorator:
    """Return the option --key."""
    kind = click.Path(exists=True, dir_okay=False)
    return click.option("--key", type=kind, required=required, help="The SSH key to sign with.")


def read_as(reader: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    """Return a callback that parses an option as the terms would. `reader` is a function of `terms.fields`."""

    def read(context: click.Context, parameter: click.Parameter, value: str | None) -> object:
        if value is None:
            return None
        try:
            return reader(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return read


# An empty REF is refused: it is a variable that CI has not set, and must not pass for "nothing has changed".
since = click.option(
    "--since",
    metavar="REF",
    callback=read_as(fields.text),
    help="Take the files that have changed since the branch left REF.",
)


def in_workspace(command: Callable[Concatenate[Workspace, ...], int | None]) -> Callable[..., None]:
    """Decorate a command: pass it the workspace, save the state afterwards, and exit with the status it returns."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        space = Workspace()
        space.set_aside_damaged_state()
        try:
            status = command(space, **arguments)
        finally:
            space.save()
        if space.state_problem:
            printing.warn(str(space.state_problem))
        click.get_current_context().exit(status or 0)

    return run


def confirm(question: str, assume_yes: bool) -> None:
    """Ask for consent, unless `--yes` has given it. Raise Problem if it is refused or nobody can be asked."""
    if assume_yes:
        return
    if not sys.stdin.isatty():
        raise Problem("this needs your consent, and there is no terminal to ask on", "Pass --yes.")
    if not click.confirm(question):
        raise Problem("nothing was changed")
