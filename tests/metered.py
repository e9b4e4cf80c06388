"""A scripted agent that also writes a transcript, as Claude Code does."""

import json
import uuid

from harness import Session

PRICES = {'"model-*"': {"input": 4, "output": 20, "cache_read": 0.4, "cache_write": 5}}


def response(input=0, output=0, *, read=0, written=0, model="model-1", calls=0, id=None):
    """Its lines: one for its text, and one for each tool call."""
    usage = {"input_tokens": input, "output_tokens": output}
    usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
    message = {"id": id or f"msg_{uuid.uuid4().hex}", "model": model, "usage": usage}
    blocks = [{"type": "text", "text": "A private thought."}]
    blocks += ({"type": "tool_use", "id": uuid.uuid4().hex, "name": "Read"} for _ in range(calls))
    return "".join(json.dumps({"type": "assistant", "message": message | {"content": [b]}}) + "\n" for b in blocks)


def said(prompt_id, text="Carry on."):
    return json.dumps({"type": "user", "promptId": prompt_id, "message": {"content": text}}) + "\n"


def append(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as opened:
        opened.write(text)


class Metered(Session):
    def __init__(self, project, id="one"):
        super().__init__(project, id)
        self.transcript, self.prompt_id = project.scratch / f"transcripts/{id}.jsonl", None

    def event(self, name, **fields):
        return super().event(name, **{"transcript_path": str(self.transcript), "prompt_id": self.prompt_id} | fields)

    def prompt(self, text="Carry on.", *, seen=True):
        self.prompt_id = uuid.uuid4().hex
        answer = super().prompt(text) if seen else None
        append(self.transcript, said(self.prompt_id, text))
        return answer

    def file(self, subagent=None):
        return self.transcript.with_suffix("") / f"subagents/agent-{subagent}.jsonl" if subagent else self.transcript

    def respond(self, *counts, subagent=None, **more):
        append(self.file(subagent), response(*counts, **more))

    def read(self, tool="Read", **fields):
        return self.send("PreToolUse", tool_name=tool, tool_input={}, tool_use_id=uuid.uuid4().hex, **fields)

    def spend(self):
        (found,) = (each for each in self.project.json("status")["spend"] if each["session"] == self.id)
        return found
