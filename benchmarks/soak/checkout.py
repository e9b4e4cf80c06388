"""The scratch repository that the agents share, and what can be found in it afterwards."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sysconfig
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from .. import processes

HOOK = str(Path(sysconfig.get_path("scripts")) / "ontoref-hook")
BUDGET = 5.0
MAX_BLOCKS = 2
COMMON = "shared/common.txt"  # the one file that every agent writes


class Checkout:
    """Agent N has own/N/ under a contract of its own, shared/N.txt under three common ones, and slow/N.txt."""

    def __init__(self, scratch: Path, agents: int, *, ahead: bool) -> None:
        self.scratch, self.root = scratch, scratch / "checkout"
        self.database = self.root / ".git/ontoref-hooks/state.db"
        self.env = {"HOME": str(scratch), "PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        self.env["XDG_RUNTIME_DIR"] = str(scratch / "sockets")
        (scratch / "sockets").mkdir()
        self._writing, self._killing, self._killed_at = threading.Lock(), threading.Lock(), 0.0
        contracts = [
            ("lines", "shared/", "! grep -rn BUG shared"),
            ("each", "shared/", "! grep -Hn BUG {files}"),
            ("quiet", "shared/", "! grep -rq BUG shared"),
        ]
        paths = [COMMON]
        for agent in range(agents):
            hang = f"if rm ../hang-{agent} 2>/dev/null; then (sleep 600 &); sleep 600; fi"
            contracts.append((f"own-{agent}", f"own/{agent}/", f"sleep 0.05; ! grep -rn BUG own/{agent}"))
            contracts.append((f"slow-{agent}", f"slow/{agent}.txt", hang))
            paths += [f"own/{agent}/a.txt", f"own/{agent}/b.txt", f"shared/{agent}.txt", f"slow/{agent}.txt"]
        sow = "[validity]\nin_force = true\n" + "".join(
            f'[[contracts]]\nid = "{id}"\nscope = "/{scope}"\nrun = "{run}"\npay_at = "Turn"\n'
            for id, scope, run in contracts
        )
        files = dict.fromkeys(paths, "fine\n") | {
            ".ontoref/sows/soak.toml": sow,
            ".ontoref/hooks.toml": f"budget = {BUDGET}\nmax_blocks = {MAX_BLOCKS}\nahead = {json.dumps(ahead)}\n",
        }
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        commit = ["git", "-c", "user.name=soak", "-c", "user.email=soak@example.invalid", "commit", "-m", "first"]
        for command in (["git", "init"], ["git", "add", "-A"], commit, [HOOK, "trust", "--yes"]):
            subprocess.run(command, cwd=self.root, env=self.env, check=True, capture_output=True)

    def rewrite(self, path: str, add: str, without: set[str]) -> None:
        """Replace the file in one step, as editors do, so that no check reads half of it."""
        with self._writing:
            kept = [line for line in (self.root / path).read_text().splitlines() if line not in without]
            bugs = [line for line in kept if line.startswith("BUG")]
            draft = self.scratch / "draft"
            draft.write_text("".join(f"{line}\n" for line in [*bugs, add]))
            draft.replace(self.root / path)

    def hang_once(self, agent: int) -> None:
        (self.scratch / f"hang-{agent}").touch()

    def ledger(self, kind: str, since: float = 0) -> list[dict]:
        with closing(sqlite3.connect(self.database, timeout=30)) as database:
            rows = database.execute("SELECT doc FROM ledger WHERE kind = ? AND at >= ?", (kind, since)).fetchall()
        return [json.loads(doc) for (doc,) in rows]

    def damage(self) -> list[str]:
        """What is wrong with the database."""
        with closing(sqlite3.connect(self.database)) as database:
            faults = [row for (row,) in database.execute("PRAGMA integrity_check") if row != "ok"]
        return faults + [f"{file.name} was set aside" for file in self.database.parent.glob("*.corrupt")]

    def kill_residents(self, dice: random.Random) -> int:
        """The resident, some of its children, or all of them. Returns how many."""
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
        """Remove the sockets, kill what does not then end by itself, and return its commands."""
        shutil.rmtree(self.env["XDG_RUNTIME_DIR"])
        return processes.end_leftovers(self.scratch)
