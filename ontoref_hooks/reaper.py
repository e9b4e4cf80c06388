"""Killing everything that a run started, however it has tried to get away."""

from __future__ import annotations

import os
import resource
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psutil

_ROUNDS = 20  # a process may fork between being found and being killed


def end(marks: Collection[str], leaders: Collection[int], variable: str, limit: int | None) -> None:
    """Kill each process that is in the session of one of `leaders`, or bears one of `marks`, and its descendants.

    A mark is borne as a word of the environment's `variable`, or as the value of the resource `limit`.
    """
    marks = set(marks)
    for _ in range(_ROUNDS):
        doomed = _survivors(leaders, lambda process: bool(marks & _marks_of(process, variable, limit)))
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()  # psutil first checks that the id has not been reused
        time.sleep(0.002)


def _survivors(leaders: Collection[int], is_marked: Callable[[psutil.Process], bool]) -> list[psutil.Process]:
    children: dict[int, list[psutil.Process]] = {}
    found: list[psutil.Process] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            session = os.getsid(pid)
            if session == 0 or pid == os.getpid():  # 0: the kernel started it
                continue
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
            if session in leaders or is_marked(process):
                found.append(process)
    for process in found:  # grows as it goes
        found += children.pop(process.pid, ())
    return found


def _marks_of(process: psutil.Process, variable: str, limit: int | None) -> set[str]:
    marks = set()
    with suppress(psutil.Error, OSError):
        marks.update(process.environ().get(variable, "").split())
    if limit is not None:
        with suppress(OSError):
            marks.add(f"{resource.prlimit(process.pid, limit)[0]:x}")
    return marks
