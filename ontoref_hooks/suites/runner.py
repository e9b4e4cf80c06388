"""The interface between the hook and a test runner. A runner is a subclass, in a module of `runners/`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from .model import Candidate, Edit, Launch, Report, Request, Suite
from .record import Record


class Runner(ABC):
    """A runner lists tests, and starts the ones asked for. What it starts writes the events of `suites/events`.

    Only the first three methods are needed. The others make selection sharper.
    """

    name: str  # the value of `select`
    loads_files_first = False  # it loads every file that it is given before its first test, so it gets few at first

    @abstractmethod
    def test_files(self, suite: Suite) -> list[str]:
        """Return the suite's files that may hold tests, without running anything."""

    @abstractmethod
    def launch(self, suite: Suite, request: Request) -> Launch:
        """Return the process that runs the user's command for the request."""

    @abstractmethod
    def command(self, suite: Suite, tests: Sequence[str]) -> str:
        """Return the user's own command, narrowed to these tests, as shell text to paste in the suite's folder."""

    def reached(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[Candidate]:
        """Return the targets that the edits reach. What cannot be shown to be unreached is reached."""
        return [Candidate(file, 1.0) for file in self.test_files(suite)]

    def holds_tests(self, path: str) -> bool:
        """Tell whether a path holds tests or their data, though `test_files` does not return it."""
        return False

    def definition(self, test: str) -> str:
        """Return the target that covers a test with all of its parameters, whatever those are in another run."""
        file, separator, name = test.partition("::")
        return file + separator + name.partition("[")[0]

    def outline(self, path: str, text: bytes) -> Mapping[int, int]:
        """Return a checksum for each key of reach that a source file defines.

        When a checksum changes, the reach of the tests that have its key is marked as stale. A file with no outline
        has one checksum, of all its bytes, under the key of its path.
        """
        return {}

    def test_texts(self, suite: Suite, file: str) -> Mapping[str, str]:
        """Return the source text of each test in a file, by its definition. Ranking compares it with the change."""
        return {}

    def changed_names(self, suite: Suite, edits: Sequence[Edit]) -> Mapping[str, float]:
        """Return the names of what the edits change, each with a weight up to 1. Ranking looks for them in tests."""
        return {}

    def untested(self, suite: Suite, edits: Sequence[Edit], record: Record) -> list[tuple[str, str]]:
        """Return the path and name of each changed function that no test on record has entered.

        It returns none unless the record is complete enough to be sure.
        """
        return []

    def refine(self, suite: Suite, request: Request, report: Report) -> Report:
        """Return a launch's report, with whatever only the hook's own process can work out from it."""
        return report

    def with_tests_of(self, path: str, code: bytes, tests: bytes) -> bytes | None:
        """For a file that holds both code and tests, return the code of one version with the tests of another."""
        return None

    def cleanup(self, suite: Suite) -> Launch | None:
        """Return the process that removes what runs have kept for speed, such as a test database, if there is any."""
        return None

    @classmethod
    def is_in(cls, command: str) -> bool:
        """Tell whether shell text plainly starts this runner, so that it can be stopped gently without `select`."""
        return False
