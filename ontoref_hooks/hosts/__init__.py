"""The agent clients, which are called hosts. Each has one module here, and no other package knows its protocol."""

from collections.abc import Mapping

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
# The prefixes of the environment variables that belong to the hosts and their model providers.
OWN_VARIABLES = ("ANTHROPIC_", "CLAUDE_", "CODEX_", "COPILOT_", "GEMINI_", "OPENAI_", "QWEN_")
# The environment variables that show a process to have been started by an agent.
AGENT_MARKS = tuple(variable for host in ALL for variable in host.shell_variables)


def named(name: str) -> Host:
    return ALL[NAMES.index(name)]


def is_agent(environ: Mapping[str, str]) -> bool:
    """Return whether a process with this environment was started from an agent's shell."""
    return any(environ.get(mark) for mark in AGENT_MARKS)


def session_of(environ: Mapping[str, str]) -> str:
    """Return the id of the session whose agent started a process with this environment, or "" if it is not known.

    An agent that was started from another host's shell has the variables of both. They do not show which is the inner
    one, so the session is then not known.
    """
    sessions = set()
    for host in ALL:
        if host.session_variable and environ.get(host.session_variable):
            sessions.add(environ[host.session_variable])
    if len(sessions) != 1:
        return ""
    return sessions.pop()
