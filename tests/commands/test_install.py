"""`install` and `uninstall`, in settings files that belong to the user."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from harness import BIN, SOURCE, Session

from ontoref_hooks import hosts
from ontoref_hooks.base.errors import Problem
from ontoref_hooks.commands.install import host_settings
from ontoref_hooks.hosts import settings

CLAUDE = hosts.named("claude")
LOCAL = ".claude/settings.local.json"
BARE_PATH = "/usr/bin:/bin"
EVERY_HOST = [f"--host={name}" for name in hosts.NAMES]


def command_in(file, event):
    return json.loads(file.read_text())["hooks"][event][-1]["hooks"][0]["command"]


def with_handler(command):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Claude Code's settings in the user scope, which `install` and `uninstall` below act on."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return tmp_path / "settings.json"


def install():
    return host_settings.install(None, CLAUDE, "user").changed


def uninstall():
    return host_settings.uninstall(None, CLAUDE, "user")


def entries(host=CLAUDE):
    return settings.entries(host, by_name=False, every_tool=False)


@pytest.mark.parametrize("scope", settings.SCOPES)
def test_each_host_gets_every_event_and_only_the_shared_scope_lacks_an_absolute_path(project, monkeypatch, scope):
    monkeypatch.setattr(os, "environ", project.env)
    project.gate()
    project.run("install", "--scope", scope, *EVERY_HOST, cwd=project.root / "src")
    files = {host: Path(host.settings_file(scope, str(project.root))) for host in hosts.ALL}
    for host, file in files.items():
        assert [each.event for each in settings.handlers(host, settings.read(host, str(file)))] == list(host.events)
        assert (str(BIN) in file.read_text()) == (scope != "project")
        assert set(re.findall(r'"type": "(\w+)"', file.read_text())) == {"command"}
    assert str(BIN) not in project.sh("git add -A && git diff --cached").stdout
    if scope == "local":
        assert project.run("doctor").stdout.count("answered an event") == len(hosts.ALL)
    project.run("uninstall", "--scope", scope, *EVERY_HOST)
    assert [file for file in files.values() if file.parent.exists()] == []
    assert "ontoref" not in project.read(".git/info/exclude")


def test_the_user_scope_needs_no_repository_and_follows_each_hosts_variable(project):
    moved = {host.home_variable: str(project.scratch / host.home_variable) for host in hosts.ALL if host.home_variable}
    project.run("install", "--scope=user", *EVERY_HOST, cwd=project.home, env=moved)
    assert sorted(str(file.relative_to(project.scratch)) for file in project.scratch.rglob("*.js*")) == [
        "CLAUDE_CONFIG_DIR/settings.json",
        "CODEX_HOME/hooks.json",
        "COPILOT_HOME/hooks/ontoref-hooks.json",
        "GEMINI_CLI_HOME/.gemini/settings.json",
        "QWEN_HOME/settings.json",
        "XDG_CONFIG_HOME/opencode/plugins/ontoref-hooks.js",
        "home/.copilot/hooks/ontoref-hooks-vscode.json",
        "home/.cursor/hooks.json",
    ]


def test_the_example_is_what_the_project_scope_writes(project):
    project.run("install", "--scope", "project")
    assert project.read(".claude/settings.json") == (SOURCE / "settings.example.json").read_text()


@pytest.mark.parametrize(("name", "timeout"), [("claude", 600), ("codex", 600), ("gemini", 600_000)])
def test_the_timeout_is_ten_minutes_in_the_hosts_unit(name, timeout):
    groups = entries(hosts.named(name)).values()
    assert {group["hooks"][0]["timeout"] for group in groups} == {timeout}


@pytest.mark.parametrize(
    "text",
    [
        '{"hooks": {}}',
        '{"hooks": {"SessionStart": [], "Notification": []}}',
        '{"hooks": {"Stop": [{"hooks": []}], "SessionEnd": []}}',
        '{"permissions": {"allow": ["Bash(ontoref-hook handle:*)"]}}',
        '\ufeff{\r\n\t"a": [1, 2],\r\n\t"b": "\\u00e9 é \\/ \\ud800"\r\n}\r\n',
        '{ "big": 1e400 , "exact": 0.10000000000000000001, "z": 1.0 }\n\n',
        '{"hooks": {"Stop": [ {"hooks": [{"type": "command", "command": "say"}]} ], "Other": 3}, "last": null}',
        '{"hooks": {"Stop": [null, {"hooks": 1}, {"hooks": [7, {"command": 1}, {"command": "a", "args": 5}]}]}}',
        with_handler("notify-send done && ontoref-hook handle"),
        with_handler("ontoref-hook handle | tee log"),
        with_handler("ontoref-hook handle\nsay done"),
        with_handler("ontoref-hook handle || say failed"),
        with_handler("echo ontoref-hook handle"),
        with_handler("my-ontoref-hook handle"),
        with_handler("say 'ontoref-hook handle"),
    ],
)
def test_installing_twice_and_uninstalling_gives_back_every_byte(file, text):
    file.write_bytes(text.encode())
    assert install()
    assert len(settings.handlers(CLAUDE, settings.read(CLAUDE, str(file)))) == len(CLAUDE.events)
    assert not install()
    assert uninstall()
    assert file.read_bytes() == text.encode()


def test_what_is_added_takes_the_files_indentation_and_line_ends(file):
    file.write_bytes(b'{\r\n\t"a": 1\r\n}\r\n')
    install()
    tidy = json.dumps(json.loads(file.read_bytes()), indent="\t") + "\n"
    assert file.read_bytes() == tidy.replace("\n", "\r\n").encode()


@pytest.mark.parametrize(
    "handler",
    [
        {"command": "ontoref-hook handle"},
        {"command": "uv run ontoref-hook handle --host claude"},
        {"command": '"$CLAUDE_PROJECT_DIR"/.venv/bin/ontoref-hook handle'},
        {"command": "/an old/ontoref-hook", "args": ["handle"]},
        {"command": settings.command_line(CLAUDE, "SessionStart", by_name=True)},
    ],
)
def test_an_earlier_entry_is_replaced_and_its_neighbour_is_kept(file, handler):
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [handler, {"command": "say"}]}]}}))
    install()
    wanted = entries()["Stop"]
    assert json.loads(file.read_text())["hooks"]["Stop"] == [{"hooks": [{"command": "say"}]}, wanted]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"a": 1,}', "line 1"),
        (b'{\n// mine\n"a": 1}', "line 2"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b"[]", "not a JSON object"),
        (b'{"hooks": []}', "not an object"),
        (b'{"hooks": {"Stop": {}}}', "not a list"),
        (b'{"a": "\xe9"}', "UTF-8"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_left(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(Problem, match=f"settings.json.*{cause}"):
        install()
    assert file.read_bytes() == data and os.listdir(file.parent) == [file.name]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_no_file_is_refused(file, make):
    make(file)
    with pytest.raises(Problem, match="not a regular file"):
        install()


def test_a_file_in_place_of_the_folder_is_refused(project):
    project.write(".codex", "")
    assert "hooks.json cannot be written" in project.run("install", "--host", "codex", status=1).stderr


@pytest.mark.parametrize("content", [None, "", "{}"])
def test_a_symlink_stays_one(file, content):
    target = file.with_name("dotfiles.json")
    if content is not None:
        target.write_text(content)
    file.symlink_to(target.name)
    install()
    assert file.is_symlink() and "Stop" in json.loads(target.read_text())["hooks"]


def test_a_private_file_stays_private(file):
    file.touch(0o600)
    install()
    assert file.stat().st_mode & 0o777 == 0o600


def test_the_command_works_from_a_path_with_spaces_and_quotes(project, file, monkeypatch):
    odd = project.scratch / """it's a "$pot" || & more"""
    odd.mkdir()
    (odd / "ontoref_hooks").symlink_to(SOURCE / "ontoref_hooks")
    monkeypatch.setattr(settings, "LAUNCHER", f"{odd}/ontoref_hooks/launch.py")
    monkeypatch.setattr(settings, "executable", lambda: f"{odd}/gone/ontoref-hook")
    install()
    project.gate()
    agent = Session(project)
    agent.command, agent.env["PATH"] = ["/bin/sh", "-c", command_in(file, "Stop")], BARE_PATH
    agent.shell("echo BUG > src/app.py")
    assert agent.stop().blocked
    assert uninstall()


def test_the_script_serves_once_an_upgrade_has_moved_the_package(project, agent, monkeypatch):
    monkeypatch.setattr(settings, "LAUNCHER", "/gone/ontoref_hooks/launch.py")
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.command = ["/bin/sh", "-c", settings.command_line(CLAUDE, "Stop", by_name=False)]
    assert agent.stop().blocked


@pytest.mark.parametrize(("by_name", "told"), [(False, ["session-start", "stop"]), (True, ["session-start"])])
def test_a_removed_program_allows_and_tells_the_user(project, monkeypatch, by_name, told):
    monkeypatch.setattr(sys, "executable", "/gone/python")
    monkeypatch.setattr(settings, "executable", lambda: "/gone/ontoref-hook")
    for host in hosts.ALL:
        for event, kind in host.events.items():
            done = project.sh(settings.command_line(host, event, by_name=by_name), env={"PATH": "/gone"})
            assert [text[:12] for text in json.loads(done.stdout).values()] == ["[cannot-run]"] * (kind in told)
            assert not done.stderr


def test_the_absolute_path_is_the_link_that_was_called(project):
    link = project.scratch / "ontoref-hook"
    link.symlink_to(shutil.which("ontoref-hook", path=BIN))
    project.sh("../ontoref-hook install")
    assert str(link) in shlex.split(command_in(project.root / LOCAL, "Stop"))


@pytest.mark.parametrize(
    ("path", "content", "arguments", "warning"),
    [
        (".codex/hooks.json", {"$schema": "x"}, "--host codex --scope project", "Remove its key $schema"),
        (".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "--host gemini", "turns the hook off"),
        (".gemini/settings.json", {"hooksConfig": {"disabled": ["ontoref-hooks"]}}, "--host gemini", "the hook off"),
        (".claude/settings.json", {"disableAllHooks": True}, "", "turns the hook off"),
        (".claude/settings.json", json.loads(with_handler("ontoref-hook handle")), "", "runs the hook twice"),
        (".claude/settings.json", {}, "--scope project", "not on PATH"),
    ],
)
def test_install_warns_of_what_would_spoil_it(project, path, content, arguments, warning):
    project.write(path, json.dumps(content))
    assert warning in project.run("install", *arguments.split(), env={"PATH": BARE_PATH}).stderr


def test_invalid_terms_do_not_keep_the_hook_from_being_installed(project):
    project.write(".ontoref/hooks.toml", "[spend\n")
    assert "Installed" in project.run("install").stdout


@pytest.mark.parametrize("name", hosts.NAMES)
def test_uninstall_leaves_the_tree_as_install_found_it(project, name):
    before = sorted(os.listdir(project.root))
    project.run("install", "--host", name)
    project.run("install", "--host", name)
    project.run("uninstall", "--host", name)
    assert sorted(os.listdir(project.root)) == before


def test_uninstall_keeps_an_empty_file_or_folder_that_was_there(project):
    project.write(LOCAL, "{}\n")
    (project.root / ".codex").mkdir()
    project.run("install", "--host=claude", "--host=codex")
    project.run("uninstall", "--host=claude", "--host=codex")
    assert project.read(LOCAL) == "{}\n" and os.listdir(project.root / ".codex") == []


@pytest.mark.parametrize("addition", ['"theme": "dark",', "// mine\n"])
def test_uninstall_keeps_a_file_of_ours_that_the_user_has_added_to(project, addition):
    project.run("install", "--host=gemini")
    project.write(".gemini/settings.json", project.read(".gemini/settings.json").replace("{", "{" + addition, 1))
    project.run("uninstall", "--host=gemini")
    assert addition.strip(",\n") in project.read(".gemini/settings.json")


def test_uninstall_and_doctor_mention_the_git_hook_that_stays(project):
    project.gate()
    project.run("install", "--host=claude", "--host=git")
    assert "uninstall --host git" in project.run("uninstall").stdout
    assert "pre-commit does run checks at each commit" in project.run("doctor", status=1).stdout
    project.run("uninstall", "--host=git")
    assert "commit" not in project.run("uninstall").stdout.replace(str(project.root), "")


@pytest.mark.parametrize(
    ("files", "indent"),
    [
        ({"package.json": '{\n\t"name": "a"\n}', ".editorconfig": "[*]\nindent_size = 4"}, "\t"),
        ({"package.json": '{\n  "name": "a"\n}', "biome.json": '{\n\t"root": true\n}'}, "\t"),
        ({".editorconfig": "[*]\nindent_style = tab\n[*.py]\nindent_style = space"}, "\t"),
        ({".editorconfig": "[*]\nindent_size = 2\n[*.{js,json}]\nindent_size = 4"}, "    "),
        ({"package.json": "{}", ".editorconfig": "[Makefile]\nindent_style = tab"}, "  "),
    ],
)
def test_a_new_file_is_indented_as_the_projects_json_is(project, files, indent):
    for name, text in files.items():
        project.write(name, text)
    project.run("install")
    assert project.read(LOCAL) == json.dumps(json.loads(project.read(LOCAL)), indent=indent) + "\n"


def test_uninstall_says_where_else_the_hook_is(project):
    project.run("install", "--scope", "user")
    project.write(".claude/settings.json", '{"enabledPlugins": {"ontoref-hooks@here": true}}')
    said = project.run("uninstall").stdout
    assert "uninstall --host claude --scope user" in said and "ontoref-hooks@here is still enabled" in said
    assert not (project.root / LOCAL).exists()


@pytest.mark.parametrize("name", ["gemini", "qwen", "cursor"])
def test_comments_are_kept_where_the_host_allows_them(project, name):
    text = '// mine\n{\n  "version": 1, // for now\n  "hooks": { /* none yet */ }\n}\n'
    file = project.write(hosts.named(name).project_file, text)
    project.run("install", "--host", name)
    assert "1, // for now" in file.read_text() and "handle" in file.read_text()
    project.run("uninstall", "--host", name)
    assert file.read_text() == text


@pytest.mark.parametrize(
    "set_up",
    [
        "mkdir .codex && echo '{}' > .codex/hooks.json && git add -A && git commit -qm tracked",
        "mkdir conf && echo '{}' > conf/hooks.json && ln -s conf .codex && git add -A && git commit -qm linked",
        "echo '!hooks.json' > .gitignore",
    ],
)
def test_a_file_that_cannot_be_kept_from_git_calls_the_hook_by_name(project, set_up):
    project.sh(set_up)
    assert "by name" in project.run("install", "--host", "codex").stdout
    assert str(BIN) not in project.read(".codex/hooks.json") and "ontoref" not in project.read(".git/info/exclude")


def test_the_project_scope_takes_its_file_off_the_list_of_excluded_ones(project):
    listed = project.write(".git/info/exclude", "*.log")
    assert "info/exclude" in project.run("install", "--host", "codex").stdout
    assert not project.sh("touch a.log && git status --porcelain").stdout
    project.run("install", "--host", "codex", "--scope", "project")
    assert listed.read_text() == "*.log"


def test_a_file_stays_excluded_while_another_worktree_has_a_path_in_it(project):
    project.sh("git worktree add -q ../linked")
    project.run("install")
    project.run("install", cwd=project.scratch / "linked")
    project.run("uninstall")
    assert not project.sh("git status --porcelain", cwd=project.scratch / "linked").stdout


def test_codex_is_installed_in_the_main_worktree_since_it_reads_no_other(project):
    project.gate()
    linked = project.scratch / "linked"
    project.sh("git worktree add -q ../linked")
    project.run("install", "--host", "codex")
    assert "this worktree lacks" in project.run("doctor", cwd=linked, status=1).stdout
    project.run("install", "--host", "codex", cwd=linked)
    assert "lacks" not in project.run("doctor", cwd=linked).stdout
    (project.root / ".codex/hooks.json").rename(linked / ".codex/hooks.json")
    assert "not installed" in project.run("doctor", cwd=linked, status=1).stdout
