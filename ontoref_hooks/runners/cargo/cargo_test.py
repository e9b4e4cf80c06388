"""Runs the tests of `cargo test`: the test binaries, and then the examples in the documentation."""

import os
import re
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from ...suites.model import Status
from ..driving import Batches, direct_argv_of
from .libtest import Transcript, failure_from
from .session import CargoCall, GatePlan
from .workspace import FILTER, SELECTION, Target, names

_KINDS = names("--lib --bin --bins --example --examples --test --tests --bench --benches --all-targets")
_REPLACED = SELECTION | names("--message-format --no-fail-fast --timings --color -q --quiet")
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")


class Profile(Struct):
    test: bool = False


class Artifact(Struct):
    manifest_path: str
    target: Target
    profile: Profile
    executable: str | None = None


class CargoTest:
    def __init__(self, session: CargoCall) -> None:
        self._session = session
        self._channel = session.channel
        self._arguments = session.arguments
        self._argv = [*session.cargo, "test", *self._arguments.words_without(_REPLACED), "--color=never"]

    def run_as_written(self) -> int:
        session = self._session
        _, _, plan = self._build(session.selected)
        docs = DocTests(session, session.selected)
        argv = [*session.cargo, "test", session.gate_option(plan), *session.words]
        status = session.run(argv, docs.take).status
        docs.report()
        return status

    def run_selected(self, folders: list[str]) -> None:
        folders, selection, plan = self._build(folders)
        documented = self._with_doc_tests(folders)
        waves = Batches(folders)  # cargo has an order of its own, so the likeliest crates get a run to themselves
        while waves.waiting and not self._channel.stopping():
            wave = waves.take()
            waves.learn(0)
            if self._run_binaries(wave, selection, plan):
                self._finish([folder for folder in wave if folder not in documented])
        if documented and not self._channel.stopping():
            self._run_doc_tests(documented, selection)
            self._finish(documented)

    def _build(self, folders: list[str]) -> tuple[list[str], list[str], GatePlan]:
        session = self._session
        plan = GatePlan(reader=direct_argv_of(f"{__package__}.binary", self._channel.folder))
        if self._arguments.has({"--doc"}):
            return folders, session.cheapest_selection_of(folders), plan
        argv = [*self._argv, "--no-run", "--message-format=json-render-diagnostics"]
        folders, selection, output = session.build(folders, lambda selection: [*argv, *selection])
        for line in output.splitlines():
            if line.startswith('{"reason":"compiler-artifact"'):
                self._add_to_plan(msgspec.json.decode(line, type=Artifact), plan)
        return folders, selection, plan

    def _add_to_plan(self, artifact: Artifact, plan: GatePlan) -> None:
        folder = self._channel.relative(os.path.dirname(artifact.manifest_path))
        crate = self._session.crates.get(folder)
        if crate and artifact.executable:
            binary = os.path.realpath(artifact.executable)
            plan.prefixes[binary] = self._session.prefix_of(folder, artifact.target)
            if not crate.has_harness(artifact.target):
                plan.without_harness.append(binary)

    def _run_binaries(self, folders: list[str], selection: list[str], plan: GatePlan) -> bool:
        """Run the test binaries of some crates, and return whether cargo came to its end."""
        session = self._session
        plan.passed_over = [path for path, prefix in plan.prefixes.items() if prefix.partition("::")[0] not in folders]
        if len(plan.passed_over) == len(plan.prefixes):
            return True
        argv = [*self._argv, *selection, "--no-fail-fast", session.gate_option(plan)]
        if not self._arguments.has(_KINDS):
            argv.append("--tests")
        done = session.run([*argv, "--", *self._arguments.for_binary])
        if done.status and not self._channel.stopping():  # `binary` exits with 0 after a test has failed
            last_words = " ".join(done.errors.split())[-300:]
            self._channel.tell("problem", message=f"cargo could not run the tests that it had built: {last_words}")
        return done.status == 0

    def _with_doc_tests(self, folders: Sequence[str]) -> list[str]:
        """Return the crates whose doc tests are asked for. Cargo leaves them out if it is given a kind or a name."""
        if self._arguments.has(_KINDS | {FILTER}) and not self._arguments.has({"--doc"}):
            return []
        documented = []
        for folder in folders:
            targets = self._channel.targets_in(folder)
            is_asked_for = any(target == folder or target.startswith(f"{folder}::doc::") for target in targets)
            if is_asked_for and any(target.doctest for target in self._session.crates[folder].targets):
                documented.append(folder)
        return documented

    def _run_doc_tests(self, folders: list[str], selection: list[str]) -> None:
        session = self._session
        argv = [word for word in self._argv if word != "--doc"]
        argv += [*selection, "--doc", "--no-fail-fast", session.gate_option(GatePlan())]
        docs = DocTests(session, folders)
        for folder in folders:  # rustdoc does not say which example is running, so a hang is the crate's
            self._channel.tell("started", id=folder)
        done = session.run([*argv, "--", *self._arguments.for_binary, *docs.options_to_skip_others()], docs.take)
        docs.report()
        if done.status and not docs.any_failed:
            session.report_build_failure(done, folders)

    def _finish(self, folders: Sequence[str]) -> None:
        if not self._channel.stopping():
            for folder in folders:
                self._channel.tell("finished", id=folder)


class DocTests:
    """The results of doc tests. rustdoc names one by its line, which shifts, so its id counts the item's examples."""

    def __init__(self, session: CargoCall, folders: Sequence[str]) -> None:
        self._session = session
        self._folders = folders
        self._transcripts = [Transcript()]
        self.any_failed = False

    def options_to_skip_others(self) -> list[str]:
        """Return the options that leave out the doc tests of other crates.

        A doc test's name starts with its file, so the other selected crates can be left out by their folders.
        """
        sources = {
            folder: os.path.relpath(os.path.join(crate.folder, "src"), self._session.workspace_root) + "/"
            for folder, crate in self._session.crates.items()
        }
        wanted = [sources[folder] for folder in self._folders]
        others = [sources[folder] for folder in self._session.selected if folder not in self._folders]
        return [f"--skip={other}" for other in others if " " not in other and not any(other in own for own in wanted)]

    def take(self, line: str) -> None:
        self._transcripts[-1].take(line)
        if self._transcripts[-1].came_to_its_end:
            self._transcripts.append(Transcript())

    def report(self) -> None:
        """Write the results of the doc tests.

        An example's number is known only when all of its item's have run, so a run that was stopped tells none.
        """
        if self._session.interrupted:
            return
        found = []
        for transcript in self._transcripts:
            for name in transcript.statuses:
                if parts := _DOC_TEST.fullmatch(name):
                    found.append((parts[1], int(parts[3]), parts[2], name, transcript))
        seen: Counter[str] = Counter()
        for file, _, item, name, transcript in sorted(found, key=lambda each: each[:2]):
            if folder := self._owner_of(file):
                definition = f"{folder}::doc::{re.sub(r'[][]', '', item) or 'crate'}"
                seen[definition] += 1
                self._report(f"{definition}[{seen[definition]}]", name, transcript)

    def _report(self, test: str, name: str, transcript: Transcript) -> None:
        channel, status = self._session.channel, transcript.statuses[name]
        self.any_failed |= status is Status.FAILED
        if not channel.is_asked_for(test):
            return
        if status is Status.FAILED:
            channel.result(test, status, 0.0, *failure_from(transcript.output_of(name)))
        else:
            channel.result(test, status)

    def _owner_of(self, file: str) -> str | None:
        """Return the crate that a doc test's file belongs to.

        The path is not normalised, since a README that a crate includes appears as `crate/src/../../README.md`.
        """
        path = os.path.join(self._session.workspace_root, file)
        owners = [folder for folder, crate in self._session.crates.items() if path.startswith(f"{crate.folder}/")]
        return max(owners, key=lambda folder: len(self._session.crates[folder].folder), default=self._folders[0])
