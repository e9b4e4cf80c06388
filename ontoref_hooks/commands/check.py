"""`check`: the Stop's answer, for an agent, a person or CI that asks."""

import os

import click
from msgspec.structs import replace

from .. import hosts
from ..authorship import changes
from ..base import clock
from ..engine import on_request
from ..engine.cache import Cache
from ..engine.tasks import Work
from ..engine.turn import Turn
from ..state import spool, tables
from ..state.records.turns import Charges, OpenTurn
from ..state.store import StateError, Store
from ..workspace import Workspace
from . import check_output, options, printing, progress, targets


@click.command()
@options.since
@click.option(
    "--budget",
    metavar="DURATION",
    callback=options.read_as("time_limit"),
    help="How long it may take. By default a turn's budget, and with --since no limit.",
)
@options.as_json
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request or a job's summary.")
@options.in_workspace
def check(space: Workspace, since: str | None, budget: float | None, as_json: bool, markdown: bool) -> int:
    """Run the checks and tests that the changes reach, and say which failures are new.

    The changes are the open turn's when an agent calls it, the branch's with --since, and otherwise the uncommitted
    ones. Each failure is run again without them, in a private copy, and is marked new, old, flaky or unproven.
    No file is changed, and what has passed here is not run again when the agent stops.

    Exits 1 for a failure that is new or unproven, or for a check that cannot run.

    \b
    Examples:
      ontoref-hook check
      ontoref-hook check --budget 5m
      ontoref-hook check --since origin/main --markdown >> "$GITHUB_STEP_SUMMARY"
    """
    if as_json and markdown:
        raise click.UsageError("--json and --markdown cannot be given together.")
    space.require_terms()
    began, store = clock.ticks(), space.store
    work, subject = _work(space, since)
    if budget is None and since is None:
        budget = space.terms.settings.budget
    planner = space.planner(on_purpose=True)
    moments = ["Turn", "Commit"] if since else ["Turn"]
    with progress.shown(err=True, with_lines=False) as lines:
        checked = on_request.check(Cache(store, planner), planner, work, moments, budget, lines)
    _record(store)
    if clock.interrupted():
        raise click.Abort

    plan = checked.agenda.due.plan
    notices = [*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices, *checked.notices]
    summary = check_output.summarise(checked, subject, clock.ticks() - began)
    summary.has_faults = bool(space.terms.faults or plan.stops or plan.failed)
    if as_json:
        printing.document(check_output.document(summary))
    else:
        printing.say(check_output.markdown(summary) if markdown else check_output.text(summary))
    printing.notices(notices)
    return int(summary.fails)


def _work(space: Workspace, since: str | None) -> tuple[Work, str]:
    """Return the work to check, and the words for it."""
    store = space.store
    record = None if since else _turn_of_caller(store)
    if record:
        # A copy of the turn, which is never saved, so that none of this is charged to it.
        turn = Turn(store, replace(record, charges=Charges(budget=record.charges.budget)), clock.ticks())
        spool.collect(store)
        turn.tracker.look()
        return turn.work(), "this turn"
    present = space.snapshot()
    base = targets.fork_point(space.git, since) if since else present.head
    against_base = present if base == present.anchor else space.snapshot(base)
    work = Work(changes=changes.since_commit(against_base, present), occasion=str(clock.now()))
    return work, f"the branch since {since}" if since else "the uncommitted changes"


def _turn_of_caller(store: Store) -> OpenTurn | None:
    """Return the open turn of the agent that runs this command. Where its host does not say which, the latest."""
    if not hosts.is_agent(os.environ):
        return None
    turns = {session: turn for session, turn in store.all(tables.TURN).items() if turn.calls.looked}
    return turns.get(hosts.session_of(os.environ)) or max(turns.values(), key=lambda turn: turn.active, default=None)


def _record(store: Store) -> None:
    """Put the results where the Stop finds them, even if the state cannot be written."""
    try:
        if not store.in_memory:
            store.commit()
            return
    except StateError:
        pass
    spool.leave(store)
    store.discard()
