"""Cursor's events and replies, as its documentation gives them."""

import pytest

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("cursor")
COMMON = {"conversation_id": "c", "generation_id": "g", "cursor_version": "2.4.0", "workspace_roots": ["/no/shop"]}


def test_a_command_has_its_conversation_and_its_folder():
    call = {"tool_name": "Shell", "tool_input": {"command": "ls", "working_directory": "src"}, "tool_use_id": "1"}
    event = HOST.parse(COMMON | call | {"hook_event_name": "preToolUse"})
    assert (event.session, event.prompt_id, event.command, event.cwd) == ("c", "g", "ls", "/no/shop/src")


@pytest.mark.parametrize("status", ["completed", "aborted", "error"])
def test_only_a_turn_that_was_completed_has_a_stop(status):
    assert bool(HOST.parse(COMMON | {"hook_event_name": "stop", "status": status})) == (status == "completed")


def test_a_block_is_the_next_message():
    assert HOST.render("stop", Reply(decision="block", reason="why")) == {"followup_message": "why"}


@pytest.mark.parametrize("decision", ["ask", "deny", "halt"])
def test_a_tool_is_denied_in_its_words(decision):
    answer = HOST.render("preToolUse", Reply(decision=decision, reason="why", to_user="you"))
    assert answer == {"permission": "deny", "agent_message": "why", "user_message": "you"}
