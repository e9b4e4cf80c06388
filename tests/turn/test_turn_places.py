"""Which worktree a turn belongs to, and what counts as its content."""

import pytest
from scenes import Agent, Repo, codes, opaque


def test_a_linked_worktree_shares_trust_and_nothing_else(gated, agent):
    gated.sh("git worktree add -q ../linked")
    there = Agent(gated, "there", gated.scratch / "linked")
    agent.edit("src/app.py", "better\n")
    assert there.turn("src/app.py", "BUG\n").blocked
    there.stop()
    assert agent.stop().silent


def test_a_worktree_inside_the_checkout_is_judged_by_itself(gated, agent):
    agent.shell("git worktree add -q .claude/worktrees/side")
    gated.write("src/lib.py", "BUG in the main one\n")
    reason = agent.turn(".claude/worktrees/side/src/app.py", "BUG on the side\n").reason
    assert "on the side" in reason and "main one" not in reason


def test_a_worktree_that_is_removed_during_the_turn_is_let_go(gated, agent):
    agent.shell("git worktree add -q ../linked")
    agent.edit("../linked/src/app.py", "BUG\n")
    agent.shell("git worktree remove --force ../linked")
    assert agent.stop().silent


@pytest.mark.parametrize("folder", ["the project/src", "home"])
def test_a_stop_finds_the_turn_wherever_the_agent_has_gone(gated, agent, folder):
    agent.edit("src/app.py", "BUG\n")
    agent.cwd = gated.scratch / folder
    assert agent.stop().blocked


def test_a_path_through_a_symlink_reaches_the_same_worktree(gated):
    (gated.scratch / "link").symlink_to(gated.root)
    assert Agent(gated, cwd=gated.scratch / "link").turn("src/app.py", "BUG\n").blocked


def test_an_agent_above_several_repositories_is_judged_in_each(gated):
    second = Repo(gated.scratch, "second")
    second.gate()
    agent = Agent(gated, cwd=gated.scratch)
    agent.edit("the project/src/app.py", "BUG first\n")
    agent.shell("cd second && echo BUG second > src/app.py")
    reason = agent.stop().reason
    assert "BUG first" in reason and "BUG second" in reason
    agent.edit("second/src/app.py", "fixed\n")
    agent.edit("the project/src/app.py", "fixed\n")
    assert agent.stop().silent


def test_a_repository_with_no_commit_is_judged_across_its_first(gated, agent):
    gated.sh("git checkout -q --orphan fresh && git rm -rq --cached .")
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.shell("git add -A && git commit -qm first")
    assert "nothing has changed" in agent.stop().to_user


def test_a_repository_with_sha256_names_knows_its_content_across_a_commit(project, agent):
    project.sh("rm -rf .git && git init -q --object-format=sha256")
    project.gate()
    agent.turn("src/app.py", "better\n")
    project.commit()
    project.ran()
    agent.edit("src/app.py", "BUG\n")
    assert project.ran() == []
    assert agent.stop().blocked


class TestASubmodule:
    @pytest.fixture(autouse=True)
    def submodule(self, project):
        library = Repo(project.scratch, "library")
        library.branch("theirs", {"src/lib.py": "BUG theirs\n"})
        project.sh("git config --global protocol.file.allow always && git submodule -q add ../library src/vendor")
        project.sh("git config submodule.src/vendor.ignore all")
        project.gate(project.contract("no-bug", "! grep -rn --include='*.py' BUG src"))

    def test_is_part_of_the_tree_each_time(self, project, agent):
        assert agent.turn("src/vendor/src/app.py", "better\n").silent
        assert "src/vendor/src/app.py" in agent.turn("src/vendor/src/app.py", "BUG\n").reason

    def test_does_not_hide_a_break_in_a_commit(self, project):
        agent = Agent(project, cwd=project.root / "src/vendor")
        agent.shell("echo BUG > new.py && git add -A && git commit -qm mine")
        assert agent.stop().blocked

    @pytest.mark.parametrize("then", ["true", opaque("true")], ids=["alone", "beside a program"])
    def test_that_is_moved_to_another_commit_is_foreign(self, agent, then):
        agent.edit("src/app.py", "better\n")
        agent.shell(f"git -C src/vendor checkout -q origin/theirs && {then}")
        assert codes(agent.stop()) == ["foreign"]

    def test_that_is_first_checked_out_during_the_turn_is_foreign(self, project, agent):
        project.sh("git -C src/vendor checkout -q origin/theirs && git add -f src/vendor && git commit -qm bump")
        project.sh("git submodule -q deinit src/vendor && rm -rf .git/modules")
        agent.edit("src/app.py", "better\n")
        agent.shell("git submodule -q update --init")
        assert codes(agent.stop()) == ["foreign"]


@pytest.mark.parametrize(
    ("check", "command"),
    [
        ("test ! -x src/app.py", "chmod +x src/app.py"),
        ("test -e src/lib.py", "rm src/lib.py"),
        ("test -e src/lib.py", "git mv src/lib.py lib.py"),
        ("test -e src/lib.py", "mv src source"),
        ("test -f src/lib.py", "rm src/lib.py && mkdir src/lib.py && touch src/lib.py/inner"),
        ("test -e src/link", "ln -sf nowhere src/link"),
        ("test -f src/lib.py", "rm src/lib.py && mkfifo src/lib.py"),
        ("grep -q fine src/app.py", "touch -r src/app.py ../was; echo BUGS > src/app.py; touch -r ../was src/app.py"),
        ("test ! -s src/big", "truncate -s 17M src/big"),
    ],
)
def test_every_kind_of_change_counts(project, agent, check, command):
    project.sh("ln -s app.py src/link")
    project.gate(project.contract("kind", check))
    agent.shell(command)
    assert codes(agent.stop()) == ["block"]


def test_an_edit_through_a_symlink_changes_what_it_points_to(gated, agent):
    gated.sh("ln -s src/app.py shortcut")
    assert "src/app.py" in agent.turn("shortcut", "BUG\n").reason


@pytest.mark.parametrize(
    "command",
    ["touch src/app.py", "git add -A && git commit -qm wip", "git rm -q --cached src/app.py", "echo BUG > src/a.log"],
)
def test_what_changes_no_content_makes_nothing_due(gated, agent, command):
    gated.write(".git/info/exclude", "*.log")
    gated.write("src/lib.py", "BUG before\n")
    gated.sh("truncate -s 17M src/big")
    agent.shell(opaque(command))
    assert agent.stop().silent
    assert gated.ran() == []


def test_an_edit_of_an_ignored_file_runs_nothing(gated, agent):
    gated.write(".git/info/exclude", "*.log")
    assert agent.turn("src/run.log", "BUG\n").silent
    assert gated.ran() == []


@pytest.mark.parametrize("command", ["git mv src/lib.py src/moved.py", "mkdir src/sub && mv src/lib.py src/sub"])
def test_a_failing_file_that_is_moved_keeps_its_findings(project, agent, command):
    project.write("src/lib.py", "BUG old\n")
    project.gate()
    agent.shell(command)
    assert codes(agent.stop()) == ["inherited"]
