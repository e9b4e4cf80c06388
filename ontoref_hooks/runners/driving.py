"""What the drivers of go, cargo and name share.

A driver is a Python process that stands between the user's command and a runner that cannot be given a plugin. It
starts the runner, reads its output, and writes the events of `suites/events`.
"""

import os
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from ..suites.model import Cause, Request, Status, Suite, covers, file_of

STOPPED = 130  # the exit status of a driver that was asked to stop
BATCH_SECONDS = 2.0
_MOST_IN_A_BATCH = 400  # so that the names fit in one argument
_GROWTH = 4
_POLL_SECONDS = 0.02

# Python sets LC_CTYPE where the locale is "C", and the tests would inherit that. So the shell passes on what it was.
_STARTER = """
import os, runpy, sys
os.environ.pop("LC_CTYPE", None)
if locale := sys.argv.pop(1):
    os.environ["LC_CTYPE"] = locale[1:]
sys.path[:] = {path!r}
runpy.run_module({module!r}, run_name="__main__")
"""


class Orders(Struct, frozen=True, kw_only=True):
    """The part of a suite and a request that a driver needs."""

    root: str
    run: str
    test_files: list[str]
    targets: list[str] | None
    skip: frozenset[str]
    changed: list[str]
    as_written: bool


def write_orders(suite: Suite, request: Request, test_files: list[str]) -> None:
    targets = None
    if request.targets is not None:
        targets = list(request.targets)
    orders = Orders(
        root=str(suite.root),
        run=suite.run,
        test_files=test_files,
        targets=targets,
        skip=request.skip,
        changed=list(request.changed),
        as_written=request.as_written,
    )
    (request.folder / "orders").write_bytes(msgspec.json.encode(orders))


def argv_of(module: str, folder: Path) -> list[str]:
    """Return the command that runs a module as a program, with a request's folder for its first argument."""
    script = 'code=$1; shift; exec "$0" -I -c "$code" "${LC_CTYPE+=}$LC_CTYPE" "$@"'
    return ["/bin/sh", "-c", script, sys.executable, _starter_of(module), str(folder)]


def direct_argv_of(module: str, folder: Path) -> list[str]:
    """Return the same for a driver's own use, without the shell, which drops variables with a `-` in their name."""
    return [sys.executable, "-I", "-c", _starter_of(module), locale_argument(), str(folder)]


def locale_argument() -> str:
    if "LC_CTYPE" in os.environ:
        return f"={os.environ['LC_CTYPE']}"
    return ""


def _starter_of(module: str) -> str:
    return _STARTER.format(path=[entry for entry in sys.path if os.path.isabs(entry)], module=module)


class Channel:
    """A driver's side of a request's folder: it reads the orders, writes events, and sees a request to stop."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.orders = msgspec.json.decode((self.folder / "orders").read_bytes(), type=Orders)
        self._events = os.open(self.folder / "events", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._interrupted = False
        signal.signal(signal.SIGINT, self._note_interrupt)

    def _note_interrupt(self, *_: object) -> None:
        self._interrupted = True

    def stopping(self) -> bool:
        return self._interrupted or (self.folder / "stop").exists() or not self.folder.exists()

    def tell(self, event: str, **fields: object) -> None:
        os.write(self._events, msgspec.json.encode({"event": event, **fields}) + b"\n")

    def result(
        self, test: str, status: Status, seconds: float = 0.0, message: str = "", cause: Cause = Cause.OTHER
    ) -> None:
        self.tell("result", id=test, status=status, seconds=seconds, message=message, cause=cause)

    def leave_note(self, name: str, value: object) -> str:
        """Write JSON for a process that the runner will start, and return its path, which is this driver's alone."""
        note = self.folder / f"{name}-{os.getpid()}"
        note.write_bytes(msgspec.json.encode(value))
        return str(note)

    def fail_file(self, file: str, message: str, cause: Cause = Cause.OTHER) -> None:
        self.result(file, Status.FAILED, message=message, cause=cause)
        self.tell("finished", id=file)

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Listen for a request to stop, and write the first and last events. After a fault, there is no last one."""
        listening = self.folder / "listening"
        listening.touch()
        self.tell("attached")
        yield
        self.tell("ended")
        if not self.stopping():
            listening.unlink(missing_ok=True)  # what follows in the user's command can only be stopped by a signal

    def exit_status(self, status: int) -> int:
        """Return what the driver exits with, given the runner's own status."""
        if self.stopping():
            return STOPPED
        if not self.orders.as_written:
            return 0
        if status < 0:
            return 128 - status  # a signal, as a shell reports it
        return status

    def relative(self, path: str) -> str:
        return os.path.relpath(os.path.realpath(path), self.orders.root)

    @cached_property
    def _targets_by_file(self) -> dict[str, list[str]]:
        by_file: dict[str, list[str]] = {}
        for target in self.orders.targets or ():
            by_file.setdefault(file_of(target), []).append(target)
        return by_file

    def files_asked_for(self, files: Sequence[str]) -> list[str]:
        """Return those of the command's test files that hold a target, in the order in which to run them."""
        if self.orders.targets is None:
            return list(files)
        known = set(files)
        return [file for file in self._targets_by_file if file in known]

    def targets_in(self, file: str) -> list[str]:
        if self.orders.targets is None:
            return [file]
        return self._targets_by_file.get(file, [])

    def is_asked_for(self, test: str) -> bool:
        if test in self.orders.skip:
            return False
        return any(covers(target, test) for target in self.targets_in(file_of(test)))


class Child:
    """A process whose output is read as it comes."""

    def __init__(self, argv: Sequence[str], *, merged: bool = False, as_group: bool = False) -> None:
        """With `merged`, its errors come as output. With `as_group`, an interrupt reaches all that it has started."""
        errors = subprocess.STDOUT if merged else subprocess.PIPE
        group = 0 if as_group else None
        self.process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, process_group=group)
        self._as_group = as_group
        self.interrupted = False

    def interrupt(self) -> None:
        """Send SIGINT, unless it has been sent before or the process has ended."""
        if self.interrupted or self.process.poll() is not None:
            return
        self.interrupted = True
        send = os.killpg if self._as_group else os.kill
        with suppress(OSError):
            send(self.process.pid, signal.SIGINT)

    def follow(
        self,
        on_output: Callable[[str], object],
        on_error: Callable[[str], object] | None = None,
        on_pause: Callable[[], object] = lambda: None,
    ) -> int:
        """Hand over each line, and return the exit status. `on_pause` is called many times a second, between lines.

        It does not wait for the pipes to close, since a server that a test has left running may hold them open.
        """
        with self.process as process, selectors.DefaultSelector() as selector:
            for pipe, reader in ((process.stdout, on_output), (process.stderr, on_error or on_output)):
                if pipe:
                    selector.register(pipe, selectors.EVENT_READ, _Lines(reader))
            while process.poll() is None:
                if selector.get_map():
                    _read_once(selector, _POLL_SECONDS)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
                on_pause()
            _read_once(selector, 0)
            for key in selector.get_map().values():
                key.data.flush()
        return process.returncode


class _Lines:
    def __init__(self, reader: Callable[[str], object]) -> None:
        self._reader = reader
        self._rest = b""

    def add(self, data: bytes) -> None:
        *lines, self._rest = (self._rest + data).split(b"\n")
        for line in lines:
            self._reader(line.decode(errors="replace") + "\n")

    def flush(self) -> None:
        if self._rest:
            self._reader(self._rest.decode(errors="replace"))


def _read_once(selector: selectors.BaseSelector, seconds: float) -> None:
    for key, _ in selector.select(seconds):
        if data := os.read(key.fd, 1 << 20):  # as much as a pipe can hold
            key.data.add(data)
        else:
            key.data.flush()
            selector.unregister(key.fileobj)


def show(text: str, descriptor: int = 1) -> None:
    """Pass output on. Nobody may be reading any more, which must not cut a teardown short."""
    data = text.encode(errors="replace")
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]


def show_error(text: str) -> None:
    show(text, 2)


class Batches:
    """Deals out tests in batches of about two seconds, for a runner that can be stopped only between its runs."""

    def __init__(self, tests: Sequence[str], smallest: int = 1) -> None:
        self.waiting = list(tests)
        self._smallest = smallest
        self._size = smallest

    def take(self) -> list[str]:
        batch, self.waiting = self.waiting[: self._size], self.waiting[self._size :]
        return batch

    def put_back(self, tests: Sequence[str]) -> None:
        self.waiting[:0] = tests

    def learn(self, seconds: float, set_up_seconds: float = 0.0) -> None:
        """Size the next batch by the last one. Where each batch costs a set-up, that is kept to a fifth of the time."""
        aim = max(BATCH_SECONDS, 4 * set_up_seconds)
        growth = min(_GROWTH, aim / max(seconds - set_up_seconds, 0.001))
        self._size = min(max(int(self._size * growth), self._smallest), _MOST_IN_A_BATCH)
