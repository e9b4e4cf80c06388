"""The Claude Code plugin's files. tests/e2e has the real client load them."""

import itertools
import json
import re
import shlex
import subprocess

import pytest
from harness import SOURCE, Project

from ontoref_hooks import __version__, hosts
from ontoref_hooks.hosts import settings
from ontoref_hooks.hosts.settings import executable

CLAUDE = hosts.named("claude")
HOOKS = json.loads((SOURCE / "hooks/hooks.json").read_text())["hooks"]
BY_COMMAND = [event for event, (group,) in HOOKS.items() if group["hooks"][0]["type"] == "command"]
NO_PROGRAM = {"PATH": "/usr/bin:/bin"}


def fire(project, event="Stop", *, started_in=None, **env):
    """What the plugin's handler for that event replies."""
    (handler,) = HOOKS[event][0]["hooks"]
    command = shlex.join([handler["command"].replace("${CLAUDE_PLUGIN_ROOT}", str(SOURCE)), *handler["args"]])
    env |= {"CLAUDE_PROJECT_DIR": str(started_in or project.root)}
    payload = {"hook_event_name": event, "session_id": "ontoref-hook doctor", "cwd": str(project.root)}
    done = project.sh(command, env=env, stdin=json.dumps(payload))
    assert not done.stderr
    return json.loads(done.stdout)


def reaches_the_hook(project, **options):
    return fire(project, **options) == {"systemMessage": f"ontoref-hooks {__version__}"}


class Server:
    """The plugin's server, spoken to as Claude Code does."""

    def __init__(self, project, **env):
        self.project, self._ids = project, itertools.count()
        env = project.env | {"CLAUDE_PROJECT_DIR": str(project.root)} | env
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([SOURCE / "hooks/serve"], cwd=project.root, env=env, text=True, **pipes)
        assert self.ask("initialize", protocolVersion="2025-06-18")["protocolVersion"] == "2025-06-18"

    def ask(self, method, **params):
        message = {"method": method, "params": params, "jsonrpc": "2.0", "id": next(self._ids)}
        print(json.dumps(message, separators=(",", ":")), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert answer["id"] == message["id"]
        return answer["result"]

    def fire(self, event, **fields):
        fields |= {"hook_event_name": event, "session_id": "one", "cwd": str(self.project.root)}
        values = {name: fields.get(name, "") for name in HOOKS[event][0]["hooks"][0]["input"]}
        arguments = {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}
        return json.loads(self.ask("tools/call", name="hook", arguments=arguments)["content"][0]["text"])


@pytest.mark.parametrize("resident", ["0", "1"])
def test_its_server_lists_no_tool_and_gates_a_turn(project, agent, resident):
    project.gate()
    server, agent.command = Server(project, ONTOREF_HOOK_RESIDENT=resident), [SOURCE / "hooks/handle"]
    call = {"tool_name": "Write", "tool_input": {"file_path": "src/app.py", "content": "é" * 200_000}}
    with server.process:
        assert server.ask("tools/list") == {"tools": []}
        assert server.fire("UserPromptSubmit", prompt="Go.", prompt_id="p1") == server.fire("PreToolUse", **call) == {}
        project.write("src/app.py", "BUG\n")
        assert server.fire("PostToolUse", **call) == {}
    answer = agent.stop(prompt_id="p1")
    assert answer.blocked and not answer.to_user
    assert "[unchecked] The plugin's server did not see" in agent.stop(prompt_id="p2").to_user


def test_without_the_program_its_server_still_answers(project):
    server = Server(project, **NO_PROGRAM)
    with server.process:
        assert server.ask("tools/list")["tools"] == []
        assert server.fire("PreToolUse", tool_name="Bash", tool_input={"command": '"jsonrpc":"2.0","id":9'}) == {}


def test_it_stands_down_in_a_worktree_with_a_relative_link(project):
    project.sh("git worktree add -q ../linked && echo 'gitdir: ../the project/.git/worktrees/linked' > ../linked/.git")
    project.run("install")
    assert not reaches_the_hook(project, started_in=project.scratch / "linked")


def test_it_registers_what_install_does():
    def outline(group):
        return group.get("matcher"), [(handler["timeout"], handler["statusMessage"]) for handler in group["hooks"]]

    wanted = {
        name: [outline(group)] for name, group in settings.entries(CLAUDE, by_name=False, every_tool=False).items()
    }
    assert {name: list(map(outline, groups)) for name, groups in HOOKS.items()} == wanted


def test_it_has_the_packages_version_and_the_name_that_doctor_looks_for():
    plugin = json.loads((SOURCE / ".claude-plugin/plugin.json").read_text())
    (listed,) = json.loads((SOURCE / ".claude-plugin/marketplace.json").read_text())["plugins"]
    assert plugin["version"] == __version__ and plugin["name"] == listed["name"]
    assert CLAUDE.plugins({"enabledPlugins": {f"{listed['name']}@anywhere": True}})


def test_it_finds_the_program_on_path(project):
    assert reaches_the_hook(project)


@pytest.mark.parametrize("variable", ["HOME", "PIPX_BIN_DIR", "UV_TOOL_BIN_DIR", "XDG_BIN_HOME"])
def test_it_finds_the_program_where_installers_put_it(project, variable):
    place = project.scratch / "a place*"
    folder = place / ".local/bin" if variable == "HOME" else place
    folder.mkdir(parents=True)
    (folder / "ontoref-hook").symlink_to(executable())
    assert reaches_the_hook(project, **NO_PROGRAM, **{variable: str(place)})


def test_without_the_program_it_allows_and_says_once_how_to_get_it(project):
    project.write("ontoref-hook", "#!/bin/sh\nexit 2\n").chmod(0o755)
    replies = {event: fire(project, event, PATH=".:/usr/bin:/bin") for event in BY_COMMAND}
    assert re.match(r"\[cannot-run\].*pipx install", replies["SessionStart"].pop("systemMessage"))
    assert replies == {event: {} for event in BY_COMMAND}


@pytest.mark.parametrize("scope", settings.SCOPES)
def test_it_stands_down_while_the_settings_hold_the_hook(project, scope):
    project.run("install", "--scope", scope)
    assert fire(project) == {}
    project.run("uninstall", "--scope", scope)
    assert reaches_the_hook(project)


@pytest.mark.parametrize(("scope", "is_read"), [("local", True), ("project", False)])
def test_elsewhere_in_the_repository_it_stands_down_only_for_settings_that_are_read_there(tmp_path, scope, is_read):
    project = Project(tmp_path, "it's [here]")
    project.sh("git worktree add -q ../linked")
    project.run("install", "--scope", scope)
    for folder in (project.root / "src", project.scratch / "linked", project.scratch / "linked/src"):
        assert reaches_the_hook(project, started_in=folder) != is_read


def test_a_mention_in_the_settings_does_not_make_it_stand_down(project):
    other = {"hooks": [{"type": "command", "command": "ontoref-hook status"}]}
    settings = {"hooks": {"Stop": [other]}, "permissions": {"allow": ["Bash(ontoref-hook handle:*)"]}}
    project.write(".claude/settings.local.json", json.dumps(settings))
    assert reaches_the_hook(project)


def test_the_skills_example_is_a_sow_in_force(project):
    skill = (SOURCE / "skills/sow/SKILL.md").read_text()
    project.write(".ontoref/sows/example.toml", re.search(r"```toml\n(.*?)```", skill, re.DOTALL)[1])
    assert project.states() == {"checkout-v2": "in-force"}
