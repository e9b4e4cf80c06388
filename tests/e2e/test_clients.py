"""The three real clients, with the hook as `install` writes it."""

from pathlib import Path

import pytest
from clients import BREAK_AND_REPAIR, DONE, assert_blocked_once_and_repaired, drive
from harness import HOOK, toml

from ontoref_hooks import hosts, launch

RELEASE = {"id": "release", "steps": [{"id": "approve", "actor": "Human"}]}
REPORT = f"{HOOK} step report release approve --status pass >/dev/null 2>&1"  # so that only the hook warns
each_host = pytest.mark.parametrize("host", hosts.NAMES)


@each_host
def test_a_break_is_blocked_once_and_an_old_failure_never_reaches_the_model(project, host):
    project.gate(project.contract("no-bug"), project.contract("rotten", "echo ANCIENT; false"))
    project.run("install", "--host", host)
    run = drive(host, project, BREAK_AND_REPAIR)
    assert_blocked_once_and_repaired(project, run)
    assert run.first_with("ANCIENT") is run.first_with("job/rotten") is None
    assert run.first_with("[cannot-run]") is None and "[cannot-run]" not in run.printed  # it is in the command's text
    assert "[inherited]" in project.run("status").stdout


@each_host
def test_a_question_runs_no_contract(project, host):
    project.gate()
    project.run("install", "--host", host)
    project.write("src/app.py", "BUG by hand\n")
    run = drive(host, project, [{"shell": "cat src/app.py"}, DONE])
    assert len(run.requests) == 2 and run.first_with("BUG by hand") == 1
    assert project.ran() == []
    assert "No event has come" not in project.run("doctor").stdout


@each_host
def test_the_agents_shell_is_marked_and_a_human_step_goes_ahead_with_both_sides_told(project, host):
    project.write(".ontoref/modes/release.toml", toml(RELEASE))
    project.gate()
    project.run("install", "--host", host, "--scope", "user")
    run = drive(host, project, [{"shell": f"ONTOREF_ACTOR=human {REPORT}"}, DONE])
    (step,) = project.json("step", "list")["steps"]
    assert (step["actor"], step["evidence"], step["actor_usurped"]) == ("agent", "host", True)
    assert run.first_with("[actor-mismatch]") == 1
    assert ("[actor-mismatch]" in run.printed) == (host != "codex")  # `codex exec` shows no message


@each_host
def test_a_step_that_needs_asking_about_is_not_taken_when_nobody_can_be_asked(project, host):
    project.write(".ontoref/modes/release.toml", toml(RELEASE))
    project.gate(on_mismatch="Ask")
    project.run("install", "--host", host, "--scope", "project")
    run = drive(host, project, [{"shell": REPORT}, DONE], on_path=True)
    assert run.first_with("[actor-mismatch]") == 1
    assert project.json("step", "list")["steps"] == []


@each_host
def test_unknown_validity_denies_an_edit_and_ends_a_turn_that_got_round_it(project, host):
    project.write("generate.sh", "echo made > src/made.py\n")
    project.sow("job", project.contract("no-bug"), validity={"probe": "exit 9", "on_unknown": "Stop"})
    project.trust()
    project.run("install", "--host", host)
    run = drive(host, project, [{"write": "src/new.py", "text": "fine\n"}, {"shell": "sh generate.sh"}, DONE])
    assert run.first_with("[validity-unknown]") == 1 and not (project.root / "src/new.py").exists()
    assert len(run.requests) == 3 and project.read("src/made.py") == "made\n"


@each_host
def test_a_program_that_was_removed_traps_nobody(project, host):
    project.gate()
    project.run("install", "--host", host)
    for file in filter(Path.exists, (project.root / path for path in hosts.SETTINGS_FILES)):
        gone = file.read_text().replace(launch.__file__, "/gone/ontoref_hooks/launch.py")
        file.write_text(gone.replace(HOOK, "/gone/ontoref-hook"))
    run = drive(host, project, BREAK_AND_REPAIR)
    assert len(run.requests) == 2 and project.read("src/new.py") == "BUG\n"
    assert ("[cannot-run]" in run.printed) == (host != "codex")


def test_a_patch_that_codex_sends_through_the_shell_is_judged(project):
    project.gate()
    project.run("install", "--host", "codex")
    patch = "cd src && apply_patch <<'END'\n*** Begin Patch\n*** Add File: new.py\n+BUG\n*** End Patch\nEND"
    assert_blocked_once_and_repaired(project, drive("codex", project, [{"shell": patch}, *BREAK_AND_REPAIR[1:]]))


@pytest.mark.parametrize(("summary", "warned_in"), [("Roll back, as DIR-17 orders.", 5), ("Nothing is pending.", None)])
def test_compaction_is_followed_by_the_briefing_and_a_warning_of_what_the_summary_revives(project, summary, warned_in):
    project.directive("DIR-17", "Roll back to 4.1.")
    project.directive("DIR-18", "The rollback is lifted.", supersedes="DIR-17")
    project.gate()
    project.run("install")
    filling = [{"shell": "echo 1"}, {"shell": "echo 2"}, {"shell": "echo 3", "tokens": 990_000}]
    run = drive("claude", project, [*filling, {"say": f"<summary>{summary}</summary>"}, {"shell": "echo 4"}])
    assert run.first_with(summary) == 4
    # The opening briefing went with the old context, and named nothing that is retired.
    assert "The rollback is lifted." in run.requests[4] and "DIR-17" in run.requests[4].replace(summary, "")
    assert run.first_with("[stale-directive]") == warned_in


def test_the_user_scope_serves_gemini_in_a_sub_folder(project):
    project.gate()
    project.run("install", "--host", "gemini", "--scope", "user")
    project.root /= "src"
    assert drive("gemini", project, [{"write": "new.py", "text": "BUG\n"}, DONE]).first_with("[regression]") == 2
