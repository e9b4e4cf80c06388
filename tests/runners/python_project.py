"""A small Python project, whose real test runner is started through the probe."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import suite_harness

from ontoref_hooks import runners
from ontoref_hooks.suites.record import unpack

COMMANDS = {"pytest": "python -m pytest -q", "unittest": "python -m unittest"}
# The probe can be tried on another Python, which must have pytest and the plugins of the `dev` extra.
PYTHON = Path(os.environ.get("ONTOREF_TEST_PYTHON", sys.executable))


class PythonProject:
    def __init__(self, folder, runner, files, run=None, python=PYTHON):
        self.root = folder / "project"
        self.outside = folder
        self.runner = runners.named(runner)
        self.run = run or COMMANDS[runner]
        self.env = {
            "PATH": f"{python.parent}:/usr/bin:/bin",
            "HOME": str(folder),
            "OUTSIDE": str(folder),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_DEBUG_TEMPROOT": str(folder),  # or else it would tidy up after every other pytest on the machine
        }
        self.write({".gitignore": "__pycache__\n", **files})

    def write(self, files):
        for path, text in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(textwrap.dedent(text).lstrip("\n"))

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        (self.root / path).write_text(text.replace(old, new))

    def suite(self, stop_when=lambda: False):
        return suite_harness.suite_in(self.root, self.run, self.env, stop_when)

    def launch(self, targets=None, **fields):
        return suite_harness.launch(self.runner, self.suite(), targets, **fields)

    def launch_and_stop(self, targets=None, marks=("waiting",), **fields):
        """Ask the run to stop once the project's code has created these files outside it."""
        suite = self.suite(lambda: all((self.outside / mark).exists() for mark in marks))
        return suite_harness.launch(self.runner, suite, targets, **fields)

    def shell(self, text):
        return subprocess.run(text, shell=True, cwd=self.root, env=self.env, capture_output=True, text=True)

    def marks(self):
        """Return the names of the files that the project's code has created outside it."""
        return {file.name for file in self.outside.iterdir() if file.is_file()}

    def files(self):
        """Return the project's files, less the caches that git ignores."""
        paths = (str(file.relative_to(self.root)) for file in self.root.rglob("*") if file.is_file())
        return {path for path in paths if "__pycache__" not in path and ".pytest_cache" not in path}


MARKS = """
    import os, time

    def mark(name):
        open(os.path.join(os.environ["OUTSIDE"], name), "w").close()

    def wait(name="waiting"):
        mark(name)
        time.sleep(100)
"""


def statuses(report):
    """Return each result's status by the last part of its id, in the order in which they ran."""
    assert report.attached and not report.problem, report.ended.output
    return {test.rpartition("::")[2]: result.status.value for test, result in report.results.items()}


def result_of(report, name):
    (result,) = [result for test, result in report.results.items() if test.rpartition("::")[2] == name]
    return result


def reach_of(report, name):
    return set(unpack(result_of(report, name).reach))
