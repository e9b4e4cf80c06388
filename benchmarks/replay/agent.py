"""A scripted session, which sends Claude Code's events to the installed hook and times the replies."""

import json
import subprocess
import time
import uuid
from collections.abc import Mapping
from pathlib import Path

import msgspec


class Reply(msgspec.Struct):
    decision: str = ""
    reason: str = ""
    told: str = msgspec.field(default="", name="systemMessage")

    @property
    def blocked(self) -> bool:
        return self.decision == "block"


class Agent(msgspec.Struct):
    hook: Path
    root: Path
    env: Mapping[str, str]
    waited: float = 0.0  # for all replies so far

    def command(self, *args: str) -> subprocess.CompletedProcess[str]:
        """What a person types."""
        argv = [str(self.hook), *args]
        return subprocess.run(argv, cwd=self.root, env=self.env, input="", capture_output=True, text=True)

    def send(self, event: str, **fields: object) -> Reply:
        common = {"session_id": "replay", "cwd": str(self.root), "transcript_path": "/nonexistent.jsonl"}
        given = json.dumps({**common, "hook_event_name": event, **fields}).encode()
        env = {**self.env, "CLAUDE_PROJECT_DIR": str(self.root), "CLAUDECODE": "1"}
        began = time.monotonic()
        printed = subprocess.check_output([self.hook, "handle"], cwd=self.root, env=env, input=given)
        self.waited += time.monotonic() - began
        return msgspec.json.decode(printed, type=Reply)

    def prompt(self) -> Reply:
        return self.send("UserPromptSubmit", prompt="go on")

    def announce(self, path: str, text: str) -> Mapping[str, object]:
        tool_input = {"file_path": str(self.root / path), "content": text}
        call = {"tool_name": "Write", "tool_input": tool_input, "tool_use_id": uuid.uuid4().hex}
        self.send("PreToolUse", **call)
        return call

    def edit(self, path: str, text: str) -> float:
        """Gives what had been waited when the file could be written."""
        call, waited = self.announce(path, text), self.waited
        (self.root / path).write_text(text, encoding="utf-8")
        self.send("PostToolUse", **call)
        return waited

    def stop(self) -> Reply:
        return self.send("Stop", stop_hook_active=False, last_assistant_message="Done.", background_tasks=[])
