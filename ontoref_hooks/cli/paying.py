"""`pay`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import click

from .. import clock
from ..admin import paying
from ..admin.selection import Selection
from ..admin.workspace import Workspace
from ..payment.output import excerpt
from . import forecast, options, printing, progress

_MOST_OUTPUT = 100_000  # characters of each red's


@click.command()
@options.moment(required=True)
@click.option("--sow", default="", metavar="ID", help="Only this SOW and its amendments; at Refute, a draft too.")
@options.every
@options.since
@options.as_json
@options.paths
@options.in_workspace
def pay(
    space: Workspace, at: str, sow: str, every: bool, since: str | None, as_json: bool, paths: Sequence[str]
) -> int:
    """Run the contracts that are due at a moment, with no budget.

    Exits 1 unless all is green and valid. At Commit, only a red with on_fail = "Block", or a Stop, does that.

    \b
    Example:
      ontoref-hook pay --at Commit --since origin/main
    """
    space.require_terms()
    if sow and not space.terms.settings.planner:
        space.valid_order("sow", sow)
    with progress.shown(err=as_json) as lines:
        payment = paying.pay(Selection(space, at, named=paths, every=every, since=since, sow=sow), lines)
    if as_json and not clock.interrupted():
        printing.document({"at": at, "results": payment.rows()})
    # What a person would be surprised not to see paid: an order that lacks only a signature, or the one they named.
    missed = [row for row in payment.not_due if row[2] == "unsigned" or (row[0] == sow and not payment.results)]
    forecast.show_not_due(missed, err=as_json)
    show(payment, f"at {at}", err=as_json)
    return int(payment.refuses_commit if at == "Commit" else not payment.all_green or bool(space.terms.faults))


def show(payment: paying.Payment, occasion: str, *, err: bool = False) -> None:
    if clock.interrupted():
        printing.say("Interrupted.", err=True)
        return
    for bill, result in payment.results:
        if result.outcome in ("red", "timeout"):
            printing.say(f"\n{bill.contract.name}: {bill.contract.run}", err=err)
            silent = "It ran into its timeout." if result.outcome == "timeout" else "It printed nothing."
            lines = excerpt(result.output.strip("\n"), _MOST_OUTPUT).splitlines() or [silent]
            printing.say("\n".join(f"  {line}" for line in lines) + "\n", err=err)
    printing.notices(payment.notices)
    counts = Counter(result.outcome for _, result in payment.results)
    summary = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    printing.say(f"Paid {occasion}: {summary}." if counts else f"Nothing was paid {occasion}.", err=err)
