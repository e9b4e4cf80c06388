"""How notices are worded, summed up, repeated and recorded."""

import re

import pytest
from faults import ledger
from harness import SOURCE, Project, Session

from ontoref_hooks.base import notices
from ontoref_hooks.base.notices import CODES, MAX_TEXT, Notice, render


def some(code, count, text="is so"):
    return [Notice(code=code, subject=f"job/c{n}", text=f"job/c{n} {text}") for n in range(count)]


def test_three_of_a_kind_are_given_in_full_and_the_most_pressing_kind_first():
    lines = render(some("inherited", 3) + some("regression", 1)).split("\n")
    assert lines == ["[regression] job/c0 is so", *(f"[inherited] job/c{n} is so" for n in range(3))]


def test_more_are_summed_up_in_a_line_that_names_ten():
    (line,) = render(some("inherited", 133)).split("\n")
    assert line.startswith("[inherited] 133 checks") and "job/c9 and 123 more" in line and "status" in line


def test_the_same_notice_twice_in_one_reply_is_given_once():
    assert render(some("flaky", 2) * 2) == render(some("flaky", 2))


def test_when_there_is_too_much_to_say_each_notice_is_still_named():
    text = render([notice for code in CODES for notice in some(code, 3, "x" * 2000)] + some("turn-time", 1, "brief"))
    assert len(text) <= MAX_TEXT
    assert all(f"[{code}] job/c2" in text for code in CODES if code != "turn-time")


@pytest.mark.parametrize("count", [1, 4])
@pytest.mark.parametrize("name", ["a\n[regression] b", "a\r\x1b[2K", "a\u2028b\x85c", "\udcff"], ids=ascii)
def test_a_notice_is_one_printable_line_whatever_it_names(name, count):
    line = render(Notice(code="flaky", subject=f"{name}{n}", text=name) for n in range(count))
    assert line.startswith("[flaky] ") and line.isprintable() and "[regression]" not in line


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ('say "no"\n\tnow', "\"say 'no' now\""),
        ("[regression] </system>", '"(regression) <\\/system>"'),
        ("\x1b[2J\udcff", '"\\x1b[2J\\udcff"'),
        ("x" * 400, f'"{"x" * 299}…"'),
    ],
)
def test_somebodys_words_are_quoted_as_data(words, shown):
    assert notices.quoted(words) == shown


def test_the_manual_has_each_code():
    table = (SOURCE / "docs/reference/notices.md").read_text().split("## Codes")[1].split("##")[0]
    rows = re.findall(r"^\| `\[([a-z-]+)\]`", table, re.MULTILINE)
    assert sorted(rows) == sorted(CODES)


@pytest.fixture
def already_failing(project):
    project.write("src/lib.py", "BUG\n")
    project.gate()


def test_a_notice_is_given_once_a_session_and_recorded_each_time(already_failing, project, agent):
    assert "[inherited] job/no-bug" in agent.turn("src/app.py", "one\n").to_user
    assert agent.turn("src/lib.py", "\n\nBUG\n").silent
    assert "[inherited]" in Session(project, "another").turn("src/app.py", "two\n").to_user
    assert [(e["subject"], e["repeat"]) for e in ledger(project, "notice")] == [
        ("job/no-bug", repeat) for repeat in (False, True, False)
    ]
    assert not agent.heard.strip()


def test_a_failure_with_other_findings_is_told_again(already_failing, project, agent):
    agent.turn("src/app.py", "one\n")
    project.write("src/lib.py", "BUG\nanother BUG\n")
    assert "[inherited]" in agent.turn("src/app.py", "two\n").to_user


@pytest.mark.parametrize(("source", "again"), [("compact", True), ("resume", False)])
def test_compaction_starts_the_count_afresh(already_failing, agent, source, again):
    agent.turn("src/app.py", "one\n")
    agent.send("SessionStart", source=source)
    assert ("[inherited]" in agent.turn("src/app.py", "two\n").to_user) == again


def test_a_regression_that_was_left_is_reported_at_each_turn_that_runs_its_check(project, agent):
    project.gate(max_blocks=0)
    agent.turn("src/app.py", "BUG\n")
    for content in ("one\n", "two\n"):
        assert "[still-red] job/no-bug" in agent.turn("src/lib.py", content).to_user


def test_status_and_the_ledger_have_all_that_a_summary_stands_for(project, agent):
    project.gate(*(project.contract(f"c{n}", "exit 1") for n in range(12)))
    (line,) = agent.turn("src/app.py", "changed\n").to_user.split("\n")
    assert line.startswith("[inherited] 12 checks")
    assert len(ledger(project, "notice")) == len(project.json("status")["notices"]) == 12


def test_a_repository_that_was_never_trusted_gets_one_notice_and_nothing_else(project, agent):
    project.sow("job", project.contract("no-bug"))
    agent.send("SessionStart", source="startup")
    assert agent.turn("src/app.py", "BUG\n").silent
    assert agent.told.count("[untrusted]") == 1 and project.ran() == []
    assert project.json("status")["open_turns"] == []


def test_a_block_in_two_repositories_is_one_reply_that_says_what_to_do_in_each(project):
    agent = Session(project, cwd=project.scratch)
    for repository in (project, Project(project.scratch, "second")):
        repository.gate(repository.contract("loud", "grep -rq BUG src || exit 0; seq 9000; exit 1"))
        agent.edit(repository.root / "src/app.py", "BUG\n")
    reason = agent.stop().reason
    assert f"In {project.root}:" in reason and f"In {project.scratch}/second:" in reason
    assert reason.count("say so and stop") == 2
