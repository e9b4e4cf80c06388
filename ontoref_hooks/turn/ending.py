"""The last step of a Stop: block the turn or close it, say why, and leave an account of it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ..base import clock, files
from ..base.notices import MOST, Notice
from ..payment.suites import selects
from ..selection import Earlier
from ..state import ledger, tables
from ..state.records.accounts import Block
from ..terms.scope import Paths
from . import account, earlier, selected, weakening, wording
from .history import Work
from .outstanding import Outstanding
from .owed import Agenda, Owed
from .rulings import Ruling
from .turn import Turn


class Settlement(Struct, kw_only=True):
    notices: list[Notice] = []
    stops: list[Notice] = []  # if there are any, the work stops
    block: Block | None = None


def reply(
    turn: Turn, work: Work, outstanding: Outstanding, agenda: Agenda, ruled: Sequence[Ruling], notices: list[Notice]
) -> Settlement:
    """An interrupted turn stays open for the next Stop."""
    store, budget, due = turn.store, turn.budget.total, agenda.owed
    notices = notices + [n for each in ruled for n in wording.notices(store, outstanding, each, budget, work.digest)]
    known = (bill.contract for bill in agenda.known)
    notices += (wording.run_whole(each) for each in known if each.select and not selects(turn.cache, each))
    if clock.interrupted():
        return Settlement(notices=notices)
    left = {name for name, red in outstanding.reds.items() if red.broken_by}
    left.update(name for name, debt in outstanding.debts.items() if not debt.by_test)
    passing = [name for name in turn.record.blocks.contracts if name not in left]
    notices += _weakened(turn, work, passing)
    silenced = [name for name in passing if any((n.code, n.subject) == ("weakened", name) for n in notices)]
    repaired = [name for name in passing if name not in silenced]

    broken = [ruling for ruling in ruled if ruling.code == "block"]
    block = _block(turn, work, broken) if broken else None
    outcome = "blocked" if block else _outcome(work, outstanding, due)
    if not block:
        turn.close(outcome, repaired, silenced)
    told = account.of(turn, agenda, ruled, outcome, notices)
    account.keep(store, told, block, repaired, silenced)
    return Settlement(notices=notices, stops=due.plan.stops, block=block)


def _block(turn: Turn, work: Work, broken: Sequence[Ruling]) -> Block:
    store, blocks, history = turn.store, turn.record.blocks, turn.tracker.history
    names = [ruling.case.bill.name for ruling in broken]
    blocks.count, blocks.total = blocks.count + 1, blocks.total + 1
    blocks.work, blocks.contracts = work.digest, sorted({*blocks.contracts, *names})
    if not history.blocked:
        history.blocked = history.latest
        earlier.keep(store, history.blocked, [*work.own.all, *history.blocked.changes])
    for asked in filter(None, (ruling.case.bill.ask for ruling in broken)):  # the next Stop has to see for itself
        selected.keep_answer(store, asked, None)
    block = Block(at=clock.now(), contracts=names, reason=wording.reason(broken, store.logs))
    blocks.shown = (blocks.shown + block.reason)[-2 * MOST :]
    store.record(ledger.Block(contracts=names[:5], count=len(names)))
    store.put(tables.LAST_BLOCK, "", block)
    return block


def _weakened(turn: Turn, work: Work, passing: Sequence[str]) -> Iterator[Notice]:
    """Of the contracts that the turn was blocked for, and that pass now."""
    texts = _changed_since_block(turn, work) if passing else {}
    for contract in (contract for contract in turn.terms.contracts if contract.name in passing):
        in_scope = [path for path in Paths(texts).in_scope(contract) if path in work.own]
        by_test = selects(turn.cache, contract)
        done = weakening.find(contract.run, in_scope, texts, selected=by_test)
        done += () if by_test else weakening.deleted_tests(turn.record.blocks.shown, texts)
        if done:
            text = f"{contract.name} passes after the block, but the turn {', and '.join(done)}."
            yield wording.weakened(contract.name, text)


def _changed_since_block(turn: Turn, work: Work) -> dict[str, tuple[str, str]]:
    """The text of each of the turn's files at its first block, and now. One that git ignores is taken for new."""
    history = turn.tracker.history
    if not (blocked := history.blocked):
        return {}
    added, _ = blocked.comings_and_goings(history.latest)
    names = {
        path: earlier.name(blocked, path, added) for path in blocked.differences(history.latest) if path in work.own
    }
    unseen = [path for path in turn.written(blocked.taken / files.SECOND_NS) if path not in work.changed]
    try:
        names |= dict.fromkeys(sorted(turn.git.ignored(unseen)) if unseen else (), "")
        texts = earlier.texts(turn.store, turn.git, names)
    except clock.OutOfTime:
        return {}
    return {
        path: (_text(before), _text(earlier.present(turn.worktree.path(path))))
        for path, before in texts.items()
        if before is not Earlier.UNKNOWN
    }


def _text(content: bytes | Earlier) -> str:
    return content.decode("utf-8-sig", "replace") if isinstance(content, bytes) else ""


def _outcome(work: Work, outstanding: Outstanding, due: Owed) -> str:
    names = set(outstanding.debts) if due.plan.failed else due.touched
    if not work.own.all:
        return "no change"
    if due.plan.stops:
        return "stopped"
    return "red" if names & outstanding.reds.keys() else "owing" if names & outstanding.debts.keys() else "green"
