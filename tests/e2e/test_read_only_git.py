"""A sandbox mounts .git and the home folder read-only. Permissions would not show it, since they do not bind root."""

import shlex

import pytest
from harness import HOOK, Project, Session

READ_ONLY = """
for folder in .git "$HOME"; do
    mount --bind "$folder" "$folder" && mount -o remount,bind,ro "$folder" && test ! -w "$folder" || exit 99
done
exec "$@"
"""
with_and_without_state = pytest.mark.parametrize("project", ["with state", "without state"], indirect=True)


def sandboxed(project, *arguments, **options):
    unshare = ["unshare", "--map-current-user", "--keep-caps", "--mount"]
    done = project.sh(shlex.join([*unshare, "sh", "-c", READ_ONLY, "sh", HOOK, *arguments]), **options)
    assert "Traceback" not in done.stderr and "has a fault" not in done.stderr
    return done


@pytest.fixture
def project(request, tmp_path):
    project = Project(tmp_path)
    (tmp_path / "temp").mkdir()
    project.env["TMPDIR"] = str(tmp_path / "temp")
    project.sow("job", project.contract("no-bug", lock="shared"))
    if getattr(request, "param", "with state") == "with state":
        project.trust()
    return project


def test_check_proves_a_failure_and_its_results_still_serve_the_stop(project):
    agent = Session(project)
    agent.edit("src/app.py", "BUG\n")
    done = sandboxed(project, "check", env={"CLAUDECODE": "1"}, status=1)
    assert "[new] src/app.py" in done.stdout and "Checked this turn" in done.stdout and done.stderr == ""
    project.ran()
    assert agent.stop().blocked and project.ran() == []

    agent.edit("src/app.py", "fixed\n")
    sandboxed(project, "check", env={"CLAUDECODE": "1"})
    assert project.ran() == ["no-bug"]
    assert agent.stop().silent and project.ran() == []


@pytest.mark.parametrize("project", ["without state"], indirect=True)
def test_check_needs_no_state(project):
    project.write("src/app.py", "BUG\n")
    done = sandboxed(project, "check", status=1)
    assert "[new] src/app.py" in done.stdout and done.stderr == ""


@with_and_without_state
def test_pay_gives_its_result_and_says_that_it_could_not_record_it(project):
    project.write("src/app.py", "BUG\n")
    assert "src/app.py:1:BUG" in sandboxed(project, "pay", "--at", "Turn", status=1).stdout
    project.write("src/app.py", "fixed\n")
    done = sandboxed(project, "pay", "--at", "Turn")
    assert "1 passed" in done.stdout and "warning:" in done.stderr


def test_an_order_is_planned_closed_and_archived(project):
    assert "job/no-bug" in sandboxed(project, "dry-run", "--all").stdout
    sandboxed(project, "sow", "receipt", "job")
    sandboxed(project, "sow", "archive", "--stale")
    (listed,) = project.json("sow", "list")["sows"]
    assert (listed["state"], listed["path"]) == ("closed", ".ontoref/sows/archive/job.toml")


@with_and_without_state
def test_trust_does_not_claim_what_it_could_not_keep(project):
    done = sandboxed(project, "trust", "--yes", status=1)
    assert "Trusted" not in done.stdout and "cannot be used" in done.stderr
