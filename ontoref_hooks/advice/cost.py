"""[priced-later]: the agent is about to run by hand what the terms price at a later moment."""

from __future__ import annotations

from .. import shell
from ..base import clock, files
from ..base.notices import Notice
from ..payment import costs
from ..terms import lineage, plan
from ..terms.model import FILES, Contract, Terms
from ..terms.scope import Paths
from ..turn.turn import Turn

_LATER = ("Commit", "Receipt")
_SETTING_UP = ("cd", "set", "export", "echo", "printf", "true", ":", ".", "source", "exit")
# Options that change what a tool says or when it gives up, and not what work it sets out to do.
_SAME_WORK = """
    -- -q -qq -v -vv -vvv -s -x -ra --quiet --verbose --silent --color --no-color --tb --no-header --durations
    --reporter --message-format --nocapture --no-fail-fast --maxfail --locked --offline --frozen -count
""".split()  # noqa: SIM905


def priced_later(turn: Turn, terms: Terms, script: shell.Script) -> list[Notice]:
    programs = {command.program for command in script.commands}.difference(_SETTING_UP)
    later = [c for c in terms.contracts if c.pay_at in _LATER and any(program in c.run for program in programs)]
    if not later:
        return []
    notices = {}
    for contract in later:
        cost = costs.of(turn.store, contract)
        price = max(cost.estimate(contract.cost) or 0, cost.at_least)
        if price > terms.settings.budget and _is_run(turn, contract, script) and _is_live(turn, terms, contract):
            text = (
                f"This runs {contract.name}, which takes about {clock.span(price)} and is left to {contract.pay_at}, "
                f"not in each turn. {_known(turn, contract)}Run it now only if the task needs it."
            )
            notices[contract.run] = Notice(code="priced-later", subject=contract.name, text=text, to="both", about=text)
    return list(notices.values())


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
    request = plan.Request(moments=_LATER, paths=Paths(()), regardless=True)
    made = plan.make(lineage.standings(terms.sows, clock.now(), presumed), request, lambda _: True)
    return any(due.contract is contract for due in made.due)


def _known(turn: Turn, contract: Contract) -> str:
    try:
        content = turn.tracker.history.latest if turn.tracker.fresh else turn.store.snapshot(turn.budget.for_checks())
    except clock.OutOfTime:
        return ""
    verdict = turn.cache.get(contract, content)
    if verdict is None:
        return ""
    return f"It was {'green' if verdict.green else 'red'} on this very content at {clock.moment(verdict.at)}. "
