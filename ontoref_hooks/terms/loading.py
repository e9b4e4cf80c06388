"""The terms as they are now: read back as compiled, unless one of their files has changed."""

from __future__ import annotations

from typing import Literal

from .. import __version__
from ..base import clock, files
from ..state import tables
from ..state.records.terms import Compilation
from ..state.store import Store
from .compiler import SETTINGS, Compiler, read_settings
from .model import Settings, Terms
from .sources import Sources

# How hard to try. `glance` makes do with terms that are incomplete for want of time or of a tool.
Effort = Literal["glance", "hook", "command"]

HOOK_NICKEL_LIMIT = 2.0
COMMAND_NICKEL_LIMIT = 10.0


def current(store: Store, effort: Effort, left: float | None = None) -> Terms:
    """`left` is what an open turn has of its budget."""
    known = store.get(tables.COMPILATION, store.worktree.root)
    fresh = known and known.version == __version__ and files.unchanged(known.stamps)
    expired = known and known.expires and known.expires <= clock.now()
    if known and fresh and not expired and (terms := store.get(tables.TERMS, known.digest)):
        _, nickel_limit = _allowance(effort, terms.settings.budget, left)
        may_do_better = not known.complete or any(limit < nickel_limit for limit in known.cut_at)
        if effort == "glance" or not may_do_better:
            return terms
    return _compile(store, effort, left)


def settings(store: Store) -> Settings | None:
    """As they were last compiled, unless their file has changed."""
    known, file = store.get(tables.COMPILATION, store.worktree.root), store.worktree.path(SETTINGS)
    fresh = known and known.version == __version__ and known.stamps.get(file) == files.stamp(file)
    return known.settings if known and fresh else None


def _allowance(effort: Effort, budget: float, left: float | None) -> tuple[float, float]:
    """The seconds for all of a compilation, and for one Nickel file."""
    if effort == "command":
        return float("inf"), COMMAND_NICKEL_LIMIT
    in_all = budget * 0.6 if left is None else left / 2
    # Short of the whole, so that a program that never ends meets its own limit, and is remembered.
    return in_all, round(min(HOOK_NICKEL_LIMIT, in_all * 0.8), 1)


def _compile(store: Store, effort: Effort, left: float | None) -> Terms:
    began, sources = clock.now_ns(), Sources(store.worktree)
    settings = read_settings(sources)
    in_all, nickel_limit = _allowance(effort, settings.budget, left)
    compiler = Compiler(store, sources, clock.Deadline(in_all), nickel_limit)
    terms = compiler.compile(settings)
    stamps = {path: stamp if files.settled(stamp, began) else None for path, stamp in sources.stamps.items()}
    cut_at = [done.cut_at for done in compiler.evaluated.values() if done.cut_at is not None]
    known = Compilation(
        version=__version__,
        digest=terms.digest,
        settings=settings,
        complete=compiler.complete,
        cut_at=cut_at,
        stamps=stamps,
        expires=compiler.expires,
    )
    store.put(tables.TERMS, terms.digest, terms)
    store.put(tables.COMPILATION, store.worktree.root, known)
    return terms
