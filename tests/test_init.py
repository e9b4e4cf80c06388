"""`init`, from an untouched repository to a gated turn. Small scripts stand in for the tools."""

import json
import os
import pty
import signal
import subprocess
import tomllib

import pytest
from harness import HOOK, NO_BUG, eventually, is_running

SOW = ".ontoref/sows/checks.toml"
SETTINGS = ".claude/settings.local.json"


def tool(project, path, body=NO_BUG):
    """A program whose runs `project.ran` tells of."""
    project.write(path, f"#!/bin/sh\necho {os.path.basename(path)} >> {project.tally}\n{body}\n").chmod(0o755)


def python(project, body=NO_BUG):
    """A project whose one check is flake8, which only its virtual environment has."""
    project.write(".gitignore", ".venv\n")
    project.write(".flake8", "[flake8]\n")
    tool(project, ".venv/bin/flake8", body)
    project.commit()


def node(project, scripts, **tools):
    project.write(".gitignore", "node_modules\n")
    project.write("src/app.js", "fine\n")
    project.write("package.json", json.dumps({"scripts": scripts}))
    for name, body in tools.items():
        tool(project, f"node_modules/.bin/{name}", body)
    project.commit()


def init(project, *arguments, **options):
    return project.run("init", "--yes", *arguments, **options).text


def contracts(project):
    return {contract["id"]: contract for contract in tomllib.loads(project.read(SOW)).get("contracts", [])}


def marks(project):
    """What git sees, beside the terms and the hosts' settings."""
    lines = project.sh("git status --porcelain -uall").stdout.splitlines()
    return [line for line in lines if not line[3:].startswith((".ontoref/", ".claude/"))]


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
    assert agent.turn("src/app.py", "better\n").silent
    assert "checks/flake8" in agent.turn("src/app.py", "BUG\n").reason


def test_its_own_runs_are_the_first_turns_baselines(project, agent):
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
    assert project.read(".ontoref/hooks.toml") == 'budget = "1m"\n'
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
    assert set(project.ran()) == set(contracts(project)) == {"eslint", "jest"}
    assert "keeps running" in said and "red already" not in said and marks(project) == []


def test_what_a_check_writes_all_the_same_is_taken_back_and_the_check_is_skipped(project):
    tool(project, "bin/run")
    (project.root / "src/link.py").symlink_to("app.py")
    python(project, "for f in src/*.py; do echo x > new; mv new $f; done; rm -r bin")
    project.write("src/lib.py", "uncommitted\n")
    project.write("src/draft.py", "untracked\n")
    said = init(project)
    assert "Skipped flake8" in said and contracts(project) == {}
    assert marks(project) == [" M src/lib.py", "?? src/draft.py"]
    assert (project.read("src/lib.py"), project.read("src/draft.py")) == ("uncommitted\n", "untracked\n")
    (aside,) = (project.root / ".git/ontoref-hooks/set-aside").iterdir()
    assert str(aside) in said and (aside / "src/lib.py").read_text() == "x\n"


def test_a_rewrite_is_taken_back_before_the_first_commit_too(project):
    python(project, "echo x > src/app.py")
    project.sh("rm -rf .git && git init -q")
    assert "Skipped flake8" in init(project)
    assert project.read("src/app.py") == "fine\n"


def test_a_rewrite_in_a_submodule_is_taken_back(project):
    project.sh("git clone -q . ../other && git -c protocol.file.allow=always submodule add -q ../other part")
    python(project, "echo x > part/src/app.py")
    init(project)
    assert marks(project) == [] and project.read("part/src/app.py") == "fine\n"


def test_a_report_that_git_does_not_ignore_is_moved_away_and_the_check_is_kept(project):
    python(project, "mkdir -p out/html; echo x > out/html/index.html")
    assert ".gitignore" in init(project)
    assert not (project.root / "out").exists() and "flake8" in contracts(project)


def test_a_check_that_outlasts_the_budget_is_cut_off_and_priced_at_commit(project):
    project.settings(budget="1s")
    python(project, f"sleep 600 & echo $! > {project.scratch}/pid; wait")
    assert "install --host git" in init(project)
    assert contracts(project)["flake8"]["pay_at"] == "Commit"
    assert not is_running((project.scratch / "pid").read_text())


@pytest.mark.parametrize(("cold", "warm", "moment"), [(1.1, 0, "Turn"), (600, 0, "Turn"), (1.1, 600, "Commit")])
def test_the_price_is_that_of_the_warm_run(project, cold, warm, moment):
    project.settings(budget="4s")
    python(project, f"if mkdir .venv/cache; then sleep {cold}; else sleep {warm}; fi")
    init(project)
    assert contracts(project)["flake8"]["pay_at"] == moment


def test_a_red_is_kept_and_explained_and_only_new_findings_block(project, agent):
    project.write("src/lib.py", "BUG of old\n")
    python(project)
    said = init(project)
    assert "red already" in said and "beyond the 1" in said and "BUG of old" in said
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
    assert "red already" not in init(project)
    assert project.due("packages/web/index.js") == ["checks/web-eslint"]
    assert project.due("package-lock.json") == ["checks/api-eslint", "checks/web-eslint"]


def test_it_says_so_when_its_own_files_turn_a_check_red(project):
    node(project, {"lint": "biome check --write ."}, biome=f"test ! -e {SETTINGS}")
    assert f"biome is red now that {SETTINGS}" in init(project)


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
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    done = subprocess.run([HOOK, "init"], cwd=project.root, env=project.env, stdin=terminal, capture_output=True)
    os.close(keyboard)
    os.close(terminal)
    assert done.returncode == status
    assert bool(project.ran()) == (project.root / SOW).exists() == (project.root / SETTINGS).exists() == (not status)


def test_ctrl_c_ends_the_check_takes_back_its_writes_and_writes_nothing(project):
    pid = project.scratch / "pid"
    python(project, f"echo x > src/app.py; sleep 600 & echo $! > {pid}; wait")
    process = subprocess.Popen([HOOK, "init", "--yes"], cwd=project.root, env=project.env, stdout=subprocess.DEVNULL)
    child = eventually(lambda: pid.exists() and pid.read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert not is_running(child) and project.sh("git status --porcelain").stdout == ""
