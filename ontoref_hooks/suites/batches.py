"""How the targets of a search are divided among launches. These are pure functions, but for the count of cores."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .history import FileHistory, TestHistory
from .model import file_of, is_file

_USUAL_LOAD = 0.08  # seconds, for a file that has never been loaded
_LEAST_LOAD = 0.04  # part of what a file costs, such as its tables in a test database, is not seen as its load
_USUAL_TEST = 0.01  # seconds, for a test that has never run
_MOST_LANES = 8


def first_batch(targets: Sequence[str], histories: Mapping[str, FileHistory], seconds: float) -> Sequence[str]:
    """Return the leading targets whose files load within about so many seconds.

    A remainder that is no larger than the batch is not worth a launch of its own, so it is included.
    """
    files: set[str] = set()
    load_seconds = 0.0
    end = None
    for place, target in enumerate(targets):
        file = file_of(target)
        if file in files:
            continue
        if end is None and load_seconds >= seconds and files:
            end = place
        files.add(file)
        load_seconds += load_seconds_of(histories.get(file))
        if end is not None and load_seconds > 2 * seconds:
            return targets[:end]
    return targets


def later_in_same_files(
    batch: Sequence[str], later: Sequence[str], histories: Mapping[str, FileHistory], seconds: float
) -> list[str]:
    """Return the leading later tests that lie in the batch's files and take about so many seconds together.

    Their files are loaded anyway, so running them now may find a failure that would otherwise take another launch.
    """
    files = set(map(file_of, batch))
    chosen = []
    for test in later:
        if is_file(test) or file_of(test) not in files:
            continue
        on_record = histories.get(file_of(test), FileHistory()).tests.get(test, TestHistory())
        seconds -= on_record.seconds or _USUAL_TEST
        if seconds < 0:
            break
        chosen.append(test)
    return chosen


def load_seconds_of(history: FileHistory | None) -> float:
    """Return how long a test file is expected to take to load."""
    if history is None or history.load_seconds is None:
        return _USUAL_LOAD
    return max(history.load_seconds, _LEAST_LOAD)


def grouped(targets: Sequence[str]) -> list[str]:
    """Bring together the tests of a like rank that share a file or a class, so that its set-up runs only a few times.

    Ranks are alike within bands that grow fourfold. A whole file keeps its own rank.
    """
    first_ranks: dict[tuple[int, str], int] = {}
    places = {}
    for rank, target in enumerate(targets):
        if is_file(target):
            places[target] = (rank, rank)
            continue
        band = (rank + 2).bit_length() // 2
        owner = target.partition("[")[0].rpartition("::")[0]
        file_rank = first_ranks.setdefault((band, file_of(target)), rank)
        places[target] = (file_rank, first_ranks.setdefault((band, owner), rank))
    return sorted(targets, key=places.__getitem__)


def in_lanes(targets: Sequence[str], most: int) -> list[list[str]]:
    """Deal the targets out by file, so that each lane starts with some of the likeliest."""
    files = list(dict.fromkeys(map(file_of, targets)))
    lanes: list[list[str]] = [[] for _ in range(min(most, len(files)))]
    lane_of = {file: lanes[place % len(lanes)] for place, file in enumerate(files)}
    for target in targets:
        lane_of[file_of(target)].append(target)
    return lanes


def idle_cores() -> int:
    """Return how many cores nothing else is using, and at least one."""
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    return max(1, min(cores - _busy_cores(), _MOST_LANES))


def _busy_cores() -> int:
    """Return how many cores other processes are using.

    The load average still counts work that has just ended, so Linux's count of running processes is preferred.
    """
    with suppress(OSError, ValueError, IndexError):
        running = Path("/proc/loadavg").read_text().split()[3].partition("/")[0]
        return max(0, int(running) - 1)  # this process is one of them
    with suppress(OSError):
        return int(os.getloadavg()[0])
    return 0
