"""`go test`, by packages. A package's folder stands where other runners have a test file: `FOLDER::TestName`.

A shim starts `driver.py` in place of `go test`. The driver asks Go which packages a change reaches (`packages.py`), and
has Go start each test binary through `binary.py`, which can stop between tests.
"""

import os
import shlex
from collections.abc import Sequence

from ...suites.model import Candidate, Edit, Launch, Request, Suite, file_of
from ...suites.record import Record
from ...suites.runner import Runner
from .. import driving, locating
from .packages import GoArguments, pattern_for

# `go tool` and `go run` keep the shim, since what they start, such as gotestsum, may call `go test`.
_SCRIPT = """
case $1 in
    test) exec {driver} "$real" "$@" ;;
    -C) [ "$3" = test ] && exec {driver} "$real" "$@" ;;
    -C=*) [ "$2" = test ] && exec {driver} "$real" "$@" ;;
    tool | run) exec_with_shim "$@" ;;
esac
"""
_DEPENDANT_ODDS = 0.3


class GoRunner(Runner):
    name = "go"

    def test_files(self, suite: Suite) -> list[str]:
        tests = [file for file in suite.files if file.endswith("_test.go") and not _is_test_data(file)]
        return list(dict.fromkeys(map(_folder_of, tests)))

    def holds_tests(self, path: str) -> bool:
        """Tell whether a file is a test, or data that tests compare with."""
        return path.endswith("_test.go") or _is_test_data(path)

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        """Return every package. Imports depend on the command's build tags, so only the run can drop some."""
        if not edits:
            return []
        changed = {_folder_of(edit.path.partition("testdata/")[0]) for edit in edits}
        odds = dict.fromkeys(changed, 1.0)
        return [Candidate(package, odds.get(package, _DEPENDANT_ODDS)) for package in self.test_files(suite)]

    def launch(self, suite: Suite, request: Request) -> Launch:
        driving.write_request(suite, request, self.test_files(suite))
        driver = shlex.join(driving.argv_of(f"{__name__}.driver", request.folder))
        env = locating.env_with_shim("go", _SCRIPT.format(driver=driver), suite.env, request.folder)
        return Launch(argv=["/bin/sh", "-c", suite.run], env=env, folder=request.folder)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        call = locating.only_call(suite.run, r"go\s+test")
        if call is None:
            return suite.run
        arguments = GoArguments.parse(call.arguments)
        packages = arguments.packages
        starts_in_the_suites_folder = "cd " not in call.before and arguments.value("C") is None
        computes_its_packages = any("$" in word or "`" in word for word in packages)
        if starts_in_the_suites_folder and not computes_its_packages:
            folders = (os.path.relpath(suite.root / file_of(test), suite.folder) for test in tests)
            packages = [shlex.quote(os.path.join(".", folder).removesuffix("/.")) for folder in dict.fromkeys(folders)]
        flags = arguments.flags
        names = [test.partition("::")[2] for test in tests]
        filters_subtests = "/" in (arguments.value("run") or "")
        if all(names) and not filters_subtests:
            flags = [*arguments.flags_without("run"), f"-run={shlex.quote(pattern_for(names))}"]
        return call.with_arguments([*flags, *packages, *arguments.for_binary])

    @classmethod
    def is_in(cls, command: str) -> bool:
        return any(arguments[:1] == ["test"] for arguments in locating.calls_of("go", command))


def _folder_of(path: str) -> str:
    return os.path.dirname(path) or "."


def _is_test_data(path: str) -> bool:
    return "testdata" in path.split("/")


RUNNER = GoRunner()
