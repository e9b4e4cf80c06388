"""Runs the user's command on batches of test files, and finds the file that made a batch fail."""

import os
import re
import sys

from msgspec import Struct

from ...base import clock
from ...suites.model import Cause, Status
from ...terms.model import TESTS
from ..driving import NOT_STARTED, Batches, Channel, Child, last_words, show
from . import arguments_for

_SECONDS_TO_FINISH = 2.0  # between a request to stop and SIGINT
_LONGEST_QUOTE = 200  # characters
_FIRST_SIGNAL_STATUS = 128  # from here on, a shell's status means that a signal ended the program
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
        self._quickest = clock.NEVER  # seconds; the quickest run so far serves as the time of the command's start-up

    def run_as_written(self, files: list[str]) -> int:
        """Run the command once on all the files, and return its status.

        If it fails on several files, none gets a result, since the status does not say which of them failed.
        """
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
            batches.resize(outcome.seconds, self._quickest)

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
            self._channel.emit("started", id=file)
        return self._run(files)

    def _run(self, files: list[str]) -> BatchOutcome:
        channel, request = self._channel, self._channel.request
        arguments = arguments_for(files, request.root, os.getcwd())
        script = request.run.replace(TESTS, '"$@"')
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
        seconds, output = clock.ticks() - began, "".join(lines)
        if child.interrupted:
            return BatchOutcome(None, seconds, output)
        return BatchOutcome(status, seconds, output)

    def _report(self, files: list[str], outcome: BatchOutcome) -> None:
        channel = self._channel
        if outcome.status is None:
            return
        if outcome.status in NOT_STARTED:
            self._cannot_start = True
            message = f"The command ended with status {outcome.status}: {last_words(outcome.output, _LONGEST_QUOTE)}"
            channel.emit("problem", message=message, lacks_command=True)
            return
        for file in files:
            if outcome.status == 0:
                channel.emit_result(file, Status.PASSED, outcome.seconds / len(files))
            else:
                channel.emit_result(file, Status.FAILED, outcome.seconds, _message(outcome), _cause(outcome))
            channel.emit("finished", id=file)


def _message(outcome: BatchOutcome) -> str:
    """Return the output from its first line that looks like a failure, or else all of it."""
    if complaint := _COMPLAINT.search(outcome.output):
        return outcome.output[complaint.start() :]
    return outcome.output.strip() or f"The command ended with status {outcome.status}."


def _cause(outcome: BatchOutcome) -> Cause:
    """Return why a test failed.

    A test that exits with a plain failure, and names nothing as missing, is taken to have failed an assertion.
    """
    if _MISSING_NAME.search(outcome.output):
        return Cause.MISSING_NAME
    if 0 < (outcome.status or 0) < _FIRST_SIGNAL_STATUS:
        return Cause.ASSERTION
    return Cause.OTHER


def main(folder: str) -> int:
    channel = Channel(folder)
    request = channel.request
    status = 0
    with channel.attached():
        channel.emit("files", files=request.test_files)
        asked_for = request.test_files if request.targets is None else request.targets
        files = []
        for file in asked_for:
            if file not in request.skip and os.path.exists(os.path.join(request.root, file)):
                files.append(file)
            else:
                channel.emit("finished", id=file)
        if request.as_written:
            status = NameDriver(channel).run_as_written(files)
        else:
            NameDriver(channel).run_in_batches(files)
    return channel.exit_status(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
