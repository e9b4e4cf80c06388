"""What git brings into the tree is foreign, and nothing that git does launders the turn's own work."""

import pytest
from scenes import UNREADABLE, codes, opaque

LONG = "".join(f"line {number}\n" for number in range(12))


@pytest.fixture
def theirs(gated):
    """A branch, and a stash, in which src/lib.py is broken."""
    gated.branch("theirs", {"src/lib.py": "BUG theirs\n"})
    gated.sh("echo BUG stashed > src/lib.py && git stash -q")
    return gated


BRINGERS = [
    "git checkout -q theirs",
    "git merge -q --no-ff theirs -m merge",
    "git pull -q --rebase --autostash . theirs",
    "git cherry-pick theirs",
    "git cherry-pick -n theirs && git commit -qm picked",
    "git restore --source=theirs src/lib.py",
    "git stash pop -q",
    "git stash pop -q && ./no-such-tests; true",
    "git stash pop -q stash@{9} || git stash pop -q",
    "git stash pop -q && git commit -qam both",
    "git stash pop -q && echo more >> src/lib.py",
    "git merge -q --squash theirs && git commit -qm squashed",
    "git checkout theirs -- src/lib.py && git commit -qm taken",
    "git merge -q theirs && echo more >> src/lib.py",
    opaque("git merge -q theirs"),
]


@pytest.mark.parametrize("command", BRINGERS)
def test_a_break_that_git_brings_is_foreign(theirs, agent, command):
    agent.edit("src/app.py", "better\n")
    agent.shell(command)
    assert codes(agent.stop()) == ["foreign"]


def test_a_turn_that_only_merges_owes_nothing(theirs, agent):
    agent.shell("git merge -q theirs")
    assert agent.stop().silent
    assert theirs.ran() == []


@pytest.mark.parametrize(
    "by_hand",
    [
        "git merge -q theirs && echo more >> src/lib.py",
        "echo wip > src/lib.py && git commit -qam wip && ! git merge theirs",
    ],
)
def test_a_question_stays_free_while_a_person_uses_git(theirs, agent, by_hand):
    agent.shell("ls")
    theirs.sh(by_hand)
    assert agent.stop().silent
    assert theirs.ran() == []


def test_a_checkout_by_hand_during_a_command_is_foreign(theirs, agent):
    agent.edit("src/app.py", "better\n")
    agent.before("Bash", command="make test")
    theirs.sh("git checkout -q theirs")
    agent.after()
    assert codes(agent.stop()) == ["foreign"]


def test_a_merge_with_no_reflog_is_not_pinned_on_the_turn(theirs, agent):
    theirs.sh("git config core.logAllRefUpdates false && rm -r .git/logs")
    agent.edit("src/app.py", "better\n")
    agent.shell(opaque("git merge -q theirs"))
    assert codes(agent.stop()) == ["foreign"]


@pytest.mark.parametrize(
    "command",
    [
        "git merge -q theirs && echo BUG mine > src/app.py",
        "git stash pop -q && echo BUG mine > src/app.py",
        "echo BUG mine > src/app.py && git stash -q && git stash pop -q",
        "git checkout -- src/app.py && echo BUG mine >> src/app.py",
        f"git merge -q theirs && {opaque('echo BUG mine > src/app.py')}",
        f"{opaque('echo BUG mine > src/app.py')} && git commit -qam mine && git rebase -q theirs",
        "git merge -q theirs && for f in $(echo app); do echo BUG mine > src/$f.py; done",
    ],
)
def test_a_write_in_the_same_command_as_git_is_the_turns(theirs, agent, command):
    agent.turn("src/new.py", "gives the next turn a verdict\n")
    agent.shell(command)
    reason = agent.stop().reason
    assert "BUG mine" in reason and "lib.py:" not in reason


@pytest.mark.parametrize(
    "commands",
    [
        ["git commit -qam mine", "git rebase -q theirs"],
        ["git commit -qa --amend -m mine"],
        ["git commit -qam mine", "git reset -q HEAD~"],
        ["git reset -q --soft HEAD~"],
        ["git stash -q", "git merge -q theirs", "git stash pop -q"],
        ["git checkout -qb mine", "git commit -qam mine", "git checkout -q main", "git merge -q mine"],
    ],
    ids=" / ".join,
)
@pytest.mark.parametrize("edit", ["edit", "edit_unheard"])
def test_git_does_not_launder_the_turns_break(gated, agent, commands, edit):
    gated.branch("theirs", {"src/lib.py": "theirs\n"})
    gated.sh("echo earlier > src/app.py && git commit -qam earlier")
    getattr(agent, edit)("src/app.py", "BUG\n")
    for command in commands:
        agent.shell(command)
    assert codes(agent.stop()) == ["block"]


@pytest.mark.parametrize(
    "commands",
    [
        ["git commit -qam mine", "git rebase -q theirs"],
        ["git stash -q", "git merge -q theirs", "git stash pop -q"],
        ["git checkout -qb mine", "git commit -qam mine", "git checkout -q theirs", "git merge -q mine -m merge"],
    ],
    ids=" / ".join,
)
def test_a_break_that_git_blends_with_other_work_is_still_checked(project, agent, commands):
    project.write("src/app.py", LONG)
    project.gate()
    project.branch("theirs", {"src/app.py": f"theirs\n{LONG}"})
    agent.edit("src/app.py", f"{LONG}BUG\n")
    for command in commands:
        agent.shell(command)
    assert codes(agent.stop()) == ["foreign"]


@pytest.mark.parametrize("deed", ["rm src/lib.py", "cp src/app.py src/lib.py"])
def test_what_either_git_or_the_program_beside_it_may_have_done_is_still_checked(project, agent, deed):
    project.write("src/lib.py", "needed\n")
    project.gate(project.contract("whole", "grep -q needed src/lib.py"))
    agent.turn("src/new.py", "gives the next turn a verdict\n")
    agent.shell(f"git merge -q HEAD && {opaque(deed)}")
    assert codes(agent.stop()) == ["foreign"]


def test_an_edit_after_an_interrupted_git_command_is_the_turns(gated, agent):
    agent.edit_unheard("src/app.py", "better\n")
    agent.before("Bash", command="git pull")
    agent.edit_unheard("src/app.py", "BUG\n")
    assert agent.stop().blocked


def test_an_edit_that_lands_during_a_parallel_git_command_is_still_checked(gated, agent):
    agent.before("Write", file_path=str(gated.root / "src/app.py"))
    agent.before("Bash", command="git pull")
    gated.write("src/app.py", "BUG\n")
    agent.after()
    assert codes(agent.stop()) == ["foreign"]


def test_a_merge_before_the_edit_excuses_nothing(project, agent):
    project.gate(project.contract("quiet", UNREADABLE))
    project.branch("theirs", {"src/app.py": "theirs\n"})
    agent.shell("git merge -q theirs")
    assert agent.turn("src/app.py", "BUG\n").blocked


@pytest.mark.parametrize("verb", ["merge", "rebase", "cherry-pick"])
class TestAConflict:
    @pytest.fixture(autouse=True)
    def diverged(self, project):
        project.gate(project.contract("clean", "! grep -rnE 'BUG|^<<<<<<<' src"))
        project.branch("theirs", {"src/app.py": "theirs\n", "src/lib.py": "theirs\n"})

    def test_is_not_the_turns_break(self, agent, verb):
        agent.edit("src/app.py", "mine\n")
        agent.shell(f"git commit -qam mine && git {verb} theirs", status=1)
        assert codes(agent.stop()) == ["foreign"]

    def test_that_is_badly_resolved_is(self, project, agent, verb):
        project.sh("echo ours > src/app.py && git commit -qam ours")
        agent.shell(f"git {verb} theirs", status=1)
        agent.edit("src/app.py", "<<<<<<< HEAD\nBUG\n")
        agent.shell(f"git add -A && GIT_EDITOR=true git {verb} --continue")
        assert "BUG" in agent.stop().reason


def test_widening_a_sparse_checkout_brings_foreign_files(project, agent):
    project.write("src/far/old.py", "BUG\n")
    project.write("src/near/new.py", "fine\n")
    project.gate()
    project.sh("git sparse-checkout set .ontoref src/near")
    assert agent.turn("src/near/new.py", "BUG\n").blocked
    agent.edit("src/near/new.py", "better\n")
    agent.shell("git sparse-checkout add src/far")
    assert codes(agent.stop()) == ["foreign"]


def test_a_result_on_a_sparse_checkout_says_nothing_of_the_whole(project, agent):
    project.write("src/far/old.py", "BUG\n")
    project.gate()
    project.sh("git sparse-checkout set .ontoref src/near")
    assert agent.turn("src/app.py", "better\n").silent
    project.sh("git sparse-checkout disable")
    assert codes(agent.turn("src/app.py", "better still\n")) == ["inherited"]


CONVERSIONS = {
    "autocrlf": "git config core.autocrlf true",
    "filter": "git config filter.up.clean 'tr h H' && git config filter.up.smudge 'tr H h'"
    " && echo 'app.py filter=up' > .git/info/attributes",
    "no file modes": "git config core.fileMode false && chmod +x src/app.py",
}


@pytest.mark.parametrize("conversion", CONVERSIONS.values(), ids=CONVERSIONS)
class TestWhereGitStoresOtherBytesThanTheFileHas:
    def test_a_commit_changes_nothing(self, gated, agent, conversion):
        gated.sh(conversion)
        gated.write("src/app.py", "BUG here\r\n")
        agent.shell("git commit -qam wip")
        assert agent.stop().silent
        assert gated.ran() == []

    def test_a_commit_by_hand_launders_nothing(self, gated, agent, conversion):
        gated.sh(conversion)
        agent.edit("src/app.py", "BUG here\r\n")
        agent.shell(opaque("true"))
        gated.commit()
        assert agent.stop().blocked

    def test_a_stash_is_foreign(self, gated, agent, conversion):
        gated.sh(f"{conversion} && git commit -q --allow-empty -am converted")
        gated.write("src/app.py", "BUG here\r\n")
        gated.sh("git stash -q")
        agent.edit("src/lib.py", "better\n")
        agent.shell(f"git stash pop -q && {opaque('true')}")
        assert codes(agent.stop()) == ["foreign"]


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("how", ["edit", "shell"])
def test_a_write_that_git_is_told_to_pass_over_is_named(gated, agent, flag, how):
    gated.sh(f"git update-index {flag} src/app.py")
    agent.edit("src/app.py", "BUG\n") if how == "edit" else agent.shell("echo BUG > src/app.py")
    answer = agent.stop()
    assert codes(answer) == ["unchecked"] and "src/app.py" in answer.to_user


def test_settings_that_hide_changes_from_a_person_hide_none_from_the_hook(gated, agent):
    gated.sh(
        "git config status.showUntrackedFiles no && git config status.renames copies && git config color.ui always"
    )
    gated.sh("git config status.showStash true && echo more > notes.md && git stash -q")
    assert agent.turn("src/deep/new.py", "BUG\n").blocked
