"""Child processes: started in a session of their own, heard through pipes, and never waited for past a deadline."""

from __future__ import annotations

import os
import select

from . import clock
from .lean import signal
from .record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

MARK = "ONTOREF_HOOK_RUN"  # inherited by every descendant, so that one that left its parents can still be found
KEPT = 1 << 20  # bytes of a check's output, at its head and again at its tail

# Git sets these for its own hooks. Passed on, they would aim a check's git commands at the wrong repository.
GIT_VARIABLES = frozenset(
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_COMMON_DIR GIT_CONFIG GIT_DIR GIT_GRAFT_FILE GIT_IMPLICIT_WORK_TREE "  # noqa: SIM905
    "GIT_INDEX_FILE GIT_INTERNAL_SUPER_PREFIX GIT_NAMESPACE GIT_NO_REPLACE_OBJECTS GIT_OBJECT_DIRECTORY GIT_PREFIX "
    "GIT_REPLACE_REF_BASE GIT_SHALLOW_FILE GIT_WORK_TREE".split()
)


def environment() -> dict[str, str]:
    return {"PATH": os.defpath} | {name: value for name, value in os.environ.items() if name not in GIT_VARIABLES}


def which(program: str, search_path: str) -> str | None:
    candidates = (os.path.join(folder, program) for folder in search_path.split(os.pathsep))
    return next((path for path in candidates if os.access(path, os.X_OK) and not os.path.isdir(path)), None)


def new_mark() -> str:
    return os.urandom(8).hex()


def birth(pid: int) -> str:
    """What tells this process from a later one with the same id; empty where the system does not say."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split()[19].decode()
    except OSError:
        return ""


class Stream:
    """The read end of a pipe, and the head and tail of what came through it."""

    def __init__(self, fd: int, kept: int) -> None:
        os.set_blocking(fd, False)
        self.fd: int | None = fd
        self.head, self.tail, self.dropped, self._kept = bytearray(), bytearray(), 0, kept

    def read(self) -> bool:
        """Take what is there, without waiting. False if that was nothing."""
        if self.fd is None:
            return False
        try:
            data = os.read(self.fd, 1 << 16)
        except BlockingIOError:
            return False
        if not data:
            self.close()
        room = self._kept - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        if (excess := len(self.tail) - self._kept) > 0:
            del self.tail[:excess]
            self.dropped += excess
        return bool(data)

    def drain(self) -> None:
        for _ in range(32):  # more than a pipe holds; something left running may write for ever
            if not self.read():
                break

    def close(self) -> None:
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None

    def give_away(self) -> None:
        """Leave the pipe to a reader of its own, so that a daemon that still holds it does not die of SIGPIPE."""
        if self.fd is not None:
            os.set_blocking(self.fd, True)
            nowhere = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
            actions = [(os.POSIX_SPAWN_DUP2, self.fd, 0), *nowhere]
            os.posix_spawn("/bin/sh", ["sh", "-c", "cd /; exec cat"], {}, file_actions=actions, setsid=True)
            self.close()


class Child:
    """One running program. Without `apart`, its stderr joins its stdout."""

    def __init__(
        self,
        argv: Sequence[str],
        cwd: str,
        env: Mapping[str, str],
        *,
        mark: str = "",
        stdin: bytes = b"",
        apart: bool = False,
        kept: int = KEPT,
    ) -> None:
        self.mark = mark or new_mark()
        self.status: int | None = None
        self._input = memoryview(stdin)
        pipes = [os.pipe() for _ in range(1 + apart)]
        self.streams = [Stream(reading, kept) for reading, _ in pipes]
        self.feed: int | None
        theirs, self.feed = os.pipe() if stdin else (os.open(os.devnull, os.O_RDONLY), None)
        if self.feed is not None:
            os.set_blocking(self.feed, False)
        # A hook that runs inside a check keeps the outer marks, so that the outer deadline reaches its children.
        marks = f"{env.get(MARK, '')} {self.mark}".lstrip()
        try:
            self.pid = _spawn(argv, cwd, {**env, MARK: marks}, (theirs, pipes[0][1], pipes[-1][1]))
        except OSError:
            self._close()
            raise
        finally:
            for fd in (theirs, *(writing for _, writing in pipes)):
                os.close(fd)
        self.started = self.ended = clock.ticks()

    def serve(self) -> bool:
        """Move what can be moved through the pipes, and say whether the program has ended."""
        if self.feed is not None:
            self._write(self.feed)
        for stream in self.streams:
            stream.read()
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        if pid:
            self.status, self.ended = os.waitstatus_to_exitcode(status), clock.ticks()
            for stream in self.streams:
                stream.drain()
                stream.give_away()
            self._close()
        return bool(pid)

    def bury(self) -> None:
        self.ended = clock.ticks()
        for stream in self.streams:
            stream.drain()
        self._close()
        os.waitpid(self.pid, os.WNOHANG)

    def _write(self, feed: int) -> None:
        try:
            self._input = self._input[os.write(feed, self._input[: 1 << 16]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._input = self._input[:0]
        if not self._input:
            os.close(feed)
            self.feed = None

    def _close(self) -> None:
        for stream in self.streams:
            stream.close()
        if self.feed is not None:
            os.close(self.feed)
            self.feed = None


def _spawn(argv: Sequence[str], cwd: str, env: Mapping[str, str], standard: Sequence[int]) -> int:
    _bell()
    here = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
    try:
        os.chdir(cwd)  # posix_spawn takes no folder, and `subprocess` costs more to import than a check does to start
        program = argv[0] if "/" in argv[0] else which(argv[0], env["PATH"])
        if program is None:
            raise FileNotFoundError(2, "not found on PATH", argv[0])
        actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(standard)]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        return os.posix_spawn(program, list(argv), env, file_actions=actions, setsid=True, setsigdef=ignored_by_python)
    finally:
        os.fchdir(here)
        os.close(here)


_rings: int | None = None


def _bell() -> int:
    """A pipe that becomes readable at each signal, the end of a child among them, so that no wait has to poll."""
    global _rings
    if _rings is None:
        _rings, ringer = os.pipe()
        os.set_blocking(ringer, False)
        signal.set_wakeup_fd(ringer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
    return _rings


def wait(children: Collection[Child], deadline: clock.Deadline) -> list[Child]:
    """Sleep until some of the children end, and return those; none if the deadline comes first."""
    while True:
        ended = [child for child in children if child.serve()]
        if ended or not deadline.left():
            return ended
        reading = [stream.fd for child in children for stream in child.streams if stream.fd is not None]
        writing = [child.feed for child in children if child.feed is not None]
        if _bell() in select.select([_bell(), *reading], writing, [], min(deadline.left(), 60))[0]:
            os.read(_bell(), 4096)


def kill(children: Collection[Child]) -> None:
    """End the children and all of their descendants."""
    if children:
        from . import reaper

        reaper.end([child.pid for child in children], MARK, [child.mark for child in children])
        for child in children:
            child.bury()


class Done(Record):
    status: int | None  # None: cut off at the deadline
    out: bytes
    err: bytes

    @property
    def complaint(self) -> str:
        return " ".join(self.err.decode(errors="replace").split())[:400] or f"exit status {self.status}"


def finish(child: Child, deadline: clock.Deadline) -> Done:
    try:
        wait([child], deadline)
    finally:
        if child.status is None:
            kill([child])
    return Done(status=child.status, out=bytes(child.streams[0].head), err=bytes(child.streams[-1].head))


def run(
    argv: Sequence[str],
    cwd: str,
    env: Mapping[str, str],
    deadline: clock.Deadline,
    stdin: bytes = b"",
    kept: int = KEPT,
) -> Done:
    """Run one program to its end. One that cannot be started gives 127, as in a shell."""
    try:
        return finish(Child(argv, cwd, env, stdin=stdin, apart=True, kept=kept), deadline)
    except OSError as error:
        return Done(status=127, out=b"", err=f"{error.filename}: {error.strerror}".encode(errors="replace"))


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
            while waiting and len(running) < jobs:
                index, (argv, cwd, env) = waiting.pop()
                try:
                    running[Child(argv, cwd, env, apart=True)] = index
                except OSError as error:
                    results[index] = Done(status=127, out=b"", err=str(error).encode(errors="replace"))
            oldest = min((child.started for child in running), default=0.0)
            ended = wait(running, deadline.within(oldest + limit - clock.ticks()))
            late = [child for child in running if child.status is None and clock.ticks() - child.started >= limit]
            kill(late)
            for child in (*ended, *late):
                out, err = (bytes(stream.head) for stream in child.streams)
                results[running.pop(child)] = Done(status=child.status, out=out, err=err)
    finally:
        kill(running)
    return results
