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

# How hard to try. With `glance`, stored terms do even if they are incomplete for lack of time or of a tool.
Effort = Literal["glance", "hook", "command"]

HOOK_NICKEL_LIMIT = 2.0
COMMAND_NICKEL_LIMIT = 10.0


def current(store: Store, effort: Effort, left: float | None = None) -> Terms:
    """Return the terms, compiled again if need be. `left` is the seconds that remain of an open turn's budget."""
    stored = store.get(tables.COMPILATION, store.worktree.root)
    if stored and _is_current(stored) and not _could_do_better(stored, effort, left):
        terms = store.get(tables.TERMS, stored.digest)
        if terms:
            return terms
    return _compile(store, effort, left)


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


def _could_do_better(stored: Compilation, effort: Effort, left: float | None) -> bool:
    """Return whether compiling again could finish something that the stored compilation had to leave."""
    if effort == "glance":
        return False
    _, nickel_limit = _time_limits(effort, stored.settings.budget, left)
    return not stored.complete or any(limit < nickel_limit for limit in stored.cut_at)


def _time_limits(effort: Effort, budget: float, left: float | None) -> tuple[float, float]:
    """Return the seconds for a whole compilation, and for one Nickel file."""
    if effort == "command":
        return float("inf"), COMMAND_NICKEL_LIMIT
    total = budget * 0.6
    if left is not None:
        total = left / 2
    # One file gets less than the total, so that a program that never ends meets its own limit, and is remembered.
    return total, round(min(HOOK_NICKEL_LIMIT, total * 0.8), 1)


def _compile(store: Store, effort: Effort, left: float | None) -> Terms:
    began = clock.now_ns()
    sources = TermsReader(store.worktree)
    settings = read_settings(sources)
    total_limit, nickel_limit = _time_limits(effort, settings.budget, left)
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
