"""Runs one test binary of `cargo test`.

Interrupting a Rust test would skip its destructors, and the harness cannot be told to start no more tests. So the
binary is run on a few tests at a time, and each such batch comes to its own end.
"""

import os
import subprocess
import sys
from pathlib import Path

import msgspec

from ...base import clock
from ...suites.model import Status, file_of
from ..driving import Batches, Channel, Child, show, show_error
from .call import BinaryPlan
from .libtest import HarnessOutput, failure_from
from .workspace import FILTER, CargoArguments, option_names

_FORMAT = option_names("-q --quiet --format --color --logfile")
_NOT_FOR_A_BATCH = _FORMAT | option_names("--nocapture --no-capture --skip --exact --shuffle --shuffle-seed") | {FILTER}


class RustBinary:
    """Runs the tests that are asked for in one binary. `prefix` is what their ids start with."""

    def __init__(self, channel: Channel, argv: list[str], prefix: str) -> None:
        self._channel = channel
        self._argv = argv
        self._prefix = prefix
        self._reported: set[str] = set()
        self._arguments = CargoArguments.parse(argv[1:])
        self._threads = _thread_count(self._arguments)

    def run(self, has_harness: bool) -> int:
        if not self._is_asked_for():
            return 0
        tests = self._list() if has_harness else None
        if tests is None:
            return self._run_as_one_test()
        if self._channel.request.as_written:
            return self._run_as_written(tests)
        batches = Batches([test for test in tests if self._channel.is_asked_for(self._id(test))], self._threads)
        while batches.waiting and not self._channel.stopping():
            began = clock.ticks()
            self._run_batch(batches.take())
            batches.resize(clock.ticks() - began)
        return 0

    def _run_as_one_test(self) -> int:
        """Run a binary that has no harness, or whose tests cannot be listed. Its exit status is all that it tells."""
        began, output = clock.ticks(), HarnessOutput()
        self._channel.emit("started", id=self._prefix)
        status = self._follow(self._argv, output, [])
        if status == 0:
            self._channel.emit_result(self._prefix, Status.PASSED, clock.ticks() - began)
        else:
            self._channel.emit_result(self._prefix, Status.FAILED, 0.0, *failure_from(output.output_of("")))
        return status

    def _is_asked_for(self) -> bool:
        """Tell whether the binary, or any test in it, is among the targets."""
        targets = self._channel.targets_in(file_of(self._prefix))
        holds_a_target = any(target.startswith(f"{self._prefix}::") for target in targets)
        return holds_a_target or self._channel.is_asked_for(self._prefix)

    def _list(self, *options: str) -> list[str] | None:
        """Return the names of the tests that the arguments and these options select, or None if the binary fails."""
        own_words = self._arguments.words_without(_FORMAT | set(options))
        argv = [self._argv[0], *own_words, *options, "--list", "--format=terse"]
        done = subprocess.run(argv, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            return None
        lines = done.stdout.splitlines()
        return [line.rpartition(": ")[0] for line in lines if line.endswith((": test", ": benchmark"))]

    def _run_as_written(self, tests: list[str]) -> int:
        output = HarnessOutput()
        status = self._follow(self._argv, output, tests)
        unfinished = [test for test in tests if test not in output.statuses]
        if not output.came_to_its_end:  # It crashed, and one test for each thread was running.
            output.statuses |= dict.fromkeys(unfinished[: self._threads], Status.FAILED)
        elif unfinished:  # the terse format names only the failures
            output.statuses |= dict.fromkeys(unfinished, Status.PASSED)
            output.statuses |= dict.fromkeys(self._ignored_tests().intersection(unfinished), Status.SKIPPED)
        self._report(output, tests)
        return status

    def _ignored_tests(self) -> set[str]:
        """Return the tests that the harness skips because they are marked `#[ignore]`."""
        if self._arguments.has({"--ignored", "--include-ignored"}):
            return set()
        return set(self._list("--ignored") or ())

    def _run_batch(self, tests: list[str]) -> bool:
        """Run some tests, and return whether the process crashed. If it did, the unfinished ones are run one by one."""
        output = HarnessOutput()
        argv = [self._argv[0], *self._arguments.words_without(_NOT_FOR_A_BATCH), "--exact", *tests]
        status = self._follow(argv, output, tests)
        if output.came_to_its_end:
            output.statuses = dict.fromkeys(tests, Status.PASSED) | output.statuses
            self._report(output, tests)
            return False
        suspects = [test for test in tests if output.statuses.get(test, Status.FAILED) is Status.FAILED]
        if len(tests) > 1:
            crashes = [self._channel.stopping() or self._run_batch([test]) for test in suspects]
            if any(crashes):
                return True
        message = f"The test ended the whole process, with status {status}.\n{output.output_of('').strip()}"
        self._channel.emit_result(self._id((suspects or tests)[0]), Status.FAILED, message=message)
        return True

    def _follow(self, argv: list[str], output: HarnessOutput, tests: list[str]) -> int:
        """Report the tests as the harness prints them.

        The harness does not say when a test starts, but it starts them in order, one for each free thread.
        """
        waiting = iter(tests)
        started_at: dict[str, float] = {}

        def start_next() -> None:
            if test := next(waiting, None):
                started_at[test] = clock.ticks()
                self._channel.emit("started", id=self._id(test))

        def read(line: str) -> None:
            show(line)
            test = output.take(line)
            if test is None or test not in started_at:
                return
            status = output.statuses[test]
            if status is not Status.FAILED:  # A failure is reported later, since its message comes at the end.
                self._reported.add(test)
                self._channel.emit_result(self._id(test), status, clock.ticks() - started_at[test])
            start_next()

        def read_error(line: str) -> None:
            show_error(line)
            output.take(line)

        for _ in range(self._threads):
            start_next()
        return Child(argv).follow(read, read_error)

    def _report(self, output: HarnessOutput, tests: list[str]) -> None:
        for test in tests:
            status = output.statuses.get(test)
            if status is Status.FAILED:
                self._channel.emit_result(self._id(test), status, 0.0, *failure_from(output.output_of(test)))
            elif status and test not in self._reported:
                self._channel.emit_result(self._id(test), status)

    def _id(self, test: str) -> str:
        return f"{self._prefix}::{test}"


def _thread_count(arguments: CargoArguments) -> int:
    """Return how many tests the harness runs at a time."""
    setting = os.environ.get("RUST_TEST_THREADS", "")
    if given := arguments.values({"--test-threads"}):
        setting = given[-1]
    if setting.isdecimal():
        return max(int(setting), 1)
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def main(folder: str, plan_file: str, argv: list[str]) -> int:
    channel = Channel(folder)
    plan = msgspec.json.decode(Path(plan_file).read_bytes(), type=BinaryPlan)
    path = os.path.realpath(argv[0])
    binary = RustBinary(channel, argv, plan.prefixes[path])
    status = binary.run(has_harness=path not in plan.without_harness)
    if channel.stopping():
        return 0  # Cargo then goes on to its next binary, where `target_runner` waits for the interrupt.
    return channel.exit_status(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
