"""Codex CLI: its hooks, and its transcripts."""

import os
import re
import time
from urllib.parse import unquote

from msgspec import Struct

from ..base import clock, codec, files
from ..repo import worktree
from ..state.records.spend import Response, Usage
from .base import Host, Settings
from .dialect import Payload, events_but, names, resolved, text
from .events import Event
from .usage import Count, Name, Reader, first_line, kind_of, last_lines, logs_under

_CALLS = ("function_call", "custom_tool_call", "local_shell_call")


class _Usage(Struct):
    input_tokens: Count  # with the cache's reads and writes
    output_tokens: Count  # with the reasoning
    cached_input_tokens: Count = 0
    cache_write_input_tokens: Count = 0


class _Call(Struct):
    type: str = ""
    call_id: Name | None = None


class _Item(Struct):
    payload: _Call


class _Spent(Struct):
    usage: _Usage
    model: Name | None = None
    response_id: Name | None = None


class _Record(Struct):
    payload: _Spent


class _Thread(Struct):
    id: Name = ""
    session_id: Name = ""
    agent_nickname: Name | None = None


class _Opening(Struct):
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
    kind = kind_of(line)
    if kind == "response_item":
        item = codec.loads(line, _Item).payload
        if item.type in _CALLS and item.call_id:
            return Response(id=item.call_id, calls=[item.call_id])
    if kind != "token_usage_record":
        return None
    spent = codec.loads(line, _Record).payload
    read, written = spent.usage.cached_input_tokens, spent.usage.cache_write_input_tokens
    fresh = max(0, spent.usage.input_tokens - read - written)
    usage = Usage(input=fresh, output=spent.usage.output_tokens, cache_read=read, cache_write=written)
    return Response(id=spent.response_id or "", model=spent.model or "", usage=usage)


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    """Return the transcripts of the session's subagents.

    A subagent's file lies among those of all sessions, in the folder of the day on which it started.
    """
    own_folder = os.path.dirname(transcript)
    folders = {own_folder}
    for moment in (clock.now(), clock.now() - clock.DAY):
        day = time.strftime("%Y/%m/%d", time.localtime(moment))
        folders.add(os.path.normpath(f"{own_folder}/../../../{day}"))

    oldest_change = (since - 2) * files.SECOND_NS  # some file systems round times down
    subagents = {}
    for folder in folders:
        for file in logs_under(folder):
            if file == transcript or files.changed_at(file) < oldest_change:
                continue
            thread = _thread(file)
            if thread.session_id == session and thread.id != session:
                subagents[file] = thread.id
    return subagents


def _thread(file: str) -> _Thread:
    try:
        return codec.loads(first_line(file), _Opening).payload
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


class Codex(Host):
    name = "codex"
    title = "Codex"
    events = events_but("PostToolUseFailure")
    halts = ("stop",)  # before a tool, Codex takes a halt or an ask for a failed hook, and runs the tool
    can_ask = False
    usage = Reader(response=_response, subagents=_subagents, title=_title)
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

    marks = ("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI")
    session_variable = "CODEX_THREAD_ID"
    next_step = "Start `codex` here, and trust the project and its hooks: until then it skips them in silence."
    project_file = ".codex/hooks.json"
    user_file = "hooks.json"
    home = "~/.codex"
    home_variable = "CODEX_HOME"

    def usual(self, payload: Payload) -> Payload:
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

    def refused_keys(self, settings: Settings) -> list[str]:
        return [key for key in settings if key not in ("description", "hooks")]
