"""`cargo test` and `cargo nextest run`, by crates. A crate's folder stands where other runners have a test file.

An id is `FOLDER::src/lib.rs::tests::name`, with the file at the top of the test's binary, or `FOLDER::doc::item[1]`.

A shim puts `driver` in the place of cargo, and that hands over to `cargo_test` or `nextest`. Cargo starts each test
binary through `gate`, and for `cargo test` then through `binary`, which reads the output with `libtest`.
"""

import os
import re
import shlex
from collections.abc import Sequence

from ...suites.model import Candidate, Edit, Launch, Request, Suite, file_of
from ...suites.record import Record
from ...suites.runner import Runner
from .. import driving, finding
from . import inline_tests, workspace
from .arguments import SELECTION, CargoArguments, split_at_subcommand

_SCRIPT = """
for shim_word do
    case $shim_word in test | t | nextest) exec {driver} "$real" "$@" ;; esac
done
"""
_CALL = r"cargo(\s+\+\S+)?\s+(test|t|nextest\s+(run|r))"
_ONLY_TESTS = re.compile(r"(^|/)(tests|snapshots)/|(^|[/_])tests?\.rs$|\.snap$")


class CargoRunner(Runner):
    name = "cargo"

    def test_files(self, suite: Suite) -> list[str]:
        return list(workspace.names_by_folder(suite))

    def holds_tests(self, path: str) -> bool:
        """Tell whether a file is nothing but tests, or data that tests compare with."""
        return bool(_ONLY_TESTS.search(path))

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        return workspace.reached(suite, edits)

    def launch(self, suite: Suite, request: Request) -> Launch:
        driving.write_orders(suite, request, self.test_files(suite))
        driver = shlex.join(driving.argv_of(f"{__name__}.driver", request.folder))
        env = finding.shadow("cargo", _SCRIPT.format(driver=driver), suite.env, request.folder)
        return Launch(argv=["/bin/sh", "-c", suite.run], env=env, folder=request.folder)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        from ..finding import only_call

        call = only_call(suite.run, _CALL)
        crates = workspace.names_by_folder(suite)
        folders = dict.fromkeys(map(file_of, tests))
        if call is None or not folders.keys() <= crates.keys():
            return suite.run
        arguments = CargoArguments.parse(call.arguments)
        words = arguments.words_without(SELECTION)
        for folder in folders:
            words += ["-p", shlex.quote(crates[folder])]
        for_binary = arguments.for_binary
        names = [test.split("::", 2)[2] for test in tests if test.count("::") > 1 and test.split("::")[1] != "doc"]
        if len(names) == len(tests):
            for_binary = [*for_binary, *map(shlex.quote, names)]
        if for_binary:
            words += ["--", *for_binary]
        return call.with_arguments(words)

    def with_tests_of(self, path: str, code: bytes, tests: bytes) -> bytes | None:
        if os.path.splitext(path)[1] != ".rs" or self.holds_tests(path):
            return None
        return inline_tests.combine(code, tests)

    @classmethod
    def is_in(cls, command: str) -> bool:
        from ..finding import calls_of

        return any(map(split_at_subcommand, calls_of("cargo", command)))


RUNNER = CargoRunner()
