"""Claude Code writes a line for each block of a response, with the usage that was known by then."""

import os

from msgspec import Struct, field

from ...base import codec
from ...state.records.spend import Response, Usage
from ..events import Event
from .model import Count, Name, Reader, first_line, kind_of, logs_under, stem


class _CacheWrites(Struct):
    ephemeral_1h_input_tokens: Count | None = None


class _Usage(Struct):
    input_tokens: Count  # without the cache
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    cache_creation: _CacheWrites | None = None


class _Block(Struct):
    type: str = ""
    id: Name = ""


class _Message(Struct):
    id: Name
    usage: _Usage
    model: Name = ""
    content: list[_Block] | str = []


class _Assistant(Struct):
    message: _Message


class _About(Struct):
    kind: Name = field(name="agentType")


class _StatusLine(Struct):
    session_id: str
    cwd: str
    transcript_path: str = ""
    prompt_id: str | None = None


def status_line(data: bytes) -> Event:
    """What the status line's command is given, as an event that asks for nothing. Raises ValueError."""
    told = codec.loads(data, _StatusLine)
    return Event(
        kind="after-tool",
        host="claude",
        session=told.session_id,
        cwd=os.path.realpath(told.cwd),
        transcript=told.transcript_path,
        prompt_id=told.prompt_id or "",
    )


def _response(line: bytes) -> Response | None:
    if kind_of(line) != "assistant":
        return None
    message = codec.loads(line, _Assistant).message
    used = message.usage
    for_an_hour = (used.cache_creation and used.cache_creation.ephemeral_1h_input_tokens) or 0
    usage = Usage(
        input=used.input_tokens,
        output=used.output_tokens,
        cache_read=used.cache_read_input_tokens or 0,
        cache_write=max(0, (used.cache_creation_input_tokens or 0) - for_an_hour),
        cache_write_1h=for_an_hour,
    )
    calls = [block.id for block in message.content if isinstance(block, _Block) and block.type == "tool_use"]
    return Response(id=message.id, model=message.model, usage=usage, calls=calls)


def stand_in_line(response: Response) -> bytes:
    """A line with the response's plain input and output, for a command that plays the host."""
    message = _Message(response.id, _Usage(response.usage.input, response.usage.output), response.model)
    return f"{codec.dumps({'type': 'assistant', 'message': message})}\n".encode()


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    files = logs_under(f"{transcript.removesuffix('.jsonl')}/subagents", depth=2)  # those of a workflow lie deeper
    return {file: stem(file).removeprefix("agent-") for file in files if stem(file).startswith("agent-")}


def _title(file: str) -> str:
    try:
        return codec.loads(first_line(f"{file.removesuffix('.jsonl')}.meta.json"), _About).kind
    except ValueError:
        return ""


READER = Reader(response=_response, subagents=_subagents, title=_title)
