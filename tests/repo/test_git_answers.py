"""Git's answers do not depend on its settings, its variables or the network. Put another git on PATH to try that."""

import os

import pytest

from ontoref_hooks.repo.git import Git


@pytest.fixture
def git(project, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(project.home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Git(str(project.root))


def answers(git, first):
    return {
        "staged": git.staged(),
        "unstaged": git.unstaged(),
        "status": git.status(),
        "paths": git.paths("src"),
        "ignored": git.ignored(["a.log", "A.LOG", "src/app.py"]),
        "unwatched": git.unwatched(["notes.md"]),
        "between": git.between(first, git.head()),
        "moves": git.moves(first),
        "fork point": git.fork_point(first),
        "committed": git.committed("notes.md"),
    }


SETTINGS = """
    diff.ignoreSubmodules=all submodule.src/one.ignore=all diff.relative=true diff.orderFile=gone diff.renames=copies
    status.showUntrackedFiles=no status.branch=true status.showStash=true status.renames=copies color.ui=always
    i18n.logOutputEncoding=UTF-16 log.showSignature=true format.pretty=fuller core.abbrev=5 submodule.recurse=true
"""


def test_no_setting_or_variable_changes_an_answer(project, git, monkeypatch):
    first = git.head()
    project.write(".gitignore", "*.log\n")
    project.sh("git clone -q . ../lib")
    for name in ("one", "two"):
        project.sh(f"git -c protocol.file.allow=always submodule -q add ../lib src/{name}")
    project.commit()
    project.sh("git -C src/one commit -q --allow-empty -m bump && git add src/one && git mv src/lib.py src/moved.py")
    project.sh("touch src/two/new.py src/later.py HEAD && git add -N src/later.py")
    project.sh("git update-index --assume-unchanged notes.md")
    plain = answers(git, first)
    assert plain["staged"] == ["src/lib.py", "src/moved.py", "src/one"]
    assert "src/two" in plain["unstaged"] and "src/one/notes.md" in plain["paths"] and plain["moves"]

    for setting in SETTINGS.split():
        project.sh(f"git config --global {setting.replace('=', ' ')}")
    assert answers(git, first) == plain
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", " ".join(f"'{setting}'" for setting in SETTINGS.split()))
    for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE"):
        monkeypatch.setenv(f"GIT_{kind}_PATHSPECS", "1")
    assert answers(git, first) == plain


def test_a_partial_clone_is_never_made_to_fetch(project, git):
    old = git.blobs(["notes.md"])
    project.sh("echo more | tee notes.md src/app.py src/lib.py && git config uploadpack.allowFilter true")
    project.commit()
    project.sh('git clone -q --filter=blob:none "file://$PWD" ../clone')
    server = project.write("../server", '#!/bin/sh\ntouch "$0.asked"\nexec git upload-pack "$@"\n')
    server.chmod(0o755)
    project.sh(f"git -C ../clone config remote.origin.uploadpack {server.resolve()}")
    project.sh("git config --global protocol.file.allow always")
    clone = Git(str(project.scratch / "clone"))
    held = clone.blobs(["notes.md"])

    assert clone.stored([*old, "1" * 40, *held]) == set(held)
    assert not any(clone.objects([f"{'1' * 40}^{{commit}}"]))
    assert clone.status().dirty == {}
    assert not (project.scratch / "server.asked").exists()


def test_what_is_staged_before_the_first_commit(project, git):
    project.sh("git checkout -q --orphan fresh")
    assert git.staged() == ["notes.md", "src/app.py", "src/lib.py"]


def test_a_ref_is_never_taken_for_an_option(git):
    assert git.fork_point("--independent") == ""
    assert git.fork_point("main") == git.head()


@pytest.mark.parametrize(
    ("version", "refused"), [("1.8.3.1", True), ("2.9.5", True), ("2.20.1", False), ("2.39.5 (Apple Git-154)", False)]
)
def test_a_git_that_is_too_old_is_named(project, git, monkeypatch, version, refused):
    project.write("../bin/git", f"#!/bin/sh\necho 'git version {version}'\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(project.scratch / "bin"))
    assert ("2.20 or later" in git.version_complaint()) is refused
