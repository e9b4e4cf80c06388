"""What holds for every host."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from payloads import call, made

from ontoref_hooks import hosts
from ontoref_hooks.hosts import stand_in
from ontoref_hooks.hosts.events import Event, Reply

each_host = pytest.mark.parametrize("host", hosts.ALL, ids=hosts.NAMES)
CLAUDE = hosts.named("claude")


@each_host
@pytest.mark.parametrize(
    "fields",
    [{"hook_event_name": "Halt"}, {"session_id": 7}, {"cwd": "relative"}, {"cwd": None}, {"cwd": "/a\0b"}],
)
def test_a_shape_that_is_not_understood_is_no_event(host, fields):
    assert host.parse(made(host, "stop")) and host.parse(made(host, "stop", **fields)) is None


@each_host
@pytest.mark.parametrize("path", [None, "a\0b", "\ud800", "/a" * 200_000], ids=["none", "nul", "surrogate", "long"])
def test_an_edit_of_what_is_no_path_may_write_anything(host, path):
    assert call(host, host.editors[0], dict.fromkeys(host.path_keys, path)).tool == "unknown"


@pytest.mark.parametrize("path", [None, "relative.jsonl", "/a\0b", "/\ud800"])
def test_a_transcript_that_cannot_be_opened_by_its_path_is_none(path):
    assert CLAUDE.parse(made(CLAUDE, "stop", transcript_path=path)).transcript == ""


odd = st.sampled_from([None, 1, "", "/a", "@", "\0", "\ud800", [], [1], [{}], {}])
inner = st.sampled_from(["command", "file_path", "path", "dir_path", "old_string", "replacements", "input", "mode"])
outer = st.sampled_from(["cwd", "tool_response", "tool_result", "prompt", "background_tasks", "workspace_roots"])
values = odd | st.dictionaries(inner, odd)


@settings(max_examples=60)
@given(st.dictionaries(outer, values), values)
def test_no_value_in_any_field_breaks_a_dialect(fields, arguments):
    for host in hosts.ALL:
        for kind in set(host.events.values()):
            for tool in (host.shells[0], host.editors[0]):
                event = host.parse(made(host, kind, tool_name=tool, tool_input=arguments, **fields))
                assert event is None or (event.kind == kind and event.cwd.startswith("/"))


@each_host
def test_the_matcher_takes_the_tools_that_can_write(host):
    def taken(tool):
        return re.fullmatch(host.matcher() or ".*", tool)

    assert all(map(taken, (*host.shells, *host.editors)))
    assert not host.matcher() or not any(map(taken, (*host.harmless, *host.stoppers)))


@each_host
def test_a_tool_that_ends_background_work_writes_nothing(host):
    assert not call(host, host.harmless[0], {}).ends_background
    for tool in host.stoppers:
        event = call(host, tool, {})
        assert (event.tool, event.tool_name, event.ends_background) == ("harmless", tool, True)


@each_host
def test_an_allow_says_nothing_so_that_the_user_is_still_asked(host):
    assert [host.render(name, Reply()) for name in host.events] == [{}] * len(host.events)


@each_host
def test_a_halt_never_lets_the_tool_run_and_ends_the_turn_where_that_works(host):
    answer = host.render(host.event("before-tool"), Reply(decision="halt", reason="why"))
    assert (answer.get("continue") is False) == host.halts_at_tool == (host.name in ("claude", "gemini", "vscode"))
    assert ('"deny"' in json.dumps(answer)) == (host.name != "gemini")


@pytest.mark.parametrize(
    "fields",
    [
        {"kind": "prompt", "text": "Go.", "prompt_id": "p", "transcript": "/t"},
        {"kind": "before-tool", "tool": "edit", "paths": ["/no/a.py"], "call": "1"},
        {"kind": "after-tool", "tool": "shell", "command": "ls", "call": "2"},
        {"kind": "before-tool", "tool_name": "Read"},
        {"kind": "stop", "text": "Done."},
    ],
)
def test_the_stand_in_says_what_the_dialect_reads(fields):
    event = CLAUDE.parse(stand_in.payload(CLAUDE, Event(host="claude", session="s", cwd="/no", **fields)))
    assert {key: getattr(event, key) for key in fields} == fields


@pytest.mark.parametrize("decision", ["block", "halt", "ask", "deny"])
def test_the_stand_in_reads_what_the_dialect_says(decision):
    reply = Reply(decision=decision, reason="why", to_user="you", to_agent="it")
    assert stand_in.reply(CLAUDE.render("PreToolUse", reply)) == reply
