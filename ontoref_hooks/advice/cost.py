"""[priced-later]: the agent is about to run by hand what the terms price at a later moment."""

from __future__ import annotations

from .. import shell
from ..base import clock, files
from ..base.notices import Notice
from ..engine import costs
from ..engine.turn import Turn
from ..terms import lineage, plan
from ..terms.model import FILES, Contract, Terms
from ..terms.scope import Paths

_LATER = ("Commit", "Receipt")
_SETTING_UP = ("cd", "set", "export", "echo", "printf", "true", ":", ".", "source", "exit")
# Options that change what a tool says or when it gives up, and not what work it sets out to do.
_SAME_WORK = """
    -- -q -qq -v -vv -vvv -s -x -ra --quiet --verbose --silent --color --no-color --tb --no-header --durations
    --reporter --message-format --nocapture --no-fail-fast --maxfail --locked --offline --frozen -count
""".split()  # noqa: SIM905


def priced_later(turn: Turn, terms: Terms, script: shell.Script) -> list[Notice]:
    programs = {command.program for command in script.commands}.difference(_SETTING_UP)
    candidates = [each for each in terms.contracts if each.pay_at in _LATER or (each.select and each.pay_at == "Turn")]
    notices = {}
    # A suite that is also checked in each turn comes last, so that the pointer to `check` is what is said of it.
    for contract in sorted(candidates, key=lambda each: each.pay_at == "Turn"):
        if not any(program in contract.run for program in programs):
            continue
        cost = costs.of(turn.store, contract)
        price = max(cost.estimate(contract.cost) or 0, cost.at_least)
        if price > terms.settings.budget and _is_run(turn, contract, script) and _is_live(turn, terms, contract):
            text = _advice(turn, contract, price)
            notices[contract.run] = Notice(code="priced-later", subject=contract.name, text=text, to="both", about=text)
    return list(notices.values())


def _advice(turn: Turn, contract: Contract, seconds: float) -> str:
    if contract.pay_at == "Turn":
        return (
            f"This runs all of {contract.name}, which takes about {clock.span(seconds)}. {_known(turn, contract)}"
            "`ontoref-hook check` runs just the tests that your changes reach, and says which failures are new."
        )
    return (
        f"This runs {contract.name}, which takes about {clock.span(seconds)} and is left to {contract.pay_at}, "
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
    """A warning is not worth a probe, so one that has not been run is taken to say yes."""
    presumed = {sow.path: turn.record.readings.get(sow.path) is not False for sow in terms.sows}
    request = plan.Request(moments=[contract.pay_at], paths=Paths(()), regardless=True)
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
