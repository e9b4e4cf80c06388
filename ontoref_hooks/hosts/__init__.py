"""The agent clients. Each is one module, with a dialect and an installer; no other part knows their words."""

from . import claude, codex, copilot, cursor, gemini, opencode, qwen, vscode
from .base import Host

ALL: tuple[Host, ...] = (
    claude.Claude(),
    codex.Codex(),
    gemini.Gemini(),
    copilot.Copilot(),
    qwen.Qwen(),
    opencode.OpenCode(),
    cursor.Cursor(),
    vscode.VSCode(),
)
NAMES = tuple(host.name for host in ALL)
DEFAULT = claude.Claude.name
SETTINGS_FILES = tuple(file for host in ALL for file in (host.project_file, host.local_file) if file)
OWN_VARIABLES = ("ANTHROPIC_", "CLAUDE_", "CODEX_", "COPILOT_", "GEMINI_", "OPENAI_", "QWEN_")  # how their names begin
AGENT_MARKS = tuple(mark for host in ALL for mark in host.marks)


def named(name: str) -> Host:
    return ALL[NAMES.index(name)]
