"""What the background runs, in what order, and what it tells. The test plays its rounds, so nothing is waited for."""

import os
import shutil
import socket
import sys
from unittest import mock

import pytest
import shop
from faults import Switch, store_of
from harness import NO_BUG, Session
from shop import LOST, SHOP, WRONG_TOTAL

from ontoref_hooks.engine import handover
from ontoref_hooks.engine.background import Loop
from ontoref_hooks.system import load

HARMLESS = SHOP.replace("n * RATE", "RATE * n")


class Background:
    """A session's loop in the test's own process. It holds the loop's lock, so the hook starts no other."""

    def __init__(self, project, store):
        self._project, self._store = project, store
        self._loop = Loop(store.worktree, mock.Mock(), for_sessions=True)
        assert store.locks.take(handover.loop_lock(store))

    def round(self):
        """Return the purpose of the round that it plays, or None."""
        with mock.patch.dict(os.environ, self._project.env, clear=True):
            purpose = self._loop.play_a_round(self._store)
        return purpose and purpose.name

    def finish(self):
        """Play until nothing is wanted, and return the purposes of the rounds."""
        purposes = []
        while purpose := self.round():
            purposes.append(purpose)
            assert len(purposes) < 12, f"it does not come to an end: {purposes}"
        return purposes


@pytest.fixture
def background(project):
    with store_of(project) as store:
        yield lambda: Background(project, store)


def leave_pending(project, agent, background, run=NO_BUG, content="BUG\n"):
    """End a turn whose check is too expensive for its Stop."""
    project.gate(project.contract("slow", run, cost="5m"), ahead=True)
    loop = background()
    assert "[over-budget]" in agent.turn("src/app.py", content).to_user
    return loop


def leave_a_test_pending(project, agent, background):
    shop.adopt(project, ahead=True, budget="10s")
    loop, slow = background(), Switch(project, "slow")
    slow.on()
    assert not agent.turn("src/shop.py", LOST).blocked
    slow.off()
    return loop


def is_pending(project):
    return bool(project.json("status")["debt"])


# For an open turn


def test_the_stop_runs_nothing_that_has_passed_in_the_copy(project, agent, background):
    project.gate(project.contract("messy", "echo > src/litter.py"), ahead=True)
    loop = background()
    project.write("unrelated.txt", "untracked\n")
    agent.edit("src/app.py", "changed\n")
    assert loop.finish() == ["STOP", "REVIEW"] and project.ran() == ["messy"]
    assert agent.stop().silent and project.ran() == []
    assert not (project.root / "src/litter.py").exists()


def test_what_it_has_passed_under_other_variables_is_run_again(project, agent, background):
    project.gate(project.contract("needs-url", f'test -z "$SHOP_URL" || {{ {NO_BUG}; }}'), ahead=True)
    loop = background()
    agent.env["SHOP_URL"] = "set"
    agent.edit("src/app.py", "BUG\n")
    assert loop.finish() and project.ran() == ["needs-url"]
    assert agent.stop().blocked


def test_a_failure_that_it_has_proven_blocks_with_no_run(project, agent, background):
    shop.adopt(project, ahead=True)
    loop = background()
    agent.edit("src/shop.py", WRONG_TOTAL)
    assert loop.finish() == ["STOP"] and "test_total" in project.ran()
    assert "5 != 4" in agent.stop().reason and project.ran() == []


def test_a_proven_failure_does_not_outlive_a_command_that_fixes_it(project, agent, background):
    built = Switch(project, "built")
    project.gate(project.contract("needs-a-build", f"test -e {built} || {NO_BUG}"), ahead=True)
    loop = background()
    agent.edit("src/app.py", "BUG\n")
    assert loop.finish() == ["STOP"]
    agent.shell(f"sh -c 'touch $0' {built}")
    assert agent.stop().silent


def test_it_reviews_the_turns_tests_so_that_the_stop_need_not(project, agent, background):
    shop.adopt(project, ahead=True)
    loop = background()
    agent.edit("src/shop.py", LOST)
    agent.edit("test_shop.py", project.read("test_shop.py").replace('"kept"', '"lost"'))
    assert loop.finish() == ["STOP", "REVIEW"]
    project.ran()
    assert "[test-changed]" in agent.stop().to_user and project.ran() == []


def test_a_check_that_gives_no_result_is_tried_once_for_each_of_two_turns(project, agent, background):
    project.gate(project.contract("missing", "no-such-tool"), ahead=True)
    loop = background()
    agent.edit("src/app.py", "one\n")
    Session(project, "two").edit("src/lib.py", "two\n")
    assert loop.finish() == ["STOP", "STOP"]


def test_the_turn_comes_before_pending_work_which_waits_for_its_end(project, agent, background):
    quick = project.contract("quick", "true", scope="notes.md")
    project.sow("job", project.contract("slow", cost="5m", scope="src/**"), quick, scope="**")
    project.settings(ahead=True)
    project.trust()
    loop = background()
    agent.turn("src/app.py", "changed\n")
    agent.edit("notes.md", "half done\n")
    assert loop.finish() == ["STOP", "REVIEW"] and project.ran() == ["quick"]
    agent.stop()
    assert loop.finish() == ["PENDING"] and project.ran() == ["slow"] and not is_pending(project)


# What it leaves alone


def test_it_leaves_out_a_check_that_says_so_and_a_save_by_hand(project, agent, background):
    project.gate(project.contract("in"), project.contract("out", f"{NO_BUG} ", ahead=False), ahead=True)
    loop = background()
    agent.edit("src/app.py", "changed\n")
    loop.finish()
    assert project.ran() == ["in"]
    assert agent.stop().silent and project.ran() == ["out"]
    agent.prompt()
    agent.shell("ls")
    project.write("src/app.py", "by hand\n")
    assert loop.finish() == []


def test_a_check_that_does_not_work_in_the_copy_is_not_run_there_again(project, agent, background):
    project.gate(project.contract("homely", f'[ "$(stat -c %i .)" = {project.root.stat().st_ino} ]'), ahead=True)
    loop = background()
    agent.edit("src/app.py", "one\n")
    assert "STOP" in loop.finish()
    answer = agent.stop()
    assert not answer.blocked and "does not work in the private copy" in answer.to_user
    agent.edit("src/app.py", "two\n")
    assert loop.finish() == []


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_check_is_stopped_as_it_connects_to_a_server_unless_it_may(project, agent, background, is_allowed):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        wait = f"time.sleep({2 if is_allowed else 600})"
        script = project.write(
            project.scratch / "client.py", f"import socket, time\nkept = socket.create_connection({address})\n{wait}"
        )
        project.gate(project.contract("client", f"{sys.executable} '{script}'", ahead=is_allowed or None), ahead=True)
        loop = background()
        for content in ("one\n", "two\n"):
            agent.edit("src/app.py", content)
            loop.finish()
    assert project.ran() == ["client"] * (2 if is_allowed else 1)
    assert agent.told.count(f"connects to 127.0.0.1:{address[1]}") == (0 if is_allowed else 1)


# After the turn


def test_a_late_failure_is_told_once_to_the_user_and_to_its_own_agent(project, agent, background):
    loop = leave_a_test_pending(project, agent, background)
    other = Session(project, "two")
    other.edit("notes.md", "half done\n")
    assert loop.finish() == ["PENDING"]
    other.stop()
    other.prompt()
    assert other.told.count("[regression]") == 1 and "test_archive" in other.told and not other.heard.strip()
    loop.finish()
    answer = agent.prompt()
    assert "test_archive" in answer.to_agent and not answer.to_user
    assert agent.prompt().silent and not is_pending(project)


def test_the_rest_of_the_suite_runs_last_and_once_and_not_on_battery(project, agent, background, monkeypatch):
    shop.adopt(project, ahead=True, budget="20s")
    project.write("test_shop.py", project.read("test_shop.py").replace("self.assertFalse", "time.sleep(2.1); bool"))
    project.commit()
    project.run("pay", "--at", "Turn", "--all")
    loop = background()
    project.ran()
    agent.turn("src/shop.py", HARMLESS)
    assert project.ran() == ["test_total"]
    monkeypatch.setattr(load, "is_on_battery", lambda: True)
    assert loop.finish() == []
    monkeypatch.setattr(load, "is_on_battery", lambda: False)
    assert set(loop.finish()) == {"REST_OF_SUITE"} and sorted(project.ran()) == ["test_archive", "test_label"]
    project.write("src/shop.py", LOST)
    assert loop.finish() == [] and agent.prompt().silent


def leave_a_review(project, agent, background):
    """End a turn that changed a test to fit its code, and had no time to try the test's earlier text."""
    shop.adopt(project, ahead=True, summary=True, budget="30s")
    loop, slow = background(), Switch(project, "slow")
    earlier_test = project.read("test_shop.py")
    agent.edit("src/shop.py", LOST)
    agent.edit("test_shop.py", earlier_test.replace('"kept"', '"lost"').replace("while os", "while False and os"))
    slow.on()
    told = agent.stop().to_user
    assert "[test-changed]" not in told and "The background will try the changed tests" in told
    slow.off()
    return loop


@pytest.mark.parametrize("next_edit", [None, "src/shop.py", "test_shop.py", "src/other.py"])
def test_it_finishes_the_review_that_a_stop_had_no_time_for(project, agent, background, next_edit):
    loop = leave_a_review(project, agent, background)
    if next_edit:
        project.sh(f"touch {next_edit}")
        agent.turn(next_edit, project.read(next_edit) + "MORE = 1\n")
    assert "LATE_REVIEW" in loop.finish()
    assert "[test-changed]" in agent.prompt().to_user


def test_a_review_of_files_that_a_person_has_saved_since_is_told_as_not_made(project, agent, background):
    loop = leave_a_review(project, agent, background)
    project.write("src/shop.py", LOST + "MORE = 1\n")
    loop.finish()
    told = agent.prompt().to_user
    assert told.startswith("[unchecked]") and "could not try their earlier text" in told


def test_nothing_is_told_if_only_the_trial_of_a_new_test_could_not_be_made(project, agent, background):
    shop.adopt(project, ahead=True, budget="30s")
    loop = background()
    new_test = "import time, unittest\nfrom src import shop\n\n\nclass New(unittest.TestCase):\n"
    new_test += "    def test_new(self):\n        while not hasattr(shop, 'NEW'):\n            time.sleep(0.05)\n"
    agent.edit("src/shop.py", SHOP + "NEW = 1\n")
    agent.edit("test_new.py", new_test)
    agent.stop()
    project.write("src/shop.py", SHOP + "NEW = 2\n")
    project.write("test_new.py", new_test.replace("'NEW'", "'RATE'"))
    assert "LATE_REVIEW" in loop.finish() and agent.prompt().silent


def test_the_agent_is_told_of_a_failure_in_work_that_it_has_committed(project, agent, background):
    loop = leave_pending(project, agent, background)
    project.commit()
    assert loop.finish() == ["PENDING"]
    assert "your earlier work broke job/slow" in agent.prompt().to_agent


def test_the_agent_is_not_blamed_for_what_a_person_has_since_saved(project, agent, background):
    loop = leave_pending(project, agent, background, content="harmless\n")
    project.write("src/app.py", "BUG\n")
    loop.finish()
    answer = agent.prompt()
    assert "or by a later change to the same files" in answer.to_user and not answer.to_agent


def test_a_failure_that_is_older_than_the_turn_is_not_told(project, agent, background):
    project.write("src/lib.py", "BUG\n")
    loop = leave_pending(project, agent, background, content="harmless\n")
    assert loop.finish() == ["PENDING"] and agent.prompt().silent


def test_a_failure_that_has_been_fixed_since_is_not_told(project, agent, background):
    leave_pending(project, agent, background).finish()
    project.write("src/app.py", "fixed\n")
    project.run("pay", "--at", "Turn", "--all")
    assert agent.prompt().silent


def test_pending_work_that_cannot_run_is_told_and_a_save_does_not_start_it_again(project, agent, background):
    loop = leave_pending(project, agent, background, run="no-such-tool")
    assert loop.finish() == ["PENDING"]
    project.write("src/app.py", "by hand\n")
    assert loop.finish() == []
    assert "could not be run in the background" in agent.prompt().to_user and is_pending(project)


def test_a_check_that_writes_into_the_worktree_does_not_keep_it_running(project, agent, background):
    script = project.write(project.scratch / "scribble.sh", f"echo $$ >> '{project.root}/src/lib.py'")
    loop = leave_pending(project, agent, background, run=f"sh '{script}'")
    assert loop.finish() == ["PENDING"] * 3 and is_pending(project)


# Faults of the copy


def test_a_copy_that_is_deleted_in_mid_run_is_told_and_made_again(project, agent, background):
    doom = Switch(project, "doom")
    project.gate(project.contract("no-bug", f'if rm {doom}; then rm -rf "$PWD"; fi; {NO_BUG}'), ahead=True)
    loop = background()
    doom.on()
    agent.edit("src/app.py", "BUG\n")
    assert loop.finish() == ["STOP", "STOP"]
    answer = agent.stop()
    assert answer.blocked and "the private copy was deleted" in answer.to_user


def test_with_no_room_for_a_copy_the_work_stays_pending(project, agent, background, monkeypatch):
    loop = leave_pending(project, agent, background, content="harmless\n")
    full = shutil.disk_usage(project.root)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full)
    assert loop.finish() == ["PENDING"] * 3
    assert agent.prompt().to_user.count("could not be run in the background") == 1 and is_pending(project)
