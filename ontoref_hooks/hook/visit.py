"""What one event has at hand in one worktree."""

from functools import cached_property

from ..base import clock
from ..engine.turn import Turn
from ..hosts.events import Event
from ..state.records.sessions import Session
from ..state.store import Store
from ..terms import loading, planner
from ..terms.model import Settings, Terms
from ..terms.trust import Trust


class Visit:
    def __init__(self, event: Event, store: Store, session: Session, turn: Turn | None) -> None:
        self.event, self.store, self.session, self.turn = event, store, session, turn
        self._terms: Terms | None = None

    def terms(self, effort: loading.Effort = "glance") -> Terms:
        """As they are now. A turn has its own, which are those that it opened with."""
        if self._terms is None:
            self._terms = loading.current(self.store, effort, self.turn.budget.left() if self.turn else None)
            if self.turn and self.turn.record.terms == self._terms.digest:
                self.turn.terms = self._terms
        return self._terms

    @cached_property
    def settings(self) -> Settings:
        """As they are now. Most events need no more of the terms than this."""
        return loading.settings(self.store) or self.terms().settings

    def planner(self) -> planner.Planner:
        """For the terms as they are now."""
        terms, turn, limit = self.terms(), self.turn, planner.HOOK_PROBE_LIMIT
        readings = turn.record.readings if turn and turn.record.terms == terms.digest else None
        trust = Trust(self.store)
        return planner.Planner(self.store.worktree, terms, trust, now=clock.now(), probe_limit=limit, readings=readings)

    def deadline(self) -> clock.Deadline:
        return self.turn.budget.for_checks() if self.turn else clock.Deadline(self.terms().settings.budget)
