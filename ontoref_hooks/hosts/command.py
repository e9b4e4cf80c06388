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
    """This program's absolute path. A link is kept, since it is what outlives an upgrade."""
    called = shutil.which(sys.argv[0]) if os.path.basename(sys.argv[0]) == PROGRAM else None
    return os.path.abspath(called or os.path.join(sysconfig.get_path("scripts"), PROGRAM))


def line(host: Host, event: str, *, by_name: bool) -> str:
    """Each way of starting falls back on the next, and the last on an allow: a removed program must trap nobody."""
    kind = host.events[event]
    if by_name:  # colleagues who share the settings and lack the program hear of it once a session
        ways, notice = [[PROGRAM]], _NOT_ON_PATH if kind == "session-start" else ""
    else:
        ways = [[sys.executable, "-ESP", LAUNCHER], [executable()]]
        notice = _GONE if kind in ("session-start", "stop") else ""
    tries = (f"{shlex.join([*way, 'handle', '--host', host.name])} 2>/dev/null" for way in ways)
    return " || ".join([*tries, shlex.join(["echo", json.dumps(host.render(event, Reply(to_user=notice)))])])


def is_ours(command: str) -> bool:
    """Whether it runs our hook and nothing else. One that does more is the user's, and is never removed."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="&|;\n")
    lexer.whitespace, lexer.whitespace_split = " \t", True
    ways: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word == "||":
                ways.append([])
            elif word.strip(lexer.punctuation_chars):
                ways[-1].append(word)
            else:
                return False
    except ValueError:  # an open quote
        return False
    return _runs_hook(ways[0]) and all(_runs_hook(way) or way[:1] == ["echo"] for way in ways)


def _runs_hook(words: list[str]) -> bool:
    programs = words[: words.index("handle")] if "handle" in words else []
    return bool(programs) and programs[0] != "echo" and bool(_OURS.fullmatch(programs[-1]))
