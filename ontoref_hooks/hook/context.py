"""Which worktrees an event concerns, and what its handlers have at hand in each."""

import os
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from .. import shell
from ..base import clock
from ..engine.turn import Turn
from ..hosts.events import Event
from ..repo import worktree
from ..repo.worktree import Worktree
from ..state.records.turns import Session
from ..state.store import Store
from ..terms import loading, planner
from ..terms.model import Settings, Terms
from ..terms.trust import Trust
from . import session_notes

_MOST_FOLDERS = 64  # that one command is followed into


class AffectedWorktree(Struct, kw_only=True):
    """A worktree in which an event has to be handled."""

    worktree: Worktree
    is_direct: bool  # The event happens in this worktree. If not, its session only has a turn open there.
    script: shell.Script | None  # the event's command


def affected_worktrees(event: Event) -> list[AffectedWorktree]:
    """Return the worktrees that an event happens in and, unless it edits one, the others with its session's turns."""
    edited = _worktrees_holding(event.paths)
    direct = edited or _worktrees_holding([event.cwd])
    open_roots = session_notes.open_turn_roots(event.session)
    script = None
    if event.kind == "before-tool" and event.command:
        script = shell.read(event.command, event.cwd)
        direct += _worktrees_reached_by(script, event.cwd)
    found = {}
    for each in direct:
        if each.root in open_roots or each.has_terms:
            found[each.root] = AffectedWorktree(worktree=each, is_direct=True, script=script)
    for root in open_roots:
        if edited or root in found:
            continue
        if elsewhere := worktree.at(root):
            found[root] = AffectedWorktree(worktree=elsewhere, is_direct=False, script=script)
        else:
            session_notes.drop_open_turn(event.session, root)
    return list(found.values())


def is_gated(folder: str) -> bool:
    """Tell whether a folder lies in a worktree that has terms."""
    return any(found.has_terms for found in _worktrees_holding([folder]))


def _worktrees_reached_by(script: shell.Script, cwd: str) -> list[Worktree]:
    """Return the worktrees of the folders, other than `cwd`, that a script runs in or writes to."""
    written_folders = dict.fromkeys(os.path.dirname(path) for path in script.writes)
    folders = [*script.folders(), *written_folders][:_MOST_FOLDERS]
    return _worktrees_holding([os.path.realpath(folder) for folder in folders if folder != cwd])


def _worktrees_holding(paths: Sequence[str]) -> list[Worktree]:
    return [found for path in paths if (found := worktree.holding(path))]


class EventContext:
    """One event, with the state of one worktree, the event's session, and that session's open turn if it has one."""

    def __init__(self, event: Event, store: Store, session: Session, turn: Turn | None) -> None:
        self.event = event
        self.store = store
        self.session = session
        self.turn = turn
        self._terms: Terms | None = None

    def terms(self, effort: loading.Effort = "glance") -> Terms:
        """Return the current terms. An open turn keeps those that it opened with, which may differ."""
        if self._terms is None:
            seconds_left = self.turn.budget.left() if self.turn else None
            self._terms = loading.current(self.store, effort, seconds_left)
            if self.turn and self.turn.record.terms == self._terms.digest:
                self.turn.terms = self._terms
        return self._terms

    @cached_property
    def settings(self) -> Settings:
        """The current settings. Most events need no more of the terms than these."""
        return loading.settings(self.store) or self.terms().settings

    def planner(self) -> planner.Planner:
        """Return a planner for the current terms."""
        terms = self.terms()
        readings = None
        if self.turn and self.turn.record.terms == terms.digest:
            readings = self.turn.record.readings
        trust = Trust(self.store)
        return planner.Planner(
            self.store.worktree, terms, trust, now=clock.now(), probe_limit=planner.HOOK_PROBE_LIMIT, readings=readings
        )

    def deadline(self) -> clock.Deadline:
        """Return the deadline for this event's work: what is left of the turn's budget, or else a whole budget."""
        if self.turn:
            return self.turn.budget.for_checks()
        return clock.Deadline(self.terms().settings.budget)
