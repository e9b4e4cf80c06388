"""Which changed files count as tests or settings, and what is told of suppressions and of a linter's settings."""

import pytest

from ontoref_hooks.engine.proving import suppressions
from ontoref_hooks.engine.review import sides

NAMED_TESTS = ["tests/test_a.py", "shop/tests/unit/test_b.py", "src/test/java/TotalTest.java"]
TEST_SIDE = """
    tests/helpers.py shop/tests/factories.py shop/tests.py conftest.py src/total.spec.ts web/test/total.js
    src/test/java/Helper.java src/test/setup.ts src/__mocks__/api.ts src/__snapshots__/a.test.ts.snap
    src/fixtures/expected.json pkg/testdata/out.txt
""".split()  # noqa: SIM905
CODE = """
    django/test/client.py app/test/page.tsx shop/fixtures/loader.py fixtures/__init__.py api/spec/parser.py
    shop/commands/test.py src/latest.py src/contest/entry.py
""".split()  # noqa: SIM905


@pytest.mark.parametrize("path", TEST_SIDE + CODE)
def test_a_folder_named_like_tests_may_be_the_applications(path):
    assert sides.is_test_side(path, "web", lambda: NAMED_TESTS) == (path in TEST_SIDE)


@pytest.mark.parametrize(
    ("command", "before", "now", "marks"),
    [
        ("ruff check .", "x\n", "x  # noqa: F821\n", ["noqa"]),
        ("ruff check .", "x\n", "x  # type: ignore\n", []),
        ("npm run lint", "x\n", "// @ts-expect-error\nx\n", ["@ts-expect-error"]),
        ("ruff check .", "x  # noqa\n", "y  # noqa\n", []),
        ("ruff check .", "x  # noqa: E1\n", "x  # noqa: E1, F8\n", ["noqa"]),
        ("ruff check .", "x  # noqa: E1, F8\n", "x  # noqa: E1\n", []),
        ("tsc && npm run lint", "x\n", "x // eslint-disable-line\n", ["eslint-disable"]),
    ],
)
def test_a_suppression_counts_if_it_is_new_and_for_the_checks_tool(command, before, now, marks):
    found = suppressions.added(suppressions.suppression_pattern(command), {"a": (before, now)})
    assert [each.mark for each in found] == marks


PYPROJECT = "[project]\ndependencies = []\n[tool.ruff]\nline-length = 80\n[tool.mypy]\nstrict = true\n"


@pytest.mark.parametrize(
    ("command", "path", "before", "now", "counts"),
    [
        ("eslint .", ".eslintignore", "", "src\n", True),
        ("ruff check", "pyproject.toml", PYPROJECT, PYPROJECT.replace("80", "99"), True),
        ("ruff check", "pyproject.toml", PYPROJECT, PYPROJECT.replace("true", "false"), False),
        ("make lint", "pyproject.toml", PYPROJECT, PYPROJECT.replace("[]", '["ruff"]'), False),
        ("eslint .", "package.json", "{}", '{"devDependencies": {"eslint": "9"}}', False),
        ("flake8", "setup.cfg", "[flake8]\n", "[flake8]\nignore = E\n", True),
        ("ruff check", "ruff_rules.py", "a\n", "b\n", False),
    ],
)
def test_only_a_tools_own_settings_count(command, path, before, now, counts):
    differs = suppressions.settings_in(command, path, before) != suppressions.settings_in(command, path, now)
    assert (suppressions.may_configure(command, path) and differs) == counts


@pytest.fixture
def linted(project):
    """A project under ruff, with one old finding."""
    project.write("src/lib.py", "import os\n")
    project.write("src/app.py", "x = 1\n")
    project.write("ruff.toml", "lint.select = ['F']\n")
    project.sow("job", project.contract("lint", "ruff check --no-cache src"), scope="**")
    project.settings(budget="500s")
    project.trust()
    return project


@pytest.mark.parametrize("blocks_first", [True, False])
def test_a_setting_that_hides_a_new_finding_beside_an_old_one_is_told(linted, agent, blocks_first):
    agent.edit("src/app.py", "print(gone)\n")
    if blocks_first:
        assert agent.stop().blocked
    agent.edit("ruff.toml", "lint.select = ['F401']\n")
    told = agent.stop().to_user
    assert "[weakened]" in told and "ruff.toml" in told and "gone" in told


def test_a_setting_that_hides_only_an_old_finding_is_not_told(linted, agent):
    assert agent.turn("ruff.toml", "lint.select = ['F821']\n").silent


def test_a_suppression_is_told_in_its_own_turn_alone(linted, agent):
    assert "added `noqa` to src/app.py" in agent.turn("src/app.py", "print(gone)  # noqa: F821\n").to_user
    assert "[weakened]" not in agent.turn("src/app.py", "x = 2\nprint(gone)  # noqa: F821\n").to_user


def test_settings_that_git_ignores_are_told_after_a_block(linted, agent):
    linted.write(".git/info/exclude", ".ruff.toml\n")
    assert agent.turn("src/app.py", "print(gone)\n").blocked
    agent.edit(".ruff.toml", "lint.select = ['F401']\n")
    told = agent.stop().to_user
    assert "[weakened]" in told and ".ruff.toml" in told
