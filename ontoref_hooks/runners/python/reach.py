"""What pytest and unittest have in common: which tests a change to a Python project reaches."""

import posixpath
from abc import ABC
from fnmatch import fnmatchcase

from ...suites.model import Suite
from ...suites.runner import Runner


class PythonRunner(Runner, ABC):
    """A runner of Python tests. A subclass starts them; this class reads their source."""

    def test_files(self, suite: Suite) -> list[str]:
        return [path for path in suite.files if self.is_test_file(path)]

    def is_test_file(self, path: str) -> bool:
        """Tell whether a file is named as one that holds tests."""
        name = posixpath.basename(path)
        return fnmatchcase(name, "test*.py") or fnmatchcase(name, "*_test.py")
