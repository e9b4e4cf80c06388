"""What is due at a moment, what of that is known already, and a task for each of the rest."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from ... import runners
from ...authorship import changes as changes_of
from ...authorship.changes import Changes
from ...base import clock, codec
from ...repo.snapshot import Snapshot
from ...repo.worktree import Worktree
from ...state.records.checks import Pending
from ...state.records.results import Answer, Blame
from ...suites.model import Choice
from ...terms.model import Contract
from ...terms.patterns import Paths
from ...terms.plan import Plan, PlanRequest
from ...terms.planner import Planner
from ..running import results
from . import checks, costs
from .cache import Cache
from .checks import Check, SuspectChanges, Task, Work

SEARCH_SHARE = 0.25  # of the budget, for the search among the tests that the changes reach
_LONGEST_SEARCH = 1.8  # times that, which leaves over half of the budget for start-up and the proof
SMALL_SHARE = 0.1  # of the budget; a suite that takes no longer is run whole
UNSEEN = "."  # among the unplanned paths: whatever a command changed while the tree could not be read
_WHY_HELD = {"untrusted": "untrusted", "stop": "validity-unknown"}


class DueChecks(Struct, kw_only=True):
    """The checks that some paths make due, with those that are pending."""

    plan: Plan = field(default_factory=Plan)
    runnable: list[Check] = []
    held: list[tuple[Check, str]] = []  # what may not be run, and why
    paths: dict[str, list[str]] = {}  # by check: what makes it due; none if only pending work does
    gone: dict[str, list[str]] = {}  # by check: the {files} that it is due for, which no longer exist
    lapsed: list[str] = []  # the pending checks that are no longer in force
    asked: list[str] = []  # the paths that the planner was asked about

    @property
    def touched(self) -> set[str]:
        """The checks that paths make due, and not pending work alone."""
        return {name for name, paths in self.paths.items() if paths}


class Agenda(Struct, kw_only=True):
    """What is due for some work, sorted by what has to be done about it."""

    due: DueChecks = field(default_factory=DueChecks)
    passed: list[Task] = []  # known to pass on this content
    answered: list[tuple[Task, Answer]] = []  # by the background, or by `check`
    to_run: list[Task] = []
    held: list[tuple[Task, str]] = []  # what may not be run, and why

    @property
    def passed_answers(self) -> list[tuple[Task, Answer]]:
        """An answer for each task that is known to pass."""
        return [(task, Answer(result=results.passed(task.check))) for task in self.passed]


def find_due(
    planner: Planner,
    request: PlanRequest,
    pending: Mapping[str, Pending],
    unplanned: Sequence[str],
    deadline: clock.Deadline,
) -> DueChecks:
    """Ask the planner. Raises OutOfTime."""
    asked = [*request.paths.all, *unplanned]
    if planner.terms.settings.planner:  # an outside planner knows of pending work only by its paths
        asked += (path for work in pending.values() for path in work.paths)
    plan = planner.plan(replace(request, paths=Paths(asked), pending=pending), deadline)
    found = DueChecks(plan=plan, paths={due.contract.name: due.paths for due in plan.due}, asked=Paths(asked).all)
    for due in plan.due:
        if work := pending.get(due.contract.name):
            due.paths = sorted({*due.paths, *work.paths})
    _add_checks(found, planner.worktree, deadline)
    knows_all_terms = not (plan.failed or request.sow or any(sow.invalid for sow in planner.terms.sows))
    if knows_all_terms:
        undecided = {f"{sow}/{contract}" for sow, contract, why in plan.not_due if why in ("unknown", "invalid")}
        found.lapsed = sorted(pending.keys() - found.paths.keys() - undecided)
    return found


def _add_checks(found: DueChecks, worktree: Worktree, deadline: clock.Deadline) -> None:
    """Make a check of each contract that the plan has as due, and sort them by whether they may be run."""
    wanted = {due.contract.name: due for due in found.plan.due if due.action != "skip"}
    listing = clock.Deadline(max(0.2, deadline.left()), grace=0.2)  # a check is needed even to put it off
    made = {check.name: check for check in checks.make(worktree, wanted.values(), listing)}
    for name, due in wanted.items():
        check = made.get(name)
        if due.contract.per_file:
            found.gone[name] = sorted(set(due.paths).difference(check.files if check else ()))
        if check and due.action == "run":
            found.runnable.append(check)
        elif check:
            found.held.append((check, _WHY_HELD[due.action]))


def make_agenda(
    cache: Cache,
    planner: Planner,
    work: Work,
    pending: Mapping[str, Pending],
    unplanned: Sequence[str],
    deadline: clock.Deadline,
    moments: Collection[str] = ("Turn",),
) -> Agenda:
    """Return what the work makes due, and the pending work with it. Work that changed nothing makes nothing due."""
    changes = work.changes
    if not changes.own.all:
        return Agenda()
    pending = {name: each for name, each in pending.items() if each.is_for_a_stop}
    if UNSEEN in unplanned:
        unplanned = [*unplanned, *changes.present.changes]
    due = find_due(planner, PlanRequest(moments=moments, paths=changes.own), pending, unplanned, deadline)
    agenda = Agenda(due=due)
    earlier = changes.earlier()

    def task_for(check: Check) -> Task:
        return _task_for_work(cache, check, work, earlier, due.paths[check.name], pending.get(check.name))

    agenda.held = [(task_for(check), why) for check, why in due.held]
    for check in due.runnable:
        passed = cache.passed_parts(check, changes.present)
        if passed:
            agenda.passed.append(task_for(check.only(passed)))
        if rest := sorted(set(check.parts).difference(passed)):
            _add(agenda, cache, task_for(check.only(rest)), work)
    return agenda


def _add(agenda: Agenda, cache: Cache, task: Task, work: Work) -> None:
    """Add a task to what has to be run, less what the background or `check` has done of it."""
    answer = cache.answer(task)
    if answer is None or task.older_suspect:
        agenda.to_run.append(task)
    elif _still_holds(answer, work):
        agenda.answered.append((task, answer))
    elif answer.result.made_of == "tests" and answer.failures and not answer.blamed(Blame.NEW):
        agenda.to_run.append(replace(task, only=[failure.id for failure in answer.failures], so_far=answer))
    else:
        agenda.to_run.append(replace(task, so_far=answer))


def _still_holds(answer: Answer, work: Work) -> bool:
    """Tell whether an answer on record still stands.

    A failure holds only until the turn's next act: a migration or a build may fix it, and change no content.

    One that was seen only in the copy holds if it is proven new. Any other may be the fault of the copy.
    """
    if not answer.result.outcome.is_conclusive:
        return False
    if not answer.failures:
        return True
    return answer.occasion == work.occasion and (not answer.from_copy or bool(answer.blamed(Blame.NEW)))


def plain_task(cache: Cache, check: Check, present: Snapshot) -> Task:
    """Return the task that runs a check's command as it is written, and proves nothing."""
    contract = check.contract
    alike = [each for each in cache.terms.contracts if (each.run, each.dir) == (contract.run, contract.dir)]
    selecting = next((each for each in (contract, *alike) if each.select), None)
    select = selecting.select if selecting else ""
    record = Path(cache.store.folder, "reach", codec.digest(select, contract.run, contract.dir))
    task = Task(check=check, present=present, env=cache.environment.variables_for(contract.dir), record=record)
    cache.environment.fingerprint(contract)  # before a run can touch it
    if selecting:
        # Another check's whole run only keeps a record fresh. Making one would slow a job in CI, to no purpose.
        records_reach = selecting is contract or record.exists()
        content_key = cache.key_of_tests(selecting, present)
        return replace(task, runner=select, records_reach=records_reach, content_key=content_key)
    runner = runners.found_in(contract.run)
    return replace(task, runner=runner.name if runner else "")


def by_test(cache: Cache, task: Task) -> Task:
    """Return the task as a turn has it done, which is by test where the check has `select`."""
    if not costs.runs_by_test(cache.store, task.check.contract):
        return task
    budget = cache.settings.budget
    return replace(task, by_test=True, search_seconds=budget * SEARCH_SHARE, small_seconds=budget * SMALL_SHARE)


def time_to_search(choice: Choice, usual_seconds: float) -> float:
    """Return the time for a search among some tests. Where those would take minutes, it is longer than usual."""
    longest = _LONGEST_SEARCH * usual_seconds
    return max(usual_seconds, min(choice.guessed_seconds / 10, longest))


def _task_for_work(
    cache: Cache, check: Check, work: Work, earlier: Snapshot, paths: list[str], pending: Pending | None
) -> Task:
    contract, changes = check.contract, work.changes
    task = by_test(cache, plain_task(cache, check, changes.present))
    task.paths = sorted({*paths, *changes.own.read_by(contract), *(pending.paths if pending else ())})
    task.occasion = work.occasion
    task.has_blocked = check.name in work.blocked_for
    task.blocked_for = work.blocked_for.get(check.name, [])
    task.first = [*work.run_first.get(check.name, ()), *task.blocked_for]
    if changes.own.making_due(contract):
        task.own_suspect = _suspect(cache, check, changes, earlier, work.earlier_fingerprints.get(check.name, ""))
    if pending and not was_left_only_by(pending, work):
        task.older_suspect = older_suspect(cache, check, pending, changes)
    return task


def was_left_only_by(pending: Pending, work: Work) -> bool:
    """Tell whether pending work was left by an earlier Stop of this very turn, and by nothing else."""
    return pending.turn == work.opened and not pending.grown_by_others


def older_suspect(cache: Cache, check: Check, pending: Pending, since: Changes) -> SuspectChanges:
    """Return the changes that pending work holds, with those made since, which may build on them."""
    changes = changes_of.of_edits(cache.store.worktree, since.as_edits() | pending.edits, since.present)
    suspect = _suspect(cache, check, changes, changes.earlier(), "")
    if not pending.edits:
        return SuspectChanges(changes=changes.only(()), on_record=pending.earlier_result)
    return replace(suspect, on_record=suspect.on_record or pending.earlier_result)


def _suspect(
    cache: Cache, check: Check, changes: Changes, earlier: Snapshot, earlier_fingerprint: str
) -> SuspectChanges:
    contract = check.contract
    fingerprint = cache.environment.fingerprint(contract)
    suspect = SuspectChanges(changes=changes)
    if cache.key(contract, earlier) == cache.key(contract, changes.present):
        return suspect  # what is undone lies outside of what the check is known to read
    suspect.content_key = cache.key_of_tests(contract, earlier)
    parts = _earlier_parts(contract, check, changes)
    suspect.on_record = cache.get_all(contract, earlier, parts, fingerprint)
    if not suspect.on_record and earlier_fingerprint not in ("", fingerprint):
        suspect.on_record = cache.get_all(contract, earlier, parts, earlier_fingerprint)
        suspect.changed_environment = True
    if suspect.on_record:
        variables = cache.environment.digest_of_variables(contract)
        suspect.other_variables = suspect.on_record.variables not in ("", variables)
    return suspect


def _earlier_parts(contract: Contract, check: Check, changes: Changes) -> list[str]:
    if not check.files:
        return check.parts
    return sorted(set(check.files).difference(changes.added).union(Paths(changes.deleted).in_scope(contract)))
