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


def adopt(project, files, *, has_run=True, arguments=""):
    """If the suite has run, it is known to be small, and a Stop runs it in its own order."""
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for path, text in ({"shop.py": CLEAN, ".gitignore": "__pycache__\n"} | files).items():
        project.write(path, text)
    run = f"python -m pytest -p no:cacheprovider {arguments}".strip()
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


def flaky_test(project):
    """The text of a test, and a function that makes it fail at its next run."""
    once = project.scratch / "once"
    text = f"import os\nimport shop\n\n\ndef test_once():\n    shop.rate()\n    if os.path.exists({str(once)!r}):\n"
    text += f"        os.remove({str(once)!r})\n        assert False\n"
    return text, once.touch


@pytest.mark.parametrize("file", ["test_a.py", "test_b.py"])
def test_renaming_a_test_of_an_old_leak_does_not_block(project, agent, file):
    adopt(project, LAYOUTS["two files"] | {"shop.py": LEAKING})
    project.write("shop.py", LEAKING + "OTHER = 1\n")
    project.commit()
    agent.env = project.env
    assert codes(agent.turn(file, project.read(file).replace("def test_", "def test_the_"))) == ["inherited"]


def test_an_order_that_the_command_never_has_does_not_block(project, agent):
    fails_once, arm = flaky_test(project)
    files = {"unit/test_b.py": SUFFERS + fails_once, "integration/test_a.py": "def test_x():\n    pass\n"}
    adopt(project, files | {"shop.py": LEAKING}, arguments="unit integration")
    arm()
    agent.env = project.env
    assert codes(agent.turn("integration/test_a.py", LEAKS)) == ["flaky"]


def test_a_test_that_only_ran_beside_a_leak_has_not_blocked(project, agent):
    other = "import shop\n\n\ndef test_name():\n    assert shop.NAME == 'a'\n"
    adopt(project, LAYOUTS["two files"] | {"test_c.py": other, "shop.py": CLEAN + "NAME = 'a'\n"})
    agent.env = project.env
    assert agent.turn("shop.py", LEAKING + "NAME = 'a'\n").blocked
    agent.edit("shop.py", CLEAN + "NAME = 'b'\n")
    agent.edit("test_c.py", other.replace("'a'", "'b'"))
    assert codes(agent.stop()) == ["test-changed"]


def test_a_flaky_test_and_an_old_failure_each_keep_their_blame(project):
    fails_once, arm = flaky_test(project)
    old = "\n\ndef test_old():\n    assert shop.rate() == 7\n"
    adopt(project, {"test_a.py": fails_once + SUFFERS + old}, has_run=False)
    project.write("shop.py", CLEAN.replace("return RATE[0]", "return int(RATE[0])"))
    arm()
    failures = project.json("check")["failures"]
    assert {each["id"]: each["blame"] for each in failures} == {
        "test_a.py::test_old": "old",
        "test_a.py::test_once": "flaky",
    }
    assert not any("only when" in each["message"] for each in failures)


def test_a_test_that_fails_once_is_still_flaky(project, agent):
    fails_once, arm = flaky_test(project)
    adopt(project, {"test_a.py": LEAKS + fails_once})
    arm()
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


def test_a_test_that_needs_another_file_is_judged_afresh_after_it_was_old(project, agent):
    files = {"shop.py": CLEAN.replace("RATE[0]", "2"), "test_z.py": "def test_unrelated():\n    pass\n"}
    adopt(project, NEEDS_ANOTHER_FILE | files, has_run=False)
    agent.env = project.env
    seen = [codes(agent.turn("shop.py", CLEAN.replace("RATE[0]", rate))) for rate in ("1 + 1", "1", "3")]
    assert seen == [["inherited"], [], ["block"]]


def test_a_test_that_fails_only_alone_does_not_end_the_search(project, agent):
    later = "import time\n\nimport shop\n"
    later += "".join(f"\n\ndef test_{n}():\n    shop.rate()\n    time.sleep(0.3)\n" for n in range(4))
    later += "\n\ndef test_last():\n    assert type(shop.rate()) is int\n"
    adopt(project, NEEDS_ANOTHER_FILE | {"test_c.py": later}, has_run=False)
    agent.env = project.env
    assert "test_last" in agent.turn("shop.py", CLEAN.replace("return RATE[0]", "return float(RATE[0])")).reason


def test_a_bug_in_a_test_that_needs_another_file_is_new_each_time_that_check_is_asked(project):
    adopt(project, NEEDS_ANOTHER_FILE)
    project.write("shop.py", CLEAN.replace("return RATE[0]", "return 2"))
    for arguments in ([], ["--since", "HEAD"]):
        assert [failure["blame"] for failure in project.json("check", *arguments, status=1)["failures"]] == ["new"]
