"""Gives the current terms: the stored ones, unless one of their files has changed since they were compiled."""

from __future__ import annotations

from typing import Literal

from .. import __version__
from ..base import clock, files
from ..state import tables
from ..state.records.terms import Compilation
from ..state.store import Store
from .compiler import SETTINGS, Compiler, read_settings
from .documents import TermsReader
from .model import Settings, Terms

# What to do about stored terms that are incomplete, for lack of time or of a tool. "glance" uses them as they are.
# "hook" compiles again within a share of the budget, and "command" does so with no deadline.
Effort = Literal["glance", "hook", "command"]

HOOK_NICKEL_LIMIT = 2.0  # seconds for one Nickel file
COMMAND_NICKEL_LIMIT = 10.0
_SHARE_OF_BUDGET = 0.6  # for a compilation, when no turn is open
_SHARE_OF_TIME_LEFT = 0.5  # for a compilation, when one is
_SHARE_FOR_ONE_FILE = 0.8  # of a compilation's time


def current(store: Store, effort: Effort, seconds_left: float | None = None) -> Terms:
    """Return the terms, compiled again if need be. `seconds_left` is what remains of an open turn's budget."""
    stored = store.get(tables.COMPILATION, store.worktree.root)
    if stored and _is_current(stored) and not _could_do_better(stored, effort, seconds_left):
        terms = store.get(tables.TERMS, stored.digest)
        if terms:
            return terms
    return _compile(store, effort, seconds_left)


def settings(store: Store) -> Settings | None:
    """Return the settings as they were last compiled, or None if their file has changed since."""
    stored = store.get(tables.COMPILATION, store.worktree.root)
    file = store.worktree.path(SETTINGS)
    if stored and stored.version == __version__ and stored.stamps.get(file) == files.stamp(file):
        return stored.settings
    return None


def _is_current(stored: Compilation) -> bool:
    if stored.expires and stored.expires <= clock.now():
        return False
    return stored.version == __version__ and files.unchanged(stored.stamps)


def _could_do_better(stored: Compilation, effort: Effort, seconds_left: float | None) -> bool:
    """Return whether compiling again could finish something that the stored compilation had to leave."""
    if effort == "glance":
        return False
    _, nickel_limit = _time_limits(effort, stored.settings.budget, seconds_left)
    return not stored.complete or any(limit < nickel_limit for limit in stored.cut_at)


def _time_limits(effort: Effort, budget: float, seconds_left: float | None) -> tuple[float, float]:
    """Return the seconds for a whole compilation, and for one Nickel file."""
    if effort == "command":
        return float("inf"), COMMAND_NICKEL_LIMIT
    total = budget * _SHARE_OF_BUDGET
    if seconds_left is not None:
        total = seconds_left * _SHARE_OF_TIME_LEFT
    # One file gets less than the total. A program that never ends then meets its own limit, which is stored as its
    # result, so that it is not run again at every event.
    return total, round(min(HOOK_NICKEL_LIMIT, total * _SHARE_FOR_ONE_FILE), 1)


def _compile(store: Store, effort: Effort, seconds_left: float | None) -> Terms:
    began = clock.now_ns()
    sources = TermsReader(store.worktree)
    settings = read_settings(sources)
    total_limit, nickel_limit = _time_limits(effort, settings.budget, seconds_left)
    compiler = Compiler(store, sources, clock.Deadline(total_limit), nickel_limit)
    terms = compiler.compile(settings)

    # A file that was written just now could change again and keep its stamp, so it gets none, and is read again.
    stamps: dict[str, str | None] = dict(sources.stamps)
    for path, stamp in sources.stamps.items():
        if not files.settled(stamp, began):
            stamps[path] = None
    compilation = Compilation(
        version=__version__,
        digest=terms.digest,
        settings=settings,
        complete=compiler.complete,
        cut_at=[evaluation.cut_at for evaluation in compiler.evaluated.values() if evaluation.cut_at is not None],
        stamps=stamps,
        expires=compiler.expires,
    )
    store.put(tables.TERMS, terms.digest, terms)
    store.put(tables.COMPILATION, store.worktree.root, compilation)
    return terms
