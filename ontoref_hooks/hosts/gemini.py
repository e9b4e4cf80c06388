"""Gemini CLI: its hooks, and its transcripts."""

import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from ..base import codec
from ..base.errors import Problem
from ..base.notices import MOST, cut
from ..repo.git import Git
from ..state.records.spend import Response, Usage
from .base import NAME, Host, Settings
from .dialect import Payload, items, names, resolved, text
from .events import Event, Reply
from .usage import Count, Name, Reader, kind_of, logs_under, stem

# A command's result is its output, then a line for each way in which it failed, and last its process group.
_FINISHED = re.compile(r"\nProcess Group PGID: \d+(\n</untrusted_context>)?\s*\Z")
_FAILED = re.compile(r"^(Exit Code|Signal|Error): ", re.MULTILINE)


class _Tokens(Struct):
    input: Count  # with the cache
    output: Count  # without the thoughts
    cached: Count = 0
    thoughts: Count = 0


class _Call(Struct):
    id: Name


class _Message(Struct):
    id: Name
    model: Name | None = None
    tokens: _Tokens | None = None  # a later copy may bring them
    calls: list[_Call] = field(name="toolCalls", default_factory=list)


def _response(line: bytes) -> Response | None:
    """Read a line of the transcript. A response is written again each time that its tool calls get further."""
    if kind_of(line) != "gemini":
        return None
    message = codec.loads(line, _Message)
    used = message.tokens or _Tokens(0, 0)
    usage = Usage(input=max(0, used.input - used.cached), output=used.output + used.thoughts, cache_read=used.cached)
    return Response(id=message.id, model=message.model or "", usage=usage, calls=[call.id for call in message.calls])


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    return {file: stem(file) for file in logs_under(f"{os.path.dirname(transcript)}/{os.path.basename(session)}")}


class Gemini(Host):
    name = "gemini"
    title = "Gemini CLI"
    events = {
        "SessionStart": "session-start",
        "BeforeAgent": "prompt",
        "BeforeTool": "before-tool",
        "AfterTool": "after-tool",
        "AfterAgent": "stop",
        "SessionEnd": "session-end",
    }
    reaches_agent = ("session-start", "prompt", "after-tool")
    halts = ("before-tool", "stop")
    can_ask = False
    usage = Reader(response=_response, subagents=_subagents)
    shells = ("run_shell_command",)
    editors = names("replace write_file")
    harmless = names(
        "activate_skill ask_user enter_plan_mode exit_plan_mode glob google_web_search grep_search invoke_agent "
        "list_background_processes list_directory read_background_output read_file read_many_files update_topic "
        "web_fetch write_todos"
    )
    other_writers = ("mcp_.*",)
    folder_key = "dir_path"
    closing_message_key = "prompt_response"

    marks = ("GEMINI_CLI",)
    next_step = "Start `gemini` in the repository's root, not in a sub-folder, and trust the folder."
    project_file = ".gemini/settings.json"
    user_file = ".gemini/settings.json"
    home = "~"
    home_variable = "GEMINI_CLI_HOME"
    allows_comments = True
    units_per_second = 1000
    label = {"name": NAME}
    switch = "hooksConfig"

    def is_from_person(self, prompt: str) -> bool:
        return bool(prompt.strip())  # an empty one can follow a block

    def edited(self, arguments: Any, cwd: str) -> list[str]:
        """Gemini corrects a path that names no file: it drops an `@`, and `replace` takes the end of a longer path."""
        path = text(arguments, "file_path")
        if path.startswith("@") and not os.path.exists(resolved(cwd, path.partition("/")[0])):
            path = path[1:].lstrip("/")
        if text(arguments, "old_string") and not os.path.isabs(path) and not os.path.exists(resolved(cwd, path)):
            return _nearest_ending(path, cwd) or [path]
        return [path]

    def read_shell(self, payload: Payload, event: Event) -> None:
        moved = text(payload.get("tool_response"), "returnDisplay").startswith("Command moved to background")
        event.in_background = moved or payload["tool_input"].get("is_background") is True

    def shows_exit_zero(self, payload: Payload) -> bool:
        """Output can imitate a line that reports a failure but cannot hide one, so any such line means no."""
        result = payload.get("tool_response")
        if not isinstance(result, dict) or result.get("error"):
            return False
        content = text(result, "llmContent")
        # The result of a command that was cancelled or timed out starts with a sentence, and ends with its output.
        ran_to_its_end = content.removeprefix("<untrusted_context>\n").startswith("Output: ")
        return ran_to_its_end and bool(_FINISHED.search(content)) and not _FAILED.search(content)

    def render(self, event_name: str, reply: Reply) -> Payload:
        answer = super().render(event_name, Reply(to_user=reply.to_user, to_agent=reply.to_agent))
        if reply.decision == "halt":  # it keeps a tool from running by itself
            return {"continue": False, "stopReason": reply.reason} | answer
        if reply.decision == "allow":
            return answer
        if reply.to_user and reply.reason not in reply.to_user:  # a message is shown in place of the reason
            answer["systemMessage"] = f"{cut(reply.reason, MOST // 2)}\n\n{cut(reply.to_user, MOST // 2)}"
        if reply.decision == "block":
            return {"decision": "block", "reason": reply.reason} | answer
        return {"decision": "deny", "reason": reply.reason} | answer

    def turned_off_in(self, files: Mapping[str, Settings]) -> str:
        """Return the settings file that turns our hook off, if one does.

        The last file that sets `enabled` decides, but a hook that any file lists as disabled stays off.
        """
        off = ""
        for file, settings in files.items():
            config = settings.get(self.switch)
            if NAME in items(config, "disabled"):
                return file
            if isinstance(config, dict) and isinstance(config.get("enabled"), bool):
                off = "" if config["enabled"] else file
        return off


def _nearest_ending(ending: str, folder: str) -> list[str]:
    """Return the shallowest file whose path has this ending, since Gemini searches the nearest folders first."""
    try:
        paths = Git(folder).paths()
    except Problem:  # it is no repository
        return []
    found = [path for path in paths if path.endswith(ending) and os.path.basename(path) == os.path.basename(ending)]
    return sorted(found, key=lambda path: path.count("/"))[:1]
