"""The runner for unittest, for Django's test command, and for scripts that start either."""

import os
import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from .. import shell
from ..suites.model import Launch, Request, Suite, file_of
from .python import commands
from .python.reach import PythonRunner

# The options whose value could be taken for a label.
_OPTIONS_WITH_A_VALUE = {
    "-k",
    "-p",
    "-s",
    "-t",
    "--exclude-tag",
    "--pattern",
    "--pythonpath",
    "--settings",
    "--start-directory",
    "--tag",
    "--testrunner",
    "--top-level-directory",
}
_DJANGO_PROGRAMS = ("manage.py", "django", "django-admin")
_TEST_SCRIPT = re.compile(r"run_?tests?\.py")


class Unittest(PythonRunner):
    name = "unittest"
    loads_files_first = True

    def launch(self, suite: Suite, request: Request) -> Launch:
        return commands.launch(self, suite, request)

    def cleanup(self, suite: Suite) -> Launch | None:
        return commands.cleanup(self, suite)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        fallback = "python -m unittest"
        if (suite.folder / "manage.py").exists():
            fallback = "python manage.py test"
        call = commands.invocation(suite, _runner_words, fallback)
        if "discover" in call.arguments:
            return _narrowed_discovery(call, tests)
        top = _import_folder(call)

        def is_label(word: str) -> bool:
            package = word.partition(".")[0]
            return (call.folder / word).exists() or (top / package).is_dir() or (top / f"{package}.py").exists()

        labels = [_label(os.path.relpath(suite.root / file_of(test), top), test) for test in tests]
        # The labels come first, since an option such as --parallel would take one for its value.
        return call.text(call.options(_OPTIONS_WITH_A_VALUE, is_label), before=list(dict.fromkeys(labels)))

    @classmethod
    def is_in(cls, command: str) -> bool:
        return "test" in command and commands.starts(command, _runner_words)


def _runner_words(argv: Sequence[str]) -> int:
    """Return how many of a command's first words start the runner, as 3 do in `python manage.py test`; or else 0."""
    program = 0
    if shell.known_as(argv[0]) == "python":
        program = next((place for place, word in enumerate(argv) if word.endswith(".py")), 0)
    name = posixpath.basename(argv[program])
    if name == "unittest" or _TEST_SCRIPT.fullmatch(name):
        return program + 1
    if name in _DJANGO_PROGRAMS and list(argv[program + 1 : program + 2]) == ["test"]:
        return program + 2
    return 0


def _import_folder(call: commands.RunnerInvocation) -> Path:
    """Return the folder from which the runner imports a label: a script's own, unless that is a package."""
    script = next((word for word in call.runner if word.endswith(".py")), None)
    if script is None:
        return call.folder
    folder = (call.folder / script).parent
    while folder != call.folder and (folder / "__init__.py").exists():
        folder = folder.parent
    return folder


def _label(path: str, test: str) -> str:
    """Return `package.module.Class.test`. A doctest has no such name, so its module stands for it."""
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    names = test.split("::")[1:]
    if len(names) < 2:
        return module
    return ".".join([module, *names])


def _narrowed_discovery(call: commands.RunnerInvocation, tests: Sequence[str]) -> str:
    """Return `unittest discover` narrowed to some tests by `-k` patterns.

    Discovery takes no labels, and it cannot be left out, because its arguments say where tests are imported from.
    """
    patterns = []
    for test in tests:
        pattern = "*" + _label(posixpath.basename(file_of(test)), test)
        if test.count("::") < 2:
            pattern += ".*"
        patterns += ["-k", pattern]
    # A test runs if it matches any pattern, so the user's own would add tests.
    options = [word for before, word in pairwise(["", *call.arguments]) if "-k" not in (before, word)]
    return call.text(options, after=patterns)


RUNNER = Unittest()
