"""The adapters: each host's payloads in, and its dialect of a reply out."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

CLAUDE, CODEX, GEMINI = map(hosts.named, hosts.NAMES)
PATCH = """*** Begin Patch
*** Add File: new: one.py
+*** Add File: only content
*** Update File: /elsewhere/old.py\r
*** Move to: ../moved.py
@@
 *** Delete File: only context
*** Delete File: gone.py
*** End Patch"""


def parse(host, kind, **fields):
    return host.parse({"hook_event_name": host.event(kind), "session_id": "s", "cwd": "/no/such"} | fields)


@pytest.mark.parametrize(
    ("host", "tool", "arguments", "wanted"),
    [
        (CLAUDE, "Edit", {"file_path": "/no/a.py"}, ("edit", ["/no/a.py"], "")),
        (CLAUDE, "NotebookEdit", {"notebook_path": "/no/n.ipynb"}, ("edit", ["/no/n.ipynb"], "")),
        (CLAUDE, "Bash", {"command": "ls"}, ("shell", [], "ls")),
        (CLAUDE, "Read", {"file_path": "/no/a.py"}, ("harmless", [], "")),
        (CLAUDE, "mcp__files__put", {"file_path": "/no/a.py"}, ("unknown", [], "")),
        (CLAUDE, "Write", None, ("unknown", [], "")),
        (CLAUDE, "Write", {"file_path": "a\0b"}, ("unknown", [], "")),
        (CLAUDE, "Write", {"file_path": "\ud800"}, ("unknown", [], "")),
        (CLAUDE, "Write", {"file_path": "/a" * 200_000}, ("unknown", [], "")),
        (CODEX, "Bash", {"command": ["ls"]}, ("unknown", [], "")),
        (
            CODEX,
            "apply_patch",
            {"command": PATCH},
            ("edit", ["/no/such/new: one.py", "/elsewhere/old.py", "/no/moved.py", "/no/such/gone.py"], ""),
        ),
        (GEMINI, "replace", {"file_path": "a.py"}, ("edit", ["/no/such/a.py"], "")),
        (GEMINI, "run_shell_command", {"command": "ls"}, ("shell", [], "ls")),
    ],
)
def test_a_tool_call_is_read(host, tool, arguments, wanted):
    event = parse(host, "before-tool", tool_name=tool, tool_input=arguments)
    assert (event.tool, event.paths, event.command) == wanted


def test_geminis_command_runs_in_the_folder_that_it_names():
    arguments = {"command": "ls", "dir_path": "sub"}
    assert parse(GEMINI, "before-tool", tool_name="run_shell_command", tool_input=arguments).cwd == "/no/such/sub"


def test_geminis_events_are_paired_though_they_have_no_id():
    def call(kind, command):
        return parse(GEMINI, kind, tool_name="run_shell_command", tool_input={"command": command}).call

    assert call("before-tool", "a") == call("after-tool", "a") != call("after-tool", "b")


@pytest.mark.parametrize(("host", "key"), [(CODEX, "last_assistant_message"), (GEMINI, "prompt_response")])
def test_the_closing_message_is_read(host, key):
    assert parse(host, "stop", prompt="asked", **{key: "answered"}).text == "answered"


@pytest.mark.parametrize(
    ("task", "defers"),
    [(("subagent", "running"), True), (("subagent", "completed"), False), (("shell", "running"), False)],
)
def test_only_a_running_subagent_defers_a_stop(task, defers):
    tasks = [{"type": task[0], "status": task[1]}]
    assert parse(CLAUDE, "stop", background_tasks=tasks).subagents_running == defers


@pytest.mark.parametrize(
    "fields",
    [{"hook_event_name": "stop"}, {"session_id": 7}, {"cwd": "relative"}, {"cwd": None}, {"cwd": "/a\0b"}],
)
def test_a_shape_that_is_not_understood_is_no_event(fields):
    assert parse(CLAUDE, "stop", **fields) is None


odd = st.sampled_from([None, 1, "", "/a", "\0", "\ud800", [], [1], {}, "Bash", "apply_patch", "run_shell_command"])
arguments = st.dictionaries(st.sampled_from(["command", "file_path", "dir_path"]), odd)
keys = st.sampled_from(["cwd", "tool_name", "tool_input", "tool_use_id", "prompt", "background_tasks", "source"])


@given(st.sampled_from([CLAUDE, CODEX, GEMINI]), st.dictionaries(keys, odd | arguments))
def test_no_value_in_any_field_breaks_an_adapter(host, fields):
    for kind in host.events.values():
        event = parse(host, kind, **fields)
        assert event is None or (event.kind == kind and event.cwd.startswith("/"))


@pytest.mark.parametrize(
    ("host", "writers", "readers"),
    [
        (CLAUDE, "Bash Write Edit NotebookEdit mcp__files__put", "Read Grep Glob Agent WebFetch"),
        (CODEX, "Bash apply_patch mcp__files__put", "view_image update_plan"),
        (GEMINI, "run_shell_command replace write_file mcp_files_put", "read_file glob grep_search write_todos"),
    ],
)
def test_the_matcher_takes_the_tools_that_can_write(host, writers, readers):
    assert [tool for tool in f"{writers} {readers}".split() if re.search(host.matcher(), tool)] == writers.split()


def permission(decision):
    specific = {"hookEventName": "E", "permissionDecision": decision, "permissionDecisionReason": "why"}
    return {"hookSpecificOutput": specific}


@pytest.mark.parametrize(
    ("host", "decision", "wanted"),
    [
        *((host, "allow", {}) for host in (CLAUDE, CODEX, GEMINI)),
        *((host, "block", {"decision": "block", "reason": "why"}) for host in (CLAUDE, CODEX, GEMINI)),
        *((host, "halt", {"continue": False, "stopReason": "why"}) for host in (CLAUDE, CODEX, GEMINI)),
        (CLAUDE, "ask", permission("ask")),
        (CLAUDE, "deny", permission("deny")),
        (CODEX, "ask", permission("deny")),
        (CODEX, "deny", permission("deny")),
        (GEMINI, "ask", {"decision": "deny", "reason": "why"}),
        (GEMINI, "deny", {"decision": "deny", "reason": "why"}),
    ],
)
def test_a_decision_is_put_in_the_hosts_words(host, decision, wanted):
    assert host.render("E", Reply(decision=decision, reason="why")) == wanted


def test_geminis_message_carries_the_reason_that_it_would_hide():
    reply = GEMINI.render("AfterAgent", Reply(decision="block", reason="why " * 2300, to_user="also " * 1800))
    assert reply["reason"] == "why " * 2300
    assert re.fullmatch(r"why .*also .*", reply["systemMessage"], re.DOTALL) and len(reply["systemMessage"]) < 10_000
