"""The demo tells its scenes through the real hook, says so if the hook does otherwise, and cleans up."""

import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
from harness import HOOK, eventually, is_running
from msgspec.structs import replace

from ontoref_hooks.base.errors import Problem
from ontoref_hooks.commands.demo import scenes
from ontoref_hooks.hosts.events import Reply


@pytest.fixture
def temporary(project):
    with tempfile.TemporaryDirectory(" files", dir="/tmp") as folder:  # short enough to hold a resident's socket
        project.env["TMPDIR"] = folder
        yield Path(folder)


def left_running(temporary):
    """The resident is nobody's child, but has its socket's path among its arguments."""
    return [each for each in psutil.process_iter(["cmdline"]) if str(temporary) in " ".join(each.info["cmdline"] or ())]


def test_the_story_is_told_whatever_the_users_settings_and_nothing_is_left(project, temporary):
    (project.home / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    theirs = {"GIT_DIR": str(project.root / ".git"), "XDG_STATE_HOME": str(project.home / "state"), "CLAUDECODE": "1"}
    before = sorted(project.scratch.rglob("*"))
    told = project.run("demo", env=theirs).stdout
    codes = [
        "regression",
        "weakened",
        "checked",
        "spend",
        "over-spend",
        "regression",
        "inherited",
        "over-budget",
        "stale-directive",
        "actor-mismatch",
    ]
    assert re.findall(r"\[([a-z-]+)\]", told) == codes
    assert "133 checks and 136 old untracked files" in told and re.search(r"A question \(\S+, no check run\)", told)
    assert "exists true, authentic true, recovered true, authorized true, in_force false" in told
    assert float(re.search(r"132 checks, one after another +([\d.]+)s", told)[1]) >= 13.2  # what they sleep
    assert "test_exactly_50" in told and float(re.search(r"All 48 tests +([\d.]+)s", told)[1]) >= 12
    assert sorted(project.scratch.rglob("*")) == before and list(temporary.iterdir()) == []
    assert not left_running(temporary)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_file_and_no_process(project, temporary, number):
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    demo = subprocess.Popen([HOOK, "demo"], cwd=project.root, env=project.env, start_new_session=True, **pipes)

    def while_a_check_hangs():
        assert demo.poll() is None, demo.stderr.read()
        try:
            roots = [psutil.Process(demo.pid), *left_running(temporary)]
            family = [*roots, *(child for root in roots for child in root.children(recursive=True))]
            return any(member.cmdline() == ["sleep", "600"] for member in family) and family
        except psutil.NoSuchProcess:
            return None

    family = eventually(while_a_check_hangs, 120)
    os.killpg(demo.pid, number)
    assert (demo.communicate()[1], demo.returncode) == (b"", 130)
    assert list(temporary.iterdir()) == []
    eventually(lambda: not any(is_running(member.pid) for member in family))


def test_a_missing_git_is_named(project, temporary):
    done = project.run("demo", env={"PATH": str(temporary)}, status=1)
    assert "could not run git" in done.stderr and list(temporary.iterdir()) == []


class Replay:
    """An agent to which the hook gives one reply to a whole scene, and starts so many checks."""

    waited = 0

    def __init__(self, runs):
        self.runs = iter([0, runs]).__next__


@pytest.mark.parametrize(
    ("scene", "reply", "runs"),
    [
        (0, {}, 1),
        (0, {"to_user": "[internal-error] A fault."}, 0),
        (1, {}, 3),
        (1, {"to_user": "[regression] It was not blocked."}, 3),
        (2, {}, 0),
        (3, {"decision": "block", "reason": "[inherited] Old."}, 2),
        (4, {"to_user": "[over-budget] Slow.\n[invalid] Torn."}, 2),
        (5, {"to_user": "[stale-directive] The agent is not told."}, 0),
    ],
)
def test_a_reply_that_the_scene_does_not_expect_fails_the_demo(scene, reply, runs):
    changed = replace(scenes.IN_SHOP[scene], play=lambda _: scenes.SceneReplies([Reply(**reply)]))
    with pytest.raises(Problem, match="the demo expected"):
        list(scenes.play_all(Replay(runs), [changed]))
