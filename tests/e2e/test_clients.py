"""The three real clients, with the hook as `install` writes it."""

import pytest
from clients import BREAK_AND_REPAIR, DONE, assert_blocked_once_and_repaired, drive

from ontoref_hooks import hosts

each_host = pytest.mark.parametrize("host", hosts.NAMES)


@each_host
def test_a_break_is_blocked_once_and_an_old_failure_never_reaches_the_model(project, host):
    project.gate(project.contract("no-bug"), project.contract("rotten", "echo ANCIENT; false"))
    project.run("install", "--host", host)
    run = drive(host, project, BREAK_AND_REPAIR)
    assert_blocked_once_and_repaired(project, run)
    assert run.first_with("ANCIENT") is run.first_with("job/rotten") is None
    assert "[inherited]" in project.run("status").stdout


@each_host
def test_a_question_runs_no_contract(project, host):
    project.gate()
    project.run("install", "--host", host)
    project.write("src/app.py", "BUG by hand\n")
    run = drive(host, project, [{"shell": "cat src/app.py"}, DONE])
    assert len(run.requests) == 2 and run.first_with("BUG by hand") == 1
    assert project.ran() == []
    assert "No event has come" not in project.run("doctor").stdout
