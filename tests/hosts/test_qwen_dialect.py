"""Qwen Code's events and replies."""

from payloads import call, recorded

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("qwen")


def test_an_edit_and_a_command_are_read():
    assert HOST.parse(recorded(HOST, "PreToolUse-edit")).paths == ["/home/dev/shop/a.py"]
    assert HOST.parse(recorded(HOST, "PreToolUse-run_shell_command")).command == "echo hi"
    event = call(HOST, "run_shell_command", {"command": "ls", "directory": "/no/other", "is_background": True})
    assert (event.cwd, event.in_background) == ("/no/other", True)


def test_the_prompt_that_follows_each_tool_is_from_no_person():
    assert HOST.parse(recorded(HOST, "UserPromptSubmit", submitted_prompt=None)).from_person
    assert not HOST.parse(recorded(HOST, "UserPromptSubmit-after-tool")).from_person


def test_a_stop_says_whether_subagents_still_run():
    assert not HOST.parse(recorded(HOST, "Stop")).subagents_running
    assert HOST.parse(recorded(HOST, "Stop", background_tasks=[{"id": "1", "status": "running"}])).subagents_running


def test_a_halt_lets_a_stop_through():
    assert HOST.render("Stop", Reply(decision="halt", reason="why", to_user="why")) == {"systemMessage": "why"}
