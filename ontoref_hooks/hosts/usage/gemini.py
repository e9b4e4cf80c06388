"""Gemini CLI writes a response again each time that its tool calls get further."""

import os

from msgspec import Struct, field

from ...base import codec
from ...state.records.spend import Response, Usage
from .model import Count, Name, Reader, kind_of, logs_under, stem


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
    if kind_of(line) != "gemini":
        return None
    message = codec.loads(line, _Message)
    used = message.tokens or _Tokens(0, 0)
    usage = Usage(input=max(0, used.input - used.cached), output=used.output + used.thoughts, cache_read=used.cached)
    return Response(id=message.id, model=message.model or "", usage=usage, calls=[call.id for call in message.calls])


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    return {file: stem(file) for file in logs_under(f"{os.path.dirname(transcript)}/{os.path.basename(session)}")}


READER = Reader(response=_response, subagents=_subagents)
