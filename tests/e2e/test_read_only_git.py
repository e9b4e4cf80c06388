"""An agent's sandbox mounts .git read-only. Permissions would not show it, since they do not bind root."""

import shlex

import pytest
from harness import HOOK, Project


def sandboxed(project, *arguments, status=0):
    script = 'mount --bind .git .git && mount -o remount,bind,ro .git && test ! -w .git && exec "$@"'
    done = project.sh(shlex.join(["unshare", "-rm", "sh", "-c", script, "sh", HOOK, *arguments]), status=status)
    assert "Traceback" not in done.stderr and "has a fault" not in done.stderr
    return done


@pytest.fixture(params=["with state", "without state"])
def project(request, tmp_path):
    project = Project(tmp_path)
    project.sow("job", project.contract("no-bug", lock="shared"))
    if request.param == "with state":
        project.trust()
    return project


def test_pay_gives_its_verdict_and_says_that_it_could_not_record_it(project):
    project.write("src/app.py", "BUG\n")
    assert "src/app.py:1:BUG" in sandboxed(project, "pay", "--at", "Turn", status=1).stdout
    project.write("src/app.py", "mended\n")
    done = sandboxed(project, "pay", "--at", "Turn")
    assert "1 green" in done.stdout and "warning:" in done.stderr


def test_an_order_is_planned_closed_and_archived(project):
    assert "job/no-bug" in sandboxed(project, "dry-run", "--all").stdout
    sandboxed(project, "sow", "receipt", "job")
    sandboxed(project, "sow", "archive", "--stale")
    (listed,) = project.json("sow", "list")["sows"]
    assert (listed["state"], listed["path"]) == ("closed", ".ontoref/sows/archive/job.toml")


def test_trust_does_not_claim_what_it_could_not_keep(project):
    done = sandboxed(project, "trust", "--yes", status=1)
    assert "Trusted" not in done.stdout and "cannot be used" in done.stderr
