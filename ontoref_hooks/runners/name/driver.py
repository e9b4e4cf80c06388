"""Runs the user's command on batches of test files, and finds the file that made a batch fail."""

import os
import re
import sys

from msgspec import Struct

from ...base import clock
from ...suites.model import Cause, Status
from ..driving import Batches, Channel, Child, show
from . import TESTS, arguments_for

_NOT_STARTED = (126, 127)  # the shell's statuses for a program that cannot be run, or is not found
_SECONDS_TO_FINISH = 2.0
_COMPLAINT = re.compile(r"^.*(fail|error|expected|assert|not ok)", re.IGNORECASE | re.MULTILINE)
_MISSING_NAME = re.compile(
    r"NameError|NoMethodError|LoadError|ImportError|ModuleNotFoundError|ReferenceError|AttributeError"
    r"|undefined (method|function|local variable)|cannot find (module|symbol)|is not (defined|a function)"
    r"|wrong number of arguments|: (command )?not found",
    re.IGNORECASE,
)


class BatchOutcome(Struct, frozen=True):
    status: int | None  # None if the command was broken off
    seconds: float
    output: str


class NameDriver:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._cannot_start = False
        self._quickest = clock.NEVER  # no run's start-up takes longer than the quickest run

    def run_as_written(self, files: list[str]) -> int:
        outcome = self._run(files)
        if outcome.status == 0 or len(files) == 1:
            self._report(files, outcome)
        return outcome.status or 0

    def run_in_batches(self, files: list[str]) -> None:
        batches = Batches(files)
        while batches.waiting and self._may_go_on():
            batch = batches.take()
            outcome = self._announce_and_run(batch)
            if outcome.status and len(batch) > 1:
                self._run_one_by_one(batch, outcome)
            else:
                self._report(batch, outcome)
            self._quickest = min(self._quickest, outcome.seconds)
            batches.learn(outcome.seconds, self._quickest)

    def _may_go_on(self) -> bool:
        return not self._cannot_start and not self._channel.stopping()

    def _run_one_by_one(self, files: list[str], together: BatchOutcome) -> None:
        """Run each file of a failed batch alone, to see which of them fails.

        If each file passes alone, the failure of the batch still stands, and goes to its last file.
        """
        any_failed = False
        for file in files:
            if not self._may_go_on():
                return
            outcome = self._announce_and_run([file])
            any_failed |= bool(outcome.status)
            if file == files[-1] and outcome.status == 0 and not any_failed:
                outcome = together
            self._report([file], outcome)

    def _announce_and_run(self, files: list[str]) -> BatchOutcome:
        for file in files:
            self._channel.tell("started", id=file)
        return self._run(files)

    def _run(self, files: list[str]) -> BatchOutcome:
        channel, orders = self._channel, self._channel.orders
        arguments = arguments_for(files, orders.root, os.getcwd())
        script = orders.run.replace(TESTS, '"$@"')
        child = Child(["/bin/sh", "-c", script, "sh", *arguments], merged=True, as_group=True)
        lines: list[str] = []
        began, interrupt_at = clock.ticks(), clock.NEVER

        def keep(line: str) -> None:
            lines.append(line)
            show(line)

        def interrupt_if_due() -> None:
            nonlocal interrupt_at
            if channel.stopping():
                interrupt_at = min(interrupt_at, clock.ticks() + _SECONDS_TO_FINISH)
            if clock.ticks() >= interrupt_at:
                child.interrupt()

        status = child.follow(keep, on_pause=interrupt_if_due)
        return BatchOutcome(None if child.interrupted else status, clock.ticks() - began, "".join(lines))

    def _report(self, files: list[str], outcome: BatchOutcome) -> None:
        channel = self._channel
        if outcome.status is None:
            return
        if outcome.status in _NOT_STARTED:
            self._cannot_start = True
            last_words = " ".join(outcome.output.split())[-200:]
            message = f"The command ended with status {outcome.status}: {last_words}"
            channel.tell("problem", message=message, lacks_command=True)
            return
        for file in files:
            if outcome.status == 0:
                channel.result(file, Status.PASSED, outcome.seconds / len(files))
            else:
                channel.result(file, Status.FAILED, outcome.seconds, _message(outcome), _cause(outcome))
            channel.tell("finished", id=file)


def _message(outcome: BatchOutcome) -> str:
    if complaint := _COMPLAINT.search(outcome.output):
        return outcome.output[complaint.start() :]
    return outcome.output.strip() or f"The command ended with status {outcome.status}."


def _cause(outcome: BatchOutcome) -> Cause:
    """Return why a test failed.

    A test that exits with a plain failure, and names nothing as missing, is taken to have failed an assertion.
    """
    if _MISSING_NAME.search(outcome.output):
        return Cause.MISSING_NAME
    if 0 < (outcome.status or 0) < 128:
        return Cause.ASSERTION
    return Cause.OTHER


def main(folder: str) -> int:
    channel = Channel(folder)
    orders = channel.orders
    status = 0
    with channel.attached():
        channel.tell("files", files=orders.test_files)
        files = []
        for file in orders.test_files if orders.targets is None else orders.targets:
            if file not in orders.skip and os.path.exists(os.path.join(orders.root, file)):
                files.append(file)
            else:
                channel.tell("finished", id=file)
        if orders.as_written:
            status = NameDriver(channel).run_as_written(files)
        else:
            NameDriver(channel).run_in_batches(files)
    return channel.exit_status(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
