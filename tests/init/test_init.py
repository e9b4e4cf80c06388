"""`init`, from an untouched repository to a gated turn. Small scripts stand in for the tools."""

import json
import os
import signal
import subprocess
import tomllib

import pytest
from adopting import SETTINGS, SOW, answering, contracts, init, marks, moments, node, python, tool
from harness import HOOK, NO_BUG, eventually, is_running


@pytest.mark.parametrize("settings", [None, {"budget": "40s"}])
def test_the_environment_that_poetry_keeps_elsewhere_is_found(project, agent, settings):
    project.write("pyproject.toml", "[tool.poetry]\n")
    project.write(".flake8", "[flake8]\n")
    tool(project, "../the env/bin/flake8")
    tool(project, "../bin/poetry", f'echo "${{VIRTUAL_ENV:-{project.scratch}/the env}}"')
    if settings:
        project.settings(**settings)
    init(project, env={"PATH": f"{project.scratch}/bin:{project.env['PATH']}", "VIRTUAL_ENV": "/usr"})
    assert "checks/flake8" in agent.turn("src/app.py", "BUG\n").reason


def test_the_next_turn_is_gated_with_a_tool_that_is_not_on_path(project, agent):
    python(project)
    init(project)
    project.run("doctor")
    assert marks(project) == []
    agent.command = ["/bin/sh", "-c", json.loads(project.read(SETTINGS))["hooks"]["Stop"][0]["hooks"][0]["command"]]
    assert not agent.turn("src/app.py", "better\n").blocked
    assert "checks/flake8" in agent.turn("src/app.py", "BUG\n").reason


def test_its_own_runs_are_on_record_for_the_first_turn(project, agent):
    python(project)
    project.write("src/lib.py", "uncommitted\n")
    init(project, cwd=project.root / "src")
    project.ran()
    agent.edit("src/app.py", "BUG\n")
    assert project.ran() == []
    assert agent.stop().blocked


def test_settings_that_exist_are_kept_and_the_tool_is_found_all_the_same(project, agent):
    project.settings(budget="1m")
    python(project)
    init(project)
    assert project.read(".ontoref/hooks.toml") == 'budget = "1m"\nsummary = true\n'
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_a_linter_that_is_set_to_fix_only_checks(project, agent):
    project.write("pyproject.toml", "[tool.ruff]\nfix = true\n")
    project.write("src/app.py", "import os\n")
    project.commit()
    init(project)
    assert agent.turn("src/lib.py", "import sys\n").blocked
    assert (project.read("src/app.py"), project.read("src/lib.py")) == ("import os\n", "import sys\n")


def test_scripts_that_fix_or_watch_run_in_their_checking_form_or_not_at_all(project):
    node(
        project,
        {"lint": "eslint --fix src", "test": "jest --watchAll", "check": "nodemon check.js"},
        eslint='case "$*" in *--fix*) echo fixed > src/app.js; esac',
        jest='case "$*" in *--watch*) exit 1; esac',
        nodemon="",
    )
    said = init(project)
    assert set(project.ran()) == set(contracts(project)) - {"jest-all"} == {"eslint", "jest"}
    assert "nodemon" in said and "fails already" not in said and marks(project) == []


def test_a_check_that_outlasts_the_budget_is_cut_off_and_left_to_the_commit(project):
    project.settings(budget="1s")
    python(project, f"touch half.tmp; sleep 600 & echo $! > {project.scratch}/pid; wait")
    said = init(project)
    assert "install --host git" in said and not (project.root / ".git/hooks/pre-commit").exists()
    assert moments(project) == {"flake8": "Turn", "flake8-all": "Commit"}
    assert contracts(project)["flake8"]["run"].endswith("{files}")
    assert ".gitignore" not in said and marks(project) == []
    assert not is_running((project.scratch / "pid").read_text())


@pytest.mark.parametrize(("cold", "warm", "moment"), [(4.5, 0, "Turn"), (0.6, 600, "Commit")])
def test_a_check_is_placed_by_its_warm_run(project, cold, warm, moment):
    project.settings(budget="4s")
    cached = f"if [ -e node_modules/.cache ]; then sleep {warm}; else sleep {cold}; touch node_modules/.cache; fi"
    node(project, {"typecheck": "tsc"}, tsc=cached)
    init(project)
    assert moments(project) == {"tsc": moment}


def test_a_failing_check_is_kept_and_explained_and_only_new_findings_block(project, agent):
    project.write("src/lib.py", "BUG of old\n")
    python(project)
    said = init(project)
    assert "fails already" in said and "beyond the 1" in said and "BUG of old" in said
    assert not agent.turn("src/app.py", "better\n").blocked
    assert agent.turn("src/app.py", "BUG\n").blocked


def test_a_tool_that_cannot_start_is_skipped_with_the_reason(project):
    python(project, "exec no-such-interpreter")
    said = init(project)
    assert "not installed" in said and "no-such-interpreter" in said and contracts(project) == {}


def test_with_nothing_found_it_writes_an_example_which_a_later_init_replaces(project):
    project.write(".flake8", "[flake8]\n")
    said = init(project, env={"PATH": os.path.dirname(project.sh("command -v git").stdout.strip())})
    assert "example" in said and project.states() == {"checks": "in-force"} and contracts(project) == {}
    python(project)
    init(project)
    assert project.due("src/app.py") == ["checks/flake8"]


def test_each_package_of_a_monorepo_is_due_for_its_own_files_and_for_the_lock_file(project):
    for name in ("api", "web"):
        project.write(f"packages/{name}/package.json", json.dumps({"scripts": {"lint": "eslint --fix ."}}))
        project.write(f"packages/{name}/index.js", "fine\n")
    project.write("package-lock.json", "{}")
    node(project, {}, eslint="test -e index.js")
    assert "fails already" not in init(project)
    assert project.due("packages/web/index.js") == ["checks/web-eslint"]
    assert project.due("package-lock.json") == ["checks/api-eslint", "checks/web-eslint"]


@pytest.mark.parametrize(
    ("script", "config", "advice"),
    [
        ("biome check --write .", "{}", f'Add "!{SETTINGS}" to `files.includes` in biome.json.'),
        ("biome check .", '{"files": {"ignore": []}}', f'Add "{SETTINGS}" to `files.ignore` in biome.json.'),
        ("prettier --check .", "", f"{SETTINGS} to .prettierignore."),
    ],
)
def test_it_says_what_to_add_when_its_own_files_make_a_check_fail(project, script, config, advice):
    linter = script.split()[0]
    if config:
        project.write("biome.json", config)
    node(project, {"lint": script}, **{linter: f"test ! -e {SETTINGS}"})
    said = init(project)
    assert f"{linter} fails now that" in said and advice in said


def test_a_second_run_of_a_check_is_announced(project):
    python(project, "sleep 0.6")
    first, second = init(project).split("A second run, with warm caches")
    assert "checks/flake8" in first and "checks/flake8" in second


def test_terms_that_exist_are_neither_changed_nor_run_nor_trusted(project):
    python(project)
    before = project.sow("checks", project.contract("theirs")).read_bytes()
    assert "ontoref-hook trust" in init(project)
    assert (project.root / SOW).read_bytes() == before and project.ran() == []
    assert project.json("dry-run", "src/app.py")["due"][0]["action"] == "untrusted"
    assert "Stop" in json.loads(project.read(SETTINGS))["hooks"]


def test_a_settings_file_that_cannot_be_read_is_refused_before_anything_is_done(project):
    python(project)
    project.write(SETTINGS, "{ not json")
    assert SETTINGS in init(project, status=1)
    assert project.ran() == [] and not (project.root / ".ontoref").exists()


@pytest.mark.parametrize(("host", "obstacle"), [("git", ".git/hooks/pre-commit"), ("codex", ".codex")])
def test_one_host_that_fails_is_named_and_the_rest_is_done(project, host, obstacle):
    python(project)
    project.write(obstacle, "somebody's\n")
    said = init(project, "--host", host, "--host", "claude", status=1)
    assert f"`ontoref-hook install --host {host}`" in said and "the rest is done" in said
    assert project.read(obstacle) == "somebody's\n"
    project.run("doctor")


def test_with_no_terminal_it_shows_the_checks_and_asks_for_yes(project):
    python(project)
    done = project.run("init", status=1)
    assert "flake8" in done.stdout and "--yes" in done.stderr
    assert project.ran() == [] and not (project.root / ".ontoref").exists()


@pytest.mark.parametrize(("answer", "status"), [(b"y\n", 0), (b"n\n", 1)])
def test_on_a_terminal_it_asks_first(project, answer, status):
    python(project)
    assert answering(project, answer).returncode == status
    assert bool(project.ran()) == (project.root / SOW).exists() == (project.root / SETTINGS).exists() == (not status)


def test_ctrl_c_ends_the_check_takes_back_its_writes_and_writes_nothing(project):
    pid = project.scratch / "pid"
    python(project, f"echo x > src/app.py; sleep 600 & echo $! > {pid}; wait")
    process = subprocess.Popen([HOOK, "init", "--yes"], cwd=project.root, env=project.env, stdout=subprocess.DEVNULL)
    child = eventually(lambda: pid.exists() and pid.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert not is_running(child) and project.sh("git status --porcelain").stdout == ""


def test_under_yes_an_offer_is_a_comment_that_works_once_it_is_switched_on(project):
    node(project, {"test:live": "jest --live"}, jest="")
    assert "jest --live" in init(project) and project.ran() == [] and contracts(project) == {}
    head, _, offer = project.read(SOW).partition("# [[contracts]]")
    project.write(SOW, head + "[[contracts]]" + offer.replace("\n# ", "\n"))
    project.run("pay", "--at", "Commit", "--all")
    assert project.ran() == ["jest"]


def test_a_terminal_is_asked_about_each_offer_and_about_the_git_hook(project):
    node(project, {"test:a": "mocha", "test:b": "ava"}, mocha="", ava="")
    assert answering(project, b"y\n\ny\ny\n").returncode == 0
    assert set(project.ran()) == {"mocha"} and moments(project) == {"mocha": "Turn", "mocha-all": "Commit"}
    assert (project.root / ".git/hooks/pre-commit").exists()


def test_a_suite_is_selected_from_in_a_turn_and_run_whole_at_commit(project):
    project.write("tests/test_app.py", "def test_it():\n    pass\n")
    project.commit()
    init(project)
    turn, commit = contracts(project).values()
    assert (turn["pay_at"], turn["select"], commit["pay_at"], commit["run"]) == (
        "Turn",
        "pytest",
        "Commit",
        turn["run"],
    )
    settings = tomllib.loads(project.read(".ontoref/hooks.toml"))
    assert "select" not in commit and settings["ahead"] and settings["summary"]


def test_a_summary_that_the_user_has_switched_off_stays_off(project):
    project.settings(summary=False)
    python(project)
    init(project)
    init(project, "--update")
    assert tomllib.loads(project.read(".ontoref/hooks.toml")) == {"summary": False, "ahead": True}


@pytest.mark.parametrize(
    ("path", "text", "is_gated"),
    [
        ("tests/conftest.py", "import no_such_module\n", False),
        ("tests/test_app.py", "import no_such_module\n", False),
        ("tests/test_app.py", "def test_it():\n    assert False\n", True),
    ],
)
def test_a_suite_that_cannot_start_is_not_presented_as_protection(project, path, text, is_gated):
    project.write("tests/test_app.py", "def test_it():\n    pass\n")
    project.write(path, text)
    project.commit()
    said = init(project)
    assert bool(contracts(project)) == ("A turn is blocked" in said) == is_gated
    assert ("failed before it ran any test" in said) != is_gated


def test_linters_run_side_by_side_and_suites_one_at_a_time(project):
    def meets(mine, theirs):
        return f"touch ../{mine}; until [ -e ../{theirs} ]; do sleep 0.05; done"

    alone = "mkdir ../port || exit 1; sleep 0.2; rmdir ../port"
    scripts = {"lint": "eslint . && tsc", "test": "uvu", "check": "suite"}
    node(project, scripts, eslint=meets("a", "b"), tsc=meets("b", "a"), uvu=alone, suite=alone)
    said = init(project)
    assert len(contracts(project)) == 4 and "fails already" not in said and "timeout" not in said


def test_what_there_is_no_time_for_is_written_untimed(project):
    node(project, {"test": "uvu", "check": "suite"}, uvu="sleep 600", suite=NO_BUG)
    hasty = "from ontoref_hooks.init import timing as t; t.TOTAL_SECONDS = 1; from ontoref_hooks.commands.main import *"
    project.sh(f"python -c '{hasty}; main()' init --yes")
    assert moments(project) == {"uvu": "Turn", "check": "Turn"} and project.read(SOW).count("not timed yet") == 2
