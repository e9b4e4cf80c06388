"""Registering the hook in a host's settings file, which belongs to the user."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Any

from ...base import files
from ...base.errors import Problem
from ...hosts.base import Host
from ...terms import documents
from . import json_edit

SCOPES = ("local", "project", "user")
COMMAND = "ontoref-hook"
_LAUNCHER = os.path.join(os.path.dirname(files.__file__), "launch.py")
_PROGRAM = re.compile(r"(.*/)?(ontoref-hook|ontoref_hooks/launch\.py)", re.DOTALL)
_NOT_ON_PATH = "[cannot-run] ontoref-hook is not on PATH, so no turn is checked. Install ontoref-hooks."
_GONE = (
    "[cannot-run] ontoref-hook is no longer where it was installed, so no turn is checked. "
    "Install ontoref-hooks and run `ontoref-hook install` again, or take its hooks out of the settings."
)
_UNTOUCHED = "It was left as it is; mend it and try again."


def executable() -> str:
    """This command's absolute path. A link is kept, since it is what outlives an upgrade."""
    called = shutil.which(sys.argv[0]) if os.path.basename(sys.argv[0]) == COMMAND else None
    return os.path.abspath(called or os.path.join(sysconfig.get_path("scripts"), COMMAND))


def command(host: Host, scope: str, kind: str) -> str:
    """Each way of starting falls back on the next, and the last on an allow: a removed program must trap nobody."""
    if scope == "project":  # colleagues who share the settings and lack the program hear of it once a session
        ways, notice = [[COMMAND]], _NOT_ON_PATH if kind == "session-start" else ""
    else:
        ways = [[sys.executable, "-ESP", _LAUNCHER], [executable()]]
        notice = _GONE if kind in ("session-start", "stop") else ""
    tries = (f"{shlex.join([*way, 'handle', '--host', host.name])} 2>/dev/null" for way in ways)
    return " || ".join([*tries, shlex.join(["echo", json.dumps({"systemMessage": notice} if notice else {})])])


def groups(host: Host, scope: str) -> dict[str, dict[str, Any]]:
    def group(kind: str) -> dict[str, Any]:
        handler = {"type": "command", "command": command(host, scope, kind), "timeout": host.timeout, **host.label}
        return {"matcher": host.matcher(), "hooks": [handler]} if kind.endswith("-tool") else {"hooks": [handler]}

    return {name: group(kind) for name, kind in host.events.items()}


def _text(file: str) -> str:
    """With its byte-order mark. A file that is missing or blank is an empty object."""
    if not os.path.exists(file):
        return "{}\n"
    if not os.path.isfile(file):
        raise ValueError("is not a regular file")
    data = Path(file).read_bytes()
    return data.decode() if documents.decode(data).strip() else "{}\n"


def read(file: str) -> dict[str, Any]:
    """Raises Problem for a file that cannot be edited safely."""
    try:
        settings = documents.parse(_text(file).encode(), ".json")
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}", _UNTOUCHED) from None
    except ValueError as error:
        raise Problem(f"{file} {error}", _UNTOUCHED) from None
    if not isinstance(settings, dict):
        raise Problem(f"{file} is not a JSON object", _UNTOUCHED)
    if not isinstance(settings.get("hooks", {}), dict):
        raise Problem(f"{file}: `hooks` is not an object", _UNTOUCHED)
    return settings


def shell_command(handler: object) -> str:
    """What a handler runs, as a shell would be given it."""
    match handler:
        case {"command": str(program), "args": list(arguments)}:
            return shlex.join([program, *map(str, arguments)])
        case {"command": str(text)}:
            return text
    return ""


def is_ours(handler: object) -> bool:
    """Whether it runs our hook and nothing else. One that does more is the user's, and is never removed."""
    lexer = shlex.shlex(shell_command(handler), posix=True, punctuation_chars="&|;\n")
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
    return bool(programs) and programs[0] != "echo" and bool(_PROGRAM.fullmatch(programs[-1]))


def _handlers(group: object) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def installed(settings: dict[str, Any]) -> dict[str, list[Any]]:
    """For each event, the groups that hold a handler of ours."""
    events = {name: listed for name, listed in settings.get("hooks", {}).items() if isinstance(listed, list)}
    found = {name: [g for g in listed if any(map(is_ours, _handlers(g)))] for name, listed in events.items()}
    return {name: ours for name, ours in found.items() if ours}


def _remove_ours(settings: dict[str, Any]) -> None:
    for name, ours in installed(settings).items():
        for group in ours:
            group["hooks"] = [handler for handler in group["hooks"] if not is_ours(handler)]
        emptied = [id(group) for group in ours if not group["hooks"]]
        settings["hooks"][name] = [group for group in settings["hooks"][name] if id(group) not in emptied]
        if not settings["hooks"][name]:
            del settings["hooks"][name]


def install(host: Host, scope: str, file: str) -> bool:
    """Say whether the file had to change."""
    settings, wanted = read(file), groups(host, scope)
    if installed(settings) == {name: [group] for name, group in wanted.items()}:
        return False
    _remove_ours(settings)
    for name, group in wanted.items():
        listed = settings.setdefault("hooks", {}).setdefault(name, [])
        if not isinstance(listed, list):
            raise Problem(f"{file}: `hooks.{name}` is not a list", _UNTOUCHED)
        listed.append(group)
    _write(file, settings)
    return True


def uninstall(file: str) -> bool:
    settings = read(file)
    if not installed(settings):
        return False
    _remove_ours(settings)
    if not settings["hooks"]:
        del settings["hooks"]
    _write(file, settings)
    return True


def _write(file: str, settings: dict[str, Any]) -> None:
    # Replacing a file needs only its folder's permission, and would pass over the file's own.
    if os.path.exists(file) and not os.access(file, os.W_OK):
        raise Problem(f"{file} is read-only", "Make it writable, or choose another --scope.")
    try:
        files.write(file, json_edit.edited(_text(file), settings).encode())
    except OSError as error:
        raise Problem(f"{file} cannot be written: {error.strerror}", "Check its folder and the disk.") from None
