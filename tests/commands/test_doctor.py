"""Each thing that `doctor` can find, and the command that it gives to fix it."""

import json
import re
import shlex
import shutil

import pytest
from harness import SOURCE

LOCAL = ".claude/settings.local.json"
PLUGIN = "ontoref-hooks@here"


@pytest.fixture
def project(project):
    project.gate(project.contract("no-bug", cost="1s"))
    return project


@pytest.fixture
def installed(project):
    project.run("install")
    return project


def finding(project, level, words, *, status=None, **options):
    """The remedy for the one finding with these words. Only an error may set the exit status."""
    said = project.run("doctor", status=int(level == "error") if status is None else status, **options).stdout
    found = re.findall(rf"^{level} +.*{re.escape(words)}.*\n +-> (.*)", said, re.MULTILINE)
    assert len(found) == 1, said
    return found[0]


def mends(project, level, words, **options):
    """Whether the remedy, run as it is given, ends the finding."""
    project.sh(finding(project, level, words, **options).replace(" trust", " trust --yes"), **options)
    return words not in project.run("doctor", **options).stdout


def alter(project, change, path=LOCAL):
    settings = json.loads(project.read(path))
    change(settings["hooks"])
    project.write(path, json.dumps(settings))


def test_all_is_well_once_an_event_has_come(installed, agent):
    assert "trust the folder" in finding(installed, "warning", "No event has come from Claude Code")
    agent.prompt()
    assert set(re.findall(r"^\w+", installed.run("doctor").stdout, re.MULTILINE)) - {"hint"} == {"ok"}


def test_events_from_before_the_last_install_do_not_count(project, agent):
    agent.prompt()
    project.run("install", "--scope", "user")
    assert finding(project, "warning", "No event has come")


def test_its_event_changes_no_turn(installed, agent):
    agent.edit("src/app.py", "BUG\n")
    installed.ran()
    before = installed.json("status")
    installed.run("doctor")
    assert (installed.ran(), installed.json("status")) == ([], before)
    assert agent.stop().blocked


def test_a_git_that_is_too_old(installed):
    real = shlex.quote(shutil.which("git"))
    old = f'#!/bin/sh\ncase "$*" in *version) echo git version 2.9.5 ;; *) exec {real} "$@" ;; esac\n'
    installed.write("../old/git", old).chmod(0o755)
    assert finding(installed, "error", "too old", env={"PATH": f"{installed.scratch}/old:/usr/bin:/bin"})


def test_terms_that_an_update_would_improve(installed):
    installed.sow("checks", {"id": "tests", "run": "pytest -q", "pay_at": "Commit"})
    installed.trust()
    assert finding(installed, "hint", "An update of the terms") == "ontoref-hook init --update"


def test_selected_tests_fit_the_budget_however_long_the_whole_suite_takes(installed):
    installed.gate({"id": "tests", "run": "pytest -q", "pay_at": "Turn", "cost": "5m", "select": "pytest"})
    assert "budget" not in installed.run("doctor").stdout


def test_no_terms(project):
    shutil.rmtree(project.root / ".ontoref")
    assert finding(project, "error", "no terms") == "ontoref-hook init"


def test_not_installed(project):
    assert mends(project, "error", "not installed")


def test_unreadable_settings(project):
    project.write(LOCAL, "{")
    assert finding(project, "warning", f"{LOCAL} is not valid JSON", status=1)


@pytest.mark.parametrize(
    ("change", "level", "words"),
    [
        (lambda hooks: hooks.pop("Stop"), "error", "lacks the hook for Stop"),
        (lambda hooks: hooks.pop("PostCompact"), "warning", "lacks the hook for PostCompact"),
        (
            lambda hooks: hooks["PreToolUse"][0]["hooks"][0].update(command="/gone/ontoref-hook handle"),
            "error",
            "did not reach",
        ),
        (lambda hooks: hooks["PreToolUse"][0].update(matcher="Edit|Write"), "warning", "not run the hook for Bash"),
        (lambda hooks: hooks["Stop"][0]["hooks"][0].update(timeout=10), "warning", "cuts Stop off after 10"),
        (lambda hooks: hooks["Stop"][0]["hooks"][0].update({"async": True}), "warning", "does not wait"),
    ],
)
def test_settings_that_were_changed_by_hand(installed, change, level, words):
    alter(installed, change)
    assert mends(installed, level, words)


def test_a_timeout_in_the_wrong_unit_is_fixed_in_the_scope_that_was_asked_for(project):
    project.run("install", "--host", "gemini", "--scope", "project")
    alter(project, lambda hooks: hooks["AfterAgent"][0]["hooks"][0].update(timeout=600), ".gemini/settings.json")
    assert finding(project, "warning", "cuts AfterAgent off").endswith("--host gemini --scope project")


def test_a_shared_command_that_is_not_on_path(project):
    project.run("install", "--scope", "project")
    assert "PATH" in finding(project, "error", "did not reach", env={"PATH": "/usr/bin:/bin"})


def test_hooks_that_are_off_unless_a_nearer_file_turns_them_on(installed):
    installed.write(installed.home / ".claude/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in finding(installed, "error", "turns the hook off")
    installed.write(".claude/settings.json", '{"disableAllHooks": false}')
    installed.run("doctor")


def test_a_key_that_voids_codexs_file(project):
    project.write(".codex/hooks.json", '{"description": "ours", "version": 1}')
    project.run("install", "--host", "codex")
    assert finding(project, "error", "Codex ignores all of") == "Remove its key version."


def test_two_scopes_that_both_run(installed):
    installed.run("install", "--scope", "project")
    assert "uninstall --host claude --scope local" in finding(installed, "warning", "runs the hook twice")


def test_a_worktree_that_lacks_the_settings(installed):
    installed.sh("git worktree add -q '../an other' -b other")
    assert finding(installed, "warning", "an other lacks the settings", cwd=installed.scratch / "an other")
    assert mends(installed, "warning", "an other lacks the settings")


def test_a_worktree_in_which_the_host_finds_no_settings_at_all(project):
    project.run("install", "--host", "gemini")
    project.sh("git worktree add -q ../linked")
    assert mends(project, "error", "this worktree lacks the settings", cwd=project.scratch / "linked")


def test_the_plugin_is_tried_as_the_host_keeps_it(project):
    project.write(project.home / ".claude/settings.json", json.dumps({"enabledPlugins": {PLUGIN: True}}))
    assert finding(project, "warning", "files were not found") == f"claude plugin install {PLUGIN}"
    copies = {"plugins": {PLUGIN: [{"installPath": str(SOURCE)}]}}
    project.write(project.home / ".claude/plugins/installed_plugins.json", json.dumps(copies))
    assert "the plugin answered" in project.run("doctor").stdout
    assert finding(project, "error", "plugin did not reach", env={"PATH": "/usr/bin:/bin"}) == "ontoref-hook install"


def test_a_plugin_that_is_disabled_here_is_not_an_installation(project):
    project.write(project.home / ".claude/settings.json", json.dumps({"enabledPlugins": {PLUGIN: True}}))
    project.write(LOCAL, json.dumps({"enabledPlugins": {PLUGIN: False}}))
    assert finding(project, "error", "not installed")


@pytest.mark.parametrize("scope", ["local", "user"])
def test_a_limit_on_spend_that_was_set_after_install(project, scope):
    project.run("install", "--host", "gemini", "--scope", scope)
    assert "every tool" not in project.run("doctor").stdout
    project.gate(spend={"calls": 100})
    project.sh(finding(project, "warning", "not send every tool call").split("`")[1])
    assert "every tool" not in project.run("doctor").stdout


def test_a_limit_on_spend_with_the_plugin_alone(project):
    project.gate(spend={"calls": 100})
    project.write(project.home / ".claude/settings.json", json.dumps({"enabledPlugins": {PLUGIN: True}}))
    assert "beside the plugin" in finding(project, "warning", "not send every tool call")


def test_a_path_of_this_machine_that_could_be_committed(installed):
    installed.write(".git/info/exclude", "")
    assert mends(installed, "warning", "could be committed")


def test_a_repository_that_was_never_trusted(installed):
    shutil.rmtree(installed.root / ".git/ontoref-hooks")
    assert mends(installed, "error", "not trusted")


def test_a_command_that_is_not_trusted_yet(installed):
    installed.sow("new", installed.contract("fresh"))
    assert mends(installed, "error", "Not trusted yet: new/fresh")


def test_invalid_terms(installed):
    installed.write(".ontoref/sows/typo.toml", "scop = 1\n")
    assert "sow check" in finding(installed, "error", "typo.toml")


def test_a_pause(installed):
    installed.run("pause")
    assert mends(installed, "warning", "paused")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"run": "no-such-linter src"}, "needs no-such-linter"),
        ({"run": "./scripts/renamed.sh"}, "needs scripts/renamed.sh"),
        ({"run": ".venv/bin/ruff check"}, "needs .venv/bin/ruff"),
        ({"run": "/gone/bin/ruff check"}, "needs /gone/bin/ruff"),
        ({"scope": "*.rs"}, "scope of job/it matches no file"),
        ({"cost": "2m"}, "job/it does not fit the budget"),
        ({"pay_at": "Receipt"}, "no turn is checked"),
    ],
)
def test_a_contract_that_will_not_do_its_job(installed, keys, words):
    installed.gate({"id": "it", "run": "true", "pay_at": "Turn"} | keys)
    assert finding(installed, "warning", words)


def test_builtins_and_programs_on_the_terms_path_are_not_missing(installed):
    installed.write("tools/lint", "#!/bin/sh\n").chmod(0o755)
    installed.gate(installed.contract("it", "cd src && export A=1 && lint && exit 0"), path="tools")
    assert "needs" not in installed.run("doctor").stdout


def test_contracts_that_fit_alone_and_not_together(installed):
    installed.gate(*(installed.contract(id, cost="20s") for id in "abcd"), jobs=2)
    assert "report" in finding(installed, "warning", "together take about 40")


def test_contracts_that_share_a_lock_are_timed_one_after_another(installed):
    installed.gate(*(installed.contract(id, cost="20s", lock="cargo") for id in "ab"), jobs=2)
    assert finding(installed, "warning", "together take about 40")


def test_a_contract_that_was_never_timed(installed):
    installed.gate(installed.contract("untimed"))
    assert mends(installed, "warning", "Not timed yet: job/untimed")


def test_contracts_at_commit_that_nothing_runs(installed):
    installed.gate(installed.contract("later", pay_at="Commit"))
    assert mends(installed, "warning", "Nothing here runs")


def test_an_outside_planner_that_is_missing(installed):
    installed.gate(planner=["no-such-planner"])
    assert finding(installed, "warning", "no-such-planner")
