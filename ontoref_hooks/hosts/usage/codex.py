"""Codex writes one record of usage for each response, and a line for each tool call before it."""

import os
import time

from msgspec import Struct

from ...base import clock, codec, files
from ...state.records.spend import Response, Usage
from .model import Count, Name, Reader, first_line, kind_of, logs_under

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


def _response(line: bytes) -> Response | None:
    kind = kind_of(line)
    if kind == "response_item":
        item = codec.loads(line, _Item).payload
        return Response(id=item.call_id, calls=[item.call_id]) if item.type in _CALLS and item.call_id else None
    if kind != "token_usage_record":
        return None
    spent = codec.loads(line, _Record).payload
    read, written = spent.usage.cached_input_tokens, spent.usage.cache_write_input_tokens
    fresh = max(0, spent.usage.input_tokens - read - written)
    usage = Usage(input=fresh, output=spent.usage.output_tokens, cache_read=read, cache_write=written)
    return Response(id=spent.response_id or "", model=spent.model or "", usage=usage)


def _subagents(transcript: str, session: str, since: float) -> dict[str, str]:
    """A subagent's file lies among those of all sessions, in the folder of the day on which it started."""
    home = os.path.dirname(transcript)
    days = {time.strftime("%Y/%m/%d", time.localtime(clock.now() - ago)) for ago in (0, clock.DAY)}
    folders = {home, *(os.path.normpath(f"{home}/../../../{day}") for day in days)}
    logs = (file for folder in folders for file in logs_under(folder) if file != transcript)
    threads = {file: _thread(file) for file in logs if files.changed_at(file) >= (since - 2) * files.SECOND_NS}
    return {file: thread.id for file, thread in threads.items() if thread.session_id == session != thread.id}


def _thread(file: str) -> _Thread:
    try:
        return codec.loads(first_line(file), _Opening).payload
    except ValueError:
        return _Thread()


READER = Reader(response=_response, subagents=_subagents, title=lambda file: _thread(file).agent_nickname or "")
