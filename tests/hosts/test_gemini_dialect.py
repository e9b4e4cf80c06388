"""Gemini CLI's events and replies."""

import re

import pytest
from payloads import call, made, recorded

from ontoref_hooks import hosts
from ontoref_hooks.hosts.events import Reply

HOST = hosts.named("gemini")


def test_a_command_runs_in_the_folder_that_it_names():
    assert call(HOST, "run_shell_command", {"command": "ls", "dir_path": "sub"}).cwd == "/no/such/sub"


def test_a_tools_events_are_paired_though_they_have_no_id():
    names = ("BeforeTool-basic-run_shell_command", "AfterTool-basic-run_shell_command", "AfterTool-background")
    before, after, other = (HOST.parse(recorded(HOST, name)) for name in names)
    assert before.call == after.call != other.call
    assert (after.in_background, other.in_background) == (False, True)


def test_the_closing_message_is_not_the_prompt():
    assert HOST.parse(recorded(HOST, "AfterAgent-basic")).text == "done 2"


@pytest.mark.parametrize(("prompt", "from_person"), [("Go.", True), ("", False), (" \n", False)])
def test_an_empty_prompt_is_from_no_person(prompt, from_person):
    assert HOST.parse(made(HOST, "prompt", prompt=prompt)).from_person == from_person


def test_a_path_is_corrected_as_gemini_corrects_it(project):
    for path in ("@types/node.ts", "src/deep/er/app.py", "src/my-app.py"):
        project.write(path, "")

    def edited(path, **arguments):
        (found,) = call(HOST, "replace", {"file_path": path, **arguments}, cwd=str(project.root)).paths
        return found.removeprefix(f"{project.root}/")

    replaced = ["app.py", "@app.py", "@src/app.py", "@/src/app.py", "er/app.py", "absent.py"]
    assert [edited(path, old_string="a") for path in replaced] == [
        *["src/app.py"] * 4,
        "src/deep/er/app.py",
        "absent.py",
    ]
    assert [edited(path) for path in ("app.py", "@src/new.py", "@types/a.ts")] == [
        "app.py",
        "src/new.py",
        "@types/a.ts",
    ]


@pytest.mark.parametrize(("decision", "word"), [("block", "block"), ("ask", "deny"), ("deny", "deny")])
def test_a_decision_stands_at_the_top(decision, word):
    assert HOST.render("BeforeTool", Reply(decision=decision, reason="why")) == {"decision": word, "reason": "why"}


def test_a_message_carries_the_reason_that_it_would_hide():
    reply = HOST.render("AfterAgent", Reply(decision="block", reason="why " * 2300, to_user="also " * 1800))
    assert reply["reason"] == "why " * 2300
    assert re.fullmatch(r"why .*also .*", reply["systemMessage"], re.DOTALL) and len(reply["systemMessage"]) < 10_000


@pytest.mark.parametrize(
    ("user", "project", "off_in"),
    [
        ({"disabled": ["ontoref-hooks"]}, {"enabled": True, "disabled": []}, "user"),
        ({"enabled": False}, {"disabled": ["another"]}, "user"),
        ({"enabled": False}, {"enabled": True}, ""),
        ({"enabled": True}, {"enabled": False}, "project"),
        (None, {"disabled": "ontoref-hooks"}, ""),
    ],
)
def test_the_scopes_disabled_hooks_add_up(user, project, off_in):
    assert HOST.turned_off_in({"user": {"hooksConfig": user}, "project": {"hooksConfig": project}}) == off_in
