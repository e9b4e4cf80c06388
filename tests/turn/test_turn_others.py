"""Whose change it is, when people and other agents work in the same checkout."""

import pytest
from faults import tampered
from harness import NO_BUG
from scenes import UNREADABLE, Agent, Barrier, codes, opaque, tick

from ontoref_hooks.state import tables


@pytest.fixture
def other(project):
    return Agent(project, "other")


def test_a_hand_edit_alone_makes_nothing_due(gated, agent):
    agent.shell(opaque("true"))
    gated.write("src/lib.py", "BUG\n")
    agent.shell(opaque("true"))
    assert agent.stop().silent
    assert gated.ran() == []


@pytest.mark.parametrize("then", ["ls", opaque("true"), "git commit -qam all", "git stash -q && git stash pop -q"])
def test_a_hand_edit_between_two_calls_is_foreign(gated, agent, then):
    agent.edit("src/app.py", "better\n")
    gated.write("src/lib.py", "BUG\n")
    agent.shell(then)
    answer = agent.stop()
    assert codes(answer) == ["foreign"] and "src/lib.py" in answer.to_user


def test_a_hand_edit_during_a_command_that_only_reads_is_foreign(gated, agent):
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="sleep 60")
    gated.write("src/lib.py", "BUG\n")
    agent.after()
    assert codes(agent.stop()) == ["foreign"]


def test_a_hand_edit_does_not_excuse_a_finding_in_the_turns_own_file(gated, agent):
    agent.edit("src/app.py", "BUG mine\n")
    gated.write("src/lib.py", "BUG theirs\n")
    reason = agent.stop().reason
    assert "BUG mine" in reason and "lib.py" not in reason


def test_a_failure_that_names_no_file_is_proved_beside_a_hand_edit(project, agent):
    project.gate(project.contract("quiet", UNREADABLE))
    agent.edit("src/app.py", "BUG\n")
    project.write("src/lib.py", "harmless\n")
    assert codes(agent.stop()) == ["block"]


@pytest.mark.parametrize("edits", [["notes.md"], ["src/lib.py", "src/lib.py"]], ids=["out of scope", "undone"])
def test_a_hand_edit_that_the_check_cannot_feel_excuses_nothing(project, agent, edits):
    project.gate(project.contract("quiet", UNREADABLE))
    agent.edit("src/app.py", "BUG\n")
    for path, content in zip(edits, ["by hand\n", "fine\n"], strict=False):
        project.write(path, content)
        agent.shell(opaque("true"))
    assert agent.stop().blocked


@pytest.mark.parametrize("how", ["edit", "shell"])
def test_the_turn_does_not_inherit_a_hand_edit_by_writing_over_it(gated, agent, how):
    agent.edit("src/app.py", "better\n")
    gated.write("src/lib.py", "BUG\n")
    agent.edit("src/lib.py", "BUG\nmore\n") if how == "edit" else agent.shell("echo more >> src/lib.py")
    assert codes(agent.stop()) == ["foreign"]


def test_a_hand_edit_of_the_turns_own_file_makes_it_shared(gated, agent):
    agent.edit("src/app.py", "better\n")
    agent.shell("ls")
    gated.write("src/app.py", "better\nBUG\n")
    assert codes(agent.stop()) == ["foreign"]


def test_a_formatter_that_the_host_runs_after_an_edit_is_part_of_it(gated, agent):
    agent.edit("src/app.py", "BUG  \n")
    gated.write("src/app.py", "BUG\n")
    assert agent.stop().blocked


@pytest.mark.parametrize("path", ["src/lib.py", "src/new.py"])
def test_moving_a_file_does_not_make_its_hand_edit_the_turns(gated, agent, path):
    agent.edit("src/app.py", "better\n")
    gated.write(path, "BUG\n")
    agent.shell(f"mv {path} src/moved.py")
    assert codes(agent.stop()) == ["foreign"]


@pytest.mark.parametrize("by_hand", [True, False])
def test_a_deletion_belongs_to_whoever_made_it(project, agent, by_hand):
    project.gate(project.contract("whole", "test -e src/lib.py"))
    agent.edit("src/app.py", "better\n")
    project.sh("rm src/lib.py") if by_hand else agent.shell(opaque("rm src/lib.py"))
    agent.shell(opaque("echo more > src/new.py"))
    assert codes(agent.stop()) == ["foreign" if by_hand else "block"]


class TestOnceSnapshotsAroundCommandsHaveUsedTheirShare:
    @pytest.fixture(autouse=True)
    def spent(self, project, agent):
        project.gate(project.contract("both", f"test -e src/lib.py && {NO_BUG}"))
        agent.edit("src/app.py", "better\n")
        project.age(tables.TURN, "charges.on_watching", -10)

    def test_change_times_tell_a_command_from_a_hand_edit(self, project, agent):
        project.write("src/lib.py", "BUG theirs\n")
        agent.shell(opaque("echo BUG mine > src/new.py"))
        reason = agent.stop().reason
        assert "BUG mine" in reason and "theirs" not in reason

    def test_a_plain_write_does_not_cover_up_a_hand_edit(self, project, agent):
        project.write("src/lib.py", "BUG\n")
        agent.shell("echo more >> src/lib.py")
        assert codes(agent.stop()) == ["foreign"]

    def test_a_deletion_that_cannot_be_dated_is_still_checked(self, project, agent):
        agent.edit("src/app.py", "fine\n")
        agent.shell(opaque("rm src/lib.py"))
        agent.prompt("<task-notification>")
        project.sh("touch src/.swap && rm src/.swap")
        assert codes(agent.stop()) == ["foreign"]


def test_what_a_background_command_writes_later_is_foreign(gated, agent):
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="./generate --watch", run_in_background=True)
    agent.after()
    gated.write("src/generated.py", "BUG\n")
    assert codes(agent.stop()) == ["foreign"]


def test_two_agents_are_each_blocked_for_their_own_finding(gated, agent, other):
    agent.edit("src/app.py", "BUG one\n")
    other.edit("src/lib.py", "BUG other\n")
    assert "BUG one" in agent.stop().reason and "BUG other" not in agent.heard
    assert "BUG other" in other.stop().reason and "BUG one" not in other.heard


@pytest.mark.parametrize("how", ["edit", "shell"])
def test_what_another_agent_writes_during_a_long_command_is_foreign(gated, agent, other, how):
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="make test")
    other.edit("src/lib.py", "BUG\n") if how == "edit" else other.shell("echo BUG > src/lib.py")
    assert other.stop().blocked
    other.stop()
    agent.after()
    assert codes(agent.stop()) == ["foreign"]


def test_an_edit_that_was_announced_before_the_turn_opened_is_still_the_others(gated, agent, other):
    other.before("Write", file_path=str(gated.root / "src/lib.py"))
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="make test")
    gated.write("src/lib.py", "BUG\n")
    agent.after()
    assert codes(agent.stop()) == ["foreign"]


def test_a_file_that_both_agents_edit_blocks_neither(gated, agent, other):
    other.edit("src/app.py", "theirs\n")
    agent.edit("src/app.py", "theirs\nmine\n")
    other.edit("src/app.py", "theirs\nmine\nBUG\n")
    assert [codes(agent.stop()), codes(other.stop())] == [["foreign"]] * 2


def test_another_agents_earlier_edit_of_the_file_excuses_nothing(gated, agent, other):
    agent.shell("ls")
    other.edit("src/app.py", "theirs\n")
    assert agent.turn("src/app.py", "theirs\nBUG\n").blocked


def test_an_edit_that_another_agent_never_made_excuses_nothing_once_its_turn_is_over(gated, agent, other):
    agent.shell("ls")
    other.before("Write", file_path=str(gated.root / "src/app.py"))
    other.stop()
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_an_earlier_turns_write_is_not_told_again_while_another_agent_keeps_its_turn_open(gated, agent, other):
    gated.sh("git update-index --assume-unchanged notes.md")
    other.shell("ls")
    assert codes(agent.turn("notes.md", "more\n")) == ["unchecked"]
    gated.sh("git update-index --assume-unchanged src/lib.py")
    assert "notes.md" not in agent.turn("src/lib.py", "more\n").to_user


def test_another_agents_commit_of_the_turns_work_launders_nothing(gated, agent, other):
    agent.edit("src/app.py", "BUG\n")
    other.shell("git commit -qam everything")
    assert other.stop().silent
    assert agent.stop().blocked


def test_a_result_is_dropped_if_another_agent_edited_while_it_ran(project, agent, other):
    barrier = Barrier(project)
    project.gate(project.contract("slow", f"grep -rn BUG src; found=$?; {barrier.command}; [ $found = 1 ]"))
    agent.edit("src/app.py", "better\n")
    barrier.arm()
    stop = agent.start(agent.event("Stop"))
    barrier.wait()
    other.edit("src/lib.py", "BUG\n")
    barrier.release()
    assert codes(agent.finish(stop)) == ["foreign"]


def test_a_result_is_dropped_if_the_content_changed_and_came_back_while_it_ran(project, agent, other):
    start, end = Barrier(project, "start"), Barrier(project, "end")
    run = f"{start.command}; grep -rn BUG src; found=$?; {end.command}; [ $found = 1 ]"
    project.gate(project.contract("slow", run))
    project.write("src/lib.py", "BUG old\n")
    agent.edit("src/app.py", "better\n")
    start.arm()
    stop = agent.start(agent.event("Stop"))
    start.wait()
    other.edit("src/lib.py", "fixed for a moment\n")
    end.arm()
    start.release()
    end.wait()
    other.edit("src/lib.py", "BUG old\n")
    end.release()
    assert codes(agent.finish(stop)) == ["inherited"]


@pytest.mark.parametrize("by_hand", ["echo more >> notes.md", "rm notes.md", "echo new > new.md"])
def test_an_earlier_change_elsewhere_is_not_put_down_to_the_check(gated, agent, by_hand):
    agent.edit("src/app.py", "better\n")
    gated.ran()
    gated.sh(by_hand)
    assert agent.stop().silent
    assert gated.ran() == ["no-bug"]


def test_a_check_that_writes_elsewhere_is_still_found_out(project, agent):
    project.gate(project.contract("scribbler", "! grep -q better src/app.py || echo more >> notes.md"))
    assert codes(agent.turn("src/app.py", "better\n")) == ["mutated"]


def test_a_hand_edit_of_an_input_is_seen_before_the_run(project, agent):
    project.gate(project.contract("both", "! grep -q BUG src/app.py notes.md", inputs="/notes.md"))
    agent.edit("src/app.py", "better\n")
    tick()
    project.write("notes.md", "BUG\n")
    assert codes(agent.stop()) == ["foreign"]


def test_another_agents_edit_elsewhere_stays_theirs_after_a_block(project, agent):
    project.write("docs/a.md", "fine\n")
    project.sow("docs", project.contract("prose", "! grep -rq BUG docs"), scope="docs/**")
    project.gate()
    agent.edit("docs/a.md", "fine\n")  # an edit that changes nothing
    agent.edit("src/app.py", "BUG\n")
    Agent(project, "two").edit("docs/b.md", "BUG\n")
    assert agent.stop().blocked
    agent.edit("src/app.py", "fixed\n")
    agent.edit("docs/a.md", "better\n")
    assert codes(agent.stop()) == ["foreign"]


def test_a_commit_by_hand_meanwhile_changes_nothing(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    gated.write("notes.md", "by hand\n")
    gated.commit()
    assert agent.stop().blocked


@pytest.mark.parametrize("prompt_comes_first", [True, False])
def test_a_hand_edit_after_a_refused_edit_blocks_nobody(gated, agent, prompt_comes_first):
    agent.command = tampered("from ontoref_hooks.authorship import tracker\ntracker.LINGER = 1")
    agent.before("Write", file_path=str(gated.root / "src/app.py"))
    if prompt_comes_first:
        agent.prompt("No, I will do that.")
    tick()
    gated.write("src/app.py", "BUG\n")
    if not prompt_comes_first:
        agent.prompt("I have done that myself.")
    assert not agent.stop().blocked
