"""What becomes of a check's processes: at its end, at the deadline, and when the hook is killed."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from faults import STATE, Hang, Switch, once_broken, tampered
from harness import HOOK, NO_BUG, Session, eventually, is_running

DAEMON = """
import os, sys
if not os.fork():
    os.setsid()
    if not os.fork():
        with open(sys.argv[1], "a") as pids:
            print(os.getpid(), file=pids)
        os.closerange(0, 100)
        os.execve("/bin/sleep", ["sleep", "120"], {})
"""
# Each notes the id of one process that tries to outlive its run.
ESCAPES = {
    "a child": "sleep 120 & echo $! >> PIDS",
    "deaf to SIGTERM": "(trap '' TERM HUP INT; exec sleep 120) & echo $! >> PIDS",
    "a session of its own": "setsid sleep 120 & echo $! >> PIDS",
    "an orphan with no environment": "(env -i sleep 120 & echo $! >> PIDS)",
    "a true daemon": f"{shlex.join([sys.executable, '-S', '-c', DAEMON])} PIDS",
    "one that keeps forking": "(while :; do setsid sleep 120 & sleep 0.2; done) & echo $! >> PIDS",
    "itself, with its pipes closed": "echo $$ >> PIDS; exec env -i sleep 120 >&- 2>&-",
}


def left_in(project):
    """The processes that work in the project's folder."""
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if p.info["cwd"] == str(project.root) and p.info["status"] != psutil.STATUS_ZOMBIE]


@pytest.fixture(autouse=True)
def _leave_nothing(project):
    yield
    for process in left_in(project):
        with suppress(psutil.NoSuchProcess):  # it may have ended by itself since
            process.kill()


@pytest.fixture
def escapes(project):
    pids = Switch(project, "pids")
    return pids, once_broken("\n".join(ESCAPES.values()).replace("PIDS", str(pids)))


def stop_under_way(agent, pids, count=1):
    hook = agent.start(agent.event("Stop"))
    pids.wait_for(count)
    return hook


def test_no_descendant_outlives_its_timeout(project, agent, escapes):
    pids, run = escapes
    project.gate(project.contract("wild", run, timeout="3s"))
    assert "[over-budget] job/wild ran into its timeout" in agent.turn("src/app.py", "BUG\n").to_user
    assert len(pids.words()) == len(ESCAPES)
    eventually(lambda: not left_in(project))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name)
def test_no_descendant_outlives_a_hook_that_is_told_to_end(project, agent, escapes, how):
    pids, run = escapes
    project.gate(project.contract("wild", run))
    agent.edit("src/app.py", "BUG\n")
    hook = stop_under_way(agent, pids, len(ESCAPES))
    hook.send_signal(how)
    assert not agent.finish(hook).blocked
    eventually(lambda: not left_in(project))


def test_after_sigkill_the_next_event_of_any_session_ends_what_was_left(project, agent, escapes):
    agent.env["ONTOREF_HOOK_RESIDENT"] = "0"
    pids, run = escapes
    project.gate(project.contract("wild", run))
    agent.edit("src/app.py", "BUG\n")
    hook = stop_under_way(agent, pids, len(ESCAPES))
    hook.kill()
    hook.communicate()
    assert all(map(is_running, pids.words()))
    Session(project, "another").prompt()
    eventually(lambda: not left_in(project))
    assert os.listdir(project.root / STATE / "running") == []


def test_a_probe_that_a_killed_hook_left_is_ended_too(project, agent):
    hang = Hang(project, "true")
    project.sow("job", project.contract("no-bug"), validity={"probe": hang.run, "on_unknown": "Skip"})
    project.trust()
    hang.switch.on()
    edit = {"tool_name": "Write", "tool_input": {"file_path": "src/app.py"}}
    agent.command = tampered("from ontoref_hooks.terms import planner\nplanner.HOOK_PROBE_LIMIT = 20")
    hook = agent.start(agent.event("PreToolUse", **edit))
    (probe,) = hang.pids.wait_for()
    hook.kill()
    hook.communicate()
    assert is_running(probe)
    agent.prompt()
    eventually(lambda: not is_running(probe))


def test_another_event_leaves_the_checks_of_a_live_hook_alone(project, agent):
    pids, go = Switch(project, "pids"), Switch(project, "go")
    project.gate(project.contract("slow", once_broken(f"echo $$ >> {pids}; {go.awaited}")))
    agent.edit("src/app.py", "BUG\n")
    hook = stop_under_way(agent, pids)
    Session(project, "another").prompt()
    go.on()
    assert agent.finish(hook).silent


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_the_daemon_of_a_finished_check_is_spared_when_its_neighbour_is_killed(project, agent, how):
    daemon, hang = Switch(project, "daemon"), Hang(project)
    leaves_one = project.contract("compiler", once_broken(f"sleep 120 & echo $! >> {daemon}"), cost="1ms", lock="x")
    project.gate(leaves_one, project.contract("slow", f"sleep 0.3; {hang.run}", lock="x"))
    agent.edit("src/app.py", "BUG\n")
    hang.switch.on()
    hook = stop_under_way(agent, hang.pids)
    hook.send_signal(how)
    hook.communicate()
    agent.prompt()
    eventually(lambda: not is_running(hang.pids.words()[0]))
    assert is_running(daemon.words()[0])


def test_a_daemon_can_still_print_after_the_hook_has_gone(project, agent):
    go, done = Switch(project, "go"), Switch(project, "done")
    project.gate(project.contract("compiler", once_broken(f"({go.awaited}; seq 99999 && echo ok > {done}) &")))
    assert agent.turn("src/app.py", "BUG\n").silent
    go.on()
    assert done.wait_for() == ["ok"]


@pytest.mark.parametrize("trap", ["", "trap 'exit 0' TERM;"], ids=["dies", "exits 0"])
def test_a_check_that_the_host_terminates_along_with_the_hook_gives_no_result(project, agent, trap):
    agent.env["ONTOREF_HOOK_RESIDENT"] = "0"  # or else the check is no descendant of the hook
    hang, pids = Switch(project, "hang"), Switch(project, "pids")
    waits = f"if test -e {hang}; then {trap} sleep 120 & echo $$ >> {pids}; wait; fi"
    project.gate(project.contract("no-bug", f"{waits}; {NO_BUG}"))
    agent.edit("src/app.py", "BUG\n")
    hang.on()
    hook = stop_under_way(agent, pids)
    hook.send_signal(signal.SIGSTOP)  # so that it learns of both at once
    os.killpg(int(pids.words()[0]), signal.SIGTERM)
    eventually(lambda: not is_running(pids.words()[0]))
    hook.terminate()
    hook.send_signal(signal.SIGCONT)
    assert not agent.finish(hook).blocked
    hang.off()
    assert agent.stop().blocked


def test_sigterm_keeps_the_finished_results_and_leaves_the_rest_pending(project, agent):
    hang = Hang(project, "true")
    project.gate(project.contract("quick", "true"), project.contract("slow", f"sleep 0.3; {hang.run}"), jobs=1)
    agent.edit("src/app.py", "changed\n")
    hang.switch.on()
    hook = stop_under_way(agent, hang.pids)
    hook.terminate()
    agent.finish(hook)
    assert [debt["contract"] for debt in project.json("status")["debt"]] == ["job/slow"]
    hang.switch.off()
    project.ran()
    assert agent.stop().silent
    assert project.ran() == ["slow"]


def test_a_check_has_no_stdin_a_session_of_its_own_and_none_of_gits_variables(project, agent):
    seen = Switch(project, "seen")
    project.gate(project.contract("spy", f'echo "<$(cat)>" "<$GIT_DIR$GIT_INDEX_FILE>" $$ >> {seen}; kill -0 -$$'))
    agent.env |= {"GIT_DIR": "/nowhere", "GIT_INDEX_FILE": "/nowhere/index"}
    assert agent.turn("src/app.py", "changed\n").silent
    assert seen.words()[:2] == ["<>", "<>"]


def test_a_check_that_kills_its_own_group_does_not_reach_the_hook(project, agent):
    project.gate(project.contract("rash", once_broken("kill -9 0")))
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_a_host_that_blocks_sigchld_does_not_make_a_finished_check_wait(project, agent):
    project.gate(project.contract("quiet", "exec >&- 2>&-; sleep 0.1"), budget="9m")
    agent.command = tampered("import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])")
    agent.edit("src/app.py", "changed\n")
    hook = agent.start(agent.event("Stop"))
    hook.wait(40)
    assert agent.finish(hook).silent


def test_descriptors_above_1023_can_be_waited_on(project, agent):
    project.gate()
    agent.command = tampered(
        "import os, resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))\nfor _ in range(1100): os.dup(2)"
    )
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_more_jobs_than_descriptors_all_get_their_turn(project, agent):
    project.gate(*(project.contract(f"c{n}", "sleep 0.05") for n in range(60)), jobs=1000, budget="2m")
    agent.command = ["/bin/sh", "-c", 'ulimit -n 64; exec "$0" handle', HOOK]
    agent.edit("src/app.py", "changed\n")
    project.ran()
    assert agent.stop().silent
    assert len(project.ran()) == 60


def test_a_check_that_the_machine_cannot_start_stays_due(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.command = tampered(
        "import errno, subprocess\nreal = subprocess.Popen\n"
        "def spawn(argv, **options):\n"
        "    if argv[0] == '/bin/sh': raise OSError(errno.EAGAIN, 'no more processes')\n"
        "    return real(argv, **options)\n"
        "subprocess.Popen = spawn"
    )
    assert "[over-budget] job/no-bug was not started" in agent.stop().to_user
    assert [debt["contract"] for debt in project.json("status")["debt"]] == ["job/no-bug"]


def test_a_stray_file_among_the_runs_kills_nothing(project, agent):
    project.gate()
    with subprocess.Popen(["sleep", "120"], cwd=project.root, start_new_session=True) as bystander:
        (project.root / STATE / "running").mkdir()
        project.write(f"{STATE}/running/{bystander.pid}", f"{bystander.pid}\n")
        assert agent.prompt().silent
        assert bystander.poll() is None
        bystander.kill()
