"""What a person expects of any command: help, completion, and no colour on request."""

import os
import pty
import subprocess

import click
import pytest
from harness import HOOK

from ontoref_hooks.commands.main import commands
from ontoref_hooks.commands.shared import printing
from ontoref_hooks.engine.replying.wording import OUTCOMES
from ontoref_hooks.state.records.results import Outcome


def helps(command=commands, name="ontoref-hook", parent=None):
    context = click.Context(command, parent, name, terminal_width=78)
    yield context.command_path, command.get_help(context)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from helps(command.get_command(context, name), name, context)


def test_each_command_has_an_example_of_itself():
    assert [path for path, text in helps() if f"Example:\n    {path} " not in text.replace("\n\n", " ")] == []


def test_no_summary_is_cut_off_in_80_columns():
    assert [path for path, text in helps() if "..." in text.partition("\nCommands:")[2]] == []


@pytest.mark.parametrize(("typed", "offered"), [("sow ar", "archive"), ("install --host ge", "gemini")])
def test_the_shell_is_offered_commands_and_choices(project, typed, offered):
    words = {"COMP_WORDS": f"ontoref-hook {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert project.run(env=words | {"_ONTOREF_HOOK_COMPLETE": "bash_complete"}).stdout == f"plain,{offered}\n"


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_is_declined(project, env, coloured):
    screen, terminal = pty.openpty()
    subprocess.run([HOOK, "doctor"], cwd=project.root, env=project.env | env, stdout=terminal, check=False)
    assert (b"\x1b[" in os.read(screen, 4096)) == coloured
    os.close(screen)
    os.close(terminal)


def test_each_way_in_which_a_run_ends_has_its_colour(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    outcomes = Outcome.PASSED, Outcome.FAILED, Outcome.CANNOT_RUN, Outcome.CUT_OFF
    assert [printing.colour_of(OUTCOMES[outcome]) for outcome in outcomes] == ["green", "red", "red", "yellow"]
