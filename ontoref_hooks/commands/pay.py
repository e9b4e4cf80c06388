"""`pay`: run whole checks at a moment, with no turn, no budget and no proof."""

from collections import Counter
from collections.abc import Sequence

import click
from msgspec import Struct

from ..authorship import earlier
from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice
from ..engine import on_request
from ..engine.planning import known_failures
from ..engine.planning.cache import Cache
from ..engine.planning.checks import Check
from ..engine.replying import wording
from ..engine.running import disturbance
from ..engine.running.pool import run_context
from ..state.records.results import Outcome, Result
from ..state.store import StateError
from ..system.output import excerpt
from ..terms.patterns import Paths
from ..terms.plan import Plan
from ..workspace import Workspace
from . import dry_run
from .shared import options, printing, progress
from .shared.targets import MOMENT_IN_WORDS, TURN_AND_COMMIT, Targets

_MOST_OUTPUT = 100_000  # characters of each failed check's


class PayResults(Struct, kw_only=True):
    plan: Plan
    results: list[tuple[Check, Result]] = []
    notices: list[Notice] = []
    let_pass: list[str] = []  # the checks whose failures were all on record

    @property
    def all_passed(self) -> bool:
        passes = [result.outcome is Outcome.PASSED or check.name in self.let_pass for check, result in self.results]
        return all(passes) and not self.plan.failed and not self.plan.stops

    @property
    def skipped(self) -> bool:
        """Whether some checks were due and not run, because it is not known whether they are in force."""
        return len(self.plan.runnable) < len(self.plan.due)

    @property
    def refuses_commit(self) -> bool:
        """Tell whether the results should keep the commit from being made.

        A stale contract or a typo in the terms must not keep anyone from committing the fix.
        """
        failed = [check for check, result in self.results if result.outcome is Outcome.FAILED]
        blocking = [check for check in failed if check.contract.on_fail == "Block" and check.name not in self.let_pass]
        return bool(self.plan.stops or blocking)

    def rows(self) -> list[dict[str, object]]:
        return [
            {
                "sow": check.contract.sow,
                "contract": check.contract.id,
                "verdict": result.outcome.value,
                "elapsed_s": round(result.seconds, 3),
            }
            for check, result in self.results
        ]


@click.command()
@options.moment()
@click.option(
    "--known-reds",
    type=click.Choice(["refuse", "allow"]),
    default="refuse",
    show_default=True,
    help="With allow, a check counts as passed if all of its failures were on record before these changes.",
)
@click.option(
    "--sow",
    default="",
    metavar="ID",
    help="Run only the checks of the file in .ontoref/sows/ with this id, and of the files that amend it. "
    "With --at Refute, that file need not be in force yet.",
)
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
    """Run checks in full, with no budget.

    It runs the checks whose pay_at is the one given with --at, and whose scope has a changed file. With --since and no
    --at, it runs those of both Turn and Commit.

    Exits 1 if a check does not pass, or if the terms have a fault. With --at Commit it exits 1 only if a check with
    on_fail = "Block" fails, or if it cannot tell whether terms with on_unknown = "Stop" are in force.

    \b
    Example:
      ontoref-hook pay --since origin/main
    """
    if not at and not since:
        raise click.UsageError("Missing option '--at'. Only --since does without it.")
    at, allow = at or TURN_AND_COMMIT, known_reds == "allow"
    targets = Targets(space, at, named=paths, every=every, since=since, sow=sow)
    if at != "Commit":
        space.require_terms()
        return int(not _pay(targets, as_json, allow).all_passed or bool(space.terms.faults))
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


def _pay(targets: Targets, as_json: bool, allow_known: bool) -> PayResults:
    space, at, sow = targets.space, targets.moment, targets.sow
    if sow and not space.terms.settings.planner:
        space.valid_order("sow", sow)
    with progress.shown(err=as_json) as lines:
        found = run(targets, lines, allow_known=allow_known)
    if as_json and not clock.interrupted():
        printing.document({"at": at, "results": found.rows()})
    # What a person would be surprised not to see run: an order that lacks only a signature, or the one they named.
    missed = [row for row in found.plan.not_due if row[2] == "unsigned" or (row[0] == sow and not found.results)]
    dry_run.show_not_due(missed, err=as_json)
    show(found, MOMENT_IN_WORDS[at], err=as_json)
    return found


def run(targets: Targets, lines: on_request.Progress, *, allow_known: bool = False) -> PayResults:
    """Run what is due, and put the results on record."""
    space, store = targets.space, targets.space.store
    planner, pending = space.planner(on_purpose=True), targets.pending
    due, cache = targets.due(planner), Cache(store, planner)
    faults = [fault.notice() for fault in space.terms.faults]
    found = PayResults(plan=due.plan, notices=[*faults, *due.plan.stops, *due.plan.notices])
    if due.runnable:
        with run_context(store) as context:
            ended = on_request.run_whole(cache, context, due.runnable, targets.snapshot, lines, clock.Deadline(), "pay")
        found.notices += on_request.record_undisturbed(cache, ended, targets.snapshot)[1]
        for done in ended:
            found.results.append((done.task.check, done.value.result))
            on_request.apply_to_pending(pending, done)
        _note_failures(targets, found, allow_known)
    if targets.takes_pending and not due.plan.failed:
        pending.drop_obsolete(due)
        all_ended = all(result.outcome.is_conclusive for _, result in found.results)
        if all_ended and not targets.sow and not found.skipped:
            pending.clear_unplanned()
    earlier.tidy(store)
    return found


def _note_failures(targets: Targets, found: PayResults, allow_known: bool) -> None:
    """Record the failures that are seen on committed content, and a known failure that has shrunk."""
    store, changed = targets.space.store, Paths(targets.uncommitted())
    for check, result in found.results:
        if result.outcome is Outcome.CANNOT_RUN:
            found.notices.append(wording.cannot_run(check.contract, result))
        is_known = result.outcome is Outcome.FAILED and known_failures.is_known(store, check, result, changed.all)
        is_being_committed = result.outcome is Outcome.PASSED and targets.moment == "Commit"
        if is_known or is_being_committed or not disturbance.reads_any(check, changed):
            known_failures.note(store, check, result)
        if is_known and allow_known:
            found.let_pass.append(check.name)
            text = f"{check.name} fails, but only with findings that were on record before these changes."
            found.notices.append(Notice(code="inherited", subject=check.name, text=text))


def show(found: PayResults, occasion: str, *, err: bool = False) -> None:
    if clock.interrupted():
        printing.say("Interrupted.", err=True)
        return
    for check, result in found.results:
        if result.outcome in (Outcome.FAILED, Outcome.CUT_OFF) and check.name not in found.let_pass:
            printing.say(f"\n{check.name}: {check.contract.run}", err=err)
            silence = "It ran into its timeout." if result.outcome is Outcome.CUT_OFF else "It printed nothing."
            lines = excerpt(result.output.strip("\n"), _MOST_OUTPUT).splitlines() or [silence]
            printing.say("\n".join(f"  {line}" for line in lines) + "\n", err=err)
    printing.notices(found.notices)
    if not found.results:
        printing.say(f"There was no check to run {occasion}.", err=err)
        return
    counts = Counter(wording.OUTCOMES[result.outcome] for _, result in found.results)
    summary = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    printing.say(f"Ran {printing.count(len(found.results), 'check')}: {summary}.", err=err)
