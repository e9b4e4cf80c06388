"""Runs the tests of `cargo nextest run`, which gives each test a process of its own."""

import os
import re

import msgspec
from msgspec import Struct, field

from ...suites.model import Status, file_of
from .libtest import failure_from
from .session import CargoCall, GatePlan
from .workspace import SELECTION, names

_FILTERSETS = names("-E --filterset --filter-expr")
_REPORTING = names("""
    --fail-fast --ff --no-fail-fast --nff --max-fail --no-tests --no-capture --nocapture --status-level --color
    --final-status-level --failure-output --success-output --message-format --message-format-version
""")
_ONLY_FOR_A_RUN = _REPORTING | names("""
    -j --jobs --test-threads --retries --flaky-result --hide-progress-bar --show-progress --max-progress-running
    --no-output-indent --no-input-handler --stress-count --stress-duration
""")
_OUR_REPORTING = ["--no-fail-fast", "--status-level=pass", "--failure-output=immediate", "--color=never"]
_STATUS_LINE = re.compile(r" *(TRY \d+ )?([A-Z][A-Z +-]*?) \[ *([\d.]+)s\] (?:\(.*?\) )?(\S+) +(.+)")
_PASSING = ("PASS", "LEAK", "TIMEOUT-PASS", "TMPASS")
_NO_RESULT = ("SLOW", "DELAY", "FLAKY", "SKIP", "SETUP", "TERMINATING")
_MOST_NAMES = 500  # in a filterset, which must fit in one argument


class FilterMatch(Struct):
    status: str


class Case(Struct, rename="kebab"):
    filter_match: FilterMatch


class TestBinary(Struct, rename="kebab"):
    package_name: str
    binary_name: str
    binary_path: str
    kind: str
    testcases: dict[str, Case] = {}


class NextestListing(Struct):
    binaries: dict[str, TestBinary] = field(name="rust-suites")


class Nextest:
    def __init__(self, session: CargoCall) -> None:
        self._session = session
        self._channel = session.channel
        self._arguments = session.arguments
        self._plan = GatePlan()
        self._ids: dict[tuple[str, str], str] = {}  # by nextest's id of the binary, and the test's name
        self._ended: set[str] = set()
        self._failures: dict[str, list[str]] = {}  # the output of failed tests that are not yet reported
        self._retried: set[str] = set()
        self._output: list[str] = []

    def run_as_written(self) -> int:
        session = self._session
        self._list(session.selected)
        status = session.run(
            [*session.cargo, "nextest", "run", session.gate_option(self._plan), *session.words], self._read
        ).status
        self._conclude(all_passed=status == 0)
        return status

    def run_selected(self, folders: list[str]) -> None:
        session, arguments = self._session, self._arguments
        folders, selection = self._list(folders)
        asked_for = [key for key, test in self._ids.items() if self._channel.is_asked_for(test)]
        if asked_for and not self._channel.stopping():
            argv = [*session.cargo, "nextest", "run", *arguments.words_without(SELECTION | _REPORTING | _FILTERSETS)]
            argv += [*selection, *_OUR_REPORTING, session.gate_option(self._plan)]
            argv += ["-E", self._filterset(folders, asked_for), "--", *arguments.for_binary]
            done = session.run(argv, self._read)
            self._conclude(all_passed=done.status == 0)
            unrun = {file_of(self._ids[key]) for key in asked_for if self._ids[key] not in self._ended}
            if unrun:
                session.report_build_failure(done, sorted(unrun))
        if not self._channel.stopping():
            for folder in folders:
                self._channel.tell("finished", id=folder)

    def _list(self, folders: list[str]) -> tuple[list[str], list[str]]:
        """Build the crates and learn their tests. Return those that were built, and the options that select them."""
        session, arguments = self._session, self._arguments
        argv = [*session.cargo, "nextest", "list", *arguments.words_without(SELECTION | _ONLY_FOR_A_RUN)]
        argv.append("--message-format=json")
        folders, selection, output = session.build(
            folders, lambda chosen: [*argv, *chosen, "--", *arguments.for_binary]
        )
        if not folders:
            return folders, selection
        folder_by_name = {session.crates[folder].name: folder for folder in folders}
        for binary_id, binary in msgspec.json.decode(output, type=NextestListing).binaries.items():
            if folder := folder_by_name.get(binary.package_name):
                self._add(folder, binary_id, binary)
        for folder in folders:
            self._channel.tell(
                "listed", id=folder, tests=[test for test in self._ids.values() if file_of(test) == folder]
            )
        return folders, selection

    def _add(self, folder: str, binary_id: str, binary: TestBinary) -> None:
        name = binary.binary_name.replace("-", "_")
        namesakes = [each for each in self._session.crates[folder].targets if each.name.replace("-", "_") == name]
        target = next((each for each in namesakes if binary.kind in each.kind), namesakes[0])
        prefix = self._session.prefix_of(folder, target)
        self._plan.prefixes[os.path.realpath(binary.binary_path)] = prefix
        for test, case in binary.testcases.items():
            if case.filter_match.status == "matches":
                self._ids[binary_id, test] = f"{prefix}::{test}"

    def _filterset(self, folders: list[str], asked_for: list[tuple[str, str]]) -> str:
        """Nextest runs what any one filterset matches, so ours and the command's own are joined into one."""
        has_plain_names = all(re.fullmatch(r"[\w:#-]+", test) for _, test in asked_for)
        if len(asked_for) < min(len(self._ids), _MOST_NAMES) and has_plain_names:
            ours = " | ".join(f"(binary_id(={binary}) & test(={test}))" for binary, test in asked_for)
        else:
            ours = " | ".join(f"package(={self._session.crates[folder].name})" for folder in folders)
        own = " | ".join(f"({filterset})" for filterset in self._arguments.values(_FILTERSETS)) or "all()"
        return f"({own}) & ({ours})"

    def _read(self, line: str) -> None:
        found = _STATUS_LINE.match(line)
        test = found and self._ids.get((found[4], found[5]))
        if not found or not test:
            if not line.lstrip().startswith(("Summary [", "Cancelling", "────")):
                self._output.append(line.removeprefix("    "))
            return
        if test in self._ended or found[2].startswith(_NO_RESULT):
            return
        self._report_failures(self._failures.keys() - self._retried)  # their output has come in full
        self._output = []
        if found[2] in _PASSING:
            self._failures.pop(test, None)
            self._ended.add(test)
            self._channel.result(test, Status.PASSED, float(found[3]))
        elif test not in self._ended:
            self._failures.setdefault(test, self._output)
            if found[1]:
                self._retried.add(test)

    def _report_failures(self, tests: set[str]) -> None:
        for test in tests:
            self._ended.add(test)
            output = "".join(self._failures.pop(test)).strip() or "The test failed."
            self._channel.result(test, Status.FAILED, 0.0, *failure_from(output))

    def _conclude(self, all_passed: bool) -> None:
        if self._session.interrupted:
            self._report_failures(self._failures.keys() - self._retried)
            return
        self._report_failures(set(self._failures))
        if all_passed:  # the command may have been set to name no test that passes
            for test in self._ids.values():
                if test not in self._ended and self._channel.is_asked_for(test):
                    self._ended.add(test)
                    self._channel.result(test, Status.PASSED)
