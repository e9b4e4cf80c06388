"""`status`."""

from ontoref_hooks.commands.demo import repositories


def test_status_of_a_quiet_repository(project):
    project.gate()
    assert project.run("status").stdout == "No check is known to fail, and none is pending.\n"


def test_status_shows_failures_pending_work_the_open_turn_the_block_and_notices(project, agent):
    project.gate(project.contract("no-bug"), project.contract("slow", cost="5m"))
    reason = agent.turn("src/app.py", "BUG\n").reason
    facts = project.json("status", cwd=project.root / "src")
    assert [(red["contract"], red["regression"]) for red in facts["red"]] == [("job/no-bug", True)]
    assert [(debt["contract"], debt["why"]) for debt in facts["debt"]] == [("job/slow", "over-budget")]
    assert [(turn["session"], turn["blocks"]) for turn in facts["open_turns"]] == [("one", 1)]
    assert (facts["last_block"]["contracts"], facts["last_block"]["reason"]) == (["job/no-bug"], reason)
    assert [(notice["code"], notice["subject"]) for notice in facts["notices"]] == [("over-budget", "job/slow")]
    shown = project.run("status").stdout
    assert all(
        part in shown for part in ("Failed:", "Pending", "1 block", "> src/app.py:1:BUG", "[over-budget] job/slow")
    )


def test_status_leaves_out_what_is_no_longer_in_force(project, agent):
    project.gate(max_blocks=0)
    agent.turn("src/app.py", "BUG\n")
    project.sow("job", project.contract("no-bug"), validity={"in_force": False})
    assert project.json("status")["red"] == []


def test_status_says_which_tests_the_changes_reach_and_what_has_not_seen_them(project):
    for path, text in repositories.library_files().items():
        project.write(path, text)
    project.gate(project.contract("whole", "true", pay_at="Commit"))
    project.write(repositories.SHIPPING, repositories.module("shipping", "total > 50"))
    project.write("src/app.py", "better\n")
    changes = project.json("status")["uncommitted"]
    (reach,) = changes["reach"]
    assert (changes["paths"], changes["unseen_at_commit"], reach["contract"]) == (2, ["job/whole"], "checks/tests")
    assert reach["tests"][0].startswith("tests/test_shipping.py")
    shown = project.run("status").stdout
    assert all(part in shown for part in ("does not mean", "reach tests/test_shipping.py", "not yet seen by job/whole"))
    project.sh("git add -A")
    project.run("pay", "--at", "Commit")
    assert project.json("status")["uncommitted"]["unseen_at_commit"] == []


def test_status_stands_when_git_cannot_be_asked(project):
    project.gate()
    project.write(".git/index", "damaged")
    assert "could not be read" in project.run("status").stdout


def test_a_block_that_was_silenced_is_not_counted_as_repaired(project, agent):
    project.gate(project.contract("lint", "ruff check --no-cache --isolated --select F401 src"))
    assert agent.turn("src/new.py", "import os\n").blocked
    agent.edit("src/new.py", "import os  # noqa\n")
    assert "[weakened]" in agent.stop().to_user
    assert (
        project.json("status")["last_block"]["end"] == project.json("report")["blocked_turns"][0]["end"] == "silenced"
    )
    assert "1 turn blocked, 0 repaired, 1 silenced." in project.run("report").stdout
    assert "weakens the check" in project.run("why").stdout
