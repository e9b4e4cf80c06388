"""`status`."""


def test_status_of_a_quiet_repository(project):
    project.gate()
    assert project.run("status").stdout == "Nothing is known to be red, and no turn has left a check to run.\n"


def test_status_shows_reds_debt_the_open_turn_the_block_and_notices(project, agent):
    project.gate(project.contract("no-bug"), project.contract("dear", cost="5m"))
    reason = agent.turn("src/app.py", "BUG\n").reason
    facts = project.json("status", cwd=project.root / "src")
    assert [(red["contract"], red["regression"]) for red in facts["red"]] == [("job/no-bug", True)]
    assert [(debt["contract"], debt["why"]) for debt in facts["debt"]] == [("job/dear", "over-budget")]
    assert [(turn["session"], turn["blocks"]) for turn in facts["open_turns"]] == [("one", 1)]
    assert (facts["last_block"]["contracts"], facts["last_block"]["reason"]) == (["job/no-bug"], reason)
    assert [(notice["code"], notice["subject"]) for notice in facts["notices"]] == [("over-budget", "job/dear")]
    shown = project.run("status").stdout
    assert all(
        part in shown for part in ("Red:", "Still to run", "1 block", "> src/app.py:1:BUG", "[over-budget] job/dear")
    )


def test_status_leaves_out_what_is_no_longer_in_force(project, agent):
    project.gate(max_blocks=0)
    agent.turn("src/app.py", "BUG\n")
    project.sow("job", project.contract("no-bug"), validity={"in_force": False})
    assert project.json("status")["red"] == []
