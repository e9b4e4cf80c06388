"""A temporary copy of the shop, and a scripted agent that sends the real hook what a host would."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import site
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from ...base import clock
from ...base.errors import Problem
from ...hosts.command import executable
from ...repo import worktree
from ...state import ledger
from ...state.store import Store
from ...system import orphans, process
from . import shop

_PATIENCE = 60.0  # seconds for any one program
_INHERITED = ("PATH", "LANG", "LC_", "PYTHON", "LD_", "DYLD_", orphans.VARIABLE)  # by the start of their names


class Reply(NamedTuple):
    """What the hook said to one event."""

    fields: dict[str, Any]

    @property
    def text(self) -> str:
        return "\n".join(dict.fromkeys(filter(None, (self._to_agent, self.fields.get("systemMessage")))))

    @property
    def codes(self) -> list[str]:
        return [line.split()[0] for line in self.text.splitlines() if line.startswith("[")]

    @property
    def audience(self) -> str:
        if self.fields.get("decision") == "block":
            return "as a block"
        if self._to_agent:
            return "to both" if "systemMessage" in self.fields else "to the agent"
        return "to the user"

    @property
    def _to_agent(self) -> str:
        return str(self.fields.get("reason") or self.fields.get("hookSpecificOutput", {}).get("additionalContext", ""))


class Ungated(NamedTuple):
    """Every check but the hanging one, run one after another."""

    seconds: float
    checks: int
    reds: int


class Stage:
    def __init__(self, scratch: Path) -> None:
        self.root, self._scratch = scratch / "shop", scratch
        self.waited = 0.0  # for the hook, its start-up included
        self._env = {name: value for name, value in process.environment().items() if name.startswith(_INHERITED)}
        self._env |= {"HOME": str(scratch), "TMPDIR": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
        self._env["PYTHONUSERBASE"] = site.getuserbase()  # `pip install --user` puts the hook under the real home
        self._calls = 0

    def build(self) -> None:
        self._write(shop.tracked())
        if shutil.which("ssh-keygen"):
            self._sign()
        self._run("git", "init", "--quiet")
        self._run("git", "add", "--all")
        self._run("git", "-c", "user.name=demo", "-c", "user.email=demo@example.invalid", "commit", "-qm", "Open")
        self._write(shop.UNTRACKED)
        self.command("trust", "--yes")

    def _sign(self) -> None:
        key = self._scratch / "key"
        self._run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
        self._run("ssh-keygen", "-q", "-Y", "sign", "-n", "ontoref", "-f", str(key), *shop.ORDERS)
        self._write({".ontoref/allowed_signers": f"{shop.ISSUER} {key.with_suffix('.pub').read_text()}"})

    def _write(self, files: Mapping[str, str]) -> None:
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    def _run(self, *argv: str, stdin: str = "", status: int = 0, env: Mapping[str, str] = {}) -> str:
        done = process.run(argv, str(self.root), {**self._env, **env}, clock.Deadline(_PATIENCE), stdin.encode())
        if clock.interrupted():
            raise clock.OutOfTime
        if done.status != status:
            cause = f"it did not end in {clock.span(_PATIENCE)}" if done.status is None else done.complaint
            program = os.path.basename(argv[0])
            raise Problem(f"the demo could not run {program}: {cause}", f"Check that {program} works here.")
        return done.out.decode(errors="replace")

    def command(self, *arguments: str, status: int = 0, env: Mapping[str, str] = {}) -> str:
        return self._run(executable(), *arguments, status=status, env=env)

    def send(self, name: str, **fields: object) -> Reply:
        event = json.dumps({"hook_event_name": name, "session_id": "demo", "cwd": str(self.root), **fields})
        began = clock.ticks()
        printed = self._run(executable(), "handle", stdin=event)
        self.waited += clock.ticks() - began
        return Reply(json.loads(printed.replace(json.dumps(f"{self.root}/")[1:-1], "")))

    def prompt(self, text: str) -> Reply:
        return self.send("UserPromptSubmit", prompt=text)

    def edit(self, path: str, text: str) -> list[Reply]:
        call = self._call("Write", file_path=str(self.root / path))
        before = self.send("PreToolUse", **call)
        self._write({path: text})
        return [before, self.send("PostToolUse", **call)]

    def announce(self, command: str) -> Reply:
        """Say that a shell command is about to run. It is not run."""
        return self.send("PreToolUse", **self._call("Bash", command=command))

    def stop(self) -> Reply:
        return self.send("Stop", last_assistant_message="Done.")

    def _call(self, tool: str, **arguments: str) -> dict[str, object]:
        self._calls += 1
        return {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"call-{self._calls}"}

    def runs(self) -> int:
        """How many checks the hook has started so far."""
        place = worktree.at(str(self.root))
        assert place
        with contextlib.closing(Store.open(place)) as store:
            return len(store.entries(ledger.Run))

    def run_everything(self, over: threading.Event) -> Ungated:
        began, statuses = clock.ticks(), []
        for check in shop.CHECKS.values():
            if over.is_set() or clock.interrupted():
                raise clock.OutOfTime
            done = subprocess.run(["/bin/sh", "-c", check], cwd=self.root, env=self._env, capture_output=True)
            statuses.append(done.returncode)
        return Ungated(clock.ticks() - began, len(statuses), sum(map(bool, statuses)))


@contextlib.contextmanager
def set_up() -> Iterator[tuple[Stage, Future[Ungated]]]:
    """The checks mostly sleep, so all of them are timed while the story is told, and nobody waits for both."""
    clock.stop_on_signals()
    over = threading.Event()
    with tempfile.TemporaryDirectory(prefix="ontoref-demo-") as scratch, ThreadPoolExecutor(1) as background:
        stage = Stage(Path(scratch).resolve())
        stage.build()
        try:
            yield stage, background.submit(stage.run_everything, over)
        finally:
            over.set()
