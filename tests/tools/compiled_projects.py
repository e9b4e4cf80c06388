"""A small project on disk, for the tests of the go, cargo and name runners."""

import os
import subprocess
from pathlib import Path

import suite_harness

from ontoref_hooks import runners
from ontoref_hooks.suites.model import Earlier, Edit, Status
from ontoref_hooks.suites.record import Record

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"


class Project:
    def __init__(self, outside, select, run, files, env=()):
        self.outside, self.root = outside, outside / "my project"
        self.runner, self.run = runners.named(select), run
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(outside / "home"), "OUTSIDE": str(outside), **dict(env)}
        self.stop_when = lambda: False
        for path, text in files.items():
            self.write(path, text)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.write(path, text.replace(old, new))

    @property
    def suite(self):
        return suite_harness.suite_in(self.root, self.run, self.env, self.stop_when)

    def reached(self, *paths):
        edits = [Edit(path, Earlier.UNKNOWN) for path in paths]
        return [candidate.target for candidate in self.runner.reached(self.suite, edits, Record())]

    def launch(self, targets=None, **fields):
        return suite_harness.launch(self.runner, self.suite, targets, **fields)

    def search(self, *changed):
        return self.launch(self.reached(*changed), changed=changed)

    def stop_once_there_is(self, name):
        """Ask for a stop when a test has made a file outside, and then make `asked`, for which it can wait."""

        def stop_when():
            if (self.outside / name).exists():
                for folder in self.outside.glob("*-own/scratch/*"):
                    (folder / "stop").touch()
                (self.outside / "asked").touch()
                return True
            return False

        self.stop_when = stop_when

    def made(self, *names):
        return [name for name in names if os.path.exists(self.outside / name)]

    def shell(self, command):
        done = subprocess.run(command, shell=True, cwd=self.root, env=self.env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def paste(self, *tests):
        return self.shell(self.runner.command(self.suite, tests))


def statuses(report):
    assert report.attached and not report.problem, (report.problem, report.ended.output)
    return {test: result.status.value for test, result in report.results.items()}


def failures(report):
    assert report.attached and not report.problem, (report.problem, report.ended.output)
    return {result.id: result for result in report.with_status(Status.FAILED)}
