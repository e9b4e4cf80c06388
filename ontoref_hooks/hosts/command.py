"""The command line by which a host runs the hook."""

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig

from .base import Host
from .events import Reply

PROGRAM = "ontoref-hook"
LAUNCHER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "launch.py")
_OURS = re.compile(r"(.*/)?(ontoref-hook|ontoref_hooks/launch\.py)", re.DOTALL)
_NOT_ON_PATH = "[cannot-run] ontoref-hook is not on PATH, so no turn is checked. Install ontoref-hooks."
_GONE = (
    "[cannot-run] ontoref-hook is no longer where it was installed, so no turn is checked. "
    "Install ontoref-hooks and run `ontoref-hook install` again, or take its hooks out of the settings."
)


def executable() -> str:
    """Return this program's absolute path. A symlink is not resolved, since it is what outlives an upgrade."""
    if os.path.basename(sys.argv[0]) == PROGRAM and (called := shutil.which(sys.argv[0])):
        return os.path.abspath(called)
    return os.path.abspath(os.path.join(sysconfig.get_path("scripts"), PROGRAM))


def line(host: Host, event: str, *, by_name: bool) -> str:
    """Return the shell command for one of a host's events.

    Each way of starting the hook falls back on the next, and the last prints a reply that allows the event. So a
    program that has been removed traps no agent.
    """
    kind = host.events[event]
    notice = ""
    if by_name:
        programs = [[PROGRAM]]
        if kind == "session-start":  # colleagues who share the settings and lack the program hear of it only once
            notice = _NOT_ON_PATH
    else:
        programs = [[sys.executable, "-ESP", LAUNCHER], [executable()]]
        if kind in ("session-start", "stop"):
            notice = _GONE
    attempts = [shlex.join([*program, "handle", "--host", host.name]) + " 2>/dev/null" for program in programs]
    # This text is committed with a project's settings, so it keeps the standard library's spacing.
    reply = json.dumps(host.render(event, Reply(to_user=notice)))
    return " || ".join([*attempts, shlex.join(["echo", reply])])


def is_ours(command: str) -> bool:
    """Return whether a command runs our hook and nothing else. One that does more is the user's, and is kept."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="&|;\n")
    lexer.whitespace = " \t"
    lexer.whitespace_split = True
    attempts: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "||":
                attempts.append([])
            elif word.strip(lexer.punctuation_chars):
                attempts[-1].append(word)
            else:  # another operator, such as && or a pipe
                return False
    except ValueError:  # an open quote
        return False
    first, *fallbacks = attempts
    return _runs_hook(first) and all(_runs_hook(words) or words[:1] == ["echo"] for words in fallbacks)


def _runs_hook(words: list[str]) -> bool:
    if "handle" not in words or words[0] in ("echo", "handle"):
        return False
    program = words[words.index("handle") - 1]
    return bool(_OURS.fullmatch(program))
