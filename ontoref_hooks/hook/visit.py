"""One event's business with one worktree."""

from __future__ import annotations

from .. import clock, lean
from ..errors import Problem
from ..notices import Notice, cut
from ..record import Record
from ..store import StateError, Store
from . import whereabouts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..events import Decision, Event
    from ..shell import Script
    from ..terms.loading import Effort
    from ..terms.model import Terms
    from ..terms.planner import Planner
    from ..turn.turn import Turn
    from ..worktree import Worktree

_REMEMBERED = 2000  # notices for each session
_UNKNOWN_BUDGET = 30.0


class Session(Record):
    """What is kept of a session from turn to turn."""

    told: list[str] = []
    waiting: list[dict[str, Any]] = []  # notices for the next event that can reach the agent
    report_by: float | None = None  # when the turn will have run past `turn_time`; 0 once that has been said
    blocked_at: float = 0  # in ticks
    blocked_with: str = ""  # the start of the reason


class Visit:
    def __init__(self, event: Event, worktree: Worktree, began: float, *, here: bool, script: Script | None) -> None:
        """`here` says that the event is about this worktree, and not only about a session with a turn open in it."""
        self.event, self.worktree, self.began, self.here, self.script = event, worktree, began, here, script
        self.store = Store(worktree)
        self.turn: Turn | None = None
        self.notices: list[Notice] = []
        self.if_unrecorded: list[Notice] = []
        self.briefing = ""
        self.decision: Decision = "allow"
        self.reason = ""
        self.entered = False
        self._terms: Terms | None = None

    def enter(self) -> float:
        """Wait for the session's other hook calls, which charge that time themselves. Return how long it took."""
        store, id, arrived = self.store, self.event.session, clock.ticks()
        while not store.lock(f"session {id}", clock.Deadline(0.25)):
            # Asked each time round, since the call ahead may be the one that opens the turn.
            budget = (store.get("turn", id) or {}).get("budget", _UNKNOWN_BUDGET)
            if clock.ticks() - arrived > budget + 0.5 or clock.interrupted():
                raise Problem("another hook call of this session has not ended, so this event was let through")
        waited = clock.ticks() - arrived
        self.began += waited
        self._recall_session()
        if doc := store.get("turn", id):
            from ..turn.turn import Turn

            self.turn = Turn.revive(store, doc, self.began)
        self.entered = True
        return waited

    def _recall_session(self) -> None:
        self.session = Session(**(self.store.get("session", self.event.session) or {}))
        self._session_as_found = lean.dumps(self.session)

    def terms(self, effort: Effort = "glance") -> Terms:
        """As they are now. A turn has its own, which are those that it opened with."""
        if self._terms is None:
            from ..terms import loading

            self._terms = loading.current(self.store, effort, self.turn.left() if self.turn else None)
            if self.turn:
                self.turn.share_terms(self._terms)
        return self._terms

    def planner(self) -> Planner:
        """For the terms as they are now."""
        from ..terms.planner import HOOK_PROBE_LIMIT, Planner
        from ..terms.trust import Trust

        terms, turn = self.terms(), self.turn
        readings = turn.state.readings if turn and turn.state.terms == terms.digest else None
        trust = Trust(self.store)
        return Planner(self.worktree, terms, trust, now=clock.now(), probe_limit=HOOK_PROBE_LIMIT, readings=readings)

    def deadline(self) -> clock.Deadline:
        return self.turn.deadline() if self.turn else clock.Deadline(self.terms().settings.budget)

    def decide(self, decision: Decision, reason: str) -> None:
        self.decision, self.reason = decision, reason

    def leave(self) -> list[Notice]:
        """Put all of it on record, and return the notices that are to be given now."""
        given = self._sift()
        if self.turn:
            self.turn.save()
        if lean.dumps(self.session) != self._session_as_found:
            self.store.put("session", self.event.session, self.session)
        self.store.commit()
        if self.turn and self.turn.closed:
            whereabouts.drop(self.event.session, self.worktree.root)
        return given

    def abort(self, fault: Notice) -> list[Notice]:
        """Drop the step that failed, and let the event through. The notices are recorded, if anything can be."""
        # A Stop is where the user would take silence for an all-clear.
        fault = fault.replace(about=None) if self.event.kind == "stop" else fault
        self.notices = [fault, *self.if_unrecorded, *self.notices]
        if not self.entered:
            return self.notices
        self.store.discard()
        self.turn, self.decision = None, "allow"
        try:
            self._recall_session()
            return self.leave()
        except StateError:
            return self.notices

    def _sift(self) -> list[Notice]:
        """Put each notice in the ledger, and leave out what the session has been told."""
        session, event = self.session, self.event
        given = []
        told = set(session.told) if self.notices else set()
        for notice in self.notices:
            mark = lean.digest(notice.code, notice.subject, notice.about)[:12]
            repeat = notice.about is not None and mark in told
            self.store.record(
                "notice", code=notice.code, subject=cut(notice.subject, 130), text=cut(str(notice), 420), repeat=repeat
            )
            if not repeat:
                told.add(mark)
                given.append(notice)
                if notice.about is not None and not clock.interrupted():  # or else nobody will read the reply
                    session.told = [*session.told[1 - _REMEMBERED :], mark]
        if clock.interrupted():
            return given
        if event.reaches_agent:
            given, session.waiting = [Notice(**doc) for doc in session.waiting] + given, []
        elif event.kind == "compacted":
            given, session.waiting = [], session.waiting + [vars(notice) for notice in given]
        elif event.kind != "stop" and self.decision == "allow":
            session.waiting += (vars(notice.replace(to="agent")) for notice in given if notice.to == "both")
        return given
