"""`planner`: a program that says what is due, in place of the built-in planner."""

import json

import pytest
from harness import NO_BUG

THEIRS = {"sow": "theirs", "contract": "c", "run": NO_BUG}


def planner(project, script):
    project.write("plan.sh", script)
    project.settings(planner=["sh", "plan.sh"])


def printing(*due):
    return f"cat <<'END'\n{json.dumps({'due': due})}\nEND\n"


def test_it_is_told_the_moment_and_the_paths_and_stands_in_for_the_terms(project):
    project.sow("ours", project.contract("c", pay_at="Commit"))
    planner(project, '{ echo "$@"; cat; } > ../asked\n' + printing(THEIRS))
    answer = project.json("pay", "--at", "Commit", "two\nlines", "app.py", cwd=project.root / "src")
    assert [(result["sow"], result["verdict"]) for result in answer["results"]] == [("theirs", "green")]
    assert project.read("../asked") == "--at Commit\nsrc/app.py\0src/two\nlines\0"


def test_a_turn_is_blocked_for_what_it_plans(project, agent):
    planner(project, printing(THEIRS))
    project.trust()
    assert "theirs/c" in agent.turn("src/app.py", "BUG\n").reason


def test_a_scope_narrows_the_files_that_a_contract_is_given(project):
    planner(project, printing(THEIRS | {"run": f"echo {{files}} > {project.tally}", "dir": "src", "scope": "lib.py"}))
    project.run("pay", "--at", "Turn", "--all")
    assert project.ran() == ["./lib.py"]


def test_dry_run_asks_it_only_once_it_is_trusted_and_it_may_be_built_on_dry_run(project):
    project.sow("ours", project.contract("c"))
    planner(project, f'echo asked > {project.tally}; exec xargs -0 ontoref-hook dry-run --json "$@"')
    done = project.run("dry-run", "src")
    assert "is not known" in done.stdout and "[untrusted] The planner" in done.stderr and project.ran() == []
    project.trust()
    assert project.due("src") == ["ours/c"] and project.ran() == ["asked"]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo no registry >&2; exit 3", '[cannot-run] The planner "sh plan.sh" failed: "no registry"'),
        ("echo hello", "printed no plan (is not valid JSON"),
        (printing({"sow": "a", "contract": "b"}), "`run` is missing"),
        (printing(THEIRS | {"dir": "../.."}), "inside the repository"),
        (printing(THEIRS | {"action": "stop"}), "[validity-unknown]"),
    ],
)
def test_without_a_plan_to_run_pay_fails(project, script, said):
    planner(project, script)
    assert said in project.run("pay", "--at", "Receipt", status=1).stderr


def test_pay_settles_what_a_turn_could_not_plan(project, agent):
    planner(project, "[ -e ../fixed ] || exit 1\n" + printing(THEIRS))
    project.trust()
    agent.turn("src/app.py", "changed\n")
    assert project.json("status")["unplanned_paths"] == ["src/app.py"]
    project.sh("touch ../fixed")
    project.run("pay", "--at", "Turn")
    assert project.json("status")["unplanned_paths"] == []
