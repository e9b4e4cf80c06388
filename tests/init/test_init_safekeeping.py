"""Whatever a check does during `init`, no file of the user's is lost or altered in silence."""

import pytest
from adopting import SOW, contracts, init, marks, node, python, tool


def test_what_a_check_writes_all_the_same_is_taken_back_and_the_check_is_skipped(project):
    tool(project, "bin/run")
    (project.root / "src/link.py").symlink_to("app.py")
    python(project, "for f in src/*.py; do echo x > new; mv new $f; done; rm -r bin")
    project.write("src/lib.py", "uncommitted\n")
    project.write("src/draft.py", "untracked\n")
    said = init(project)
    assert "Skipped flake8" in said and contracts(project) == {} and '# run = "flake8' in project.read(SOW)
    assert marks(project) == [" M src/lib.py", "?? src/draft.py"]
    assert (project.read("src/lib.py"), project.read("src/draft.py")) == ("uncommitted\n", "untracked\n")
    (aside,) = (project.root / ".git/ontoref-hooks/set-aside").iterdir()
    assert str(aside) in said and (aside / "src/lib.py").read_text() == "x\n"


def test_a_rewrite_is_taken_back_before_the_first_commit_too(project):
    python(project, "echo x > src/app.py")
    project.sh("rm -rf .git && git init -q")
    assert "Skipped flake8" in init(project)
    assert project.read("src/app.py") == "fine\n"


def test_a_rewrite_in_a_submodule_is_taken_back(project):
    project.sh("git clone -q . ../other && git -c protocol.file.allow=always submodule add -q ../other part")
    python(project, "echo x > part/src/app.py")
    init(project)
    assert marks(project) == [] and project.read("part/src/app.py") == "fine\n"


def test_a_report_that_git_does_not_ignore_is_moved_away_and_the_check_is_kept(project):
    python(project, "mkdir -p out/html; echo x > out/html/index.html")
    assert ".gitignore" in init(project)
    assert not (project.root / "out").exists() and "flake8" in contracts(project)


@pytest.mark.parametrize("harm", ["rm -r data", "echo x > data/a.csv", "chmod 644 data/a.csv", "git clean -qfd"])
def test_an_untracked_file_comes_back_with_its_permissions(project, harm):
    python(project, harm)
    file = project.write("data/a.csv", "the only copy\n")
    file.chmod(0o600)
    assert "data/a.csv" in init(project)
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("the only copy\n", 0o600)


def test_a_committed_file_comes_back_with_its_permissions_and_with_edits_that_git_overlooks(project):
    python(project, "echo x | tee src/app.py src/lib.py")
    (project.root / "src/app.py").chmod(0o600)
    project.sh("git update-index --skip-worktree src/lib.py && echo mine > src/lib.py")
    init(project)
    assert (project.root / "src/app.py").stat().st_mode & 0o777 == 0o600 and project.read("src/lib.py") == "mine\n"


@pytest.mark.parametrize("harm", ["echo > .gitignore", "echo '!*' > src/.gitignore", "echo > .git/info/exclude"])
def test_a_check_that_changes_what_git_ignores_gets_no_file_moved(project, harm):
    python(project, harm)
    project.sh("echo .env >> .gitignore; echo keys >> .git/info/exclude; echo 1 | tee .env src/.env keys")
    init(project)
    assert all((project.root / path).exists() for path in (".env", "src/.env", "keys", ".venv/bin/flake8"))


def test_an_ignored_file_comes_back_if_it_is_deleted_and_is_named_if_it_is_changed(project):
    python(project, "rm -f local/a.db; echo 2 > local/b.db")
    project.sh("echo local >> .gitignore; mkdir local; echo 1 | tee local/a.db local/b.db")
    said = init(project)
    (aside,) = (project.root / ".git/ontoref-hooks/set-aside").iterdir()
    assert project.read("local/a.db") == (aside / "local/b.db").read_text() == "1\n"
    assert "local/a.db" in said and "local/b.db" in said


def test_of_several_checks_only_the_one_that_rewrites_is_left_out(project):
    node(project, {"lint": "eslint . && tsc && xo"}, eslint="touch src/app.js", tsc="echo x > src/app.js", xo="")
    init(project)
    assert set(contracts(project)) == {"eslint", "xo"} and marks(project) == []
