"""Claude Code's events and replies."""

import pytest
from payloads import call, denial, made, recorded

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("claude")


def test_a_subagents_edit_says_whose_it_is():
    payload = recorded(HOST, "PreToolUse-Write-subagent")
    event = HOST.parse(payload)
    assert (event.tool, event.paths, event.call) == ("edit", ["/home/me/project/s.py"], payload["tool_use_id"])
    assert (event.subagent, event.subagent_type) == ("a1fb4778835ef71e2", "general-purpose")
    assert (event.transcript, event.prompt_id) == ("/home/me/transcript.jsonl", payload["prompt_id"])


def test_a_notebook_is_an_edit():
    assert HOST.parse(recorded(HOST, "PreToolUse-NotebookEdit")).paths == ["/home/me/project/n.ipynb"]


@pytest.mark.parametrize(("tool", "in_background"), [("Bash", False), ("PowerShell", False), ("Monitor", True)])
def test_each_tool_that_runs_a_command_is_a_shell(tool, in_background):
    event = call(HOST, tool, {"command": "ls"})
    assert (event.tool, event.command, event.in_background) == ("shell", "ls", in_background)


@pytest.mark.parametrize(("name", "in_background"), [("Bash", False), ("background", True), ("timed-out", True)])
def test_a_command_is_in_the_background_when_asked_or_after_its_timeout(name, in_background):
    assert HOST.parse(recorded(HOST, f"PostToolUse-{name}")).in_background == in_background


@pytest.mark.parametrize(
    ("name", "running"),
    [("first", (False, False)), ("background-shell", (False, True)), ("background-subagent", (True, False))],
)
def test_a_stop_says_what_still_runs(name, running):
    event = HOST.parse(recorded(HOST, f"Stop-{name}"))
    assert (event.subagents_running, event.commands_running) == running


@pytest.mark.parametrize("kind", ["workflow", "teammate"])
@pytest.mark.parametrize("status", ["running", "completed"])
def test_other_agents_count_as_subagents_while_they_run(kind, status):
    event = HOST.parse(made(HOST, "stop", background_tasks=[{"type": kind, "status": status}]))
    assert (event.subagents_running, event.commands_running) == (status == "running", False)


def test_a_forked_session_resumes_a_conversation():
    assert HOST.parse(made(HOST, "session-start", source="fork")).source == "resume"


def test_a_tasks_notification_is_from_no_person():
    assert HOST.parse(recorded(HOST, "UserPromptSubmit-basic")).from_person
    assert not HOST.parse(recorded(HOST, "UserPromptSubmit-task-notification")).from_person


def test_each_decision_is_put_in_its_words():
    def said(name, decision):
        return HOST.render(name, Reply(decision=decision, reason="why"))

    assert said("Stop", "block") == {"decision": "block", "reason": "why"}
    assert said("Stop", "halt") == {"continue": False, "stopReason": "why"}
    assert said("PreToolUse", "deny") == denial("PreToolUse")
    assert said("PreToolUse", "ask")["hookSpecificOutput"]["permissionDecision"] == "ask"
