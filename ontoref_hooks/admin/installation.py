"""Registering the hook in a host's settings file, which belongs to the user."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from typing import TYPE_CHECKING, Any

from .. import files, launch
from ..errors import Problem
from ..terms import documents

if TYPE_CHECKING:
    from ..hosts.base import Host

SCOPES = ("local", "project", "user")
COMMAND = "ontoref-hook"
_OURS = re.compile(r"""(?:\bontoref-hook|ontoref_hooks/launch\.py)['"]? handle\b""")
_GONE = "[cannot-run] ontoref-hook is not installed here, so no turn is checked. Install ontoref-hooks."


def executable() -> str:
    """This command's absolute path. A link is kept, since it is what outlives an upgrade."""
    called = shutil.which(sys.argv[0]) if os.path.basename(sys.argv[0]) == COMMAND else None
    return os.path.abspath(called or os.path.join(sysconfig.get_path("scripts"), COMMAND))


def command(host: Host, scope: str, kind: str) -> str:
    """Each way of starting falls back on the next, and the last on an allow: a removed program must trap nobody."""
    ways = [[COMMAND]] if scope == "project" else [[sys.executable, "-ESP", launch.__file__], [executable()]]
    # Colleagues who share a project's settings and lack the program hear of it once a session.
    speaks = kind == "session-start" or (kind == "stop" and scope != "project")
    last = json.dumps({"systemMessage": _GONE} if speaks else {})
    tries = (f"{shlex.join([*way, 'handle', '--host', host.name])} 2>/dev/null" for way in ways)
    return " || ".join([*tries, f"echo {shlex.quote(last)}"])


def groups(host: Host, scope: str) -> dict[str, dict[str, Any]]:
    return {
        name: ({"matcher": host.matcher()} if kind.endswith("-tool") else {})
        | {"hooks": [{"type": "command", "command": command(host, scope, kind), "timeout": host.timeout}]}
        for name, kind in host.events.items()
    }


def read(file: str) -> dict[str, Any]:
    """Raises Problem for a file that could not be written back whole."""
    try:
        data = documents.read(file) if os.path.exists(file) else b""
        settings = documents.parse(data, ".json") if documents.decode(data).strip() else {}
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(settings, dict) or not isinstance(hooks, dict):
            raise ValueError("is not a JSON object whose `hooks` is an object")
    except ValueError as error:
        raise Problem(
            f"{file} {error}".replace(" for a terms file", ""), "It was left as it is; mend it and try again."
        ) from None
    return settings


def _is_ours(handler: object) -> bool:
    words = [handler.get("command"), *(handler.get("args") or ())] if isinstance(handler, dict) else []
    return bool(_OURS.search(" ".join(map(str, words))))


def _handlers(group: object) -> list[Any]:
    handlers = group.get("hooks") if isinstance(group, dict) else None
    return handlers if isinstance(handlers, list) else []


def installed(settings: dict[str, Any]) -> dict[str, list[Any]]:
    """For each event, the groups that hold a handler of ours."""
    events = {name: listed for name, listed in settings.get("hooks", {}).items() if isinstance(listed, list)}
    found = {name: [g for g in listed if any(map(_is_ours, _handlers(g)))] for name, listed in events.items()}
    return {name: ours for name, ours in found.items() if ours}


def commands(settings: dict[str, Any]) -> dict[str, str]:
    """For each event, our command as a shell would be given it."""
    ours = {name: next(filter(_is_ours, _handlers(found[0]))) for name, found in installed(settings).items()}
    return {name: shlex.join([h["command"], *h["args"]]) if h.get("args") else h["command"] for name, h in ours.items()}


def _remove_ours(settings: dict[str, Any]) -> None:
    for name, ours in installed(settings).items():
        for group in ours:
            group["hooks"] = [handler for handler in group["hooks"] if not _is_ours(handler)]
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
            raise Problem(f"{file}: hooks.{name} is not a list", "It was left as it is; mend it and try again.")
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
    """In the indentation and line ends that the file had."""
    before = documents.decode(documents.read(file)) if os.path.exists(file) else ""
    indent = re.search(r"\n([ \t]+)\S", before)
    text = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + "\n"
    files.write(file, text.replace("\n", "\r\n" if "\r\n" in before else "\n").encode(errors="backslashreplace"))
