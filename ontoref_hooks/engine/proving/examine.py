"""One check, from its run to its answer. A Stop, `ontoref-hook check` and the background all call `examine`."""

import os
import re
import shlex

from msgspec.structs import replace

from ... import shell, suites
from ...base import files
from ...findings import circumstances
from ...private_copy import CopyError
from ...state.records.results import WHOLE, Answer, Blame, Failure, Outcome, Result
from ...suites.model import Status, file_of
from ...system import process
from ..planning import costs, plan
from ..planning.cache import Cache
from ..running import results
from ..running.pool import FinishedTask
from ..running.runs import CheckRuns
from . import judge, proof

_SEARCHES = 4  # for a search that ends at failures which turn out not to be new
_STOPPING_SEARCHES = 2  # of those, the ones that stop at a failure
_MOST_IN_A_COMMAND = 10  # tests or files
_SHELL_SYNTAX = re.compile(r"\s*([!({#]|(for|if|while|until|case|time)\s)")  # which no assignment may stand before


# Run


def examine(runs: CheckRuns) -> Answer:
    """Run one check, and prove what fails. This is what each check's thread does."""
    try:
        if runs.task.by_test:
            answer = _examine_tests(runs)
        else:
            answer = _examine_command(runs)
        return _ready_to_show(runs, answer)
    except CopyError as error:  # only the background gets here, since it runs even the present content in the copy
        return Answer(result=Result(outcome=Outcome.CANNOT_RUN, obstacle=error.what, advice=error.hint), from_copy=True)
    except OSError as error:  # the other checks' answers still count
        advice = results.advice_on((), str(error), runs.task.check.contract)
        return Answer(result=Result(outcome=Outcome.CANNOT_RUN, obstacle=str(error), advice=advice))


def _examine_command(runs: CheckRuns) -> Answer:
    with runs.at_present() as place:
        result = runs.command(place, runs.task.check, "present")
    return _prove(runs, result)


def _examine_tests(runs: CheckRuns) -> Answer:
    """Search among the tests that the changes reach, until a failure is proven new or the time for it is up."""
    task = runs.task
    targets, seconds = _choose_tests(runs)
    answer = None
    if task.only is not None:  # these are the tests that an earlier search left, so its results stand
        answer = task.so_far
    for attempt in range(_SEARCHES):
        # If the first failures are old, there may be many such, so later searches do not stop for them.
        stop_at_failure = attempt < _STOPPING_SEARCHES and not task.finds_all
        result = runs.search(targets, seconds, stop_at_failure=stop_at_failure)
        found = _prove(runs, result)
        answer = _joined(answer, found)
        cut = {test.id for test in result.with_status(Status.CUT)}
        targets = [test for test in result.left if test not in cut]
        if seconds is not None:
            seconds -= result.searched_seconds
        is_decided = bool(found.blamed(Blame.NEW)) and not task.finds_all
        has_time = runs.deadline.left() and (seconds is None or seconds > 0)
        has_stopped_early = result.outcome is Outcome.FAILED or bool(cut)
        if is_decided or not (targets and has_time and has_stopped_early):
            break
    assert answer
    return answer


def _choose_tests(runs: CheckRuns) -> tuple[list[str] | None, float | None]:
    """Return the tests to run, the likeliest to fail first, and the seconds for the search.

    In place of the tests it returns None for a suite that is small enough to run whole.
    """
    task, suite = runs.task, runs.suite()
    if task.only is not None:
        return task.only, task.search_seconds
    whole_seconds = suites.whole_seconds(suite)
    if whole_seconds is not None and whole_seconds <= task.small_seconds:
        return None, task.search_seconds
    choice = suites.choose(runs.runner, suite, runs.edits_of_task())
    first = [test for test in task.first if test != WHOLE]
    seconds = task.search_seconds
    if seconds:
        seconds = plan.time_to_search(choice, seconds)
    return list(dict.fromkeys(first + choice.targets)), seconds


def _joined(earlier: Answer | None, later: Answer) -> Answer:
    """Return the answer of two searches together."""
    if earlier is None:
        return later
    result = results.joined(earlier.result, later.result)
    kept = [each for each in earlier.failures if each.id in result.items and each.id not in later.result.items]
    failures = kept + later.failures
    if not later.result.outcome.is_conclusive and earlier.result.outcome.is_conclusive:
        return earlier
    return replace(
        later,
        result=result,
        failures=failures,
        doubt=later.doubt or earlier.doubt,
        lacked_time=later.lacked_time or earlier.lacked_time,
        failed_together=later.failed_together or earlier.failed_together,
    )


# Prove


def _prove(runs: CheckRuns, result: Result) -> Answer:
    """Find out whether the turn's own changes caused the failures.

    If they did not, find out whether an earlier turn's did, which no check has seen yet.
    """
    task = runs.task
    if result.lacks_command and task.own_suspect:
        return proof.prove_lack_of_command(runs, result, task.own_suspect)
    answer = Answer(result=result)
    if result.outcome is Outcome.FAILED:
        answer.failures = judge.blame(result, None, judge.JudgeInputs())
        if task.own_suspect:
            answer = proof.prove(runs, result, task.own_suspect)
        if task.older_suspect and answer.result.outcome is Outcome.FAILED and not answer.blamed(Blame.NEW):
            answer = _with_older(
                answer, proof.prove(runs, result, task.older_suspect), has_own=task.own_suspect is not None
            )
    if result.made_of == "tests" and task.suspects and not answer.blamed(Blame.NEW):
        hangs = proof.prove_hang(runs, result, task.suspects[0])
        if hangs:
            blame = Blame.NEW if task.own_suspect else Blame.EARLIER_TURN
            failures = answer.failures + [replace(hang, blame=blame) for hang in hangs]
            answer = replace(answer, result=replace(result, outcome=Outcome.FAILED), failures=failures)
    return answer


def _with_older(own: Answer, older: Answer, *, has_own: bool) -> Answer:
    """Join the two proofs. A failure that is new against the changes of pending work is an earlier turn's."""
    if has_own and not older.blamed(Blame.NEW):
        return replace(own, lacked_time=own.lacked_time or older.lacked_time)
    return replace(older, failures=judge.reblamed(older.failures, Blame.NEW, Blame.EARLIER_TURN))


# Sum up


def _ready_to_show(runs: CheckRuns, answer: Answer) -> Answer:
    """Say what the failures come to for the check as a whole, and add what a reply needs to show them."""
    answer.failures = _news_first(runs, answer.failures)
    result, failures = answer.result, answer.failures
    answer.from_copy = runs.context.in_copy
    if failures and len(answer.blamed(Blame.FLAKY)) == len(failures):
        answer.result = replace(result, outcome=Outcome.FLAKY)
    elif failures and len(answer.blamed(Blame.OUTAGE)) == len(failures):
        obstacle = circumstances.outage_in(failures[0].message.splitlines())
        advice = results.advice_on((), obstacle, runs.task.check.contract)
        answer.result = replace(result, outcome=Outcome.CANNOT_RUN, obstacle=obstacle, advice=advice)
    answer.evidence = judge.evidence(result, failures)
    answer.command = _with_tools_on_path(runs, _command_for(runs, answer))
    if result.made_of == "tests" and result.outcome.is_conclusive:
        _add_what_tests_show(runs, answer)
    return answer


def _news_first(runs: CheckRuns, failures: list[Failure]) -> list[Failure]:
    """Put last the tests that are known to fail, since a notice names only the first few failures."""
    tests = [failure.id for failure in failures if failure.is_test]
    if len(tests) < 2:
        return failures
    known = suites.known_to_fail(runs.suite(), tests)
    return sorted(failures, key=lambda failure: failure.id in known)


def _command_for(runs: CheckRuns, answer: Answer) -> str:
    """Return a command that shows the failures which matter most."""
    if answer.failed_together:
        test_files = list(dict.fromkeys(map(file_of, answer.failed_together)))
        if len(test_files) > _MOST_IN_A_COMMAND:
            return runs.task.check.pasteable()
        return runs.runner.command(runs.suite(), test_files)

    failures = answer.blamed(Blame.NEW, Blame.EARLIER_TURN) or answer.failures
    tests = [failure.id for failure in failures if failure.is_test][:_MOST_IN_A_COMMAND]
    if not tests:
        return runs.task.check.pasteable()
    for position, test in enumerate(tests):
        if "***" in test:  # a secret in its parameters has been hidden, so only its definition can be named
            tests[position] = runs.runner.definition(test)
    return runs.runner.command(runs.suite(), tests)


def _with_tools_on_path(runs: CheckRuns, command: str) -> str:
    """Make a command work in the agent's own shell, whose PATH lacks the folders that the setting `path` adds."""
    contract, worktree = runs.task.check.contract, runs.context.worktree
    folders = []
    for program in contract.programs:
        file = process.which(program, runs.task.env["PATH"])
        if "/" not in program and file and file != process.which(program, os.environ.get("PATH", os.defpath)):
            folders.append(os.path.dirname(file))
    if not folders:
        return command

    spelled = []
    for folder in dict.fromkeys(folders):
        if files.under(folder, worktree.root):
            spelled.append('"$PWD"/' + shlex.quote(os.path.relpath(folder, worktree.path(contract.dir))))
        else:
            spelled.append(shlex.quote(folder))
    setting = f'PATH={":".join(spelled)}:"$PATH"'
    if len(shell.read_pattern(command).commands) > 1 or _SHELL_SYNTAX.match(command):
        return f"{setting} sh -c {shlex.quote(command)}"
    return f"{setting} {command}"


def _add_what_tests_show(runs: CheckRuns, answer: Answer) -> None:
    result = answer.result
    if old := [failure.id for failure in answer.blamed(Blame.OLD, Blame.FOREIGN) if failure.is_test]:
        suites.note_old(runs.suite(), old)
    if answer.blamed(Blame.NEW) or not runs.deadline.left():
        return
    if not results.is_complete(result) and (total := suites.count(runs.suite())) is not None:
        answer.other_tests = max(0, total - result.tests_run - len(result.with_status(Status.SKIPPED)))
    if not result.left:
        answer.untested = suites.untested(runs.runner, runs.suite(), runs.edits_of_task())


# Record


def record_result(cache: Cache, done: FinishedTask[Answer]) -> None:
    """Record the result of a task whose files held still, and what it has shown of the private copy."""
    task, answer = done.task, done.value
    cache.keep(task.check, answer.result, task.present, from_copy=answer.from_copy)
    problem = answer.copy_problem
    if task.so_far and task.so_far.from_copy and not answer.from_copy and answer.result.outcome is Outcome.PASSED:
        problem = proof.fault_of_copy(task.so_far, task.occasion)
    if problem is not None and problem != costs.of(cache.store, task.check.contract).copy_problem:
        costs.note(cache.store, task.check.contract, copy_problem=problem)
