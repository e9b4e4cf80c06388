"""`init --update`, on terms as the first release wrote them."""

import tomllib

import pytest
from adopting import SOW, contracts, init, moments, node

RELEASED = """# Ours.
format = 1
id = "checks"

[validity]
in_force = true

[[contracts]]  # from package.json test
id = "jest"
run = "CI=true npm run test"
pay_at = "{jest}"  # took 2s
scope = ["*.js"]  # my own

# Ask before you change this one.
[[contracts]]  # from package.json lint
id = "eslint"
run = "eslint src"
pay_at = "{eslint}"  # {note}
scope = ["*.js"]
"""
SETTINGS = "# Mine.\nbudget = '40s'\npath = ['node_modules/.bin']\n\n[spend]\ncalls = 9\n"


def released(project, jest="Turn", eslint="Turn", note="took 1s", **more):
    node(project, {"test": "jest", "lint": "eslint src", **more}, jest="", eslint="", tsc="")
    project.write(SOW, RELEASED.format(jest=jest, eslint=eslint, note=note))
    project.write(".ontoref/hooks.toml", SETTINGS)
    project.trust()


def keeps(before, after):
    lines = iter(after.splitlines())
    return all(line in lines for line in before.splitlines())


@pytest.mark.parametrize(
    ("moment", "selected", "whole"), [("Turn", "jest", "jest-all"), ("Commit", "jest-turn", "jest")]
)
def test_it_brings_new_keys_and_new_checks_once_and_keeps_every_line(project, moment, selected, whole):
    released(project, jest=moment, typecheck="tsc")
    before = project.read(SOW)
    init(project, "--update")
    assert moments(project) == {selected: "Turn", whole: "Commit", "eslint": "Turn", "tsc": "Turn"}
    assert contracts(project)[selected]["select"] == "jest" and project.ran() == ["tsc"]
    settings = project.read(".ontoref/hooks.toml")
    assert keeps(before, project.read(SOW)) and keeps(SETTINGS, settings)
    assert tomllib.loads(settings)["ahead"] and tomllib.loads(settings)["summary"]
    assert "untrusted" not in project.run("dry-run", "src/app.js").text
    assert "nothing to update" in init(project, "--update")


@pytest.mark.parametrize("settings", [False, True])
def test_straight_after_init_there_is_nothing_to_update_even_if_a_command_is_edited(project, settings):
    project.write("web/package.json", '{"scripts": {"check": "suite web", "test": "mocha", "lint": "xo"}}')
    project.write("web/test/a.js", "")
    tools = dict.fromkeys(("suite", "mocha", "xo", "jest", "eslint"), "")
    node(
        project,
        {"check": "suite", "test": "jest", "test:live": "jest --live", "e2e": "a && b", "lint": "eslint"},
        **tools,
    )
    if settings:
        project.settings(ahead=False)
    init(project)
    project.write(SOW, project.read(SOW).replace('suite"', 'suite --mine"').replace('eslint"\npay', './lint"\npay'))
    assert "nothing to update" in init(project, "--update")


def test_without_consent_it_only_shows(project):
    released(project, typecheck="tsc")
    said = project.run("init", "--update", status=1).text
    assert "select" in said and "ahead" in said and "tsc" in said
    assert project.ran() == [] and project.sh("git status --porcelain").stdout == ""


@pytest.mark.parametrize(
    ("note", "moment"), [("took 20s", "Turn"), ("took 1s", "Commit"), ("I want it here", "Commit")]
)
def test_a_measured_cost_moves_a_contract_unless_a_person_placed_it(project, note, moment):
    released(project, eslint="Commit", note=note)
    project.run("pay", "--at", "Commit", "--all")
    init(project, "--update")
    assert [each for id, each in moments(project).items() if "eslint" in id] == [moment]


def test_a_slow_linter_is_given_a_turns_own_files(project):
    released(project, eslint="Commit", note="took 20s")
    init(project, "--update")
    assert contracts(project)["eslint-turn"]["run"] == "eslint {files}" and moments(project)["eslint"] == "Commit"


@pytest.mark.parametrize("signed", [SOW, ".ontoref/hooks.toml"])
def test_a_signed_file_is_not_touched(project, signed):
    released(project, typecheck="tsc")
    before = project.read(signed)
    project.write(f"{signed}.sig", "a signature\n")
    assert f"{signed} is signed" in init(project, "--update") and project.read(signed) == before


def test_a_contract_that_was_commented_out_stays_out_and_an_edit_stays_untrusted(project):
    released(project, typecheck="tsc")
    project.write(SOW, project.read(SOW).replace("eslint src", "eslint src; edited") + '# run = "tsc --noEmit"\n')
    assert "ontoref-hook trust" in init(project, "--update")
    assert "tsc" not in contracts(project) and "untrusted" in project.run("dry-run", "src/app.js").text


def test_invalid_terms_are_left_alone(project):
    released(project, eslint="Someday")
    assert "is invalid" in init(project, "--update", status=1) and project.sh("git status --porcelain").stdout == ""


def test_a_suite_in_a_draft_is_not_brought_into_force(project):
    node(project, {}, jest="")
    project.sow("draft", {"id": "tests", "run": "jest", "pay_at": "Commit"}, validity=None)
    project.settings(path=["node_modules/.bin"], ahead=True, summary=True)
    assert "nothing to update" in init(project, "--update")
    project.sow("draft", {"id": "tests", "run": "jest", "pay_at": "Commit"})
    init(project, "--update")
    assert moments(project) == {"tests-turn": "Turn"}
