"""Child processes: started in a session of their own, heard through pipes, and never waited for past a deadline."""

from __future__ import annotations

import os
import select

from . import clock, notices, orphans
from .lean import signal
from .record import Record
from .streams import CHUNK, Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping, Sequence

MARK = orphans.VARIABLE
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
        _bell()
        self.mark = orphans.Mark()
        self.status: int | None = None
        self.streams: list[Stream] = []
        self.feed: int | None = None
        self._input = memoryview(stdin)
        # A hook that runs inside a check keeps the outer marks, so that the outer deadline reaches its children.
        env = {**env, MARK: f"{env.get(MARK, '')} {self.mark.name}".lstrip()}
        theirs: list[int] = []
        limits = None if tame else _swap_limit(int(self.mark.name, 16))
        try:
            reading, self.feed = os.pipe() if stdin else (os.open(os.devnull, os.O_RDONLY), None)
            theirs.append(reading)
            if self.feed is not None:
                os.set_blocking(self.feed, False)
            for _ in range(1 + apart):
                reading, writing = os.pipe()
                theirs.append(writing)
                self.streams.append(Stream(reading, kept))
            self.started = self.ended = clock.ticks()
            self.pid = _spawn(argv, cwd, env, (theirs[0], theirs[1], theirs[-1]))
        except BaseException:
            self._close()
            raise
        finally:
            if limits is not None:
                _swap_limit(limits)
            for fd in theirs:
                os.close(fd)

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

    def freeze(self) -> None:
        """Frozen, its group can neither fork nor compete for the CPU, and its children can still be traced."""
        self.ended = clock.ticks()
        try:
            os.killpg(self.pid, signal.SIGSTOP)
        except OSError:  # nothing of the group is left
            pass

    def bury(self) -> None:
        for stream in self.streams:
            stream.drain()
        self._close()
        os.waitpid(self.pid, os.WNOHANG)

    def _write(self, feed: int) -> None:
        try:
            self._input = self._input[os.write(feed, self._input[:CHUNK]) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._input = self._input[:0]
        if not self._input:
            os.close(feed)
            self.feed = None

    def _close(self) -> None:
        self.mark.retire()
        for stream in self.streams:
            stream.close()
        if self.feed is not None:
            os.close(self.feed)
            self.feed = None


def _swap_limit(value: int) -> int | None:
    """Set the limit through which children inherit a mark, and return what it was; None where there is no such."""
    if orphans.LIMIT is None:
        return None
    import resource

    try:
        soft, hard = resource.getrlimit(orphans.LIMIT)
        resource.setrlimit(orphans.LIMIT, (value, hard))
    except (OSError, ValueError):
        return None
    return soft


def _spawn(argv: Sequence[str], cwd: str, env: Mapping[str, str], standard: Sequence[int]) -> int:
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
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])  # a host's mask is inherited
    return _rings


def wait(children: Collection[Child], deadline: clock.Deadline) -> list[Child]:
    """Sleep until some of the children end, and return those; none if the deadline comes first."""
    bell = _bell()
    while True:
        ended = [child for child in children if child.serve()]
        if ended or not deadline.left():
            return ended
        pipes = select.poll()  # select.select takes no descriptor above 1023
        pipes.register(bell, select.POLLIN)
        for child in children:
            for fd in (stream.fd for stream in child.streams if stream.fd is not None):
                pipes.register(fd, select.POLLIN)
            if child.feed is not None:
                pipes.register(child.feed, select.POLLOUT)
        if bell in dict(pipes.poll(1000 * min(deadline.left(), 60))):
            os.read(bell, 4096)


def prepare_to_kill() -> None:
    """Load now what takes `kill` most of its time."""
    from . import reaper  # noqa: F401


def kill(children: Collection[Child]) -> None:
    """End those of the children that still run, and all of their descendants."""
    if running := [child for child in children if child.status is None]:
        for child in running:
            child.freeze()
        orphans.end([child.mark.name for child in running], {child.pid for child in running})
        for child in running:
            child.bury()


class Done(Record):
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
) -> Done:
    """Run one program, such as git, to its end or to the deadline."""
    try:
        child = Child(argv, cwd, env, stdin=stdin, apart=True, kept=kept, tame=True)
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


def most_at_once(wanted: int) -> int:
    """A child takes up to three descriptors, and some must be left to import modules, keep state and kill."""
    allowed = os.sysconf("SC_OPEN_MAX")
    return wanted if allowed < 0 else max(1, min(wanted, (allowed - 32) // 3))
