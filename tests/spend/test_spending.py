"""Limits on spend, through the real hook."""

import json

import pytest
from metered import PRICES, Metered, append

from ontoref_hooks.spend.limits import RETRIES


@pytest.fixture
def agent(project):
    return Metered(project)


def test_warn_speaks_once_near_the_limit_and_once_past_it(project, agent):
    project.gate(spend={"tokens": "10k"}, prices=PRICES)
    agent.prompt()
    agent.respond(7999, read=10**6)
    assert agent.read().silent
    agent.respond(1)
    near = agent.read()
    assert "[spend]" in near.to_agent and "8k of 10k tokens" in near.to_agent and not near.to_user
    assert agent.read().silent
    agent.respond(100, subagent="cheap")
    agent.respond(0, 2000, subagent="costly")
    over = agent.read()
    assert over.permission is None
    assert all("[over-spend]" in text and "subagent, costly, used 2k" in text for text in (over.to_user, over.to_agent))
    assert agent.read().silent and agent.stop().silent


def test_a_limit_that_the_last_response_passes_is_told_at_the_stop(project, agent):
    project.gate(spend={"tokens": 100})
    agent.prompt()
    agent.respond(101)
    assert "[over-spend]" in agent.stop().to_user


def test_stop_denies_all_but_the_ending_of_background_work_until_a_person_speaks(project, agent):
    project.gate(spend={"usd": "$0.50", "on_over": "Stop"}, prices=PRICES)
    agent.prompt()
    agent.respond(0, 30_000, subagent="a")
    denied = agent.read(agent_id="a")
    assert denied.permission == "deny" and "$0.60 of $0.50" in denied.reason and "closing report" in denied.reason
    assert agent.read("TaskStop").permission is None
    agent.stop()
    agent.prompt("<task-notification>done</task-notification>")
    assert agent.read().permission == "deny"
    assert agent.told.count("[over-spend]") == 1
    agent.prompt()
    assert agent.read().silent


def test_a_prompt_that_the_hook_missed_still_lifts_the_stop(project, agent):
    project.gate(spend={"calls": 1, "on_over": "Stop"})
    agent.prompt()
    assert [agent.read().permission for _ in range(2)] == [None, "deny"]
    agent.prompt(seen=False)
    assert agent.read().permission is None


def test_where_no_prompt_can_be_told_nothing_is_denied(project, agent):
    project.gate(spend={"calls": 1, "on_over": "Stop"})
    assert [agent.read().permission for _ in range(2)] == [None, None]
    assert "[over-spend]" in agent.told


def test_a_stopped_turn_is_checked_and_its_break_is_a_notice(project, agent):
    project.gate(spend={"tokens": 100, "on_over": "Stop"})
    agent.prompt()
    agent.edit("src/app.py", "BUG\n")
    agent.respond(101)
    answer = agent.stop()
    assert not answer.blocked and "[regression]" in answer.to_user


def test_an_agent_that_keeps_trying_is_ended_and_its_checks_stay_pending(project, agent):
    project.gate(spend={"calls": 1, "on_over": "Stop"})
    agent.prompt()
    agent.edit("src/app.py", "BUG\n")
    agent.respond(5)
    assert not any(agent.read().halted for _ in range(RETRIES + 2)), "these are the calls of one response"
    answers = []
    for _ in range(RETRIES):
        agent.respond(5)
        answers.append(agent.read())
    assert [(a.permission, a.halted) for a in answers] == [("deny", False)] * (RETRIES - 1) + [("deny", True)]
    status = project.json("status")
    assert ([debt["contract"] for debt in status["debt"]], status["open_turns"]) == (["job/no-bug"], [])


def test_ending_a_subagent_leaves_the_turn_to_be_checked_at_its_stop(project, agent):
    project.gate(spend={"calls": 1, "on_over": "Stop"})
    agent.prompt()
    agent.edit("src/app.py", "BUG\n")
    for _ in range(RETRIES + 1):
        agent.respond(5, subagent="a")
        answer = agent.read(agent_id="a")
    assert answer.halted and not agent.read().halted
    assert "[regression]" in agent.stop().to_user


def test_a_subagent_in_a_linked_worktree_spends_from_the_same_turn(project, agent):
    project.gate(spend={"calls": 2, "on_over": "Stop"})
    project.sh("git worktree add -q ../linked")
    agent.prompt()
    agent.edit("src/app.py", "better\n")
    there = {"agent_id": "a", "cwd": str(project.scratch / "linked")}
    assert [agent.read(**there).permission for _ in range(2)] == [None, "deny"]


def test_a_model_without_a_price_is_named_once_and_the_other_limits_hold(project, agent):
    project.gate(spend={"usd": 0.01, "tokens": "1M", "on_over": "Stop"}, prices=PRICES)
    for output, permission in ((900_000, None), (1_100_000, "deny")):
        agent.prompt()
        agent.respond(0, output, model="another")
        assert agent.read().permission == permission
    assert agent.told.count("[unpriced]") == 1 and '[prices."another"]' in agent.told
    assert agent.spend()["usd"] is None


@pytest.mark.parametrize(("limit", "notices"), [("tokens", 1), ("calls", 0)])
def test_a_missing_transcript_denies_nothing_and_matters_only_to_tokens_and_dollars(project, agent, limit, notices):
    project.gate(spend={limit: 9, "on_over": "Stop"})
    for _ in range(2):
        assert agent.prompt().silent
        agent.transcript.unlink()
        assert agent.read().permission is None
        agent.stop()
    assert agent.told.count("[unmetered]") == notices


def test_with_no_limit_a_turn_is_counted_at_its_stop_and_no_text_is_kept(project, agent):
    project.gate(prices=PRICES)
    agent.prompt("A private wish.")
    agent.respond(1000, 500, read=100_000, written=2000, calls=2)
    append(agent.transcript, json.dumps({"type": "summary", "text": "private"}) + "\n")
    assert agent.stop().silent
    agent.transcript.unlink()
    assert agent.spend().items() >= {"tokens": 3500, "cache_read": 100_000, "usd": 0.064, "calls": 2}.items()
    assert b"private" not in (project.root / ".git/ontoref-hooks/state.db").read_bytes()
