"""Tests that behave differently alone than in their suite."""

import pytest
from scenes import codes

CLEAN = "RATE = [1]\n\n\ndef discount():\n    return 0\n\n\ndef rate():\n    return RATE[0]\n"
LEAKING = CLEAN.replace("    return 0", "    RATE[0] = 0\n    return 0")
LEAKS = "import shop\n\n\ndef test_discount():\n    assert shop.discount() == 0\n"
SUFFERS = "import shop\n\n\ndef test_rate():\n    assert shop.rate() == 1\n"
LAYOUTS = {
    "one file": {"test_a.py": LEAKS + SUFFERS},
    "two files": {"test_a.py": LEAKS, "test_b.py": SUFFERS},
}


def adopt(project, files, *, has_run=True):
    """If the suite has run, it is known to be small, and a Stop runs it in its own order."""
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for path, text in ({"shop.py": CLEAN, ".gitignore": "__pycache__\n"} | files).items():
        project.write(path, text)
    run = "python -m pytest -p no:cacheprovider"
    project.sow("job", {"id": "tests", "run": run, "select": "pytest", "pay_at": "Turn"}, scope="**")
    project.settings(budget="500s")
    project.trust()
    if has_run:
        project.run("pay", "--at", "Turn", "--all", status=None)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_state_that_the_turn_leaks_blocks_with_a_command_that_shows_it(project, agent, layout):
    adopt(project, LAYOUTS[layout])
    agent.env = project.env
    reason = agent.turn("shop.py", LEAKING).reason
    assert "test_rate" in reason and "only when the test runs with others" in reason
    command = reason.partition("Command: ")[2].partition("\n")[0]
    assert "test_rate" in project.sh(command, status=1).text

    agent.edit("shop.py", LEAKING + "# Not fixed.\n")
    assert agent.stop().blocked
    agent.edit("shop.py", CLEAN + "# Fixed.\n")
    assert agent.stop().silent


def test_check_says_new_each_time_that_it_is_asked(project):
    adopt(project, LAYOUTS["two files"])
    project.write("shop.py", LEAKING)
    for arguments in ([], ["--since", "HEAD"], []):
        failures = project.json("check", *arguments, status=1)["failures"]
        assert [(failure["id"], failure["blame"]) for failure in failures] == [("test_b.py::test_rate", "new")]


@pytest.mark.parametrize("edited", ["shop.py", "test_a.py"])
def test_a_leak_from_before_the_turn_does_not_block(project, agent, edited):
    adopt(project, LAYOUTS["one file"] | {"shop.py": LEAKING})
    project.write("shop.py", LEAKING + "OTHER = 1\n")  # so that no failure is on record for the earlier content
    project.commit()
    agent.env = project.env
    answer = agent.turn(edited, project.read(edited) + "UNUSED = 1\n")
    assert not answer.blocked and codes(answer) == ["inherited"]


def test_a_test_that_fails_once_is_still_flaky(project, agent):
    once = project.scratch / "once"
    fails_once = f"import os\n\n\ndef test_once():\n    if os.path.exists({str(once)!r}):\n"
    fails_once += f"        os.remove({str(once)!r})\n        assert False\n"
    adopt(project, {"test_a.py": LEAKS + fails_once})
    once.touch()
    agent.env = project.env
    assert codes(agent.turn("shop.py", CLEAN + "UNUSED = 1\n")) == ["flaky"]


NEEDS_ANOTHER_FILE = {
    "config.py": "IS_READY = False\n",
    "test_a_setup.py": "import config\n\nconfig.IS_READY = True\n\n\ndef test_nothing():\n    assert config\n",
    "test_b.py": "import config\n" + SUFFERS.replace("    assert", "    assert config.IS_READY\n    assert"),
}


@pytest.mark.parametrize("has_run", [False, True])
def test_a_test_that_needs_another_file_to_be_loaded_is_judged_with_it(project, agent, has_run):
    adopt(project, NEEDS_ANOTHER_FILE, has_run=has_run)
    agent.env = project.env
    assert agent.turn("shop.py", CLEAN.replace("return RATE[0]", "return int(RATE[0])")).silent
    agent.prompt()
    reason = agent.turn("shop.py", CLEAN.replace("return RATE[0]", "return 2")).reason
    assert "test_rate" in reason and "assert 2 == 1" in reason
    agent.edit("shop.py", CLEAN + "# Fixed.\n")
    assert agent.stop().silent
