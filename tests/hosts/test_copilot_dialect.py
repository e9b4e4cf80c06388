"""Copilot CLI's events and replies."""

import pytest
from payloads import call, made, recorded

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("copilot")


@pytest.mark.parametrize("tool", ["Write", "Edit"])
def test_an_edit_names_its_file(tool):
    assert HOST.parse(recorded(HOST, f"PreToolUse-{tool}")).paths == ["/home/dev/shop/a.py"]


def test_an_edit_may_be_a_bare_patch():
    assert call(HOST, "Edit", "*** Begin Patch\n*** Delete File: a.py\n*** End Patch").paths == ["/no/such/a.py"]


def test_a_command_is_in_the_background_until_its_result_has_an_exit_code():
    assert not HOST.parse(recorded(HOST, "PostToolUse-Bash-exit3")).in_background
    started = {"text_result_for_llm": "<command started in background with shellId: 2>"}
    assert HOST.parse(recorded(HOST, "PostToolUse-Bash-exit3", tool_result=started)).in_background
    assert call(HOST, "Bash", {"command": "sleep 2", "mode": "async"}).in_background


def test_the_news_of_a_finished_command_is_from_no_person():
    news = '<system_notification>\nShell command "run" (shellId: 2) has completed successfully.\n</system_notification>'
    assert not HOST.parse(made(HOST, "prompt", prompt=news)).from_person


def test_context_for_the_agent_stands_at_the_top_too():
    assert HOST.render("SessionStart", Reply(to_agent="news"))["additionalContext"] == "news"
