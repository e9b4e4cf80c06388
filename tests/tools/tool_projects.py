"""A small project on disk, and a driver that starts what a runner asks for."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from ontoref_hooks.selection import runners
from ontoref_hooks.selection.model import Earlier, Edit, Ended, Job, Purpose, Status, Suite

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"
ENV = {
    "PATH": f"{TOOLS}/languages/bin:/usr/bin:/bin",
    "GOCACHE": str(TOOLS / "go-cache"),
    "GOPROXY": "off",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
}


def install(tool, root):
    """A node_modules of the project's own, so that what a runner keeps there is not shared between tests."""
    (root / "node_modules").mkdir()
    for installed in (TOOLS / tool / "node_modules").iterdir():
        (root / "node_modules" / installed.name).symlink_to(installed)


class Project:
    def __init__(self, outside, runner, run, files):
        self.outside, self.root = outside, outside / "my project"
        self.runner, self.run, self.edits = runners.named(runner), run, {}
        self.select = runner
        self.env = ENV | {"HOME": str(outside / "home")}
        self.cut_when = None  # a file, whose appearance stands for the end of the time
        for path, text in files.items():
            self.write(path, text)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def edit(self, path, text):
        file = self.root / path
        self.edits.setdefault(path, Edit(path, file.read_bytes() if file.exists() else Earlier.ABSENT))
        file.unlink() if text is None else self.write(path, text)

    def replace(self, path, old, new):
        text = (self.root / path).read_text()
        assert old in text
        self.edit(path, text.replace(old, new))

    def files(self):
        found = (path for path in self.root.rglob("*") if path.is_file() and "node_modules" not in path.parts)
        return {str(path.relative_to(self.root)): path.read_bytes() for path in sorted(found)}

    @property
    def suite(self):
        scratch = self.outside / "scratch"
        return Suite(self.select, self.run, self.root, self.root, self.env, [*self.files()], scratch / "r", scratch)

    def whole(self):
        return self._do(Purpose.WHOLE)

    def search(self, targets=None, **more):
        edits = tuple(self.edits.values())
        targets = targets or self.runner.choose(self.suite, edits).targets
        return self._do(Purpose.SEARCH, targets=tuple(targets), edits=edits, **more)

    def repeat(self, *tests):
        return self._do(Purpose.REPEAT, targets=tests)

    def prove(self, *tests):
        served = {path: None if edit.before is Earlier.ABSENT else edit.before for path, edit in self.edits.items()}
        return self._do(Purpose.REPEAT, targets=tests, served=served)

    def paste(self, *tests):
        command = self.runner.command(self.suite, tests)
        done = subprocess.run(command, shell=True, cwd=self.root, env=self.env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def _do(self, purpose, **fields):
        steps = self.runner.run(self.suite, Job(purpose, Path(tempfile.mkdtemp(dir=self.outside)), **fields))
        self.ended = None
        try:
            while True:
                self.ended = self._start(steps.send(self.ended))
        except StopIteration as stop:
            return stop.value

    def _start(self, launch):
        with tempfile.TemporaryFile("w+") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(launch.argv, cwd=self.root, env=launch.env, start_new_session=True, **streams)
            while process.poll() is None and not (self.cut_when and self.cut_when.exists()):
                time.sleep(0.02)
            status = process.poll()
            if status is None:
                os.killpg(process.pid, signal.SIGINT)
                time.sleep(0.5)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            return Ended(status, 0.1, output.read())


def statuses(report):
    assert report.problem is None, report.problem
    return {result.id: result.status.value for result in report.results}


def failures(report):
    assert report.problem is None, report.problem
    return {result.id: result.message for result in report.results if result.status is Status.FAILED}
