"""`statusline`."""

import sys

import click

from ..base.errors import Problem
from ..base.notices import one_line
from ..commands import printing
from ..commands import statusline as gate_line
from ..hosts.usage import status_line

_LARGEST = 1 << 20  # bytes of input


@click.command()
def statusline() -> None:
    """Print one line for Claude Code's status line.

    It has this turn's spend, and what is red or running. In a repository with no gate it is empty.

    \b
    Example:
      ontoref-hook statusline < session.json

    \b
    In .claude/settings.json:
      "statusLine": {"type": "command", "command": "ontoref-hook statusline"}
    """
    if sys.stdin.isatty():
        raise click.UsageError("Claude Code runs this command, and gives it the session on standard input.")
    # The client shows nothing of a command that fails, so a fault is the line.
    try:
        event = status_line(sys.stdin.buffer.read(_LARGEST))
    except (ValueError, RecursionError) as error:
        printing.say(one_line(f"ontoref-hook: the status line's input was not understood ({error})", 120))
        return
    try:
        printing.say(gate_line.line(event))
    except Problem as problem:
        printing.say(one_line(f"ontoref-hook: {problem.what}", 120))
