"""The meter and its limits in the real clients."""

import pytest
from clients import DONE, drive

from ontoref_hooks.spend.limits import RETRIES

each_host = pytest.mark.parametrize("host", ["claude", "codex", "gemini"])
BREAK = {"write": "src/new.py", "text": "BUG\n"}
SUBAGENT = {"tool": "Agent", "input": {"description": "loop", "prompt": "Go on.", "run_in_background": False}}


def laps(count):
    """Each leaves a line, and uses 1,000 tokens."""
    usage = {"input": 700, "output": 300, "reasoning": 100, "cache_read": 5000}
    return [{"shell": f"echo {lap} >> laps", "usage": usage} for lap in range(count)]


def gate(project, host):
    project.gate(spend={"tokens": 2800, "on_over": "Stop"})
    project.run("install", "--host", host)


def assert_metered(project, run):
    reported = [answer["usage"] for answer in run.answers if answer["n"]]
    (spend,) = project.json("status")["spend"]
    assert spend["tokens"] == sum(u["input"] + u["output"] + u["cache_write"] + u["cache_write_1h"] for u in reported)
    assert spend["cache_read"] == sum(u["cache_read"] for u in reported)
    return spend


def assert_stopped(project, run):
    """The third lap's response passes the limit. A client may write a response only after later ones have come."""
    assert len(project.read("laps").split()) in (2, 3, 4)
    assert "closing report" in run.requests[run.first_with("[over-spend]") + 1]
    assert run.first_with("[regression]") is None


@each_host
def test_a_loop_is_stopped_at_its_limit_and_its_turn_is_still_checked(project, host):
    gate(project, host)
    run = drive(host, project, [BREAK, *laps(6), DONE])
    assert_stopped(project, run)
    assert assert_metered(project, run)["calls"] == 7
    assert [(red["contract"], red["regression"]) for red in project.json("status")["red"]] == [("job/no-bug", True)]


def test_a_loop_in_a_subagent_is_ended_and_the_turns_work_is_checked_or_pending(project):
    gate(project, "claude")
    run = drive("claude", project, [BREAK, SUBAGENT, *laps(4 * RETRIES)])
    assert_stopped(project, run)
    (subagent,) = assert_metered(project, run)["subagents"]
    assert subagent["calls"] < 4 * RETRIES  # the laps that it was not let try fall to the main agent
    assert subagent["title"] == "general-purpose" and subagent["title"] in run.requests[-1]
    # How many laps are left depends on when the client writes its transcript. Enough of them end the main agent too.
    status = project.json("status")
    assert [each["contract"] for each in status["red"] + status["debt"]] == ["job/no-bug"]


@pytest.mark.parametrize("host", ["claude", "gemini"])
def test_a_loop_that_will_not_stop_is_ended_and_its_work_is_pending(project, host):
    gate(project, host)
    run = drive(host, project, [BREAK, *laps(4 * RETRIES)])
    assert_stopped(project, run)
    assert RETRIES < len(run.requests) < 4 * RETRIES
    assert [debt["contract"] for debt in project.json("status")["debt"]] == ["job/no-bug"]


def test_with_no_limit_a_codex_subagent_is_counted_at_the_stop(project):
    project.gate()
    project.run("install", "--host", "codex")
    usage = {"input": 4000, "output": 400, "cache_read": 9000, "cache_write": 40}
    spawn = {"tool": "multi_agent_v1.spawn_agent", "input": {"message": "ERRAND", "fork_context": True}, "usage": usage}
    wait = {"tool": "multi_agent_v1.wait_agent", "input": {"targets": ["FOUND"]}, "find": r'agent_id\\":\\(".{36})'}
    run = drive("codex", project, [*laps(1), spawn, wait | {"when": r"agent_id\":"}])
    assert len(assert_metered(project, run)["subagents"]) == 1
