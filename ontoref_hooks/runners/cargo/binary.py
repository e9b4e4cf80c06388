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
from .libtest import Transcript, failure_from
from .session import GatePlan
from .workspace import FILTER, CargoArguments, names

_FORMAT = names("-q --quiet --format --color --logfile")
_NOT_FOR_A_BATCH = _FORMAT | names("--nocapture --no-capture --skip --exact --shuffle --shuffle-seed") | {FILTER}


class RustBinary:
    def __init__(self, channel: Channel, argv: list[str], prefix: str) -> None:
        self._channel = channel
        self._argv = argv
        self._prefix = prefix
        self._reported: set[str] = set()
        self._arguments = CargoArguments.parse(argv[1:])
        threads = (self._arguments.values({"--test-threads"}) or [os.environ.get("RUST_TEST_THREADS", "")])[-1]
        self._threads = max(int(threads), 1) if threads.isdecimal() else _usable_cores()

    def _run_as_one_test(self) -> int:
        """Run a binary that has no harness, or whose tests cannot be listed. Its exit status is all that it tells."""
        began, transcript = clock.ticks(), Transcript()
        self._channel.tell("started", id=self._prefix)
        status = self._follow(self._argv, transcript, [])
        if status == 0:
            self._channel.result(self._prefix, Status.PASSED, clock.ticks() - began)
        else:
            self._channel.result(self._prefix, Status.FAILED, 0.0, *failure_from(transcript.output_of("")))
        return status

    def _is_asked_for(self) -> bool:
        """Tell whether the binary, or any test in it, is among the targets."""
        targets = self._channel.targets_in(file_of(self._prefix))
        holds_a_target = any(target.startswith(f"{self._prefix}::") for target in targets)
        return holds_a_target or self._channel.is_asked_for(self._prefix)

    def run(self, has_harness: bool) -> int:
        if not self._is_asked_for():
            return 0
        tests = self._list() if has_harness else None
        if tests is None:
            return self._run_as_one_test()
        if self._channel.orders.as_written:
            return self._run_as_written(tests)
        batches = Batches([test for test in tests if self._channel.is_asked_for(self._id(test))], self._threads)
        while batches.waiting and not self._channel.stopping():
            began = clock.ticks()
            self._run_batch(batches.take())
            batches.learn(clock.ticks() - began)
        return 0

    def _list(self, *more: str) -> list[str] | None:
        argv = [self._argv[0], *self._arguments.words_without(_FORMAT | set(more)), *more, "--list", "--format=terse"]
        done = subprocess.run(argv, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode:
            return None
        lines = done.stdout.splitlines()
        return [line.rpartition(": ")[0] for line in lines if line.endswith((": test", ": benchmark"))]

    def _run_as_written(self, tests: list[str]) -> int:
        transcript = Transcript()
        status = self._follow(self._argv, transcript, tests)
        unfinished = [test for test in tests if test not in transcript.statuses]
        if not transcript.came_to_its_end:
            transcript.statuses |= dict.fromkeys(unfinished[: self._threads], Status.FAILED)
        elif unfinished:  # the terse format names only the failures
            ignored = [] if self._arguments.has({"--ignored", "--include-ignored"}) else self._list("--ignored")
            transcript.statuses |= dict.fromkeys(unfinished, Status.PASSED)
            transcript.statuses |= dict.fromkeys(set(ignored or ()) & set(unfinished), Status.SKIPPED)
        self._report(transcript, tests)
        return status

    def _run_batch(self, tests: list[str]) -> bool:
        """Run some tests, and return whether the process crashed. If it did, the unfinished ones are run one by one."""
        transcript = Transcript()
        argv = [self._argv[0], *self._arguments.words_without(_NOT_FOR_A_BATCH), "--exact", *tests]
        status = self._follow(argv, transcript, tests)
        if transcript.came_to_its_end:
            transcript.statuses = dict.fromkeys(tests, Status.PASSED) | transcript.statuses
            self._report(transcript, tests)
            return False
        suspects = [test for test in tests if transcript.statuses.get(test, Status.FAILED) is Status.FAILED]
        if len(tests) > 1:
            crashes = [self._channel.stopping() or self._run_batch([test]) for test in suspects]
            if any(crashes):
                return True
        message = f"The test ended the whole process, with status {status}.\n{transcript.output_of('').strip()}"
        self._channel.result(self._id((suspects or tests)[0]), Status.FAILED, message=message)
        return True

    def _follow(self, argv: list[str], transcript: Transcript, tests: list[str]) -> int:
        """Report the tests as the harness prints them.

        The harness does not say when a test starts, but it starts them in order, one for each free thread.
        """
        waiting = iter(tests)
        started_at: dict[str, float] = {}

        def start_next() -> None:
            if test := next(waiting, None):
                started_at[test] = clock.ticks()
                self._channel.tell("started", id=self._id(test))

        def read(line: str) -> None:
            show(line)
            if (test := transcript.take(line)) and test in started_at:
                if transcript.statuses[test] is not Status.FAILED:  # a failure's message comes at the end
                    self._reported.add(test)
                    self._channel.result(self._id(test), transcript.statuses[test], clock.ticks() - started_at[test])
                start_next()

        def read_error(line: str) -> None:
            show_error(line)
            transcript.take(line)

        for _ in range(self._threads):
            start_next()
        return Child(argv).follow(read, read_error)

    def _report(self, transcript: Transcript, tests: list[str]) -> None:
        for test in tests:
            status = transcript.statuses.get(test)
            if status is Status.FAILED:
                self._channel.result(self._id(test), status, 0.0, *failure_from(transcript.output_of(test)))
            elif status and test not in self._reported:
                self._channel.result(self._id(test), status)

    def _id(self, test: str) -> str:
        return f"{self._prefix}::{test}"


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def main(folder: str, note: str, argv: list[str]) -> int:
    channel = Channel(folder)
    plan = msgspec.json.decode(Path(note).read_bytes(), type=GatePlan)
    path = os.path.realpath(argv[0])
    binary = RustBinary(channel, argv, plan.prefixes[path])
    status = binary.run(has_harness=path not in plan.without_harness)
    if channel.stopping():
        return 0  # so that cargo comes to the gate again, and waits there
    return channel.exit_status(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
