"""The processes that belong to a benchmark's scratch folder. A resident is nobody's child, but names its socket."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_PATIENCE = 10  # seconds for a process that should end by itself


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder whose removal ends the residents that have their sockets in it. A process that stays is an error."""
    try:
        with tempfile.TemporaryDirectory(prefix="ontoref-", dir="/tmp") as name:  # a socket's path has to be short
            yield (folder := Path(name).resolve())
    finally:
        left = end_leftovers(folder)
    if left:
        raise SystemExit(f"These did not end by themselves: {'; '.join(left)}")


def residents(folder: Path) -> list[psutil.Process]:
    """With their children, each after its parent."""
    found = [process for process in _of(folder) if "ontoref_hooks.resident.server" in process.info["cmdline"]]
    return sorted(found, key=lambda process: any(other.pid == process.info["ppid"] for other in found))


def held_by(pid: int) -> tuple[float, int]:
    """Its memory in MB, and its open descriptors."""
    time.sleep(0.5)  # for it to be done with the last event
    process = psutil.Process(pid)
    return process.memory_info().rss / 1e6, process.num_fds()


def end_leftovers(folder: Path) -> list[str]:
    """Kill those that do not soon end by themselves, and return their commands."""
    give_up = time.monotonic() + _PATIENCE
    while (left := _of(folder)) and time.monotonic() < give_up:
        time.sleep(0.1)
    for process in left:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return [" ".join(process.info["cmdline"]) for process in left]


def _of(folder: Path) -> list[psutil.Process]:
    def belongs(process: psutil.Process) -> bool:
        if not (argv := process.info["cmdline"]):  # it has ended
            return False
        return any(f"{place}/".startswith(f"{folder}/") for place in (process.info["cwd"], argv[-1]))

    return list(filter(belongs, psutil.process_iter(["cwd", "cmdline", "ppid"])))
