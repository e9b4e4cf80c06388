"""Selection among pytest's tests behind the real uv, Poetry and npm, each pointed at this environment."""

import json
import sys

import pytest
from harness import SOURCE, Session

PYPROJECT = (
    '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n\n[tool.poetry]\npackage-mode = false\n'
)
TEST = """\
from src import {name}


def test_rate():
    with open({tally!r}, "a") as tally:
        print("{name}", file=tally)
    assert {name}.rate() == 2
"""


@pytest.mark.parametrize("run", ["uv run --no-sync pytest -q", "poetry run pytest -q", "npm test"])
def test_a_bug_is_blocked_by_the_one_test_that_it_reaches(project, run):
    project.env |= {
        "PATH": f"{project.env['PATH']}:{SOURCE}/build/peers/bin:{SOURCE}/build/clients/node/bin",
        "VIRTUAL_ENV": sys.prefix,
        "UV_PROJECT_ENVIRONMENT": sys.prefix,
        "UV_OFFLINE": "1",
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    }
    project.write("pyproject.toml", PYPROJECT)
    project.write("package.json", json.dumps({"scripts": {"test": "pytest -q"}}))
    project.write(".gitignore", "__pycache__\n")
    for name in ("app", "lib"):
        project.write(f"src/{name}.py", "def rate():\n    return 2\n")
        project.write(f"test_{name}.py", TEST.format(name=name, tally=str(project.tally)))
    project.sow("job", {"id": "tests", "run": run, "pay_at": "Turn", "select": "pytest"}, scope="*.py")
    project.settings(budget="2m")
    project.trust()
    assert "3 == 2" in Session(project).turn("src/app.py", "def rate():\n    return 3\n").reason
    assert project.ran() == ["app"] * 3  # in the worktree, and in the copy without the change and with it
