"""The runner that jest and vitest have in common. Its unit is the test file."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...suites.model import Candidate, Edit, Launch, Report, Request, Suite, file_of
from ...suites.record import Record
from ...suites.runner import Runner
from .. import locating
from . import choosing, commands, reach, syntax
from .imports import is_code

_PRELOAD = Path(__file__).parent / "inside" / "preload.cjs"
_TEST_FILE = re.compile(r"([./_-]|^)(test|spec)\.[cm]?[jt]sx?$|(^|/)__tests__/.*\.[cm]?[jt]sx?$")
_PLAIN_NAME = re.compile(r"(?:[^\W\d]|[ >+,.'`()-])+")


class NodeRunner(Runner):
    programs: tuple[str, ...]  # the names of its entry point
    file_options: tuple[str, ...] = ()  # what goes before the paths of test files on its command line

    def test_files(self, suite: Suite) -> list[str]:
        """Return the files with a test's usual name. The runner's config has the last word, once it has run."""
        named_as_tests = [file for file in suite.files if _TEST_FILE.search(file)]
        return named_as_tests or [file for file in suite.files if is_code(file)]

    def launch(self, suite: Suite, request: Request) -> Launch:
        # The preload goes both into NODE_OPTIONS and into a shim for node, since either can be lost. A script may set
        # NODE_OPTIONS for itself, and yarn starts node by its full path.
        flag = f"--require={_PRELOAD}"
        option = json.dumps(flag, ensure_ascii=False)
        env = locating.env_with_shim("node", f'exec_with_shim {shlex.quote(flag)} "$@"', suite.env, request.folder)
        env["NODE_OPTIONS"] = f"{env.get('NODE_OPTIONS', '')} {option}".strip()
        env["ONTOREF_NODE_FOLDER"] = str(request.folder)
        env["ONTOREF_NODE_RUNNER"] = self.name
        fields = {
            "root": str(suite.root),
            "targets": request.targets,
            "skip": sorted(request.skip),
            "asWritten": request.as_written,
            "repeatable": request.repeatable,
            "recorded": sorted(test for test in request.recorded if test == file_of(test)),
            # A search runs the whole suite only if that is quick, even while it is recorded.
            "recordSeconds": None if request.targets is None else request.record_seconds,
            # A run that records throughout is one that no turn is waiting for.
            "everyCore": not request.as_written and request.record_seconds is not None,
            "compileCache": str(suite.notes / "node-compile-cache"),
            "nodeFlag": flag,
            "nodeOption": option,
        }
        (request.folder / "request.json").write_text(json.dumps(fields))
        return Launch(argv=["/bin/sh", "-c", suite.run], env=env, folder=request.folder)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        return commands.narrowed(suite, tests, self.programs, self.file_options)

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        return choosing.reached(suite, edits, record, self._known_test_files(suite, record))

    def untested(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[tuple[str, str]]:
        return choosing.untested(suite, edits, record, record.test_files or self.test_files(suite))

    def definition(self, test: str) -> str:
        """Return the test itself if its name is plain words, or else its file, as `test.each` may have built it."""
        file, _, name = test.partition("::")
        if _PLAIN_NAME.fullmatch(name):
            return test
        return file

    def outline(self, path: str, text: bytes) -> Mapping[int, int]:
        return reach.checksums(path, text, syntax.outline(path, text))

    def changed_names(self, suite: Suite, edits: Sequence[Edit]) -> Mapping[str, float]:
        return syntax.changed_names(suite.root, edits)

    def holds_tests(self, path: str) -> bool:
        return "__snapshots__/" in path

    def refine(self, suite: Suite, request: Request, report: Report) -> Report:
        reach.add_to(report, suite, request.folder / "usage")
        return report

    @classmethod
    def is_in(cls, command: str) -> bool:
        return commands.starts(command, cls.programs)

    def _known_test_files(self, suite: Suite, record: Record) -> list[str]:
        on_record = [file for file in record.test_files or () if (suite.root / file).exists()]
        return list(dict.fromkeys([*self.test_files(suite), *on_record]))
