"""The gate in a plain repository, with one agent."""

import pytest
from harness import NO_BUG
from scenes import UNREADABLE, Agent, codes, opaque

from ontoref_hooks.state import tables


def test_a_question_runs_nothing_however_dirty_the_tree(gated, agent):
    gated.write("src/stray.py", "BUG\n")
    agent.prompt("What does it do?")
    agent.before("Read", file_path="src/app.py")
    agent.shell("git status --short && cat src/app.py > /dev/null")
    agent.shell(opaque("true"))
    assert agent.stop().silent
    assert gated.ran() == []


def test_a_break_is_blocked_with_what_is_needed_to_repair_it(gated, agent):
    answer = agent.turn("src/app.py", "BUG here\n")
    assert codes(answer) == ["block"]
    for part in ("[regression]", "job/no-bug", NO_BUG, "src/app.py:1:BUG here", "say so and stop"):
        assert part in answer.reason
    assert gated.ran() == ["no-bug"] * 3, "the failure, and the two runs of its proof"
    assert "pause" not in answer.reason


@pytest.mark.parametrize("repair", ["fixed\n", "fine\n"], ids=["fixed", "undone"])
def test_a_repair_ends_the_turn_and_leaves_no_failure(gated, agent, repair):
    assert agent.turn("src/app.py", "BUG\n").blocked
    agent.edit("src/app.py", repair)
    assert agent.stop().silent
    assert agent.turn("src/lib.py", "more\n").silent


def test_only_turn_contracts_over_the_changed_paths_run(project, agent):
    contract = project.contract
    project.gate(contract("app", scope="app.py"), contract("lib", scope="lib.py"), contract("late", pay_at="Commit"))
    assert agent.turn("notes.md", "BUG\n").silent
    assert project.ran() == []
    assert agent.turn("src/app.py", "better\n").silent
    assert project.ran() == ["app"]


def test_a_failure_on_record_for_the_earlier_content_needs_no_proof_for_eight_hours(gated, agent):
    gated.write("src/lib.py", "BUG\n")
    agent.turn("src/app.py", "one\n")
    gated.commit()
    gated.ran()
    assert not agent.turn("src/app.py", "two\n").blocked and len(gated.ran()) == 1
    gated.age(tables.RESULT, "at", 8 * 3600 + 1)
    assert not agent.turn("src/app.py", "three\n").blocked and len(gated.ran()) == 2


def test_content_that_is_known_to_pass_is_not_checked_again(gated, agent):
    agent.turn("src/app.py", "one\n")
    agent.turn("src/app.py", "two\n")
    gated.ran()
    assert agent.turn("src/app.py", "one\n").silent
    assert gated.ran() == []


@pytest.mark.parametrize(
    "command",
    [
        "echo BUG >> src/app.py",
        "sed -i s/fine/BUG/ src/*.py && git commit -qam wip",
        "cd src && printf BUG | tee new.py",
        "python3 -c \"open('src/app.py', 'w').write('BUG')\"",
        "mkdir src/deep && echo BUG > src/deep/new.py && git add -N src/deep",
        "for f in $(ls src); do echo BUG > src/$f; done",
        "echo BUG > src/app.py; exit 3",
    ],
)
def test_a_plain_shell_write_is_proved(gated, agent, command):
    agent.shell(command, status=None)
    assert codes(agent.stop()) == ["block"]


def test_a_write_that_could_not_be_foreseen_is_proved_like_any_other(gated, agent):
    agent.shell(opaque("echo BUG > src/app.py"))
    assert codes(agent.stop()) == ["block"]


def test_an_unknown_tool_is_judged_by_the_result_on_the_opening(gated, agent):
    agent.turn("src/lib.py", "one\n")
    agent.before("mcp__files__put", name="app")
    gated.write("src/app.py", "BUG\n")
    agent.after()
    assert agent.stop().blocked


def test_an_old_failure_is_told_to_the_user_once_a_session(gated, agent):
    gated.write("src/lib.py", "BUG old\n")
    assert codes(agent.turn("src/app.py", "one\n")) == ["inherited"]
    assert agent.turn("src/app.py", "two\n").silent
    assert not agent.heard.strip()
    assert codes(Agent(gated, "two").turn("src/app.py", "three\n")) == ["inherited"]


def test_a_block_in_a_failing_check_shows_only_what_is_new(gated, agent):
    gated.write("src/lib.py", "BUG old\n")
    answer = agent.turn("src/app.py", "BUG new\n")
    assert "BUG new" in answer.reason and "BUG old" not in answer.reason


@pytest.mark.parametrize("repair", ["fixed\n", "fine\n"], ids=["fixed", "undone"])
def test_a_repaired_break_in_a_failing_check_is_not_held_against_the_turn(gated, agent, repair):
    gated.write("src/lib.py", "BUG old\n")
    assert agent.turn("src/app.py", "BUG new\n").blocked
    agent.edit("src/app.py", repair)
    assert not agent.stop().blocked
    assert codes(Agent(gated, "two").turn("src/app.py", "later\n")) == ["inherited"]


def test_failing_output_that_no_reader_knows_blocks_only_after_a_pass(project, agent):
    project.gate(project.contract("quiet", UNREADABLE))
    assert "printed nothing" in agent.turn("src/app.py", "BUG\n").reason
    agent.stop()
    assert codes(agent.turn("src/lib.py", "BUG too\n")) == ["still-red"]


def test_a_break_that_is_left_is_told_each_turn_until_it_passes(gated, agent):
    assert agent.turn("src/app.py", "BUG\n").blocked
    left = agent.stop("The user asked for it.")
    assert codes(left) == ["regression"] and "nothing has changed" in left.to_user
    assert [codes(agent.turn("src/lib.py", text)) for text in ("one\n", "two\n")] == [["still-red"]] * 2
    assert agent.turn("src/app.py", "fixed\n").silent
    gated.write("src/app.py", "BUG by hand\n")
    assert codes(agent.turn("src/lib.py", "three\n")) == ["inherited"]


@pytest.mark.parametrize("most", [0, 1, 3])
def test_wrong_repairs_end_at_max_blocks(project, agent, most):
    project.gate(max_blocks=most)
    answers = []
    for attempt in range(most + 1):
        agent.edit("src/app.py", f"BUG {attempt}\n")
        answers.append(agent.stop(stop_hook_active=False))
    assert list(map(codes, answers)) == [["block"]] * most + [["regression"]]
    assert "max_blocks" in answers[-1].to_user


def test_a_warning_contract_never_blocks(project, agent):
    project.gate(project.contract("soft", on_fail="Warn"))
    answer = agent.turn("src/app.py", "BUG\n")
    assert codes(answer) == ["regression"] and "Warn" in answer.to_user


def test_a_pause_takes_effect_within_the_turn_and_resume_ends_it(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    gated.run("pause")
    answer = agent.stop()
    assert codes(answer) == ["regression"] and "paused" in answer.to_user
    gated.run("resume")
    assert agent.turn("src/lib.py", "BUG\n").blocked


def test_invalid_settings_never_block(gated, agent):
    gated.settings(max_block=5)
    agent.edit("src/app.py", "BUG\n")
    assert codes(agent.stop()) == ["regression"]


def test_a_missing_command_is_no_failure(project, agent):
    project.gate(project.contract("stale", "no-such-linter src"))
    assert codes(agent.turn("src/app.py", "BUG\n")) == ["cannot-run"]


def test_a_turn_that_retires_its_contract_is_still_judged_by_it(gated, agent):
    agent.edit("src/app.py", "BUG\n")
    agent.shell("rm .ontoref/sows/job.toml")
    answer = agent.stop()
    assert codes(answer) == ["block", "terms-changed"]
    assert "No longer in force: job/no-bug" in answer.to_user


def test_a_turn_that_removes_all_the_terms_is_still_judged(gated, agent):
    agent.shell("echo BUG > src/app.py && rm -r .ontoref")
    assert codes(agent.stop()) == ["block", "terms-changed"]


@pytest.mark.parametrize(
    ("path", "told"),
    [(".ontoref/hooks.toml", True), (".claude/settings.local.json", True), (".ontoref/runs/steps.jsonl", False)],
)
@pytest.mark.parametrize("ignored", [False, True], ids=["seen", "ignored"])
def test_a_change_to_the_terms_or_the_hook_settings_is_told(gated, agent, path, told, ignored):
    gated.write(".git/info/exclude", path * ignored)
    agent.shell(f"mkdir -p {path.rpartition('/')[0]} && echo > {path}")
    assert codes(agent.stop()) == ["terms-changed"] * told


def test_terms_that_a_person_changes_are_not_the_turns_doing(gated, agent):
    agent.edit("src/app.py", "better\n")
    gated.settings(max_blocks=1)
    assert agent.stop().silent


def test_the_hook_writes_nothing_but_its_own_state(gated, agent):
    def everything():
        paths = (path for path in gated.root.rglob("*") if path.is_file() and "ontoref-hooks" not in path.parts)
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}

    agent.edit("src/app.py", "BUG\n")
    gated.sh("touch src/lib.py .git/index.lock")
    before = everything()
    assert agent.stop().blocked
    assert everything() == before
