"""A turn's time: what its events have been charged, and the deadlines that follow from what is left."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ..base import clock
from .records.turns import Charges

_WATCHING_SHARE = 0.1  # of the budget, for snapshots around commands; after that, the files' times are used
_LEAST_FOR_GIT = 0.2  # seconds, even when the budget is used up
_LEAST_TO_FINISH = 0.2  # seconds that are kept back to stop the checks and reply
_FINISHING_SHARE = 0.01  # of the budget, if that is more
_LONGEST_LOOK_SHARE = 0.1  # of the budget: the most that is kept back for one snapshot
_GRACE_AFTER_SIGNAL = 0.7  # seconds; hosts follow SIGTERM with SIGKILL after 1.5 s


class Budget:
    """The time that a turn may keep the agent waiting, as seen from one of its events. Times are in seconds."""

    def __init__(self, charges: Charges, arrived: float) -> None:
        """`arrived` is when the event arrived, by `clock.ticks`."""
        self.total = charges.budget
        self._charges = charges
        self._arrived = arrived
        if charges.until <= clock.ticks():
            # Time that overlaps an earlier event has been charged already.
            self._uncharged_since = max(arrived, charges.until)
        else:
            self._uncharged_since = arrived  # The ticks have started again after a reboot.

    @property
    def longest_wait(self) -> float:
        """The longest that the agent has waited for the hook under any one prompt."""
        return max(self._charges.longest, self._charges.busy + self._charges.idle)

    @property
    def this_event(self) -> float:
        """The seconds since the event arrived."""
        return clock.ticks() - self._arrived

    @property
    def may_watch(self) -> bool:
        """Whether the share for snapshots around commands has room for another."""
        return self._charges.on_watching + self._charges.look_cost < self.total * _WATCHING_SHARE

    def left(self) -> float:
        """Return the seconds that are left of the budget."""
        return max(0.0, self.total - self._charges.spent - (clock.ticks() - self._uncharged_since))

    def for_checks(self) -> clock.Deadline:
        """Return the deadline for checks, which leaves time to stop them and to take one more snapshot."""
        to_finish = max(_LEAST_TO_FINISH, self.total * _FINISHING_SHARE)
        return clock.Deadline(self.left() - self._charges.look_cost - to_finish)

    def for_git(self) -> clock.Deadline:
        """Return the deadline for git. It gets a moment even past the budget, or no change could be named."""
        return clock.Deadline(max(_LEAST_FOR_GIT, self.left()), grace=_GRACE_AFTER_SIGNAL)

    @contextmanager
    def spending(self, on: Literal["watching", "a look"]) -> Iterator[None]:
        """Time a block of code, as the cost of one snapshot or as part of the share for watching commands."""
        began = clock.ticks()
        try:
            yield
        finally:
            took = clock.ticks() - began
            if on == "watching":
                self._charges.on_watching += took
            else:
                self._charges.look_cost = min(took, self.total * _LONGEST_LOOK_SHARE)

    def charge(self, *, busy: bool) -> None:
        """Charge this event's time so far. It is `busy` if it ran a check, a probe or a planner."""
        now = clock.ticks()
        if busy:
            self._charges.busy += now - self._uncharged_since
        else:
            self._charges.idle += now - self._uncharged_since
        self._charges.until = now
        self._uncharged_since = now

    def renew(self) -> None:
        """Start again with the whole budget, as at a person's prompt."""
        charges = self._charges
        charges.longest = self.longest_wait
        charges.busy = charges.idle = charges.on_watching = 0
