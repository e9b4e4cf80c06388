"""Claude Code: its hooks, its transcripts, its status line, and the calls that our plugin's server gets from it."""

import operator
import os
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from ..base import codec
from ..state.records.spend import Response, Usage
from .base import NAME, Host, HostSettings
from .dialect import EVENTS, Payload, items, names, text
from .events import Event
from .usage import Count, Name, TranscriptReader, first_line, stem, transcripts_under, type_of

_AGENT_TASKS = {"subagent", "workflow", "teammate"}  # background tasks that make tool calls of their own
# Keys of a command's result that mean it may not have exited 0, although the client counts it as a success.
_SIGNS_OF_FAILURE = ("interrupted", "returnCodeInterpretation", "hiddenRunFailure")


# The transcript. These classes hold only the fields that are read.


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: Count | None = None


class _ClaudeTokens(Struct, omit_defaults=True):
    input_tokens: Count  # without the cache
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None


class _Iteration(_ClaudeTokens):
    """One of several passes of a model that the server made for a single response."""

    model: Name | None = None


class _ClaudeUsage(_ClaudeTokens):
    iterations: list[_Iteration] | None = None


class _ContentBlock(Struct):
    type: str = ""
    id: Name = ""


class _ClaudeMessage(Struct):
    id: Name
    usage: _ClaudeUsage
    model: Name = ""
    content: list[_ContentBlock] | str = []


class _AssistantLine(Struct):
    message: _ClaudeMessage


class _SubagentMeta(Struct):
    kind: Name = field(name="agentType")


def _response(line: bytes) -> Response | None:
    """Read a line of the transcript. There is one for each block of a response, with the usage known by then."""
    if type_of(line) != "assistant":
        return None
    message = codec.loads(line, _AssistantLine).message
    usage = _usage(message.usage)
    # The totals leave out some of the model's own passes, such as a compaction, so the sum of the passes may be larger.
    if own_passes := _iterations_by_model(message).get(message.model):
        usage = usage.combined(own_passes, max)
    calls = [block.id for block in message.content if isinstance(block, _ContentBlock) and block.type == "tool_use"]
    return Response(id=message.id, model=message.model, usage=usage, calls=calls)


def _consultations(line: bytes) -> list[Response]:
    """Return what other models used for a response. An advisor's tokens are only in `iterations`, at its own price."""
    message = codec.loads(line, _AssistantLine).message
    return [
        Response(id=f"{message.id} {model}", model=model, usage=usage)
        for model, usage in _iterations_by_model(message).items()
        if model != message.model
    ]


def _iterations_by_model(message: _ClaudeMessage) -> dict[str, Usage]:
    sums: dict[str, Usage] = {}
    for iteration in message.usage.iterations or []:
        model = iteration.model or message.model
        sums[model] = sums.get(model, Usage()).combined(_usage(iteration), operator.add)
    return sums


def _usage(tokens: _ClaudeTokens) -> Usage:
    cached_for_an_hour = 0
    if tokens.cache_creation:
        cached_for_an_hour = tokens.cache_creation.ephemeral_1h_input_tokens or 0
    return Usage(
        input=tokens.input_tokens,
        output=tokens.output_tokens,
        cache_read=tokens.cache_read_input_tokens or 0,
        cache_write=max(0, (tokens.cache_creation_input_tokens or 0) - cached_for_an_hour),
        cache_write_1h=cached_for_an_hour,
    )


def stand_in_line(response: Response) -> bytes:
    """Return a transcript line with the response's plain input and output, for `demo`, which plays the host."""
    message = _ClaudeMessage(response.id, _ClaudeUsage(response.usage.input, response.usage.output), response.model)
    return f"{codec.dumps({'type': 'assistant', 'message': message})}\n".encode()


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    files = transcripts_under(
        f"{transcript.removesuffix('.jsonl')}/subagents", depth=2
    )  # those of a workflow lie deeper
    return {file: stem(file).removeprefix("agent-") for file in files if stem(file).startswith("agent-")}


def _title(file: str) -> str:
    try:
        return codec.loads(first_line(f"{file.removesuffix('.jsonl')}.meta.json"), _SubagentMeta).kind
    except ValueError:
        return ""


# The hooks


class Claude(Host):
    name = "claude"
    title = "Claude Code"
    events = EVENTS
    can_halt_at = ("before-tool", "stop")
    usage = TranscriptReader(response=_response, consultations=_consultations, subagents=_subagents, title=_title)
    shells = names("Bash PowerShell Monitor")
    editors = names("Write Edit MultiEdit NotebookEdit")
    harmless = names(
        "Agent AskUserQuestion BashOutput CronCreate CronList EnterPlanMode ExitPlanMode Glob Grep LS LSP ListAgents "
        "ListMcpResourcesTool Read ReadMcpResourceTool ScheduleWakeup SendMessage Skill Task TaskCreate TaskGet "
        "TaskList TaskOutput TaskUpdate TodoWrite ToolSearch WebFetch WebSearch Workflow"
    )
    stoppers = names("TaskStop KillShell KillBash CronDelete")
    other_writers = ("mcp__.*",)
    path_keys = ("file_path", "notebook_path")

    shell_variables = ("CLAUDECODE", "AI_AGENT")
    session_variable = "CLAUDE_CODE_SESSION_ID"
    next_step = "Start Claude Code here, and trust the folder if it asks."
    project_file = ".claude/settings.json"
    local_file = ".claude/settings.local.json"
    user_file = "settings.json"
    home = "~/.claude"
    home_variable = "CLAUDE_CONFIG_DIR"
    worktrees_share_local = True
    label = {"statusMessage": NAME}  # without it, a block quotes our whole command line to the agent
    off_switch = "disableAllHooks"

    def read_shell(self, payload: Payload, event: Event) -> None:
        asked = event.tool_name == "Monitor" or payload["tool_input"].get("run_in_background") is True
        # A command that outlasts its timeout is moved to the background too.
        event.in_background = asked or bool(text(payload.get("tool_response"), "backgroundTaskId"))

    def shows_exit_zero(self, payload: Payload) -> bool:
        """Tell whether the payload shows that the command exited 0.

        A command that fails fires another event, except in the cases that its result names.
        """
        result = payload.get("tool_response", {})
        return isinstance(result, dict) and not any(result.get(key) for key in _SIGNS_OF_FAILURE)

    def read_tasks(self, payload: Payload, event: Event) -> None:
        tasks = items(payload, "background_tasks")
        running = {text(task, "type") for task in tasks if text(task, "status") == "running"}
        event.subagents_running = bool(running & _AGENT_TASKS)
        event.commands_running = bool(running - _AGENT_TASKS)

    def plugins(self, settings: HostSettings) -> dict[str, bool]:
        enabled = settings.get("enabledPlugins")
        if not isinstance(enabled, dict):
            return {}
        return {name: bool(on) for name, on in enabled.items() if name.startswith(f"{NAME}@")}

    def plugin_program(self, name: str) -> str:
        try:
            with open(f"{self.home_folder()}/plugins/installed_plugins.json", "rb") as file:
                copies = [copy["installPath"] for copy in codec.parse(file.read())["plugins"][name]]
        except (OSError, ValueError, LookupError, TypeError):  # the file is the client's own, and its shape may change
            return ""
        for copy in copies:
            program = f"{copy}/hooks/handle"
            if os.path.isfile(program):
                return program
        return ""


# The status line and the plugin


class _StatusLine(Struct):
    session_id: str
    cwd: str
    transcript_path: str = ""
    prompt_id: str | None = None


def status_line_event(data: bytes) -> Event:
    """Return the input of the status line's command as an event. Raise ValueError if it is not understood."""
    given = codec.loads(data, _StatusLine)
    return Event(
        kind="after-tool",
        host="claude",
        session=given.session_id,
        cwd=os.path.realpath(given.cwd),
        transcript=given.transcript_path,
        prompt_id=given.prompt_id or "",
    )


def plugin_payload(arguments: dict[str, Any]) -> Payload:
    """Return the arguments of an `mcp_tool` handler as the payload that a command would have been given.

    In such a call every value is a string: an object arrives as JSON, and a missing field as "".
    """
    payload = {name: value for name, value in arguments.items() if value != ""}
    for name in ("tool_input", "tool_response"):
        with suppress(KeyError, TypeError, ValueError, RecursionError):
            payload[name] = codec.parse(payload[name])
    return payload


def plugin_prompt(arguments: dict[str, Any]) -> tuple[str, str] | None:
    """Return the session and the prompt's id, if these arguments of an `mcp_tool` handler are those of a prompt."""
    if arguments.get("hook_event_name") != "UserPromptSubmit":
        return None
    return str(arguments.get("session_id", "")), str(arguments.get("prompt_id", ""))
