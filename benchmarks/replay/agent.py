"""A scripted session, which sends Claude Code's events to the installed hook and times the replies."""

import json
import sqlite3
import subprocess
import time
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import msgspec

_SESSION = "replay"


class Reply(msgspec.Struct):
    decision: str = ""
    reason: str = ""
    told: str = msgspec.field(default="", name="systemMessage")

    @property
    def blocked(self) -> bool:
        return self.decision == "block"


class Run(msgspec.Struct):
    """A run of a check, as the hook's own ledger has it."""

    role: str
    seconds: float
    entered: float  # by the wall clock, when the check that it was part of had its answer


class Agent(msgspec.Struct):
    hook: Path
    root: Path
    env: Mapping[str, str]
    waited: float = 0.0  # for all replies so far

    def command(self, *args: str, **env: str) -> subprocess.CompletedProcess[str]:
        """Run the hook's command as a person would."""
        argv = [str(self.hook), *args]
        return subprocess.run(argv, cwd=self.root, env={**self.env, **env}, input="", capture_output=True, text=True)

    def send(self, event: str, **fields: object) -> Reply:
        common = {"session_id": _SESSION, "cwd": str(self.root), "transcript_path": "/nonexistent.jsonl"}
        given = json.dumps({**common, "hook_event_name": event, **fields}).encode()
        env = {**self.env, "CLAUDE_PROJECT_DIR": str(self.root), "CLAUDECODE": "1"}
        began = time.monotonic()
        printed = subprocess.check_output([self.hook, "handle"], cwd=self.root, env=env, input=given)
        self.waited += time.monotonic() - began
        return msgspec.json.decode(printed, type=Reply)

    def prompt(self) -> Reply:
        return self.send("UserPromptSubmit", prompt="go on")

    def announce(self, tool: str, **arguments: str) -> Mapping[str, object]:
        call = {"tool_name": tool, "tool_input": arguments, "tool_use_id": uuid.uuid4().hex}
        self.send("PreToolUse", **call)
        return call

    def edit(self, path: str, text: str) -> float:
        """Write the file, and return what had been waited by then."""
        file = self.root / path
        # Python tells bytecode from its source by size and whole seconds, and no agent edits a file twice so quickly.
        time.sleep(max(0, int(file.stat().st_mtime) + 1.02 - time.time()))
        call = self.announce("Write", file_path=str(file), content=text)
        waited = self.waited
        file.write_text(text, encoding="utf-8")
        self.send("PostToolUse", **call)
        return waited

    def check(self) -> subprocess.CompletedProcess[str]:
        """Call `ontoref-hook check` from the agent's shell. All of its time counts as waited."""
        call = self.announce("Bash", command="ontoref-hook check")
        began = time.monotonic()
        done = self.command("check", CLAUDECODE="1", CLAUDE_CODE_SESSION_ID=_SESSION)
        self.waited += time.monotonic() - began
        if done.returncode:
            self.send("PostToolUseFailure", **call, error=f"Exit code {done.returncode}\n{done.stdout}")
        else:
            self.send("PostToolUse", **call, tool_response={"stdout": done.stdout, "stderr": done.stderr})
        return done

    def stop(self, *, after_block: bool = False) -> Reply:
        return self.send("Stop", stop_hook_active=after_block, last_assistant_message="Done.", background_tasks=[])

    def runs_since(self, moment: float) -> list[Run]:
        """Return the runs that a Stop has made since this moment. Those of the background are left out."""
        query = "SELECT at, doc FROM ledger WHERE kind = 'run' AND at >= ?"
        with closing(sqlite3.connect(self.root / ".git/ontoref-hooks/state.db", timeout=30)) as state:
            entries = [(at, json.loads(doc)) for at, doc in state.execute(query, [moment])]
        return [Run(doc["role"], doc["s"], at) for at, doc in entries if doc["role"] in ("stop", "proof")]
