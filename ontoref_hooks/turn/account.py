"""The account of a worktree's last turn, which `why` tells."""

from collections.abc import Sequence

from msgspec.structs import replace

from ..base import clock
from ..base.notices import Notice
from ..state import tables
from ..state.records.accounts import Account, Block, Item
from ..state.records.turns import History
from ..state.store import Store
from . import history
from .authorship import FOREIGN, OWN
from .owed import Agenda
from .rulings import Ruling
from .turn import Turn

_MOST = 200  # paths, and notices


def of(turn: Turn, agenda: Agenda, ruled: Sequence[Ruling], outcome: str, notices: Sequence[Notice]) -> Account:
    record, plan = turn.tracker.history, agenda.owed.plan
    changes = {path: whose for path in sorted(record.changes) if (whose := _whose(record, path))}
    items = {f"{sow}/{id}": Item(state="not due", detail=why) for sow, id, why in plan.not_due}
    items |= {due.contract.name: Item(state="not run", detail=due.action) for due in plan.due if due.action != "run"}
    items |= {bill.name: Item(state="known green") for bill in agenda.known}
    items |= {ruling.case.bill.name: _item(ruling) for ruling in ruled}
    return Account(
        session=turn.record.session,
        opened=turn.record.opened,
        at=clock.now(),
        outcome=outcome,
        changes=dict(list(changes.items())[:_MOST]),
        changed=len(changes),
        contracts=items,
        waited_s=round(turn.budget.longest_wait, 3),
        budget_s=turn.budget.total,
        notices=list(map(str, notices[:_MOST])),
    )


def keep(store: Store, told: Account, block: Block | None, repaired: list[str], silenced: list[str]) -> None:
    """With the blocks of the turn's earlier Stops."""
    last = store.get(tables.LAST_TURN)
    blocks = last.blocks if last and last.opened == told.opened else []
    told = replace(told, blocks=[*blocks, *filter(None, [block])], repaired=repaired, silenced=silenced)
    store.put(tables.LAST_TURN, "", told)


def _whose(record: History, path: str) -> str:
    hands = history.authors(record, path)
    if hands & OWN:
        return "shared" if hands & FOREIGN else "own"
    return "foreign" if hands & FOREIGN else "check" if hands else ""


def _item(ruling: Ruling) -> Item:
    result, tests = ruling.result, ruling.result.tests
    item = Item(
        state=result.outcome, ruling=ruling.code, detail=ruling.detail or result.obstacle, s=round(result.elapsed, 3)
    )
    if tests and result.cover.kind == "tests":
        item.tests_run, item.tests_left, item.failed = tests.ran, len(tests.left), result.failing()[:20]
    return item
