"""Git commands work in the copy, and change nothing of the user's."""

import pytest

QUESTIONS = (
    "git status --short --branch; git diff; git diff --cached; git ls-files; git describe --tags; git log --format=%s;"
    "git rev-parse HEAD --abbrev-ref HEAD --show-toplevel; git config shop.odd"
)


@pytest.mark.parametrize("setup", ["true", "git checkout -q --detach", "git update-index --split-index"])
def test_git_answers_as_in_the_worktree_even_after_a_run_has_used_it(project, setup):
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\ntouch '{project.root}/hooked'\n").chmod(0o755)
    project.sh('git config core.hooksPath "$PWD/.git/hooks"; git config shop.odd \'a "b" \\c #d\'')
    project.sh(f"git tag v1; echo staged > new; git add new; echo more >> notes.md; {setup}")
    project.update()
    assert project.in_copy(QUESTIONS) == project.sh(QUESTIONS).text.strip()
    project.in_copy("git stash -q && git stash pop -q && git commit -qam run && git tag v2 && git checkout -qb other")
    project.in_copy("git gc -q --prune=now")
    project.update()
    assert project.in_copy(QUESTIONS) == project.sh(QUESTIONS).text.strip()
    project.sh("git commit -qnam second")
    project.update()
    assert project.in_copy(QUESTIONS) == project.sh(QUESTIONS).text.strip()


def test_the_index_lists_the_files_that_the_copy_has(project):
    project.sh("git mv notes.md readme.md")
    project.update({"readme.md": None, "notes.md": "fine\n"})
    assert project.in_copy("git ls-files '*.md'") == "notes.md"
    project.update()
    assert project.in_copy("git ls-files '*.md'") == "readme.md"


def test_a_run_cannot_push(project):
    project.sh('git clone -q --bare . ../remote && git remote add origin "$PWD/../remote"')
    project.update()
    project.in_copy("! git push origin HEAD:refs/heads/pushed")
    assert "pushed" not in project.sh("git ls-remote origin").text


def test_a_repository_without_a_commit(project):
    project.sh("rm -rf .git && git init -q -b trunk")
    project.update()
    assert project.in_copy("git symbolic-ref --short HEAD") == "trunk"


def test_a_submodule_has_its_files_and_a_git_folder_of_its_own(project):
    project.sh("git clone -q . ../lib && git -c protocol.file.allow=always submodule -q add ../lib lib")
    project.commit()
    project.add({"lib/notes.md": "changed\n", "lib/.gitignore": "target/\n", "lib/target/x": ""})
    project.update()
    questions = "git status --short; git submodule status; git -C lib status --short"
    assert project.in_copy(questions) == project.sh(questions).text.strip()
    project.update({"lib/notes.md": "earlier"})
    assert project.in_copy("cd lib && git commit -qam run && cat notes.md && test ! -e target") == "earlier"


def test_a_linked_worktree_has_its_own_branch(project):
    project.sh("git worktree add -q -b feature ../linked")
    project.use(project.scratch / "linked")
    project.update()
    assert project.in_copy("git commit -q --allow-empty -m run; git symbolic-ref --short HEAD") == "feature"
