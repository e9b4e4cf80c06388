"""The scratch repository that the agents share, and what can be found in it afterwards."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from ontoref_hooks.base.clock import Deadline
from ontoref_hooks.system import stopping

from .. import processes
from . import suite

HOOK = str(Path(sysconfig.get_path("scripts")) / "ontoref-hook")
MAX_BLOCKS = 2
COMMON = "shared/common.txt"  # the one file that every agent writes


class Checkout:
    """Agent N has own/N/ and code/N/ under checks of its own, shared/N.txt under three common ones, and slow/N.txt."""

    def __init__(self, scratch: Path, agents: int, budget: float, *, ahead: bool) -> None:
        self.budget, self.ahead = budget, ahead
        self.scratch, self.root = scratch, scratch / "checkout"
        self.database = self.root / ".git/ontoref-hooks/state.db"
        self.set_up, self.torn_down = scratch / "set-up", scratch / "torn-down"
        self.env = {"HOME": str(scratch), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["XDG_RUNTIME_DIR"] = str(scratch / "sockets")
        for folder in (scratch / "sockets", self.set_up, self.torn_down):
            folder.mkdir()
        self._writing, self._killing, self._killed_at = threading.Lock(), threading.Lock(), 0.0
        self._spoilt: set[str] = set()
        self._written = self._first_files(agents, ahead=ahead)  # by path: what the agents have last put there
        for path, text in self._written.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        self._run("git", "init")
        self._run("git", "add", "-A")
        self._run("git", "-c", "user.name=soak", "-c", "user.email=soak@example.invalid", "commit", "-m", "first")
        self._run(HOOK, "trust", "--yes")
        self._git_at_first = self._index_and_refs()

    def _first_files(self, agents: int, *, ahead: bool) -> dict[str, str]:
        contracts = [
            _contract("lines", "shared/", "! grep -rn BUG shared"),
            _contract("each", "shared/", "! grep -Hn BUG {files}"),
            _contract("quiet", "shared/", "! grep -rq BUG shared"),
        ]
        files = {COMMON: "fine\n", ".gitignore": "__pycache__\n"}
        for agent in range(agents):
            own, slow, code = f"own/{agent}/", f"slow/{agent}.txt", f"code/{agent}/"
            hang = f"if rm {self._hang_switch(slow)} 2>/dev/null; then (sleep 600 &); sleep 600; fi"
            contracts += [
                _contract(f"own-{agent}", own, f"sleep 0.05; ! grep -rn BUG {own}"),
                _contract(f"slow-{agent}", slow, hang),
                _contract(f"tests-{agent}", code, f"cd {code} && {sys.executable} -m unittest", select="unittest"),
            ]
            files |= dict.fromkeys([f"{own}a.txt", f"{own}b.txt", f"shared/{agent}.txt", slow], "fine\n")
            tests = suite.files(self.set_up, self.torn_down, self._hang_switch(f"{code}app.py"), self.budget)
            files |= {code + name: text for name, text in tests.items()}
        files[".ontoref/sows/soak.toml"] = "[validity]\nin_force = true\n" + "".join(contracts)
        files[".ontoref/hooks.toml"] = (
            f"budget = {self.budget}\nmax_blocks = {MAX_BLOCKS}\nahead = {json.dumps(ahead)}\n"
        )
        return files

    def _run(self, *command: str) -> str:
        return subprocess.run(command, cwd=self.root, env=self.env, check=True, capture_output=True, text=True).stdout

    def _index_and_refs(self) -> str:
        return self._run("git", "ls-files", "--stage") + self._run("git", "show-ref", "--head")

    def rewrite(self, path: str, add: str, without: set[str]) -> None:
        """Replace the file in one step, as editors do, so that no check reads half of it. Its other bugs stay."""
        with self._writing:
            self._compare(path)
            bugs = [line for line in self._written[path].splitlines() if line.startswith("BUG") and line not in without]
            text = "".join(f"{line}\n" for line in [*bugs, add])
            if path.endswith(".py"):
                text = suite.MODULE.format(lines=text)
            draft = self.scratch / "draft"
            draft.write_text(text)
            draft.replace(self.root / path)
            self._written[path] = text

    def _compare(self, path: str) -> None:
        file = self.root / path
        if not file.is_file() or file.read_text() != self._written.get(path):
            self._spoilt.add(path)

    def changed_by_others(self) -> list[str]:
        """Return what has at some time differed from what the agents wrote: files, and git's index and refs."""
        untracked = self._run("git", "ls-files", "--others", "--exclude-standard").splitlines()
        for path in (*self._written, *untracked):
            self._compare(path)
        if self._index_and_refs() != self._git_at_first:
            self._spoilt.add("git's index or refs")
        return sorted(self._spoilt)

    def hang_once(self, path: str) -> None:
        """Make the next run hang of the check that covers one of slow/N.txt and code/N/app.py."""
        self._hang_switch(path).touch()

    def _hang_switch(self, path: str) -> Path:
        return self.scratch / f"hang-{path.replace('/', '-')}"

    def ledger(self, kind: str, since: float = 0) -> list[dict]:
        with closing(sqlite3.connect(self.database, timeout=30)) as database:
            rows = database.execute("SELECT doc FROM ledger WHERE kind = ? AND at >= ?", (kind, since)).fetchall()
        return [json.loads(doc) for (doc,) in rows]

    def damage(self) -> list[str]:
        """Return what is wrong with the database."""
        with closing(sqlite3.connect(self.database)) as database:
            faults = [row for (row,) in database.execute("PRAGMA integrity_check") if row != "ok"]
        return faults + [f"{file.name} was set aside" for file in self.database.parent.glob("*.corrupt")]

    def kill_residents(self, dice: random.Random) -> int:
        """Kill the resident, some of its children, or all of them. Return how many."""
        with self._killing:
            doomed = [process for process in processes.residents(self.scratch) if dice.random() < 0.5]
            for process in doomed:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self._killed_at = time.monotonic() if doomed else self._killed_at
        return len(doomed)

    def has_killed_since(self, moment: float) -> bool:
        with self._killing:
            return self._killed_at >= moment

    def end_leftovers(self) -> list[str]:
        """Let teardowns end, remove the sockets, kill what does not then end by itself, and return its commands."""
        stopping.wait_for(str(self.database.parent), lambda _: True, Deadline(stopping.GRACE + 10))
        shutil.rmtree(self.env["XDG_RUNTIME_DIR"])
        return processes.end_leftovers(self.scratch)


def _contract(id: str, scope: str, run: str, **more: str) -> str:
    keys = {"id": id, "scope": f"/{scope}", "run": run, "pay_at": "Turn"} | more
    return "[[contracts]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
