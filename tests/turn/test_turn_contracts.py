"""What a contract's keys mean for a turn."""

import os
import shlex

import pytest
from harness import NO_BUG
from scenes import UNREADABLE, Barrier, codes, opaque


def test_an_input_makes_a_contract_due(project, agent):
    project.gate(project.contract("config", "! grep -n BUG notes.md", inputs="notes.md"))
    assert "notes.md" in agent.turn("notes.md", "BUG\n").reason


@pytest.mark.parametrize("path", ["notes.md", "check.sh"], ids=["input", "script"])
class TestAHandEditOfWhatACheckReads:
    @pytest.fixture(autouse=True)
    def gate(self, project):
        project.write("check.sh", ". ./notes.md\n")
        project.write("notes.md", "true\n")
        project.gate(project.contract("scripted", "sh check.sh", inputs="notes.md"))

    def test_voids_its_result(self, project, agent, path):
        agent.turn("src/app.py", "one\n")
        project.write(path, "false\n")
        assert codes(agent.turn("src/app.py", "two\n")) == ["inherited"]

    def test_during_the_turn_is_foreign(self, project, agent, path):
        agent.edit("src/app.py", "one\n")
        project.write(path, "false\n")
        assert codes(agent.stop()) == ["foreign"]


def test_a_turn_that_blunts_a_checks_script_is_reported(project, agent):
    project.write("check.sh", NO_BUG)
    project.gate(project.contract("scripted", "sh check.sh"))
    agent.edit("src/app.py", "BUG\n")
    answer = agent.turn("check.sh", "true\n")
    assert codes(answer) == ["terms-changed"] and "check.sh" in answer.to_user


def test_an_ignored_input_that_changes_voids_a_result(project, agent):
    project.write(".gitignore", ".env\n")
    project.write(".env", "fine\n")
    project.gate(project.contract("env", "grep -q fine .env", inputs=".env"))
    agent.turn("src/app.py", "one\n")
    project.write(".env", "broken\n")
    assert codes(agent.turn("src/app.py", "two\n")) == ["inherited"]


def test_without_the_cache_a_check_runs_on_content_that_it_has_passed_on(project, agent):
    project.gate(project.contract("live", cache=False))
    for text in ("one\n", "two\n", "one\n"):
        assert agent.turn("src/app.py", text).silent and project.ran() == ["live"]


@pytest.mark.parametrize(
    ("folder", "upgrade"),
    [
        (".venv/bin", "touch .venv/lib/python3.12/site-packages/strict"),
        ("node_modules/.bin", "touch node_modules/strict"),
        ("../tools", "echo false >> ../tools/lint"),
    ],
)
def test_a_change_of_the_environment_voids_a_result(project, agent, folder, upgrade):
    project.write(".gitignore", ".venv\nnode_modules\n")
    project.sh("mkdir -p .venv/lib/python3.12/site-packages")
    project.write(f"{folder}/lint", '#!/bin/sh\n[ -z "$(find . -name strict)" ]\n').chmod(0o755)
    project.gate(project.contract("lint", "lint"), path=[folder])
    assert agent.turn("src/app.py", "one\n").silent
    project.sh(upgrade)
    assert codes(agent.turn("src/app.py", "two\n")) == ["inherited"]


def test_contracts_that_share_a_lock_never_overlap(project, agent):
    exclusive = "mkdir ../held || touch ../clash; sleep 0.1; rmdir ../held"
    project.gate(*(project.contract(id, exclusive, lock="build") for id in "abc"), jobs=3)
    assert agent.turn("src/app.py", "one\n").silent
    assert len(project.ran()) == 3 and not (project.scratch / "clash").exists()


def test_one_command_in_two_contracts_runs_once_and_answers_for_both(project, agent):
    contract = project.contract("same")
    project.gate(contract | {"id": "a"}, contract | {"id": "b"})
    reason = agent.turn("src/app.py", "BUG\n").reason
    assert "job/a" in reason and "job/b" in reason
    assert project.ran() == ["same"] * 3


def test_a_check_that_fails_and_then_passes_is_flaky_and_leaves_no_result_on_record(project, agent):
    project.gate(project.contract("moody", "! rm ../hiccup"))
    project.sh("touch ../hiccup")
    assert codes(agent.turn("src/app.py", "one\n")) == ["flaky"]
    assert [due["action"] for due in project.json("dry-run")["due"]] == ["run"]


def test_a_finding_that_does_not_come_twice_is_not_new(project, agent):
    project.write("src/lib.py", "BUG old\n")
    project.gate(project.contract("moody", f"rm ../hiccup 2>/dev/null && echo src/app.py:1:BUG; {NO_BUG}"))
    agent.edit("src/app.py", "one\n")
    project.sh("touch ../hiccup")
    assert not agent.stop().blocked


def test_a_check_that_rewrites_the_turns_work_is_reported_and_then_left_out(project, agent):
    project.gate(project.contract("format", "! grep -q ugly src/app.py || sed -i s/ugly/neat/ src/app.py"))
    assert codes(agent.turn("src/app.py", "ugly\n")) == ["mutated"]
    project.ran()
    assert not agent.turn("src/app.py", "ugly again\n").blocked
    assert project.ran() == []


def test_what_a_check_leaves_untracked_is_nobodys_change(project, agent):
    project.gate(project.contract("littering", f"echo $$ > src/report.txt; {UNREADABLE}"))
    assert codes(agent.turn("src/app.py", "BUG\n")) == ["block"]
    assert "mutated" not in agent.told


def test_a_report_that_the_agent_made_by_running_the_check_is_not_its_work_rewritten(project, agent):
    report = "echo $$ > src/report.txt"
    project.gate(project.contract("littering", f"{report}; {UNREADABLE}"))
    agent.edit("src/app.py", "better\n")
    agent.shell(opaque(report))
    assert agent.stop().silent
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_bytecode_that_nobody_has_ignored_is_nobodys_change(project, agent):
    project.write("src/app.py", "")
    check = "python -c 'import src.app'"
    project.gate(project.contract("loads", check))
    agent.edit("src/app.py", "better = True\n")
    agent.stop()
    project.ran()
    agent.edit("src/app.py", "raise SystemExit(1)\n")
    assert project.ran() == []
    project.sh(check, status=1)
    assert agent.stop().blocked


def test_a_file_that_a_person_saves_during_a_run_is_not_the_turns(project, agent):
    barrier = Barrier(project)
    project.gate(project.contract("slow", f"{barrier.command}; {NO_BUG}"))
    agent.edit("src/app.py", "better\n")
    barrier.arm()
    stop = agent.start(agent.event("Stop"))
    barrier.wait()
    project.write("src/draft.py", "BUG\n")
    barrier.release()
    assert codes(agent.finish(stop)) == ["foreign"]


ODD_NAMES = [
    "two words.py",
    "-rf",
    "$(touch pwned);`touch pwned`.py",
    'it\'s "quoted".py',
    "*",
    "new\nline.py",
    "tab\tand\\slash.py",
    "a:1:b.py",
    ":(top)magic",
    "naïve 文.py",
    os.fsdecode(b"latin-\xe9.py"),
]


class TestFiles:
    @pytest.fixture
    def each(self, project):
        """Trust a contract over {files}. The result gives the names that it has been passed since the last call."""
        log = project.scratch / "names"

        def names():
            passed = os.fsdecode(log.read_bytes()).split("\0")[:-1] if log.exists() else []
            log.write_text("")
            return passed

        def gate(check="! grep -Hn BUG {files}", **keys):
            run = f"printf '%s\\0' {{files}} >> {shlex.quote(str(log))}; {check}"
            project.gate(project.contract("each", run, **keys))
            return names

        return gate

    def test_any_name_arrives_as_it_is(self, project, agent, each):
        passed = each()
        agent.before("Bash", command="./generate")
        for name in ODD_NAMES:
            project.write(f"src/{name}", "fine\n")
        assert agent.stop().silent
        assert sorted(passed()) == sorted(f"./src/{name}" for name in ODD_NAMES)
        assert not list(project.root.rglob("pwned"))

    @pytest.mark.parametrize("name", ODD_NAMES[2:], ids=ascii)
    def test_a_break_blocks_under_any_name(self, agent, each, name):
        each()
        assert codes(agent.turn(f"src/{name}", "BUG\n")) == ["block"]

    def test_only_regular_files_are_passed_and_with_none_nothing_runs(self, project, agent, each):
        passed = each()
        agent.shell(opaque("rm src/lib.py && ln -s app.py src/link.py"))
        assert agent.stop().silent
        assert project.ran() == passed() == []

    def test_more_names_than_a_command_line_holds_go_in_batches(self, project, agent, each):
        passed = each()
        agent.before("Bash", command="./generate")
        names = [f"src/{number:0200}.py" for number in range(700)]
        for name in names:
            project.write(name, "BUG\n" * (name == names[0]))
        assert agent.stop().blocked
        assert passed() == [f"./{name}" for name in names] * 2
        assert len(project.ran()) > 2

    def test_names_are_relative_to_the_level(self, project, agent):
        project.sow("inner", project.contract("each", "! grep -Hn BUG {files}"), at="src/.ontoref/sows", scope="*.py")
        project.settings(levels=["src"])
        project.trust()
        assert "> ./app.py:1:BUG" in agent.turn("src/app.py", "BUG\n").reason

    @pytest.mark.parametrize("check", ["! grep -Hn BUG {files}", "! grep -n BUG {files}"])
    def test_an_old_finding_in_one_file_neither_blocks_nor_hides_a_new_one(self, project, agent, each, check):
        project.write("src/lib.py", "BUG old\n")
        each(check)
        agent.edit("src/lib.py", "shifted\nBUG old\n")
        reason = agent.turn("src/app.py", "BUG new\n").reason
        assert "BUG new" in reason and "BUG old" not in reason
        agent.edit("src/app.py", "fixed\n")
        assert codes(agent.stop()) == ["inherited"]

    def test_a_failure_that_names_no_file_is_not_remembered_of_each_file_in_its_batch(self, project, agent, each):
        project.write("src/lib.py", "BUG old\n")
        each("! grep -q BUG {files}")
        agent.edit("src/lib.py", "BUG old\nmore\n")
        assert codes(agent.turn("src/app.py", "better\n")) == ["inherited"]
        assert agent.turn("src/app.py", "BUG\n").blocked

    @pytest.mark.parametrize("check", ["! grep -Hn BUG {files}", "! grep -q BUG {files}"])
    def test_a_moved_file_keeps_its_old_findings(self, project, agent, each, check):
        project.write("src/lib.py", "BUG old\n")
        each(check)
        agent.shell("git mv src/lib.py src/moved.py")
        assert codes(agent.turn("src/moved.py", "edited\nBUG old\n")) == ["inherited"]

    def test_a_file_that_a_merge_brought_is_compared_with_what_was_merged(self, project, agent, each):
        each()
        project.branch("theirs", {"src/lib.py": "theirs\n", "src/brought.py": "BUG theirs\n"})
        agent.edit("src/app.py", "better\n")
        agent.shell("git merge -q theirs")
        agent.edit("src/lib.py", "BUG one\n")
        reason = agent.turn("src/brought.py", "BUG theirs\nBUG two\n").reason
        assert "BUG one" in reason and "BUG two" in reason and "theirs" not in reason

    @pytest.mark.parametrize("disguise", [str, opaque])
    def test_a_file_that_came_during_the_turn_is_not_new_once_moved(self, project, agent, each, disguise):
        each()
        project.branch("theirs", {"src/brought.py": "BUG theirs\n"})
        agent.shell("git merge -q theirs")
        agent.edit("src/app.py", "better\n")
        agent.shell(disguise("mv src/brought.py src/moved.py"))
        assert codes(agent.stop()) == ["foreign"]

    def test_a_new_file_that_a_person_began_is_shared_however_late_the_turn_edits_it(self, project, agent, each):
        each()
        agent.shell("ls")
        project.write("src/draft.py", "BUG theirs\n")
        agent.shell(opaque("echo more >> src/draft.py"))
        assert codes(agent.turn("src/app.py", "better\n")) == ["foreign"]

    def test_a_finding_with_no_name_lies_in_the_only_file(self, project, agent, each):
        each("! grep -n BUG {files}")
        agent.edit("src/app.py", "BUG\n")
        project.write("src/lib.py", "by hand\n")
        assert agent.stop().blocked

    def test_what_a_new_file_brings_up_in_an_old_one_is_unproven(self, project, agent, each):
        project.write("src/lib.py", "BUG old\n")
        each("! grep -Hn BUG {files} src/lib.py")
        assert codes(agent.turn("src/new.py", "import lib\n")) == ["unproven"]

    def test_a_changed_input_checks_the_whole_scope(self, project, agent, each):
        project.write("notes.md", "BUG\n")
        passed = each("! grep -Hnf notes.md {files}", inputs="notes.md")
        assert agent.turn("notes.md", "fine\n").blocked
        assert set(passed()) == {"./src/app.py", "./src/lib.py"}

    def test_pending_work_keeps_its_files(self, agent, each):
        each()
        agent.edit("src/app.py", "BUG pending\n")
        agent.send("SessionEnd")
        assert codes(agent.turn("src/lib.py", "innocent\n")) == ["regression"]

    def test_deleting_the_broken_file_clears_the_record(self, project, agent, each):
        project.write("src/lib.py", "BUG old\n")
        each()
        assert agent.turn("src/app.py", "BUG\n").blocked
        agent.shell("rm src/app.py")
        assert agent.stop().silent
        assert codes(agent.turn("src/lib.py", "BUG old\nmore\n")) == ["inherited"]

    def test_a_passing_file_does_not_clear_the_record_of_a_failing_one(self, agent, each):
        each(on_fail="Warn")
        agent.turn("src/app.py", "BUG\n")
        assert agent.turn("src/lib.py", "better\n").silent
        assert codes(agent.turn("src/app.py", "BUG\nmore\n")) == ["still-red"]
