"""The resident: shared, private, never stale, and free to be killed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from faults import Hang, Switch, once_broken
from harness import SOURCE, eventually, is_running

from ontoref_hooks.base import clock
from ontoref_hooks.resident import client


@pytest.fixture
def runtime(agent):
    """A folder for sockets that no other test shares."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        agent.env |= {"XDG_RUNTIME_DIR": folder, "ONTOREF_HOOK_RESIDENT": "1"}
        yield Path(folder)


def processes(runtime):
    """The residents for that folder, and their children."""
    found = psutil.process_iter(["cmdline"])
    return [p for p in found if (words := p.info["cmdline"]) and words[-1].startswith(f"{runtime}/ontoref-hooks")]


def signal_all(victims, how):
    for process in victims:
        with suppress(psutil.NoSuchProcess):  # a child may have ended by itself
            process.send_signal(how)


def sockets(runtime):
    return [path for path in runtime.glob("*/*") if path.is_socket()]


def started(agent, runtime):
    agent.prompt()
    eventually(lambda: sockets(runtime) and len(processes(runtime)) == 2)
    return next(p for p in processes(runtime) if p.children())


def parent_of_checks(project, agent):
    """A function that plays a turn, and gives the command line of the process that ran its check."""
    seen = Switch(project, "parent")
    project.gate(project.contract("spy", f"ps -ww -o args= -p $PPID > {seen}", cache=False))

    def play():
        assert agent.turn("src/app.py", os.urandom(4).hex()).silent
        return seen.file.read_text()

    return play


def test_a_check_gets_the_events_own_variables_and_umask(project, agent, runtime):
    seen = Switch(project, "seen")
    project.gate(project.contract("spy", f'echo "[$FLAVOUR] $(umask)" > {seen}'))
    agent.env["FLAVOUR"] = "first"
    resident = started(agent, runtime)
    del agent.env["FLAVOUR"]
    agent.command = ["sh", "-c", 'umask 027; exec "$@"', "sh", *agent.command]
    assert agent.turn("src/app.py", "changed\n").silent
    assert seen.words() == ["[]", "0027"]
    assert resident.cwd() == "/" and "FLAVOUR" not in resident.environ()


def test_parallel_first_events_start_one_resident_which_ends_with_its_socket(project, agent, runtime):
    for hook in [agent.start(agent.event("UserPromptSubmit", prompt="Go.")) for _ in range(4)]:
        agent.finish(hook)
    started(agent, runtime)
    (socket,) = sockets(runtime)
    assert socket.parent.stat().st_mode & 0o777 == 0o700
    socket.unlink()
    eventually(lambda: not processes(runtime))


def test_other_limits_get_another_resident(project, agent, runtime):
    seen = Switch(project, "seen")
    project.gate(project.contract("spy", f"ulimit -n > {seen}"))
    started(agent, runtime)
    agent.command = ["sh", "-c", 'ulimit -n 200; exec "$@"', "sh", *agent.command]
    agent.prompt()
    eventually(lambda: len(sockets(runtime)) == 2)
    agent.turn("src/app.py", "changed\n")
    assert seen.words() == ["200"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=lambda how: how.name)
def test_a_resident_that_is_killed_or_stuck_changes_no_reply(project, agent, runtime, how):
    project.gate()
    started(agent, runtime)
    agent.edit("src/app.py", "BUG\n")
    eventually(lambda: len(processes(runtime)) == 2)
    signal_all(victims := processes(runtime), how)
    try:
        assert agent.stop().blocked
    finally:
        signal_all(victims, signal.SIGKILL)


def test_a_child_that_dies_before_it_replies_is_told_of_and_its_check_is_ended_later(project, agent, runtime):
    hang = Hang(project)
    project.gate(project.contract("slow", hang.run))
    started(agent, runtime)
    agent.edit("src/app.py", "BUG\n")
    hang.switch.on()
    hook = agent.start(agent.event("Stop"))
    (check,) = hang.pids.wait_for()
    psutil.Process(int(check)).parent().kill()
    assert "[internal-error] The hook was killed" in agent.finish(hook).to_user
    hang.switch.off()
    assert agent.stop().blocked and not is_running(check)


def test_the_death_of_the_executable_ends_its_check_and_leaves_the_work_due(project, agent, runtime):
    pids = Switch(project, "pids")
    project.gate(project.contract("slow", once_broken(f"echo $$ > {pids}; sleep 120")))
    started(agent, runtime)
    agent.edit("src/app.py", "BUG\n")
    hook = agent.start(agent.event("Stop"))
    (check,) = pids.wait_for()
    hook.kill()
    hook.communicate()
    eventually(lambda: not is_running(check) and project.json("status")["debt"])


def test_a_folder_that_others_can_enter_is_not_used(project, agent, runtime):
    play = parent_of_checks(project, agent)
    started(agent, runtime)
    assert "resident.server" in play()
    sockets(runtime)[0].parent.chmod(0o755)
    assert "launch.py" in play()


def test_an_upgrade_is_never_answered_by_old_code(project, agent, runtime):
    package = shutil.copytree(SOURCE / "ontoref_hooks", project.scratch / "copy/ontoref_hooks")
    agent.id, agent.command = "ontoref-hook doctor", [sys.executable, "-ESP", str(package / "launch.py"), "handle"]
    old = started(agent, runtime)
    (package / "__init__.py").write_text('__version__ = "99"\n')
    assert agent.stop().to_user == "ontoref-hooks 99"
    eventually(lambda: not is_running(old.pid))


def test_it_ends_when_it_has_been_idle(runtime):
    code = f"from ontoref_hooks.resident import server\nserver.IDLE_SECONDS = 0.1\nserver.serve(b'{runtime}/socket')"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60).returncode == 0


AS_ON_MACOS = """
import os, sys
from ontoref_hooks.resident import server
server._CAN_FORK = False
sys.addaudithook(lambda event, _: event in ("os.fork", "sqlite3.connect") and os._exit(3))
server.serve(os.fsencode(sys.argv[1]))
"""


def test_as_on_macos_it_answers_without_forking_or_opening_a_database(project, runtime):
    address = runtime / "socket"
    event = project.scratch / "event.json"
    event.write_text(json.dumps({"hook_event_name": "Stop", "session_id": "ontoref-hook doctor", "cwd": str(runtime)}))

    def handed_over():
        with event.open("rb") as stdin:
            return client.hand_over(bytes(address), [], stdin.fileno(), clock.ticks())

    with subprocess.Popen([sys.executable, "-c", AS_ON_MACOS, address], env=project.env) as resident:
        try:
            for _ in range(2):
                assert b"ontoref-hooks " in client.reply(eventually(handed_over))
        finally:
            address.unlink(missing_ok=True)
    assert resident.returncode == 0


def test_the_executable_imports_next_to_nothing(project, agent, runtime):
    started(agent, runtime)
    argv = [sys.executable, "-X", "importtime", *agent.command[1:]]
    done = subprocess.run(argv, input=agent.event("Stop"), env=agent.env, cwd=project.root, capture_output=True)
    modules = [line.rpartition(b"|")[2].strip().decode() for line in done.stderr.splitlines()]
    assert done.stdout == b"{}\n" and "ontoref_hooks.resident.client" in modules
    assert not {"os", "re", "enum", "site", "msgspec"}.intersection(modules)


def test_a_rehearsal_starts_no_process_and_writes_no_file(project):
    code = """
import os, sys
from ontoref_hooks.hook import rehearsal
def audit(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.mkdir", "os.symlink", "os.remove", "subprocess.Popen"):
        print(args[1] if event == "os.symlink" else args[0])
sys.addaudithook(audit)
rehearsal.play()
"""
    done = subprocess.run([sys.executable, "-Bc", code], env=project.env, capture_output=True, text=True, check=True)
    assert [path for path in done.stdout.splitlines() if not path.startswith("/dev/null/")] == []
