"""Before its runs, a Stop reads only the folders that matter. It must come to what reading all would."""

import os
import shutil

import pytest
from scenes import Agent, codes, tick


@pytest.fixture
def asked(project, agent):
    """The paths that each `git status` of the agent's hook was held to, since the last call."""
    log, folder = project.scratch / "git.log", project.scratch / "spy"
    spy = project.write(folder / "git", f'#!/bin/sh\necho "$*" >> {log}\nexec {shutil.which("git")} "$@"\n')
    spy.chmod(0o755)
    agent.env["PATH"] = f"{folder}{os.pathsep}{agent.env['PATH']}"

    def since():
        lines = log.read_text().splitlines()
        log.write_text("")
        return [line.partition(" -- ")[2].replace(":(literal)", "").split() for line in lines if " status " in line]

    return since


def test_the_whole_tree_is_read_once(project, agent, asked):
    project.gate(project.contract("no-bug", inputs="/notes.md"))
    agent.edit("src/app.py", "BUG\n")
    asked()
    assert agent.stop().blocked
    assert asked() == [["notes.md", "src", "src/app.py"], []]


def test_a_pattern_that_may_match_anywhere_has_all_read_beforehand(project, agent, asked):
    project.gate(project.contract("no-bug", inputs="*.cfg"))
    agent.edit("src/app.py", "BUG\n")
    asked()
    assert agent.stop().blocked
    assert asked() == [[], []]


def test_a_turn_that_only_read_asks_git_nothing_as_it_stops(gated, agent, asked):
    agent.shell("cat notes.md")
    asked()
    assert agent.stop().silent
    assert asked() == []


@pytest.mark.parametrize("by_hand", ["echo more >> notes.md", "rm notes.md", "echo new > new.md"])
def test_an_earlier_change_elsewhere_is_not_put_down_to_the_check(gated, agent, by_hand):
    agent.edit("src/app.py", "better\n")
    gated.ran()
    gated.sh(by_hand)
    assert agent.stop().silent
    assert gated.ran() == ["no-bug"]


def test_a_check_that_writes_elsewhere_is_still_found_out(project, agent):
    project.gate(project.contract("scribbler", "! grep -q better src/app.py || echo more >> notes.md"))
    assert codes(agent.turn("src/app.py", "better\n")) == ["mutated"]


def test_a_hand_edit_of_an_input_is_seen_before_the_run(project, agent):
    project.gate(project.contract("both", "! grep -q BUG src/app.py notes.md", inputs="/notes.md"))
    agent.edit("src/app.py", "better\n")
    tick()
    project.write("notes.md", "BUG\n")
    assert codes(agent.stop()) == ["foreign"]


def test_another_agents_edit_elsewhere_stays_theirs_after_a_block(project, agent):
    project.write("docs/a.md", "fine\n")
    project.sow("docs", project.contract("prose", "! grep -rq BUG docs"), scope="docs/**")
    project.gate()
    agent.edit("docs/a.md", "fine\n")  # a baseline, and no change
    agent.edit("src/app.py", "BUG\n")
    Agent(project, "two").edit("docs/b.md", "BUG\n")
    assert agent.stop().blocked
    agent.edit("src/app.py", "mended\n")
    agent.edit("docs/a.md", "better\n")
    assert codes(agent.stop()) == ["foreign"]


def test_a_commit_by_hand_meanwhile_changes_nothing(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    gated.write("notes.md", "by hand\n")
    gated.commit()
    assert agent.stop().blocked
