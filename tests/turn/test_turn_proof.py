"""The proof in the private copy: what it blocks, what it leaves alone, and what it says when it cannot be made."""

import os
import sys
import textwrap

import pytest
import shop
from faults import Switch, tampered
from harness import NO_BUG, eventually
from scenes import codes, opaque

COPIES = ".cache/ontoref-hooks"


def test_an_edit_runs_nothing_and_a_block_takes_three_runs(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    assert gated.ran() == []
    assert agent.stop().blocked and gated.ran() == ["no-bug"] * 3


def test_only_the_first_run_is_made_in_the_worktree(project, agent):
    places = Switch(project, "places")
    project.gate(project.contract("where", f"pwd -P | tr ' ' _ >> {places}; {NO_BUG}"))
    assert agent.turn("src/app.py", "BUG\n").blocked
    tree, without, again = places.words()
    assert tree == str(project.root).replace(" ", "_") and without == again and COPIES in again


def test_a_check_that_saves_and_restores_a_file_does_not_restore_the_earlier_text(project, agent):
    project.gate(
        project.contract("swap", f"kept=$(cat src/app.py); echo > src/app.py; echo $kept > src/app.py; {NO_BUG}")
    )
    assert agent.turn("src/app.py", "BUG\n").blocked and project.read("src/app.py") == "BUG\n"


def test_a_service_that_has_gone_down_since_the_last_pass_blames_nobody(project, agent):
    down = Switch(project, "down")
    project.gate(project.contract("schema", f"test ! -e {down}"))
    assert agent.turn("src/app.py", "one\n").silent
    down.on()
    assert codes(agent.turn("src/app.py", "two\n")) == ["inherited"]


@pytest.mark.parametrize(
    ("check", "command"),
    [
        ("test -x src/tool", "chmod -x src/tool"),
        ("test -L src/link", "rm src/link && echo > src/link"),
        ("test ! -d src/new", "mkdir src/new && echo > src/new/file"),
        ("test -f src/dirty", "rm src/dirty"),
    ],
    ids=["a mode", "a link", "a new folder", "an uncommitted file"],
)
def test_every_kind_of_change_is_undone(project, agent, check, command):
    project.sh("echo > src/tool && chmod +x src/tool && ln -s app.py src/link")
    project.gate(project.contract("kind", check))
    project.write("src/dirty", "never committed\n")
    agent.shell(opaque(command))
    assert agent.stop().blocked, agent.told


def test_the_earlier_text_has_the_line_ends_that_a_checkout_gives_it(project, agent):
    project.write(".gitattributes", "*.py text eol=crlf\n")
    project.write("src/app.py", "fine\r\n")
    project.gate(project.contract("crlf", f"grep -q \"$(printf '\\r')\" src/app.py && {NO_BUG}"))
    assert agent.turn("src/app.py", "BUG\r\n").blocked


def test_a_break_in_a_file_that_was_pulled_in_the_same_turn_blocks(gated, agent):
    gated.branch("theirs", {"src/app.py": "pulled\n"})
    agent.shell("git merge -q theirs")
    agent.edit("src/app.py", "pulled\nBUG\n")
    assert agent.stop().blocked


def test_a_check_that_does_not_work_in_the_copy_is_told_once_and_goes_by_the_record(project, agent):
    beside = project.write(project.scratch / "rules", "")
    project.gate(project.contract("outside", f"test -e ../{beside.name} || {{ echo no rules; exit 1; }}; {NO_BUG}"))
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["cannot-run", "unproven"], answer
    assert "does not work in the private copy" in answer.to_user
    assert agent.turn("src/app.py", "fine again\n").silent
    assert codes(agent.turn("src/app.py", "BUG again\n")) == ["block"]


FAULTS = {
    "too large": "from ontoref_hooks.private_copy import PrivateCopy, CopyError\n"
    "def refuse(*_): raise CopyError('the tree is too large to copy')\nPrivateCopy.update = refuse",
    "a full disk": "import shutil, errno, os\nfrom ontoref_hooks import private_copy\n"
    "real = os.makedirs\n"
    "def full(path, *more, **options):\n"
    "    if 'the project' in os.fspath(path) and '/.cache/' in os.fspath(path):\n"
    "        raise OSError(errno.ENOSPC, 'No space')\n"
    "    return real(path, *more, **options)\n"
    "os.makedirs = full",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_copy_that_cannot_be_made_gives_a_notice_and_neither_a_block_nor_a_pass(gated, agent, fault):
    assert agent.turn("src/app.py", "fine still\n").silent
    agent.command = tampered(FAULTS[fault])
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["unproven"] and "BUG" in answer.to_user and "copy" in answer.to_user
    assert gated.json("status")["red"]


def test_a_copy_that_is_deleted_in_mid_run_proves_nothing(project, agent):
    project.gate(project.contract("wipe", f'case $PWD in */{COPIES}/*) rm -rf "$PWD"; exit 0;; esac; {NO_BUG}'))
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["unproven"] and "deleted or damaged" in answer.to_user


def test_a_failure_with_no_time_for_its_proof_is_named_and_proved_by_the_next_turn(project, agent):
    slow = Switch(project, "slow")
    project.gate(
        project.contract("late", f"case $PWD in */{COPIES}/*) test ! -e {slow} || sleep 60;; esac; {NO_BUG}"),
        budget="4s",
    )
    slow.on()
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["unproven"] and "src/app.py:1:BUG" in answer.to_user
    slow.off()
    assert codes(agent.turn("notes.md", "more\n")) == ["regression"]


@pytest.mark.parametrize(
    "body", ["__import__('os').abort()", "[__import__('time').sleep(0.1) for _ in iter(int, 1)]"], ids=["crash", "hang"]
)
def test_a_test_that_crashes_or_hangs_blocks(project, agent, body):
    shop.adopt(project)
    answer = agent.turn("src/shop.py", shop.SHOP.replace("n * RATE", body))
    assert answer.blocked and "test_total" in answer.reason, answer


def test_a_test_that_is_merely_slow_is_suspected_of_hanging_only_once(project, agent):
    shop.adopt(project, budget="24s")
    project.sh("rm -r .git/ontoref-hooks/reach")
    project.write(project.scratch / "slow", "")
    for comment, runs in (("first", 2), ("second", 1)):
        assert not agent.turn("src/shop.py", shop.SHOP.replace('"kept"', f'"kept" or {comment!r}')).blocked
        assert project.ran().count("test_archive") == runs


def test_a_suite_that_is_cut_off_tears_down_before_the_agents_next_command(project, agent):
    rows = project.write(project.scratch / "rows", "the user's")
    project.write(
        "test_rows.py",
        "import os, time, unittest\n\nclass Rows(unittest.TestCase):\n"
        f"    def setUp(self):\n        os.rename({str(rows)!r}, {f'{rows}.aside'!r})\n"
        f"    def tearDown(self):\n        time.sleep(1)\n        os.rename({f'{rows}.aside'!r}, {str(rows)!r})\n"
        "    def test_it(self):\n        time.sleep(60)\n",
    )
    project.gate({"id": "tests", "run": f"{sys.executable} -B -m unittest", "pay_at": "Turn"}, budget="1m")
    agent.edit("src/app.py", "changed\n")
    stop = agent.start(agent.event("Stop"))
    eventually(lambda: not rows.exists())
    stop.terminate()
    agent.finish(stop)
    agent.before("Bash", command="make")
    assert rows.read_text() == "the user's"


@pytest.mark.parametrize(
    "command", ["git stash -q", "git checkout -qb side && git commit -qam work && git checkout -q main"]
)
def test_work_that_is_put_aside_at_the_stop_is_named(gated, agent, command):
    agent.edit("src/app.py", "BUG\n")
    agent.shell(command)
    answer = agent.stop()
    assert codes(answer) == ["unchecked"] and "src/app.py" in answer.to_user


def test_what_a_background_command_writes_late_is_checked_or_named(gated, agent):
    agent.before("Bash", command="./generate", run_in_background=True)
    agent.after()
    agent.prompt()
    gated.write("src/app.py", "BUG\n")
    answer = agent.stop(background_tasks=[{"id": "t", "type": "shell", "status": "running"}])
    assert codes(answer) == ["unchecked", "foreign"]


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("Connection refused", "Start the service"),
        ("No space left on device", "Free some space"),
        ("EADDRINUSE", "`lock`"),
    ],
)
def test_each_cause_has_its_own_advice(project, agent, said, advice):
    project.gate(project.contract("needy", f"echo {said}; exit 1"))
    told = agent.turn("src/app.py", "changed\n").to_user
    assert advice in told and "tool is missing" not in told


def test_uninstall_deletes_the_copy(gated, agent):
    assert agent.turn("src/app.py", "BUG\n").blocked

    def copied():
        return [folder for folder, _, names in os.walk(gated.home / COPIES) if "app.py" in names]

    assert copied()
    gated.run("uninstall")
    assert not copied()


EACH_TEST = 'for test in {tests}; do sh "$test" || exit; done'


@pytest.mark.parametrize("keys", [{"run": "sh src/add_test.sh"}, {"run": EACH_TEST, "select": "name"}])
def test_a_command_that_the_turn_took_away_blocks(project, agent, keys):
    project.write("src/lib.sh", "add() { :; }\n")
    project.write("src/add_test.sh", ". ./src/lib.sh\nadd 1 2\n")
    project.gate({"id": "tests", "pay_at": "Turn"} | keys)
    answer = agent.turn("src/lib.sh", "plus() { :; }\n")
    assert answer.blocked and "add: not found" in answer.reason
    agent.edit("src/lib.sh", "add() { true; }\n")
    assert agent.stop().silent


@pytest.mark.parametrize("keys", [{"run": "absent {files}"}, {"run": "absent {tests}", "select": "name"}])
def test_a_missing_tool_does_not_block_for_a_new_file(project, agent, keys):
    project.gate({"id": "tests", "pay_at": "Turn"} | keys)
    answer = agent.turn("src/new_test.sh", "true\n")
    assert not answer.blocked and codes(answer) == ["cannot-run"]


def test_a_failure_is_not_taken_for_the_old_one_of_another_file_that_was_as_silent(project, agent):
    project.write("src/a_test.sh", "false\n")
    project.write("src/b_test.sh", "grep -q fine src/app.py\n")
    project.gate({"id": "tests", "run": EACH_TEST, "select": "name", "pay_at": "Turn"})
    agent.edit("src/a_test.sh", "true\n")
    agent.edit("src/b_test.sh", "# tidied\ngrep -q fine src/app.py\n")
    agent.edit("src/app.py", "bad\n")
    assert "b_test.sh" in agent.stop().reason


def test_a_new_finding_that_the_copy_lacks_is_unproven_beside_an_old_one(project, agent):
    project.write(".gitignore", "target/\n")
    project.write("target/word", "BUG\n")
    project.write("src/lib.py", "OLD\n")
    project.gate(project.contract("words", '! grep -rn -e OLD -e "$(cat target/word 2>/dev/null || echo none)" src'))
    assert codes(agent.turn("src/app.py", "BUG\n")) == ["unproven"]


def test_a_failure_whose_later_runs_time_out_is_not_called_flaky(project, agent):
    has_run = Switch(project, "has-run")
    project.gate(project.contract("slow", f"test -e {has_run} && sleep 60; touch {has_run}; {NO_BUG}", timeout="1s"))
    assert codes(agent.turn("src/app.py", "BUG\n")) == ["unproven"]


def test_paths_that_had_no_plan_stay_pending_when_the_next_turn_is_abandoned(project, agent):
    down = Switch(project, "down")
    due = '{"due": [{"sow": "job", "contract": "no-bug", "run": "false", "scope": ["src/**"]}]}'
    nothing = '{"due": []}'
    project.write("plan.sh", f"test -e {down} && exit 3\ngrep -qz ^src/ && echo '{due}' || echo '{nothing}'\n")
    project.settings(planner=["sh", "plan.sh"])
    project.trust()
    down.on()
    agent.turn("src/app.py", "BUG\n")
    down.off()
    agent.edit("notes.md", "more\n")
    agent.send("SessionEnd")
    assert [debt["contract"] for debt in project.json("status")["debt"]] == ["job/no-bug"]


def test_a_failing_test_still_tears_down_when_the_hook_has_been_killed(project, agent):
    began, go_on, torn_down = (Switch(project, name) for name in ("began", "go-on", "torn-down"))
    test = f"""
        import os, pathlib, time, unittest

        class Slow(unittest.TestCase):
            def tearDown(self):
                pathlib.Path({str(torn_down.file)!r}).write_text("yes")

            def test_fails(self):
                pathlib.Path({str(began.file)!r}).write_text("yes")
                while not os.path.exists({str(go_on.file)!r}):
                    time.sleep(0.02)
                self.fail()
    """
    project.gate({"id": "t", "run": "cd src && python -m unittest", "select": "unittest", "pay_at": "Turn"})
    agent.env["ONTOREF_HOOK_RESIDENT"] = "0"
    agent.edit("src/test_slow.py", textwrap.dedent(test))
    with agent.start(agent.event("Stop")) as hook:
        hook.stdin.close()
        eventually(began.words)
        hook.kill()
    go_on.on()
    assert eventually(torn_down.words) == ["yes"]


def test_a_new_finding_beside_an_old_one_blocks_where_a_tool_prints_absolute_paths(project, agent):
    project.write("src/lib.py", "BUG of old\n")
    project.gate(project.contract("absolute", '! grep -rn BUG "$PWD/src" | sed "s/:BUG/:1: error: BUG/" | grep .'))
    reason = agent.turn("src/app.py", "BUG\n").reason
    assert "src/app.py:1" in reason and "of old" not in reason


def test_a_failure_that_shares_nothing_with_the_old_one_is_not_called_old(project, agent):
    project.write("src/lib.py", "OLD\n")
    project.gate(project.contract("both", "! grep -rn BUG src && ! grep -rn OLD src"))
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["unproven"] and "with other findings" in answer.to_user


def test_a_new_parameter_of_an_unchanged_test_that_meets_an_outage_does_not_block(project, agent):
    test = "import app\nimport pytest\n\n\n@pytest.mark.parametrize('backend', app.BACKENDS)\ndef test_it(backend):\n"
    test += "    if backend == 'redis':\n        raise OSError(111, 'Connection refused')\n"
    project.write("src/test_app.py", test)
    project.write("src/app.py", "BACKENDS = ['memory']\n")
    project.gate(project.contract("tests", "python -B -m pytest -q -p no:cacheprovider src"), budget="200s")
    assert codes(agent.turn("src/app.py", "BACKENDS = ['memory', 'redis']\n")) == ["cannot-run"]


@pytest.mark.parametrize("run", ["lint", "true && lint # all of it", "(lint)", "for d in src; do lint; done"])
def test_the_command_of_a_block_finds_its_tool_in_the_agents_own_shell(project, agent, run):
    project.write("my tools/lint", "#!/bin/sh\n! grep -rn BUG src\n").chmod(0o755)
    project.gate({"id": "lint", "run": run, "pay_at": "Turn"}, path=["my tools"])
    reason = agent.turn("src/app.py", "BUG\n").reason
    command = reason.partition("Command: ")[2].partition("\n")[0]
    assert project.sh(command, status=1).text == "src/app.py:1:BUG\n"
