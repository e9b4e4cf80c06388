"""Child processes: started in a session of their own, heard through pipes, and never waited for past a deadline."""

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
from .streams import CHUNK, Stream

OURSELVES = (sys.executable, "-ESP", os.path.join(os.path.dirname(os.path.dirname(__file__)), "launch.py"))
KEPT = 1 << 20  # bytes of a check's output, at its head and again at its tail

_SHORTEST_NAP = 0.0001  # seconds between two looks at a child, as is the next
_LONGEST_NAP = 0.02
_STARTING = threading.Lock()  # a mark is passed on through a limit of the whole process

# Git sets these for its own hooks. Passed on, they would aim a check's git commands at the wrong repository.
GIT_VARIABLES = frozenset(
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_CONFIG GIT_DIR GIT_GRAFT_FILE GIT_IMPLICIT_WORK_TREE "  # noqa: SIM905
    "GIT_INDEX_FILE GIT_INTERNAL_SUPER_PREFIX GIT_NAMESPACE GIT_NO_REPLACE_OBJECTS GIT_OBJECT_DIRECTORY GIT_PREFIX "
    "GIT_REPLACE_REF_BASE GIT_SHALLOW_FILE GIT_WORK_TREE".split()
)


def environment() -> dict[str, str]:
    return {"PATH": os.defpath} | {name: value for name, value in os.environ.items() if name not in GIT_VARIABLES}


def which(program: str, search_path: str) -> str | None:
    return shutil.which(program, path=search_path)


class Child:
    """One running program. Without `apart`, its stderr joins its stdout. A `tame` one starts no daemons."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        stdin: bytes = b"",
        apart: bool = False,
        kept: int = KEPT,
        tame: bool = False,
    ) -> None:
        self.mark, env = None if tame else orphans.Mark(), dict(env)
        self.status: int | None = None  # stays None if it is killed
        self.started = self.ended = clock.ticks()
        try:
            with _STARTING, self.mark.passed_on(env) if self.mark else nullcontext():
                self._process = subprocess.Popen(
                    argv,
                    bufsize=0,
                    cwd=cwd,
                    env=env,
                    stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE if apart else subprocess.STDOUT,
                    start_new_session=True,
                )
        except BaseException:
            if self.mark:
                self.mark.retire()
            raise
        self.pid = self._process.pid
        self._silent_since: float | None = None
        load.pass_on_niceness(self.pid)
        self.streams = [Stream(pipe, kept) for pipe in (self._process.stdout, self._process.stderr) if pipe]
        self.feed, self._input = self._process.stdin, memoryview(stdin)
        if self.feed:
            os.set_blocking(self.feed.fileno(), False)

    def serve(self) -> bool:
        """Move what can be moved through the pipes, and say whether the program has ended."""
        if self.feed and not self.feed.closed:
            try:
                self._input = self._input[self.feed.write(self._input[:CHUNK]) or 0 :]
            except BrokenPipeError:
                self._input = self._input[:0]
            if not self._input:
                self.feed.close()
        for stream in self.streams:
            stream.read()
        if (status := self._process.poll()) is not None:
            self.status, self.ended = status, clock.ticks()
            self.close()
        return status is not None

    def register(self, selector: selectors.BaseSelector) -> None:
        """Have the selector wake when one of the pipes can be served."""
        for stream in self.streams:
            if not stream.pipe.closed:
                selector.register(stream.pipe, selectors.EVENT_READ)
        if self.feed and not self.feed.closed:
            selector.register(self.feed, selectors.EVENT_WRITE)

    def patience(self) -> float:
        """Return how soon to look for the exit status. It mostly follows the closing of the pipes within moments."""
        if not all(stream.pipe.closed for stream in self.streams):
            return _LONGEST_NAP
        self._silent_since = self._silent_since or clock.ticks()
        return max(_SHORTEST_NAP, (clock.ticks() - self._silent_since) / 2)

    def signal(self, number: int) -> None:
        """Send it to the program's group. Its id is still the program's, which has not been waited for."""
        with suppress(OSError):  # nothing of the group is left
            os.killpg(self._process.pid, number)

    def close(self) -> None:
        with suppress(subprocess.TimeoutExpired):  # a process that waits for a dead disk cannot even be killed
            self._process.wait(0.05)
        if self.mark:
            self.mark.retire()
        if self.feed:
            self.feed.close()
        for stream in self.streams:
            stream.finish()


def wait(children: Collection[Child], deadline: clock.Deadline) -> list[Child]:
    """Sleep until some of the children end, and return those. Return none if the deadline comes first.

    Any thread may call this, so it cannot rely on SIGCHLD. It wakes when a pipe has something to say, and looks for an
    exit status at growing intervals.
    """
    while True:
        ended = [child for child in children if child.serve()]
        if ended or not deadline.left():
            return ended
        nap = min([deadline.left(), _LONGEST_NAP, *(child.patience() for child in children)])
        with selectors.PollSelector() as pipes:
            for child in children:
                child.register(pipes)
            if pipes.get_map():
                pipes.select(nap)
            else:
                time.sleep(nap)


def kill(children: Collection[Child]) -> None:
    """End those of the children that still run, and all of their descendants."""
    running = [child for child in children if child.status is None]
    for child in running:  # stopped, a group can neither fork nor compete for the CPU, and can still be traced
        child.ended = clock.ticks()
        child.signal(signal.SIGSTOP)
    orphans.end([child.mark.name for child in running if child.mark])
    for child in running:
        child.signal(signal.SIGKILL)
        child.close()


class Done(Struct, kw_only=True):
    status: int | None  # None: cut off at the deadline
    out: bytes
    err: bytes

    @property
    def complaint(self) -> str:
        return " ".join(notices.masked(self.err.decode(errors="replace")).split())[:400] or f"exit status {self.status}"


def _done(child: Child) -> Done:
    return Done(status=child.status, out=bytes(child.streams[0].head), err=bytes(child.streams[-1].head))


def _not_started(error: OSError) -> Done:
    """127, as in a shell."""
    return Done(status=127, out=b"", err=os.fsencode(f"{error.filename}: {error.strerror}"))


def run(
    argv: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    deadline: clock.Deadline,
    stdin: bytes = b"",
    kept: int = KEPT,
    *,
    tame: bool = False,
) -> Done:
    """Run one program to its end or to the deadline."""
    try:
        child = Child(argv, cwd, env, stdin=stdin, apart=True, kept=kept, tame=tame)
    except OSError as error:
        return _not_started(error)
    try:
        wait([child], deadline)
    finally:
        kill([child])
    return _done(child)


def run_each(
    commands: Sequence[tuple[Sequence[str], str, Mapping[str, str]]], limit: float, deadline: clock.Deadline, jobs: int
) -> list[Done | None]:
    """Run (argv, folder, environment)s side by side, each for `limit` seconds at most.

    None stands for one that the deadline, and not its own limit, kept from finishing.
    """
    results: list[Done | None] = [None] * len(commands)
    waiting = list(enumerate(commands))[::-1]
    running: dict[Child, int] = {}
    try:
        while (waiting or running) and deadline.left():
            while waiting and len(running) < most_at_once(jobs):
                index, (argv, cwd, env) = waiting.pop()
                try:
                    running[Child(argv, cwd, env, apart=True)] = index
                except OSError as error:
                    results[index] = _not_started(error)
            oldest = min((child.started for child in running), default=-limit)
            ended = wait(running, deadline.within(oldest + limit - clock.ticks()))
            late = [child for child in running if child.status is None and clock.ticks() - child.started >= limit]
            kill(late)
            for child in (*ended, *late):
                results[running.pop(child)] = _done(child)
    finally:
        kill(running)
    return results


def detach(argv: Sequence[str], cwd: str, env: Mapping[str, str], stderr: int = subprocess.DEVNULL) -> None:
    """Start a program that is nobody's descendant and holds no host's pipe. Raises OSError."""
    nowhere, through_shell = subprocess.DEVNULL, ["/bin/sh", "-c", '"$@" &', "sh", *argv]
    subprocess.run(
        through_shell, cwd=cwd, env=env, stdin=nowhere, stdout=nowhere, stderr=stderr, start_new_session=True
    )


def most_at_once(wanted: int) -> int:
    """A child takes up to three descriptors, and some must be left to import modules, keep state and kill."""
    allowed = os.sysconf("SC_OPEN_MAX")
    return wanted if allowed < 0 else max(1, min(wanted, (allowed - 32) // 3))
