"""Low priority, and whether the machine has anything left for work that has it."""

import os
from contextlib import suppress

import psutil

NICENESS = 10
_SATURATED = 0.85  # of all the processors' time


def sample() -> tuple[float, float]:
    """The processors' time so far: what work of normal priority took, and all of it."""
    times = psutil.cpu_times()
    busy = times.user + times.system
    return busy, busy + times.nice + times.idle + getattr(times, "iowait", 0)


def starves_background(since: tuple[float, float]) -> bool:
    busy, total = (now - then for now, then in zip(sample(), since, strict=True))
    return busy > _SATURATED * total


def pass_on_niceness(pid: int) -> None:
    """To a child in a session of its own. Linux may share the processors among sessions first, however nice."""
    if (niceness := os.nice(0)) > 0:
        with suppress(OSError), open(f"/proc/{pid}/autogroup", "w") as group:
            group.write(str(niceness))
