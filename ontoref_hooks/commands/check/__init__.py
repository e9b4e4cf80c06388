"""`check`: checking some changes as the end of a turn would, at the request of an agent, a person or CI."""

import os
from contextlib import suppress

import click
from msgspec.structs import replace

from ... import hosts
from ...authorship import changes
from ...base import clock
from ...base.errors import Problem
from ...engine import on_request
from ...engine.planning.cache import Cache
from ...engine.planning.checks import Work
from ...engine.turn import Turn
from ...state import spool, tables
from ...state.records.turns import Charges, OpenTurn
from ...state.store import StateError, Store
from ...terms import fields
from ...workspace import Workspace
from ..shared import options, progress, targets
from . import output


@click.command()
@options.since
@click.option(
    "--budget",
    metavar="DURATION",
    callback=options.read_as(fields.time_limit),
    help="How long it may take. By default a turn's budget, and with --since no limit.",
)
@options.as_json
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request or a job's summary.")
@options.in_workspace
def check(space: Workspace, since: str | None, budget: float | None, as_json: bool, markdown: bool) -> int:
    """Run what the changes reach, and say which failures are new.

    The changes are the open turn's when an agent calls it, the branch's with --since, and otherwise the uncommitted
    ones. Each failure is run again without them, in a private copy, and is marked new, old, flaky or unproven.
    No file is changed, and what has passed here is not run again when the agent stops.

    Exits 1 for a failure that is new or unproven, or for a check that cannot run.

    \b
    Example:
      ontoref-hook check --budget 5m
      ontoref-hook check --since origin/main --markdown >> "$GITHUB_STEP_SUMMARY"
    """
    if as_json and markdown:
        raise click.UsageError("--json and --markdown cannot be given together.")
    space.require_terms()
    began = clock.ticks()
    if budget is None and since is None:
        budget = space.terms.settings.budget
    moments = ["Turn", "Commit"] if since else ["Turn"]
    planner = space.planner(assume_trust=True)
    spool.collect(space.store)
    try:
        work, subject = _work(space, since)
        with progress.shown(err=True, print_results=False) as display:
            checked = on_request.check(Cache(space.store, planner), planner, work, moments, budget, display)
    except clock.OutOfTime:
        if clock.interrupted():
            raise click.Abort from None
        raise Problem("the time was up before any check could start", "Give it more with --budget.") from None
    finally:
        _record(space)
    if clock.interrupted():
        raise click.Abort

    plan = checked.agenda.due.plan
    summary = output.summarise(checked, work, subject, clock.ticks() - began)
    summary.has_faults = bool(space.terms.faults or plan.stops or plan.failed)
    if as_json:
        click.echo(output.as_json(summary))
    elif markdown:
        click.echo(output.as_markdown(summary))
    else:
        click.echo(output.as_text(summary))
    notices = [*(fault.notice() for fault in space.terms.faults), *plan.stops, *plan.notices, *checked.notices]
    for line in dict.fromkeys(map(str, notices)):
        click.echo(output.escaped(line), err=True)
    return int(summary.has_failed)


def _work(space: Workspace, since: str | None) -> tuple[Work, str]:
    """Return the changes to check, and the words that name them in the output. Raises OutOfTime."""
    if since:
        return _work_since(space, targets.fork_point(space.git, since)), f"the changes since {since}"
    record = _turn_of_caller(space.store)
    if record is None:
        return _work_since(space, None), "the uncommitted changes"
    # This is a copy of the turn, which is never saved, so that none of this is charged to it.
    turn = Turn(space.store, replace(record, charges=Charges(budget=record.charges.budget)), clock.ticks())
    turn.tracker.look()
    return turn.work(), "this turn"


def _work_since(space: Workspace, commit: str | None) -> Work:
    """Return all that differs from a commit, which by default is HEAD."""
    present = space.snapshot()
    commit = commit or present.head
    against_commit = present if commit == present.anchor else space.snapshot(commit)
    return Work(changes=changes.since_commit(against_commit, present), occasion=str(clock.now()))


def _turn_of_caller(store: Store) -> OpenTurn | None:
    """Return the open turn of the agent that runs this command, unless it might be another agent's."""
    if not hosts.is_agent(os.environ):
        return None
    turns = {session: turn for session, turn in store.all(tables.TURN).items() if turn.calls.looked}
    if session := hosts.session_of(os.environ):
        return turns.get(session)
    if len(turns) == 1:
        return next(iter(turns.values()))
    return None


def _record(space: Workspace) -> None:
    """Put the results where the Stop finds them, even if the state cannot be written."""
    store = space.store
    if not store.in_memory:
        with suppress(StateError):
            store.commit()
            return
    spool.leave(store)
    store.discard()
    if not os.access(space.worktree.common, os.W_OK):  # this is usual in a sandbox, and there is nothing to fix
        space.state_problem = None
