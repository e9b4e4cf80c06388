"""`pay`, as a person, a git hook and CI run it."""

import os
import pty
import shlex
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest
from faults import STATE, tampered
from harness import HOOK, eventually, is_running


def verdicts(answer):
    return {result["contract"]: result["verdict"] for result in answer["results"]}


def test_a_moment_runs_its_own_contracts_with_no_trust_and_no_budget(project):
    project.settings(budget="1s")
    project.sow("job", project.contract("turn", cost="1h"), project.contract("commit", pay_at="Commit"))
    assert verdicts(project.json("pay", "--at", "turn", "--all")) == {"turn": "green"}
    assert project.ran() == ["turn"]


def test_a_pipe_gets_plain_lines_and_the_output_of_each_failure(project):
    red = project.contract("red", r"printf '\033[31mwhat broke\033[0m\n'; exit 1")
    project.sow("job", red, project.contract("green", "echo chatter"))
    done = project.run("pay", "--at", "Turn", "--all", status=1)
    assert "\n  what broke\n" in done.stdout and "Ran 2 checks: 1 failed, 1 passed." in done.stdout
    assert "chatter" not in done.text and "\x1b" not in done.text


@pytest.mark.parametrize(
    ("contract", "keys", "at_commit", "at_receipt", "said"),
    [
        ({"run": "false"}, {}, 1, 1, "1 failed"),
        ({"run": "false", "on_fail": "Warn"}, {}, 0, 1, "1 failed"),
        ({"run": "./renamed.sh"}, {}, 0, 1, "[cannot-run]"),
        ({"run": "sleep 60", "timeout": "50ms"}, {}, 0, 1, "1 cut off"),
        ({}, {"titel": "typo"}, 0, 1, "[invalid]"),
        ({}, {"validity": {"probe": "exit 9", "on_unknown": "Skip"}}, 0, 0, "[validity-unknown]"),
        ({}, {"validity": {"probe": "exit 9", "on_unknown": "Stop"}}, 1, 1, "[validity-unknown]"),
    ],
)
def test_what_refuses_a_commit_and_what_fails_the_other_moments(project, contract, keys, at_commit, at_receipt, said):
    project.sow("job", *({"id": at, "run": "true", "pay_at": at} | contract for at in ("Commit", "Receipt")), **keys)
    assert said in project.run("pay", "--at", "Commit", "--all", status=at_commit).text
    assert said in project.run("pay", "--at", "Receipt", status=at_receipt).text


def test_a_damaged_state_changes_no_result(project):
    project.gate(project.contract("c", pay_at="Commit"))
    with closing(sqlite3.connect(project.root / STATE / "state.db")) as database, database:
        database.execute("UPDATE docs SET doc = replace(doc, 'signers', 'singers')")
    done = project.run("pay", "--at", "Commit", "--all")
    assert "1 passed" in done.stdout and "a damaged `trust` record" in done.stderr


@pytest.mark.parametrize(("at", "status", "said"), [("Commit", 0, "[internal-error]"), ("Receipt", 1, "has a fault")])
def test_a_bug_of_ours_is_told_and_refuses_no_commit(project, at, status, said):
    project.sow("job")
    *broken, _ = tampered("from ontoref_hooks.commands import pay\ndel pay.run")
    assert said in project.sh(shlex.join([*broken, "pay", "--at", at]), status=status).stderr


def test_a_branch_with_no_terms_commits_freely(project):
    assert "has no .ontoref/" in project.run("pay", "--at", "Commit").stderr


def test_a_wrong_ref_is_no_all_clear_at_commit(project):
    project.sow("job")
    assert "no commit `mian`" in project.run("pay", "--at", "Commit", "--since", "mian", status=1).stderr


def test_a_partly_staged_file_is_named_and_left_as_it_is(project):
    project.sow("job", project.contract("c", pay_at="Commit"))
    project.sh("echo BUG > src/app.py && git add src && echo fixed > src/app.py")
    assert "[unchecked] Only partly staged: src/app.py" in project.run("pay", "--at", "Commit").stderr
    assert project.sh("git show :src/app.py; cat src/app.py; git stash list").stdout == "BUG\nfixed\n"


def test_only_refute_runs_a_draft_and_the_others_say_why_not(project):
    project.sow("draft", *(project.contract(at, pay_at=at) for at in ("Receipt", "Refute")), validity=None)
    assert "Not due, inert: draft/Receipt" in project.run("pay", "--at", "Receipt", "--sow", "draft").stdout
    project.run("pay", "--at", "Refute", "--sow", "draft")
    assert project.ran() == ["Refute"]


def test_an_order_that_lacks_its_signature_is_not_passed_over_in_silence(project):
    project.sow("job", project.contract("c", pay_at="Receipt"))
    project.write(".ontoref/allowed_signers", "")
    assert "Not due, unsigned: job/c" in project.run("pay", "--at", "Receipt").stdout


def test_a_mistyped_sow_is_an_error(project):
    project.sow("checkout")
    assert "did you mean `checkout`" in project.run("pay", "--at", "Turn", "--sow", "chekout", status=1).stderr


def test_an_empty_ref_is_wrong_usage_and_no_all_clear(project):
    project.sow("job")
    assert "--since" in project.run("pay", "--at", "Commit", "--since", "", status=2).stderr


def test_its_time_replaces_the_stated_cost_and_its_pass_is_reused(project):
    project.gate(project.contract("c", cost="1h"))
    (result,) = project.json("pay", "--at", "Turn", "--all")["results"]
    assert project.json("dry-run", "--all")["due"][0]["action"] == "cached"
    project.write("src/app.py", "changed\n")
    (due,) = project.json("dry-run")["due"]
    assert (due["action"], due["estimated_s"]) == ("run", result["elapsed_s"])


def test_it_settles_the_pending_work_that_it_runs_though_the_work_is_committed(project, agent):
    project.gate(project.contract("whole", cost="1h"), project.contract("each", "cat {files}", cost="1h"))
    agent.edit("src/new.py", "short-lived\n")
    assert "[over-budget]" in agent.turn("src/app.py", "changed\n").to_user
    project.sh("rm src/new.py")
    project.commit()

    assert verdicts(project.json("pay", "--at", "Turn")) == {"whole": "green", "each": "green"}
    assert project.json("status")["debt"] == []


def test_pending_work_stands_for_the_files_that_were_not_run(project, agent):
    project.gate(project.contract("each", "cat {files}", cost="1h"))
    agent.turn("src/app.py", "changed\n")
    project.run("pay", "--at", "Turn", "src/lib.py")
    assert [debt["contract"] for debt in project.json("status")["debt"]] == ["job/each"]


def start(project, *arguments, **streams):
    command = [HOOK, "pay", "--at", "Turn", "--all", *arguments]
    return subprocess.Popen(command, cwd=project.root, env=project.env | {"TERM": "xterm"}, **streams)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_child_and_no_result(project, number):
    pids = project.scratch / "pids"
    project.sow("job", project.contract("c", f"(trap '' INT TERM; exec sleep 600) & echo $$ $! > {pids}; wait"))
    pay = start(project, "--json", stdout=subprocess.PIPE)
    started = eventually(lambda: pids.exists() and pids.read_text().split())

    pay.send_signal(number)

    assert (pay.communicate()[0], pay.returncode) == (b"", 130)
    eventually(lambda: not any(map(is_running, started)))


def test_a_terminal_shows_what_is_running_before_it_ends(project):
    release = project.scratch / "release"
    os.mkfifo(release)
    project.sow("job", project.contract("slow", f"cat {release}"))
    screen, terminal = pty.openpty()
    pay = start(project, stdout=terminal, stderr=terminal)

    def read_up_to(text, shown=b""):
        while text not in shown:
            shown += os.read(screen, 4096)
        return shown

    assert b"passed" not in read_up_to(b"job/slow")
    release.write_text("")
    assert b"\x1b[?25h" in read_up_to(b"1 passed")  # the cursor is back
    assert pay.wait() == 0
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("run", ["! grep -rn BUG src", "! grep -Hn BUG {files}"])
def test_a_failure_whose_findings_were_all_on_record_refuses_no_commit(project, run):
    def commit(status):
        project.sh("git add -A")
        return project.run("pay", "--at", "Commit", "--known-reds", "allow", status=status).text

    project.write("src/app.py", "BUG old\n")
    project.gate(project.contract("c", run, pay_at="Commit"))
    project.run("pay", "--at", "Commit", "--all", status=1)
    project.write("src/app.py", "more\nBUG old\n")
    assert "[inherited]" in commit(0)
    project.run("pay", "--at", "Commit", status=1)
    project.write("src/app.py", "BUG old\nmore\nBUG new\n")
    assert "BUG new" in commit(1) and "BUG new" in commit(1)


def test_since_alone_runs_turn_and_commit_together(project):
    project.gate(*(project.contract(moment, pay_at=moment) for moment in ("Turn", "Commit", "Receipt")))
    project.write("src/app.py", "changed\n")
    project.run("pay", "--since", "HEAD")
    assert sorted(project.ran()) == ["Commit", "Turn"]
    project.run("pay", status=2)
