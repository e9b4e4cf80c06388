"""[priced-later]: the agent is about to run a slow check that is left to a later moment, or a whole slow suite."""

from __future__ import annotations

from .. import shell, suites
from ..base import clock, files
from ..base.notices import Notice
from ..engine.planning import costs
from ..engine.planning.checks import Check
from ..engine.planning.plan import plain_task
from ..engine.running.pool import run_context
from ..engine.running.runs import CheckRuns
from ..engine.turn import Turn
from ..terms import lineage, plan
from ..terms.model import FILES, Contract, Terms
from ..terms.patterns import Paths

_LATER_MOMENTS = ("Commit", "Receipt")
_SETUP_PROGRAMS = ("cd", "set", "export", "echo", "printf", "true", ":", ".", "source", "exit")  # they do no checking
# Options that change what a tool says or when it gives up, and not what work it sets out to do.
_IGNORED_OPTIONS = """
    -- -q -qq -v -vv -vvv -s -x -ra --quiet --verbose --silent --color --no-color --tb --no-header --durations
    --reporter --message-format --nocapture --no-fail-fast --maxfail --locked --offline --frozen -count
""".split()  # noqa: SIM905


def priced_later(turn: Turn, terms: Terms, script: shell.Script) -> list[Notice]:
    """Return one notice for each slow check that a shell command is about to run whole."""
    programs = {command.program for command in script.commands}.difference(_SETUP_PROGRAMS)
    notices = {}
    # Of two contracts with one command, the later one's notice is kept. Those of `Turn` come last, because their
    # advice, to use `ontoref-hook check`, is the more useful.
    for contract in sorted(terms.contracts, key=lambda each: each.pay_at == "Turn"):
        shares_a_program = any(program in contract.run for program in programs)
        if not shares_a_program or not _has_cheaper_way(turn, contract):
            continue
        if not _runs_whole_check(turn, contract, script) or not _is_in_force(turn, terms, contract):
            continue
        if duration := _duration_if_slow(turn, terms, contract):
            text = _advice(turn, contract, duration)
            notice = Notice(code="priced-later", subject=contract.name, text=text, to="both", about=text)
            notices[contract.run, contract.dir] = notice
    return list(notices.values())


def _has_cheaper_way(turn: Turn, contract: Contract) -> bool:
    """Return whether the agent could leave the check to a later moment, or run only some of its tests."""
    if contract.pay_at == "Turn":
        return costs.runs_by_test(turn.store, contract)
    return contract.pay_at in _LATER_MOMENTS


def _runs_whole_check(turn: Turn, contract: Contract, script: shell.Script) -> bool:
    """Return whether the script holds each of the check's commands.

    The arguments have to be the same, since with others a test runner mostly does a small part of the work.
    """
    if FILES in contract.run:
        return False
    check = shell.read(contract.run, turn.worktree.path(contract.dir))
    wanted = [command for command in check.commands if command.program not in _SETUP_PROGRAMS]
    for command in wanted:
        if not any(_is_same_command(command, typed) for typed in script.commands):
            return False
    return bool(wanted)


def _is_same_command(of_check: shell.Command, typed: shell.Command) -> bool:
    """Return whether the agent has typed a check's command, in the check's folder or below it.

    Tools look upwards for their project, so a sub-folder will do, but not a sibling package.
    """
    is_elsewhere = of_check.folder and typed.folder and not files.under(typed.folder, of_check.folder)
    return _words_that_matter(of_check) == _words_that_matter(typed) and not is_elsewhere


def _words_that_matter(command: shell.Command) -> list[str]:
    arguments = [word for word in command.argv[1:] if word.partition("=")[0] not in _IGNORED_OPTIONS]
    return [command.program, *sorted(arguments)]


def _is_in_force(turn: Turn, terms: Terms, contract: Contract) -> bool:
    """Tell whether the contract is in force.

    A warning is not worth a probe, so one that has not been run is taken to say yes.
    """
    presumed = {sow.path: turn.record.readings.get(sow.path) is not False for sow in terms.sows}
    request = plan.PlanRequest(moments=[contract.pay_at], paths=Paths(()), all_due=True)
    standings = lineage.standings(terms.sows, clock.now(), presumed)
    made = plan.make(standings, request, approves=lambda command: True)
    return any(due.contract is contract for due in made.due)


def _duration_if_slow(turn: Turn, terms: Terms, contract: Contract) -> str:
    """Return in words how long the check's command takes; or "" if it is not known to outlast the budget.

    A turn runs only some of a suite's tests, so the time of the whole may be known only from another contract with the
    same command, or from the times of its tests.
    """
    budget = terms.settings.budget
    same_command = [each for each in terms.contracts if (each.run, each.dir) == (contract.run, contract.dir)]
    known_costs = [costs.of(turn.store, each) for each in same_command]
    measured = [cost.measured for cost in known_costs if cost.measured is not None]
    if contract.select and (seconds := _seconds_of_tests(turn, contract)) is not None:
        measured.append(seconds)
    stated = [each.cost or 0 for each in same_command]
    expected = max(measured or stated)
    cut_off_at = max(cost.at_least for cost in known_costs)
    if expected > max(budget, cut_off_at):
        return f"about {clock.span(expected)}"
    # `init` stops a run when the budget is nearly used up, and so never sees one outlast it.
    has_never_finished_in_time = not measured and cut_off_at >= costs.TOO_SLOW_SHARE * budget
    if cut_off_at > budget or has_never_finished_in_time:
        return f"more than {clock.span(cut_off_at)}"
    return ""


def _seconds_of_tests(turn: Turn, contract: Contract) -> float | None:
    """Return the time of a whole suite by the record of its tests, if all of them have run."""
    try:
        task = plain_task(turn.cache, Check(contract=contract), turn.tracker.history.latest)
        with run_context(turn.store) as context:
            return suites.whole_seconds(CheckRuns(context, task, turn.budget.for_checks()).suite())
    except clock.OutOfTime:
        return None


def _advice(turn: Turn, contract: Contract, duration: str) -> str:
    if contract.pay_at == "Turn":
        return (
            f"This runs all of {contract.name}, which takes {duration}. {_recorded_result(turn, contract)}"
            "`ontoref-hook check` runs just the tests that your changes reach, and says which failures are new."
        )
    return (
        f"This runs {contract.name}, which takes {duration} and is left to {contract.pay_at}, "
        f"not in each turn. {_recorded_result(turn, contract)}Run it now only if the task needs it."
    )


def _recorded_result(turn: Turn, contract: Contract) -> str:
    """Return a sentence on the check's result for the present content, or "" if none is on record."""
    try:
        if turn.tracker.fresh:
            content = turn.tracker.history.latest
        else:
            content = turn.store.snapshot(turn.budget.for_checks())
    except clock.OutOfTime:
        return ""
    recorded = turn.cache.get(contract, content)
    if recorded is None:
        return ""
    outcome = "passed" if recorded.passed else "failed"
    return f"It {outcome} on this very content at {clock.moment(recorded.at)}. "
