"""`pay`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import click

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice
from ..payment.output import excerpt
from ..state.store import StateError
from ..workspace import Workspace
from . import dry_run, options, paying, printing, progress
from .targets import BOTH, Targets

_MOST_OUTPUT = 100_000  # characters of each red's


@click.command()
@options.moment()
@click.option(
    "--known-reds",
    type=click.Choice(["refuse", "allow"]),
    default="refuse",
    show_default=True,
    help="Whether a red fails the command when all its findings were on record before these changes.",
)
@click.option("--sow", default="", metavar="ID", help="Only this SOW and its amendments; at Refute, a draft too.")
@options.every
@options.since
@options.as_json
@options.paths
@options.in_workspace
def pay(
    space: Workspace,
    at: str | None,
    known_reds: str,
    sow: str,
    every: bool,
    since: str | None,
    as_json: bool,
    paths: Sequence[str],
) -> int:
    """Run the contracts that are due at a moment, with no budget.

    With --since and no --at, those of Turn and Commit together.

    Exits 1 unless all is green and valid. At Commit, only a red with on_fail = "Block", or a Stop, does that.

    \b
    Example:
      ontoref-hook pay --since origin/main
    """
    if not at and not since:
        raise click.UsageError("Missing option '--at'. Only --since does without it.")
    at, allow = at or BOTH, known_reds == "allow"
    targets = Targets(space, at, named=paths, every=every, since=since, sow=sow)
    if at != "Commit":
        space.require_terms()
        return int(not _pay(targets, as_json, allow).all_green or bool(space.terms.faults))
    if not space.worktree.has_terms:  # as on a branch from before the gate
        printing.warn(str(space.no_terms()))
    try:
        return int(_pay(targets, as_json, allow).refuses_commit)
    except Exception as error:
        if isinstance(error, Problem | clock.OutOfTime) and not isinstance(error, StateError):
            raise  # no fault of ours: a wrong REF, say, must not pass for an all-clear
        text = f"This commit is not checked: {printing.explained(error)}"
        printing.notices([Notice(code="internal-error", subject="pay", text=text)])
        return 0


def _pay(targets: Targets, as_json: bool, allow_known_reds: bool) -> paying.Payment:
    space, at, sow = targets.space, targets.moment, targets.sow
    if sow and not space.terms.settings.planner:
        space.valid_order("sow", sow)
    with progress.shown(err=as_json) as lines:
        payment = paying.pay(targets, lines, allow_known_reds=allow_known_reds)
    if as_json and not clock.interrupted():
        printing.document({"at": at, "results": payment.rows()})
    # What a person would be surprised not to see paid: an order that lacks only a signature, or the one they named.
    missed = [row for row in payment.not_due if row[2] == "unsigned" or (row[0] == sow and not payment.results)]
    dry_run.show_not_due(missed, err=as_json)
    show(payment, f"at {at}", err=as_json)
    return payment


def show(payment: paying.Payment, occasion: str, *, err: bool = False) -> None:
    if clock.interrupted():
        printing.say("Interrupted.", err=True)
        return
    for bill, result in payment.results:
        if result.outcome in ("red", "timeout") and bill.name not in payment.known_reds:
            printing.say(f"\n{bill.contract.name}: {bill.contract.run}", err=err)
            silent = "It ran into its timeout." if result.outcome == "timeout" else "It printed nothing."
            lines = excerpt(result.output.strip("\n"), _MOST_OUTPUT).splitlines() or [silent]
            printing.say("\n".join(f"  {line}" for line in lines) + "\n", err=err)
    printing.notices(payment.notices)
    counts = Counter(result.outcome for _, result in payment.results)
    summary = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    printing.say(f"Paid {occasion}: {summary}." if counts else f"Nothing was paid {occasion}.", err=err)
