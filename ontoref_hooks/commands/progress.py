"""Runs as they go: a live line on a terminal, and one plain line for each result everywhere."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.status import Status
from rich.text import Text

from ..base import clock
from ..base.notices import listing, printable
from ..payment.bills import Bill
from ..payment.results import Result
from . import printing


class Lines:
    def __init__(self, status: Status | None, *, err: bool) -> None:
        self._status, self._err, self._began = status, err, clock.ticks()

    def running(self, names: Sequence[str], waiting: int) -> None:
        if self._status:
            rest = f", {waiting} waiting" if waiting else ""
            self._status.update(Text(f"{clock.ticks() - self._began:.0f}s  {printable(listing(names, 3))}{rest}"))
            self._status.start()

    def finished(self, bill: Bill, result: Result) -> None:
        if self._status:
            self._status.stop()
        printing.say(
            f"{clock.span(result.elapsed):>6}  {bill.contract.name}", label=f"{result.outcome:<11}", err=self._err
        )


@contextmanager
def shown(*, err: bool = False) -> Iterator[Lines]:
    """From here on, Ctrl-C ends the runs and their children before it ends the command."""
    clock.stop_on_signals()
    status = None
    if sys.stderr.isatty():
        status = Console(stderr=True).status("")
    try:
        yield Lines(status, err=err)
    finally:
        if status:
            status.stop()
