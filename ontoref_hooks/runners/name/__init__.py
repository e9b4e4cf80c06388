"""Any command that takes test files in place of `{tests}`. It tells only its exit status, so a test is a whole file."""

import os
import re
import shlex
from collections.abc import Sequence

from ...suites.model import Candidate, Edit, Launch, Request, Suite
from ...suites.record import Record
from ...suites.runner import Runner
from ...terms.model import TESTS
from .. import driving

# What marks a file's stem as that of a test: test_x, TestX, x_test, x.spec, XTest and the like.
_TEST_MARK = re.compile(r"^(tests?[_-]|Test(?=[A-Z]))|([._-](tests?|spec)|(?<=[a-z\d])(Tests?|Spec))$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|specs?|__tests__|t)/")
_SUPPORT = re.compile(
    r"(^|/)(fixtures|testdata|support|__snapshots__)/|(^|/)(test|spec)_helper\.|\.(json|ya?ml|toml|txt|md|snap)$"
)
_OTHER_NAME_ODDS = 0.05  # for a test file that is not named after any changed file


class NameRunner(Runner):
    name = "name"

    def test_files(self, suite: Suite) -> list[str]:
        """Return the files that are named as tests; or, if there is none, those in a folder of tests."""
        files = [file for file in suite.files if not _SUPPORT.search(file)]
        marked = [file for file in files if _TEST_MARK.search(_stem(file))]
        return marked or [file for file in files if _TEST_FOLDER.search(file)]

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        """Return the changed test files, or all test files if anything else has changed.

        A name does not show what a test uses, so it serves only to put the tests named after a changed file first.
        """
        tests = self.test_files(suite)
        known_tests = set(tests)
        changed_tests = {edit.path for edit in edits if edit.path in known_tests}
        changed_subjects = {_subject(edit.path) for edit in edits if edit.path not in known_tests}
        reaches_all = any(edit.is_input or edit.path not in known_tests for edit in edits)
        candidates = []
        for test in tests:
            if test in changed_tests or _subject(test) in changed_subjects:
                candidates.append(Candidate(test, 1.0))
            elif reaches_all:
                candidates.append(Candidate(test, _OTHER_NAME_ODDS))
        return candidates

    def definition(self, test: str) -> str:
        """Return the file itself, since brackets in its name are no parameters."""
        return test

    def launch(self, suite: Suite, request: Request) -> Launch:
        driving.write_request(suite, request, self.test_files(suite))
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
