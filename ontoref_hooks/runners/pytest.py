"""The runner for pytest."""

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from ..suites import batches
from ..suites.model import Launch, Request, Suite, file_of
from .python import commands
from .python.reach import PythonRunner

# The options whose value could be taken for a path of tests.
_OPTIONS_WITH_A_VALUE = {
    "-c",
    "-k",
    "-m",
    "-o",
    "-p",
    "--basetemp",
    "--confcutdir",
    "--config-file",
    "--cov",
    "--cov-config",
    "--deselect",
    "--doctest-glob",
    "--ds",
    "--ignore",
    "--ignore-glob",
    "--rootdir",
}
_TEST_FILE_ENDINGS = (".py", ".rst", ".md")


class Pytest(PythonRunner):
    name = "pytest"

    def launch(self, suite: Suite, request: Request) -> Launch:
        if request.targets:
            request = replace(request, targets=batches.grouped(request.targets))
        return commands.launch(self, suite, request)

    def cleanup(self, suite: Suite) -> Launch | None:
        return commands.cleanup(self, suite)

    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        call = commands.invocation(suite, _runner_words, fallback="python -m pytest")

        def names_tests(word: str) -> bool:
            path = file_of(word)
            if "--pyargs" in call.arguments and all(part.isidentifier() for part in path.split(".")):
                return True
            return "*" in path or path.endswith(_TEST_FILE_ENDINGS) or (call.folder / path).is_dir()

        options = call.options(_OPTIONS_WITH_A_VALUE, names_tests)
        if any(option.startswith("--cov") for option in options):
            options.append("--no-cov")  # A few tests would not meet a threshold that is meant for all.
        ids = [call.path(suite, file_of(test)) + test.removeprefix(file_of(test)) for test in tests]
        return call.text(options, after=ids)

    @classmethod
    def is_in(cls, command: str) -> bool:
        return "test" in command and commands.starts(command, _runner_words)


def _runner_words(argv: Sequence[str]) -> int:
    """Return how many of a command's first words start pytest, or 0 if it is another program."""
    if posixpath.basename(argv[0]) in ("pytest", "py.test"):
        return 1
    return 0


RUNNER = Pytest()
