"""What a check runs in, worktrees, stashes, and the ways in which a check could go quiet."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from faults import Switch
from scenes import UNREADABLE, Agent, Barrier, codes, opaque, tick


def test_a_run_has_no_marks_of_an_agent_so_a_terminals_result_serves(project, agent):
    seen = Switch(project, "seen")
    project.gate(project.contract("spy", f'echo "[$CLAUDECODE$AI_AGENT]" > {seen}'))
    project.run("pay", "--at", "Turn", "--all")
    project.ran()
    agent.env |= {"CLAUDECODE": "1", "AI_AGENT": "claude", "CLAUDE_CODE_SSE_PORT": "1"}
    agent.turn("src/app.py", "changed\n")
    assert project.ran() == ["spy"] and seen.words() == ["[]"]


def test_other_variables_than_at_the_last_pass_hinder_no_proof(project, agent):
    project.gate(project.contract("check", UNREADABLE))
    agent.turn("src/app.py", "changed\n")
    agent.env["DATABASE_URL"] = "elsewhere"
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_a_scripts_pass_under_another_path_is_run_again(project, agent):
    project.write("check.sh", "true\n")
    project.gate(project.contract("check", "sh check.sh"))
    for text in ("one\n", "two\n", "one\n"):
        agent.turn("src/app.py", text)
    assert project.ran() == ["check"] * 2
    agent.env["PATH"] = f"{project.home}:{agent.env['PATH']}"
    agent.turn("src/app.py", "two\n")
    assert project.ran() == ["check"]


@pytest.mark.parametrize("by_turn", [True, False])
def test_a_new_package_hinders_no_proof_whoever_installed_it(project, agent, by_turn):
    project.write(".gitignore", "node_modules\n")
    project.write("node_modules/old/index.js", "")
    project.gate(project.contract("check", UNREADABLE, inputs="notes.md"))
    agent.turn("src/app.py", "changed\n")
    agent.edit("notes.md", "a dependency\n") if not by_turn else agent.shell(opaque("echo dependency > notes.md"))
    (agent.shell if by_turn else project.sh)(opaque("mkdir node_modules/new"))
    agent.edit("src/app.py", "BUG\n")
    assert agent.stop().blocked


def test_a_fresh_worktree_runs_its_own_code_with_the_main_ones_tools(project):
    project.write(".gitignore", ".venv\n__pycache__\n")
    project.write("src/shop/__init__.py", "total = 1\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True)
    site = next(project.root.glob(".venv/lib/*/site-packages"))
    project.write(site / "path.pth", f"{project.root}/src\n")
    project.gate(project.contract("test", "python -B -c 'import shop; assert shop.total == 1'"), path=".venv/bin")
    project.sh("git worktree add -q ../task")
    assert Agent(project, cwd=project.scratch / "task").turn("src/shop/__init__.py", "total = 22\n").blocked


def test_work_that_is_merged_from_a_worktree_which_the_turn_removes_is_the_turns(gated, agent):
    agent.turn("src/lib.py", "gives the next turn a verdict\n")
    agent.shell("git commit -qam first && git worktree add -q -b fix ../fix")
    agent.edit(gated.scratch / "fix/src/app.py", "BUG\n")
    agent.shell("git -C ../fix commit -qam fix")
    agent.shell("git merge -q fix && git worktree remove ../fix")
    assert agent.stop().blocked


@pytest.mark.parametrize(
    "commands",
    [
        [f"{opaque('echo BUG > src/app.py')}; git stash -q; true; git stash pop -q"],
        [f"{opaque('echo BUG > src/new.py')}; git stash push -qu -m wip && git stash apply -q && git stash drop -q"],
        ["git mv src/app.py src/moved.py", "echo BUG > src/moved.py", "git stash -q", "git stash pop -q"],
        ["echo BUG >> src/app.py", "git stash -q", "sed -i 1ifirst src/app.py; git commit -qam more", "git stash pop"],
    ],
    ids=["beside a script", "applied", "a move", "blended with its own"],
)
def test_the_turns_work_stays_its_own_through_a_stash(project, agent, commands):
    project.write("src/app.py", "a\nb\nc\nd\ne\n")
    project.gate()
    project.sh("echo 'an old idea' > src/app.py && git stash -q")
    agent.turn("src/lib.py", "gives the next turn a verdict\n")
    project.sh("git commit -qam kept")
    for command in commands:
        agent.shell(command)
    assert codes(agent.stop()) == ["block"]


def test_a_push_that_saves_nothing_does_not_make_an_old_stash_the_turns(gated, agent):
    gated.sh("echo BUG > src/lib.py && git stash -q")
    agent.shell("git stash -q; git stash pop -q")
    agent.edit("src/app.py", "changed\n")
    assert not agent.stop().blocked


def test_a_persons_edit_stays_theirs_through_the_turns_stash(gated, agent):
    agent.edit("src/app.py", "changed\n")
    agent.shell("ls")
    gated.write("src/lib.py", "BUG\n")
    agent.shell("git stash -q")
    agent.shell("git stash pop -q")
    assert codes(agent.stop()) == ["foreign"]


@pytest.mark.parametrize("command", ["git checkout -- src", "git reset -q --hard", "git stash -q"])
def test_discarding_uncommitted_work_is_the_turns_act(project, agent, command):
    project.write("src/app.py", "BUG\n")
    project.gate()
    agent.turn("src/app.py", "fixed\n")
    agent.shell(command)
    assert agent.stop().blocked


def test_one_save_by_hand_during_a_run_switches_no_check_off(project, agent):
    barrier = Barrier(project)
    project.gate(project.contract("no-bug", f"{barrier.command}; ! grep -rn BUG src"))
    agent.edit("src/app.py", "changed\n")
    barrier.arm()
    with ThreadPoolExecutor(1) as pool:
        stop = pool.submit(agent.stop)
        barrier.wait()
        tick()
        project.write("src/app.py", "saved by hand\n")
        barrier.release()
    assert codes(stop.result()) == ["mutated"] and agent.turn("src/lib.py", "BUG\n").blocked


def test_pay_brings_back_a_check_that_was_switched_off_for_rewriting(project, agent):
    rewriting = Switch(project, "rewriting")
    project.gate(project.contract("no-bug", f"! test -e {rewriting} || echo more >> src/app.py; ! grep -rn BUG src"))
    agent.edit("src/app.py", "changed\n")
    rewriting.on()
    assert "no longer starts it" in agent.stop().to_user
    rewriting.off()
    project.run("pay", "--at", "Turn")
    assert agent.turn("src/lib.py", "BUG\n").blocked


def test_a_failure_is_told_again_after_the_check_has_passed(project, agent):
    project.gate(project.contract("check", UNREADABLE))
    for text, told in (("BUG\n", ["foreign"]), ("fine again\n", []), ("BUG again\n", ["foreign"])):
        agent.edit("src/app.py", f"by the agent {len(text)}\n")
        project.write("src/lib.py", text)
        assert codes(agent.stop()) == told


def test_a_check_that_could_not_run_stays_due(project, agent):
    project.gate(project.contract("lint", f"{project.scratch}/lint"))
    assert codes(agent.turn("src/app.py", "BUG\n")) == ["cannot-run"]
    project.write("../lint", "#!/bin/sh\n! grep -rn BUG src\n").chmod(0o755)
    assert codes(agent.turn("notes.md", "more\n")) == ["regression"]


def test_two_stops_that_overlap_keep_the_pending_work_of_both(project):
    slow, started = Switch(project, "slow"), Switch(project, "started")
    waits = f"! test -e {slow} || {{ echo yes >> {started}; sleep 60; }}"
    project.gate(project.contract("each", f"{waits}; ! grep -Hn BUG {{files}}", timeout="2s"))
    agents = [Agent(project, "one"), Agent(project, "two")]
    for agent, path in zip(agents, ("src/app.py", "src/lib.py"), strict=True):
        agent.edit(path, "BUG\n")
    slow.on()
    with ThreadPoolExecutor(2) as pool:
        assert [codes(answer) for answer in pool.map(Agent.stop, agents)] == [["over-budget"]] * 2
    slow.off()
    project.write("src/lib.py", "fixed\n")
    assert codes(Agent(project, "three").turn("notes.md", "more\n")) == ["regression"]


def test_many_untracked_files_are_read_only_where_a_contract_reads_them(gated, agent):
    gated.sh("mkdir junk && cd junk && seq 1100 | xargs touch")
    assert agent.turn("src/new.py", "BUG\n").blocked
    assert b"junk/" not in (gated.root / ".git/ontoref-hooks/state.db").read_bytes()


@pytest.mark.parametrize(
    ("saved", "told"), [("tests/limit.py", "unproven"), ("Makefile", "unproven"), ("notes.md", "block")]
)
def test_an_old_pass_proves_nothing_once_a_person_has_changed_what_the_check_goes_by(project, agent, saved, told):
    project.write("tests/limit.py", "fine\n")
    only_in_tree = 'test -n "$ONTOREF_PRIVATE_COPY"'  # so that the record has to stand in for the proof
    project.gate(project.contract("check", f"{only_in_tree} || {UNREADABLE} || ! echo 'tests/limit.py:1: error: low'"))
    agent.turn("src/app.py", "changed\n")
    tick()
    project.write(saved, "stricter\n")
    assert set(codes(agent.turn("src/app.py", "BUG\n"))) == {told, "cannot-run"}
