"""`watch`, as a process of its own beside a person who saves files and an agent's hook."""

import contextlib
import functools
import os
import pty
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import harness
import psutil
import pytest
from harness import HOOK, NO_BUG, is_running

# `watch` has low priority, so a busy machine can keep it waiting for long.
eventually = functools.partial(harness.eventually, seconds=120)


class Watch:
    def __init__(self, project, **streams):
        self.project, self.log = project, project.scratch / "watch.log"
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams
            self.process = subprocess.Popen([HOOK, "watch"], cwd=project.root, env=project.env, **streams)

    def states(self, id):
        """All that has been printed of a contract, in order."""
        return [line[:11].strip() for line in self.log.read_text().splitlines() if line.endswith(f" job/{id}")]

    def until(self, id, state, times=1):
        eventually(lambda: self.states(id).count(state) >= times and self.states(id)[-1] == state)

    def catch_up(self, rounds=3):
        """Wait for whole rounds, in which whatever else it meant to run would have run. It needs `beat`."""
        for _ in range(rounds):
            word = f"{time.time_ns()}\n"
            self.project.write("notes.md", word)
            eventually(lambda word=word: self._last_beat() == word)

    def _last_beat(self):
        beat = self.project.scratch / "beat"
        return beat.exists() and beat.read_text()

    def end(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(60)


@pytest.fixture
def watch(project):
    started = []
    yield lambda **streams: started.append(Watch(project, **streams)) or started[-1]
    for each in started:
        each.end()
        assert "Traceback" not in each.log.read_text() and "has a fault" not in each.log.read_text()


def gate(project, *contracts, **settings):
    """With a contract over notes.md that `catch_up` can make due."""
    beat = {"id": "beat", "run": f"cat notes.md > {project.scratch}/beat", "pay_at": "Turn", "scope": "notes.md"}
    project.sow("job", *({"scope": "src/**"} | each for each in contracts), beat, scope="**")
    project.settings(**{"budget": "2m"} | settings)
    project.trust()


class Hold:
    """A command that, under `watch` alone, starts a child and waits until it is released."""

    def __init__(self, project):
        self._pids, self._free = project.scratch / "pids", project.scratch / "free"
        pids, free = shlex.quote(str(self._pids)), shlex.quote(str(self._free))
        wait = f"(until [ -e {free} ]; do sleep 0.05; done) & echo $! >> {pids}; wait"
        self.run = f'if [ "$(nice)" -gt {os.nice(0)} ]; then {wait}; fi; {NO_BUG}'

    def child(self, nth=1):
        return eventually(lambda: self._pids.exists() and self._pids.read_text().split()[nth - 1 : nth])[0]

    def release(self):
        self._free.touch()


@pytest.fixture
def hold(project):
    held = Hold(project)
    yield held
    held.release()


def test_a_failure_that_it_has_found_needs_no_proof_to_pass_as_old(project, agent, watch):
    gate(project, project.contract("no-bug"))
    project.write("src/lib.py", "BUG\n")
    watching = watch()
    watching.until("no-bug", "failed")
    watching.end()
    project.ran()
    answer = agent.turn("src/app.py", "better\n")
    assert "[inherited]" in answer.to_user and project.ran() == ["no-bug"]


def test_a_contract_over_files_is_given_only_those_without_a_result(project, watch):
    gate(project, project.contract("each", f"echo {{files}} >> {project.tally}"))
    watching = watch()
    watching.until("each", "passed")
    project.write("src/lib.py", "by hand\n")
    eventually(lambda: project.tally.read_text().count("lib.py") == 2)
    assert project.ran() == ["each", "./src/app.py", "./src/lib.py", "each", "./src/lib.py"]


def test_a_run_whose_content_changed_is_dropped_and_started_again(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watching, first = watch(), hold.child()
    watching.until("slow", "running")
    project.write("src/app.py", "BUG\n")
    hold.child(2)
    eventually(lambda: not is_running(first))
    hold.release()
    watching.until("slow", "failed")
    assert watching.states("slow")[:2] == ["running", "dropped"] and "passed" not in watching.states("slow")


def test_a_change_outside_its_scope_leaves_a_run_alone_and_is_checked_after_it(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watching = watch()
    watching.until("beat", "passed")
    hold.child()
    project.write("notes.md", "by hand\n")
    hold.release()
    watching.until("slow", "passed")
    watching.catch_up(1)
    assert project.ran() == ["slow"]


def test_a_new_source_file_in_a_new_folder_is_followed(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watching = watch()
    hold.child()
    project.write("src/new/deep/more.py", "BUG\n")
    hold.child(2)
    hold.release()
    watching.until("slow", "failed")
    project.write("src/new/deep/more.py", "fine\n")
    watching.until("slow", "passed")


def test_it_gives_up_its_run_and_its_lock_to_a_stop(project, agent, watch, hold):
    gate(project, project.contract("slow", hold.run, lock="one"), budget="30s")
    agent.edit("src/app.py", "BUG\n")
    project.run("pay", "--at", "Turn", status=1)  # with a known time, the Stop soon finds the run overdue
    agent.edit("src/app.py", "BUG again\n")
    watch()
    held = hold.child()
    assert agent.stop().blocked
    eventually(lambda: not is_running(held))


def test_a_run_at_low_priority_does_not_raise_the_cost_that_the_hook_goes_by(project, watch):
    gate(project, project.contract("slow", f'[ "$(nice)" -eq {os.nice(0)} ] || sleep 1'))
    project.run("pay", "--at", "Turn", "--all")
    project.write("src/app.py", "one\n")
    price = project.json("dry-run", "src/app.py")["due"][0]["estimated_s"]
    watching = watch()
    watching.until("slow", "passed")
    watching.end()
    project.write("src/app.py", "two\n")
    assert project.json("dry-run", "src/app.py")["due"][0]["estimated_s"] <= price


def test_a_changed_command_ends_the_old_one_and_runs_only_once_trusted(project, watch, hold):
    gate(project, project.contract("old", hold.run))
    watching, first = watch(), hold.child()
    project.sow("job", project.contract("new"))
    watching.until("new", "untrusted")
    eventually(lambda: not is_running(first))
    assert project.ran() == ["old"] and "[untrusted]" in watching.log.read_text()
    project.run("trust", "--yes")
    project.write("notes.md", "by hand\n")
    watching.until("new", "passed")


def test_an_invalid_file_is_named_and_the_rest_goes_on(project, watch):
    gate(project)
    watching = watch()
    project.write(".ontoref/sows/bad.toml", "id = ")
    watching.catch_up()
    assert watching.log.read_text().count("[invalid]") == 1


def test_it_refuses_a_repository_that_was_never_trusted(project):
    project.sow("job", project.contract("no-bug"))
    assert "ontoref-hook trust" in project.run("watch", status=1).stderr
    assert project.ran() == []


def test_it_ends_when_the_state_and_its_trust_are_deleted(project, watch):
    gate(project, project.contract("no-bug"))
    watching = watch()
    watching.catch_up()
    shutil.rmtree(project.root / ".git/ontoref-hooks")
    project.write("src/app.py", "by hand\n")
    assert watching.process.wait(60) == 1
    assert project.ran() == ["no-bug"] and "not trusted" in watching.log.read_text()


def test_a_second_watch_is_refused(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watch()
    hold.child()
    assert "watched already" in project.run("watch", status=1).stderr


def test_what_git_ignores_wakes_nothing_and_takes_no_watch(project, watch):
    project.write(".gitignore", "node_modules\n*.tmp\n")
    for number in range(200):
        project.write(f"src/node_modules/{number}/index.js", "")
    gate(project, project.contract("no-bug"))
    watching = watch()
    watching.until("no-bug", "passed")
    project.write("src/node_modules/7/index.js", "changed")
    project.write("src/scratch.tmp", "changed")
    watching.catch_up()
    assert project.ran() == ["no-bug"]
    descriptors = Path(f"/proc/{watching.process.pid}/fdinfo")
    watching.process.send_signal(signal.SIGSTOP)
    eventually(lambda: psutil.Process(watching.process.pid).status() == psutil.STATUS_STOPPED)
    watches = sum(file.read_text().count("inotify wd") for file in descriptors.glob("*"))
    watching.process.send_signal(signal.SIGCONT)
    assert 0 < watches < 10


def test_a_name_that_is_not_utf8_does_not_end_it(project, watch):
    project.write("src/caf\udce9/old.py", "fine\n")
    gate(project, project.contract("no-bug"))
    watching = watch()
    watching.until("no-bug", "passed")
    project.write("src/caf\udce9.py", "BUG\n")
    watching.until("no-bug", "failed")


def test_each_check_runs_once_whatever_it_writes_and_only_if_a_stop_could_use_it(project, watch):
    gate(
        project,
        project.contract("formatter", "echo $$ >> src/app.py; echo $$ > src/$$.py"),
        project.contract("missing", "no-such-tool"),
        project.contract("later", pay_at="Commit"),
        project.contract("fresh", cache=False),
        project.contract("shy", ahead=False),
    )
    watching = watch()
    watching.catch_up()
    assert sorted(project.ran()) == ["formatter", "missing"]
    assert project.sh("git status --porcelain src").stdout == ""
    assert watching.states("missing")[-1] == "cannot run" and watching.states("shy") == ["not watched"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP], ids=lambda how: how.name)
def test_a_signal_leaves_no_child(project, watch, hold, how):
    gate(project, project.contract("slow", hold.run))
    watching, child = watch(), hold.child()
    family = psutil.Process(watching.process.pid).children(recursive=True)
    assert watching.end(how) == 130
    eventually(lambda: not any(map(is_running, [child, *(process.pid for process in family)])))


def test_after_it_is_killed_the_hook_ends_its_checks_and_judges_as_ever(project, agent, watch, hold):
    gate(project, project.contract("slow", hold.run, lock="one"))
    watching, child = watch(), hold.child()
    watching.end(signal.SIGKILL)
    assert agent.turn("src/app.py", "BUG\n").blocked
    assert not is_running(child)


def test_on_a_terminal_it_draws_a_table_and_gives_the_cursor_back(project, watch):
    gate(project, project.contract("no-bug"))
    project.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    os.set_blocking(screen, False)
    watching, drawn = watch(stdout=terminal), bytearray()

    def shows(*words):
        with contextlib.suppress(BlockingIOError):
            drawn.extend(os.read(screen, 1 << 16))
        return any(all(word in line for word in words) for line in drawn.splitlines())

    eventually(lambda: shows(b"check", b"state") and shows(b"job/no-bug", b"passed"))
    watching.process.send_signal(signal.SIGINT)
    eventually(lambda: shows(b"\x1b[?25h"))
    os.close(terminal)
    watching.process.wait(60)
    os.close(screen)
