"""The plugin, as the real Claude Code loads it."""

import json
import shutil

import pytest
from clients import BREAK_AND_REPAIR, DONE, assert_blocked_once_and_repaired, drive
from harness import HOOK, SOURCE


@pytest.fixture
def plugin(project):
    """A copy, since the client would copy all that lies in a checkout, its build folder too."""
    for folder in (".claude-plugin", "hooks", "skills"):
        shutil.copytree(SOURCE / folder, project.scratch / "the plugin" / folder)
    return project.scratch / "the plugin"


@pytest.mark.parametrize("target", [SOURCE, SOURCE / ".claude-plugin/plugin.json"], ids=["marketplace", "plugin"])
def test_it_passes_strict_validation(project, target):
    assert (
        "Validation passed" in drive("claude", project, [], "plugin", "validate", "--strict", target, bare=True).printed
    )


def test_from_its_marketplace_it_offers_its_skills_and_gates_a_turn_with_a_program_that_is_not_on_path(project, plugin):
    project.gate()
    project.sh(f"mkdir -p ~/.local/bin && ln -s '{HOOK}' ~/.local/bin/")
    drive("claude", project, [], "plugin", "marketplace", "add", plugin, bare=True)
    drive("claude", project, [], "plugin", "install", "ontoref-hooks@ontoref-hooks", bare=True)
    run = drive("claude", project, BREAK_AND_REPAIR)
    assert_blocked_once_and_repaired(project, run)
    assert run.first_with("ontoref-hooks:sow") == run.first_with("ontoref-hooks:check") == 0
    assert "the plugin answered an event" in project.run("doctor").stdout


# Away from the root, where it is the client that decides which settings count.
@pytest.mark.parametrize(("scope", "started_in"), [("local", "src"), ("local", "../linked"), ("project", "src")])
def test_beside_an_installation_each_event_is_handled_once(project, plugin, scope, started_in):
    project.directive("DIR-1", "Keep it short.")
    project.gate()
    project.sh("git worktree add -q ../linked")
    project.run("install", "--scope", scope)
    project.root /= started_in
    run = drive("claude", project, [DONE], "--plugin-dir", plugin, "--include-hook-events", on_path=True)
    # The briefing is the one reply that the hook gives as often as it is asked.
    replies = [json.loads(line) for line in run.printed.splitlines() if '"hook_response"' in line]
    assert sum("Keep it short." in reply["stdout"] for reply in replies) == 1


def test_without_the_program_it_says_so_once_and_lets_the_turn_end(project, plugin):
    project.gate()
    run = drive("claude", project, BREAK_AND_REPAIR, "--plugin-dir", plugin, "--include-hook-events")
    replies = [json.loads(line) for line in run.printed.splitlines() if '"hook_response"' in line]
    assert {reply["outcome"] for reply in replies} == {"success"}
    assert [reply["hook_event"] for reply in replies if "[cannot-run]" in reply["stdout"]] == ["SessionStart"]
    assert len(run.requests) == 2
