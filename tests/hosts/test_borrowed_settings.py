"""Hosts that run the hooks in another host's settings are gated, and gated once."""

import json

import pytest

from ontoref_hooks import hosts
from ontoref_hooks.hosts import wiring

SIGNS = {  # what each adds to an event, and to the hook's environment
    "claude": ({"permission_mode": "default"}, {"COPILOT_CLI": "1"}),  # started from Copilot's shell
    "copilot": ({"timestamp": "2026-12-26T07:12:04.319Z"}, {"COPILOT_CLI": "1"}),
    "vscode": ({"timestamp": "2026-12-26T07:12:04.319Z"}, {}),
    "cursor": ({"cursor_version": "2.4.0"}, {}),
}


@pytest.fixture
def project(project, monkeypatch):
    for variable in ("COPILOT_CLI", *(host.home_variable for host in hosts.ALL if host.home_variable)):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(project.home))
    return project


def handled_through(project, monkeypatch, client, installed):
    """The settings whose command handles that client's event, which has to be read in its dialect."""
    fields, environment = SIGNS[client]
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    host = hosts.named(client)
    payload = {"hook_event_name": host.event("stop"), "session_id": "s", "cwd": str(project.root / "src")} | fields
    senders = {name: wiring.sender(name, payload) for name in installed if name in (client, *host.borrows)}
    assert set(senders.values()) <= {host, None}
    return [name for name, sender in senders.items() if sender]


@pytest.mark.parametrize(
    ("installed", "wanted"),
    [
        ("claude", "claude claude claude claude"),
        ("claude copilot", "claude copilot copilot claude"),
        ("claude vscode cursor", "claude vscode vscode cursor"),
        ("claude copilot vscode", "claude copilot vscode claude"),
    ],
)
def test_each_client_is_served_by_the_closest_settings(project, installed, wanted):
    project.run("install", *(f"--host={name}" for name in installed.split()))
    for client, name in zip(SIGNS, wanted.split(), strict=True):
        with pytest.MonkeyPatch.context() as patch:
            assert handled_through(project, patch, client, installed.split()) == [name]


def test_own_settings_that_are_switched_off_leave_it_to_the_borrowed_ones(project, monkeypatch):
    project.run("install", "--host=claude", "--host=copilot")
    file = project.root / hosts.named("copilot").project_file
    file.write_text(json.dumps(json.loads(file.read_text()) | {"disableAllHooks": True}))
    assert handled_through(project, monkeypatch, "copilot", ["claude"]) == ["claude"]
