"""Runs the tests of `cargo test`: the test binaries, and then the examples in the documentation."""

import os
import re
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from ...suites.model import Status
from ..driving import Batches, direct_argv_of, last_words
from .call import BinaryPlan, CargoCall
from .libtest import HarnessOutput, failure_from
from .workspace import FILTER, SELECTION, Target, option_names

_KINDS = option_names("--lib --bin --bins --example --examples --test --tests --bench --benches --all-targets")
_REPLACED = SELECTION | option_names("--message-format --no-fail-fast --timings --color -q --quiet")
_DOC_TEST = re.compile(r"(?P<file>.+?) - (?P<item>.*?) ?\(line (?P<line>\d+)\)")


class Profile(Struct):
    test: bool = False


class Artifact(Struct):
    """One of cargo's `compiler-artifact` messages."""

    manifest_path: str
    target: Target
    profile: Profile
    executable: str | None = None


class CargoTest:
    def __init__(self, call: CargoCall) -> None:
        self._call = call
        self._channel = call.channel
        self._arguments = call.arguments
        self._argv = [*call.cargo, "test", *self._arguments.words_without(_REPLACED), "--color=never"]

    def run_as_written(self) -> int:
        call = self._call
        _, _, plan = self._build(call.selected)
        docs = DocTests(call, call.selected)
        argv = [*call.cargo, "test", call.runner_option(plan), *call.words]
        status = call.run(argv, docs.take).status
        docs.report()
        return status

    def run_selected(self, folders: list[str]) -> None:
        folders, selection, plan = self._build(folders)
        documented = self._with_doc_tests(folders)
        batches = Batches(folders)  # cargo has an order of its own, so the likeliest crates get a run to themselves
        while batches.waiting and not self._channel.stopping():
            batch = batches.take()
            batches.resize(seconds=0)  # Each batch grows as much as it can, however long the last one took.
            if self._run_binaries(batch, selection, plan):
                self._finish([folder for folder in batch if folder not in documented])
        if documented and not self._channel.stopping():
            self._run_doc_tests(documented, selection)
            self._finish(documented)

    def _build(self, folders: list[str]) -> tuple[list[str], list[str], BinaryPlan]:
        """Build the test binaries. Return the crates that were built, the options that select them, and the plan."""
        call = self._call
        plan = BinaryPlan(reader=direct_argv_of(f"{__package__}.binary", self._channel.folder))
        if self._arguments.has({"--doc"}):
            return folders, call.cheapest_selection_of(folders), plan
        argv = [*self._argv, "--no-run", "--message-format=json-render-diagnostics"]
        folders, selection, output = call.build(folders, lambda selection: [*argv, *selection])
        for line in output.splitlines():
            if line.startswith('{"reason":"compiler-artifact"'):
                self._add_to_plan(msgspec.json.decode(line, type=Artifact), plan)
        return folders, selection, plan

    def _add_to_plan(self, artifact: Artifact, plan: BinaryPlan) -> None:
        folder = self._channel.relative(os.path.dirname(artifact.manifest_path))
        crate = self._call.crates.get(folder)
        if crate and artifact.executable:
            binary = os.path.realpath(artifact.executable)
            plan.prefixes[binary] = self._call.prefix_of(folder, artifact.target)
            if not crate.has_harness(artifact.target):
                plan.without_harness.append(binary)

    def _run_binaries(self, folders: list[str], selection: list[str], plan: BinaryPlan) -> bool:
        """Run the test binaries of some crates, and return whether cargo came to its end."""
        call = self._call
        plan.passed_over = [path for path, prefix in plan.prefixes.items() if prefix.partition("::")[0] not in folders]
        if len(plan.passed_over) == len(plan.prefixes):
            return True
        argv = [*self._argv, *selection, "--no-fail-fast", call.runner_option(plan)]
        if not self._arguments.has(_KINDS):
            argv.append("--tests")
        done = call.run([*argv, "--", *self._arguments.for_binary])
        if done.status and not self._channel.stopping():  # `binary` exits with 0 after a test has failed
            reason = last_words(done.errors)
            self._channel.emit("problem", message=f"cargo could not run the tests that it had built: {reason}")
        return done.status == 0

    def _with_doc_tests(self, folders: Sequence[str]) -> list[str]:
        """Return the crates whose doc tests are asked for. Cargo leaves them out if it is given a kind or a name."""
        if self._arguments.has(_KINDS | {FILTER}) and not self._arguments.has({"--doc"}):
            return []
        documented = []
        for folder in folders:
            targets = self._channel.targets_in(folder)
            is_asked_for = any(target == folder or target.startswith(f"{folder}::doc::") for target in targets)
            if is_asked_for and any(target.doctest for target in self._call.crates[folder].targets):
                documented.append(folder)
        return documented

    def _run_doc_tests(self, folders: list[str], selection: list[str]) -> None:
        call = self._call
        argv = [word for word in self._argv if word != "--doc"]
        argv += [*selection, "--doc", "--no-fail-fast", call.runner_option(BinaryPlan())]
        docs = DocTests(call, folders)
        for folder in folders:  # rustdoc does not say which example is running, so a hang is the crate's
            self._channel.emit("started", id=folder)
        done = call.run([*argv, "--", *self._arguments.for_binary, *docs.options_to_skip_others()], docs.take)
        docs.report()
        if done.status and not docs.any_failed:
            call.report_build_failure(done, folders)

    def _finish(self, folders: Sequence[str]) -> None:
        if not self._channel.stopping():
            for folder in folders:
                self._channel.emit("finished", id=folder)


class DocTests:
    """Reads the results of doc tests.

    rustdoc names a doc test by its line, which shifts with every edit above it. So its id numbers it among the examples
    of its item: `rate[2]` is the second example of `rate`.
    """

    def __init__(self, call: CargoCall, folders: Sequence[str]) -> None:
        self._call = call
        self._folders = folders
        self._outputs = [HarnessOutput()]
        self.any_failed = False

    def options_to_skip_others(self) -> list[str]:
        """Return the options that leave out the doc tests of other crates.

        A doc test's name starts with its file, so the other selected crates can be left out by their folders.
        """
        sources = {
            folder: os.path.relpath(os.path.join(crate.folder, "src"), self._call.workspace_root) + "/"
            for folder, crate in self._call.crates.items()
        }
        wanted = [sources[folder] for folder in self._folders]
        others = [sources[folder] for folder in self._call.selected if folder not in self._folders]
        # rustdoc splits its arguments at spaces, and `--skip` matches any part of a name.
        skippable = [other for other in others if " " not in other and not any(other in own for own in wanted)]
        return [f"--skip={other}" for other in skippable]

    def take(self, line: str) -> None:
        self._outputs[-1].take(line)
        if self._outputs[-1].came_to_its_end:
            self._outputs.append(HarnessOutput())

    def report(self) -> None:
        """Write the results of the doc tests.

        An example's number is known only once all examples of its item have run, so a stopped run reports none.
        """
        if self._call.interrupted:
            return
        found = []
        for output in self._outputs:
            found += [(parts, output) for parts in map(_DOC_TEST.fullmatch, output.statuses) if parts]
        found.sort(key=lambda each: (each[0]["file"], int(each[0]["line"])))
        seen: Counter[str] = Counter()
        for parts, output in found:
            item = re.sub(r"[][]", "", parts["item"]) or "crate"  # in an id, brackets hold the number alone
            definition = f"{self._owner_of(parts['file'])}::doc::{item}"
            seen[definition] += 1
            self._report(f"{definition}[{seen[definition]}]", parts[0], output)

    def _report(self, test: str, name: str, output: HarnessOutput) -> None:
        channel, status = self._call.channel, output.statuses[name]
        self.any_failed |= status is Status.FAILED
        if not channel.is_asked_for(test):
            return
        if status is Status.FAILED:
            channel.emit_result(test, status, 0.0, *failure_from(output.output_of(name)))
        else:
            channel.emit_result(test, status)

    def _owner_of(self, file: str) -> str:
        """Return the crate that a doc test's file belongs to.

        The path is not normalised, since a README that a crate includes appears as `crate/src/../../README.md`.
        """
        path = os.path.join(self._call.workspace_root, file)
        owners = [folder for folder, crate in self._call.crates.items() if path.startswith(f"{crate.folder}/")]
        return max(owners, key=lambda folder: len(self._call.crates[folder].folder), default=self._folders[0])
