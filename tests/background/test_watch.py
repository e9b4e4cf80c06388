"""`watch`, as a process of its own beside a person who saves files and an agent's hook."""

import contextlib
import os
import pty
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from harness import HOOK, NO_BUG, eventually, is_running


class Watch:
    def __init__(self, project, **streams):
        self.project, self.log = project, project.scratch / "watch.log"
        with self.log.open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams
            self.process = subprocess.Popen([HOOK, "watch"], cwd=project.root, env=project.env, **streams)

    def states(self, id):
        """All that has been printed of a contract, in order."""
        lines = [line.split() for line in self.log.read_text().splitlines()]
        return [words[0] for words in lines if words and words[-1] == f"job/{id}"]

    def until(self, id, state, times=1):
        eventually(lambda: self.states(id).count(state) >= times and self.states(id)[-1] == state)

    def catch_up(self, rounds=2):
        """Wait for whole rounds, in which whatever else it meant to run would have run. It needs `beat`."""
        for _ in range(rounds):
            seen = self.states("beat").count("green")
            self.project.write("notes.md", f"{time.time_ns()}\n")
            self.until("beat", "green", seen + 1)

    def until_quiet(self):
        """Nothing announces that no more will happen. A slow machine can only make this return too early."""

        def ran_nothing():
            before = self.project.tally.read_text()
            time.sleep(2)
            return before == self.project.tally.read_text()

        eventually(ran_nothing)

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
    beat = {"id": "beat", "run": "true", "pay_at": "Turn", "scope": "notes.md"}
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


def test_the_opening_edit_after_a_hand_edit_runs_nothing(project, agent, watch):
    gate(project, project.contract("no-bug"))
    watching = watch()
    watching.until("no-bug", "green")
    project.write("src/lib.py", "by hand\n")
    watching.until("no-bug", "green", 2)
    watching.end()
    assert project.ran() == ["no-bug", "no-bug"]
    agent.edit("src/app.py", "BUG\n")
    assert project.ran() == []
    assert agent.stop().blocked


def test_a_red_that_it_found_is_the_next_turns_baseline(project, agent, watch):
    gate(project, project.contract("no-bug"))
    project.write("src/lib.py", "BUG\n")
    watch().until("no-bug", "red")
    answer = agent.turn("src/app.py", "better\n")
    assert not answer.blocked and "[inherited]" in answer.to_user


def test_a_contract_over_files_is_given_only_those_without_a_verdict(project, watch):
    gate(project, project.contract("each", f"echo {{files}} >> {project.tally}"))
    watching = watch()
    for id in ("each", "beat"):  # verdicts are kept once the whole round is over
        watching.until(id, "green")
    project.write("src/lib.py", "by hand\n")
    watching.until("each", "green", 2)
    assert project.ran() == ["each", "./src/app.py", "./src/lib.py", "each", "./src/lib.py"]


def test_checks_run_at_low_priority(project, watch):
    gate(project, project.contract("nice", f"nice >> {project.tally}"))
    watch().until("nice", "green")
    assert int(project.ran()[1]) > os.nice(0)


def test_a_run_whose_content_changed_is_dropped_and_started_again(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watching, first = watch(), hold.child()
    watching.until("slow", "running")
    project.write("src/app.py", "BUG\n")
    hold.child(2)
    assert not is_running(first)
    watching.until("slow", "running", 2)
    hold.release()
    watching.until("slow", "red")
    assert watching.states("slow") == ["running", "dropped", "running", "red"]


def test_a_change_outside_its_scope_leaves_a_run_alone_and_is_paid_after_it(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watching = watch()
    watching.until("beat", "green")
    hold.child()
    project.write("notes.md", "by hand\n")
    hold.release()
    watching.until("beat", "green", 2)
    assert project.ran() == ["slow"]


def test_a_new_source_file_in_a_new_folder_is_followed(project, watch, hold):
    gate(project, project.contract("slow", hold.run))
    watching = watch()
    hold.child()
    project.write("src/new/deep/more.py", "BUG\n")
    hold.child(2)
    hold.release()
    watching.until("slow", "red")
    project.write("src/new/deep/more.py", "fine\n")
    watching.until("slow", "green")


def test_contracts_that_share_a_lock_take_turns(project, watch):
    alone = f"mkdir {project.scratch}/busy && sleep 0.2 && rmdir {project.scratch}/busy"
    gate(project, *(project.contract(id, alone, lock="one") for id in "abc"), jobs=4)
    watching = watch()
    for id in "abc":
        watching.until(id, "green")


def test_it_yields_its_run_and_its_lock_to_a_hook_that_is_paying(project, agent, watch, hold):
    gate(project, project.contract("slow", hold.run, lock="one"))
    watch()
    first = hold.child()
    agent.before("Write", file_path=str(project.root / "src/app.py"))
    assert not is_running(first)
    project.write("src/app.py", "BUG\n")
    agent.after()
    assert agent.stop().blocked


def test_a_run_at_low_priority_does_not_raise_the_price_that_the_hook_goes_by(project, watch):
    gate(project, project.contract("slow", f'[ "$(nice)" -eq {os.nice(0)} ] || sleep 1'))
    project.run("pay", "--at", "Turn", "--all")
    project.write("src/app.py", "one\n")
    price = project.json("dry-run", "src/app.py")["due"][0]["estimated_s"]
    watching = watch()
    watching.until("slow", "green")
    watching.end()
    project.write("src/app.py", "two\n")
    assert project.json("dry-run", "src/app.py")["due"][0]["estimated_s"] <= price


def test_a_changed_command_ends_the_old_one_and_runs_only_once_trusted(project, watch, hold):
    gate(project, project.contract("old", hold.run))
    watching, first = watch(), hold.child()
    project.sow("job", project.contract("new"))
    watching.until("new", "untrusted")
    assert not is_running(first) and project.ran() == ["old"] and "[untrusted]" in watching.log.read_text()
    project.run("trust", "--yes")
    project.write("notes.md", "by hand\n")
    watching.until("new", "green")


def test_an_invalid_file_is_named_and_the_rest_goes_on(project, watch):
    gate(project)
    watching = watch()
    project.write(".ontoref/sows/bad.toml", "id = ")
    watching.catch_up()
    assert watching.log.read_text().count("[invalid]") == 1


def test_only_what_a_turn_could_reuse_is_run(project, watch):
    gate(project, project.contract("later", pay_at="Commit"), project.contract("fresh", cache=False))
    watch().catch_up()
    assert project.ran() == []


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
    watching.until("no-bug", "green")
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
    watching.until("no-bug", "green")
    project.write("src/caf\udce9.py", "BUG\n")
    watching.until("no-bug", "red")


@pytest.mark.parametrize(
    ("run", "most"),
    [
        pytest.param("mkdir -p src/.cache; echo $$ > src/.cache/$$", 1, id="a cache"),
        pytest.param("echo $$ >> src/check.log", 1, id="a log"),
        pytest.param("(sleep 0.1; echo $$ > src/late.log) &", 3, id="a log that comes late"),
        pytest.param("echo tidy > src/app.py", 2, id="a formatter"),
        pytest.param("echo $$ >> src/app.py", 3, id="a file that is never the same"),
        pytest.param("echo $$ >> src/app.py; sleep 0.3", 3, id="the same, slowly"),
        pytest.param("echo $$ > src/$$.py", 3, id="a new source file each time"),
        pytest.param("no-such-tool", 1, id="no verdict"),
    ],
)
def test_its_own_checks_do_not_keep_it_awake(project, watch, run, most):
    gate(project, project.contract("noisy", run))
    watching = watch()
    eventually(project.tally.exists)
    watching.until_quiet()
    assert 1 <= len(project.ran()) <= most


def test_checks_that_write_in_each_others_scope_come_to_rest_and_a_person_wakes_them(project, watch):
    one = project.contract("one", "echo $$ > src/two.log", scope=["src/app.py", "src/one.log"])
    two = project.contract("two", "echo $$ > src/one.log", scope=["src/lib.py", "src/two.log"])
    gate(project, one, two)
    watching = watch()
    for id in ("one", "two"):
        watching.until(id, "green")
    watching.catch_up()
    assert sorted(project.ran()) == ["one", "two"]
    project.write("src/app.py", "by hand\n")
    watching.until("one", "green", 2)
    watching.catch_up()
    assert project.ran() == ["one"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name)
def test_a_signal_leaves_no_child(project, watch, hold, how):
    gate(project, project.contract("slow", hold.run))
    watching, child = watch(), hold.child()
    family = psutil.Process(watching.process.pid).children(recursive=True)
    assert watching.end(how) == 130
    assert not any(map(is_running, [child, *(process.pid for process in family)]))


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

    eventually(lambda: shows(b"check", b"state") and shows(b"job/no-bug", b"green"))
    watching.process.send_signal(signal.SIGINT)
    eventually(lambda: shows(b"\x1b[?25h"))
    os.close(terminal)
    watching.process.wait(60)
    os.close(screen)
