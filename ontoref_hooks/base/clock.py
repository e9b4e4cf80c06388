"""Time: the wall clock, which file times share, and deadlines, which no jump of it can move."""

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
    """Let a request to terminate make every deadline pass. Each wait then ends in order, and kills its children."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _interrupt)


def _interrupt(*_: object) -> None:
    global _interrupted_at
    _interrupted_at = min(_interrupted_at, ticks())


def interrupted() -> bool:
    return _interrupted_at != NEVER


class OutOfTime(Exception):
    """A deadline passed before the work was done."""


class Deadline:
    def __init__(self, seconds: float = NEVER, *, grace: float = 0) -> None:
        """`grace` is what an interrupt leaves of it, for work that saves what has been done."""
        self.at, self.grace = ticks() + seconds, grace

    def left(self) -> float:
        return max(0.0, min(self.at, _interrupted_at + self.grace) - ticks())

    def within(self, seconds: float) -> Deadline:
        return Deadline(min(seconds, self.left()))

    def shorten(self, seconds: float) -> None:
        """Bring the deadline forward, for all who hold it, so that at most this much is left."""
        self.at = min(self.at, ticks() + seconds)

    def check(self) -> None:
        if not self.left():
            raise OutOfTime


def span(seconds: float) -> str:
    """A duration as people read it: 40ms, 2.5s, 48s, 8m, 1.5h."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    amount, unit = (seconds, "s") if seconds < 120 else (seconds / 60, "m") if seconds < HOUR else (seconds / HOUR, "h")
    return f"{round(amount, 1 if amount < 10 else 0):g}{unit}"


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))


def iso(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
