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

_LATER = ("Commit", "Receipt")
_SETTING_UP = ("cd", "set", "export", "echo", "printf", "true", ":", ".", "source", "exit")
# Options that change what a tool says or when it gives up, and not what work it sets out to do.
_SAME_WORK = """
    -- -q -qq -v -vv -vvv -s -x -ra --quiet --verbose --silent --color --no-color --tb --no-header --durations
    --reporter --message-format --nocapture --no-fail-fast --maxfail --locked --offline --frozen -count
""".split()  # noqa: SIM905


def priced_later(turn: Turn, terms: Terms, script: shell.Script) -> list[Notice]:
    """Return one notice for each slow check that a shell command is about to run whole."""
    programs = {command.program for command in script.commands}.difference(_SETTING_UP)
    notices = {}
    # A suite that is also checked in each turn comes last, so that the pointer to `check` is what is said of it.
    for contract in sorted(terms.contracts, key=lambda each: each.pay_at == "Turn"):
        if not any(program in contract.run for program in programs) or not _has_cheaper_way(turn, contract):
            continue
        if not _is_run(turn, contract, script) or not _is_live(turn, terms, contract):
            continue
        if time := _time_if_slow(turn, terms, contract):
            text = _advice(turn, contract, time)
            notice = Notice(code="priced-later", subject=contract.name, text=text, to="both", about=text)
            notices[contract.run, contract.dir] = notice
    return list(notices.values())


def _has_cheaper_way(turn: Turn, contract: Contract) -> bool:
    if contract.pay_at == "Turn":
        return costs.runs_by_test(turn.store, contract)
    return contract.pay_at in _LATER


def _time_if_slow(turn: Turn, terms: Terms, contract: Contract) -> str:
    """Return in words how long the check's command takes; or "" if it is not known to outlast the budget.

    A turn runs only some of a suite's tests, so the time of the whole may be known only from another contract with the
    same command, or from the times of its tests.
    """
    budget = terms.settings.budget
    alike = [each for each in terms.contracts if (each.run, each.dir) == (contract.run, contract.dir)]
    learnt = [costs.of(turn.store, each) for each in alike]
    measured = [cost.measured for cost in learnt if cost.measured is not None]
    if contract.select and (seconds := _seconds_of_tests(turn, contract)) is not None:
        measured.append(seconds)
    expected = max(measured or [each.cost or 0 for each in alike])
    cut_off_at = max(cost.at_least for cost in learnt)
    if expected > max(budget, cut_off_at):
        return f"about {clock.span(expected)}"
    # `init` stops a run when the budget is nearly used up, and so never sees one outlast it.
    if cut_off_at > budget or (not measured and cut_off_at >= costs.TOO_SLOW_SHARE * budget):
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


def _advice(turn: Turn, contract: Contract, time: str) -> str:
    if contract.pay_at == "Turn":
        return (
            f"This runs all of {contract.name}, which takes {time}. {_known(turn, contract)}"
            "`ontoref-hook check` runs just the tests that your changes reach, and says which failures are new."
        )
    return (
        f"This runs {contract.name}, which takes {time} and is left to {contract.pay_at}, "
        f"not in each turn. {_known(turn, contract)}Run it now only if the task needs it."
    )


def _is_run(turn: Turn, contract: Contract, script: shell.Script) -> bool:
    """Word for word: with other arguments, a test runner is mostly doing a small part of the work."""
    read = shell.read(contract.run, turn.worktree.path(contract.dir))
    wanted = [command for command in read.commands if command.program not in _SETTING_UP]
    typed = all(any(_is_same(command, theirs) for theirs in script.commands) for command in wanted)
    return bool(wanted) and typed and FILES not in contract.run


def _is_same(ours: shell.Command, theirs: shell.Command) -> bool:
    """Tools look upwards for their project, so a sub-folder will do, but not a sibling package."""

    def words(command: shell.Command) -> list[str]:
        return [command.program, *sorted(w for w in command.argv[1:] if w.partition("=")[0] not in _SAME_WORK)]

    elsewhere = ours.folder and theirs.folder and not files.under(theirs.folder, ours.folder)
    return words(ours) == words(theirs) and not elsewhere


def _is_live(turn: Turn, terms: Terms, contract: Contract) -> bool:
    """Tell whether the contract is in force.

    A warning is not worth a probe, so one that has not been run is taken to say yes.
    """
    presumed = {sow.path: turn.record.readings.get(sow.path) is not False for sow in terms.sows}
    request = plan.PlanRequest(moments=[contract.pay_at], paths=Paths(()), regardless=True)
    made = plan.make(lineage.standings(terms.sows, clock.now(), presumed), request, lambda _: True)
    return any(due.contract is contract for due in made.due)


def _known(turn: Turn, contract: Contract) -> str:
    try:
        content = turn.tracker.history.latest if turn.tracker.fresh else turn.store.snapshot(turn.budget.for_checks())
    except clock.OutOfTime:
        return ""
    recorded = turn.cache.get(contract, content)
    if recorded is None:
        return ""
    return f"It {'passed' if recorded.passed else 'failed'} on this very content at {clock.moment(recorded.at)}. "
