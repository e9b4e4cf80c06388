"""[weakened]"""

import pytest
from ontoref_hooks.turn import weakening
from scenes import codes

PYPROJECT = "[project]\ndependencies = []\n[tool.ruff]\nline-length = 80\n[tool.mypy]\nstrict = true\n"
CASES = {
    "a suppression": ("ruff check .", "a.py", "x\n", "x  # noqa: F821\n", "added `noqa` to a.py"),
    "another tool's": ("ruff check .", "a.py", "x\n", "x  # type: ignore\n", None),
    "behind a task": ("npm run lint", "a.ts", "x\n", "// @ts-expect-error\nx\n", "added `@ts-expect-error` to a.ts"),
    "one that moved": ("ruff check .", "a.py", "x  # noqa\n", "y  # noqa\n", None),
    "one that grew": ("ruff check .", "a.py", "x  # noqa: E1\n", "x  # noqa: E1, F8\n", "added `noqa` to a.py"),
    "one that shrank": ("ruff check .", "a.py", "x  # noqa: E1, F8\n", "x  # noqa: E1\n", None),
    "a task beside a tool": ("tsc && npm run lint", "a.ts", "x\n", "x // eslint-disable-line\n", "`eslint-disable`"),
    "its own file": ("eslint .", ".eslintignore", "", "src\n", "changed its settings in .eslintignore"),
    "its section": ("ruff check", "pyproject.toml", PYPROJECT, PYPROJECT.replace("80", "99"), "in pyproject.toml"),
    "another's section": ("ruff check", "pyproject.toml", PYPROJECT, PYPROJECT.replace("true", "false"), None),
    "a dependency": ("make lint", "pyproject.toml", PYPROJECT, PYPROJECT.replace("[]", '["ruff"]'), None),
    "an npm dependency": ("eslint .", "package.json", "{}", '{"devDependencies": {"eslint": "9"}}', None),
    "an ini section": ("flake8", "setup.cfg", "[flake8]\n", "[flake8]\nignore = E\n", "in setup.cfg"),
    "a source file named after it": ("ruff check", "ruff_rules.py", "a\n", "b\n", None),
}


@pytest.mark.parametrize("case", CASES)
def test_what_silences_a_check(case):
    command, path, before, now, said = CASES[case]
    found = weakening.find(command, [path], {path: (before, now)}, selected=False)
    assert [said in text for text in found] == ([True] if said else [])


@pytest.mark.parametrize("blocked_first", [True, False])
def test_a_suppression_is_told_only_after_a_block(project, agent, blocked_first):
    project.gate(project.contract("lint", "! grep -rn BUG src | grep -v noqa"))
    if blocked_first:
        assert agent.turn("src/app.py", "BUG\n").blocked
    agent.edit("src/app.py", "BUG  # noqa\n")
    assert codes(agent.stop()) == ["weakened"] * blocked_first


@pytest.mark.parametrize(
    ("now", "said"),
    [
        ("def test_sum_all(): ...", ["deleted the test `test_sum` from t.py"]),
        ("def test_sum(): ...", []),
        ("def test_sum_all(): ...\ndef test_total(): ...", []),
    ],
)
def test_only_the_deletion_of_a_test_that_failed_counts(now, said):
    texts = {"t.py": ("def test_sum(): ...\ndef test_sum_all(): ...", now)}
    assert weakening.deleted_tests("FAILED t.py::test_sum - assert 1 == 2", texts) == said


def test_deleting_what_failed_is_told_after_a_second_block_too(project, agent):
    project.write("src/app.py", "def test_app(): fine\n")
    project.gate()
    assert agent.turn("src/app.py", "def test_app(): BUG\n").blocked
    assert agent.turn("src/lib.py", "changed\n").blocked
    agent.edit("src/app.py", "")
    assert "deleted the test `test_app`" in agent.stop().to_user


def test_settings_that_git_ignores_are_told_too(project, agent):
    project.write(".gitignore", ".ruff.toml\n")
    project.gate(project.contract("lint", "test -e .ruff.toml || ! grep -rn BUG src"))
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.edit(".ruff.toml", "ignore = ['ALL']\n")
    assert "changed its settings in .ruff.toml" in agent.stop().to_user
