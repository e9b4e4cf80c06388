"""A contract with `select` in a turn: which tests are asked for, and the answers that were paid ahead."""

from collections.abc import Mapping

from ..base import codec
from ..payment.bills import Ask
from ..payment.cache import Cache
from ..repo.git import Git
from ..selection import Earlier, Edit, Outcome
from ..state.records.contracts import Debt, Red, Rewritten
from ..state.records.turns import History
from ..state.store import Store
from ..state.tables import ANSWER
from ..terms.model import Contract
from ..terms.scope import Paths
from . import earlier
from .authorship import FOREIGN
from .history import Work, authors
from .turn import Turn

SHARE = 0.25  # of the budget, for the search among the tests that a turn reaches


def rewritten(history: History, work: Work, contract: Contract) -> dict[str, Rewritten]:
    return {
        path: Rewritten(
            before=earlier.name(history.opening, path, work.added),
            after=history.latest.changes.get(path, ""),
            foreign=bool(authors(history, path) & FOREIGN),
        )
        for path in work.own.read_by(contract)
    }


def edits(cache: Cache, git: Git, contract: Contract, changed: Mapping[str, Rewritten]) -> list[Edit]:
    """Raises OutOfTime."""
    texts = earlier.texts(cache.store, git, {path: change.before for path, change in changed.items()})
    inputs = Paths(changed).supporting(contract)
    return [Edit(path, texts[path], change.foreign, path in inputs) for path, change in changed.items()]


def ask(
    turn: Turn, work: Work, contract: Contract, changed: Mapping[str, Rewritten], debt: Debt | None, red: Red | None
) -> Ask:
    """`changed` is what `rewritten` gives. Raises OutOfTime."""
    cache, history, record = turn.cache, turn.tracker.history, turn.record
    own = edits(cache, turn.git, contract, changed)
    # An earlier turn's work that no test has seen widens the search. It is never served, so it proves nothing.
    unseen = [path for path in (debt.paths if debt else ()) if path not in work.own]
    others = any(authors(history, path) & FOREIGN for path in work.changed.read_by(contract))
    passes_serve = contract.cache and not others and not unseen
    sign = history.signs.get(contract.name, "") if turn.may_have_installed(contract) else ""
    return Ask(
        edits=own + [Edit(path, Earlier.UNKNOWN, foreign=True) for path in unseen],
        seconds=cache.settings.budget * SHARE,
        first=red.parts if red and contract.name in record.blocks.contracts else [],
        content_before=cache.key_of_passes(contract, history.opening, sign) if passes_serve else None,
        content_now=cache.key_of_passes(contract, history.latest),
        occasion=f"{record.opened} {record.calls.count}",
    )


def answer(store: Store, asked: Ask) -> Outcome | None:
    """The one that was paid ahead, if it still holds."""
    return store.get(ANSWER, _key(asked, failed=True)) or store.get(ANSWER, _key(asked, failed=False))


def keep_answer(store: Store, asked: Ask, tests: Outcome | None) -> None:
    for failed in (True, False):
        store.put(ANSWER, _key(asked, failed=failed), tests if tests and bool(tests.failures) == failed else None)


def _key(asked: Ask, *, failed: bool) -> str:
    """A failure holds only until the turn's next act: a migration or a build may mend it, and change no content."""
    changed = [(edit.path, edit.foreign) for edit in asked.edits]
    return codec.digest(asked.content_before, asked.content_now, changed, failed and asked.occasion)
