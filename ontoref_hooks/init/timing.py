"""`init`'s trial of the checks that it found: does each run, does it leave the files alone, and what does it cost?

A check's first run is "cold": it fills the tool's caches. The second, "warm" run shows what a turn would wait. The runs
are made in the private copy, so a check that rewrites or deletes files harms nothing.
"""

import os
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock, files
from ..base.notices import listing, quoted
from ..engine import on_request
from ..engine.on_request import Progress
from ..engine.planning import checks as engine_checks
from ..engine.planning import costs, known_failures
from ..engine.planning.cache import Cache
from ..engine.running import pool, results
from ..engine.running.runs import RunContext
from ..findings.model import NOT_RUN, is_test
from ..private_copy import CopyError
from ..repo.git import Git
from ..repo.snapshot import Snapshot
from ..state.records.results import Outcome, Result
from ..suites.model import Status
from ..terms.model import Contract, Settings, Terms
from ..terms.patterns import Paths
from ..terms.plan import Due
from ..terms.planner import Planner
from ..terms.trust import Trust
from ..workspace import Workspace
from . import entries
from .discover import FoundCheck, Skipped
from .entries import TimedCheck
from .terms_file import CHECKS_FILE

TOTAL_SECONDS = 50.0  # for all runs together, so that `init` is done in a minute
RECHECK_SECONDS = 4.0  # for running again the linters that cover the files which `init` has written
_WARM_SHARE = 0.17  # the first runs leave this share of the time for the second ones
_QUICK_SECONDS = 0.5  # a first run as quick as this is not repeated
_COLD_BUDGETS = 5  # a first run is cut off after this many budgets
_COLD_SLOTS = 6  # first runs may share cores, since the second run gives the time that counts
_ONE_AT_A_TIME = "init"  # the name of a lock


class Trial(Struct, frozen=True):
    """What the runs of one check showed."""

    check: FoundCheck
    engine_check: engine_checks.Check  # the same check, in the form that the engine runs
    result: Result  # of the last run that ended, if any did
    timed_result: Result  # of the warm run if there was time for one, or else of the cold run
    rewrote: list[str]  # the project's files that it changed or deleted
    server: str  # a server that it connected to, or ""


class Trials(Struct, frozen=True):
    """What the runs of all checks showed."""

    tried: list[Trial]
    content: Snapshot  # the files that they ran on
    unignored_output: list[str]  # new files that the checks wrote, and that git does not ignore
    copy_problem: str = ""  # why nothing could be run

    @property
    def usable(self) -> list[Trial]:
        return [trial for trial in self.tried if not trial.rewrote and trial.result.outcome is not Outcome.CANNOT_RUN]


class TimingRound(Struct, kw_only=True):
    """The results of some checks that ran together on one copy."""

    results: dict[FoundCheck, Result]
    rewritten: list[str] = []  # the project's files that any of them changed or deleted


class CheckTimer:
    """Runs checks in the private copy, until a deadline. With `say` it tells why a check runs once more."""

    def __init__(
        self,
        space: Workspace,
        settings: Settings,
        progress: Progress,
        say: Callable[[str], None],
        deadline: clock.Deadline,
    ) -> None:
        self._space = space
        self._settings = settings
        self._progress = progress
        self._say = say
        self._deadline = deadline
        self._engine_checks: dict[FoundCheck, engine_checks.Check] = {}
        self._servers: dict[str, str] = {}  # by the name of the check that connected to each
        self._unignored_output: set[str] = set()
        self._copy_problem = ""

    def time_checks(self, checks: Sequence[FoundCheck]) -> Trials:
        """Run each check, and again if warm caches may make it quicker. One with no file to check is left out."""
        self._content = self._space.snapshot()
        for check in sorted(checks, key=_suites_last):
            if engine_check := self._as_engine_check(check):
                self._engine_checks[check] = engine_check
        budget = self._settings.budget
        turn_limit = entries.turn_limit(self._settings)
        cold_limits = {check: budget if check.select else _COLD_BUDGETS * budget for check in self._engine_checks}
        cold_end = self._deadline.within(self._deadline.left() * (1 - _WARM_SHARE))
        cold_slots = self._settings.jobs or max(self._settings.slots, _COLD_SLOTS)

        with pool.run_context(self._space.store, in_copy=True) as context:
            cold = self._run_on_fresh_copy(context, cold_limits, cold_end, cold_slots)
            rewriters = self._find_rewriters(context, cold)
            # A check that was cut off runs again too, but last: even part of a run warms a compiler's cache.
            again = [
                each
                for each in self._engine_checks
                if _needs_warm_run(each, cold.results[each]) and each not in rewriters
            ]
            again.sort(key=lambda check: cold.results[check].outcome is Outcome.CUT_OFF)
            if again:
                self._say("A second run, with warm caches, gives the time that counts:")
            warm = self._run_on_fresh_copy(
                context, dict.fromkeys(again, turn_limit), self._deadline, self._settings.slots
            )
            rewriters |= self._find_rewriters(context, warm)

        tried = []
        for check in checks:
            if engine_check := self._engine_checks.get(check):
                result, timed_result = _best_runs(cold.results[check], warm.results.get(check), turn_limit)
                server = self._servers.get(engine_check.name, "")
                tried.append(Trial(check, engine_check, result, timed_result, rewriters.get(check, []), server))
        return Trials(tried, self._content, sorted(self._unignored_output), self._copy_problem)

    def _as_engine_check(self, check: FoundCheck) -> engine_checks.Check | None:
        """Return the check as the engine runs it, or None if it takes {files} and there are none."""
        due = Due(contract=entries.compiled(entries.for_trial(check)), paths=[])
        made = engine_checks.make(self._space.worktree, [due], clock.Deadline(), everything=True)
        return made[0] if made else None

    def _run_on_fresh_copy(
        self, context: RunContext, limits: Mapping[FoundCheck, float], deadline: clock.Deadline, slots: int
    ) -> TimingRound:
        """Run some checks on a fresh copy, and see what they have done to it."""
        found = TimingRound(results=dict.fromkeys(limits, results.not_started()))
        if not limits:
            return found
        try:
            with context.shared_copy.holding({}, deadline) as copy:
                stamps = _stamps(copy.root)
                found.results = self._run(context, limits, deadline, slots)
                found.rewritten = self._rewritten(copy.root, stamps)
                was_cut_off = any(result.outcome is Outcome.CUT_OFF for result in found.results.values())
                if not was_cut_off:  # a run that was cut off may leave files that it would have removed
                    self._unignored_output.update(path for path in Git(copy.root).paths() if path not in stamps)
        except clock.OutOfTime:
            pass
        except CopyError as error:
            if not found.rewritten:  # if files were rewritten, a check is to blame and not the copy
                self._copy_problem = str(error)
        return found

    def _run(
        self, context: RunContext, limits: Mapping[FoundCheck, float], deadline: clock.Deadline, slots: int
    ) -> dict[FoundCheck, Result]:
        """Run checks side by side, except those that run the project's code, since two might share a database."""
        limited = []
        for check, limit in limits.items():
            lock = check.lock or (_ONE_AT_A_TIME if check.runs_code else "")
            run = self._engine_checks[check]
            limited.append(replace(run, contract=replace(run.contract, timeout=limit, lock=lock)))
        store = self._space.store
        terms = Terms(settings=replace(self._settings, jobs=slots))
        planner = Planner(self._space.worktree, terms, Trust(store, assumed=True), now=0, probe_limit=0)
        ended = on_request.run_whole(
            Cache(store, planner), context, limited, self._content, self._progress, deadline, role=""
        )
        self._servers |= {done.task.name: done.server for done in ended if done.server}
        return {check: done.value.result for check, done in zip(limits, ended, strict=True)}

    def _rewritten(self, root: str, stamps: Mapping[str, str]) -> list[str]:
        """Return the user's files that are no longer the same in the copy."""
        touched = [path for path, stamp in stamps.items() if files.stamp(f"{root}/{path}") != stamp]
        return [path for path in touched if _bytes_of(f"{root}/{path}") != _bytes_of(self._space.worktree.path(path))]

    def _find_rewriters(self, context: RunContext, found: TimingRound) -> dict[FoundCheck, list[str]]:
        """Find which checks changed files.

        If several ran, each runs again alone, until every changed file is accounted for.
        """
        unexplained = found.rewritten
        suspects = [check for check, result in found.results.items() if result.outcome is not Outcome.NOT_STARTED]
        if unexplained and len(suspects) == 1:
            return {suspects[0]: unexplained}
        suspects.sort(key=lambda check: not check.runs_code)
        rewriters = {}
        for position, check in enumerate(suspects):
            if not unexplained or not self._deadline.left():
                break
            self._say(f"Files were changed, so {check.id} runs alone, to see whether it is the cause:")
            is_last = position == len(suspects) - 1
            limit = self._deadline.left() if is_last else self._deadline.left() / 2
            if rewritten := self._run_on_fresh_copy(context, {check: limit}, self._deadline, 1).rewritten:
                rewriters[check] = rewritten
                unexplained = [path for path in unexplained if path not in rewritten]
        return rewriters


def _stamps(root: str) -> dict[str, str]:
    return {path: files.stamp(f"{root}/{path}") for path in Git(root).paths()}


def _bytes_of(file: str) -> bytes | None:
    if not os.path.isfile(file):
        return None
    with open(file, "rb") as opened:
        return opened.read()


def _suites_last(check: FoundCheck) -> tuple[bool, bool]:
    """Return the key that puts test suites last.

    A suite with `select` runs in a turn whatever its length, so it matters least if there is no time to run it.
    """
    return check.runs_code, bool(check.select)


def _needs_warm_run(check: FoundCheck, cold: Result) -> bool:
    has_run = cold.outcome not in (Outcome.CANNOT_RUN, Outcome.NOT_STARTED)
    return has_run and not check.select and cold.seconds > _QUICK_SECONDS


def _best_runs(cold: Result, warm: Result | None, limit: float) -> tuple[Result, Result]:
    """Return the run that shows how a check ends, and the one that shows what it costs."""
    if warm and warm.outcome.is_conclusive:
        return warm, warm
    if warm and warm.seconds >= min(limit, cold.seconds):
        return cold, warm
    return cold, cold


# What the timing runs showed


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
        return _reports_each_test(trial) and all(failure.message.endswith(NOT_RUN) for failure in failures)
    return _reports_each_test(trial) or (trial.check.runs_code and _ends_in_import_error(result.output))


def _reports_each_test(trial: Trial) -> bool:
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
        seconds=trial.timed_result.seconds,
        finished=trial.timed_result.outcome.is_conclusive,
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
            if contract.run != trial.engine_check.contract.run:
                continue
            run = replace(trial.engine_check, contract=contract)
            # With the time of a run that was cut off, a Turn check would be given up as too slow.
            if trial.timed_result.outcome is not Outcome.CUT_OFF or contract.pay_at != "Turn":
                costs.learn(space.store, run, trial.timed_result, space.terms.settings.budget)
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
        paths = written.in_scope(trial.engine_check.contract)
        if paths and trial.result.outcome is Outcome.PASSED and not trial.check.runs_code:
            linters[trial.check] = paths
    return linters


def recorded_seconds(space: Workspace, contract: Contract) -> tuple[float, bool]:
    """Return the least time that a contract is known to take, and whether a run of it has ever finished."""
    cost = costs.of(space.store, contract)
    return max(cost.measured or 0, cost.at_least), cost.measured is not None
