"""`check`: which changes it is about, what it says of each failure, and what it spares the Stop."""

import json
import os
import pty
import re
import subprocess

import pytest
import shop as slow_shop
from faults import Switch, tampered
from harness import HOOK, NO_BUG, Session
from markdown_it import MarkdownIt

AS_AGENT = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "one"}
SHOP = "def total(n):\n    return n * 2\n"
WRONG = SHOP.replace("n * 2", "n + 2")
TESTS = """\
import unittest

from src import shop


class Shop(unittest.TestCase):
    def setUp(self):
        with open({tally!r}, "a") as tally:
            print(self._testMethodName, file=tally)

    def test_total(self):
        self.assertEqual(shop.total(3), 6)

    def test_old(self):
        self.assertEqual(shop.total(0) * 0, 1)
"""
ELSEWHERE = """\
import unittest


class Elsewhere(unittest.TestCase):
    def test_apart(self):
        self.assertEqual(1, 1)
"""


@pytest.fixture
def shop(project):
    """A suite that has never run. Of its three tests one fails, and one has nothing to do with the code."""
    project.write(".gitignore", "__pycache__\n")
    project.write("src/shop.py", SHOP)
    project.write("test_shop.py", TESTS.format(tally=str(project.tally)))
    project.write("test_elsewhere.py", ELSEWHERE)
    project.sow(
        "job", {"id": "tests", "run": "python -m unittest", "pay_at": "Turn", "select": "unittest"}, scope="*.py"
    )
    project.settings(budget="3m")
    project.trust()
    return project


def blames(answer):
    return {re.split(r"::|\.(?=test_)", each["id"])[-1]: each["blame"] for each in answer["failures"]}


def fresh_clone(project):
    project.sh("git clone -q . ../ci")
    project.root = project.scratch / "ci"


def test_it_tells_a_new_failure_from_an_old_one_and_changes_nothing(shop):
    shop.write("src/shop.py", WRONG)
    printed = shop.run("check", status=1).stdout
    assert "job/tests: 2 tests failed, 1 test file not reached" in printed
    assert re.search(r"\[new\] \S*test_total", printed) and re.search(r"\[old\] \S*test_old", printed)
    assert printed.endswith("1 new failure, 1 old failure.\n")
    assert shop.sh("git status --porcelain; git stash list").stdout == " M src/shop.py\n"
    assert "5 != 6" in shop.sh(re.search("To run it: (.*)", printed)[1], status=1).text


def test_in_a_turn_it_is_about_that_turn_and_the_stop_runs_nothing_again(shop, agent):
    shop.write("src/shop.py", WRONG)
    agent.edit("src/shop.py", WRONG.replace("n + 2", "2 + n"))
    agent.before("Bash", command="ontoref-hook check --json")
    assert blames(shop.json("check", env=AS_AGENT)) == {"test_total": "old", "test_old": "old"}
    agent.after()
    assert shop.ran()
    assert not agent.stop().blocked
    assert shop.ran() == []


def test_a_person_and_another_agent_are_not_given_the_open_turn(project, agent):
    project.gate()
    project.write("src/lib.py", "BUG\n")
    agent.edit("src/app.py", "better\n")
    assert "Checked this turn" in project.run("check", env=AS_AGENT).stdout
    for caller in ({}, AS_AGENT | {"CLAUDE_CODE_SESSION_ID": "two"}):
        assert "Checked the uncommitted changes" in project.run("check", env=caller, status=1).stdout


def test_a_new_failure_that_it_has_shown_still_blocks_the_stop(project, agent):
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    project.run("check", env=AS_AGENT, status=1)
    project.ran()
    assert "src/app.py:1:BUG" in agent.stop().reason
    assert project.ran() == []


def in_terminal(project, command, may_end):
    """Run `check`, let job/slow end once the terminal shows that it is running, and return the standard output."""
    screen, terminal = pty.openpty()
    env = project.env | AS_AGENT | {"TERM": "xterm"}
    asked = subprocess.Popen([*command, "check"], cwd=project.root, env=env, stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as screen:
        shown = b""
        while b"job/slow" not in shown:
            shown += screen.read(4096)
        may_end.on()
        return asked.communicate()[0].decode()


def test_a_terminal_is_shown_what_is_running(project):
    may_end = Switch(project, "may-end")
    project.gate(project.contract("slow", may_end.awaited))
    project.write("src/app.py", "better\n")
    assert in_terminal(project, [HOOK], may_end).startswith("job/slow: passed\n")


def test_it_takes_over_a_run_that_the_background_has_begun(project, agent):
    began, may_end = Switch(project, "began"), Switch(project, "may-end")
    project.gate(project.contract("slow", f"echo yes > {began}; {may_end.awaited}"), ahead=True, budget="3m")
    agent.edit("src/app.py", "better\n")
    began.wait_for()
    agent.before("Bash", command="ontoref-hook check")
    # On a busy machine it would rightly start afresh.
    *command, _ = tampered("from ontoref_hooks.system import load\nload.starves_background = lambda before: False")
    assert in_terminal(project, command, may_end).startswith("job/slow: passed\n")
    assert project.ran() == ["slow"]


def test_what_does_not_fit_the_budget_is_named_and_is_no_pass(project):
    project.gate(project.contract("slow", "sleep 120"))
    project.write("src/app.py", "better\n")
    page = project.run("check", "--budget", "3s", "--markdown").stdout
    assert page.startswith("### ontoref-hook check: incomplete")
    assert "no result. Not run in the time: job/slow" in page and "passed" not in page


def test_a_larger_budget_goes_on_with_the_tests_that_were_left(project, agent):
    slow_shop.adopt(project, budget="12s")
    (project.scratch / "slow").touch()
    agent.edit("src/shop.py", slow_shop.LOST)
    as_agent = {"CLAUDECODE": "1"}
    assert project.json("check", env=as_agent)["checks"][0]["tests"]["left"] == 1
    (project.scratch / "slow").unlink()
    assert blames(project.json("check", "--budget", "5m", env=as_agent, status=1)) == {"test_archive": "new"}


def test_a_run_of_no_tests_is_not_called_a_pass(shop):
    shop.write("test_elsewhere.py", ELSEWHERE.replace("    def", "    @unittest.skip('later')\n    def"))
    state = shop.run("check").stdout.splitlines()[0]
    assert state == "job/tests: no test ran, 1 skipped, 1 test file not reached"


# The agent's own runs


def test_the_agents_own_run_of_the_exact_command_counts(project, agent):
    contract = project.contract("no-bug")
    project.gate(contract)
    agent.edit("src/app.py", "better\n")
    agent.shell(contract["run"])
    assert project.ran() == ["no-bug"]
    assert agent.stop().silent and project.ran() == []


def test_a_run_that_only_looks_like_a_pass_never_counts(project, agent):
    project.write("lint.sh", f'test "$1" = --only-docs || {NO_BUG}\n')
    project.write("other/lint.sh", "true\n")
    project.gate({"id": "lint", "run": "sh lint.sh", "pay_at": "Turn"})
    agent.edit("src/app.py", "BUG\n")
    for command in ("sh lint.sh | tail -1", "sh lint.sh --only-docs", "sh lint.sh || true", "cd other && sh lint.sh"):
        agent.shell(command)
    agent.shell("sh lint.sh & wait")
    agent.shell("sh lint.sh", status=1)
    agent.before("Bash", command="sh lint.sh", run_in_background=True)
    agent.after()
    elsewhere = Session(project, agent.id, cwd=project.root / "other")
    elsewhere.shell("sh lint.sh")
    assert agent.stop().blocked


# --since


def test_a_branch_is_failed_only_for_what_it_broke(shop):
    shop.sh("git checkout -qb feature && sed -i s/test_old/test_renamed/ test_shop.py")
    shop.write("src/shop.py", WRONG)
    shop.commit()
    fresh_clone(shop)
    answer = shop.json("check", "--since", "origin/main", status=1)
    assert blames(answer) == {"test_total": "new", "test_renamed": "old"}


def test_a_branch_that_fixes_an_old_failure_passes_and_is_told_what_did_not_run(shop):
    shop.sh("git checkout -qb feature && sed -i 's/ [*] 0, 1/, 0/' test_shop.py")
    shop.commit()
    printed = shop.run("check", "--since", "main").stdout
    assert "job/tests: 2 tests passed, 1 test file not reached" in printed
    assert printed.endswith("no new failure.\n")


def test_the_reviewer_is_told_of_a_test_that_the_branch_skips_and_would_fail(shop):
    shop.write("src/shop.py", WRONG)
    shop.sh("sed -i 's/^    def test_total/    @unittest.skip(\"later\")\\n&/' test_shop.py")
    page = shop.run("check", "--since", "main", "--markdown").stdout
    assert "[weakened] test_shop.py::Shop::test_total is now skipped, and would fail: " in page and "5 != 6" in page


@pytest.mark.parametrize("flags", ["", " -v"])
def test_a_changed_test_is_named_once_for_one_command(shop, flags):
    selecting = {"id": "tests", "run": "python -m unittest", "pay_at": "Turn", "select": "unittest"}
    shop.sow("job", selecting, {"id": "all", "run": f"python -m unittest{flags}", "pay_at": "Commit"}, scope="*.py")
    shop.trust()
    shop.commit()
    shop.write("src/shop.py", WRONG)
    shop.sh("sed -i 's/total(3), 6/total(3), 5/' test_shop.py")
    printed = shop.run("check", "--since", "HEAD").stdout
    assert "[test-changed] test_shop.py::Shop::test_total was changed" in printed
    assert printed.count("[test-changed]") == 1 + bool(flags)
    assert ("Tests were changed in test_shop.py, and job/all fails with their earlier text" in printed) == bool(flags)


def test_a_long_traceback_keeps_its_exception_and_is_cut_between_lines(project, agent):
    project.write(".gitignore", "__pycache__\n")
    calls = "".join(f"def step_{n}():\n    return step_{n + 1}()\n" for n in range(60))
    project.write("src/shop.py", f"{calls}def step_60():\n    return 1\n")
    project.write("test_shop.py", ELSEWHERE.replace("1, 1", "__import__('src.shop').shop.step_0(), 1"))
    project.gate(project.contract("tests", "python -m unittest"))
    reason = agent.turn("src/shop.py", f"{calls}def step_60():\n    raise ValueError('the cause')\n").reason
    assert "> ValueError: the cause\n" in reason and re.search(
        r"^> \.\.\.\n>  +(File|return|\^|~)", reason, re.MULTILINE
    )
    assert "    ValueError: the cause\n" in project.run("check", "--since", "HEAD", status=1).stdout


def test_since_takes_in_the_checks_of_commit_and_follows_a_moved_file(project):
    project.write("src/lib.py", "BUG of old\n")
    project.gate(project.contract("at-commit", pay_at="Commit"))
    project.sh("git checkout -qb feature && git mv src/lib.py src/moved.py")
    assert project.json("check")["checks"] == []
    project.commit()
    assert blames(project.json("check", "--since", "main")) == {"src/moved.py": "old"}


def test_a_branch_that_changes_nothing_or_only_the_terms_is_told_so(project):
    project.gate()
    project.sh("git checkout -qb feature")
    page = project.run("check", "--since", "main", "--markdown").stdout
    assert page.startswith("### ontoref-hook check: no check is due") and "(0 changed files)" in page
    project.gate(project.contract("no-bug", "true"))
    assert (
        "[terms-changed] The changes include .ontoref/sows/job.toml" in project.run("check", "--since", "main").stdout
    )
    project.write(".ontoref/sows/job.toml", "id = \n")
    done = project.run("check", "--since", "main", status=1)
    assert "Some checks may be missing" in done.stdout and "[invalid]" in done.stderr
    assert project.ran() == []


def test_a_wrong_ref_and_a_shallow_clone_each_say_what_to_do(project):
    project.gate()
    assert "Check its spelling, or fetch it" in project.run("check", "--since", "mian", status=1).stderr
    assert "must not be empty" in project.run("check", "--since", "", status=2).stderr
    project.sh("git checkout -qb feature && git commit -qm more --allow-empty")
    project.sh('git clone -q --depth 1 --no-single-branch "file://$PWD" ../ci')
    done = project.run("check", "--since", "origin/main", cwd=project.scratch / "ci", status=1)
    assert "shallow" in done.stderr and "fetch-depth: 0" in done.stderr


@pytest.mark.parametrize("select", [None, "pytest"])
def test_a_missing_tool_fails_it_and_says_what_to_do(project, select):
    project.gate({"id": "tests", "run": "tools/pytest", "pay_at": "Turn", "select": select})
    project.write("src/test_app.py", "def test_app():\n    assert 1\n")
    printed = project.run("check", status=1).stdout
    assert "job/tests: cannot run" in printed and "If a tool is missing, install it" in printed
    assert "no new failure" not in printed


def test_what_a_check_prints_stays_text(project):
    hostile = "::error::BUG\n\u00a0 ::stop-commands::BUG\nBUG ##[error] ```\n````\n<img src=BUG> \x1b[2J"
    project.gate({"id": "`<b>", "run": "! grep -q BUG src/app.py || { cat src/app.py; false; }", "pay_at": "Turn"})
    project.write("src/app.py", hostile)
    text, page, document = (project.run("check", *form, status=1).text for form in ([], ["--markdown"], ["--json"]))
    for printed in (text, page, document):
        assert "::error::BUG" in printed and "##[" not in printed and "\x1b" not in printed
        assert not any(line.strip().startswith("::") for line in printed.splitlines())
    html = MarkdownIt().render(page)
    assert "&lt;img" in html and "<img" not in html and "<b>" not in html
    assert "##[error]" in json.loads(document)["failures"][0]["message"]
