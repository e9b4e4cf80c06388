"""Running work at low priority, and telling whether the machine has processor time or power to spare for it."""

import os
import sys
from contextlib import suppress

import psutil

NICENESS = 10
_SATURATED = 0.85  # of all the processors' time


def sample() -> tuple[float, float]:
    """Return the processors' time so far: what work of normal priority took, and the total."""
    times = psutil.cpu_times()
    busy = times.user + times.system
    total = busy + times.nice + times.idle + getattr(times, "iowait", 0)
    if sys.platform == "darwin":  # it counts work of low priority as the user's
        busy -= _time_of_nice_processes()
    return busy, total


def _time_of_nice_processes() -> float:
    seconds = 0.0
    for process in psutil.process_iter(["nice", "cpu_times"]):
        if process.info["cpu_times"] and (process.info["nice"] or 0) > 0:
            seconds += process.info["cpu_times"].user + process.info["cpu_times"].system
    return seconds


def starves_background(since: tuple[float, float]) -> bool:
    """Tell whether work of normal priority has kept the processors nearly full since a sample."""
    busy, total = (now - then for now, then in zip(sample(), since, strict=True))
    return busy > _SATURATED * total


def pass_on_niceness(pid: int) -> None:
    """Give this process's niceness to a child's session.

    Linux may share the processors among sessions first, however nice the processes in them are.
    """
    if (niceness := os.nice(0)) > 0:
        with suppress(OSError), open(f"/proc/{pid}/autogroup", "w") as group:
            group.write(str(niceness))


def is_on_battery() -> bool:
    """Tell whether the machine has a battery and is not plugged in."""
    battery = psutil.sensors_battery()
    return battery is not None and battery.power_plugged is False
