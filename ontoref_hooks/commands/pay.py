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

_MAX_OUTPUT = 100_000  # characters that are shown of a failed check's output


class PayResults(Struct, kw_only=True):
    """What one `pay` has run, and how each run ended."""

    plan: Plan
    runs: list[tuple[Check, Result]] = []
    notices: list[Notice] = []
    allowed_to_fail: list[str] = []  # with --known-reds allow: the checks whose failures were all on record

    @property
    def all_passed(self) -> bool:
        passes = [result.outcome is Outcome.PASSED or check.name in self.allowed_to_fail for check, result in self.runs]
        return all(passes) and not self.plan.failed and not self.plan.stops

    @property
    def has_skipped_checks(self) -> bool:
        """Whether some checks were due and not run, because it is not known whether they are in force."""
        return len(self.plan.runnable) < len(self.plan.due)

    @property
    def refuses_commit(self) -> bool:
        """Whether the results should keep the commit from being made.

        A stale contract or a typo in the terms must not keep anyone from committing the fix.
        """
        failed = [check for check, result in self.runs if result.outcome is Outcome.FAILED]
        blocking = {check.name for check in failed if check.contract.on_fail == "Block"}
        return bool(self.plan.stops or blocking.difference(self.allowed_to_fail))

    def rows(self) -> list[dict[str, object]]:
        """Return the results as --json and a receipt list them."""
        return [
            {
                "sow": check.contract.sow,
                "contract": check.contract.id,
                "verdict": result.outcome.value,
                "elapsed_s": round(result.seconds, 3),
            }
            for check, result in self.runs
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

    It runs the checks whose pay_at is the one given with --at; with --since and no --at, those of Turn and Commit. With
    no PATH, --at Turn looks at the uncommitted files, --at Commit at the staged ones, and the others at all files.

    Exits 1 if a check does not pass, or if the terms have a fault. With --at Commit, a check counts only if it fails
    and has on_fail = "Block", and a fault does not count. It always exits 1 if it cannot tell whether terms with
    on_unknown = "Stop" are in force.

    \b
    Example:
      ontoref-hook pay --since origin/main
    """
    if not at and not since:
        raise click.UsageError("Missing option '--at'. Only --since does without it.")
    allow_known = known_reds == "allow"
    targets = Targets(space, at or TURN_AND_COMMIT, named=paths, every=every, since=since, sow=sow)
    if at == "Commit":
        return _pay_at_commit(targets, as_json, allow_known)
    space.require_terms()
    results = _run_and_show(targets, as_json, allow_known)
    return 0 if results.all_passed and not space.terms.faults else 1


def _pay_at_commit(targets: Targets, as_json: bool, allow_known: bool) -> int:
    """Return the exit status for git's hook. A fault in ontoref-hooks itself does not refuse the commit."""
    space = targets.space
    if not space.worktree.has_terms:  # as on a branch from before the gate
        printing.warn(str(space.no_terms_error()))
    try:
        return int(_run_and_show(targets, as_json, allow_known).refuses_commit)
    except Exception as error:
        if isinstance(error, Problem | clock.OutOfTime) and not isinstance(error, StateError):
            raise  # the user's own mistake, such as a wrong REF, must not look like a pass
        text = f"This commit is not checked: {printing.as_problem(error)}"
        printing.notices([Notice(code="internal-error", subject="pay", text=text)])
        return 0


def _run_and_show(targets: Targets, as_json: bool, allow_known: bool) -> PayResults:
    space, at, sow = targets.space, targets.moment, targets.sow
    if sow and not space.terms.settings.planner:
        space.valid_order("sow", sow)
    with progress.shown(err=as_json) as display:
        results = run(targets, display, allow_known=allow_known)
    if as_json and not clock.interrupted():
        printing.document({"at": at, "results": results.rows()})
    # Mention only the checks that the user would expect to have run: those that lack only a signature, and those of the
    # SOW that they named, if none of it ran.
    missed = [
        (sow_id, contract_id, reason)
        for sow_id, contract_id, reason in results.plan.not_due
        if reason == "unsigned" or (sow_id == sow and not results.runs)
    ]
    dry_run.show_not_due(missed, err=as_json)
    show(results, MOMENT_IN_WORDS[at], err=as_json)
    return results


def run(targets: Targets, display: on_request.Progress, *, allow_known: bool = False) -> PayResults:
    """Run what is due, and put the results on record."""
    space, store = targets.space, targets.space.store
    planner = space.planner(assume_trust=True)
    pending = targets.pending
    due = targets.due(planner)
    cache = Cache(store, planner)
    faults = [fault.notice() for fault in space.terms.faults]
    results = PayResults(plan=due.plan, notices=[*faults, *due.plan.stops, *due.plan.notices])
    if due.runnable:
        with run_context(store) as context:
            ended = on_request.run_whole(
                cache, context, due.runnable, targets.snapshot, display, clock.Deadline(), "pay"
            )
        _, notices = on_request.record_undisturbed(cache, ended, targets.snapshot)
        results.notices += notices
        for done in ended:
            results.runs.append((done.task.check, done.value.result))
            on_request.apply_to_pending(pending, done)
        _note_failures(targets, results, allow_known)
    if targets.takes_pending and not due.plan.failed:
        pending.drop_obsolete(due)
        all_ended = all(result.outcome.is_conclusive for _, result in results.runs)
        if all_ended and not targets.sow and not results.has_skipped_checks:
            pending.clear_unplanned()
    earlier.tidy(store)
    return results


def _note_failures(targets: Targets, results: PayResults, allow_known: bool) -> None:
    """Update the record of known failures, and add the notices about checks that cannot run or were failing already.

    A result is recorded only if it cannot pass off a failure of the uncommitted changes as an old one.
    """
    store = targets.space.store
    changed = Paths(targets.uncommitted())
    for check, result in results.runs:
        if result.outcome is Outcome.CANNOT_RUN:
            results.notices.append(wording.cannot_run(check.contract, result))
        is_known = result.outcome is Outcome.FAILED and known_failures.is_known(store, check, result, changed.all)
        is_being_committed = result.outcome is Outcome.PASSED and targets.moment == "Commit"
        if is_known or is_being_committed or not disturbance.reads_any(check, changed):
            known_failures.note(store, check, result)
        if is_known and allow_known:
            results.allowed_to_fail.append(check.name)
            text = f"{check.name} fails, but only with findings that were on record before these changes."
            results.notices.append(Notice(code="inherited", subject=check.name, text=text))


def show(results: PayResults, occasion: str, *, err: bool = False) -> None:
    """Print the output of the checks that failed, the notices, and a line that sums up."""
    if clock.interrupted():
        printing.say("Interrupted.", err=True)
        return
    for check, result in results.runs:
        if result.outcome in (Outcome.FAILED, Outcome.CUT_OFF) and check.name not in results.allowed_to_fail:
            printing.say(f"\n{check.name}: {check.contract.run}", err=err)
            silence = "It ran into its timeout." if result.outcome is Outcome.CUT_OFF else "It printed nothing."
            lines = excerpt(result.output.strip("\n"), _MAX_OUTPUT).splitlines() or [silence]
            printing.say("\n".join(f"  {line}" for line in lines) + "\n", err=err)
    printing.notices(results.notices)
    if not results.runs:
        printing.say(f"There was no check to run {occasion}.", err=err)
        return
    counts = Counter(wording.OUTCOMES[result.outcome] for _, result in results.runs)
    summary = ", ".join(f"{number} {outcome}" for outcome, number in counts.items())
    printing.say(f"Ran {printing.count(len(results.runs), 'check')}: {summary}.", err=err)
