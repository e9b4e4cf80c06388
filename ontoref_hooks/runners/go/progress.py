"""Follows the tests of one run of a test binary. A subtest counts as a part of its test."""

import re
from collections.abc import Callable

from msgspec import Struct

from ...suites.model import Cause, Status, TestResult
from ..driving import Channel

_STATUSES = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|SKIP|FAIL): )|(PASS|FAIL)$")
_PANIC = re.compile(r"^(panic|fatal error): ", re.MULTILINE)
_MISSING_NAME = re.compile(
    r"undefined: | undefined \(|(not enough|too many) arguments|unknown field|assignment mismatch"
    r"|cannot use .* in (argument|struct literal)|is not in std|no required module provides|does not implement"
    r"|too (few|many) values"
)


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
    def __init__(self, channel: Channel, folder: str, on_result: Callable[[TestResult], object]) -> None:
        self._channel = channel
        self._folder = folder
        self._on_result = on_result
        self._output: dict[str, list[str]] = {"": []}  # by test, and under "" what no test printed
        self._running: dict[str, bool] = {}  # for each test, whether it has been announced
        self._last_failure: GoEvent | None = None  # it waits for the next step, since a panic is printed after it
        self.statuses: dict[str, Status] = {}
        self.began = False
        self.came_to_its_end = False

    def take(self, step: GoEvent) -> None:
        test = step.test.partition("/")[0]
        if step.action == "output":
            self._take_output(test, step.output)
        elif test and test == step.test:
            self._report_last_failure()
            self._take_change_of_state(step)

    def _take_output(self, test: str, line: str) -> None:
        if not test and line in ("PASS\n", "FAIL\n"):
            self.came_to_its_end = True
            self._report_last_failure()
        if not _FRAMING.match(line):
            self._output.setdefault(test, []).append(line)

    def _take_change_of_state(self, step: GoEvent) -> None:
        self.began = True
        if step.action in ("run", "cont"):
            self._running[step.test] = False
        elif step.action == "pause":
            self._running.pop(step.test, None)
        elif step.action == "fail":
            self._running.pop(step.test, None)
            self._last_failure = step
        elif step.action in _STATUSES:
            self._running.pop(step.test, None)
            self._output.pop(step.test, None)
            self._report(step.test, _STATUSES[step.action], step.elapsed)

    def announce(self) -> None:
        """Write `started` for what is running. A parallel test is not announced while it only waits for its turn."""
        for test, announced in self._running.items():
            if not announced:
                self._running[test] = True
                self._channel.tell("started", id=f"{self._folder}::{test}")

    def close(self, failed: bool) -> None:
        """Put a crash down to the tests that were running, or to the package if no test is to blame."""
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
        if step := self._last_failure:
            self._last_failure = None
            text = self.text_of(step.test)
            cause = Cause.OTHER if _PANIC.search(text) else Cause.ASSERTION
            self._report(step.test, Status.FAILED, step.elapsed, _from_panic(text) or "The test failed.", cause)

    def _report(
        self, test: str, status: Status, seconds: float = 0.0, message: str = "", cause: Cause = Cause.OTHER
    ) -> None:
        self.statuses[test] = status
        test_id = f"{self._folder}::{test}"
        self._on_result(TestResult(id=test_id, status=status, seconds=seconds, message=message, cause=cause))


def _from_panic(text: str) -> str:
    if panic := _PANIC.search(text):
        return text[panic.start() :]
    return text
