"""What `cargo test` and nextest share: which crates to build, how to start cargo, and how to stop it."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec
from msgspec import Struct

from ..driving import Channel, Child, locale_argument, show, show_error
from .libtest import COLOUR, failure_from
from .workspace import METADATA, SELECTION, CargoArguments, CargoWorkspace, Crate, Target, option_names, with_dependants

_FOR_METADATA = option_names("--manifest-path --offline --locked --frozen --config -Z")
_FOR_TREE = _FOR_METADATA | option_names("-F --features --all-features --no-default-features --target")
_UNBUILT = re.compile(r"^error: (?:could not compile|failed to run custom build command for) `([\w-]+)", re.MULTILINE)
_NOT_THE_LIBRARY = re.compile(r"` \((lib test|test|example|bench|bin)")  # what may follow the crate's name there
_ERROR = re.compile(r"^error.*\n(?:(?!error|warning).*\n)*", re.MULTILINE)
_BAD_COMMAND = re.compile(r"error: (unexpected argument|no such command|invalid value|toolchain .* is not installed)")


class BinaryPlan(Struct, kw_only=True):
    """What `target_runner` is to do with each test binary, by its path."""

    prefixes: dict[str, str] = {}  # what the ids of its tests start with
    passed_over: list[str] = []  # the binaries that are not to run
    without_harness: list[str] = []  # those that have a `main` of their own
    reader: list[str] = []  # the command that runs a binary and writes its events; with none, it is run directly


class CompletedCargo(Struct, frozen=True):
    """How a run of cargo ended."""

    status: int
    output: str
    errors: str


class CargoCall:
    """One call of cargo in the user's command."""

    def __init__(self, channel: Channel, cargo: list[str], subcommand: list[str], words: list[str]) -> None:
        self.channel = channel
        self.cargo = cargo  # with the toolchain and options that come before the subcommand
        self.subcommand = subcommand
        self.words = words
        self.arguments = CargoArguments.parse(words)
        self.crates: dict[str, Crate] = {}  # by folder, relative to the suite's root
        self.selected: list[str] = []  # the folders of those that the command tests
        self.workspace_root = ""
        self.interrupted = False
        self._running = channel.folder / "running"
        self._running.mkdir(exist_ok=True)

    def read_workspace(self) -> CargoWorkspace | None:
        """Learn the crates, and which of them the command selects. If cargo cannot, report that and return None."""
        done = self.capture([*self.cargo, *METADATA, *self.arguments.words_of(_FOR_METADATA)])
        if done.status:
            self.report_build_failure(done, self.channel.files_asked_for(self.channel.request.test_files))
            return None
        workspace = msgspec.json.decode(done.output, type=CargoWorkspace)
        self.workspace_root = workspace.workspace_root
        self.crates = {self.channel.relative(crate.folder): crate for crate in workspace.packages}
        self.selected = [folder for folder, crate in self.crates.items() if self._is_selected(crate, workspace)]
        self.channel.emit("files", files=self.selected)
        return workspace

    def _is_selected(self, crate: Crate, workspace: CargoWorkspace) -> bool:
        def is_named_by(options: set[str]) -> bool:
            specs = self.arguments.values(options)
            return any(spec == crate.id or fnmatchcase(crate.name, re.split("[@:]", spec)[0]) for spec in specs)

        if self.arguments.has({"--workspace", "--all"}):
            return not is_named_by({"--exclude"})
        if self.arguments.has({"-p", "--package"}):
            return is_named_by({"-p", "--package"})
        return workspace.workspace_default_members is None or crate.id in workspace.workspace_default_members

    def prefix_of(self, folder: str, target: Target) -> str:
        """Return what the ids of the tests in a target's binary start with."""
        return f"{folder}::{self.crates[folder].label_of(target)}"

    def selection_of(self, folders: Sequence[str]) -> list[str]:
        """Return the options that select just these crates."""
        return [f"--package={self.crates[folder].name}" for folder in folders]

    def cheapest_selection_of(self, folders: Sequence[str]) -> list[str]:
        """Return the options that build these crates with the features that the user's command gives them.

        Cargo unifies features over the selected crates. Selecting fewer may take a feature away, which would rebuild
        the dependencies and could change what the tests do. In that case the command's own selection stays.
        """
        own, narrowed = self.arguments.words_of(SELECTION), self.selection_of(folders)
        if len(folders) == len(self.selected):
            return own
        features = self._features_under(narrowed)
        if features and features <= self._features_under(own):
            return narrowed
        return own

    def _features_under(self, selection: list[str]) -> set[str]:
        """Return a line for each package that a selection builds, with the features that it gets."""
        tree = ["tree", "--edges=normal,build,dev", "--prefix=none", "--color=never", "--format={p} {f}"]
        done = self.capture([*self.cargo, *tree, *selection, *self.arguments.words_of(_FOR_TREE)])
        return {line.removesuffix("(*)").strip() for line in done.output.splitlines()} - {""}

    def build(self, folders: list[str], argv_for: Callable[[list[str]], list[str]]) -> tuple[list[str], list[str], str]:
        """Build what can be built of some crates. Return those crates, the options that select them, and the output."""
        selection = self.cheapest_selection_of(folders)
        while folders and not self.channel.stopping():
            done = self.capture(argv_for(selection))
            if done.status == 0:
                return folders, selection, done.output
            broken = self._crates_broken_in(done)
            failed = [folder for folder in folders if folder in broken]
            # If only other crates are broken, these may still build once they are selected alone.
            may_build_alone = bool(broken) and selection != self.selection_of(folders)
            if not failed and not may_build_alone:
                failed = folders
            self.report_build_failure(done, failed)
            if self.channel.request.as_written:
                break
            folders = [folder for folder in folders if folder not in failed]
            selection = self.selection_of(folders)
        return [], selection, ""

    def _crates_broken_in(self, done: CompletedCargo) -> set[str]:
        """Return the crates that did not compile. Their dependants are among them, unless only tests were at fault."""
        broken, libraries = set(), set()
        for error in _UNBUILT.finditer(done.errors):
            rest_of_line = done.errors[error.end() :].partition("\n")[0]
            for crate in self.crates.values():
                if crate.name == error[1]:
                    broken.add(crate.folder)
                    if not _NOT_THE_LIBRARY.match(rest_of_line):
                        libraries.add(crate.folder)
        broken |= with_dependants(self.crates.values(), libraries)
        return {folder for folder, crate in self.crates.items() if crate.folder in broken}

    def report_build_failure(self, done: CompletedCargo, folders: Sequence[str]) -> None:
        if self.channel.stopping():
            return
        message = "".join(_ERROR.findall(done.errors)) or done.errors
        if _BAD_COMMAND.match(message):
            self.channel.emit("problem", message=f"cargo did not start: {message.splitlines()[0]}")
            return
        for folder in folders:
            self.channel.fail_file(folder, *failure_from(message))

    def runner_option(self, plan: BinaryPlan) -> str:
        """Return the option that has cargo start test binaries through `target_runner`. It causes no rebuild."""
        program = [sys.executable, "-I", "-S", str(Path(__file__).with_name("target_runner.py"))]
        locale = locale_argument() or "unset"  # rustdoc would drop an empty argument
        runner = msgspec.json.encode([*program, self.channel.write_json("plan", plan), locale]).decode()
        return f'--config=target."cfg(all())".runner={runner}'

    def capture(self, argv: list[str]) -> CompletedCargo:
        """Run cargo and return its output, without passing it on."""
        output: list[str] = []
        errors: list[str] = []
        status = self._follow(argv, output.append, errors.append)
        return CompletedCargo(status, "".join(output), COLOUR.sub("", "".join(errors)))

    def run(self, argv: list[str], read: Callable[[str], object] = lambda line: None) -> CompletedCargo:
        """Run cargo and pass its output on. `read` gets each line of it, until cargo has been interrupted."""
        errors: list[str] = []

        def take(line: str) -> None:
            if not self.interrupted:
                read(COLOUR.sub("", line))

        def take_output(line: str) -> None:
            show(line)
            take(line)

        def take_error(line: str) -> None:
            show_error(line)
            errors.append(line)
            take(line)

        status = self._follow(argv, take_output, take_error)
        return CompletedCargo(status, "", COLOUR.sub("", "".join(errors)))

    def _follow(self, argv: list[str], on_output: Callable[[str], object], on_error: Callable[[str], object]) -> int:
        """Run cargo. A request to stop ends it and its compilers as Ctrl-C would, but only once no test is running."""
        child = Child(argv, as_group=True)

        def interrupt_if_due() -> None:
            if self.channel.stopping() and not self._a_test_is_running():
                child.interrupt()
                self.interrupted |= child.interrupted

        return child.follow(on_output, on_error, interrupt_if_due)

    def _a_test_is_running(self) -> bool:
        """Tell whether any process that `target_runner` has noted is still alive."""
        for mark in self._running.glob("*"):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(int(mark.name), 0)
                return True
            mark.unlink(missing_ok=True)
        return False


def host_of_rustc(cargo: Sequence[str]) -> str:
    """Return the name of this machine's target, such as x86_64-unknown-linux-gnu."""
    version = subprocess.run([*cargo, "-vV"], capture_output=True, encoding="utf-8", errors="replace").stdout
    return version.partition("host: ")[2].partition("\n")[0]
