"""An open turn in one worktree: its budget, the terms it is judged by, and its view of the tree."""

from __future__ import annotations

import os

from .. import clock
from .state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..payment.verdicts import Cache
    from ..store import Store
    from ..terms.model import Terms
    from ..terms.planner import Planner
    from .history import History

ABANDONED_AFTER = clock.DAY
_WATCHING_SHARE = 0.1  # of the budget, for snapshots around commands; after that, change times have to do
_LEAST_TO_LOOK = 0.2
_LEAST_TO_FINISH = 0.05
_WHEN_INTERRUPTED = 0.7  # hosts follow SIGTERM with SIGKILL after 1.5 s


class Turn:
    """All but the state is loaded on demand, since most events need nothing else."""

    def __init__(self, store: Store, state: State, began: float, terms: Terms | None = None) -> None:
        """Time is charged from `began`, in ticks."""
        self.store, self.state, self.began = store, state, began
        self.worktree = store.worktree
        self.closed = False
        self.fresh = False  # whether this event has taken a snapshot
        self._terms = terms
        self._planner: Planner | None = None
        self._cache: Cache | None = None
        self._history: History | None = None

    @classmethod
    def revive(cls, store: Store, doc: dict[str, Any], began: float) -> Turn:
        return cls(store, State.revive(doc), began)

    @classmethod
    def open(cls, store: Store, session: str, terms: Terms, began: float) -> Turn:
        now = clock.now()
        state = State(session=session, terms=terms.digest, budget=terms.settings.budget, opened=now, active=now)
        return cls(store, state, began, terms)

    @property
    def abandoned(self) -> bool:
        return clock.now() - self.state.active > ABANDONED_AFTER

    @property
    def may_watch(self) -> bool:
        return self.state.spent_watching + self.state.look_cost < self.state.budget * _WATCHING_SHARE

    def left(self) -> float:
        return max(0.0, self.state.budget - self.state.spent - (clock.ticks() - self.began))

    def deadline(self, most: float = float("inf")) -> clock.Deadline:
        """For checks and probes: it leaves the time to kill them, and to look at the tree once more."""
        to_finish = max(_LEAST_TO_FINISH, self.state.budget / 100)
        return clock.Deadline(min(most, self.left() - self.state.look_cost - to_finish))

    def deadline_to_look(self) -> clock.Deadline:
        """For git, which gets a moment even when the budget is spent: without it, nothing could so much as be named."""
        return clock.Deadline(max(_LEAST_TO_LOOK, self.left()), grace=_WHEN_INTERRUPTED)

    def now(self) -> int:
        """Later than the last snapshot, even if the clock has been set back."""
        return max(clock.now_ns(), self.state.looked + 1)

    def share_terms(self, terms: Terms) -> None:
        """Spare it the loading of its terms, if these are they."""
        if terms.digest == self.state.terms and self._terms is None:
            self._terms = terms

    @property
    def terms(self) -> Terms:
        if self._terms is None:
            from ..terms import loading

            self._terms = loading.recall(self.store, self.state.terms) or loading.current(self.store, "glance")
        return self._terms

    @property
    def planner(self) -> Planner:
        if self._planner is None:
            from ..terms.planner import HOOK_PROBE_LIMIT, Planner
            from ..terms.trust import Trust

            state, trust = self.state, Trust(self.store)
            self._planner = Planner(
                self.worktree,
                self.terms,
                trust,
                now=state.opened,
                probe_limit=HOOK_PROBE_LIMIT,
                readings=state.readings,
            )
        return self._planner

    @property
    def cache(self) -> Cache:
        if self._cache is None:
            from ..payment.verdicts import Cache

            self._cache = Cache(self.store, self.planner)
        return self._cache

    @property
    def history(self) -> History:
        if self._history is None:
            from .history import History

            self._history = History.revive(self.store.get("history", self.state.session))
        return self._history

    @history.setter
    def history(self, history: History) -> None:
        self._history = history

    def written(self) -> list[str]:
        """What its tools plainly wrote. It takes no snapshot to know that."""
        from . import namings

        return namings.written(self.store, self.state.session, self.state.opened)

    def removed(self, path: str) -> bool:
        """Whether a path that it has changed is gone, if only again."""
        return self.history.ever_own(path) and not os.path.lexists(self.worktree.path(path))

    def hit(self, contract: str) -> None:
        self.state.hits += 1
        self.store.record("hit", contract=contract)

    def save(self) -> None:
        if self.closed:
            return
        self._charge()
        self.store.put("turn", self.state.session, self.state)
        if self._history:
            self.store.put("history", self.state.session, self._history.stored())

    def close(self, outcome: str, **facts: object) -> None:
        from . import namings

        self._charge()
        self.closed, state = True, self.state
        for shelf in ("turn", "history"):
            self.store.put(shelf, state.session, None)
        namings.tidy(self.store, {session: doc.get("looked", 0) for session, doc in self.store.all("turn").items()})
        counts = {"runs": state.runs, "hits": state.hits, "blocks": state.all_blocks}
        facts |= {"blocked_for": state.blocked_for} if state.blocked_for else {}
        self.store.record("turn", outcome=outcome, s=round(state.waited, 3), budget_s=state.budget, **counts, **facts)

    def _charge(self) -> None:
        now = clock.ticks()
        self.state.spent += now - self.began
        self.state.waited += now - self.began
        self.state.active, self.began = clock.now(), now
