"""What the timing runs showed, as plain data for the rest of `init`, and as records for the first turn.

Apart from `timing`, which makes the runs, this is the only module of `init` that knows the engine's results.
"""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base.notices import listing, quoted
from ..engine import costs, known_failures
from ..engine.cache import Cache
from ..findings.model import NOT_RUN, is_test
from ..state.records.results import Outcome
from ..suites.model import Status
from ..terms.model import Contract
from ..terms.patterns import Paths
from ..workspace import Workspace
from .discover import FoundCheck, Skipped
from .entries import TimedCheck
from .terms_file import CHECKS_FILE
from .timing import Trial, Trials


class TimingSummary(Struct, frozen=True):
    usable: list[TimedCheck]
    switched_off: list[FoundCheck]  # these are written as comments, each with the reason as its `doubt`
    skipped: list[Skipped]  # every check that is not usable, and why


def summarise(trials: Trials) -> TimingSummary:
    """Sort the checks into those that can gate a turn and those that cannot."""
    summary = TimingSummary([], [], [])
    for trial in trials.tried:
        check = trial.check
        last_line = quoted(trial.result.output.strip().rpartition("\n")[2], 200)
        if trial.rewrote:
            summary.switched_off.append(replace(check, doubt=f"it changed {listing(trial.rewrote)}"))
            summary.skipped.append(
                Skipped(check.id, f"it changes {listing(trial.rewrote)} (undone, in the private copy).")
            )
        elif trial.result.outcome is Outcome.CANNOT_RUN:
            summary.skipped.append(Skipped(check.id, f"its tool is not installed, or cannot run ({last_line})."))
        elif _failed_to_start(trial):
            why = f"it failed before it ran any test ({last_line})"
            advice = f"It would protect nothing, so it is only a comment in {CHECKS_FILE}. Fix it, then switch it on."
            summary.switched_off.append(replace(check, doubt=why))
            summary.skipped.append(Skipped(check.id, f"{why}. {advice}"))
        else:
            summary.usable.append(_timed(trial))
    return summary


def _failed_to_start(trial: Trial) -> bool:
    """Say whether a suite failed without running a test, as it does with broken settings or a missing dependency."""
    result = trial.result
    if result.outcome is not Outcome.FAILED or result.reading is None or result.with_status(Status.PASSED):
        return False
    failures = [finding for finding in result.reading.findings if is_test(finding.shape)]
    if failures:
        # Without a count of the tests that passed, a file that cannot be loaded says nothing about the others.
        return _is_counted(trial) and all(failure.message.endswith(NOT_RUN) for failure in failures)
    return _is_counted(trial) or (trial.check.runs_code and _ends_in_import_error(result.output))


def _is_counted(trial: Trial) -> bool:
    """Say whether the hook follows this suite's runner test by test."""
    return trial.check.select not in ("", "name")


def _ends_in_import_error(output: str) -> bool:
    last_line = output.strip().rpartition("\n")[2]
    return last_line.startswith(("ImportError", "ModuleNotFoundError"))


def _timed(trial: Trial) -> TimedCheck:
    reading = trial.result.reading
    findings = 0
    if reading and reading.complete:
        findings = len(reading.findings)
    return TimedCheck(
        trial.check,
        seconds=trial.timed.seconds,
        finished=trial.timed.outcome.is_conclusive,
        failed=trial.result.outcome is Outcome.FAILED,
        output=trial.result.output,
        findings=findings,
    )


def record(space: Workspace, trials: Trials) -> None:
    """Store the times and the results for the contracts that were written, so that the first turn can use them."""
    cache = Cache(space.store, space.planner())
    written = [contract for contract in space.terms.contracts if contract.source == CHECKS_FILE]
    for trial in trials.usable:
        for contract in written:
            if contract.run != trial.run.contract.run:
                continue
            run = replace(trial.run, contract=contract)
            # With the time of a run that was cut off, a Turn check would be given up as too slow.
            if trial.timed.outcome is not Outcome.CUT_OFF or contract.pay_at != "Turn":
                costs.learn(space.store, run, trial.timed, space.terms.settings.budget)
            if trial.server:
                costs.note(space.store, contract, server=trial.server)
            if trial.result.outcome.is_conclusive:
                cache.keep(run, trial.result, trials.content)
                known_failures.note(space.store, run, trial.result)


def linters_to_repeat(space: Workspace, trials: Trials, host_files: Sequence[str]) -> dict[FoundCheck, list[str]]:
    """Return each linter that passed and covers files which `init` has written since, with those files."""
    changed = trials.content.differences(space.snapshot(trials.content.anchor))
    written = Paths([*changed, *host_files])
    linters = {}
    for trial in trials.usable:
        paths = written.in_scope(trial.run.contract)
        if paths and trial.result.outcome is Outcome.PASSED and not trial.check.runs_code:
            linters[trial.check] = paths
    return linters


def recorded_seconds(space: Workspace, contract: Contract) -> tuple[float, bool]:
    """Return the least time that a contract is known to take, and whether a run of it has ever finished."""
    cost = costs.of(space.store, contract)
    return max(cost.measured or 0, cost.at_least), cost.measured is not None
