"""A turn's time: what its events have been charged, and the deadlines that follow from what is left."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ..base import clock
from .records.turns import Charges

_WATCHING_SHARE = 0.1  # of the budget, for snapshots around commands; after that, change times have to do
_LEAST_TO_LOOK = 0.2
_LEAST_TO_FINISH = 0.2
_WHEN_INTERRUPTED = 0.7  # hosts follow SIGTERM with SIGKILL after 1.5 s


class Budget:
    def __init__(self, charges: Charges, arrived: float) -> None:
        """`arrived` is when the event did, in ticks. Where it overlaps an earlier one, that has been charged."""
        self._charges, self.total = charges, charges.budget
        self._arrived = arrived
        self._since = max(arrived, charges.until) if charges.until <= clock.ticks() else arrived  # after a reboot

    @property
    def longest_wait(self) -> float:
        """Under any one prompt."""
        return max(self._charges.longest, self._charges.busy + self._charges.idle)

    @property
    def this_event(self) -> float:
        """The seconds since the event arrived."""
        return clock.ticks() - self._arrived

    @property
    def may_watch(self) -> bool:
        return self._charges.on_watching + self._charges.look_cost < self.total * _WATCHING_SHARE

    def left(self) -> float:
        return max(0.0, self.total - self._charges.spent - (clock.ticks() - self._since))

    def for_checks(self) -> clock.Deadline:
        """It leaves the time to ask them to stop, and to look at the tree once more."""
        return clock.Deadline(self.left() - self._charges.look_cost - max(_LEAST_TO_FINISH, self.total / 100))

    def for_git(self) -> clock.Deadline:
        """It gets a moment even when the budget is spent: without it, nothing could so much as be named."""
        return clock.Deadline(max(_LEAST_TO_LOOK, self.left()), grace=_WHEN_INTERRUPTED)

    @contextmanager
    def spending(self, on: Literal["watching", "a look"]) -> Iterator[None]:
        began = clock.ticks()
        try:
            yield
        finally:
            took = clock.ticks() - began
            if on == "watching":
                self._charges.on_watching += took
            else:
                self._charges.look_cost = min(took, self.total / 10)

    def charge(self, *, busy: bool) -> None:
        """For this event's time so far."""
        charges, now = self._charges, clock.ticks()
        if busy:
            charges.busy += now - self._since
        else:
            charges.idle += now - self._since
        charges.until = self._since = now

    def renew(self) -> None:
        charges = self._charges
        charges.longest = self.longest_wait
        charges.busy = charges.idle = charges.on_watching = 0
