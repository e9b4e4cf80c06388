"""A small Python project whose real test runner is driven through the library."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

from ontoref_hooks import selection
from ontoref_hooks.selection import Earlier, Edit, Ended, Suite

COMMANDS = {"pytest": "python -m pytest -q", "unittest": "python -m unittest"}


def start(launch, folder):
    began = time.monotonic()
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
    with subprocess.Popen(launch.argv, cwd=folder, env=launch.env, **options) as process:
        try:
            output = process.communicate(timeout=launch.timeout)[0]
            return Ended(process.returncode, time.monotonic() - began, output)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.5)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return Ended(None, time.monotonic() - began)


class Tree:
    def __init__(self, folder, runner, files, run=None):
        self.root, self.outside, self.runner = folder / "tree", folder, runner
        self.run = run or COMMANDS[runner]
        self.before, self.version, self.ends = {}, 0, []
        self.write(files)
        self.before = {}

    def write(self, files):
        for path, text in files.items():
            file = self.root / path
            self.before.setdefault(path, file.read_bytes() if file.exists() else Earlier.ABSENT)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink() if text is None else file.write_text(textwrap.dedent(text).lstrip("\n"))
        self.version += 1

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write({path: text.replace(old, new)})

    def new_turn(self):
        self.before, self.opening = {}, str(self.version)

    opening = None

    @property
    def suite(self):
        # The project's tests can be run on another Python, which must have pytest.
        python = Path(os.environ.get("ONTOREF_TEST_PYTHON", sys.executable))
        env = {"PATH": f"{python.parent}:/usr/bin:/bin", "HOME": str(self.outside), "OUTSIDE": str(self.outside)}
        if "-n" not in self.run:
            env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        files = [str(file.relative_to(self.root)) for file in sorted(self.root.rglob("*")) if file.is_file()]
        return Suite(self.runner, self.run, self.root, self.root, env, files, self.outside / "record", self.outside)

    @property
    def edits(self):
        return [Edit(path, before) for path, before in self.before.items()]

    def drive(self, steps):
        self.ends = []
        try:
            launch = next(steps)
            while True:
                self.ends.append(start(launch, self.root))
                launch = steps.send(self.ends[-1])
        except StopIteration as stop:
            return stop.value

    def whole(self):
        self.new_turn()
        return self.drive(selection.whole(self.suite, str(self.version)))

    def inquire(self, edits=None, seconds=60, only=None, first=()):
        return self.drive(self.steps(edits, seconds, only, first))

    def steps(self, edits=None, seconds=60, only=None, first=()):
        contents = {"content_before": self.opening, "content_now": str(self.version)}
        edits = self.edits if edits is None else edits
        chosen = selection.reached(self.suite, edits).targets if only is None else only
        hurried = only is None
        return selection.inquire(self.suite, edits, chosen, hurried=hurried, seconds=seconds, first=first, **contents)

    def reached(self):
        return [name(target) for target in selection.reached(self.suite, self.edits).targets]

    def shell(self, text):
        return subprocess.run(text, shell=True, cwd=self.root, env=self.suite.env, capture_output=True, text=True)


def name(test):
    return test.rpartition("::")[2]


def proofs(outcome):
    assert outcome.problem is None
    return {name(failure.id): failure.proof.value for failure in outcome.failures}
