"""Faults that take a namespace to bring about: a full or read-only disk, and a process id that is used again."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from faults import STATE, Hang, once_broken
from harness import HOOK


class Disk:
    """A tmpfs of 1 MiB over a folder, with what the folder held. Only the commands started through it see it."""

    def __init__(self, project, folder):
        self.project, self.folder = project, shlex.quote(str(folder))
        mount = (
            f"cd {self.folder} && mount -t tmpfs -o size=1m,mode=700 small . && cp -a . {self.folder} && echo mounted"
        )
        self.holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", f"{mount} && exec cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self.holder.stdout.readline() == b"mounted\n"

    def within(self, *command):
        enter = ["nsenter", f"--target={self.holder.pid}", "--user", "--mount", "--preserve-credentials"]
        return [*enter, "env", f"--chdir={self.project.root}", *command]

    def sh(self, script, **options):
        return self.project.sh(shlex.join(self.within("sh", "-c", script)), **options)

    def run(self, *arguments, **options):
        return self.sh(shlex.join([HOOK, *arguments]), **options)

    def fail(self, how):
        if how == "full":
            assert "No space left" in self.sh(f"head -c 2000000 /dev/zero > {self.folder}/ballast", status=1).stderr
        else:
            self.sh(f"mount -o remount,bind,ro {self.folder}")

    def recover(self):
        self.sh(f"mount -o remount,bind,rw {self.folder} && rm -f {self.folder}/ballast")


@pytest.fixture
def mount(project, agent):
    disks = []

    def over(folder):
        disks.append(Disk(project, folder))
        agent.command = disks[-1].within(HOOK, "handle")
        return disks[-1]

    yield over
    for disk in disks:
        disk.holder.communicate()


each_failure = pytest.mark.parametrize("how", ["full", "read-only"])


@each_failure
def test_a_block_that_cannot_be_recorded_is_a_notice_until_it_can(project, agent, mount, how):
    project.gate(project.contract("loud", once_broken("seq 20000; exit 1")))
    disk = mount(project.root / STATE)
    agent.edit("src/app.py", "BUG\n")
    disk.fail(how)
    for _ in range(2):
        answer = agent.stop()
        assert not answer.blocked
        assert "[internal-error] the state in" in answer.to_user and "[regression] job/loud" in answer.to_user
    disk.recover()
    assert agent.stop().blocked


@each_failure
def test_a_turn_that_cannot_be_opened_costs_no_run_and_does_not_end_in_silence(project, agent, mount, how):
    project.gate()
    disk = mount(project.root / STATE)
    disk.fail(how)
    assert "[internal-error]" in agent.edit("src/app.py", "BUG\n").to_user
    answer = agent.stop()
    assert not answer.blocked and "[internal-error]" in answer.to_user
    assert project.ran() == []
    disk.recover()
    assert agent.turn("src/lib.py", "BUG\n").blocked
    assert project.sh("git status --porcelain").stdout == " M src/app.py\n M src/lib.py\n"


@each_failure
def test_commands_that_must_write_say_why_they_cannot_and_the_others_work(project, mount, how):
    project.gate()
    disk = mount(project.root / STATE)
    for command in (["pause"], ["trust", "--yes"]):
        disk.fail(how)  # each time, since a command that fails may free the write-ahead log
        done = disk.run(*command, status=1)
        assert "error: the state in" in done.stderr and "Traceback" not in done.stderr
    assert "No check is known to fail" in disk.run("status").stdout
    disk.run("pay", "--at", "Turn", "--all")
    assert project.ran() == ["no-bug"]


def test_corrupt_state_that_cannot_be_set_aside_says_what_to_delete(project, agent, mount):
    project.gate()
    project.write(f"{STATE}/state.db", "garbage" * 999)
    mount(project.root / STATE).fail("read-only")
    assert f"Delete {project.root / STATE}" in agent.prompt().to_user


def test_a_read_only_home_is_told_once_and_the_gate_works(project, agent, mount):
    project.gate()
    mount(project.home).fail("read-only")
    assert agent.turn("src/app.py", "changed\n").silent
    assert agent.turn("src/app.py", "BUG\n").blocked
    assert agent.told.count("XDG_STATE_HOME") == 1


# Process 1 of a namespace of its own, where it adopts the orphan and can choose the next id.
REUSE = """
import os, signal, subprocess, sys, time
hook, pids, event = sys.argv[1:]
killed = subprocess.Popen([hook, "handle"], stdin=subprocess.PIPE)
killed.stdin.write(event.encode())
killed.stdin.close()
while not (os.path.exists(pids) and open(pids).read()):
    time.sleep(0.02)
killed.kill()
killed.wait()
orphan = int(open(pids).read())
os.kill(orphan, signal.SIGKILL)
os.waitpid(orphan, 0)
with open("/proc/sys/kernel/ns_last_pid", "w") as last:
    last.write(str(orphan - 1))
heir = subprocess.Popen(["sleep", "120"], start_new_session=True)
subprocess.run([hook, "handle"], input=event.replace("Stop", "UserPromptSubmit").encode(), capture_output=True)
print(heir.pid == orphan, open(f"/proc/{heir.pid}/stat").read().split()[2])
"""


def test_a_process_that_only_has_an_orphans_id_is_left_alone(project, agent):
    hang = Hang(project)
    project.gate(project.contract("slow", hang.run))
    agent.edit("src/app.py", "BUG\n")
    hang.switch.on()
    namespace = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    command = [*namespace, sys.executable, "-c", REUSE, HOOK, str(hang.pids.file), agent.event("Stop").decode()]
    assert project.sh(shlex.join(command)).stdout == "True S\n"
    assert list(Path(project.root, STATE, "running").iterdir()) == []
