"""[priced-later] and [turn-time]."""

import time

import pytest

SUITE = "sh suite.sh"


def dear(**keys):
    return {"id": "full", "run": SUITE, "pay_at": "Commit", "cost": "8m"} | keys


@pytest.mark.parametrize("moment", ["Commit", "Receipt"])
def test_a_dear_contract_is_priced_once(project, agent, moment):
    project.gate(dear(pay_at=moment))
    heard = agent.before("Bash", command=SUITE).to_agent
    assert heard.startswith(f"[priced-later] This runs job/full, which takes about 8m and is left to {moment}")
    assert agent.before("Bash", command=SUITE).silent


@pytest.mark.parametrize("keys", [{"cost": "29s"}, {"cost": None}, {"pay_at": "Turn"}, {"pay_at": "Refute"}])
def test_what_is_cheap_untimed_or_paid_otherwise_is_not_priced(project, agent, keys):
    project.gate(dear(**keys))
    assert agent.before("Bash", command=SUITE).silent


def test_a_contract_that_is_out_of_force_is_not_priced(project, agent):
    project.sow("old", dear(), validity={"in_force": False})
    project.sow("base", dear())
    project.sow("lighter", dear(run="true"), amends="base")
    project.trust()
    assert agent.before("Bash", command=SUITE).silent


def test_the_same_command_in_another_package_is_not_priced(project, agent):
    project.gate(dear(run="cd web && npm test"))
    assert agent.before("Bash", command="cd api && npm test").silent
    assert "[priced-later]" in agent.before("Bash", command="cd web; npm test").to_agent


def test_a_command_that_only_reads_is_priced_too(project, agent):
    project.gate(dear(run="grep -r secret /data"))
    assert "[priced-later]" in agent.before("Bash", command="grep -r secret /data").to_agent


def test_a_measured_cost_replaces_the_stated_one(project, agent):
    project.write("suite.sh", "true\n")
    project.gate(dear())
    project.run("pay", "--at", "Commit", "--all")
    assert agent.before("Bash", command=SUITE).silent


@pytest.mark.parametrize(("status", "verdict"), [(0, "green"), (1, "red")])
def test_the_agent_is_told_of_a_verdict_only_while_it_holds(project, agent, status, verdict):
    project.write("suite.sh", f"sleep 3.2; exit {status}\n")
    project.gate(dear(cost=None), budget="3s")
    project.run("pay", "--at", "Commit", "--all", status=status)
    assert f"It was {verdict} on this very content" in agent.before("Bash", command=SUITE).to_agent
    agent.turn("src/app.py", "changed\n")
    heard = agent.before("Bash", command=SUITE).to_agent
    assert "[priced-later]" in heard and verdict not in heard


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
