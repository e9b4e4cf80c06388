"""A contract with `select` in a turn: which tests are asked for, and what is left owing of them."""

from collections.abc import Mapping

from ..base import codec
from ..payment.bills import Ask
from ..payment.cache import Cache
from ..repo.git import Git
from ..selection import Earlier, Edit
from ..state.records import Debt, History, Rewritten
from ..terms.model import Contract
from ..terms.scope import Paths
from . import earlier
from .authorship import FOREIGN
from .history import Work, authors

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
    cache: Cache,
    git: Git,
    history: History,
    work: Work,
    contract: Contract,
    debt: Debt | None,
    failed: list[str],
    may_have_installed: bool,
) -> Ask:
    """`failed` holds the tests for which the turn has been blocked. Raises OutOfTime."""
    own = edits(cache, git, contract, rewritten(history, work, contract))
    # An earlier turn's work that no test has seen widens the search. It is never served, so it proves nothing.
    unseen = [
        Edit(path, Earlier.UNKNOWN, foreign=True) for path in (debt.paths if debt else ()) if path not in work.own
    ]
    others = any(authors(history, path) & FOREIGN for path in work.changed.read_by(contract))
    sign = history.signs.get(contract.name, "") if may_have_installed else ""
    return Ask(
        edits=own + unseen,
        seconds=cache.settings.budget * SHARE,
        first=failed,
        content_before=None if others or unseen else cache.key(contract, history.opening, sign=sign),
        content_now=cache.key(contract, history.latest),
    )


def key(asked: Ask) -> str:
    """Under which an answer that was paid ahead is kept."""
    return codec.digest(asked.content_before, asked.content_now, [(edit.path, edit.foreign) for edit in asked.edits])
