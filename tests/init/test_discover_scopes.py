"""Scopes hold for files that do not exist yet."""

import pytest
from sample_projects import covers, scripts


def test_a_linter_is_due_for_a_first_file_with_another_suffix(node):
    node.find(scripts(lint="eslint src"))
    assert node.due("src/Button.tsx") == {"eslint"} and not node.due("src/logo.svg")
    narrowed = node.check("eslint").narrowed_scope
    assert covers(narrowed, "src/new/Button.tsx") and not covers(narrowed, "tools/a.ts")


def test_tests_are_due_for_any_data_but_not_for_documents_that_they_do_not_name(python):
    files = {"tests/test_a.py": "open('GUIDE.md')", "GUIDE.md": "", "web/package.json": "{}", "web/a.ts": ""}
    python.find({"pyproject.toml": "[tool.ruff]\n[tool.pytest.ini_options]", "uv.lock": "", **files})
    assert python.due("src/app/new.py") == {"ruff", "pytest"}
    for path in ("src/app/prompt.md", "tests/case.sql", "data/rates.csv", "schema.json", "GUIDE.md"):
        assert python.due(path) == {"pytest"}
    for path in ("README.md", "docs/logo.svg", "web/a.ts", ".github/ci.yml"):
        assert not python.due(path)
    assert python.check("ruff").inputs == ("/pyproject.toml", "/uv.lock")


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "check:\n\tsuite\n"},
        {"Makefile": "test:\n\tsuite docs\n"},
        {"pytest.ini": "[pytest]\naddopts = --doctest-glob=*.md"},
    ],
)
def test_a_check_that_may_read_the_docs_is_due_for_them(python, files):
    python.install("suite")
    python.find(files)
    assert python.due("docs/new.md") and python.due("README.md")


def test_a_file_with_no_suffix_that_the_command_names_is_in_scope(python):
    python.install("shellcheck")
    python.find({"Makefile": "lint:\n\tshellcheck bin/deploy\n", "bin/deploy": ""})
    assert python.due("bin/deploy") == {"shellcheck"}


def pre_commit(**keys):
    hook = {"id": "ruff", "entry": "ruff check", **keys}
    return {".pre-commit-config.yaml": {"repos": [{"repo": "local", "hooks": [hook]}]}}


def lefthook(**keys):
    return {"lefthook.yml": {"pre-commit": {"jobs": [{"run": "ruff check {staged_files}", **keys}]}}}


@pytest.mark.parametrize(
    ("config", "due", "not_due"),
    [
        (pre_commit(exclude="^src/made/"), "src/new.py src/new/a.py new.py", "src/made/new.py src/a.txt"),
        (pre_commit(exclude="^later/|migrations/"), "src/new.py", "later/a.py new/migrations/a.py"),
        (pre_commit(files=r"^src/.*\.py$", exclude=r"_pb2\.py$"), "src/new/a.py", "src/new_pb2.py new.py src/a.pyi"),
        (pre_commit(exclude=r"^src/app/__init__\.py$"), "src/app/new.py", "src/app/__init__.py"),
        (lefthook(exclude=["src/made/*"]), "src/new.py new.pyi", "src/made/new.py src/made/deep/a.py"),
        (lefthook(exclude=r"^src/made/|_gen\.py$"), "src/new.py", "src/made/new.py new_gen.py"),
        (lefthook(glob="src/**/*.{py,pyi}", exclude=["*_gen.py"]), "src/new/a.pyi", "new.py src/new_gen.py"),
    ],
)
def test_a_git_hooks_filter_is_kept(python, config, due, not_due):
    python.find({"src/made/table.py": "", **config})
    assert [path for path in f"{due} {not_due}".split() if python.due(path)] == due.split()


@pytest.mark.parametrize(
    ("settings", "scope"),
    [("files = src", ("/src/**/*.py", "/src/**/*.pyi")), ("exclude = made", None), ("packages = app", None)],
)
def test_a_type_checker_is_given_no_file_that_the_project_keeps_from_it(python, settings, scope):
    (check,) = python.find({"mypy.ini": f"[mypy]\n{settings}", "tests/helper.py": ""}).checks
    assert (check.narrowed_scope if check.narrowed_run else None) == scope
