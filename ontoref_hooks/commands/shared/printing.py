"""Writing to a terminal or a pipe. Control characters from a repository or a check are escaped first.

rich is imported only for a terminal, since it would add a fifth to the start of a command that an agent or a job runs.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

from ...base import codec
from ...base.errors import Problem
from ...base.notices import Notice, masked, printable

if TYPE_CHECKING:
    from rich.table import Table

JSON_VERSION = 1
_WIDEST_PADDING = 60  # columns; one long cell must not widen every row of a table
# The words that are shown in each colour, when one is a label or a table's whole cell.
_COLOURS = {
    "green": ("in-force", "cached", "ok", "pass", "passed"),
    "red": ("invalid", "error", "fail", "failed", "stop", "cannot run", "cannot-run"),
    "yellow": ("warning", "cut off", "timeout", "defer", "untrusted", "unknown", "unsigned", "pending", "skip"),
}


def colour_of(word: str) -> str | None:
    if os.environ.get("NO_COLOR"):
        return None
    for colour, words in _COLOURS.items():
        if word in words:
            return colour
    return None


def say(text: str = "", *, label: str = "", err: bool = False) -> None:
    """Print a line. `label` goes before it, in colour if it is a word that has one."""
    if colour := colour_of(label.rstrip(": ")):
        label = click.style(label, fg=colour)
    click.echo(label + printable(text), err=err)


def warn(text: str) -> None:
    say(text, label="warning: ", err=True)


def error(problem: Problem) -> None:
    say(problem.what, label="error: ", err=True)
    if problem.hint:
        say(problem.hint, label="hint: ", err=True)


def as_problem(cause: Exception) -> Problem:
    """Return an exception as a message with a hint. Raise it again if the user has asked for tracebacks."""
    if os.environ.get("ONTOREF_HOOK_DEBUG"):
        raise cause
    if isinstance(cause, Problem):
        return cause
    if isinstance(cause, OSError) and cause.strerror:
        where = f"{cause.filename}: " if cause.filename else ""
        return Problem(f"{where}{cause.strerror}", "Check the path, its permissions and its disk.")
    hint = "Please report it, with what ONTOREF_HOOK_DEBUG=1 prints."
    return Problem(masked(f"ontoref-hooks has a fault: {cause!r:.300}"), hint)


def notices(given: Iterable[Notice]) -> None:
    for line in dict.fromkeys(map(str, given)):
        say(line, err=True)


def document(fields: Mapping[str, object]) -> None:
    """Print the one object that `--json` promises."""
    click.echo(codec.dumps({"version": JSON_VERSION, **fields}))


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 file" or "1,200 files"."""
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def sections(given: Mapping[str, Sequence[str]]) -> list[str]:
    """Return a paragraph for each title that has lines, with those lines indented under it."""
    return ["\n  ".join([f"{title}:", *lines]) for title, lines in given.items() if lines]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print a table. In a terminal it wraps to fit; in a pipe each row is one line, however long."""
    if sys.stdout.isatty():
        from rich.console import Console

        Console().print(rich_table(headings, rows))
        return
    cells = [[_cell(text) for text in row] for row in (headings, *rows)]
    widths = [min(_WIDEST_PADDING, max(map(len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [text.ljust(width) for text, width in zip(row, widths, strict=True)]
        click.echo("  ".join(padded).rstrip())


def rich_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(_cell(text), style=colour_of(text) or "") for text in row))
    return grid


def _cell(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")
