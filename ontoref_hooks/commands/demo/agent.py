"""A temporary repository, and a scripted agent that sends the real hook what a host would."""

import contextlib
import fcntl
import itertools
import os
import shutil
import site
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ... import hosts
from ...base import clock, codec
from ...base.errors import Problem
from ...hosts import claude, stand_in
from ...hosts.events import Event, EventKind, Reply
from ...hosts.settings import executable
from ...repo import worktree
from ...state import ledger
from ...state.records.spend import Response, Usage
from ...state.store import Store
from ...system import orphans, process

_TIMEOUT = 300.0  # seconds for any one program
_INHERITED = ("PATH", "LANG", "LC_", "PYTHON", "LD_", "DYLD_", orphans.VARIABLE)  # by the start of their names
_HOST = hosts.named(hosts.DEFAULT)
_USUAL_USAGE = Usage(input=900, output=100)  # what a response uses


class FullRun(Struct):
    """The result of running every command, one after another, as a plain hook would."""

    seconds: float
    failures: int


class ScriptedAgent:
    """A stand-in for an agent and its host, at work in one temporary repository."""

    def __init__(self, scratch: Path, name: str, env: Mapping[str, str]) -> None:
        self.root = scratch / name
        self.waited = 0.0  # seconds spent waiting for the hook, its start-up included
        self._scratch = scratch
        self._env = env
        self._transcript = scratch / f"{name}.jsonl"
        self._serial = itertools.count()

    def write(self, files: Mapping[str, str]) -> None:
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    def sign(self, issuer: str, paths: Sequence[str]) -> None:
        if shutil.which("ssh-keygen"):
            key = self._scratch / "key"
            self._run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key))
            self._run("ssh-keygen", "-q", "-Y", "sign", "-n", "ontoref", "-f", str(key), *paths)
            self.write({".ontoref/allowed_signers": f"{issuer} {key.with_suffix('.pub').read_text()}"})

    def commit_and_trust(self) -> None:
        self._run("git", "init", "--quiet")
        self._run("git", "add", "--all")
        self._run("git", "-c", "user.name=demo", "-c", "user.email=demo@example.invalid", "commit", "-qm", "Open")
        self.command("trust", "--yes")

    def _run(self, *argv: str, stdin: str = "", status: int = 0, env: Mapping[str, str] = {}) -> str:
        """Run a program in the repository, and return its output. Raise Problem unless it exits with `status`."""
        try:
            done = _run_as_a_host(argv, self.root, {**self._env, **env}, stdin.encode(), clock.Deadline(_TIMEOUT))
        except OSError as error:
            raise _cannot_run(argv[0], str(error.strerror)) from None
        if clock.interrupted():
            raise clock.OutOfTime
        if done.status is None:
            raise _cannot_run(argv[0], f"it did not end in {clock.span(_TIMEOUT)}")
        if done.status != status:
            raise _cannot_run(argv[0], done.complaint)
        return done.out.decode(errors="replace")

    def command(self, *arguments: str, status: int = 0, env: Mapping[str, str] = {}) -> str:
        return self._run(executable(), *arguments, status=status, env=env)

    def _send(self, kind: EventKind, **fields: Any) -> Reply:
        event = Event(kind=kind, host=_HOST.name, session=self.root.name, cwd=str(self.root), **fields)
        payload = stand_in.payload(_HOST, replace(event, transcript=str(self._transcript)))
        began = clock.ticks()
        printed = self._run(executable(), "handle", stdin=codec.dumps(payload))
        self.waited += clock.ticks() - began
        root_in_json = codec.dumps(f"{self.root}/")[1:-1]  # paths are shown without the temporary folder
        return stand_in.reply(codec.parse(printed.replace(root_in_json, "")))

    def _respond(self, used: Usage = _USUAL_USAGE) -> str:
        """Put a response of the model in the transcript, and return an id for its tool call."""
        id = str(next(self._serial))
        with self._transcript.open("ab") as file:
            file.write(claude.stand_in_line(Response(id=id, model="demo", usage=used)))
        return id

    def prompt(self, text: str) -> Reply:
        return self._send("prompt", text=text)

    def edit(self, path: str, text: str) -> list[Reply]:
        call = {"call": self._respond(), "paths": [str(self.root / path)]}
        before = self._send("before-tool", **call)
        self.write({path: text})
        return [before, self._send("after-tool", **call)]

    def announce(self, command: str, used: Usage = _USUAL_USAGE) -> Reply:
        """Say that a shell command is about to run. It is not run."""
        return self._send("before-tool", call=self._respond(used), command=command)

    def stop(self) -> Reply:
        self._respond()
        return self._send("stop", text="Done.")

    def runs(self) -> int:
        """Return how many checks the hook has started so far."""
        place = worktree.at(str(self.root))
        assert place
        with contextlib.closing(Store.open(place)) as store:
            return len(store.entries(ledger.RunEntry))

    def run_everything(self, commands: Sequence[str], ended: threading.Event) -> FullRun:
        """Run the commands one after another, and time them. Give up once the demo has `ended`."""
        began = clock.ticks()
        failures = 0
        for command in commands:
            quiet = subprocess.DEVNULL
            with subprocess.Popen(command, shell=True, cwd=self.root, env=self._env, stdout=quiet, stderr=quiet) as run:
                while run.poll() is None:
                    if ended.wait(0.005) or clock.interrupted():
                        run.kill()
                        raise clock.OutOfTime
            failures += bool(run.returncode)
        return FullRun(clock.ticks() - began, failures)


def _cannot_run(path: str, cause: str) -> Problem:
    program = os.path.basename(path)
    return Problem(f"the demo could not run {program}: {cause}", f"Check that {program} works here.")


def _run_as_a_host(
    argv: Sequence[str], cwd: Path, env: Mapping[str, str], stdin: bytes | None, deadline: clock.Deadline
) -> process.ProcessOutcome:
    """Run a program as a host runs its hook.

    `process.run` will not do. A hook that it starts uses no resident, and is killed before it has ended its checks.
    """
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True) as run:
        while deadline.left():
            try:
                out, err = run.communicate(stdin, timeout=0.1)
                return process.ProcessOutcome(status=run.returncode, out=out, err=err)
            except subprocess.TimeoutExpired:
                stdin = None  # it has been sent
        run.terminate()
        return process.ProcessOutcome(status=None, out=b"", err=run.communicate()[1])


@contextlib.contextmanager
def scripted_agents(*names: str) -> Iterator[list[ScriptedAgent]]:
    """Yield an agent for each named repository. Their home folder and their resident are removed afterwards."""
    clock.stop_on_signals()
    with tempfile.TemporaryDirectory(prefix="ontoref-demo-") as folder:
        scratch = Path(folder).resolve()
        env = {name: value for name, value in process.environment().items() if name.startswith(_INHERITED)}
        env |= {"HOME": str(scratch), "TMPDIR": str(scratch), "GIT_CONFIG_NOSYSTEM": "1"}
        env["PYTHONUSERBASE"] = site.getuserbase()  # `pip install --user` puts the hook under the real home
        try:
            yield [ScriptedAgent(scratch, name, env) for name in names]
        finally:
            for lock in scratch.glob("ontoref-hooks-*/*.lock"):
                _end_resident(lock)


def _end_resident(lock: Path) -> None:
    """End a resident by removing its socket. It may still be starting, so try until its lock is free."""
    give_up = clock.ticks() + _TIMEOUT
    with lock.open("rb") as file:
        while clock.ticks() < give_up:
            lock.with_suffix("").unlink(missing_ok=True)
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            time.sleep(0.02)
