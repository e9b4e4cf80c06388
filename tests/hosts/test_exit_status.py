"""When a host proves that a shell command exited 0, and which session a command belongs to."""

import json

import pytest
from payloads import call, recorded

from ontoref_hooks import hosts

CLAUDE, CODEX, GEMINI, COPILOT, QWEN = map(hosts.named, ("claude", "codex", "gemini", "copilot", "qwen"))


def after(host, arguments=(), **fields):
    return call(host, host.shells[0], {"command": "make test", **dict(arguments)}, "after-tool", **fields)


@pytest.mark.parametrize(
    ("host", "name", "proven"),
    [
        (CLAUDE, "PostToolUse-Bash", True),
        (CLAUDE, "PostToolUseFailure-exit3", False),
        (CLAUDE, "PostToolUse-background", False),
        (CLAUDE, "PostToolUse-timed-out", False),
        (CLAUDE, "PostToolUse-grep-no-match", False),
        (CLAUDE, "PostToolUse-pytest-piped", False),
        (GEMINI, "AfterTool-basic-run_shell_command", True),
        (GEMINI, "AfterTool-exit3", False),
        (GEMINI, "AfterTool-background", False),
        (GEMINI, "BeforeTool-basic-run_shell_command", False),
        (COPILOT, "PostToolUse-Bash", True),
        (COPILOT, "PostToolUse-Bash-exit3", False),
        (QWEN, "PostToolUse-run_shell_command", True),
        (QWEN, "PostToolUseFailure-run_shell_command-exit3", False),
    ],
)
def test_recorded_events(host, name, proven):
    event = host.parse(recorded(host, name))
    assert event.command and event.cwd
    assert event.exited_zero == host.exited_zero(event) == proven


def test_in_claude_code_success_needs_no_result_but_must_be_in_the_foreground():
    assert after(CLAUDE).exited_zero
    assert not after(CLAUDE, tool_response={"interrupted": True}).exited_zero
    assert not after(CLAUDE, {"run_in_background": True}).exited_zero
    assert not call(CLAUDE, "Bash", {"command": "make test"}).exited_zero


@pytest.mark.parametrize(
    ("host", "result"),
    [
        (GEMINI, "Output: a\nProcess Group PGID: 1\nExit Code: 1\nProcess Group PGID: 2"),
        (GEMINI, "Output: a\nSignal: 9\nProcess Group PGID: 2"),
        (GEMINI, "Command was cancelled. Its output:\nOutput: a\nProcess Group PGID: 1"),
        (QWEN, "Command timed out. Its output:\nExit Code: 0\nSignal: (none)\nProcess Group PGID: 1"),
        (COPILOT, "<shellId: 0 completed with exit code 0>\n<shellId: 0 completed with exit code 1>"),
    ],
)
def test_output_that_imitates_success_proves_nothing(host, result):
    assert not after(
        host, tool_response={"llmContent": result}, tool_result={"text_result_for_llm": result}
    ).exited_zero


@pytest.mark.parametrize(("exit_code", "proven"), [(0, True), (3, False), (None, False)])
def test_opencodes_plugin_passes_the_exit_code_on(exit_code, proven):
    assert after(hosts.named("opencode"), exit_code=exit_code).exited_zero == proven


def test_a_command_in_a_shell_that_may_have_moved_does_not_count():
    result = {"text_result_for_llm": "<shellId: 4 completed with exit code 0>"}
    event = after(COPILOT, {"shellId": "4"}, tool_result=result)
    assert event.folder_unsure and not COPILOT.exited_zero(event)


@pytest.mark.parametrize(
    ("differs", "proven"),
    [
        ({}, True),
        ({"exit_code": 3}, False),
        ({"exit_code": None}, False),
        ({"status": "failed"}, False),
        ({"id": "another call"}, False),
        ({"cwd": "file:///my%20shop/api"}, False),
    ],
)
def test_codex_has_the_exit_code_and_the_folder_in_its_transcript(tmp_path, differs, proven):
    item = {"type": "CommandExecution", "id": "c1", "cwd": "file:///my%20shop", "status": "completed", "exit_code": 0}
    line = {"type": "event_msg", "payload": {"type": "item_completed", "item": item | differs}}
    transcript = tmp_path / "rollout.jsonl"
    event = after(CODEX, tool_use_id="c1", cwd="/my shop", transcript_path=str(transcript))
    assert not CODEX.exited_zero(event)

    transcript.write_text(json.dumps(line) + '\n{"type": "half writ')
    assert CODEX.exited_zero(event) == proven


@pytest.mark.parametrize(
    ("environ", "is_agent", "session"),
    [
        ({"CLAUDECODE": ""}, False, ""),
        ({"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "a"}, True, "a"),
        ({"CODEX_THREAD_ID": "b"}, True, "b"),
        ({"GEMINI_CLI": "1"}, True, ""),
        ({"CLAUDE_CODE_SESSION_ID": "a", "CODEX_THREAD_ID": "b"}, True, ""),
    ],
)
def test_an_agents_shell_is_known_by_its_environment(environ, is_agent, session):
    assert (hosts.is_agent(environ), hosts.session_of(environ)) == (is_agent, session)
