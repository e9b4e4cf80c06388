"""The report, from real turns and from ledgers whose sums are known."""

import contextlib
import re

import pytest

from ontoref_hooks.commands.report import figures
from ontoref_hooks.commands.report.page import MAX_BARS
from ontoref_hooks.repo import worktree
from ontoref_hooks.state.ledger import Entry, RunEntry
from ontoref_hooks.state.records.checks import Cost
from ontoref_hooks.state.store import Store
from ontoref_hooks.terms.model import Contract


def page(project):
    project.run("report", "--html", project.scratch / "report.html")
    return (project.scratch / "report.html").read_text()


@contextlib.contextmanager
def ledger(project):
    with contextlib.closing(Store.open(worktree.at(str(project.root)))) as store:
        kinds = {kind.kind: kind for kind in Entry.__subclasses__()}
        yield lambda kind, **facts: store.record(kinds[kind](**facts))
        store.commit()


def test_an_empty_ledger_has_no_figures(project, agent):
    project.gate()
    agent.prompt("What does this do?")
    agent.stop()
    report = project.json("report")
    assert (report["since"], report["turns"], report["wait_s"]) == (None, 0, None)
    assert [(c["contract"], c["runs"], c["median_s"]) for c in report["contracts"]] == [("job/no-bug", 0, None)]
    for text in (project.run("report").stdout, page(project)):
        assert "Nothing is on record" in text and "only asks a question" in text and "job/no-bug" in text


def test_one_turn_is_its_own_median_and_worst(project, agent):
    project.gate()
    agent.turn("src/app.py", "better\n")
    report = project.json("report")
    assert report["turns"] == 1 and len(set(report["wait_s"].values())) == 1 and report["wait_s"]["worst"] > 0
    assert "1 turn ended" in project.run("report").stdout and page(project).count("<rect") == 2


def test_runs_hits_and_blocks_are_those_that_took_place(project, agent):
    project.gate()
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.edit("src/app.py", "fixed\n")
    agent.stop()
    assert agent.turn("src/app.py", "BUG on purpose\n").blocked
    assert [turn["end"] for turn in project.json("report")["blocked_turns"]] == ["open", "repaired"]
    agent.stop()
    report = project.json("report")
    assert [(turn["end"], turn["contracts"]) for turn in report["blocked_turns"]] == [
        ("not-repaired", ["job/no-bug"]),
        ("repaired", ["job/no-bug"]),
    ]
    (contract,) = report["contracts"]
    assert contract["runs"] == len(project.ran()) == contract["reds"] + 4  # three proofs and the repair passed
    assert (contract["blocked_turns"], report["outcomes"]) == (2, {"green": 1, "red": 1})

    agent.turn("src/app.py", "fixed\n")  # this content has passed before
    assert project.json("report")["contracts"][0]["cache_hits"] == contract["cache_hits"] + 1


def test_what_pay_runs_is_no_part_of_a_turns_wait(project):
    project.gate(project.contract("nap", "sleep 0.01"))
    project.run("pay", "--at", "Turn", "--all")
    (contract,) = project.json("report")["contracts"]
    assert contract["total_s"] >= 0.01 and contract["in_turns_s"] == 0


def test_a_run_that_watch_dropped_is_not_counted(project):
    project.gate()
    with ledger(project) as record:
        record("run", contract="job/no-bug", at_moment="Turn", role="watch", verdict="timeout", s=20)
    assert [(c["runs"], c["timeouts"]) for c in project.json("report")["contracts"]] == [(0, 0)]


def test_a_contract_that_is_too_expensive_is_pending_and_should_move_until_it_leaves_force(project, agent):
    project.gate(project.contract("slow", cost="8m"))
    agent.turn("src/app.py", "better\n")
    report = project.json("report")
    assert [(debt["contract"], debt["why"]) for debt in report["debt"]] == [("job/slow", "over-budget")]
    assert report["moves"] == [{"contract": "job/slow", "from": "Turn", "to": "Commit", "cost_s": 480}]
    project.run("sow", "archive", "job")
    report = project.json("report")
    assert report["debt"] == report["moves"] == []


def test_the_whole_run_of_a_suite_whose_tests_are_selected_stays_at_commit(project):
    selected = {"id": "tests", "run": "true", "pay_at": "Turn", "select": "pytest"}
    project.gate(selected, {"id": "all", "run": "true", "pay_at": "Commit"})
    project.run("pay", "--at", "Commit", "--all")
    assert project.json("report")["moves"] == []


def test_a_warning_is_counted_when_it_is_given_and_a_pause_is_told(project, agent):
    project.gate()
    for _ in range(2):
        agent.before("Bash", command="ontoref-hook pause")
    project.run("pause")
    report = project.json("report")
    assert (report["notices"], report["pauses"]) == ({"actor-mismatch": 1}, 1)
    assert [warning["subject"] for warning in report["warnings"]] == ["`ontoref-hook pause`"]


def test_ten_thousand_turns_over_133_contracts_add_up(project):
    project.gate(*(project.contract(f"c{number}") for number in range(133)), budget="9s")
    with ledger(project) as record:
        for number in range(10_000):
            name, wait = f"job/c{number % 133}", (number * 7 % 10_000 + 1) / 1000  # 1 ms to 10 s, each once
            record("run", contract=name, at_moment="Turn", role="stop", verdict="green", s=0.5)
            record("hit", contract=name)
            record("turn", outcome="green", s=wait, budget_s=9, runs=1, hits=1, blocks=0)
    report = project.json("report")
    assert report["wait_s"] == pytest.approx({"median": 5.0005, "p95": 9.5, "worst": 10}, abs=0.00051)
    assert (report["turns"], report["turns_over_budget"]) == (10_000, 1000)
    sums = [(c["runs"], c["cache_hits"], c["total_s"]) for c in report["contracts"]]
    assert sums == [(76, 76, 38)] * 25 + [(75, 75, 37.5)] * 108
    assert "--json and --html list 113 more" in project.run("report").stdout
    html = page(project)
    assert html.count("<rect") == MAX_BARS + 133 and ": 10s, passed" in html and len(html) < 150_000


def test_users_text_stays_text(project, agent):
    project.gate({"id": "<b>&amp;", "run": "true", "pay_at": "Turn", "cost": "8m"})
    agent.turn("src/app.py", "better\n")
    agent.before("Bash", command="ontoref-hook pause '<img src=x>\x1b[2J\udcff'")
    html = page(project)
    assert "job/&lt;b&gt;&amp;amp;" in html and "&lt;img src=x&gt;" in html
    assert not re.search("<b>|<img|<script|\x1b|https?:", html) and "\x1b" not in project.run("report").stdout


def test_json_stays_alone_on_stdout_beside_a_page(project):
    project.gate()
    assert project.json("report", "--html", "out.html")["turns"] == 0
    assert project.read("out.html").startswith("<!doctype html>")


def test_a_page_that_cannot_be_written_is_a_plain_error(project):
    project.gate()
    assert "missing/out.html: No such file" in project.run("report", "--html", "missing/out.html", status=1).stderr


@pytest.mark.parametrize(
    ("pay_at", "cost", "runs", "to"),
    [
        ("Turn", Cost(measured=8), [9, 8], "Commit"),
        ("Turn", Cost(measured=7), [7, 7], None),
        ("Turn", Cost(measured=20), [1, 1, 20], None),  # one cold run
        ("Turn", Cost(measured=1), [20, 20, 1], None),  # it has become quick
        ("Turn", Cost(), [20, 20], None),  # its terms have changed since
        ("Turn", Cost(at_least=14), [15, 14], "Commit"),
        ("Turn", Cost(measured=9), [1] * 50 + [9] * 5, "Commit"),
        ("Commit", Cost(measured=2), [2, 3], "Turn"),
        ("Commit", Cost(measured=5), [5], None),
        ("Commit", Cost(), [], None),
        ("Receipt", Cost(measured=0.1), [0.1], None),
    ],
)
def test_a_contract_moves_when_its_last_and_its_recent_runs_agree(pay_at, cost, runs, to):
    contract = Contract(sow="job", id="check", run="true", source="job.toml", pay_at=pay_at)
    move = figures.advise_move(
        contract, cost, [RunEntry(contract="", at_moment="", role="", verdict="", s=seconds) for seconds in runs], 30
    )
    assert (move and move.to) == to


def test_a_slow_suite_whose_tests_are_selected_stays_in_the_turn():
    contract = Contract(sow="job", id="tests", run="pytest", source="job.toml", pay_at="Turn", select="pytest")
    assert figures.advise_move(contract, Cost(measured=300), [], 30) is None
