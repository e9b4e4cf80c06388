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
NOT_STARTED = (126, 127)  # the shell's statuses for a program that cannot be run, or is not found
BATCH_SECONDS = 2.0  # how long a batch of tests should take
_MOST_IN_A_BATCH = 400  # so that the names fit in one argument
_GROWTH = 4  # a batch has at most this many times the tests of the one before
_TEST_TIME_PER_SET_UP = 4  # so that set-ups take no more than a fifth of the time
_REQUEST_FILE = "request.json"
_POLL_SECONDS = 0.02
_LONGEST_QUOTE = 300  # characters

# The program that starts a driver. Python sets LC_CTYPE where the locale is "C", and the tests would inherit that. So
# the first argument is the value from before Python started, and this program puts it back.
_STARTER = """
import os, runpy, sys
os.environ.pop("LC_CTYPE", None)
if locale := sys.argv.pop(1):
    os.environ["LC_CTYPE"] = locale[1:]
sys.path[:] = {path!r}
runpy.run_module({module!r}, run_name="__main__")
"""


class DriverRequest(Struct, frozen=True, kw_only=True):
    """The part of a suite and a request that a driver needs. `suites/model` explains the fields."""

    root: str
    run: str
    test_files: list[str]
    targets: list[str] | None
    skip: frozenset[str]
    changed: list[str]
    as_written: bool


def write_request(suite: Suite, request: Request, test_files: list[str]) -> None:
    """Write the request into its folder, where the driver's `Channel` reads it."""
    targets = None
    if request.targets is not None:
        targets = list(request.targets)
    driver_request = DriverRequest(
        root=str(suite.root),
        run=suite.run,
        test_files=test_files,
        targets=targets,
        skip=request.skip,
        changed=list(request.changed),
        as_written=request.as_written,
    )
    (request.folder / _REQUEST_FILE).write_bytes(msgspec.json.encode(driver_request))


def argv_of(module: str, folder: Path) -> list[str]:
    """Return the command that runs a module as a program, with a request's folder for its first argument."""
    script = 'code=$1; shift; exec "$0" -I -c "$code" "${LC_CTYPE+=}$LC_CTYPE" "$@"'
    return ["/bin/sh", "-c", script, sys.executable, _starter_of(module), str(folder)]


def direct_argv_of(module: str, folder: Path) -> list[str]:
    """Return a command like that of `argv_of`, with which a driver starts another module.

    It does without the shell, which would drop variables that have a `-` in their name.
    """
    return [sys.executable, "-I", "-c", _starter_of(module), locale_argument(), str(folder)]


def locale_argument() -> str:
    """Return LC_CTYPE as an argument: "=VALUE" if it is set, and "" if it is not."""
    if "LC_CTYPE" in os.environ:
        return f"={os.environ['LC_CTYPE']}"
    return ""


def _starter_of(module: str) -> str:
    return _STARTER.format(path=[entry for entry in sys.path if os.path.isabs(entry)], module=module)


class Channel:
    """A driver's side of a request's folder: it reads the request, writes events, and notices a stop."""

    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)
        self.request = msgspec.json.decode((self.folder / _REQUEST_FILE).read_bytes(), type=DriverRequest)
        self._events = os.open(self.folder / "events", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        self._interrupted = False
        signal.signal(signal.SIGINT, self._note_interrupt)

    def _note_interrupt(self, *_: object) -> None:
        self._interrupted = True

    def stopping(self) -> bool:
        """Tell whether the hook has asked the driver to stop, or has gone and removed the folder."""
        return self._interrupted or (self.folder / "stop").exists() or not self.folder.exists()

    def emit(self, event: str, **fields: object) -> None:
        """Append one of the events of `suites/events`."""
        os.write(self._events, msgspec.json.encode({"event": event, **fields}) + b"\n")

    def emit_result(
        self, test: str, status: Status, seconds: float = 0.0, message: str = "", cause: Cause = Cause.OTHER
    ) -> None:
        self.emit("result", id=test, status=status, seconds=seconds, message=message, cause=cause)

    def write_json(self, name: str, value: object) -> str:
        """Write a JSON file for a process that the runner will start, and return its path.

        The name includes this process's id, since the user's command may start several drivers.
        """
        note = self.folder / f"{name}-{os.getpid()}"
        note.write_bytes(msgspec.json.encode(value))
        return str(note)

    def fail_file(self, file: str, message: str, cause: Cause = Cause.OTHER) -> None:
        """Report that a file failed as a whole, as when it does not compile, and that none of its tests will run."""
        self.emit_result(file, Status.FAILED, message=message, cause=cause)
        self.emit("finished", id=file)

    @contextmanager
    def attached(self) -> Iterator[None]:
        """Write `attached` and listen for a request to stop, and write `ended` when the block is over.

        If the block raises an exception, `ended` is not written, and the hook takes the run to have crashed.
        """
        listening = self.folder / "listening"
        listening.touch()
        self.emit("attached")
        yield
        self.emit("ended")
        if not self.stopping():
            listening.unlink(missing_ok=True)  # what follows in the user's command can only be stopped by a signal

    def exit_status(self, status: int) -> int:
        """Return what the driver exits with, given the runner's own status."""
        if self.stopping():
            return STOPPED
        if not self.request.as_written:
            return 0
        if status < 0:
            return 128 - status  # a signal, as a shell reports it
        return status

    def relative(self, path: str) -> str:
        """Return a path as it appears in a test's id: from the suite's root."""
        return os.path.relpath(os.path.realpath(path), self.request.root)

    @cached_property
    def _targets_by_file(self) -> dict[str, list[str]]:
        by_file: dict[str, list[str]] = {}
        for target in self.request.targets or ():
            by_file.setdefault(file_of(target), []).append(target)
        return by_file

    def files_asked_for(self, files: Sequence[str]) -> list[str]:
        """Return those of the command's test files that hold a target, in the order in which to run them."""
        if self.request.targets is None:
            return list(files)
        known = set(files)
        return [file for file in self._targets_by_file if file in known]

    def targets_in(self, file: str) -> list[str]:
        """Return the targets that lie in a file. In a run of all tests, that is the file itself."""
        if self.request.targets is None:
            return [file]
        return self._targets_by_file.get(file, [])

    def is_asked_for(self, test: str) -> bool:
        """Tell whether a target covers a test, and the request does not skip it."""
        if test in self.request.skip:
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
    """Cuts a stream of bytes into lines, and hands each to a reader."""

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
    """Print output of the tests. A closed pipe is ignored, since that error must not cut a teardown short."""
    data = text.encode(errors="replace")
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]


def show_error(text: str) -> None:
    show(text, 2)


def last_words(output: str, length: int = _LONGEST_QUOTE) -> str:
    """Return the end of some output as one line, for the message of a `problem`."""
    return " ".join(output.split())[-length:]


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

    def resize(self, seconds: float, set_up_seconds: float = 0.0) -> None:
        """Size the next batch by how long the last one took, and how much of that was its set-up."""
        wanted_seconds = max(BATCH_SECONDS, _TEST_TIME_PER_SET_UP * set_up_seconds)
        seconds_in_tests = max(seconds - set_up_seconds, 0.001)
        growth = min(_GROWTH, wanted_seconds / seconds_in_tests)
        size = max(int(self._size * growth), self._smallest)
        self._size = min(size, _MOST_IN_A_BATCH)
