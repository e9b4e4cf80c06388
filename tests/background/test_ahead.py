"""The background as a process that a session starts, beside the hook and the commands."""

import pytest
import shop
from faults import Switch, ledger, once_broken
from harness import NO_BUG, Session, eventually, is_running, loops


@pytest.fixture(autouse=True)
def _it_ends_with_the_last_session(project, agent):
    yield
    agent.send("SessionEnd")
    eventually(lambda: not loops(project), 60)


class LongRun:
    """A check whose first run on a bug goes on until it is interrupted, and then takes a moment to tear down."""

    def __init__(self, project):
        self.pids, self.torn_down = Switch(project, "pids"), Switch(project, "torn-down")
        tear_down = f"sleep 0.5; echo yes >> {self.torn_down}; exit 1"
        go_on = f"trap '{tear_down}' INT; echo $$ >> {self.pids}; while :; do sleep 0.05; done"
        self.run = once_broken(f"if ! test -e {self.pids}; then {go_on}; fi; {NO_BUG}")


@pytest.mark.parametrize("ahead", [True, False])
def test_neither_a_question_nor_terms_without_the_key_start_it(project, agent, ahead):
    project.gate(ahead=ahead)
    if ahead:
        agent.shell("ls")
    else:
        agent.edit("src/app.py", "changed\n")
    agent.stop()
    assert not loops(project)


def test_an_edit_starts_it_and_what_it_finds_after_the_turn_is_told(project, agent):
    project.gate(project.contract("slow", cost="5m"), ahead=True)
    assert "[over-budget]" in agent.turn("src/app.py", "BUG\n").to_user
    eventually(lambda: ledger(project, "run"), 90)
    answer = agent.prompt()
    assert "[regression]" in answer.to_user and "BUG" in answer.to_agent and not answer.blocked


def test_the_stop_takes_over_a_run_or_starts_it_afresh_if_that_is_starved(project, agent):
    started, go = Switch(project, "started"), Switch(project, "go")
    project.gate(project.contract("slow", f"echo yes >> {started}; {go.awaited}"), ahead=True)
    agent.edit("src/app.py", "changed\n")
    started.wait_for()
    hook = agent.start(agent.event("Stop"))
    go.on()
    assert agent.finish(hook).silent
    assert len([run for run in ledger(project, "run") if run["verdict"] == "green"]) == 1


def test_a_command_that_may_write_waits_for_its_teardown_and_then_it_goes_on(project, agent):
    check = LongRun(project)
    project.gate(project.contract("long", check.run), ahead=True, budget="2m")
    agent.edit("src/app.py", "BUG\n")
    (pid,) = check.pids.wait_for()
    agent.shell("cat notes.md")
    assert is_running(pid)
    agent.before("Bash", command="make")
    assert check.torn_down.words() == ["yes"]
    agent.after()
    eventually(lambda: [run for run in ledger(project, "run") if run["verdict"] == "red"], 90)


@pytest.mark.parametrize("command", [["pay", "--at", "Turn"], ["check", "--budget", "20s"]], ids=["pay", "check"])
def test_it_gives_way_to_a_persons_command(project, agent, command):
    check = LongRun(project)
    project.gate(project.contract("long", check.run, cost="5m"), ahead=True)
    agent.turn("src/app.py", "BUG\n")
    check.pids.wait_for()
    project.run(*command, status=None)
    assert check.torn_down.wait_for() == ["yes"]


def test_the_end_of_the_last_session_has_the_runner_drop_its_databases_from_the_copy(project, agent):
    places = Switch(project, "places")
    shop.adopt(project, run=f"echo ${{ONTOREF_PRIVATE_COPY:+copy}} >> {places}; python -m unittest -q", ahead=True)
    (notes,) = (project.root / ".git/ontoref-hooks/notes").iterdir()
    project.write(notes / "databases/default.server", "{}")  # as a run of Django's tests leaves it
    other = Session(project, "two")
    agent.prompt()
    other.prompt()
    other.send("SessionEnd")
    agent.send("SessionEnd")
    eventually(lambda: not notes.exists(), 90)
    assert places.words() == ["copy"] and project.ran() == []
