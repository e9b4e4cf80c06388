"""The small part of an open turn, which every event of it reads and writes: its calls, and its accounts."""

from __future__ import annotations

from ..files import SECOND_NS
from ..record import Record
from .authorship import LINGER, LONGEST_CALL, Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class State(Record):
    session: str
    terms: str  # the digest of those that it opened with
    budget: float
    opened: float
    active: float
    looked: int = 0  # when its latest snapshot was taken; 0 if it could take none
    calls: dict[str, Call] = {}  # by id
    edits: dict[str, Call] = {}  # by path
    prepared: dict[str, bool] = {}  # the edited paths whose baselines have been seen to
    tried: dict[str, bool] = {}  # the baselines that were, by slot
    unbased: list[str] = []  # the contracts that get no more baselines in this turn, for want of time
    readings: dict[str, bool | str] = {}

    # Renewed by a person's prompt:
    spent: float = 0
    spent_on_baselines: float = 0
    spent_watching: float = 0
    blocks: int = 0

    look_cost: float = 0
    blocked_content: str = ""
    blocked_for: list[str] = []
    waited: float = 0
    runs: int = 0
    hits: int = 0
    all_blocks: int = 0

    def renew(self) -> None:
        self.spent = self.spent_on_baselines = self.spent_watching = self.blocks = 0
        self.readings.clear()

    def no_earlier(self, now: int) -> int:
        """Than the last event, even if the clock has been set back since."""
        return max(now, int(self.active * SECOND_NS))

    def next_event(self, now: int) -> None:
        """End the calls that have no after-tool event, unless it comes yet. An edit's file stays the turn's."""
        now = self.no_earlier(now)
        for call in self.calls.values():
            if call.end is None:
                call.end = max(call.start, min(now, call.start + LONGEST_CALL))
        for edit in self.edits.values():
            if edit.end is not None and edit.end > now:
                edit.end = max(edit.start, now)

    def edit_returned(self, path: str, now: int) -> None:
        if edit := self.edits.get(path):
            edit.end, edit.returned = max(edit.start, now) + LINGER, True

    def forget_calls(self) -> None:
        """Drop those whose changes have all been seen."""
        self.calls = {id: call for id, call in self.calls.items() if not call.returned or call.lasts_past(self.looked)}

    @classmethod
    def revive(cls, doc: dict[str, Any]) -> State:
        for name in ("calls", "edits"):
            doc[name] = {key: Call(**call) for key, call in doc[name].items()}
        return cls(**doc)
