"""Runs in place of `go test`."""

import os
import re
import shlex
import sys
from pathlib import Path

import msgspec

from ...suites.model import TestResult
from ..driving import Channel, Child, argv_of, last_words, show, show_error
from .binary import GoEvent, GoProgress, cause_of_build_failure
from .packages import CannotList, GoArguments, GoPackage, PackageListing

_RUNS_NO_TESTS = "c|n|list|h|help"
_ONLY_AS_WRITTEN = r"cover\w*|\w*profile\w*|trace|outputdir|artifacts|o|bench\w*|fuzz\w*|failfast|shuffle|json|v|exec"
_REWRITES_SNAPSHOTS = re.compile(r"--?update([-_.]\w+)?(=true)?")
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- (PASS|SKIP))|PASS$")
_USAGE_ERROR = 2  # the status with which Go refuses a command line
_LONGEST_QUOTE = 200  # characters


class GoTest:
    """One run of `go test -json`, from which the results are read."""

    def __init__(self, channel: Channel, folders: dict[str, str], arguments: GoArguments) -> None:
        self._channel = channel
        self._folders = folders  # by import path
        self._shows_json = arguments.value("json") == "true"
        self._is_verbose = arguments.value("v") == "true"
        self._running: dict[str, GoProgress] = {}
        self._build_output: dict[str, list[str]] = {"": []}  # by import path; before Go 1.24, all is under ""
        self._unbuilt: set[str] = set()
        self._hidden: dict[tuple[str, str], list[str]] = {}  # a test's output, which is shown if it fails
        self._has_seen_a_package = False

    def run(self, argv: list[str]) -> int:
        child = Child(argv)

        def on_pause() -> None:
            for progress in self._running.values():
                progress.announce()
            if self._channel.stopping():
                child.interrupt()  # Go then starts nothing more, and waits for the binaries that are running

        status = child.follow(self._read, self._read_error, on_pause)
        if status and not self._has_seen_a_package and not self._channel.stopping():
            self._report_early_end(status)
        return status

    def _report_early_end(self, status: int) -> None:
        message = "".join(line for lines in self._build_output.values() for line in lines)
        if status == _USAGE_ERROR:
            reason = " ".join(message.split())[:_LONGEST_QUOTE]
            self._channel.emit("problem", message=f"go test did not start: {reason}")
            return
        for folder in self._folders.values():
            self._channel.fail_file(folder, message, cause_of_build_failure(message))

    def _read_error(self, line: str) -> None:
        self._build_output[""].append(line)
        show_error(line)

    def _read(self, line: str) -> None:
        try:
            event = msgspec.json.decode(line, type=GoEvent)
        except msgspec.DecodeError:
            show(line)
            return
        if self._shows_json:
            show(line)
        else:
            self._show_as_text(event)
        if event.action == "build-output":
            self._build_output.setdefault(event.import_path, []).append(event.output)
        elif event.package in self._folders:
            self._has_seen_a_package = True
            self._take(event, self._folders[event.package])

    def _take(self, event: GoEvent, folder: str) -> None:
        if not event.test and event.output.endswith((" [build failed]\n", " [setup failed]\n")):
            self._unbuilt.add(folder)
        if event.package not in self._running:
            self._running[event.package] = GoProgress(self._channel, folder, self._report)
        progress = self._running[event.package]
        ends_the_package = not event.test and event.action in ("pass", "fail", "skip")
        if not ends_the_package:
            progress.take(event)
            return
        del self._running[event.package]
        if folder in self._unbuilt:
            self._report_build_failure(folder, event.failed_build)
        elif progress.has_begun or progress.came_to_its_end or not self._channel.stopping():
            self._conclude(folder, progress, failed=event.action == "fail")

    def _conclude(self, folder: str, progress: GoProgress, failed: bool) -> None:
        if self._channel.request.as_written:
            progress.close(failed)
            if progress.came_to_its_end:
                self._channel.emit("finished", id=folder)
        elif failed and not self._channel.stopping():  # `binary` writes the events, and exits with 0 after a failure
            reason = last_words(progress.text_of(""))
            self._channel.emit("problem", message=f"go could not run the tests of {folder}: {reason}")

    def _report_build_failure(self, folder: str, culprit: str) -> None:
        if not self._channel.stopping():
            lines = self._build_output.get(culprit) or self._build_output[""]
            message = "".join(line for line in lines if not line.startswith("# "))
            self._channel.fail_file(folder, message, cause_of_build_failure(message))

    def _report(self, result: TestResult) -> None:
        self._channel.emit_result(result.id, result.status, result.seconds, result.message, result.cause)

    def _show_as_text(self, event: GoEvent) -> None:
        """Print what `go test` prints without `-json`."""
        test = event.test.partition("/")[0]
        if event.action == "build-output":
            show_error(event.output)
        elif self._is_verbose:
            show(event.output)
        elif event.action == "output" and not _FRAMING.match(event.output):
            self._hidden.setdefault((event.package, test), []).append(event.output)
        elif event.action in ("pass", "skip") and test and test == event.test:
            self._hidden.pop((event.package, test), None)
        elif event.action in ("pass", "skip", "fail") and not test:
            self._show_package(event)

    def _show_package(self, event: GoEvent) -> None:
        """Print the output of a package's tests that did not pass, and then the package's own."""
        own = self._hidden.pop((event.package, ""), [])
        for key in [key for key in self._hidden if key[0] == event.package]:
            lines = self._hidden.pop(key)
            headings = [line for line in lines if line.lstrip().startswith("--- FAIL")]
            details = [line for line in lines if line not in headings]
            show("".join([*reversed(headings), *details]))  # Without -json, a test's heading precedes its subtests'.
        if event.action != "fail":
            own = own[-1:]  # only the line "ok PACKAGE"
        show("".join(own))


def run_as_written(channel: Channel, go: str, words: list[str], arguments: GoArguments) -> int:
    try:
        listing = PackageListing(go, arguments)
    except CannotList:
        return GoTest(channel, {}, arguments).run([go, "test", *words])
    folders = {package.import_path: channel.relative(package.dir) for package in listing.tested()}
    channel.emit("files", files=list(folders.values()))
    folders |= {package.import_path: channel.relative(package.dir) for package in listing.untested()}
    status = GoTest(channel, folders, arguments).run([go, "test", "-json", *words])
    if status == 1 and arguments.packages and arguments.value("json") != "true":
        show("FAIL\n")  # Go itself prints this last line only without -json.
    return status


def run_selected(channel: Channel, go: str, arguments: GoArguments) -> None:
    try:
        listing = PackageListing(go, arguments)
    except CannotList as error:
        for folder in channel.files_asked_for(channel.request.test_files):
            channel.fail_file(folder, str(error))
        return
    chosen = _choose(channel, listing)
    if not chosen or channel.stopping():
        return
    tests = {folder: listing.tests_of(package) for folder, package in chosen.items()}
    folders = {package.import_path: folder for folder, package in chosen.items()}
    flags = [*arguments.flags_without(_ONLY_AS_WRITTEN), "-json", "-failfast=false", "-shuffle=off"]
    flags.append(f"-exec={_write_starter(channel, tests)} {arguments.value('exec') or ''}")
    for_binary = [word for word in arguments.for_binary if not _REWRITES_SNAPSHOTS.fullmatch(word)]
    GoTest(channel, folders, arguments).run([go, "test", *flags, *folders, *for_binary])


def _choose(channel: Channel, listing: PackageListing) -> dict[str, GoPackage]:
    """Return the packages to give to Go, by folder, best first. One without tests is there to be compiled."""
    request = channel.request
    tested = {channel.relative(package.dir): package for package in listing.tested()}
    untested = {channel.relative(package.dir): package for package in listing.untested()}
    channel.emit("files", files=list(tested))
    packages = tested | untested
    if not packages:
        channel.emit("problem", message="go test names no package.")
    folders = channel.files_asked_for(list(packages))
    changed = [os.path.join(request.root, path) for path in request.changed]
    if changed:
        folders += [folder for folder in untested if folder not in folders]
    chosen = {}
    for folder in folders:
        is_reached = not changed or listing.is_reached(packages[folder], changed)
        if is_reached:
            chosen[folder] = packages[folder]
        if not is_reached or folder in untested:
            channel.emit("finished", id=folder)
    return chosen


def _write_starter(channel: Channel, tests: dict[str, list[str]]) -> str:
    """Write a script that starts `binary.py`, and return the value of `-exec` that names it.

    The quoting of `-exec` is too simple to hold the command itself.
    """
    tests_file = channel.write_json("tests", tests)
    argv = [*argv_of(f"{__package__}.binary", channel.folder), tests_file]
    starter = Path(f"{tests_file}.sh")
    starter.write_bytes(os.fsencode(f'exec {shlex.join(argv)} "$@"\n'))
    return f'/bin/sh "{starter}"'


def main(folder: str, go: str, words: list[str]) -> int:
    go = os.path.abspath(go)
    after_directory = 2 if words[0] == "-C" else 0  # the folder in `go -C test test` is no subcommand
    position = words.index("test", after_directory)
    own_words = words[:position] + words[position + 1 :]
    arguments = GoArguments.parse(own_words)
    if arguments.flags_matching(_RUNS_NO_TESTS) or any(name.endswith(".go") for name in arguments.packages):
        os.execv(go, [go, *words])
    if directory := arguments.value("C"):
        os.chdir(directory)
        flag_length = 2 if own_words[0] == "-C" else 1  # `-C FOLDER` or `-C=FOLDER`, which Go wants first
        own_words = own_words[flag_length:]
        arguments = GoArguments.parse(own_words)
    os.environ["PWD"] = os.getcwd()  # Go names folders by it, and the suite's root has no symbolic link in it
    channel = Channel(folder)
    status = 0
    with channel.attached():
        if channel.request.as_written:
            status = run_as_written(channel, go, own_words, arguments)
        else:
            run_selected(channel, go, arguments)
    return channel.exit_status(status)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2], sys.argv[3:]))
