"""Killing everything that a run started, however it has tried to get away."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Collection
from contextlib import suppress

import psutil

_ROUNDS = 20


def end(leaders: Collection[int], variable: str, marks: Collection[str]) -> None:
    """Kill the sessions of `leaders`, each process with one of `marks` in `variable`, and the descendants of both."""
    for leader in leaders:
        with suppress(OSError):
            os.killpg(leader, signal.SIGSTOP)  # frozen, they cannot fork, and their children can still be traced
    for _ in range(_ROUNDS):
        doomed = _survivors(leaders, variable, marks)
        if not doomed:
            return
        for process in doomed:
            with suppress(psutil.Error):
                process.kill()  # psutil first checks that the id has not been reused
        time.sleep(0.002)


def _survivors(leaders: Collection[int], variable: str, marks: Collection[str]) -> list[psutil.Process]:
    children: dict[int, list[psutil.Process]] = {}
    found: list[psutil.Process] = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            session = os.getsid(pid)
            if session == 0 or pid == os.getpid():  # 0: a kernel thread
                continue
            process = psutil.Process(pid)
            with process.oneshot():
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
            if session in leaders or any(mark in marks for mark in process.environ().get(variable, "").split()):
                found.append(process)
    for process in found:  # grows as it goes
        found += children.pop(process.pid, ())
    return found
