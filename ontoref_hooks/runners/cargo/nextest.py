"""Runs the tests of `cargo nextest run`, which gives each test a process of its own."""

import os
import re

import msgspec
from msgspec import Struct, field

from ...suites.model import Status, file_of
from .call import BinaryPlan, CargoCall
from .libtest import failure_from
from .workspace import SELECTION, option_names

_FILTERSETS = option_names("-E --filterset --filter-expr")
_REPORTING = option_names("""
    --fail-fast --ff --no-fail-fast --nff --max-fail --no-tests --no-capture --nocapture --status-level --color
    --final-status-level --failure-output --success-output --message-format --message-format-version
""")
_ONLY_FOR_A_RUN = _REPORTING | option_names("""
    -j --jobs --test-threads --retries --flaky-result --hide-progress-bar --show-progress --max-progress-running
    --no-output-indent --no-input-handler --stress-count --stress-duration
""")
_OUR_REPORTING = ["--no-fail-fast", "--status-level=pass", "--failure-output=immediate", "--color=never"]
_STATUS_LINE = re.compile(
    r" *(?P<attempt>TRY \d+ )?(?P<status>[A-Z][A-Z +-]*?) \[ *(?P<seconds>[\d.]+)s\] "
    r"(?:\(.*?\) )?(?P<binary>\S+) +(?P<test>.+)"
)
_PASSING = ("PASS", "LEAK", "TIMEOUT-PASS", "TMPASS")
_NO_RESULT = ("SLOW", "DELAY", "FLAKY", "SKIP", "SETUP", "TERMINATING")
_MOST_NAMES = 500  # in a filterset, which must fit in one argument


class FilterMatch(Struct):
    status: str


class ListedTest(Struct, rename="kebab"):
    filter_match: FilterMatch


class ListedBinary(Struct, rename="kebab"):
    package_name: str
    binary_name: str
    binary_path: str
    kind: str
    testcases: dict[str, ListedTest] = {}


class NextestListing(Struct):
    binaries: dict[str, ListedBinary] = field(name="rust-suites")


class Nextest:
    def __init__(self, call: CargoCall) -> None:
        self._call = call
        self._channel = call.channel
        self._arguments = call.arguments
        self._plan = BinaryPlan()
        self._ids: dict[tuple[str, str], str] = {}  # by nextest's id of the binary, and the test's name
        self._ended: set[str] = set()
        self._failures: dict[str, list[str]] = {}  # the output of failed tests that are not yet reported
        self._retried: set[str] = set()
        self._output: list[str] = []

    def run_as_written(self) -> int:
        call = self._call
        self._list(call.selected)
        argv = [*call.cargo, "nextest", "run", call.runner_option(self._plan), *call.words]
        status = call.run(argv, self._read).status
        self._conclude(all_passed=status == 0)
        return status

    def run_selected(self, folders: list[str]) -> None:
        call, arguments = self._call, self._arguments
        folders, selection = self._list(folders)
        asked_for = [key for key, test in self._ids.items() if self._channel.is_asked_for(test)]
        if asked_for and not self._channel.stopping():
            argv = [*call.cargo, "nextest", "run", *arguments.words_without(SELECTION | _REPORTING | _FILTERSETS)]
            argv += [*selection, *_OUR_REPORTING, call.runner_option(self._plan)]
            argv += ["-E", self._filterset(folders, asked_for), "--", *arguments.for_binary]
            done = call.run(argv, self._read)
            self._conclude(all_passed=done.status == 0)
            unrun = {file_of(self._ids[key]) for key in asked_for if self._ids[key] not in self._ended}
            if unrun:
                call.report_build_failure(done, sorted(unrun))
        if not self._channel.stopping():
            for folder in folders:
                self._channel.emit("finished", id=folder)

    def _list(self, folders: list[str]) -> tuple[list[str], list[str]]:
        """Build the crates and learn their tests. Return those that were built, and the options that select them."""
        call, arguments = self._call, self._arguments
        argv = [*call.cargo, "nextest", "list", *arguments.words_without(SELECTION | _ONLY_FOR_A_RUN)]
        argv.append("--message-format=json")
        folders, selection, output = call.build(folders, lambda chosen: [*argv, *chosen, "--", *arguments.for_binary])
        if not folders:
            return folders, selection
        folder_by_name = {call.crates[folder].name: folder for folder in folders}
        for binary_id, binary in msgspec.json.decode(output, type=NextestListing).binaries.items():
            if folder := folder_by_name.get(binary.package_name):
                self._add(folder, binary_id, binary)
        for folder in folders:
            tests = [test for test in self._ids.values() if file_of(test) == folder]
            self._channel.emit("listed", id=folder, tests=tests)
        return folders, selection

    def _add(self, folder: str, binary_id: str, binary: ListedBinary) -> None:
        """Note the tests of a listed binary that the command's filters match."""
        name = binary.binary_name.replace("-", "_")
        namesakes = [each for each in self._call.crates[folder].targets if each.name.replace("-", "_") == name]
        target = next((each for each in namesakes if binary.kind in each.kind), namesakes[0])
        prefix = self._call.prefix_of(folder, target)
        self._plan.prefixes[os.path.realpath(binary.binary_path)] = prefix
        for test, case in binary.testcases.items():
            if case.filter_match.status == "matches":
                self._ids[binary_id, test] = f"{prefix}::{test}"

    def _filterset(self, folders: list[str], asked_for: list[tuple[str, str]]) -> str:
        """Return a filterset for the tests that are asked for, among those that the command's own filtersets match.

        nextest runs whatever any one of its filtersets matches, so ours and the command's have to be joined into one.
        """
        has_plain_names = all(re.fullmatch(r"[\w:#-]+", test) for _, test in asked_for)
        if len(asked_for) < min(len(self._ids), _MOST_NAMES) and has_plain_names:
            ours = " | ".join(f"(binary_id(={binary}) & test(={test}))" for binary, test in asked_for)
        else:
            ours = " | ".join(f"package(={self._call.crates[folder].name})" for folder in folders)
        users = " | ".join(f"({filterset})" for filterset in self._arguments.values(_FILTERSETS)) or "all()"
        return f"({users}) & ({ours})"

    def _read(self, line: str) -> None:
        found = _STATUS_LINE.match(line)
        test = found and self._ids.get((found["binary"], found["test"]))
        if not found or not test:
            if not line.lstrip().startswith(("Summary [", "Cancelling", "────")):
                self._output.append(line.removeprefix("    "))
            return
        if test in self._ended or found["status"].startswith(_NO_RESULT):
            return
        self._report_failures(self._failures.keys() - self._retried)  # their output has come in full
        self._output = []
        if found["status"] in _PASSING:
            self._failures.pop(test, None)
            self._ended.add(test)
            self._channel.emit_result(test, Status.PASSED, float(found["seconds"]))
        elif test not in self._ended:  # It has just ended if this line is the summary of its own failure.
            self._failures.setdefault(test, self._output)
            if found["attempt"]:
                self._retried.add(test)

    def _report_failures(self, tests: set[str]) -> None:
        for test in tests:
            self._ended.add(test)
            output = "".join(self._failures.pop(test)).strip() or "The test failed."
            self._channel.emit_result(test, Status.FAILED, 0.0, *failure_from(output))

    def _conclude(self, all_passed: bool) -> None:
        if self._call.interrupted:
            self._report_failures(self._failures.keys() - self._retried)
            return
        self._report_failures(set(self._failures))
        if all_passed:  # The command's `--status-level` may have hidden the tests that passed.
            for test in self._ids.values():
                if test not in self._ended and self._channel.is_asked_for(test):
                    self._ended.add(test)
                    self._channel.emit_result(test, Status.PASSED)
