"""Where a turn begins and ends, and what it hands on."""

import psutil
import pytest
from harness import NO_BUG, eventually
from scenes import Agent, Barrier, codes, opaque

from ontoref_hooks.state import tables

DAY = 24 * 3600
SUBAGENT = {"type": "subagent", "status": "running"}


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ("UserPromptSubmit", {"prompt": "No, wait."}),
        ("UserPromptSubmit", {"prompt": "<task-notification>done</task-notification>"}),
        ("SessionStart", {"source": "compact"}),
        ("SessionStart", {"source": "resume"}),
        ("PostCompact", {"compact_summary": "So far, so good."}),
        ("Stop", {"background_tasks": [SUBAGENT]}),
    ],
)
def test_an_event_that_ends_no_turn_forgets_nothing(gated, agent, event, fields):
    agent.edit_unheard("src/app.py", "BUG\n")
    assert agent.send(event, **fields).silent
    assert agent.stop().blocked


@pytest.mark.parametrize("task", [{"type": "shell", "status": "running"}, SUBAGENT | {"status": "completed"}])
def test_only_a_running_subagent_defers_the_stop(gated, agent, task):
    agent.edit("src/app.py", "BUG\n")
    assert agent.stop(background_tasks=[task]).blocked


@pytest.mark.parametrize(
    ("prompt", "renews"), [("Try again.", True), ("<task-notification>", False), (None, False)], ids=str
)
def test_only_a_persons_prompt_renews_the_blocks(project, agent, prompt, renews):
    project.gate(max_blocks=1)
    reason = agent.turn("src/app.py", "BUG one\n").reason
    agent.prompt(prompt or reason)
    agent.edit("src/app.py", "BUG two\n")
    assert agent.stop().blocked == renews


def test_an_interrupted_command_owns_what_changes_until_the_next_event(gated, agent):
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="./generate")
    gated.write("src/made.py", "BUG mine\n")
    agent.prompt("Stop that.")
    gated.write("src/lib.py", "BUG theirs\n")
    reason = agent.stop().reason
    assert "BUG mine" in reason and "theirs" not in reason


def test_a_command_keeps_its_writes_when_other_calls_come_between(gated, agent):
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="./generate")
    slow = agent.call
    agent.shell(opaque("true"))
    gated.write("src/made.py", "BUG\n")
    agent.shell(opaque("true"))
    agent.send("PostToolUse", **slow)
    assert agent.stop().blocked


def test_parallel_edits_are_one_turn(gated, agent):
    calls = [{"tool_name": "Write", "tool_input": {"file_path": f"src/{name}.py"}} for name in "abc"]
    for hook in [agent.start(agent.event("PreToolUse", **call)) for call in calls]:
        assert agent.finish(hook).silent
    for name in "abc":
        gated.write(f"src/{name}.py", "BUG\n")
    assert agent.stop().reason.count(":1:BUG") == 3


def test_a_duplicate_stop_changes_nothing(project, agent):
    barrier = Barrier(project)
    project.gate(project.contract("slow", f"{barrier.command}; {NO_BUG}"))
    agent.edit("src/app.py", "BUG one\n")
    barrier.arm()
    first = agent.start(agent.event("Stop"))
    barrier.wait()
    agent.env["ONTOREF_HOOK_RESIDENT"] = "0"  # so that it can be seen to wait
    twin = agent.start(agent.event("Stop"))
    eventually(lambda: any("ontoref-hooks/" in file.path for file in psutil.Process(twin.pid).open_files()))
    barrier.release()
    assert agent.finish(first).blocked
    assert agent.finish(twin).silent
    agent.edit("src/app.py", "BUG two\n")
    assert agent.stop().blocked


@pytest.mark.parametrize("end", ["SessionEnd", "a day"])
def test_an_abandoned_turn_becomes_pending_work_that_blocks_nobody(gated, agent, end):
    agent.edit("src/app.py", "BUG\n")
    agent.send(end) if end == "SessionEnd" else gated.age(tables.TURN, "active", DAY + 1)
    heir = Agent(gated, "heir")
    start = heir.send("SessionStart", source="startup")
    assert codes(start) == ["unchecked"] and "job/no-bug" in start.to_user
    assert heir.send("SessionStart", source="startup").silent
    assert codes(heir.turn("src/lib.py", "innocent\n")) == ["regression"]
    assert codes(heir.turn("src/lib.py", "innocent again\n")) == ["still-red"]


def test_an_abandoned_turn_that_changed_nothing_leaves_nothing(gated, agent):
    agent.shell(opaque("true"))
    agent.send("SessionEnd")
    assert Agent(gated, "heir").send("SessionStart", source="startup").silent


class TestDebt:
    @pytest.fixture(autouse=True)
    def pending(self, project, agent):
        project.gate()
        agent.edit("src/app.py", "BUG pending\n")
        agent.send("SessionEnd")
        project.ran()

    def test_is_not_run_by_a_question(self, project, agent):
        agent.shell("ls")
        assert agent.stop().silent
        assert project.ran() == []

    def test_is_run_once_by_a_turn_that_changes_anything(self, project, agent):
        assert codes(agent.turn("notes.md", "one\n")) == ["regression"]
        assert project.ran()
        assert agent.turn("notes.md", "two\n").silent and project.ran() == []

    def test_does_not_excuse_the_paying_turns_own_break(self, agent):
        reason = agent.turn("src/lib.py", "BUG new\n").reason
        assert "BUG new" in reason and "pending" not in reason

    def test_is_forgiven_when_its_contract_leaves_force(self, project, agent):
        project.sh("mv .ontoref/sows/job.toml ..")
        assert agent.turn("notes.md", "one\n").silent
        project.sh("mv ../job.toml .ontoref/sows")
        assert agent.turn("notes.md", "two\n").silent

    def test_outlives_a_typo_in_its_terms(self, project, agent):
        project.sh("echo 'payat = 1' >> .ontoref/sows/job.toml")
        agent.turn("notes.md", "one\n")
        project.sh("git checkout .ontoref")
        assert codes(agent.turn("notes.md", "two\n")) == ["regression"]


def test_a_run_that_is_cut_off_stays_due_with_what_its_proof_needs(project, agent):
    barrier = Barrier(project)
    project.gate(project.contract("slow", f"{barrier.command}; {NO_BUG}", timeout="2s"))
    agent.edit("src/app.py", "BUG\n")
    barrier.arm()
    assert codes(agent.stop()) == ["over-budget"]
    assert codes(agent.turn("notes.md", "more\n")) == ["regression"]


def test_a_contract_that_is_known_not_to_fit_is_not_started(project, agent):
    project.gate(project.contract("costly", cost="5m"), project.contract("cheap", "true"))
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["over-budget"] and 'pay_at = "Commit"' in answer.to_user
    assert project.ran() == ["cheap"]


def test_pending_work_that_never_fits_does_not_keep_the_first_place(project, agent):
    costs = {"never": "5m", "pending": "9s", "cheap": "1ms", "cheaper": "1ms"}
    scopes = {"never": "notes.md", "pending": "app.py", "cheap": "lib.py", "cheaper": "lib.py"}
    project.sow("job", *(project.contract(id, "true", cost=costs[id], scope=scopes[id]) for id in costs), scope="*")
    project.settings(jobs=1)
    project.trust()
    agent.turn("notes.md", "more\n")
    agent.shell(opaque("echo more > src/app.py"))
    agent.send("SessionEnd")
    agent.shell(opaque("echo more > src/lib.py"))
    agent.stop()
    assert project.ran().index("pending") == 1


def test_a_hang_beside_a_proven_block_leaves_time_to_check_the_repair(project, agent):
    barrier = Barrier(project)
    project.gate(project.contract("no-bug"), project.contract("slow", barrier.command), budget="8s")
    agent.edit("src/app.py", "BUG\n")
    barrier.arm()
    assert codes(agent.stop()) == ["block", "over-budget"]
    agent.edit("src/app.py", "fixed\n")
    assert agent.stop().silent


def test_a_turn_whose_budget_is_spent_names_what_it_did_not_check(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    gated.age(tables.TURN, "charges.busy", -30)
    assert codes(agent.stop()) in (["over-budget"], ["unchecked"])
    assert codes(agent.turn("notes.md", "more\n")) in (["regression"], ["unproven"])


def test_a_persons_prompt_renews_the_budget(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    gated.age(tables.TURN, "charges.busy", -30)
    agent.prompt()
    assert agent.stop().blocked
