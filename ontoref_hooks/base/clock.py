"""The time of day, deadlines, and times as people read them.

`now` is the clock that file times come from. Deadlines go by `ticks`, which does not jump when that clock is set.
"""

from __future__ import annotations

import signal
import time

HOUR = 3600.0
DAY = 24 * HOUR

now = time.time
now_ns = time.time_ns
ticks = time.monotonic

NEVER = float("inf")
_interrupted_at = NEVER


def stop_on_signals() -> None:
    """Make SIGTERM, SIGINT and SIGHUP end every deadline, so that each wait returns and kills its own children."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _interrupt)


def _interrupt(*_: object) -> None:
    global _interrupted_at
    _interrupted_at = min(_interrupted_at, ticks())


def interrupted() -> bool:
    """Tell whether this process has been asked to terminate."""
    return _interrupted_at != NEVER


class OutOfTime(Exception):
    """A deadline passed before the work was done."""


class Deadline:
    """A moment by which work has to end. An interrupt brings it forward."""

    def __init__(self, seconds: float = NEVER, *, grace: float = 0) -> None:
        """`grace` is the time that is still left after an interrupt, for work that saves what has been done."""
        self.at = ticks() + seconds
        self.grace = grace

    def left(self) -> float:
        """Return the seconds that are left, which is 0 once the deadline has passed."""
        return max(0.0, min(self.at, _interrupted_at + self.grace) - ticks())

    def within(self, seconds: float) -> Deadline:
        """Return a new deadline that is `seconds` from now, or sooner if this one is."""
        return Deadline(min(seconds, self.left()))

    def shorten(self, seconds: float) -> None:
        """Bring the deadline forward, for all who hold it, so that at most this much is left."""
        self.at = min(self.at, ticks() + seconds)

    def check(self) -> None:
        """Raise OutOfTime if the deadline has passed."""
        if not self.left():
            raise OutOfTime


def span(seconds: float) -> str:
    """Return a duration as people read it: 40ms, 2.5s, 48s, 8m, 1.5h."""
    if seconds < 0.9995:  # From here on, it would be rounded to 1000ms.
        return f"{seconds * 1000:.0f}ms"
    if seconds < 120:
        amount, unit = seconds, "s"
    elif seconds < HOUR:
        amount, unit = seconds / 60, "m"
    else:
        amount, unit = seconds / HOUR, "h"
    decimals = 1 if amount < 10 else 0
    return f"{round(amount, decimals):g}{unit}"


def moment(at: float) -> str:
    """Return a time as people read it: 2030-01-31 14:05 UTC."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))


def iso(at: float) -> str:
    """Return a time in ISO 8601 form: 2030-01-31T14:05:00Z."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
