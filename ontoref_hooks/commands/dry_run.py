"""`dry-run`: which checks would run, and what that would cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import click

from ..base import clock
from ..base.notices import cut, listing, render
from ..engine import forecast
from ..engine.cache import Cache
from ..terms.scope import Paths
from ..workspace import Workspace
from . import options, printing
from .targets import Targets

_WHY = {"pay-at": "run at another moment", "scope": "no path in their scope"}


@click.command("dry-run")
@options.moment(default="Turn", show_default=True)
@options.every
@options.since
@options.as_json
@options.paths
@options.in_workspace
def dry_run(space: Workspace, at: str, every: bool, since: str | None, as_json: bool, paths: Sequence[str]) -> None:
    """Show which checks would run, and why the rest would not. None is run.

    With no PATH, Turn means the uncommitted paths, Commit the staged ones, and the other moments everything.

    \b
    Example:
      ontoref-hook dry-run src/cart.py
    """
    space.require_terms()
    targets, planner = Targets(space, at, named=paths, every=every, since=since), space.planner()
    due, cache, budget = targets.due(planner), Cache(space.store, planner), space.terms.settings.budget
    made = forecast.make(cache, due, targets.snapshot, in_turn=at == "Turn")
    unseen = []
    if at == "Turn":
        unseen = forecast.unseen_at_commit(cache, targets.snapshot, Paths(targets.uncommitted()))
    if as_json:
        printing.document(_document(at, made, budget, unseen))
    else:
        _show(at, made, budget, was_planned=not due.plan.failed)
        if unseen:
            printing.say(f"Left to the commit, and not yet run on these changes: {listing(unseen, 8)}")
    notices = [*(fault.notice() for fault in space.terms.faults), *due.plan.stops, *due.plan.notices]
    printing.notices(notice for notice in notices if notice.code != "untrusted")
    if untrusted := render(notice for notice in notices if notice.code == "untrusted"):  # many are summed up
        printing.say(untrusted, err=True)


def _document(at: str, made: forecast.Forecast, budget: float, unseen: list[str]) -> dict[str, object]:
    due = [
        {
            "sow": line.contract.sow,
            "contract": line.contract.id,
            "run": line.contract.run,
            "dir": line.contract.dir,
            "paths": line.paths,
            "action": line.action,
            "estimated_s": line.estimate and round(line.estimate, 3),
            "tests": line.tests,
        }
        for line in made.due
    ]
    not_due = [{"sow": sow, "contract": contract, "why": why} for sow, contract, why in made.not_due]
    return {
        "at": at,
        "budget_s": budget,
        "estimated_s": round(made.estimate, 3),
        "due": due,
        "not_due": not_due,
        "unseen_at_commit": unseen,
    }


def _show(at: str, made: forecast.Forecast, budget: float, *, was_planned: bool) -> None:
    if made.due:
        rows = [
            (line.contract.name, line.action, _cost(line), listing(line.paths, 2), cut(line.contract.run, 100))
            for line in made.due
        ]
        printing.table(("check", "action", "cost", "paths", "command"), rows)
        untimed = sum(line.action == "run" and line.estimate is None for line in made.due)
        cost = f"about {clock.span(made.estimate)}"
        cost += f" of the turn's {clock.span(budget)}" if at == "Turn" else ""
        cost += f", and {untimed} not timed yet" if untimed else ""
        actions = ", ".join(f"{n} {action}" for action, n in Counter(line.action for line in made.due).items())
        printing.say(f"\n{len(made.due)} due at {at} ({actions}): {cost}.")
    else:
        printing.say(f"Nothing is due at {at}." if was_planned else f"What is due at {at} is not known.")
    for line in (line for line in made.due if line.tests is not None):
        printing.say(f"In {line.contract.name} the change reaches {listing(line.tests or ['no test'], 5)}.")
    show_not_due(made.not_due)


def show_not_due(not_due: Iterable[tuple[str, str, str]], *, err: bool = False) -> None:
    reasons: dict[str, list[str]] = {}
    for sow, contract, why in not_due:
        reasons.setdefault(why, []).append(f"{sow}/{contract}")
    for why, names in reasons.items():
        printing.say(f"Not due, {_WHY.get(why, why)}: {listing(names, 8)}", err=err)


def _cost(line: forecast.Line) -> str:
    return "?" if line.estimate is None else clock.span(line.estimate)
