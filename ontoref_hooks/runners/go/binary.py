"""Runs one package's test binary, as the program that `go test -exec` names, and follows its tests.

A Go test cannot be interrupted without losing its cleanups, and a binary cannot be told to start no more tests. So the
binary is run on a few tests at a time, and each such batch comes to its own end, with the teardown of `TestMain`.
A subtest counts as a part of its test.
"""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from ...base import clock
from ...suites.model import Cause, Status, TestResult
from ..driving import BATCH_SECONDS, Batches, Channel, Child
from .packages import GoArguments, pattern_for

_STATUSES = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|SKIP|FAIL): )|(PASS|FAIL)$")
_PANIC = re.compile(r"^(panic|fatal error): ", re.MULTILINE)
_MISSING_NAME = re.compile(
    r"undefined: | undefined \(|(not enough|too many) arguments|unknown field|assignment mismatch"
    r"|cannot use .* in (argument|struct literal)|is not in std|no required module provides|does not implement"
    r"|too (few|many) values"
)
_MARK = "\x16"  # under -test.v=test2json, it starts each line that the testing package itself prints
_CHANGE_OF_STATE = re.compile(r"\s*(?:===|---) ([A-Z]+):? *(\S*)(?: \(([\d.]+)s\))?")


class GoEvent(Struct, rename="pascal"):
    """One line of `go test -json`."""

    action: str
    package: str = ""
    test: str = ""
    output: str = ""
    elapsed: float = 0.0
    import_path: str = ""  # of the package that is being built
    failed_build: str = ""


def cause_of_build_failure(message: str) -> Cause:
    if _MISSING_NAME.search(message):
        return Cause.MISSING_NAME
    return Cause.OTHER


class GoProgress:
    """Turns Go's events for one run of a package into the results of its tests."""

    def __init__(self, channel: Channel, folder: str, on_result: Callable[[TestResult], object]) -> None:
        self._channel = channel
        self._folder = folder
        self._on_result = on_result
        self._output: dict[str, list[str]] = {"": []}  # by test, and under "" what no test printed
        self._running: dict[str, bool] = {}  # for each test, whether it has been announced
        self._last_failure: GoEvent | None = None  # held until the next event, since a panic is printed after it
        self.statuses: dict[str, Status] = {}
        self.has_begun = False
        self.came_to_its_end = False  # the binary printed its final PASS or FAIL, so it did not crash

    def take(self, event: GoEvent) -> None:
        test = event.test.partition("/")[0]
        if event.action == "output":
            self._take_output(test, event.output)
        elif test and test == event.test:
            self._report_last_failure()
            self._take_change_of_state(event)

    def _take_output(self, test: str, line: str) -> None:
        if not test and line in ("PASS\n", "FAIL\n"):
            self.came_to_its_end = True
            self._report_last_failure()
        if not _FRAMING.match(line):
            self._output.setdefault(test, []).append(line)

    def _take_change_of_state(self, event: GoEvent) -> None:
        self.has_begun = True
        if event.action in ("run", "cont"):
            self._running[event.test] = False
        elif event.action == "pause":
            self._running.pop(event.test, None)
        elif event.action == "fail":
            self._running.pop(event.test, None)
            self._last_failure = event
        elif event.action in _STATUSES:
            self._running.pop(event.test, None)
            self._output.pop(event.test, None)
            self._report(event.test, _STATUSES[event.action], event.elapsed)

    def announce(self) -> None:
        """Write `started` for what is running. A parallel test is not announced while it only waits for its turn."""
        for test, announced in self._running.items():
            if not announced:
                self._running[test] = True
                self._channel.emit("started", id=f"{self._folder}::{test}")

    def close(self, failed: bool) -> None:
        """Put a crash down to the tests that were running, or to the package if no test is to blame."""
        # The testing package prints "[recovered]" when it has put a panic down to the test that just failed.
        has_culprit = self._last_failure and "[recovered" in self.text_of(self._last_failure.test)
        self._report_last_failure()
        if not has_culprit:
            last_words = "".join(self.text_of(test) for test in self._output if test not in self.statuses)
            for test in self._running:
                message = _from_panic(last_words) + "The test ended the whole process."
                self._report(test, Status.FAILED, message=message)
        if failed and Status.FAILED not in self.statuses.values():
            message = _from_panic("".join(map(self.text_of, self._output))) or "The package failed outside its tests."
            self._on_result(TestResult(id=self._folder, status=Status.FAILED, message=message))

    def text_of(self, test: str) -> str:
        return "".join(self._output.get(test, ()))

    def _report_last_failure(self) -> None:
        if event := self._last_failure:
            self._last_failure = None
            text = self.text_of(event.test)
            cause = Cause.OTHER if _PANIC.search(text) else Cause.ASSERTION
            self._report(event.test, Status.FAILED, event.elapsed, _from_panic(text) or "The test failed.", cause)

    def _report(
        self, test: str, status: Status, seconds: float = 0.0, message: str = "", cause: Cause = Cause.OTHER
    ) -> None:
        self.statuses[test] = status
        test_id = f"{self._folder}::{test}"
        self._on_result(TestResult(id=test_id, status=status, seconds=seconds, message=message, cause=cause))


def _from_panic(text: str) -> str:
    """Return output from the line on which a panic starts, or all of it if there is none."""
    if panic := _PANIC.search(text):
        return text[panic.start() :]
    return text


# Running a binary


class GoBinary:
    """Runs the tests that are asked for in one package's binary, batch by batch."""

    def __init__(self, channel: Channel, argv: list[str], folder: str, tests: list[str]) -> None:
        self._channel = channel
        self._argv = argv
        self._folder = folder
        self._tests = tests
        self._asked_for = [test for test in tests if channel.is_asked_for(f"{folder}::{test}")]
        self._seconds_in_tests = 0.0
        self._held: dict[str, TestResult] = {}  # failures that are still to be confirmed
        self._holding = False

    def run(self) -> None:
        channel = self._channel
        ids = [f"{self._folder}::{test}" for test in self._tests]
        channel.emit("listed", id=self._folder, tests=ids)
        channel.emit("started", id=self._folder)
        batches = Batches(self._asked_for)
        if not self._tests:  # there may still be a TestMain
            self._run_batch([], batches)
        while batches.waiting and not channel.stopping():
            if not self._run_batch(batches.take(), batches):
                batches.waiting.clear()
        if batches.waiting or self._held:
            # A second `listed` says that the package is no longer running, and leaves its other tests pending.
            channel.emit("listed", id=self._folder, tests=ids)
        else:
            channel.emit("finished", id=self._folder)

    def _run_batch(self, batch: list[str], batches: Batches) -> bool:
        """Run some tests, and return whether it is worth running more."""
        # A test may need what an earlier one left in memory. So while the earlier tests are quick to repeat, a failure
        # is held back until it has been tried again in one process with them.
        follows_others = batch[:1] != self._asked_for[:1]
        self._holding = follows_others and self._seconds_in_tests < BATCH_SECONDS
        progress = GoProgress(self._channel, self._folder, self._take_result)
        seconds, set_up_seconds = self._run_binary(batch, progress)
        self._seconds_in_tests += seconds - set_up_seconds
        batches.resize(seconds, set_up_seconds)
        self._confirm_held_failures()
        if progress.came_to_its_end:
            return True
        batches.put_back([test for test in batch if test not in progress.statuses])
        return bool(progress.statuses)

    def _take_result(self, result: TestResult) -> None:
        if self._holding and result.status is Status.FAILED and result.id != self._folder:
            self._held[result.id] = result
        else:
            self._report(result)

    def _confirm_held_failures(self) -> None:
        """Run the held failures again after the tests that come before them, and report each as it then ends."""

        def clear_if_passed(result: TestResult) -> None:
            if result.id in self._held and result.status is Status.PASSED:
                self._held[result.id] = result

        if not self._held or self._channel.stopping():
            return
        last = max(self._asked_for.index(test.partition("::")[2]) for test in self._held)
        self._run_binary(
            self._asked_for[: last + 1], GoProgress(self._channel, self._folder, clear_if_passed), quiet=True
        )
        for result in self._held.values():
            self._report(result)
        self._held.clear()

    def _report(self, result: TestResult) -> None:
        self._channel.emit_result(result.id, result.status, result.seconds, result.message, result.cause)

    def _run_binary(self, batch: list[str], progress: GoProgress, quiet: bool = False) -> tuple[float, float]:
        """Run the binary once. Return its time, and how much of that came before and after the tests."""
        began = clock.ticks()
        event_times = []
        current_test = ""

        def read(line: str) -> None:
            nonlocal current_test
            output, _, marked = line.partition(_MARK)
            if output:
                progress.take(GoEvent("output", test=current_test, output=output))
            if marked:
                event_times.append(clock.ticks())
                event = _event_of(marked)
                current_test = event.test
                progress.take(event)

        def announce() -> None:
            if not quiet:
                progress.announce()

        status = Child(self._argv_for(batch), merged=True).follow(read, on_pause=announce)
        progress.close(failed=status != 0)
        seconds = clock.ticks() - began
        if not event_times:
            return seconds, seconds
        seconds_in_tests = event_times[-1] - event_times[0]
        return seconds, seconds - seconds_in_tests

    def _argv_for(self, batch: list[str]) -> list[str]:
        """Narrow the run to a batch, and keep the user's own `-run` and `-skip`, which may name subtests."""
        given = GoArguments([word for word in self._argv if word.startswith("-test.")], [], [])
        if not given.value("run"):
            narrowing = f"-test.run={pattern_for(batch)}"
        else:
            skipped = [pattern_for(test for test in self._tests if test not in batch), given.value("skip")]
            narrowing = f"-test.skip={'|'.join(filter(None, skipped))}"
        end_of_flags = self._argv.index(given.flags[-1]) + 1
        return [*self._argv[:end_of_flags], narrowing, *self._argv[end_of_flags:]]


def _event_of(marked_line: str) -> GoEvent:
    if change := _CHANGE_OF_STATE.match(marked_line):
        return GoEvent(change[1].lower(), test=change[2], elapsed=float(change[3] or 0))
    return GoEvent("output", output=marked_line)


def main(folder: str, tests_file: str, argv: list[str]) -> None:
    if not os.path.isdir(folder) or Path(folder, "stop").exists():
        return
    channel = Channel(folder)
    package = channel.relative(os.getcwd())
    tests = msgspec.json.decode(Path(tests_file).read_bytes(), type=dict[str, list[str]])
    GoBinary(channel, argv, package, tests[package]).run()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
