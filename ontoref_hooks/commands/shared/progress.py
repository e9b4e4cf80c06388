"""Runs as they go: a live line on a terminal, and one plain line for each result everywhere."""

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


class Lines:
    def __init__(self, status: Status | None, *, err: bool, with_lines: bool) -> None:
        self._status = status
        self._err = err
        self._with_lines = with_lines
        self._began = clock.ticks()

    def running(self, names: Sequence[str], waiting: int) -> None:
        if self._status:
            from rich.text import Text

            rest = f", {waiting} waiting" if waiting else ""
            self._status.update(Text(f"{clock.ticks() - self._began:.0f}s  {printable(listing(names, 3))}{rest}"))
            self._status.start()

    def finished(self, check: Check, result: Result) -> None:
        if not self._with_lines:
            return
        if self._status:
            self._status.stop()
        label = f"{OUTCOMES[result.outcome]:<11}"
        printing.say(f"{clock.span(result.seconds):>6}  {check.name}", label=label, err=self._err)


@contextmanager
def shown(*, err: bool = False, with_lines: bool = True) -> Iterator[Lines]:
    """Show the runs while they go on.

    From here on, Ctrl-C ends the runs and their children before it ends the command.
    """
    clock.stop_on_signals()
    status = None
    if sys.stderr.isatty():
        from rich.console import Console

        status = Console(stderr=True).status("")
    try:
        yield Lines(status, err=err, with_lines=with_lines)
    finally:
        if status:
            status.stop()
