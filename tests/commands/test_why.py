"""`why`, after real turns."""

import pytest
from metered import Metered

from ontoref_hooks.commands import why as why_command
from ontoref_hooks.state.records.results import CheckAccount


@pytest.fixture
def agent(project):
    return Metered(project)


def why(project):
    return project.run("why").stdout


def test_with_no_turn_it_says_what_to_look_at(project):
    project.sow("job")
    assert "ontoref-hook trust" in why(project) and "ontoref-hook doctor" in why(project)
    assert project.json("why") == {"version": 1, "trusted": False, "later": None, "turn": None}


def test_a_block_its_repair_and_a_question_after_it(project, agent):
    others = project.contract("docs", scope="src/*.md"), project.contract("all", pay_at="Commit")
    project.gate(project.contract("no-bug"), project.contract("slow", cost="5m"), *others)
    agent.prompt()
    agent.edit("src/app.py", "BUG\n")
    project.write("notes.md", "by hand\n")
    agent.respond(1200)
    assert agent.stop().blocked
    told = why(project)
    parts = (
        "It was blocked, because it broke job/no-bug.",
        "by the agent: src/app.py",
        "by somebody else, so not held against this turn: notes.md",
        "job/slow did not fit in the budget",
        "job/docs: this turn changed nothing in the scope",
        "job/all: set to run at Commit",
        "> src/app.py:1:BUG",
        "of a 30s budget. It used 1.2k tokens",
    )
    assert [part for part in parts if part not in told] == [], told

    agent.edit("src/app.py", "fixed\n")
    agent.stop()
    agent.prompt("What did you do?")
    agent.respond(70)
    agent.stop()
    facts = project.json("why")
    assert facts["turn"]["why"] == "It was blocked for breaking job/no-bug, and then repaired job/no-bug."
    assert (facts["turn"]["spend"]["tokens"], facts["later"]["spend"]["tokens"]) == (1200, 70)
    assert "has tried no write here, so no check ran" in why(project)


@pytest.mark.parametrize(
    ("keys", "path", "words"),
    [
        ({}, "src/lib.py", "each check that ran on its changes passed"),
        ({}, "notes.md", "so they were not checked"),
        ({"run": "echo old; false"}, "src/lib.py", "it failed in the same way before this turn"),
        ({"run": "echo old; false"}, "src/lib.py", "not blocked: job/check failed before this turn too."),
        ({"run": "! grep -rn new src", "on_fail": "Warn"}, "src/lib.py", 'because its terms say on_fail = "Warn"'),
        ({"run": "no-such-program"}, "src/lib.py", "could not run"),
    ],
)
def test_a_turn_that_was_not_blocked_has_its_reason(project, agent, keys, path, words):
    project.gate(project.contract("check", **keys))
    agent.turn(path, "new\n")
    told = why(project)
    assert "It was not blocked" in told and words in told, told


def test_a_turn_that_reached_no_stop_is_not_passed_off_as_the_one_before(project, agent):
    project.gate()
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.prompt()
    agent.edit("src/app.py", "better\n")
    assert project.json("why")["later"]["kind"] == "open"
    agent.send("SessionEnd")
    assert why(project).startswith("The last turn") and "ended before it could be checked" in why(project)


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"tests_run": 0}, "has no test that these changes reach"),
        ({"tests_run": 0, "tests_skipped": 2}, "ran no test (tests run: 0, 2 skipped)"),
        ({"tests_run": 4, "tests_unreached": 90}, "passed (tests run: 4; not run: 90)"),
        ({"tests_run": 4, "tests_unreached": None}, "passed (tests run: 4; any others were not run)"),
        ({"tests_run": 4, "tests_left": 9}, "passed (tests run: 4, 9 more reached and left for later)"),
        ({"ruling": "block", "tests_run": 2, "failed": ["t::a"]}, "broke it (tests run: 2; failed: t::a)"),
    ],
)
def test_selected_tests_do_not_read_as_the_whole_suite(facts, words):
    assert why_command.explain_check(CheckAccount(**{"state": "green", "ruling": "green"} | facts), "Turn").endswith(
        words
    )


def test_a_contract_without_pay_at_is_told_what_to_write():
    not_due = CheckAccount(state="not due", detail="pay-at")
    assert 'write pay_at = "Turn"' in why_command.explain_check(not_due, "Receipt")
    assert why_command.explain_check(not_due, "Commit") == "set to run at Commit, and not in a turn"
