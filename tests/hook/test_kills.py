"""A hook that is killed at any point loses no break, leaves no process and harms no state."""

import os
import shutil
import signal

import pytest
from faults import STATE, Hang, store_of, tampered
from harness import HOOK

# Sends itself the signal on returning from the nth call that acts on the world, and prints how many there were.
KILLER = """
import os, sys
ACTS = {"posix_spawn", "waitpid", "flock", "lockf", "symlink", "unlink", "execute"}
acts = 0
def count(frame, event, function):
    global acts
    if event == "c_return" and function.__name__ in ACTS:
        if function.__name__ != "execute" or frame.f_code.co_name in ("commit", "_write"):
            acts += 1
            if acts == %d:
                os.kill(os.getpid(), %d)
            os.write(2, b".")
sys.setprofile(count)
"""
POINTS = int(os.environ.get("KILL_POINTS", 4))  # for each event and signal; 100 tries every one
each_signal = pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)


def killed_at(agent, point, how, name, **fields):
    """What it printed, and how many acts it got through."""
    agent.command = tampered(KILLER % (point, how))
    hook = agent.start(agent.event(name, **fields))
    printed, acts = hook.communicate()
    agent.command = [HOOK, "handle"]
    assert hook.returncode in ((0, -how) if how == signal.SIGKILL else (0,))
    assert b"ontoref-hooks failed" not in printed
    return printed.decode(), len(acts)


def trials(project, attempt):
    """Run `attempt` once to count its acts, then at points spread among them, each time from the same state."""
    kept = {
        folder: shutil.copytree(folder, f"{folder}-kept", symlinks=True)
        for folder in (project.root / STATE, project.home)
    }

    def afresh(point):
        for folder, copy in kept.items():
            shutil.rmtree(folder)
            shutil.copytree(copy, folder, symlinks=True)
        acts = attempt(point)
        with store_of(project) as store:
            store.verify()
        assert os.listdir(project.root / STATE / "running") == [], point
        return acts

    acts = afresh(0)
    assert acts > 5
    for point in sorted({1 + acts * n // POINTS for n in range(POINTS)}):
        afresh(point)


@each_signal
def test_a_break_is_blocked_or_named_wherever_stop_is_killed(project, agent, how):
    project.gate()
    agent.edit("src/app.py", "BUG\n")

    def attempt(point):
        _, acts = killed_at(agent, point, how, "Stop")
        answer = agent.stop()
        assert "[regression]" in answer.reason + answer.to_user, (point, answer)
        return acts

    trials(project, attempt)


@each_signal
def test_an_edit_that_is_tried_again_is_judged_wherever_its_opening_was_killed(project, agent, how):
    project.gate()

    def attempt(point):
        project.write("src/app.py", "fine\n")
        _, acts = killed_at(agent, point, how, "PreToolUse", tool_name="Write", tool_input={"file_path": "src/app.py"})
        answer = agent.turn("src/app.py", "BUG\n")
        assert answer.blocked, (point, answer)
        return acts

    trials(project, attempt)


def test_an_edit_that_goes_ahead_after_its_hook_was_killed_is_named(project, agent):
    hang = Hang(project, 'exec /usr/bin/env PATH="${PATH#*:}" git "$@"')
    project.gate()
    git = project.scratch / "bin/git"
    git.parent.mkdir()
    git.write_text(f"#!/bin/sh\n{hang.run}\n")
    git.chmod(0o755)
    agent.env["PATH"] = f"{git.parent}:{agent.env['PATH']}"
    hang.switch.on()
    hook = agent.start(agent.event("PreToolUse", tool_name="Write", tool_input={"file_path": "src/app.py"}))
    hang.pids.wait_for()
    hook.kill()
    hook.communicate()
    hang.switch.off()
    project.write("src/app.py", "BUG\n")
    assert "[unchecked]" in agent.stop().to_user
    assert agent.stop().silent
