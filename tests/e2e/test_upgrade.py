"""What a user has stored with an earlier version is all there after an upgrade in place. uv works from local wheels."""

import copy
import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from faults import STATE
from harness import SOURCE, Session

from ontoref_hooks.state.schema import FORMAT

COMMITS = {1: "0e2efed", 2: "31bd905"}  # by the format of the state that each writes


def source_at(project, commit):
    folder, archive = project.scratch / "release", project.scratch / "release.tar"
    done = subprocess.run(["git", "archive", "--output", archive, commit], cwd=SOURCE, capture_output=True, text=True)
    assert not done.returncode, f"This clone lacks {commit}. If it is shallow, run `git fetch --unshallow`."
    folder.mkdir()
    project.sh(shlex.join(["tar", "-xf", str(archive)]), cwd=folder)
    return folder


def install(project, source):
    uv = [str(SOURCE / "build/peers/bin/uv"), "pip", "install", "--python", f"{project.scratch}/venv/bin/python"]
    wheels = ["--offline", "--no-index", "--find-links", str(SOURCE / "build/wheels")]
    project.sh(shlex.join([*uv, "--quiet", *wheels, str(source)]))


def format_of_state(project):
    with closing(sqlite3.connect(project.root / STATE / "state.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def shown(project, command):
    return json.loads(project.sh(f"ontoref-hook {command} --json").stdout)


def holds(new, old):
    """Whether all of the old is in the new, which may have more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def leave_state(project, command, name, last_edit):
    """Leave a failing and a pending check of this worktree's own, and a turn that is open on top of an old failure."""
    agent = Session(project, name)
    agent.command = ["/bin/sh", "-c", command]
    agent.edit(f"slow/{name}.txt", "work\n")
    agent.edit(f"docs/{name}.md", "BUG\n")
    assert agent.stop().blocked
    assert not agent.stop().blocked
    project.write("src/lib.py", "BUG of old\n")
    agent.prompt()
    agent.edit("src/app.py", last_edit)
    status = shown(project, "status")
    assert [red["contract"] for red in status["red"]].count(f"job/docs-{name}") == 1
    assert [debt["contract"] for debt in status["debt"]] == [f"job/slow-{name}"]
    assert [turn["session"] for turn in status["open_turns"]] == [name] and status["last_block"]
    return agent


@pytest.mark.parametrize("format", COMMITS)
def test_an_upgrade_keeps_trust_failures_pending_work_the_ledger_and_open_turns(project, format):
    project.sh(shlex.join([sys.executable, "-m", "venv", "--without-pip", f"{project.scratch}/venv"]))
    project.env["PATH"] = f"{project.scratch}/venv/bin:/usr/bin:/bin"
    install(project, source_at(project, COMMITS[format]))
    contracts = [project.contract("no-bug", scope="src/**")]
    contracts.append(project.contract("staged", "! grep -Hn BUG {files}", pay_at="Commit"))
    for name in ("main", "linked"):
        contracts.append(project.contract(f"docs-{name}", "! grep -rn BUG docs", scope=f"docs/{name}.md"))
        contracts.append(project.contract(f"slow-{name}", "true", scope=f"slow/{name}.txt", cost="1h"))
    project.sow("job", *contracts, scope="**")
    project.write("docs/index.md", "fine\n")
    project.commit()
    project.sh("git worktree add -q ../linked && ontoref-hook trust --yes")
    project.sh("ontoref-hook install --host claude --host git")
    command = json.loads(project.read(".claude/settings.local.json"))["hooks"]["Stop"][0]["hooks"][0]["command"]
    linked = copy.copy(project)
    linked.root = project.scratch / "linked"
    breaker = leave_state(project, command, "main", "BUG of this turn\n")
    improver = leave_state(linked, command, "linked", "better\n")
    views = [(each, view) for each in (project, linked) for view in ("status", "report")]
    before = [shown(*view) for view in views]
    assert format_of_state(project) == format

    install(project, SOURCE)
    project.ran()

    assert improver.before("Bash", command="ls").silent  # it is a hook that first meets the old state
    assert format_of_state(project) == FORMAT
    for view, old in zip(views, before, strict=True):
        for turn in old.get("open_turns", ()):
            del turn["spent_s"]  # which each event adds to
        assert holds(new := shown(*view), old), (new, old)

    # The check fails in both worktrees. Only the content from before the upgrade tells the two turns apart.
    answer = breaker.stop()
    assert answer.blocked and "BUG of this turn" in answer.reason and "BUG of old" not in answer.reason
    answer = improver.stop()
    assert not answer.blocked and "[inherited] job/no-bug" in answer.to_user
    assert set(project.ran()) == {"no-bug"}
    assert not shown(linked, "status")["open_turns"]

    assert "src/app.py:1:BUG of this turn" in project.sh("git commit -qm broken src/app.py", status=1).text
    linked.sh("git commit -qm better src/app.py")
    assert project.ran() == ["staged", "staged"]
