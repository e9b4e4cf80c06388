"""`statusline`: one short line for an agent client's screen. It runs no check, and stores nothing."""

import sys
from contextlib import closing

import click

from .. import hosts
from ..base import clock
from ..base.errors import Problem
from ..base.notices import listing, one_line
from ..engine import handover
from ..engine.pending import paused_until
from ..hosts.claude import status_line_event
from ..hosts.events import Event
from ..repo import worktree
from ..spend import limits, meter, totals
from ..state import tables
from ..state.store import Store
from ..terms import loading
from ..terms.model import Settings
from . import status
from .shared import printing, spent

_LONGEST_LINE = 120  # characters
_LARGEST_INPUT = 1 << 20  # bytes


@click.command()
def statusline() -> None:
    """Print one line for Claude Code's status line.

    It has this turn's spend, and what has failed or is running. In a repository with no gate it is empty.

    \b
    Example:
      ontoref-hook statusline < session.json

    \b
    In .claude/settings.json:
      "statusLine": {"type": "command", "command": "ontoref-hook statusline"}
    """
    if sys.stdin.isatty():
        raise click.UsageError("Claude Code runs this command, and gives it the session on standard input.")
    # The client shows nothing of a command that fails, so an error is printed as the line.
    try:
        event = status_line_event(sys.stdin.buffer.read(_LARGEST_INPUT))
    except (ValueError, RecursionError) as error:
        printing.say(one_line(f"ontoref-hook: the status line's input was not understood ({error})", _LONGEST_LINE))
        return
    try:
        printing.say(_line(event))
    except Problem as problem:
        printing.say(one_line(f"ontoref-hook: {problem.what}", _LONGEST_LINE))


def _line(event: Event) -> str:
    """Return the line for a session. It is empty in a repository that has no terms."""
    place = worktree.holding(event.cwd)
    if not (place and place.has_terms):
        return ""
    with closing(Store.open(place)) as store:
        if not store.get(tables.TRUST):
            return "checks are off: run ontoref-hook trust"
        terms = loading.current(store, "glance")
        parts = _spend(store, event, terms.settings) + _checks(store, status.in_force_filter(terms))
    return one_line(" · ".join(parts), _LONGEST_LINE)


def _checks(store: Store, in_force: status.NameFilter) -> list[str]:
    parts = []
    if failed := [check["contract"] for check in status.failing_checks(store, in_force)]:
        parts.append(f"failed: {listing(failed, 1)}")
    if running := handover.running(store):
        parts.append(f"running: {listing(running, 1)}")
    elif pending := status.pending_checks(store, in_force):
        parts.append(f"{len(pending)} pending")
    if paused_until(store):
        parts.append("paused")
    return parts


def _spend(store: Store, event: Event, settings: Settings) -> list[str]:
    stored = store.get(tables.METER, event.session)
    reader = hosts.named(event.host).usage
    current = spent.catch_up(meter.meter_for(stored, event, reader, store.worktree.name, clock.now()))
    total = totals.total(current.shares, settings.prices, current.calls)
    parts = [figure for figure in totals.figures(total, settings.spend, "/") if figure]
    if current.denials:
        parts.append("stopped")
    elif limits.level(total, settings.spend) == "over":
        parts.append("over the limit")
    return parts
