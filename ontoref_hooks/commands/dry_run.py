"""`dry-run`: which checks would run, and what that would cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import click

from ..base import clock
from ..base.notices import cut, listing, render
from ..engine.planning import forecast
from ..engine.planning.cache import Cache
from ..terms.patterns import Paths
from ..workspace import Workspace
from .shared import options, printing
from .shared.targets import MOMENT_IN_WORDS, Targets

_WHY_NOT_DUE = {"pay-at": "run at another moment", "scope": "no path in their scope"}


@click.command("dry-run")
@options.moment(default="Turn", show_default=True)
@options.every
@options.since
@options.as_json
@options.paths
@options.in_workspace
def dry_run(space: Workspace, at: str, every: bool, since: str | None, as_json: bool, paths: Sequence[str]) -> None:
    """Show which checks would run, and why the rest would not. None is run.

    With no PATH, --at Turn looks at the uncommitted files, --at Commit at the staged ones, and the others at all files.

    \b
    Example:
      ontoref-hook dry-run src/cart.py
    """
    space.require_terms()
    targets = Targets(space, at, named=paths, every=every, since=since)
    planner = space.planner()
    due = targets.due(planner)
    cache = Cache(space.store, planner)
    budget = space.terms.settings.budget
    expected = forecast.make(cache, due, targets.snapshot, in_turn=at == "Turn")
    unseen = []
    if at == "Turn":
        unseen = forecast.unseen_at_commit(cache, targets.snapshot, Paths(targets.uncommitted()))
    if as_json:
        printing.document(_document(at, expected, budget, unseen))
    else:
        _show(at, expected, budget, was_planned=not due.plan.failed)
        if unseen:
            printing.say(f"Left to the commit, and not yet run on these changes: {listing(unseen, 8)}")
    notices = [*(fault.notice() for fault in space.terms.faults), *due.plan.stops, *due.plan.notices]
    printing.notices(notice for notice in notices if notice.code != "untrusted")
    # Every check may be untrusted at once, and `render` sums those notices up.
    if untrusted := render(notice for notice in notices if notice.code == "untrusted"):
        printing.say(untrusted, err=True)


def _document(at: str, expected: forecast.Forecast, budget: float, unseen: list[str]) -> dict[str, object]:
    due = [
        {
            "sow": check.contract.sow,
            "contract": check.contract.id,
            "run": check.contract.run,
            "dir": check.contract.dir,
            "paths": check.paths,
            "action": check.action,
            "estimated_s": check.estimate and round(check.estimate, 3),
            "tests": check.tests,
        }
        for check in expected.due
    ]
    not_due = [{"sow": sow, "contract": contract, "why": why} for sow, contract, why in expected.not_due]
    return {
        "at": at,
        "budget_s": budget,
        "estimated_s": round(expected.estimate, 3),
        "due": due,
        "not_due": not_due,
        "unseen_at_commit": unseen,
    }


def _show(at: str, expected: forecast.Forecast, budget: float, *, was_planned: bool) -> None:
    if expected.due:
        rows = [
            (check.contract.name, check.action, _cost(check), listing(check.paths, 2), cut(check.contract.run, 100))
            for check in expected.due
        ]
        printing.table(("check", "action", "cost", "paths", "command"), rows)
        printing.say(f"\n{_totals(at, expected, budget)}")
    elif was_planned:
        printing.say(f"No check would run {MOMENT_IN_WORDS[at]}.")
    else:
        printing.say(f"It is not known which checks would run {MOMENT_IN_WORDS[at]}.")
    for check in expected.due:
        if check.tests is not None:
            printing.say(f"In {check.contract.name} the change reaches {listing(check.tests or ['no test'], 5)}.")
    show_not_due(expected.not_due)


def _totals(at: str, expected: forecast.Forecast, budget: float) -> str:
    """Return the sentence that counts the due checks and gives their cost."""
    cost = f"about {clock.span(expected.estimate)}"
    if at == "Turn":
        cost += f" of the turn's {clock.span(budget)}"
    untimed = sum(check.action == "run" and check.estimate is None for check in expected.due)
    if untimed:
        cost += f", and {untimed} not timed yet"
    counts = Counter(check.action for check in expected.due)
    actions = ", ".join(f"{count} {action}" for action, count in counts.items())
    return f"{printing.count(len(expected.due), 'check')} due {MOMENT_IN_WORDS[at]} ({actions}): {cost}."


def show_not_due(not_due: Iterable[tuple[str, str, str]], *, err: bool = False) -> None:
    """Print the checks that are not due, grouped by the reason. Each is given as (SOW, contract, reason)."""
    reasons: dict[str, list[str]] = {}
    for sow, contract, why in not_due:
        reasons.setdefault(why, []).append(f"{sow}/{contract}")
    for why, names in reasons.items():
        printing.say(f"Not due, {_WHY_NOT_DUE.get(why, why)}: {listing(names, 8)}", err=err)


def _cost(check: forecast.PlannedCheck) -> str:
    return "?" if check.estimate is None else clock.span(check.estimate)
