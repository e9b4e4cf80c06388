"""Paying ahead: the background as a session starts it."""

import pytest
import shop
from faults import Switch, ledger, once_broken
from harness import NO_BUG, Session, eventually, is_running, loops
from shop import LOST, SHOP, WRONG_TOTAL


def paid_ahead(project, times=1):
    eventually(lambda: sum(run["role"] == "watch" for run in ledger(project, "run")) >= times, 90)


@pytest.fixture(autouse=True)
def _it_ends_with_the_last_session(project, agent):
    yield
    agent.send("SessionEnd")
    eventually(lambda: not loops(project), 60)


@pytest.mark.parametrize("ahead", [True, False])
def test_neither_a_question_nor_terms_without_the_key_start_it(project, agent, ahead):
    project.gate(ahead=ahead)
    agent.shell("ls") if ahead else agent.edit("src/app.py", "changed\n")
    agent.stop()
    assert not loops(project)


def test_the_stop_runs_nothing_that_was_paid_ahead(project, agent):
    project.gate(ahead=True)
    agent.edit("src/app.py", "changed\n")
    paid_ahead(project)
    project.ran()
    assert agent.stop().silent and project.ran() == []


def test_a_failed_test_that_was_proved_ahead_blocks_with_no_run(project, agent):
    shop.adopt(project, ahead=True)
    agent.edit("src/shop.py", WRONG_TOTAL)
    paid_ahead(project)
    project.ran()
    assert "5 != 4" in agent.stop().reason and project.ran() == []


def test_a_failure_that_was_proved_ahead_does_not_outlive_a_command_that_mends_it(project, agent):
    shop.adopt(project, ahead=True)
    built = Switch(project, "built")
    agent.edit("src/shop.py", SHOP.replace("n * RATE", f"n * RATE * __import__('os').path.exists('{built.file}')"))
    paid_ahead(project)
    agent.shell(f"sh -c 'touch $0' {built}")
    assert agent.stop().silent


def test_the_user_is_told_that_selection_cannot_attach_though_the_stop_runs_nothing(project, agent):
    shop.adopt(project, run="python -I -m unittest -q", ahead=True)
    agent.edit("src/shop.py", SHOP.replace("n * RATE", "RATE * n"))
    paid_ahead(project)
    assert "is run whole" in agent.stop().to_user


def test_the_stop_takes_over_a_run_or_starts_it_afresh_if_that_is_starved(project, agent):
    started, go = Switch(project, "started"), Switch(project, "go")
    project.gate(project.contract("slow", once_broken(f"nice >> {started}; {go.awaited}")), ahead=True)
    agent.edit("src/app.py", "BUG\n")
    started.wait_for()
    hook = agent.start(agent.event("Stop"))
    go.on()
    assert agent.finish(hook).silent
    finished = [run["role"] for run in ledger(project, "run") if run["verdict"] == "green"]
    assert finished in (["baseline", "watch"], ["baseline", "stop"])


def test_it_gives_way_to_a_command_and_lets_its_check_clean_up(project, agent):
    pids, cleaned = Switch(project, "pids"), Switch(project, "cleaned")
    run = once_broken(f"trap 'echo yes >> {cleaned}; exit 1' INT; echo $$ >> {pids}; while :; do sleep 0.05; done")
    project.gate(project.contract("long", run), ahead=True)
    agent.edit("src/app.py", "BUG\n")
    (first,) = pids.wait_for()
    agent.shell("cat notes.md")
    assert is_running(first)
    agent.before("Bash", command="make")
    eventually(lambda: not is_running(first))
    assert cleaned.words() == ["yes"] and pids.words() == [first]
    agent.after()
    pids.wait_for(2)


def test_its_litter_is_nobodys_work(project, agent):
    project.gate(project.contract("messy", "grep -rq BUG src || exit 0; echo > src/litter.log; exit 1"), ahead=True)
    agent.edit("src/app.py", "BUG\n")
    paid_ahead(project)
    assert "Changed in this turn: src/app.py\n" in agent.stop().reason


def test_a_late_red_reaches_the_user_and_the_agent_that_made_it_and_blocks_nothing(project, agent):
    shop.adopt(project, ahead=True, budget="12s")
    (project.scratch / "slow").touch()
    assert "[partial]" in agent.turn("src/shop.py", LOST).to_user
    (project.scratch / "slow").unlink()
    eventually(lambda: [red for red in project.json("status")["red"] if red["regression"]], 120)
    answer = agent.prompt()
    assert "[regression]" in answer.to_user and "test_archive" in answer.to_agent
    assert agent.turn("notes.md", "more\n").silent and project.json("status")["debt"] == []
    project.write("src/shop.py", SHOP)
    eventually(lambda: not project.json("status")["red"], 120)


def test_an_owed_test_that_fails_at_a_later_stop_is_still_proved_against_the_turn_that_left_it(project, agent):
    shop.adopt(project, budget="12s")
    (project.scratch / "slow").touch()
    assert "[partial]" in agent.turn("src/shop.py", LOST).to_user
    (project.scratch / "slow").unlink()
    assert "[inherited]" in agent.turn("src/shop.py", LOST.replace('"lost"', 'str("lost")')).to_user
    project.settings(ahead=True, budget="2m")
    project.trust()
    agent.turn("notes.md", "more\n")
    eventually(lambda: [red for red in project.json("status")["red"] if red["regression"]], 120)
    assert "test_archive" in agent.prompt().to_agent


def test_debt_by_test_is_paid_beside_the_open_turn_of_another_session(project, agent, request):
    shop.adopt(project, ahead=True, budget="12s")
    other = Session(project, "two")
    request.addfinalizer(lambda: other.send("SessionEnd"))
    other.edit("notes.md", "half done\n")
    (project.scratch / "slow").touch()
    assert "[partial]" in agent.turn("src/shop.py", LOST).to_user
    (project.scratch / "slow").unlink()
    eventually(lambda: project.json("status")["red"], 120)
    project.write("src/shop.py", f"{LOST}\n")
    assert "may have mended it" in agent.prompt().to_agent


def test_the_debt_of_any_contract_is_paid_after_the_stop(project, agent):
    project.gate(project.contract("dear", NO_BUG, cost="5m"), ahead=True)
    agent.before("Write", file_path=str(project.root / "src/app.py"))
    project.write("src/app.py", "changed\n")
    assert "[over-budget]" in agent.stop().to_user
    eventually(lambda: not project.json("status")["debt"], 90)
