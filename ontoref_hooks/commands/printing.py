"""Writing to a person's terminal, or to a pipe. Whatever a repository or a check said is shown, never obeyed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping, Sequence

import click
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from ..base import codec
from ..base.errors import Problem
from ..base.notices import Notice, masked, printable

JSON_VERSION = 1
_COLOURS = {
    "green": ("green", "in-force", "cached", "ok", "pass"),
    "red": ("red", "invalid", "error", "fail", "stop", "cannot-run"),
    "yellow": ("warning", "timeout", "defer", "untrusted", "unknown", "unsigned", "pending", "skip"),
}


def colour_of(word: str) -> str | None:
    if os.environ.get("NO_COLOR"):
        return None
    return next((colour for colour, words in _COLOURS.items() if word in words), None)


def say(text: str = "", *, label: str = "", err: bool = False) -> None:
    """`label` is a word that leads the line, in its colour."""
    colour = colour_of(label.rstrip(": "))
    click.echo((click.style(label, fg=colour) if colour else label) + printable(text), err=err)


def warn(text: str) -> None:
    say(text, label="warning: ", err=True)


def error(problem: Problem) -> None:
    say(problem.what, label="error: ", err=True)
    if problem.hint:
        say(problem.hint, label="hint: ", err=True)


def explained(cause: Exception) -> Problem:
    """In words for a person, unless they have asked for the traceback."""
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
    click.echo(codec.dumps({"version": JSON_VERSION, **fields}))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Fitted to a terminal; elsewhere one line a row, however long."""
    if sys.stdout.isatty():
        Console().print(rich_table(headings, rows))
        return
    cells = [[_cell(text) for text in row] for row in (headings, *rows)]
    widths = [min(60, max(map(len, column))) for column in zip(*cells, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))


def rich_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    grid = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(_cell(text), style=colour_of(text) or "") for text in row))
    return grid


def _cell(text: str) -> str:
    return printable(text).replace("\n", "\\n").replace("\t", " ")
