"""What may run unasked, and what is only offered."""

import pytest
from sample_projects import PYTEST, scripts


@pytest.mark.parametrize("name", ["test", "test_unit"])
def test_a_known_runner_runs_from_a_plain_test_script(node, name):
    assert node.runs(scripts(**{name: "jest --ci"})) == ["CI=true jest --ci"]


@pytest.mark.parametrize("name", ["test_live", "unit", "tests", "test_unit_db", "e2e"])
def test_from_any_other_script_it_is_offered(node, name):
    assert node.runs(scripts(**{name: "jest --ci"})) == []
    assert node.offered == ["CI=true jest --ci"]


@pytest.mark.parametrize(
    "line",
    [
        "custom reset && custom suite",
        "custom reset; custom suite",
        "custom reset || custom suite",
        "custom reset | custom suite",
        "(custom reset && custom suite)",
        "sh -c 'custom reset && custom suite'",
        "if custom reset; then custom suite; fi",
        "custom $(custom reset)",
        "concurrently 'custom reset' 'custom suite'",
        "custom --fix",
        "custom > README.md",
        "custom $npm_config_mode",
        "make -f other.mk test",
        "npx playwright test",
        "tox",
    ],
)
def test_what_is_more_than_one_plain_step_is_offered(node, line):
    assert node.runs(scripts(test=line)) == []
    assert node.offered == ["npm run test"]


@pytest.mark.parametrize("name", ["test", "lint", "check", "typecheck"])
@pytest.mark.parametrize("line", ["suite quick", "! grep -rn TODO src", "git ls-files | xargs suite"])
def test_the_one_step_of_a_plainly_named_target_runs_without_its_prerequisite(python, name, line):
    python.install("suite git")
    assert python.runs({"Makefile": f"{name}: wipe\n\t@echo checking\n\t{line}\nwipe:\n\tsuite wipe\n"}) == [line]


@pytest.mark.parametrize("name", ["db_reset_test", "test_db_stop", "drop-test-db", "pretest", "bench", "test_examples"])
def test_a_chore_is_neither_run_nor_offered(node, name):
    assert node.runs(scripts(**{name: "custom wipe"})) == node.offered == []


def test_a_runner_runs_without_the_steps_before_it_and_they_are_named(node):
    found = scripts(pretest="custom seed", test="custom db push --force-reset && vitest", posttest="custom drop")
    assert node.runs(found) == ["CI=true vitest run"]
    assert node.check("vitest").omitted_steps == "custom db push --force-reset" and not node.offered


@pytest.mark.parametrize(
    "live",
    ["LIVE=1 npm test", "npm test -- --mode live", "cross-env LIVE=1 yarn test", "vitest --mode live"],
)
def test_the_leave_of_a_plain_script_does_not_reach_its_callers(node, live):
    assert node.runs(scripts(test="vitest", test_live=live)) == ["CI=true vitest run"]
    assert len(node.offered) == 1 and "live" in node.offered[0].lower()


@pytest.mark.parametrize("check", ["check: test-live", "check:\n\t$(MAKE) test-live", "test: test-live\n\t@echo ok"])
def test_what_is_offered_does_not_run_as_part_of_something_else(python, check):
    python.install("suite")
    assert python.runs({"Makefile": f"{check}\ntest-live:\n\tsuite paid-api\n"}) == []
    assert python.offered == ["make test-live"]


def test_a_test_script_that_only_names_another_stands_for_it(node):
    assert node.runs(scripts(test="npm run jest", jest="jest src")) == ["CI=true jest src"]
    assert not node.offered


def test_a_suite_that_the_project_runs_in_parts_is_not_run_whole(python):
    files = {"pytest.ini": "", "tests/unit/test_a.py": "", "tests/live/test_b.py": ""}
    assert python.runs(files) == [PYTEST]
    assert python.runs({"Makefile": "test-live:\n\tpytest tests/live\n"}) == []
    assert python.offered == [f"{PYTEST} tests/live", PYTEST]


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "test:\n\t. ./test.env && pytest\n"},
        {"Makefile": "include .env\nexport\ntest:\n\tpytest\n", ".env": "TOKEN=hush\n"},
        {"Makefile": "test:\n\tDATABASE=$$(cat url) pytest\n"},
    ],
)
def test_tests_are_not_run_without_variables_that_cannot_be_read(python, files):
    assert python.runs({"pytest.ini": "", **files}) == []
    assert python.offered == ["make test"]


def test_a_value_that_cannot_be_read_is_never_shown(python):
    python.find({"Makefile": "lint:\n\tmypy $(shell ls)\n\tsuite $(wildcard *)\ncheck:\n\tsuite $(shell ls)\n"})
    assert python.offered == ["make lint", "make check"] and "UNRESOLVED" not in repr(python.found)


def test_tests_that_a_script_of_the_projects_own_runs_are_not_guessed_at_as_well(python):
    files = {"Makefile": "test:\n\t./runtests.py\n", "runtests.py": "#!/usr/bin/python", "tests/test_a.py": ""}
    assert python.runs(files) == ["./runtests.py"] and python.offered == [f"{PYTEST} tests"]


def test_a_step_that_is_not_known_is_offered_beside_those_that_are(python):
    python.install("stubtest")
    assert python.runs({"Makefile": "check:\n\tpip install x\n\tmypy src\n\tstubtest app\n"}) == ["mypy src"]
    assert python.offered == ["stubtest app"]


def test_a_git_hook_that_is_not_known_is_offered(node):
    assert node.runs({"lefthook.yml": "pre-commit: {jobs: [{name: lint, run: 'custom {staged_files}'}]}"}) == []
    assert node.offered == ["custom {files}"]


@pytest.mark.parametrize("line", ["./gradlew test publish", "mvn test deploy", "rake test db:drop"])
def test_a_further_task_makes_a_known_runner_unknown(python, line):
    python.install("mvn rake")
    files = {"gradlew": "#!/bin/sh\n", "A.java": "", "a.rb": ""}
    assert python.runs({"Makefile": f"test:\n\t{line}\n", **files}) == []
