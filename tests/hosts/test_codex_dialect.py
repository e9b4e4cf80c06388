"""Codex's events and replies."""

import pytest
from payloads import call, denial, made, recorded

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("codex")
PATCH = """*** Begin Patch
*** Add File: new: one.py
+*** Add File: only content
 \t*** Update File: /elsewhere/old.py\r
*** Move to: ../moved.py
@@
-*** Delete File: only content
*** Delete File: gone.py
*** End Patch"""


def test_a_patch_names_its_files_under_any_indentation():
    paths = call(HOST, "apply_patch", {"command": PATCH}).paths
    assert paths == ["/no/such/new: one.py", "/elsewhere/old.py", "/no/moved.py", "/no/such/gone.py"]
    assert HOST.parse(recorded(HOST, "PreToolUse-basic-apply_patch")).paths == ["/home/me/project/a.py"]


def test_a_command_may_run_elsewhere_and_stay_open():
    payload = recorded(HOST, "PreToolUse-subagent")
    event = HOST.parse(payload)
    assert (event.command, event.folder_unsure, event.may_stay_open) == ("ls", True, True)
    assert (event.prompt_id, event.subagent) == (payload["turn_id"], payload["agent_id"])


def test_a_tool_for_subagents_is_known_behind_its_namespace():
    assert call(HOST, "multi_agent_v1close_agent", {}).ends_background


def test_a_stop_does_not_say_what_still_runs():
    event = HOST.parse(recorded(HOST, "Stop-basic"))
    assert (event.text, event.commands_running) == ("done 2", None)


def test_a_subagents_prompt_is_from_no_person():
    assert not HOST.parse(made(HOST, "prompt", prompt="Count.", agent_id="a")).from_person


@pytest.mark.parametrize("decision", ["ask", "deny", "halt"])
def test_before_a_tool_it_is_given_nothing_but_a_denial(decision):
    assert HOST.render("PreToolUse", Reply(decision=decision, reason="why")) == denial("PreToolUse")
