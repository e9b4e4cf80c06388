"""Showing progress: a terminal gets a live line that names the running checks, and each result gets a plain line."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ...base import clock
from ...base.notices import listing, printable
from ...engine.planning.checks import Check
from ...engine.replying.wording import OUTCOMES
from ...state.records.results import Result
from . import printing

if TYPE_CHECKING:
    from rich.status import Status


class ProgressDisplay:
    """The engine tells this which checks are running and which have finished."""

    def __init__(self, spinner: Status | None, *, err: bool, print_results: bool) -> None:
        self._spinner = spinner
        self._err = err
        self._print_results = print_results
        self._began = clock.ticks()

    def running(self, names: Sequence[str], waiting: int) -> None:
        if self._spinner:
            from rich.text import Text

            rest = f", {waiting} waiting" if waiting else ""
            self._spinner.update(Text(f"{clock.ticks() - self._began:.0f}s  {printable(listing(names, 3))}{rest}"))
            self._spinner.start()

    def finished(self, check: Check, result: Result) -> None:
        if not self._print_results:
            return
        if self._spinner:
            self._spinner.stop()
        label = f"{OUTCOMES[result.outcome]:<11}"
        printing.say(f"{clock.span(result.seconds):>6}  {check.name}", label=label, err=self._err)


@contextmanager
def shown(*, err: bool = False, print_results: bool = True) -> Iterator[ProgressDisplay]:
    """Show the runs while they go on.

    From here on, Ctrl-C ends the runs and their children before it ends the command.
    """
    clock.stop_on_signals()
    spinner = None
    if sys.stderr.isatty():
        from rich.console import Console

        spinner = Console(stderr=True).status("")
    try:
        yield ProgressDisplay(spinner, err=err, print_results=print_results)
    finally:
        if spinner:
            spinner.stop()
