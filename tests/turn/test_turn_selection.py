"""Turns under a contract with `select`."""

import pytest
import shop
from scenes import codes
from shop import LOST, SHOP, WRONG_TOTAL

COPIES = ".git/ontoref-hooks/earlier"


def test_a_logic_bug_is_blocked_with_a_command_for_the_failed_test_and_its_repair_passes(project, agent):
    shop.adopt(project)
    answer = agent.turn("src/shop.py", WRONG_TOTAL)
    assert "test_total" in answer.reason and "5 != 4" in answer.reason
    project.ran()
    command = answer.reason.partition("Command: ")[2].partition("\n")[0]
    assert project.sh(command, status=1) and project.ran() == ["test_total"]
    agent.edit("src/shop.py", SHOP.replace("n * RATE", "RATE * n"))
    assert agent.stop().silent and project.json("status")["red"] == []


def test_uncommitted_work_is_proved_by_a_copy_that_goes_with_the_turn(project, agent):
    shop.adopt(project)
    by_hand = SHOP.replace("name.title()", "name")
    project.write("src/shop.py", by_hand)
    agent.edit("src/shop.py", by_hand.replace("n * RATE", "n").replace("return name", "return str(name)"))
    assert project.ran() == [] and len(list((project.root / COPIES).iterdir())) == 1
    reason = agent.stop().reason
    assert "test_total" in reason and "test_label" not in reason
    agent.edit("src/shop.py", by_hand.replace("return name", "return str(name)"))
    assert codes(agent.stop()) == ["inherited"]
    assert list((project.root / COPIES).iterdir()) == []
    assert [red["regression"] for red in project.json("status")["red"]] == [False]


def test_neither_an_outage_nor_a_file_that_a_person_changed_too_blocks(project, agent):
    shop.adopt(project)
    (project.scratch / "outage").touch()
    assert codes(agent.turn("src/shop.py", SHOP.replace("name.title()", "str(name).title()"))) == ["inherited"]
    agent.edit("src/shop.py", SHOP)
    agent.shell("ls")
    (project.scratch / "outage").unlink()
    project.write("src/shop.py", WRONG_TOTAL)
    assert codes(agent.stop()) == ["foreign"]


def test_what_does_not_fit_is_pending_by_test_which_only_a_whole_run_clears(project, agent):
    shop.adopt(project, budget="12s")
    (project.scratch / "slow").touch()
    answer = agent.turn("src/shop.py", LOST)
    assert codes(answer) == ["partial"] and "no time for 1 test" in answer.to_user
    (project.scratch / "slow").unlink()
    project.ran()
    assert agent.turn("notes.md", "more\n").silent and project.ran() == []
    assert [debt["why"] for debt in project.json("status")["debt"]] == ["partial"]
    project.run("pay", "--at", "Turn", status=1)
    facts = project.json("status")
    assert facts["debt"] == [] and len(facts["red"]) == 1


def test_a_partial_pass_clears_no_failure_of_another_test(project, agent):
    shop.adopt(project, max_blocks=0)
    assert codes(agent.turn("src/shop.py", WRONG_TOTAL)) == ["regression"]
    agent.turn("src/shop.py", WRONG_TOTAL.replace("name.title()", "str(name).title()"))
    assert len(project.json("status")["red"]) == 1
    assert agent.turn("src/shop.py", SHOP).silent and project.json("status")["red"] == []


def test_skipping_the_failed_test_is_told_and_is_no_repair(project, agent):
    shop.adopt(project)
    assert agent.turn("src/shop.py", WRONG_TOTAL).blocked
    tests = project.read("test_shop.py")
    agent.edit("test_shop.py", tests.replace("    def test_total", "    @unittest.skip('later')\n    def test_total"))
    answer = agent.stop()
    assert codes(answer) == ["weakened"] and "test_shop.py" in answer.to_user
    assert [turn["end"] for turn in project.json("report")["blocked_turns"]] == ["silenced"]


def test_where_selection_cannot_attach_the_contract_is_run_whole(project, agent):
    shop.adopt(project, run="python -I -m unittest -q")
    assert agent.turn("src/shop.py", SHOP.replace("n * RATE", "RATE * n")).to_user.count("is run whole") == 1
    assert len(project.ran()) == 3
    assert agent.turn("src/shop.py", WRONG_TOTAL).blocked


def test_dry_run_names_the_tests_that_a_change_reaches_and_what_is_left_to_the_commit(project):
    shop.adopt(project)
    project.sow("later", project.contract("all", pay_at="Commit"))
    project.write("src/shop.py", WRONG_TOTAL)
    forecast = project.json("dry-run")
    assert [test.rpartition(":")[2] for test in forecast["due"][0]["tests"]] == ["test_total"]
    assert forecast["unseen_at_commit"] == ["later/all"] and project.ran() == []


def test_a_command_that_fails_before_its_runner_is_proved_by_one_test_and_is_still_selected_from(project, agent):
    shop.adopt(project, run="! grep -n FIXME src/shop.py && python -m unittest -q", budget="10s")
    (project.scratch / "slow").touch()  # the whole suite now never ends
    project.sh("rm -r .git/ontoref-hooks/reach")
    answer = agent.turn("src/shop.py", SHOP.replace("n * RATE", "n * RATE + 0  # FIXME"))
    assert answer.blocked and "FIXME" in answer.reason
    assert project.ran() == ["test_total"]
    (project.scratch / "slow").unlink()
    agent.edit("src/shop.py", SHOP)
    assert "is run whole" not in agent.stop().to_user


def test_a_whole_run_that_fails_before_its_runner_does_not_turn_selection_off(project, agent):
    shop.adopt(project, run="! grep -n FIXME src/shop.py && python -m unittest -q")
    project.write("src/shop.py", f"{SHOP}# FIXME\n")
    project.run("pay", "--at", "Turn", "--all", status=1)
    project.write("src/shop.py", SHOP)
    assert "test_shop.py::Shop::test_total" in agent.turn("src/shop.py", WRONG_TOTAL).reason


@pytest.mark.parametrize(
    ("run", "select"),
    [("python -m unittest -q", "unittest"), ("python -m pytest -q", "pytest"), ("python runtests.py", "unittest")],
)
def test_a_module_that_no_longer_loads_is_proved_without_running_its_tests(project, agent, run, select):
    project.write("runtests.py", "import unittest\n\nfrom src import shop\n\nunittest.main('test_shop')\n")
    shop.adopt(project, run=run, select=select)
    (project.scratch / "slow").touch()
    answer = agent.turn("src/shop.py", f"{SHOP}RATE = MISSING\n")
    assert answer.blocked and "NameError" in answer.reason and "Traceback" not in answer.reason
    assert project.ran() == []


def test_the_whole_suite_at_a_commit_makes_no_record_and_keeps_one_fresh(project):
    shop.adopt(project)
    project.sow("later", {"id": "all", "run": "python -m unittest -q", "pay_at": "Commit"}, scope="*.py")
    project.trust()
    project.write("src/shop.py", SHOP.replace("name.title()", "name.title() + archive()[:0]"))
    project.commit()
    project.run("pay", "--at", "Commit", "--all")
    project.write("src/shop.py", project.read("src/shop.py").replace('"kept"', '"lost"'))
    reached = project.json("dry-run")["due"][0]["tests"]
    assert sorted(test.rpartition(":")[2] for test in reached) == ["test_archive", "test_label"]

    project.sh("git checkout -q src && rm -r .git/ontoref-hooks/reach")
    project.run("pay", "--at", "Commit", "--all")
    project.write("src/shop.py", project.read("src/shop.py").replace('"kept"', '"lost"'))
    assert "test_shop.py" in project.json("dry-run")["due"][0]["tests"]


@pytest.mark.parametrize(("set_up", "blocks"), [("1 / 0", False), ("pass", True)])
def test_a_new_test_is_not_blamed_for_an_error_that_its_neighbours_had_before(project, agent, set_up, blocks):
    shop.adopt(project, budget="10s")
    tests = project.read("test_shop.py").replace("def setUp(self):", f"def setUp(self):\n        {set_up}")
    project.write("test_shop.py", tests)
    project.commit()
    project.sh("rm -r .git/ontoref-hooks/reach")
    answer = agent.turn("test_shop.py", f"{tests}\n    def test_zero(self):\n        1 / 0\n")
    assert answer.blocked == blocks
    assert blocks or "inherited" in codes(answer)


@pytest.mark.parametrize(("run", "select"), [("python -m unittest -q", "unittest"), ("python -m pytest -q", "pytest")])
def test_an_assertion_with_no_message_is_shown_by_its_source(project, agent, run, select):
    shop.adopt(project, run=run, select=select)
    answer = agent.turn("src/shop.py", SHOP.replace("return n * RATE", "assert n > RATE\n    return n * RATE"))
    assert "AssertionError: assert n > RATE" in answer.reason
