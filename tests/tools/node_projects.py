"""Small projects under the real jest and vitest, which tests/tools/prepare.sh installs."""

import json
import subprocess
from pathlib import Path

import suite_harness

from ontoref_hooks import runners
from ontoref_hooks.suites.model import Earlier, Edit, Status, file_of
from ontoref_hooks.suites.record import Record, RecordEntry

TOOLS = Path(__file__).resolve().parents[2] / "build/tools"


def install(tool, root):
    """Give the project a node_modules of its own, so that what a runner stores there is not shared between tests."""
    (root / "node_modules").mkdir()
    for installed in (TOOLS / tool / "node_modules").iterdir():
        (root / "node_modules" / installed.name).symlink_to(installed)


class Project:
    def __init__(self, outside, tool, files, run=None, **config):
        self.outside, self.root = outside, outside / "my project"
        self.runner = runners.named("vitest" if "vitest" in tool else "jest")
        self.run = run or f"node_modules/.bin/{self.runner.name}"
        self.env = {
            "PATH": f"{TOOLS}/languages/bin:/usr/bin:/bin",
            "HOME": str(outside / "home"),
            "TMPDIR": str(outside),
            "npm_config_offline": "true",
            "npm_config_update_notifier": "false",
        }
        self.stop_file = outside / "stop-now"
        self.record = Record()
        manifest = {"scripts": {"test": f"NODE_OPTIONS=--no-warnings {self.runner.name}"}}
        if self.runner.name == "vitest":
            self.write("vitest.config.mjs", f"export default {json.dumps({'test': {'globals': True, **config}})};")
        else:
            manifest["jest"] = config
        for path, text in {"package.json": json.dumps(manifest), **files}.items():
            self.write(path, text)
        install(tool, self.root)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode())

    def files(self):
        return {path: (self.root / path).read_bytes() for path in self.suite.files}

    @property
    def suite(self):
        return suite_harness.suite_in(self.root, self.run, self.env, self.stop_file.exists)

    def launch(self, targets=None, **fields):
        report = suite_harness.launch(self.runner, self.suite, targets, **fields)
        assert report.attached and not report.problem, (report.problem, report.ended.output)
        return report

    def record_all(self):
        report = self.launch()
        assert not failures(report)
        entries = {
            file: [RecordEntry(file, report.results[file].seconds, report.results[file].reach)]
            for file in report.listed
        }
        self.record = Record(entries=entries, startup_reach=report.startup_reach, test_files=report.test_files)
        return report

    def reached(self, path, old, new):
        """Return the names of the test files that a replacement would reach, the likeliest first."""
        file = self.root / path
        before = file.read_bytes() if file.exists() else Earlier.ABSENT
        if before is Earlier.ABSENT:
            self.write(path, new)
        else:
            assert old.encode() in before
            file.write_bytes(before.replace(old.encode(), new.encode()))
        candidates = self.runner.reached(self.suite, [Edit(path, before)], self.record)
        file.unlink() if before is Earlier.ABSENT else file.write_bytes(before)
        ranked = sorted(candidates, key=lambda candidate: (-candidate.odds, candidate.target))
        return [Path(candidate.target).name.partition(".")[0] for candidate in ranked]

    def paste(self, *tests):
        command = self.runner.command(self.suite, tests)
        done = subprocess.run(command, shell=True, cwd=self.root, env=self.env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr


def statuses(report):
    """Return the status of each test, by its name."""
    return {test.partition("::")[2]: result.status for test, result in report.results.items() if test != file_of(test)}


def failures(report):
    return {result.id: result for result in report.with_status(Status.FAILED)}
