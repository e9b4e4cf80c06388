"""Stopping a run without harm: it is asked to stop, and is given the time to tear down what it has set up.

The hook cannot wait for that, so it leaves a run that takes more than a moment to a *supervisor*. That is a separate
process, which kills the run after a minute, or when its memory grows too much. While the supervisor lives, it holds the
lock of a file in the state folder. Whoever must not run beside the stopping run waits for that lock.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct

from ..base import clock, codec, files
from . import orphans

GRACE = 60.0  # seconds that a run gets for its teardown
MEMORY_GROWTH = 2 << 30  # bytes that it may take on meanwhile
_POLL_SECONDS = 0.02
_MEMORY_POLL_SECONDS = 0.5
_DELETE_MARKER = "unwanted"  # A scratch folder that holds this file is deleted by the supervisor.
_SUPERVISOR_CODE = (
    f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import supervise; supervise(sys.argv[2])"
)


class RunNote(Struct, kw_only=True):
    """What has to be known of a process to stop it, and to keep other runs away from it until it has ended."""

    pid: int
    mark: str
    folder: str = ""  # for a test runner: the folder in which it watches for the file `stop`
    scratch: str = ""  # its temporary folder, which must not be deleted while it runs
    worktree: str = ""
    claims: list[str] = []  # the name of its check, and of the locks that it holds


def is_listening(note: RunNote) -> bool:
    """Tell whether the process has said that it will stop by itself when it is asked to."""
    return bool(note.folder) and os.path.exists(f"{note.folder}/listening")


def ask(note: RunNote) -> None:
    """Ask a process to stop: by the file that a test runner watches for, or else as Ctrl-C does."""
    if note.folder:
        with suppress(OSError):  # a runner also stops when its folder is gone
            Path(note.folder, "stop").touch()
    if not is_listening(note):
        with suppress(OSError):
            os.killpg(note.pid, signal.SIGINT)


def leave_to_supervisor(note: RunNote, state_folder: str, also_held: Sequence[int] = ()) -> None:
    """Start a supervisor for a process that has been asked to stop. It keeps the descriptors `also_held` open too."""
    entry = _register(note, state_folder)
    package_home = str(Path(__file__).parents[2])
    supervisor = [sys.executable, "-EP", "-c", _SUPERVISOR_CODE, package_home, codec.dumps(note)]
    argv = ["/bin/sh", "-c", '"$@" &', "sh", *supervisor]  # The shell exits at once, so it is not our descendant.
    held = list(also_held) if entry is None else [entry, *also_held]
    nowhere = subprocess.DEVNULL
    try:
        subprocess.run(
            argv, cwd="/", stdin=nowhere, stdout=nowhere, stderr=nowhere, pass_fds=held, start_new_session=True
        )
    except OSError:  # Without a supervisor, the process could run for ever.
        orphans.end([note.mark])
    finally:
        if entry is not None:
            os.close(entry)


def _register(note: RunNote, state_folder: str) -> int | None:
    """Return the locked descriptor of a new entry among the stopping runs, or None if the state cannot be written."""
    folder = f"{state_folder}/stopping"
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        entry = os.open(f"{folder}/.{note.mark}", os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(entry, fcntl.LOCK_EX)
        os.write(entry, codec.dumps(note).encode())
        os.rename(f"{folder}/.{note.mark}", f"{folder}/{note.mark}")
    except OSError:
        return None
    return entry


def stopping_runs(state_folder: str) -> list[RunNote]:
    """Return the runs that are tearing down, and forget those that have ended."""
    folder = f"{state_folder}/stopping"
    try:
        names = [name for name in os.listdir(folder) if not name.startswith(".")]
    except OSError:
        return []
    found = []
    for name in names:
        with suppress(OSError, ValueError), open(f"{folder}/{name}", "rb") as entry:
            try:
                fcntl.flock(entry, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                found.append(codec.loads(entry.read(), RunNote))
            else:
                files.remove(entry.name)
    return found


def wait_for(state_folder: str, is_in_the_way: Callable[[RunNote], bool], deadline: clock.Deadline) -> bool:
    """Wait until none of the stopping runs is in the way. Return False if the deadline comes first."""
    while any(map(is_in_the_way, stopping_runs(state_folder))):
        if not deadline.left():
            return False
        time.sleep(_POLL_SECONDS)
    return True


def remove_scratch(scratch: str, state_folder: str) -> None:
    """Delete a scratch folder, or have the supervisor of a run that still uses it do so."""
    with suppress(OSError):
        Path(scratch, _DELETE_MARKER).touch()
    if not any(note.scratch == scratch for note in stopping_runs(state_folder)):
        shutil.rmtree(scratch, ignore_errors=True)


def stop_orphaned_runs(state_folder: str) -> None:
    """Stop what killed hooks have left running. Test runners get their teardown, and the rest is killed."""

    def stop_gently(encoded_note: bytes) -> bool:
        try:
            note = codec.loads(encoded_note, RunNote)
        except ValueError:
            return False
        if not is_listening(note):
            return False
        ask(note)
        leave_to_supervisor(note, state_folder)
        remove_scratch(note.scratch, state_folder)
        return True

    orphans.end_orphaned_runs(state_folder, stop_gently)


def supervise(encoded_note: str) -> None:
    """Wait for a run to end, and then kill whatever is left of it. This is the supervisor's main function."""
    note = codec.loads(encoded_note, RunNote)
    processes = orphans.marked_processes([note.mark])
    leader = next((process for process in processes if process.pid == note.pid), None)
    deadline = clock.Deadline(GRACE)
    memory_cap = _memory_of(processes) + MEMORY_GROWTH
    next_measurement = clock.Deadline(_MEMORY_POLL_SECONDS)
    while leader and _is_alive(leader) and deadline.left():
        time.sleep(_POLL_SECONDS)
        if not next_measurement.left():
            next_measurement = clock.Deadline(_MEMORY_POLL_SECONDS)
            if _memory_of(orphans.marked_processes([note.mark])) > memory_cap:
                break
    orphans.end([note.mark])
    if note.scratch and os.path.exists(f"{note.scratch}/{_DELETE_MARKER}"):
        shutil.rmtree(note.scratch, ignore_errors=True)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _memory_of(processes: Sequence[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total
