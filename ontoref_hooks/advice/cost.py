"""[priced-later]: the agent is about to run by hand what the terms price at a later moment."""

from __future__ import annotations

from .. import clock, shell
from ..notices import Notice
from ..terms.model import FILES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..terms.model import Contract, Terms
    from ..turn.turn import Turn

_VERBOSITY = ("-q", "-qq", "-v", "-vv", "--quiet", "--verbose", "--silent")
_SETTING_UP = ("cd", "set", "export", "echo", "printf", "true", ":", ".", "source", "exit")


def priced_later(turn: Turn, terms: Terms, script: shell.Script) -> list[Notice]:
    programs = {command.program for command in script.commands}.difference(_SETTING_UP)
    later = [c for c in terms.contracts if c.pay_at in ("Commit", "Receipt") and any(p in c.run for p in programs)]
    if not later:
        return []
    from ..payment import costs
    from ..terms import lineage

    presumed = {sow.path: turn.state.readings.get(sow.path) is not False for sow in terms.sows}
    in_force = {s.order.id for s in lineage.standings(terms.sows, clock.now(), presumed) if s.state == "in-force"}
    notices = {}
    for contract in (contract for contract in later if contract.sow in in_force):
        cost = costs.of(turn.store, contract)
        price = cost.estimate(contract) or cost.at_least
        if price > terms.settings.budget and _is_run(contract, turn.worktree.path(contract.dir), script):
            text = (
                f"This runs {contract.name}, which takes about {clock.span(price)} and is paid at {contract.pay_at}, "
                f"not in each turn. {_known(turn, contract)}Run it now only if the task needs it."
            )
            notices[contract.run] = Notice(code="priced-later", subject=contract.name, text=text, to="both", about=text)
    return list(notices.values())


def _is_run(contract: Contract, folder: str, script: shell.Script) -> bool:
    """Word for word: with more arguments, a test runner is mostly doing a small part of the work."""

    def words(command: shell.Command) -> list[str]:
        return [command.program, *sorted(word for word in command.argv[1:] if word not in _VERBOSITY)]

    wanted = [c for c in shell.read(contract.run, folder).commands if c.program not in _SETTING_UP]
    typed = [words(command) for command in script.commands]
    return bool(wanted) and FILES not in contract.run and all(words(command) in typed for command in wanted)


def _known(turn: Turn, contract: Contract) -> str:
    verdict = turn.cache.get(contract, turn.history.latest) if turn.fresh else None
    if verdict is None:
        return ""
    return f"It was {'green' if verdict.green else 'red'} on this very content at {clock.moment(verdict.at)}. "
