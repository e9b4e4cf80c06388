"""A runner of a toy language, and the process that it starts.

A test file has one test on each line: its name, and then steps such as `use:src/a` or `fail`.
"""

import json
import os
import sys
from pathlib import Path

from suite_harness import suite_in

from ontoref_hooks.suites.model import Launch
from ontoref_hooks.suites.runner import Runner

PROCESS = r"""
import base64, json, os, struct, sys, time, zlib

folder, parallel = sys.argv[1], os.path.exists("parallel")
plan = json.load(open(f"{folder}/plan"))


def tell(event, **fields):
    with open(f"{folder}/events", "a") as events:
        events.write(json.dumps({"event": event, **fields}) + "\n")


def asked_to_stop():
    return os.path.exists(f"{folder}/stop")


def run(test, steps):
    status, message, keys, began = "passed", "", [], time.monotonic()
    for step, _, word in (step.partition(":") for step in steps):
        if step == "use":
            keys.append(zlib.crc32(f"{word}:".encode()))
        elif step == "fail":
            status, message = "failed", word
        elif step == "claims":  # to have taken so many seconds
            began -= float(word)
        elif step == "skip":
            status = "skipped"
        elif step == "crash":
            os._exit(9)
        elif step == "wait":
            while not asked_to_stop():
                time.sleep(0.005)
            if word != "ends":
                return
    reach = base64.b64encode(struct.pack(f"{len(keys)}I", *keys)).decode()
    tell("result", id=test, status=status, message=message, seconds=time.monotonic() - began, reach=reach)


open(f"{folder}/listening", "w")
tell("attached", parallel=parallel)
loaded = {}
for target in plan["targets"]:
    file = target.partition("::")[0]
    if file not in loaded and not asked_to_stop():
        tell("started", id=file)
        lines = [os.path.expandvars(line).split() for line in open(file)]
        loaded[file] = {f"{file}::{name}": steps for name, *steps in lines}
        tell("listed", id=file, tests=list(loaded[file]))
    for test, steps in loaded.get(file, {}).items():
        if target in (file, test, test.partition("[")[0]) and test not in plan["skip"] and not asked_to_stop():
            plan["skip"].append(test)
            print(test.partition("::")[2], file=open("../ran", "a"), flush=True)
            tell("started", id=test)
            run(test, steps)
tell("ended")
"""


class ToyRunner(Runner):
    name = "toy"
    loads_files_first = True

    def __init__(self):
        self.requests = []

    def test_files(self, suite):
        return [path for path in suite.files if path.startswith("tests/")]

    def launch(self, suite, request):
        self.requests.append(request)
        targets = request.targets
        if targets is None:
            targets = self.test_files(suite)
        (request.folder / "plan").write_text(json.dumps({"targets": list(targets), "skip": list(request.skip)}))
        argv = [sys.executable, "-S", "-c", PROCESS, str(request.folder)]
        return Launch(argv=argv, env=dict(os.environ), folder=request.folder)

    def command(self, suite, tests):
        return " ".join(["toy", *tests])


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.runner = ToyRunner()

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    @property
    def suite(self):
        return suite_in(self.root, "toy", {})

    def ran(self):
        """Return the names of the tests that have started since the last call."""
        log = self.root.parent / "ran"
        log.touch()
        names = log.read_text().split()
        log.unlink()
        return names
