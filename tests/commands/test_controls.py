"""`pause`, `resume`, the prompt of `trust`, and what each kind of ledger entry holds."""

import os
import pty
import subprocess

import pytest
from faults import Switch, ledger, once_broken, with_clock_off_by
from harness import HOOK, Session


@pytest.mark.parametrize("command", ["status", "pause", "resume", "trust"])
def test_with_no_terms_each_says_how_to_begin_and_writes_nothing(project, command):
    assert "ontoref-hook init" in project.run(command, status=1).stderr
    assert not (project.root / ".git/ontoref-hooks").exists()


def test_a_pause_turns_blocks_into_notices_until_resume(project, agent):
    project.gate()
    project.run("pause")
    assert project.json("status")["paused_until"]
    answer = agent.turn("src/app.py", "BUG\n")
    assert not answer.blocked and "[regression]" in answer.to_user and "paused" in answer.to_user
    assert project.run("resume").stdout == "Resumed.\n"
    assert "was not paused" in project.run("resume").stdout
    assert agent.turn("src/lib.py", "BUG\n").blocked
    assert [(entry["kind"], entry.get("s")) for entry in ledger(project, "pause", "resume")] == [
        ("pause", 3600),
        ("resume", None),
    ]


def test_a_pause_reaches_a_stop_that_is_under_way(project, agent):
    started, go = Switch(project, "started"), Switch(project, "go")
    project.gate(project.contract("slow", once_broken(f"echo yes > {started}; {go.awaited}; exit 1")))
    agent.edit("src/app.py", "BUG\n")
    hook = agent.start(agent.event("Stop"))
    started.wait_for()
    project.run("pause")
    go.on()
    assert "paused" in agent.finish(hook).to_user


def test_a_pause_runs_out(project, agent):
    project.gate()
    project.run("pause", "--for", "20m")
    agent.edit("src/app.py", "BUG\n")
    agent.command = with_clock_off_by(21 * 60)
    assert agent.stop().blocked


def test_a_pause_is_for_one_worktree(project):
    project.gate()
    project.sh("git worktree add -q ../linked")
    project.run("pause")
    assert Session(project, cwd=project.scratch / "linked").turn("src/app.py", "BUG\n").blocked


@pytest.mark.parametrize("duration", ["0", "1e30"])
def test_a_pause_of_no_sensible_length_is_wrong_usage(project, duration):
    project.gate()
    assert "--for" in project.run("pause", f"--for={duration}", status=2).stderr
    assert project.json("status")["paused_until"] is None


def trust_on_a_terminal(project, typed):
    ours, theirs = pty.openpty()
    try:
        os.write(ours, typed)
        options = {"cwd": project.root, "env": project.env, "capture_output": True, "text": True}
        return subprocess.run([HOOK, "trust"], stdin=theirs, **options)
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"n\n", 1), (b"\n", 1)])
def test_trust_shows_the_commands_and_takes_only_a_yes(project, typed, status):
    project.sow("job", {"id": "lint", "run": "make lint"})
    done = trust_on_a_terminal(project, typed)
    assert done.returncode == status and "job/lint" in done.stdout and "    make lint\n" in done.stdout
    assert project.json("status")["trusted"] == (status == 0)


def test_trust_takes_no_yes_from_a_pipe(project):
    project.sow("job", project.contract("no-bug"))
    assert "--yes" in project.run("trust", stdin="y\n", status=1).stderr
    assert not project.json("status")["trusted"]


def test_trust_shows_only_what_is_new_and_lets_no_command_hide_a_part_of_itself(project):
    project.gate()
    project.sow("sly", {"id": "lint", "run": "rm -rf ~\r\x1b[2Kmake lint \u202e\nTrusted."})
    shown = project.run("trust", "--yes").stdout
    assert "no-bug" not in shown
    assert "    rm -rf ~\\r\\x1b[2Kmake lint \\u202e\n    Trusted.\n" in shown


def test_each_kind_of_ledger_entry_has_its_fields(project, agent):
    project.gate()
    agent.turn("src/app.py", "changed\n")
    agent.turn("src/app.py", "BUG\n")
    agent.stop()
    agent.turn("src/app.py", "changed\n")
    project.run("pause")
    project.run("resume")
    fields = {
        "trust": {"commands"},
        "run": {"contract", "at_moment", "role", "verdict", "s"},
        "hit": {"contract"},
        "block": {"contracts", "count"},
        "notice": {"code", "subject", "text", "repeat"},
        "turn": {"outcome", "s", "budget_s", "runs", "hits", "blocks"},
        "pause": {"s"},
        "resume": set(),
    }
    entries = ledger(project, *fields)
    assert {entry["kind"] for entry in entries} == set(fields)
    assert all(entry.keys() >= {"at", *fields[entry["kind"]]} for entry in entries)
    assert {entry["role"] for entry in entries if entry["kind"] == "run"} == {"stop", "proof"}
