"""The real clients, with the hook as `install` writes it. A run takes seconds, so each one shows several things."""

import pytest
from clients import BREAK_AND_REPAIR, DONE, assert_blocked_once_and_repaired, drive
from drive import PROGRAMS
from harness import HOOK, toml

from ontoref_hooks import hosts
from ontoref_hooks.hosts.settings import LAUNCHER

RELEASE = {"id": "release", "steps": [{"id": "approve", "actor": "Human"}]}
SHOW_NO_NOTICE = ("codex", "copilot", "qwen")  # when given one prompt
each_host = pytest.mark.parametrize("host", PROGRAMS)


def report(host):
    """Quiet, so that only the hook warns. Copilot asks about a path outside the project, and Codex resets PATH."""
    return f"{HOOK if host == 'codex' else 'ontoref-hook'} step report release approve --status pass >/dev/null 2>&1"


def write(project, path, text):
    """Some clients take only an absolute path."""
    return {"write": str(project.root / path), "text": text}


def break_and_repair(project):
    return [write(project, "src/new.py", "BUG\n"), *BREAK_AND_REPAIR[1:]]


@each_host
def test_a_session_is_briefed_warned_and_blocked_once_for_its_own_break(project, host):
    project.write(".ontoref/modes/release.toml", toml(RELEASE))
    project.directive("DIR-1", "Keep it short.")
    project.gate(project.contract("no-bug"), project.contract("rotten", "echo ANCIENT; false"))
    project.run("install", "--host", host)
    steps = [*break_and_repair(project)[:-1], {"shell": f"ONTOREF_ACTOR=human {report(host)}"}, DONE]
    run = drive(host, project, steps, on_path=True)

    assert run.first_with("Keep it short.") == 0
    assert run.first_with("[regression]") == 2 and "src/new.py:1:BUG" in run.requests[2]
    assert len(run.requests) == 5 and project.read("src/new.py") == "fixed\n"
    assert run.first_with("ANCIENT") is run.first_with("job/rotten") is None
    assert "[inherited]" in project.run("status").stdout
    assert run.first_with("[cannot-run]") is None and "[cannot-run]" not in run.printed  # it is in the command's text

    (step,) = project.json("step", "list")["steps"]
    assert (step["actor"], step["evidence"], step["actor_usurped"]) == ("agent", "host", True)
    assert run.first_with("[actor-mismatch]") == 4
    assert ("[actor-mismatch]" in run.printed) == (host not in SHOW_NO_NOTICE)
    assert "No event has come" not in project.run("doctor").stdout


@each_host
def test_in_the_user_scope_tools_are_denied_and_a_halt_ends_the_turn(project, host):
    project.write(".ontoref/modes/release.toml", toml(RELEASE))
    project.write("generate.sh", "echo made > src/made.py\n")
    project.sow("job", project.contract("no-bug"), validity={"probe": "exit 9", "on_unknown": "Stop"})
    project.settings(on_mismatch="Ask")
    project.trust()
    project.run("install", "--host", host, "--scope", "user")
    steps = [{"shell": report(host)}, write(project, "src/new.py", "fine\n"), {"shell": "sh generate.sh"}, DONE]
    run = drive(host, project, steps, on_path=True)

    assert run.first_with("[actor-mismatch]") == 1 and project.json("step", "list")["steps"] == []  # nobody to ask
    assert run.first_with("[validity-unknown]") == 2 and not (project.root / "src/new.py").exists()
    assert len(run.requests) == 4 and project.read("src/made.py") == "made\n"


@pytest.mark.parametrize("host", ["claude", "gemini", "copilot"])  # which deny or block when a command fails
def test_a_program_that_was_removed_traps_nobody(project, host):
    project.gate()
    project.run("install", "--host", host)
    file = project.root / hosts.named(host).settings_file("local", ".")
    gone = file.read_text().replace(LAUNCHER, "/gone/ontoref_hooks/launch.py")
    file.write_text(gone.replace(HOOK, "/gone/ontoref-hook"))
    run = drive(host, project, break_and_repair(project))
    assert len(run.requests) == 2 and project.read("src/new.py") == "BUG\n"
    assert ("[cannot-run]" in run.printed) == (host not in SHOW_NO_NOTICE)


@pytest.mark.parametrize("installed", ["claude", "claude copilot vscode"])
def test_copilot_is_gated_once_whichever_settings_it_finds(project, installed):
    project.directive("DIR-1", "Keep it short.")
    project.gate()
    project.run("install", "--scope", "project", *(f"--host={name}" for name in installed.split()))
    run = drive("copilot", project, break_and_repair(project), on_path=True)
    assert_blocked_once_and_repaired(project, run)
    assert run.requests[0].count("Keep it short.") == 1


def test_codex_is_gated_in_a_linked_worktree_for_a_patch_that_it_sends_through_the_shell(project):
    project.gate()
    project.sh("git worktree add -q ../linked")
    project.root = project.scratch / "linked"
    project.run("install", "--host", "codex")
    patch = "cd src && apply_patch <<'END'\n*** Begin Patch\n *** Add File: new.py\n+BUG\n*** End Patch\nEND"
    assert_blocked_once_and_repaired(project, drive("codex", project, [{"shell": patch}, *BREAK_AND_REPAIR[1:]]))


def test_gemini_is_gated_by_settings_with_comments_for_a_path_that_it_corrects(project):
    project.write(".gemini/settings.json", '{\n  "ui": {} // mine\n}\n')
    project.gate()
    project.run("install", "--host", "gemini")
    edit = {"file_path": "@app.py", "instruction": "Break it.", "old_string": "fine", "new_string": "BUG"}
    run = drive("gemini", project, [{"tool": "replace", "input": edit}, DONE], on_path=True)
    assert run.first_with("src/app.py:1:BUG") == 2


def test_the_work_of_opencodes_subagent_is_its_parents(project):
    project.gate()
    project.run("install", "--host", "opencode")
    task = {"tool": "task", "input": {"description": "sub", "prompt": "Write.", "subagent_type": "general"}}
    run = drive("opencode", project, [task, write(project, "src/new.py", "BUG\n"), {"say": "Written."}, DONE])
    assert run.first_with("[regression]") == 4


def test_compaction_is_followed_by_the_briefing_and_a_warning_of_what_the_summary_revives(project):
    summary = "Roll back, as DIR-17 orders."
    project.directive("DIR-17", "Roll back to 4.1.")
    project.directive("DIR-18", "The rollback is lifted.", supersedes="DIR-17")
    project.gate()
    project.run("install")
    filling = [{"shell": "echo 1"}, {"shell": "echo 2"}, {"shell": "echo 3", "tokens": 990_000}]
    run = drive("claude", project, [*filling, {"say": f"<summary>{summary}</summary>"}, {"shell": "echo 4"}])
    assert run.first_with(summary) == 4
    # The opening briefing went with the old context, and named nothing that is retired.
    assert "The rollback is lifted." in run.requests[4] and "DIR-17" in run.requests[4].replace(summary, "")
    assert run.first_with("[stale-directive]") == 5
