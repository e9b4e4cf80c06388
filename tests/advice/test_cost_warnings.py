"""[priced-later] and [turn-time]."""

import re
import time

import pytest
from faults import store_of

from ontoref_hooks.engine.planning import costs
from ontoref_hooks.terms import loading

SUITE = "sh suite.sh"


def slow(**keys):
    return {"id": "full", "run": SUITE, "pay_at": "Commit", "cost": "8m"} | keys


@pytest.mark.parametrize("moment", ["Commit", "Receipt"])
def test_a_slow_check_of_a_later_moment_is_warned_of_once(project, agent, moment):
    project.gate(slow(pay_at=moment))
    heard = agent.before("Bash", command=SUITE).to_agent
    assert heard.startswith(f"[priced-later] This runs job/full, which takes about 8m and is left to {moment}")
    assert agent.before("Bash", command=SUITE).silent


@pytest.mark.parametrize("keys", [{"cost": "29s"}, {"cost": None}, {"pay_at": "Turn"}, {"pay_at": "Refute"}])
def test_what_is_quick_untimed_or_run_at_another_moment_is_not_priced(project, agent, keys):
    project.gate(slow(**keys))
    assert agent.before("Bash", command=SUITE).silent


def test_a_contract_that_is_out_of_force_is_not_priced(project, agent):
    project.sow("old", slow(), validity={"in_force": False})
    project.sow("base", slow())
    project.sow("lighter", slow(run="true"), amends="base")
    project.trust()
    assert agent.before("Bash", command=SUITE).silent


def test_the_same_command_in_another_package_is_not_priced(project, agent):
    project.gate(slow(run="cd web && npm test"))
    assert agent.before("Bash", command="cd api && npm test").silent
    assert "[priced-later]" in agent.before("Bash", command="cd web; npm test").to_agent


def test_a_command_that_only_reads_is_priced_too(project, agent):
    project.gate(slow(run="grep -r secret /data"))
    assert "[priced-later]" in agent.before("Bash", command="grep -r secret /data").to_agent


def test_a_measured_cost_replaces_the_stated_one(project, agent):
    project.write("suite.sh", "true\n")
    project.gate(slow())
    project.run("pay", "--at", "Commit", "--all")
    assert agent.before("Bash", command=SUITE).silent


def learn(project, id, **facts):
    with store_of(project) as store:
        (contract,) = (each for each in loading.current(store, "command").contracts if each.id == id)
        costs.note(store, contract, **facts)
        store.commit()


@pytest.mark.parametrize(("status", "result"), [(0, "passed"), (1, "failed")])
def test_the_agent_is_told_of_a_result_only_while_it_holds(project, agent, status, result):
    project.write("suite.sh", f"exit {status}\n")
    project.gate(slow(cost=None))
    project.run("pay", "--at", "Commit", "--all", status=status)
    learn(project, "full", measured=480)
    assert f"It {result} on this very content" in agent.before("Bash", command=SUITE).to_agent
    agent.turn("src/app.py", "changed\n")
    heard = agent.before("Bash", command=SUITE).to_agent
    assert "[priced-later]" in heard and result not in heard


UNITTEST = "python -m unittest"
SELECTED = {"id": "tests", "run": UNITTEST, "pay_at": "Turn", "select": "unittest", "scope": "*.py"}
POINTER = "`ontoref-hook check` runs just the tests that your changes reach"


def write_test(project, seconds):
    test = "import time, unittest\nclass Slow(unittest.TestCase):\n    def test_it(self):\n        time.sleep({})\n"
    project.write("test_slow.py", test.format(seconds))
    project.write(".gitignore", "__pycache__\n")


def test_before_a_slow_suite_the_agent_is_pointed_to_check_unless_that_cannot_select(project, agent):
    project.gate(SELECTED, slow(run=UNITTEST))
    assert agent.before("Bash", command=f"{UNITTEST} test_slow").silent
    heard = agent.before("Bash", command=f"{UNITTEST} -v 2>&1 | tail").to_agent
    assert heard.count("[priced-later]") == 1 and "about 8m" in heard and POINTER in heard
    learn(project, "tests", detached=True)
    heard = agent.before("Bash", command=UNITTEST).to_agent
    assert "is left to Commit" in heard and POINTER not in heard


def test_the_times_of_its_tests_are_enough_to_know_that_a_suite_is_slow(project, agent):
    project.sow("job", SELECTED, scope="**")
    project.settings(budget="3s")
    project.trust()
    write_test(project, 6.1)  # a time that is measured while reach is recorded counts for half
    assert "1 test passed" in project.run("check", "--since", "HEAD").stdout
    assert POINTER in agent.before("Bash", command=UNITTEST).to_agent


def test_a_suite_that_init_has_cut_off_is_slow(project, agent):
    write_test(project, 120)
    project.settings(budget="3s")
    project.commit()
    project.run("init", "--yes")
    (command,) = set(re.findall(r'run = "(.*)"', project.read(".ontoref/sows/checks.toml")))
    heard = agent.before("Bash", command=command).to_agent
    assert "takes more than" in heard and POINTER in heard


def run_long(agent):
    time.sleep(0.02)  # the setting is a millisecond
    return agent.before("Bash", command="ls")


def test_a_long_turn_is_asked_once_to_report_back(project, agent):
    project.gate(turn_time="1ms")
    agent.prompt()
    answer = run_long(agent)
    assert answer.to_user == answer.to_agent and answer.to_agent.startswith("[turn-time]") and not answer.permission
    assert run_long(agent).silent


def test_only_a_persons_prompt_starts_the_clock_again(project, agent):
    project.gate(turn_time="1ms")
    agent.prompt()
    run_long(agent)
    agent.prompt("<task-notification>Done.</task-notification>")
    assert run_long(agent).silent
    agent.prompt()
    assert "[turn-time]" in run_long(agent).to_agent


@pytest.mark.parametrize("limit", [None, "1h"])
def test_a_turn_within_its_time_is_silent(project, agent, limit):
    project.gate(turn_time=limit)
    agent.prompt()
    assert run_long(agent).silent
