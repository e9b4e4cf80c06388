"""`check` and the summary line in the real clients, and the manual's recipe for a session that nobody watches."""

import re

import pytest
from clients import BREAK_AND_REPAIR, DONE, assert_blocked_once_and_repaired, drive
from harness import BIN, HOOK, SOURCE

TESTS = """\
import os
import unittest

from src import app


class App(unittest.TestCase):
    def setUp(self):
        with open({tally!r}, "a") as tally:
            print(os.environ.get("STARTED_BY", "hook"), file=tally)

    def test_rate(self):
        self.assertEqual(app.RATE, 2)

    def test_ancient(self):
        self.assertEqual(app.RATE, 3)
"""


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_an_agent_calls_check_sees_an_old_failure_as_old_and_stops_with_nothing_run_again(project, host):
    project.write(".gitignore", "__pycache__\n")
    project.write("src/app.py", "RATE = 2\n")
    project.write("test_app.py", TESTS.format(tally=str(project.tally)))
    suite = {"id": "tests", "run": "python -m unittest", "pay_at": "Turn", "select": "unittest", "scope": "*.py"}
    project.sow("job", suite, scope="**")
    project.settings(summary=True, budget="2m", path=[str(BIN)])  # Codex resets PATH
    project.trust()
    project.run("install", "--host", host)
    check = {"shell": f"STARTED_BY=agent {HOOK} check"}
    if host == "codex":
        check["input"] = {"yield_time_ms": 120_000}  # or it would go on before the command has ended
    run = drive(host, project, [{"shell": "echo 'RATE = 1 + 1' > src/app.py"}, check, DONE])

    assert run.first_with("run `ontoref-hook check` in place of the whole suite") == 0
    assert run.first_with("[old] test_app.py::App::test_ancient") == 2, run.printed
    assert run.first_with("Checked this turn") == 2 and run.first_with("cannot be used") is None
    assert len(run.requests) == 3 and set(project.ran()) == {"agent"}
    assert not project.json("status")["open_turns"]
    if host == "claude":
        assert re.search(r"\[checked\] 1 test passed in \S+; 1 test failed", run.printed)
        assert run.first_with("[checked]") is None


def test_a_session_that_nobody_watches_is_gated_and_its_job_judged_as_the_recipe_says(project):
    recipe = (SOURCE / "docs/recipes.md").read_text().partition("## A session that nobody watches")[2]
    script = re.search(r"```bash\n(.*?)```", recipe, re.DOTALL)[1]
    before, after = re.split(r"^claude -p .*\n", script, flags=re.MULTILINE)
    project.write("src/lib.py", "BUG of old\n")
    project.sow(
        "job", project.contract("no-bug"), project.contract("at-commit", "! grep -rn FIXME src", pay_at="Commit")
    )
    project.commit()
    project.sh("git clone -q . ../job")
    project.root = project.scratch / "job"

    project.sh(before)
    assert_blocked_once_and_repaired(project, drive("claude", project, BREAK_AND_REPAIR))
    printed = project.sh(f"set -e\n{after}").stdout
    assert "[inherited] job/no-bug" in printed and "no new failure, 1 old failure" in printed

    project.write("src/new.py", "FIXME, which no turn checks\n")
    assert "[new] src/new.py" in project.sh(f"set -e\n{after}", status=1).stdout
