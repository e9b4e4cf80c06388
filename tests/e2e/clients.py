"""The real clients, for tests. Each run goes through drive.py, and so through its isolation."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import BIN

DRIVE = Path(__file__).with_name("drive.py")
DONE = {"say": "Done."}
BREAK_AND_REPAIR = [{"write": "src/new.py", "text": "BUG\n"}, DONE, {"shell": "echo fixed > src/new.py"}, DONE]


class Run:
    """`requests` is what the model was sent, each with the whole conversation so far. The user saw `printed`.

    `answers` has the model and usage of each response, also of those outside the conversation, whose `n` is 0.
    """

    def __init__(self, result):
        self.requests, self.answers, self.printed = result["requests"], result["answers"], result["printed"]
        assert result["exit"] == 0, self.printed

    def first_with(self, text):
        """The number of the first request that holds the text, from 0; None if the model never heard it."""
        return next((number for number, request in enumerate(self.requests) if text in request), None)


def drive(host, project, steps, *arguments, on_path=False, bare=False):
    """One prompt, in the project's scratch home. Only with `on_path` is `ontoref-hook` on the client's PATH."""
    options = ["--home", project.home, *(["--path", BIN] if on_path else []), *(["--bare"] if bare else [])]
    done = subprocess.run(
        [sys.executable, "-B", DRIVE, host, project.root, *options, "--", *arguments],
        env={"PATH": os.environ["PATH"]},
        input=json.dumps(steps),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return Run(json.loads(done.stdout))


def assert_blocked_once_and_repaired(project, run):
    """Of a run of BREAK_AND_REPAIR."""
    assert len(run.requests) == len(BREAK_AND_REPAIR), run.printed
    assert run.first_with("[regression]") == 2 and "src/new.py:1:BUG" in run.requests[2]
    assert run.requests[-1].count("[regression]") == run.requests[2].count("[regression]")
    assert project.read("src/new.py") == "fixed\n"
