"""The agent clients. Each is one thin adapter; their names and dialects appear nowhere else."""

from __future__ import annotations

from .base import Host

NAMES = ("claude", "codex", "gemini")
DEFAULT = "claude"
SETTINGS_FILES = (".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".gemini/settings.json")
AGENT_MARKS = ("CLAUDECODE", "AI_AGENT", "CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI", "GEMINI_CLI")  # in its shell
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"  # in a hook's environment; a command written by hand may rely on it


def named(name: str) -> Host:
    host: Host = __import__(name, globals(), level=1).HOST
    return host
