"""Child processes: started in a session of their own, read through pipes, and never waited for past a deadline."""

from __future__ import annotations

import os
import selectors
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress

from msgspec import Struct

from ..base import clock, notices
from . import load, orphans
from .output import CHUNK, KEPT, Stream

# The command that runs ontoref-hook.
HOOK_COMMAND = (sys.executable, "-ESP", os.path.join(os.path.dirname(os.path.dirname(__file__)), "launch.py"))

_MIN_POLL_SECONDS = 0.0001  # between two looks for a child's exit status
_MAX_POLL_SECONDS = 0.02
# A mark is passed on through a resource limit, which all threads share. So children are started one at a time.
_START_LOCK = threading.Lock()
_MAX_COMPLAINT = 400  # characters
_DESCRIPTORS_PER_CHILD = 3
_SPARE_DESCRIPTORS = 32  # for importing modules, keeping state and killing children

# Git sets these for its own hooks. Passed on, they would aim a check's git commands at the wrong repository.
GIT_VARIABLES = frozenset(
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_CONFIG GIT_DIR GIT_GRAFT_FILE GIT_IMPLICIT_WORK_TREE "  # noqa: SIM905
    "GIT_INDEX_FILE GIT_INTERNAL_SUPER_PREFIX GIT_NAMESPACE GIT_NO_REPLACE_OBJECTS GIT_OBJECT_DIRECTORY GIT_PREFIX "
    "GIT_REPLACE_REF_BASE GIT_SHALLOW_FILE GIT_WORK_TREE".split()
)


def environment() -> dict[str, str]:
    """Return the variables for a child: this process's own, less those that git sets for its hooks."""
    return {"PATH": os.defpath} | {name: value for name, value in os.environ.items() if name not in GIT_VARIABLES}


def which(program: str, search_path: str) -> str | None:
    """Return the file of a program on a search path, or None."""
    return shutil.which(program, path=search_path)


class ChildProcess:
    """One running program.

    Its stderr joins its stdout, unless `separate_stderr` is set. Of each stream, the first and last `kept` bytes are
    kept. If it is `marked`, its descendants can be found and killed even when they leave its group; a program that
    starts no daemons does not need that.
    """

    def __init__(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        stdin: bytes = b"",
        separate_stderr: bool = False,
        kept: int = KEPT,
        marked: bool = True,
    ) -> None:
        self.mark = orphans.Mark() if marked else None
        env = dict(env)  # the mark is added to it
        self.status: int | None = None  # stays None if it is killed
        self.started = self.ended = clock.ticks()
        marking = self.mark.inherited_by_children(env) if self.mark else nullcontext()
        read_end, write_end = os.pipe()
        try:
            with _START_LOCK, marking:
                self._process = subprocess.Popen(
                    argv,
                    bufsize=0,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                    stdout=write_end,
                    stderr=subprocess.PIPE if separate_stderr else subprocess.STDOUT,
                    start_new_session=True,
                    # A check holds its own pipe open, so that it can print and tear down when the hook is gone.
                    pass_fds=[read_end] if self.mark else [],
                )
        except BaseException:
            os.close(read_end)
            if self.mark:
                self.mark.retire()
            raise
        finally:
            os.close(write_end)
        self.pid = self._process.pid
        self._pipes_closed_at: float | None = None
        load.pass_on_niceness(self.pid)
        pipes = (os.fdopen(read_end, "rb", buffering=0), self._process.stderr)
        self.streams = [Stream(pipe, kept) for pipe in pipes if pipe]
        self._stdin = self._process.stdin
        self._input = memoryview(stdin)  # what is still to be written
        if self._stdin:
            os.set_blocking(self._stdin.fileno(), False)

    def poll(self) -> bool:
        """Write input and read output without waiting, and return whether the program has ended."""
        self._write_input()
        for stream in self.streams:
            stream.read()
        status = self._process.poll()
        if status is None:
            return False
        self.status = status
        self.ended = clock.ticks()
        self.close()
        return True

    def _write_input(self) -> None:
        if not self._stdin or self._stdin.closed:
            return
        try:
            written = self._stdin.write(self._input[:CHUNK]) or 0
        except BrokenPipeError:
            written = len(self._input)  # The program wants no more.
        self._input = self._input[written:]
        if not self._input:
            self._stdin.close()

    def register(self, selector: selectors.BaseSelector) -> None:
        """Have the selector wake when one of the pipes can be read or written."""
        for stream in self.streams:
            if not stream.pipe.closed:
                selector.register(stream.pipe, selectors.EVENT_READ)
        if self._stdin and not self._stdin.closed:
            selector.register(self._stdin, selectors.EVENT_WRITE)

    def seconds_to_next_look(self) -> float:
        """Return how soon to look for the exit status. It mostly follows the closing of the pipes within moments."""
        if not all(stream.pipe.closed for stream in self.streams):
            return _MAX_POLL_SECONDS
        self._pipes_closed_at = self._pipes_closed_at or clock.ticks()
        return max(_MIN_POLL_SECONDS, (clock.ticks() - self._pipes_closed_at) / 2)

    def signal(self, number: int) -> None:
        """Send a signal to the program's group. Its id is not reused until the program has been waited for."""
        with suppress(OSError):  # nothing of the group is left
            os.killpg(self._process.pid, number)

    def close(self) -> None:
        """Release the pipes and the mark of a program that has ended or been killed."""
        with suppress(subprocess.TimeoutExpired):  # a process that waits for a dead disk cannot even be killed
            self._process.wait(0.05)
        if self.mark:
            self.mark.retire()
        if self._stdin:
            self._stdin.close()
        for stream in self.streams:
            stream.finish()


def wait(children: Collection[ChildProcess], deadline: clock.Deadline) -> list[ChildProcess]:
    """Sleep until some of the children end, and return those. Return an empty list if the deadline comes first.

    Any thread may call this, so it cannot rely on SIGCHLD. It wakes when a pipe is ready, and looks for an exit
    status at growing intervals.
    """
    while True:
        ended = [child for child in children if child.poll()]
        if ended or not deadline.left():
            return ended
        timeout = min([deadline.left(), _MAX_POLL_SECONDS, *(child.seconds_to_next_look() for child in children)])
        with selectors.PollSelector() as pipes:
            for child in children:
                child.register(pipes)
            if pipes.get_map():
                pipes.select(timeout)
            else:
                time.sleep(timeout)


def kill(children: Collection[ChildProcess]) -> None:
    """End those of the children that still run, and all of their descendants."""
    running = [child for child in children if child.status is None]
    # The groups are stopped first. They then cannot fork or take processor time, and their children can still be found.
    for child in running:
        child.ended = clock.ticks()
        child.signal(signal.SIGSTOP)
    orphans.end([child.mark.name for child in running if child.mark])
    for child in running:
        child.signal(signal.SIGKILL)
        child.close()


class ProcessOutcome(Struct, kw_only=True):
    """The exit status and the output of a program that is no longer running."""

    status: int | None  # None: cut off at the deadline
    out: bytes
    err: bytes

    @property
    def complaint(self) -> str:
        """The start of stderr on one line and with secrets masked, or else the exit status."""
        words = notices.masked(self.err.decode(errors="replace")).split()
        return " ".join(words)[:_MAX_COMPLAINT] or f"exit status {self.status}"


def _outcome_of(child: ChildProcess) -> ProcessOutcome:
    return ProcessOutcome(status=child.status, out=bytes(child.streams[0].head), err=bytes(child.streams[-1].head))


def _not_started(error: OSError) -> ProcessOutcome:
    """Return the outcome of a program that could not be started. Its status is 127, as in a shell."""
    return ProcessOutcome(status=127, out=b"", err=os.fsencode(f"{error.filename}: {error.strerror}"))


def run(
    argv: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    deadline: clock.Deadline,
    stdin: bytes = b"",
    kept: int = KEPT,
    *,
    marked: bool = True,
) -> ProcessOutcome:
    """Run one program to its end or to the deadline."""
    try:
        child = ChildProcess(argv, cwd, env, stdin=stdin, separate_stderr=True, kept=kept, marked=marked)
    except OSError as error:
        return _not_started(error)
    try:
        wait([child], deadline)
    finally:
        kill([child])
    return _outcome_of(child)


def run_each(
    commands: Sequence[tuple[Sequence[str], str, Mapping[str, str]]], limit: float, deadline: clock.Deadline, jobs: int
) -> list[ProcessOutcome | None]:
    """Run commands side by side, each for `limit` seconds at most. A command is (argv, folder, environment).

    Return their outcomes in order, with None for one that the deadline, and not its own limit, kept from finishing.
    """
    results: list[ProcessOutcome | None] = [None] * len(commands)
    waiting = list(enumerate(commands))[::-1]
    running: dict[ChildProcess, int] = {}
    try:
        while (waiting or running) and deadline.left():
            while waiting and len(running) < most_at_once(jobs):
                index, (argv, cwd, env) = waiting.pop()
                try:
                    running[ChildProcess(argv, cwd, env, separate_stderr=True)] = index
                except OSError as error:
                    results[index] = _not_started(error)
            if not running:  # None of the remaining commands could be started.
                break
            next_timeout = min(child.started for child in running) + limit
            ended = wait(running, deadline.within(next_timeout - clock.ticks()))
            late = [child for child in running if child.status is None and clock.ticks() - child.started >= limit]
            kill(late)
            for child in (*ended, *late):
                results[running.pop(child)] = _outcome_of(child)
    finally:
        kill(running)
    return results


def detach(argv: Sequence[str], cwd: str, env: Mapping[str, str], stderr: int = subprocess.DEVNULL) -> None:
    """Start a program that is nobody's descendant and holds no host's pipe. Raises OSError."""
    through_shell = ["/bin/sh", "-c", '"$@" &', "sh", *argv]
    nowhere = subprocess.DEVNULL
    subprocess.run(
        through_shell, cwd=cwd, env=env, stdin=nowhere, stdout=nowhere, stderr=stderr, start_new_session=True
    )


def most_at_once(wanted: int) -> int:
    """Return how many of the wanted children may run at once, given the limit on open files."""
    allowed = os.sysconf("SC_OPEN_MAX")
    if allowed < 0:  # there is no limit
        return wanted
    room = (allowed - _SPARE_DESCRIPTORS) // _DESCRIPTORS_PER_CHILD
    return max(1, min(wanted, room))
