"""`watch`: running the checks in a terminal as files change, with the loop that the hook runs in the background."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

import click
from rich.console import Group
from rich.live import Live
from rich.text import Text

from ..base import clock
from ..base.notices import Notice
from ..engine import cleanup
from ..engine.background import Loop
from ..system import load
from ..workspace import Workspace
from .shared import options, printing

_OTHER_LINES = 4  # of the screen, kept for the title, the table's headings, its last row and the cursor


class TerminalDisplay:
    """A live table on a terminal; elsewhere, a line for each change."""

    def __init__(self, live: Live | None) -> None:
        self._live = live
        self._rows: dict[str, tuple[str, str]] = {}
        self._notices: list[str] = []

    def show(self, name: str, state: str, seconds: float | None = None) -> None:
        if name in self._rows and self._rows[name][0] == state:
            return
        took = "" if seconds is None else clock.span(seconds)
        self._rows[name] = state, took
        if self._live:
            self._draw(self._live)
        else:
            printing.say(f" {took:>6}  {name}", label=f"{state:<11}")

    def keep_only(self, names: Sequence[str]) -> None:
        self._rows = {name: self._rows[name] for name in names if name in self._rows}

    def tell(self, notices: Sequence[Notice]) -> None:
        already_shown = self._notices
        self._notices = [str(notice) for notice in notices]
        if self._live:
            self._draw(self._live)
        else:
            printing.notices(notice for notice in notices if str(notice) not in already_shown)

    def _draw(self, live: Live) -> None:
        rows = [(name, *row) for name, row in self._rows.items()]
        room = max(1, live.console.height - len(self._notices) - _OTHER_LINES)
        if len(rows) > room:
            passed_last = sorted(rows, key=lambda row: row[1] == "passed")
            rows = [*passed_last[:room], (f"and {len(rows) - room} more", "", "")]
        live.update(Group(printing.rich_table(("check", "state", "took"), rows), *map(Text, self._notices)))


@click.command()
@click.option("--ahead", is_flag=True, hidden=True)  # as the hook starts it
@click.option("--clean-up", is_flag=True, hidden=True)  # as the hook starts it when the last session has ended
@options.in_workspace
def watch(space: Workspace, ahead: bool, clean_up: bool) -> None:
    """Run the checks while you edit by hand.

    It runs the trusted Turn checks in a private copy whenever the files have settled, and shows how each stands. The
    hook is correct without it. Ctrl-C ends it.

    \b
    Example:
      ontoref-hook watch
    """
    space.require_terms()
    clock.stop_on_signals()
    if clean_up:
        cleanup.drop_what_runners_kept(space.store, space.planner())
        return
    if not ahead:
        os.nice(load.NICENESS)
    printing.say(f"Watching {space.worktree.root}.")
    if sys.stdout.isatty():
        with Live() as live:
            Loop(space.worktree, TerminalDisplay(live), for_sessions=ahead).run()
    else:
        Loop(space.worktree, TerminalDisplay(None), for_sessions=ahead).run()
