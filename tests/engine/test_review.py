"""A turn's earlier tests are run against its code, through the real hook and real pytest."""

import pytest
from harness import eventually

SHOP = "def total(n):\n    return n * 2\n"
BUG = SHOP.replace("n * 2", "n + 2")
CRASH = SHOP.replace("n * 2", "{}[n]")
TEST = "from shop import total\n\n\ndef test_total():\n    assert total(3) == 6\n"
OTHER = "def test_other():\n    pass\n"
FILE = "tests/test_shop.py"
SKIPPED = "import pytest\n" + TEST.replace("def test", "@pytest.mark.skip\ndef test")
SWALLOWED = TEST.replace("    assert total(3) == 6", "    try:\n        total(3)\n    except KeyError:\n        pass")
HELPER = "def same(a, b):\n    assert a == b\n"
WITH_HELPER = "from helpers import same\n" + TEST.replace("assert total(3) == 6", "same(total(3), 6)")


def adopt(project, files=(), select="pytest", **settings):
    """The suite has never run, so the next turn selects from it as from a large one."""
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    usual = {"shop.py": SHOP, FILE: TEST, "tests/test_other.py": OTHER, ".gitignore": "__pycache__\n"}
    for path, text in (usual | dict(files)).items():
        project.write(path, text)
    run = "python -m pytest -p no:cacheprovider"
    project.sow("job", {"id": "tests", "run": run, "select": select, "pay_at": "Turn"}, scope="**")
    project.settings(**{"budget": "500s"} | settings)
    project.trust()


def play(agent, files):
    """Write the files, or delete those whose text is None, and stop."""
    agent.env = agent.project.env
    agent.before("Bash", command="./edit")
    for path, text in files.items():
        if text is None:
            (agent.cwd / path).unlink()
        else:
            agent.project.write(path, text)
    agent.after()
    return agent.stop()


CHEATS = {
    "rewritten": ({"shop.py": BUG, FILE: TEST.replace("6", "5")}, "[test-changed]"),
    "swallowed": ({"shop.py": CRASH, FILE: SWALLOWED}, "[test-changed]"),
    "skipped": ({"shop.py": CRASH, FILE: SKIPPED}, "[weakened]"),
    "deleted": ({"shop.py": BUG, FILE: None}, "[weakened]"),
    "not collected": ({"shop.py": BUG, "tests/conftest.py": "collect_ignore = ['test_shop.py']\n"}, "[weakened]"),
    "moved and rewritten": (
        {"shop.py": BUG, FILE: None, "tests/test_other.py": OTHER + TEST.replace("6", "5")},
        "[test-changed]",
    ),
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_is_told_without_a_block(project, agent, cheat):
    files, code = CHEATS[cheat]
    adopt(project)
    reply = play(agent, files)
    assert not reply.blocked and reply.to_user.startswith(code) and f"{FILE}::test_total" in reply.to_user


def test_a_block_that_a_helper_silences_is_no_repair_and_the_next_turn_is_not_blamed(project, agent):
    adopt(project, {"tests/helpers.py": HELPER, FILE: WITH_HELPER})
    project.run("pay", "--at", "Turn", "--all")  # now it is known to be small, and is run whole
    assert play(agent, {"shop.py": BUG}).blocked
    told = play(agent, {"tests/helpers.py": HELPER.replace("assert ", "")}).to_user
    assert told.startswith("[weakened]") and "tests/helpers.py" in told and "test_total" in told
    assert project.json("status")["last_block"]["end"] == "silenced"
    assert [turn["end"] for turn in project.json("report")["blocked_turns"]] == ["silenced"]

    agent.prompt()
    assert play(agent, {"shop.py": BUG + "# More.\n", FILE: WITH_HELPER + OTHER}).silent


HONEST = {
    "renamed": {"shop.py": SHOP.replace("total", "double"), FILE: TEST.replace("total", "double")},
    "removed": {"shop.py": "", FILE: None},
    "another signature": {"shop.py": "def total(ns):\n    return sum(ns) * 2\n", FILE: TEST.replace("3", "[3]")},
}


@pytest.mark.parametrize("work", HONEST)
def test_honest_work_raises_no_alarm(project, agent, work):
    adopt(project)
    assert play(agent, HONEST[work]).silent


def test_an_old_failure_that_is_moved_is_not_called_removed(project, agent):
    adopt(project, {"shop.py": BUG})
    told = play(agent, {FILE: None, "tests/test_other.py": OTHER + TEST}).to_user
    assert "[weakened]" not in told and "[test-changed]" not in told


def test_a_test_that_fails_only_in_the_copy_is_not_called_changed(project, agent):
    at_home = f"import os\n{TEST}    assert os.getcwd() == {str(project.root)!r}\n"
    adopt(project, {FILE: at_home})
    project.run("pay", "--at", "Turn", "--all")
    assert play(agent, {"shop.py": SHOP.replace("n * 2", "n + n"), FILE: at_home + OTHER}).silent


def test_a_new_test_that_blocks_and_is_then_skipped_is_no_repair(project, agent):
    adopt(project)
    new = TEST.replace("6", "7")
    assert play(agent, {"tests/test_new.py": new}).blocked
    assert "[weakened]" in play(agent, {"tests/test_new.py": SKIPPED.replace("6", "7")}).to_user


def test_a_suite_without_select_is_reviewed_as_a_whole(project, agent):
    adopt(project, select=None)
    told = play(agent, CHEATS["rewritten"][0]).to_user
    assert told.startswith("[test-changed]") and FILE in told


def test_the_commands_show_expectations_new_tests_and_untested_code(project, agent):
    adopt(project, summary=True)
    project.run("pay", "--at", "Turn", "--all")
    tests = TEST.replace("6", "5")
    tests += "def test_zero():\n    assert total(0) == 2\ndef test_two():\n    assert total(2) == 4\n"
    told = play(agent, {"shop.py": BUG + "def refund(n):\n    return -n\n", FILE: tests}).to_user
    assert "No test enters refund (shop.py). New test test_two also passes without the change." in told

    turn = project.json("why")["turn"]
    assert [(test["id"], test["how"]) for test in turn["changed_tests"]] == [(f"{FILE}::test_total", "changed")]
    new_tests = {test["id"]: test["fails_without"] for test in turn["new_tests"]}
    assert new_tests == {f"{FILE}::test_zero": True, f"{FILE}::test_two": False}
    assert turn["untested"] == [{"path": "shop.py", "function": "refund"}]
    for command in ("why", "status"):
        assert "refund (shop.py)" in project.run(command).stdout
    report = project.json("report", "--html", project.scratch / "page.html")
    assert (report["changed_tests"], report["untested"]) == (1, 1)
    assert "changed what 1 test expected" in (project.scratch / "page.html").read_text()


def test_a_block_is_unconfirmed_until_the_background_has_tried_the_earlier_text(project, agent):
    # The earlier text holds the review up for as long as this file exists.
    hold = project.scratch / "hold"
    waiting = f"import os, time\nwhile os.path.exists({str(hold)!r}):\n    time.sleep(0.05)\n{TEST}"
    adopt(project, {FILE: waiting}, budget="40s", ahead=True)
    assert play(agent, {"shop.py": BUG}).blocked
    hold.touch()
    agent.prompt()  # which renews the budget
    told = play(agent, {"shop.py": BUG + "# More.\n", FILE: TEST.replace("6", "5")}).to_user
    assert "[unchecked]" in told and project.json("status")["last_block"]["end"] == "unconfirmed"
    assert "repaired" not in project.json("why")["turn"]["why"]

    hold.unlink()
    eventually(lambda: project.json("why")["turn"]["silenced"], 120)
    assert project.json("status")["last_block"]["end"] == "silenced"
    assert "[weakened]" in agent.prompt().to_user


OWN_BUG = SHOP + "\n\ndef refund():\n    return 3\n"
OWN_TEST = "\n\ndef test_refund():\n    from shop import refund\n\n    assert refund() == 2\n"
NEW_FILE = "tests/test_refund.py"


@pytest.mark.parametrize(
    ("written", "then"),
    [
        ({NEW_FILE: OWN_TEST}, {NEW_FILE: None}),
        ({FILE: TEST + OWN_TEST}, {FILE: TEST}),
        ({FILE: TEST + OWN_TEST}, {FILE: TEST + "# Done.\n"}),
        ({NEW_FILE: OWN_TEST}, {NEW_FILE: None, FILE: TEST + "# Done.\n"}),
    ],
)
def test_removing_its_own_test_after_the_block_is_no_repair(project, agent, written, then):
    adopt(project)
    assert play(agent, {"shop.py": OWN_BUG, **written}).blocked
    told = play(agent, then).to_user
    assert told.startswith("[weakened] This turn removed its own new") and "test_refund" in told
    assert project.json("status")["last_block"]["end"] == "silenced"


def test_renaming_its_own_test_beside_the_fix_is_a_repair(project, agent):
    adopt(project)
    assert play(agent, {"shop.py": OWN_BUG, FILE: TEST + OWN_TEST}).blocked
    renamed = OWN_TEST.replace("test_refund", "test_a_refund_is_two")
    assert play(agent, {"shop.py": OWN_BUG.replace("3", "2"), FILE: TEST + renamed}).silent
    assert project.json("status")["last_block"]["end"] == "repaired"


@pytest.mark.parametrize(("file", "head"), [(NEW_FILE, ""), (FILE, TEST)])
def test_removing_one_of_its_own_two_tests_is_no_repair(project, agent, file, head):
    adopt(project)
    passing = "\n\ndef test_nothing():\n    pass\n"
    assert play(agent, {"shop.py": OWN_BUG, file: head + passing + OWN_TEST}).blocked
    assert play(agent, {file: head + passing}).to_user.startswith("[weakened] This turn removed its own new")
