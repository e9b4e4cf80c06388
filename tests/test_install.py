"""`install` and `uninstall`, in settings files that belong to the user."""

import json
import os
import shlex
import shutil
import sys

import pytest
from harness import BIN, SOURCE, Session
from hypothesis import given, settings
from hypothesis import strategies as st

from ontoref_hooks import hosts, launch
from ontoref_hooks.base.errors import Problem
from ontoref_hooks.commands.install import installation, json_edit

CLAUDE = hosts.named("claude")
LOCAL = ".claude/settings.local.json"
BARE_PATH = "/usr/bin:/bin"


def command_in(file, event):
    return json.loads(file.read_text())["hooks"][event][-1]["hooks"][0]["command"]


def with_handler(command):
    return json.dumps({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}})


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.json"


@pytest.mark.parametrize(
    ("scope", "files"),
    [
        ("local", [LOCAL, ".codex/hooks.json", ".gemini/settings.json"]),
        ("project", [".claude/settings.json", ".codex/hooks.json", ".gemini/settings.json"]),
        ("user", ["../home/.claude/settings.json", "../home/.codex/hooks.json", "../home/.gemini/settings.json"]),
    ],
)
def test_each_scope_has_its_file_and_only_the_shared_one_lacks_an_absolute_path(project, scope, files):
    arguments = ["--scope", scope, *(f"--host={name}" for name in hosts.NAMES)]
    project.run("install", *arguments, cwd=project.root / "src")
    for name, path in zip(hosts.NAMES, files, strict=True):
        assert list(json.loads(project.read(path))["hooks"]) == list(hosts.named(name).events)
        assert (str(BIN) in project.read(path)) == (scope != "project")
    project.run("uninstall", *arguments)
    assert [project.read(path) for path in files] == ["{}\n"] * 3


def test_the_user_scope_needs_no_repository_and_follows_each_hosts_variable(project):
    moved = {name: str(project.scratch / name) for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME")}
    project.run("install", "--scope=user", *(f"--host={name}" for name in hosts.NAMES), cwd=project.home, env=moved)
    assert sorted(str(file.relative_to(project.scratch)) for file in project.scratch.rglob("*.json")) == [
        "CLAUDE_CONFIG_DIR/settings.json",
        "CODEX_HOME/hooks.json",
        "GEMINI_CLI_HOME/.gemini/settings.json",
    ]


def test_the_example_is_what_the_project_scope_writes(project):
    project.run("install", "--scope", "project")
    assert project.read(".claude/settings.json") == (SOURCE / "settings.example.json").read_text()


@pytest.mark.parametrize(("name", "timeout"), [("claude", 600), ("codex", 600), ("gemini", 600_000)])
def test_the_timeout_is_ten_minutes_in_the_hosts_unit(name, timeout):
    groups = installation.groups(hosts.named(name), "local").values()
    assert {group["hooks"][0]["timeout"] for group in groups} == {timeout}


@pytest.mark.parametrize(
    "text",
    [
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
    assert installation.install(CLAUDE, "local", str(file))
    assert len(installation.installed(installation.read(str(file)))) == len(CLAUDE.events)
    assert not installation.install(CLAUDE, "local", str(file))
    assert installation.uninstall(str(file))
    assert file.read_bytes() == text.encode()


def test_what_is_added_takes_the_files_indentation_and_line_ends(file):
    file.write_bytes(b'{\r\n\t"a": 1\r\n}\r\n')
    installation.install(CLAUDE, "project", str(file))
    tidy = json.dumps(json.loads(file.read_bytes()), indent="\t") + "\n"
    assert file.read_bytes() == tidy.replace("\n", "\r\n").encode()


words = st.text('a":, é', max_size=2)
values = st.recursive(
    st.none() | st.integers(0, 2) | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150)
@given(values, values, st.sampled_from([None, 0, 4]))
def test_an_edited_text_says_what_was_wanted(before, wanted, indent):
    assert json.loads(json_edit.edited(json.dumps(before, indent=indent), wanted)) == wanted


@pytest.mark.parametrize(
    "handler",
    [
        {"command": "ontoref-hook handle"},
        {"command": "uv run ontoref-hook handle --host claude"},
        {"command": '"$CLAUDE_PROJECT_DIR"/.venv/bin/ontoref-hook handle'},
        {"command": "/an old/ontoref-hook", "args": ["handle"]},
        {"command": installation.command(CLAUDE, "project", "session-start")},
    ],
)
def test_an_earlier_entry_is_replaced_and_its_neighbour_is_kept(file, handler):
    file.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [handler, {"command": "say"}]}]}}))
    installation.install(CLAUDE, "local", str(file))
    wanted = installation.groups(CLAUDE, "local")["Stop"]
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
        installation.install(CLAUDE, "local", str(file))
    assert file.read_bytes() == data and os.listdir(file.parent) == [file.name]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_no_file_is_refused(file, make):
    make(file)
    with pytest.raises(Problem, match="not a regular file"):
        installation.install(CLAUDE, "local", str(file))


def test_a_file_in_place_of_the_folder_is_refused(project):
    project.write(".codex", "")
    assert "hooks.json cannot be written" in project.run("install", "--host", "codex", status=1).stderr


@pytest.mark.parametrize("content", [None, "", "{}"])
def test_a_symlink_stays_one(file, content):
    target = file.with_name("dotfiles.json")
    if content is not None:
        target.write_text(content)
    file.symlink_to(target.name)
    installation.install(CLAUDE, "local", str(file))
    assert file.is_symlink() and "Stop" in json.loads(target.read_text())["hooks"]


def test_a_private_file_stays_private(file):
    file.touch(0o600)
    installation.install(CLAUDE, "local", str(file))
    assert file.stat().st_mode & 0o777 == 0o600


def test_the_command_works_from_a_path_with_spaces_and_quotes(project, file, monkeypatch):
    odd = project.scratch / """it's a "$pot" || & more"""
    odd.mkdir()
    (odd / "ontoref_hooks").symlink_to(SOURCE / "ontoref_hooks")
    monkeypatch.setattr(launch, "__file__", f"{odd}/ontoref_hooks/launch.py")
    monkeypatch.setattr(installation, "executable", lambda: f"{odd}/gone/ontoref-hook")
    installation.install(CLAUDE, "local", str(file))
    project.gate()
    agent = Session(project)
    agent.command, agent.env["PATH"] = ["/bin/sh", "-c", command_in(file, "Stop")], BARE_PATH
    agent.shell("echo BUG > src/app.py")
    assert agent.stop().blocked
    assert installation.uninstall(str(file))


def test_the_script_serves_once_an_upgrade_has_moved_the_package(project, agent, monkeypatch):
    monkeypatch.setattr(launch, "__file__", "/gone/ontoref_hooks/launch.py")
    project.gate()
    agent.edit("src/app.py", "BUG\n")
    agent.command = ["/bin/sh", "-c", installation.command(CLAUDE, "local", "stop")]
    assert agent.stop().blocked


@pytest.mark.parametrize("name", hosts.NAMES)
@pytest.mark.parametrize(("scope", "told"), [("local", ["session-start", "stop"]), ("project", ["session-start"])])
def test_a_removed_program_allows_and_tells_the_user(project, monkeypatch, name, scope, told):
    monkeypatch.setattr(sys, "executable", "/gone/python")
    monkeypatch.setattr(installation, "executable", lambda: "/gone/ontoref-hook")
    host = hosts.named(name)
    for kind in host.events.values():
        done = project.sh(installation.command(host, scope, kind), env={"PATH": "/gone"})
        reply = json.loads(done.stdout)
        assert reply.pop("systemMessage", "").startswith("[cannot-run]") == (kind in told)
        assert reply == {} and not done.stderr


def test_the_absolute_path_is_the_link_that_was_called(project):
    link = project.scratch / "ontoref-hook"
    link.symlink_to(shutil.which("ontoref-hook", path=BIN))
    project.sh("../ontoref-hook install")
    assert str(link) in shlex.split(command_in(project.root / LOCAL, "Stop"))


@pytest.mark.parametrize(
    ("path", "content", "arguments", "warning"),
    [
        (".codex/hooks.json", {}, "--host codex", "Do not commit"),
        (".gemini/settings.json", {}, "--host gemini", "Do not commit"),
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


def test_uninstall_says_where_else_the_hook_is(project):
    project.run("install", "--scope", "user")
    project.write(".claude/settings.json", '{"enabledPlugins": {"ontoref-hooks@here": true}}')
    said = project.run("uninstall").stdout
    assert "uninstall --host claude --scope user" in said and "ontoref-hooks@here is still enabled" in said
    assert not (project.root / LOCAL).exists()
