"""Any command that takes test files in place of `{tests}`. It tells only its exit status, so a test is a whole file."""

import os
import re
import shlex
from collections.abc import Sequence

from ...suites.model import Candidate, Edit, Launch, Request, Suite
from ...suites.record import Record
from ...suites.runner import Runner
from .. import driving

TESTS = "{tests}"
_TEST_MARK = re.compile(r"^(tests?[_-]|Test(?=[A-Z]))|([._-](tests?|spec)|(?<=[a-z\d])(Tests?|Spec))$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|specs?|__tests__|t)/")
_SUPPORT = re.compile(
    r"(^|/)(fixtures|testdata|support|__snapshots__)/|(^|/)(test|spec)_helper\.|\.(json|ya?ml|toml|txt|md|snap)$"
)
_UNNAMED_ODDS = 0.05


class NameRunner(Runner):
    name = "name"

    def test_files(self, suite: Suite) -> list[str]:
        files = [file for file in suite.files if not _SUPPORT.search(file)]
        marked = [file for file in files if _TEST_MARK.search(_stem(file))]
        return marked or [file for file in files if _TEST_FOLDER.search(file)]

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        """Return the changed test files and those named like a changed file. Any other change reaches them all."""
        tests = self.test_files(suite)
        by_subject: dict[str, list[str]] = {}
        for test in tests:
            by_subject.setdefault(_subject(test), []).append(test)
        odds: dict[str, float] = {}
        reaches_all = False
        for edit in edits:
            namesakes = by_subject.get(_subject(edit.path), [])
            if edit.path in namesakes:
                namesakes = [edit.path]
            odds |= dict.fromkeys(namesakes, 1.0)
            if edit.is_input or _SUPPORT.search(edit.path) or not namesakes:
                reaches_all = True
        if reaches_all:
            return [Candidate(test, odds.get(test, _UNNAMED_ODDS)) for test in tests]
        return [Candidate(test, 1.0) for test in odds]

    def definition(self, test: str) -> str:
        return test

    def launch(self, suite: Suite, request: Request) -> Launch:
        driving.write_orders(suite, request, self.test_files(suite))
        argv = driving.argv_of(f"{__name__}.driver", request.folder)
        return Launch(argv=argv, env=suite.env, folder=request.folder)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        return suite.run.replace(TESTS, shlex.join(arguments_for(tests, str(suite.root), str(suite.folder))))


def arguments_for(tests: Sequence[str], root: str, folder: str) -> list[str]:
    """Return test files as arguments for a command that starts in `folder`. None can pass for an option."""
    arguments = []
    for test in tests:
        path = os.path.relpath(os.path.join(root, test), folder)
        if path.startswith("-"):
            path = f"./{path}"
        arguments.append(path)
    return arguments


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _subject(path: str) -> str:
    """Return what user_list.rb, test_user_list.py, UserListTest.java and user-list.spec.ts have in common."""
    return re.sub(r"[\W_]", "", _TEST_MARK.sub("", _stem(path))).lower()


RUNNER = NameRunner()
