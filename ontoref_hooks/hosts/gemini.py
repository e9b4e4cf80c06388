"""Gemini CLI: its hooks, and its transcripts."""

import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field

from ..base import codec
from ..base.errors import Problem
from ..base.notices import MAX_TEXT, cut
from ..repo.git import Git
from ..state.records.spend import Response, Usage
from .base import NAME, Host, HostSettings
from .dialect import Payload, items, names, resolved, text
from .events import Event, Reply
from .usage import Count, Name, TranscriptReader, stem, transcripts_under, type_of

# A command's result is its output, then a line for each way in which it failed, and last its process group.
_FINISHED = re.compile(r"\nProcess Group PGID: \d+(\n</untrusted_context>)?\s*\Z")
_FAILED = re.compile(r"^(Exit Code|Signal|Error): ", re.MULTILINE)


class _GeminiTokens(Struct):
    input: Count  # with the cache
    output: Count  # without the thoughts
    cached: Count = 0
    thoughts: Count = 0


class _GeminiToolCall(Struct):
    id: Name


class _GeminiMessage(Struct):
    id: Name
    model: Name | None = None
    tokens: _GeminiTokens | None = None  # a later copy may bring them
    calls: list[_GeminiToolCall] = field(name="toolCalls", default_factory=list)


def _response(line: bytes) -> Response | None:
    """Read a line of the transcript. A response is written again each time that its tool calls get further."""
    if type_of(line) != "gemini":
        return None
    message = codec.loads(line, _GeminiMessage)
    used = message.tokens or _GeminiTokens(0, 0)
    usage = Usage(input=max(0, used.input - used.cached), output=used.output + used.thoughts, cache_read=used.cached)
    return Response(id=message.id, model=message.model or "", usage=usage, calls=[call.id for call in message.calls])


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    folder = f"{os.path.dirname(transcript)}/{os.path.basename(session)}"
    return {file: stem(file) for file in transcripts_under(folder)}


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
    can_halt_at = ("before-tool", "stop")
    can_ask = False
    usage = TranscriptReader(response=_response, subagents=_subagents)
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

    shell_variables = ("GEMINI_CLI",)
    next_step = "Start `gemini` in the repository's root, not in a sub-folder, and trust the folder."
    project_file = ".gemini/settings.json"
    user_file = ".gemini/settings.json"
    home = "~"
    home_variable = "GEMINI_CLI_HOME"
    allows_comments = True
    timeout_units_per_second = 1000
    label = {"name": NAME}
    off_switch = "hooksConfig"

    def is_from_person(self, prompt: str) -> bool:
        return bool(prompt.strip())  # an empty one can follow a block

    def edited_paths(self, arguments: Any, cwd: str) -> list[str]:
        """Return the path as Gemini will correct it, if it names no file.

        Gemini drops a leading `@`, and its `replace` tool accepts the end of a longer path.
        """
        path = text(arguments, "file_path")
        if path.startswith("@") and not os.path.exists(resolved(cwd, path.partition("/")[0])):
            path = path[1:].lstrip("/")
        is_replace = bool(text(arguments, "old_string"))
        if is_replace and not os.path.isabs(path) and not os.path.exists(resolved(cwd, path)):
            return _nearest_ending(path, cwd) or [path]
        return [path]

    def read_shell(self, payload: Payload, event: Event) -> None:
        moved = text(payload.get("tool_response"), "returnDisplay").startswith("Command moved to background")
        event.in_background = moved or payload["tool_input"].get("is_background") is True

    def shows_exit_zero(self, payload: Payload) -> bool:
        """Return whether the result has no line that reports a failure. Output can imitate one, but not hide one."""
        result = payload.get("tool_response")
        if not isinstance(result, dict) or result.get("error"):
            return False
        content = text(result, "llmContent")
        # The result of a command that was cancelled or timed out starts with a sentence, and ends with its output.
        ran_to_its_end = content.removeprefix("<untrusted_context>\n").startswith("Output: ")
        return ran_to_its_end and bool(_FINISHED.search(content)) and not _FAILED.search(content)

    def render(self, event_name: str, reply: Reply) -> Payload:
        answer = super().render(event_name, Reply(to_user=reply.to_user, to_agent=reply.to_agent))
        if reply.decision == "halt":  # Here that alone keeps the tool from running.
            return {"continue": False, "stopReason": reply.reason} | answer
        if reply.decision == "allow":
            return answer
        if reply.to_user and reply.reason not in reply.to_user:  # Gemini would show only the message.
            answer["systemMessage"] = f"{cut(reply.reason, MAX_TEXT // 2)}\n\n{cut(reply.to_user, MAX_TEXT // 2)}"
        if reply.decision == "block":
            return {"decision": "block", "reason": reply.reason} | answer
        return {"decision": "deny", "reason": reply.reason} | answer

    def turned_off_in(self, files: Mapping[str, HostSettings]) -> str:
        """Return the settings file that turns our hook off, if one does.

        The last file that sets `enabled` decides, but a hook that any file lists as disabled stays off.
        """
        off = ""
        for file, settings in files.items():
            config = settings.get(self.off_switch)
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
