"""What a run does alike under every runner: it chooses tests by the plan, records their reach, and writes events."""

from __future__ import annotations

import atexit
import importlib
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from . import connections
from .failures import TestOutcome, failure
from .patching import real
from .plan import ProbePlan, file_of
from .recording import Reach, Recorder, encode, union
from .stopping import Stopper

_LONGEST_MESSAGE = 4000  # characters; the hook masks secrets before it cuts a message shorter still
_PROFILED_SLOWDOWN = 2  # about how many times as long a test takes under the profiler


class LoadedTest(NamedTuple):
    id: str
    definition: str  # the id that a reader of the source would give it
    native: Any  # the runner's own object


class ChosenTest(NamedTuple):
    rank: int  # the place of the first target that covers it
    test: LoadedTest


class ProbeSession:
    """The state of the run in this process. The patches of each runner call it, and it writes the events."""

    def __init__(self, plan: ProbePlan) -> None:
        self.plan = plan
        self.stopper = Stopper(plan.folder)
        self.recorder = Recorder(plan, self._is_waited_for)
        self.is_attached = False
        self.has_begun_tests = False
        self.is_complete = False  # The runner came to its end, or the reason why it did not has been reported.
        self.running = ""  # the id of the test that has started
        self.is_sharing = False  # A set-up that several tests use is running.
        self.loads_in_batches = False  # Tests run before all files are imported; see `pytest_loading`.
        self.installs_chosen_apps = False  # Django has only the apps of the targets, so its tables differ each time.
        self.teardowns: list[Callable[[], None]] = []  # of the probe's own, for the end of the run
        self.after_end: Callable[[], None] = lambda: None  # It is not called after a request to stop.

        self._process = real.getpid()
        self._skip = set(plan.skip)
        self._recorded = set(plan.recorded)
        self._addresses: set[str] = set()
        self._test_files: list[str] = []
        self._tests_to_come: Counter[str] = Counter()  # by file
        self._shared: dict[object, Reach] = {}
        self._started_at = 0.0
        self._record_seconds = float("inf")
        if plan.record_seconds is not None:
            self._record_seconds = plan.record_seconds
        self.recorder.begin(plan.record_seconds is None)
        atexit.register(self.end)  # It is registered before the project's handlers, and so runs after them.

    def _is_waited_for(self) -> bool:
        """Tell whether somebody waits for this run: its time for recording is limited, or it was asked to stop."""
        return self.plan.record_seconds is not None or self.stopper.asked_at is not None

    def emit(self, event: str, **fields: object) -> None:
        """Append one event. The file is opened each time, since a test may close any descriptor."""
        if real.getpid() != self._process:  # This is a child that a test forked.
            return
        line = real.to_json({"event": event, **fields}) + "\n"
        with suppress(OSError):  # The hook has gone, and the run is about to stop.
            events = real.open(f"{self.plan.folder}/events", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                real.write(events, line.encode(errors="replace"))
            finally:
                real.close(events)

    # The run as a whole

    def attach(self) -> None:
        """Mark this process as the one that runs the tests, and start to listen for a request to stop."""
        if self.is_attached:
            return
        self.is_attached = True
        self.is_complete = False
        self.plan.hide_variables()
        if not self.plan.is_worker:
            self.emit("attached")
        connections.watch(self.connected)
        if self.plan.repeatable:
            importlib.import_module("random").seed(1)
        for file in self.plan.files:
            if not os.path.lexists(os.path.join(self.plan.root, file)):
                self.emit("finished", id=file)
        self.stopper.listen()

    def become_worker(self) -> None:
        """Go on in a process that the runner has forked to run some of its tests."""
        self._process = real.getpid()
        self._tests_to_come.clear()
        self.plan.is_worker = True
        self.plan.hide_variables()
        self.stopper.listen()

    def report_parallel(self) -> None:
        """Report that the user's command is parallel.

        Only `attached` can say so, and that has been written already. So a second one is written, with its `ended`.
        """
        self.emit("attached", parallel=True)
        self.emit("ended")

    def connected(self, address: str) -> None:
        if address not in self._addresses:
            self._addresses.add(address)
            self.emit("connected", address=address)

    def problem(self, message: str) -> None:
        self.emit("problem", message=message)
        self.is_complete = True

    def failed_to_start(self, error: BaseException) -> None:
        """Fail every file, after an error in what they all need, such as the settings or a `conftest.py`."""
        if not self.is_complete and not self.has_begun_tests:
            self.folder_failed("", failure(error, self.plan))
            self.is_complete = True

    def report_startup_reach(self) -> None:
        """Report what has been used outside tests since the last call."""
        reach = self.recorder.end()
        if reach is not None:
            self.emit("loaded", reach=encode(reach))
        self.recorder.begin(reach is not None)

    def end(self) -> None:
        """Write `ended`, unless the runner is leaving without a reason, which is a crash."""
        if not self.is_attached or real.getpid() != self._process:
            return
        self.is_attached = False
        self.stopper.is_loading = False
        while self.teardowns:
            self.teardowns.pop()()
        if self.has_begun_tests and not self.running:
            self.report_startup_reach()
        if self.plan.is_worker:
            return
        self.stopper.stop_listening()
        if self.is_complete or self.stopper.is_asked():
            self.emit("ended")
        if not self.stopper.is_asked():
            self.after_end()

    # Loading

    def file_not_loaded(self, file: str, outcome: TestOutcome) -> None:
        """Report that a file failed or was skipped as it was imported."""
        if self.stopper.broke_off or not self.plan.wants_file(file):
            return
        self._test_files.append(file)
        self.result(file, outcome)
        self.emit("finished", id=file)

    def folder_failed(self, folder: str, outcome: TestOutcome) -> None:
        """Fail the files in a folder whose package or `conftest.py` does not load. The root is ""."""
        for file in self.plan.files or self.plan.test_files:
            is_inside = not folder or file.startswith(folder + "/")
            if is_inside and os.path.exists(os.path.join(self.plan.root, file)):
                self.file_not_loaded(file, outcome)

    def choose(self, tests: Sequence[LoadedTest], loaded_files: Iterable[str]) -> list[ChosenTest]:
        """List what the command's own filters have left, and return the tests that are asked for, with their ranks."""
        by_file: dict[str, list[str]] = {file: [] for file in loaded_files}
        chosen = []
        for test in tests:
            by_file.setdefault(file_of(test.id), []).append(test.id)
            rank = self.plan.rank(test.id, test.definition)
            if rank is not None and test.id not in self._skip:
                chosen.append(ChosenTest(rank, test))
                self._tests_to_come[file_of(test.id)] += 1
        for file, ids in by_file.items():
            self.emit("listed", id=file, tests=ids)
            if ids:
                self._test_files.append(file)
            if not self._tests_to_come[file]:
                self.emit("finished", id=file)
        return chosen

    def report_test_files(self) -> None:
        """Report the command's test files, once all of them have been loaded."""
        if self.plan.targets is None and not self.stopper.is_asked():
            self.emit("files", files=list(dict.fromkeys(self._test_files)))

    # Tests

    def begin_tests(self) -> None:
        self.stopper.is_loading = False
        self.has_begun_tests = True
        self.report_startup_reach()

    def start_test(self, test: str) -> None:
        self.running = test
        self.stopper.broke_off = False
        self.emit("started", id=test)
        self._started_at = real.clock()
        self.recorder.begin(self._record_seconds > 0 and test not in self._recorded)

    @contextmanager
    def sharing(self, name: object) -> Iterator[None]:
        """Surround a set-up that runs within one test, and that later tests use too.

        Its reach is added to that of each test that uses it. Its time counts for no test.
        """
        was_sharing, self.is_sharing = self.is_sharing, True
        test_started_at, paused_at = self._started_at, real.clock()
        self.recorder.begin(self._record_seconds > 0)
        try:
            yield
        finally:
            reach = self.recorder.end()
            self._shared[name] = union([reach, self._shared.get(name, set())])
            if self.running:
                self.recorder.add(reach)
            self._started_at = test_started_at + real.clock() - paused_at
            self.is_sharing = was_sharing

    def end_test(self, outcome: TestOutcome | None, shared: Iterable[object]) -> None:
        """Report how the running test ended. `shared` names the set-ups that it used."""
        test, self.running = self.running, ""
        seconds = real.clock() - self._started_at
        own_reach = self.recorder.end()
        if own_reach is not None and not self.recorder.costs_nothing:
            self._record_seconds -= seconds
            seconds /= _PROFILED_SLOWDOWN
        if outcome is None or self.stopper.broke_off:
            return
        reach = None
        if outcome.status != "skipped":
            reach = union([own_reach, *(self._shared[name] for name in shared if name in self._shared)])
        self.result(test, outcome, seconds, reach)
        file = file_of(test)
        self._tests_to_come[file] -= 1
        if self._tests_to_come[file] == 0:
            self.emit("finished", id=file)

    def result(self, test: str, outcome: TestOutcome, seconds: float = 0.0, reach: Reach = None) -> None:
        self.emit(
            "result",
            id=test,
            status=outcome.status,
            seconds=seconds,
            message=outcome.message[:_LONGEST_MESSAGE],
            cause=outcome.cause,
            reach=encode(reach),
        )

    def definition(self, source: object) -> str:
        """Return the id that a reader of the source would give a test function, or the owner of a doctest."""
        if type(source).__name__ == "DocTest":
            file = str(getattr(source, "filename", ""))
            module = os.path.basename(file.removesuffix("/__init__.py")).removesuffix(".py")
            name = f".{getattr(source, 'name', '')}".partition(f".{module}.")[2]
        else:
            function = importlib.import_module("inspect").unwrap(source)
            file = getattr(getattr(function, "__code__", None), "co_filename", "")
            name = getattr(function, "__qualname__", "")
        if not file or not name:
            return ""
        return f"{self.plan.own_path(file)}::{name.replace('.', '::')}"
