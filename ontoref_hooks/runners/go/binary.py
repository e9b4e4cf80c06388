"""Runs one package's test binary, as the program that `go test -exec` names.

A Go test cannot be interrupted without losing its cleanups, and a binary cannot be told to start no more tests. So the
binary is run on a few tests at a time, and each such batch comes to its own end, with the teardown of `TestMain`.
"""

import os
import re
import sys
from pathlib import Path

import msgspec

from ...base import clock
from ...suites.model import Status, TestResult
from ..driving import BATCH_SECONDS, Batches, Channel, Child
from .packages import GoArguments, pattern_for
from .progress import GoEvent, GoProgress

_MARK = "\x16"  # under -test.v=test2json, it starts each line that the testing package itself prints
_CHANGE_OF_STATE = re.compile(r"\s*(?:===|---) ([A-Z]+):? *(\S*)(?: \(([\d.]+)s\))?")


class GoBinary:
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
        channel.tell("listed", id=self._folder, tests=ids)
        channel.tell("started", id=self._folder)
        batches = Batches(self._asked_for)
        if not self._tests:  # there may still be a TestMain
            self._run_batch([], batches)
        while batches.waiting and not channel.stopping():
            if not self._run_batch(batches.take(), batches):
                batches.waiting.clear()
        if batches.waiting or self._held:
            channel.tell("listed", id=self._folder, tests=ids)  # the package is no longer running, and not finished
        else:
            channel.tell("finished", id=self._folder)

    def _run_batch(self, batch: list[str], batches: Batches) -> bool:
        """Run some tests, and return whether it is worth running more."""
        # A test may need what an earlier one left in memory. Where it costs little, a failure is tried in their wake.
        follows_others = batch[:1] != self._asked_for[:1]
        self._holding = follows_others and self._seconds_in_tests < BATCH_SECONDS
        progress = GoProgress(self._channel, self._folder, self._take_result)
        seconds, set_up_seconds = self._start(batch, progress)
        self._seconds_in_tests += seconds - set_up_seconds
        batches.learn(seconds, set_up_seconds)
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
        def clear_if_passed(result: TestResult) -> None:
            if result.id in self._held and result.status is Status.PASSED:
                self._held[result.id] = result

        if not self._held or self._channel.stopping():
            return
        last = max(self._asked_for.index(test.partition("::")[2]) for test in self._held)
        self._start(self._asked_for[: last + 1], GoProgress(self._channel, self._folder, clear_if_passed), quiet=True)
        for result in self._held.values():
            self._report(result)
        self._held.clear()

    def _report(self, result: TestResult) -> None:
        self._channel.result(result.id, result.status, result.seconds, result.message, result.cause)

    def _start(self, batch: list[str], progress: GoProgress, quiet: bool = False) -> tuple[float, float]:
        """Run the binary once. Return its time, and how much of that came before and after the tests."""
        began = clock.ticks()
        moments = []
        current_test = ""

        def read(line: str) -> None:
            nonlocal current_test
            output, _, marked = line.partition(_MARK)
            if output:
                progress.take(GoEvent("output", test=current_test, output=output))
            if marked:
                moments.append(clock.ticks())
                step = _step_of(marked)
                current_test = step.test
                progress.take(step)

        def announce() -> None:
            if not quiet:
                progress.announce()

        status = Child(self._argv_for(batch), merged=True).follow(read, on_pause=announce)
        progress.close(failed=status != 0)
        seconds = clock.ticks() - began
        if not moments:
            return seconds, seconds
        return seconds, seconds - (moments[-1] - moments[0])

    def _argv_for(self, batch: list[str]) -> list[str]:
        """Narrow the run to a batch, and keep the user's own `-run` and `-skip`, which may name subtests."""
        given = GoArguments([word for word in self._argv if word.startswith("-test.")], [], [])
        if not given.value("run"):
            narrowing = f"-test.run={pattern_for(batch)}"
        else:
            skipped = [pattern_for(test for test in self._tests if test not in batch), given.value("skip")]
            narrowing = f"-test.skip={'|'.join(filter(None, skipped))}"
        after_gos_flags = self._argv.index(given.flags[-1]) + 1
        return [*self._argv[:after_gos_flags], narrowing, *self._argv[after_gos_flags:]]


def _step_of(marked_line: str) -> GoEvent:
    if change := _CHANGE_OF_STATE.match(marked_line):
        return GoEvent(change[1].lower(), test=change[2], elapsed=float(change[3] or 0))
    return GoEvent("output", output=marked_line)


def main(folder: str, note: str, argv: list[str]) -> None:
    if not os.path.isdir(folder) or Path(folder, "stop").exists():
        return
    channel = Channel(folder)
    package = channel.relative(os.getcwd())
    tests = msgspec.json.decode(Path(note).read_bytes(), type=dict[str, list[str]])
    GoBinary(channel, argv, package, tests[package]).run()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
