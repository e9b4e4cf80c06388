"""Codex CLI: its hooks, and its transcripts."""

import os
import re
import time
from urllib.parse import unquote

from msgspec import Struct

from ..base import clock, codec, files
from ..repo import worktree
from ..state.records.spend import Response, Usage
from .base import Host, HostSettings
from .dialect import Payload, events_except, names, resolved, text
from .events import Event
from .usage import Count, Name, TranscriptReader, first_line, last_lines, transcripts_under, type_of

_TOOL_CALL_TYPES = ("function_call", "custom_tool_call", "local_shell_call")


# The transcript. These classes hold only the fields that are read.


class _CodexUsage(Struct):
    input_tokens: Count  # with the cache's reads and writes
    output_tokens: Count  # with the reasoning
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0


class _ResponseItem(Struct):
    type: str = ""
    call_id: Name | None = None


class _ResponseItemLine(Struct):
    payload: _ResponseItem


class _UsageRecord(Struct):
    usage: _CodexUsage
    model: Name | None = None
    response_id: Name | None = None


class _UsageRecordLine(Struct):
    payload: _UsageRecord


class _Thread(Struct):
    id: Name = ""
    session_id: Name = ""
    agent_nickname: Name | None = None


class _FirstLine(Struct):
    payload: _Thread


class _Execution(Struct):
    """How a shell command ended."""

    type: str
    id: str
    cwd: str  # a file: URL
    status: str
    exit_code: int


class _Completion(Struct):
    type: str
    item: _Execution


class _CompletionLine(Struct):
    payload: _Completion


def _response(line: bytes) -> Response | None:
    """Read a line of the transcript. Each response has one line for its usage, after a line for each tool call."""
    kind = type_of(line)
    if kind == "response_item":
        item = codec.loads(line, _ResponseItemLine).payload
        if item.type in _TOOL_CALL_TYPES and item.call_id:
            return Response(id=item.call_id, calls=[item.call_id])
    if kind != "token_usage_record":
        return None
    record = codec.loads(line, _UsageRecordLine).payload
    tokens = record.usage
    usage = Usage(
        input=max(0, tokens.input_tokens - tokens.cached_input_tokens - tokens.cache_write_input_tokens),
        output=tokens.output_tokens,
        cache_read=tokens.cached_input_tokens,
        cache_write=tokens.cache_write_input_tokens,
    )
    return Response(id=record.response_id or "", model=record.model or "", usage=usage)


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    """Return the transcripts of the session's subagents.

    A subagent's file lies among those of all sessions, in the folder of the day on which it started.
    """
    own_folder = os.path.dirname(transcript)
    folders = {own_folder}
    for moment in (clock.now(), clock.now() - clock.DAY):
        day = time.strftime("%Y/%m/%d", time.localtime(moment))
        folders.add(os.path.normpath(f"{own_folder}/../../../{day}"))  # the folders are YEAR/MONTH/DAY

    oldest_change = (since - 2) * files.SECOND_NS  # some file systems round times down
    subagents = {}
    for folder in folders:
        for file in transcripts_under(folder):
            if file == transcript or files.changed_at(file) < oldest_change:
                continue
            thread = _thread(file)
            if thread.session_id == session and thread.id != session:
                subagents[file] = thread.id
    return subagents


def _thread(file: str) -> _Thread:
    try:
        return codec.loads(first_line(file), _FirstLine).payload
    except ValueError:
        return _Thread()


def _title(file: str) -> str:
    return _thread(file).agent_nickname or ""


def _execution(transcript: str, call: str) -> _Execution | None:
    """Return the transcript's record of how a recent shell command ended, if it has one."""
    for line in reversed(last_lines(transcript)):
        try:
            completion = codec.loads(line, _CompletionLine).payload
        except (ValueError, RecursionError):  # the line is about something else, or is half written
            continue
        item = completion.item
        if completion.type == "item_completed" and item.type == "CommandExecution" and item.id == call:
            return item
    return None


# The hooks


class Codex(Host):
    name = "codex"
    title = "Codex"
    events = events_except("PostToolUseFailure")
    can_halt_at = ("stop",)  # Before a tool, Codex treats "halt" and "ask" as a failed hook, and runs the tool.
    can_ask = False
    usage = TranscriptReader(response=_response, subagents=_subagents, title=_title)
    shells = ("Bash",)
    editors = ("apply_patch",)
    harmless = names(
        "list_agent_models list_agents request_user_input resume_agent send_input spawn_agent tool_search update_plan "
        "view_image wait_agent"
    )
    stoppers = names("close_agent interrupt_agent")
    other_writers = ("mcp__.*",)
    path_keys = ()
    patch_key = "command"
    prompt_id_key = "turn_id"

    shell_variables = ("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI")
    session_variable = "CODEX_THREAD_ID"
    next_step = "Start `codex` here, and trust the project and its hooks: until then it skips them in silence."
    project_file = ".codex/hooks.json"
    user_file = "hooks.json"
    home = "~/.codex"
    home_variable = "CODEX_HOME"

    def normalised(self, payload: Payload) -> Payload:
        """Strip the namespace that Codex puts before the names of its tools for subagents."""
        return payload | {"tool_name": re.sub(r"^multi_agent_v\d+", "", text(payload, "tool_name"))}

    def read_shell(self, payload: Payload, event: Event) -> None:
        # Some versions leave the command's folder out of `cwd`, and what is typed into an open shell is no event.
        event.folder_unsure = event.may_stay_open = True

    def exited_zero(self, event: Event) -> bool:
        """Tell whether the command exited 0.

        The event has no exit code. The transcript has it by then, along with the folder that the command ran in.
        """
        if event.kind != "after-tool" or event.tool != "shell":
            return False
        execution = _execution(event.transcript, event.call)
        if execution is None or execution.status != "completed" or execution.exit_code != 0:
            return False
        folder = unquote(execution.cwd.removeprefix("file://"))
        return resolved("/", folder) == event.cwd

    def settings_file(self, scope: str, root: str) -> str:
        """Return the file that holds the hooks.

        In a linked worktree, Codex reads the main one's file, provided that `folder` exists in both.
        """
        if root and (place := worktree.at(root)):
            root = place.main
        return super().settings_file(scope, root)

    def refused_keys(self, settings: HostSettings) -> list[str]:
        return [key for key in settings if key not in ("description", "hooks")]
