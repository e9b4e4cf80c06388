"""Selection among pytest's tests behind the real uv, Poetry and npm, each pointed at this environment."""

import json
import sys

import pytest
import shop
from harness import SOURCE, Session

PYPROJECT = (
    '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n\n[tool.poetry]\npackage-mode = false\n'
)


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
    shop.adopt(project, run, select="pytest")
    agent = Session(project)
    assert "5 != 4" in agent.turn("src/shop.py", shop.WRONG_TOTAL).reason
    assert set(project.ran()) == {"test_total"}
    agent.edit("src/shop.py", shop.SHOP.replace("n * RATE", "RATE * n"))
    assert agent.stop().silent and project.ran() == ["test_total"]
