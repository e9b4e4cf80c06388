"""Spend in `status`, `report` and `statusline`, and what became of a block."""

import json
import shlex

import pytest
from harness import HOOK
from metered import PRICES, Metered

from ontoref_hooks.commands.report import figures, page
from ontoref_hooks.spend.totals import Total
from ontoref_hooks.state.records.spend import Share, Spent, Usage
from ontoref_hooks.terms.model import Limits


@pytest.fixture
def agent(project):
    return Metered(project)


def status_line(agent):
    return agent.project.run("statusline", stdin=agent.event("").decode(), cwd=agent.project.scratch).stdout


def test_the_report_has_each_turn_once_by_model_and_subagent_with_its_repairs(project, agent):
    project.gate(prices=PRICES)
    agent.prompt("A question that is interrupted, and so has no Stop.")
    agent.respond(7)
    agent.prompt()
    agent.edit("src/app.py", "BUG\n")
    agent.respond(1000, calls=1)
    agent.respond(20_000, model="model-<b>", subagent="helper")
    assert agent.stop().blocked
    agent.edit("src/app.py", "fixed\n")
    agent.respond(300, calls=1)
    agent.stop()
    agent.respond(40, subagent="helper", model="model-<b>")
    agent.prompt("Thanks.")
    agent.stop()
    spend = project.json("report")["spend"]
    turns = [(t["tokens"], t["calls"], t["subagents"]["tokens"], t["repairs"]["tokens"]) for t in spend["turns"]]
    assert turns == [(21_340, 2, 20_040, 300), (7, 0, 0, 0)]
    assert [(each["model"], each["tokens"]) for each in spend["models"]] == [("model-<b>", 20_040), ("model-1", 1307)]
    assert [(each["id"], each["usd"]) for each in spend["subagents"]] == [("helper", 0.08016)]
    shown = project.run("report").stdout
    assert "used 21.3k tokens, $0.0854, 2 tool calls" in shown and "The work after blocks used 300 tokens" in shown
    project.run("report", "--html", "out.html")
    page = project.read("out.html")
    assert "The tokens of each turn" in page and "model-&lt;b&gt;" in page and "<b>" not in page


@pytest.mark.parametrize(
    ("turns", "suggested"),
    [
        ([Total(tokens=1000)] * 9, None),
        ([Total()] * 10, None),
        ([Total(tokens=41_000, priced=0.15, calls=12)] * 19 + [Total(tokens=10**7)], (90_000, 0.3, 30)),
        ([Total(tokens=5000, priced=1, unpriced={"m": ["input"]})] * 10, (10_000, None, None)),
    ],
)
def test_the_suggested_limit_is_twice_what_most_turns_need_and_ignores_a_runaway(turns, suggested):
    made = figures.suggest(turns)
    assert (made and (made.tokens, made.usd, made.calls)) == suggested


@pytest.mark.parametrize(("turns", "tokens"), [(1, 0), (3, 7), (5000, 10**7)])
def test_the_chart_has_a_bounded_number_of_bars(turns, tokens):
    shares = [Share(usage=Usage(input=tokens))]
    made = figures.sum_up([Spent(session="s", began=n, shares=shares, calls=1) for n in range(turns)], {}, Limits())
    assert min(turns, 140) <= len(page.token_chart(made.turns, made.limits).bars) <= min(turns, page.MAX_BARS)


def test_the_status_line_is_ahead_of_the_last_event_and_changes_nothing(project, agent):
    project.gate(spend={"tokens": "10k", "usd": 2, "on_over": "Stop"}, prices=PRICES)
    agent.prompt()
    agent.edit("src/app.py", "BUG\n")
    agent.respond(0, 5000)
    assert status_line(agent) == "5k/10k tokens · $0.10/$2.00 · 1 tool call\n"
    agent.respond(0, 6000)
    assert "[over-spend]" in agent.read().to_user
    agent.stop()
    assert status_line(agent) == "11k/10k tokens · $0.22/$2.00 · 2 tool calls · stopped · failed: job/no-bug\n"
    assert "11k of 10k tokens, $0.22 of $2.00, 2 tool calls, stopped at its limit" in project.run("status").stdout


def test_the_status_line_says_why_it_has_nothing_to_show(project, agent):
    assert status_line(agent) == "\n" and not (project.root / ".git/ontoref-hooks").exists()
    project.sow("job")
    assert "trust" in status_line(agent)
    for junk in ("", "[]", json.dumps({"session_id": "s", "cwd": "/\0"}), "[" * 10_000):
        assert "not understood" in project.sh(f"{shlex.quote(HOOK)} statusline", stdin=junk).stdout


def test_a_block_is_open_until_it_is_repaired_and_stays_repaired(project, agent):
    project.gate()
    assert agent.turn("src/app.py", "BUG\n").blocked
    assert project.json("status")["last_block"]["end"] == "open"
    agent.edit("src/app.py", "fixed\n")
    agent.stop()
    shown = project.run("status").stdout
    assert "job/no-bug: repaired" in shown and "BUG" not in shown
    project.run("pause")
    agent.turn("src/app.py", "BUG again\n")
    assert project.json("status")["last_block"]["end"] == "repaired"
