"""A suite in a scratch folder, for tests of runners that need no repository and no engine."""

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from ontoref_hooks.base import clock
from ontoref_hooks.suites import launching
from ontoref_hooks.suites.model import Ended, Request, Suite


class PlainLauncher:
    """It asks processes to stop as the engine does, and then waits for their end however long that takes."""

    def __init__(self, folder, stop_when=lambda: False):
        self.folder, self.stop_when = folder, stop_when
        self.launches = 0

    def run(self, launches, should_stop):
        began, asked = time.monotonic(), set()
        self.launches += len(launches)
        started = [(launch, *self._start(launch)) for launch in launches]
        while running := [(launch, process) for launch, process, _ in started if process.poll() is None]:
            if not asked and (should_stop() or self.stop_when()):
                for launch, process in running:
                    asked.add(process)
                    self._ask_to_stop(launch, process)
            time.sleep(0.01)
        return [self._ended(process, output, process in asked, began) for _, process, output in started]

    def _start(self, launch):
        output = tempfile.TemporaryFile()  # noqa: SIM115
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return subprocess.Popen(launch.argv, cwd=self.folder, env=launch.env, start_new_session=True, **streams), output

    @staticmethod
    def _ask_to_stop(launch, process):
        if launch.folder:
            (launch.folder / "stop").touch()
        if not (launch.folder and (launch.folder / "listening").exists()):
            os.killpg(process.pid, signal.SIGINT)

    @staticmethod
    def _ended(process, output, was_asked, began):
        with output:
            output.seek(0)
            text = output.read().decode(errors="replace")
        return Ended(status=None if was_asked else process.returncode, seconds=time.monotonic() - began, output=text)


def suite_in(root, run, env, stop_when=lambda: False):
    """`root` holds the project's files. The suite's own folders are made beside it."""
    root = Path(root).resolve()
    own = root.parent / f"{root.name}-own"
    for name in ("notes", "scratch"):
        (own / name).mkdir(parents=True, exist_ok=True)
    files = []
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in (".git", "node_modules", "__pycache__", "target")]
        files += (os.path.relpath(os.path.join(folder, name), root) for name in names)
    return Suite(
        run=run,
        root=root,
        folder=root,
        env=env,
        files=sorted(files),
        record=own / "record",
        worktree_id="0a1b2c3d",
        notes=own / "notes",
        scratch=own / "scratch",
        launcher=PlainLauncher(root, stop_when),
        deadline=clock.Deadline(),
    )


def launch(runner, suite, targets=None, **fields):
    return launching.launch(runner, suite, Request(folder=launching.new_folder(suite), targets=targets, **fields))
