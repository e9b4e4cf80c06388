"""Reads and edits a host's settings file, and builds the command line that `install` puts there.

The file belongs to the user, so only our own entries are changed. A file that is not understood is left alone.
"""

import json
import os
import re
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Collection
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..base import files
from ..base.errors import Problem
from ..terms import documents
from . import json_edit
from .base import NAME, Host, HostSettings
from .dialect import items
from .events import Reply

SCOPES = ("local", "project", "user")
PROGRAM = "ontoref-hook"
LAUNCHER = os.path.join(os.path.dirname(os.path.dirname(__file__)), "launch.py")
_OUR_PROGRAM_PATH = re.compile(r"(.*/)?(ontoref-hook|ontoref_hooks/launch\.py)", re.DOTALL)

_FIX_AND_RETRY = "It was left as it is; fix it and try again."
_NOT_ON_PATH = "[cannot-run] ontoref-hook is not on PATH, so no turn is checked. Install ontoref-hooks."
_NO_LONGER_INSTALLED = (
    "[cannot-run] ontoref-hook is no longer where it was installed, so no turn is checked. "
    "Install ontoref-hooks and run `ontoref-hook install` again, or take its hooks out of the settings."
)


# Reading and writing the file


def read(host: Host, file: str) -> HostSettings:
    """Return a file's settings. Raise Problem if the file could not be edited safely."""
    try:
        settings = documents.parse(host.json_in(_text(file)).encode(), ".json")
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}", _FIX_AND_RETRY) from None
    except ValueError as error:
        raise Problem(f"{file} {error}", _FIX_AND_RETRY) from None
    if not isinstance(settings, dict):
        raise Problem(f"{file} is not a JSON object", _FIX_AND_RETRY)
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise Problem(f"{file}: `hooks` is not an object", _FIX_AND_RETRY)
    for event in host.events:
        if not isinstance(hooks.get(event, []), list):
            raise Problem(f"{file}: `hooks.{event}` is not a list", _FIX_AND_RETRY)
    return settings


def write(host: Host, file: str, settings: HostSettings, indent: str = json_edit.DEFAULT_INDENT) -> bool:
    """Make the file hold these settings, and return whether it had to change. `indent` is for a file that has none."""
    before = _text(file)
    after = host.text_with(before, settings, indent)
    if after == before:
        return False
    # Replacing a file needs only its folder's permission, so the file's own is checked here.
    if os.path.exists(file) and not os.access(file, os.W_OK):
        raise Problem(f"{file} is read-only", "Make it writable, or choose another --scope.")
    try:
        if settings == host.blank and os.path.basename(file).startswith(NAME):  # the whole file was ours
            os.unlink(file)
        else:
            files.write(file, after.encode())
    except OSError as error:
        raise Problem(f"{file} cannot be written: {error.strerror}", "Check its folder and the disk.") from None
    return True


def is_blank(host: Host, file: str) -> bool:
    """Return whether a file holds no setting and no comment."""
    text = _text(file)
    return read(host, file) == host.blank and json_edit.without_comments(text) == text


def _text(file: str) -> str:
    """Return a file's text, with any byte-order mark. A file that is missing or blank reads as an empty object."""
    if not os.path.exists(file):
        return "{}\n"
    if not os.path.isfile(file):
        raise ValueError("is not a regular file")
    data = Path(file).read_bytes()
    if not documents.decode(data).strip():
        return "{}\n"
    return data.decode()


# Finding our handlers in it


class Handler(Struct, kw_only=True):
    """One of our handlers, as a settings file has it."""

    event: str
    command: str  # as a shell would be given it
    matcher: str
    timeout: float | None  # in seconds
    waited_for: bool  # False if the host runs it asynchronously

    @property
    def takes_every_tool(self) -> bool:
        return self.matcher in ("", "*", ".*")

    def takes(self, tool: str) -> bool:
        """Return whether the host calls this handler for a tool."""
        try:
            return self.takes_every_tool or bool(re.search(self.matcher, tool))
        except re.error:
            return False


def handlers(host: Host, settings: HostSettings) -> list[Handler]:
    """Return the handlers in these settings that run our hook."""
    hooks = settings.get("hooks", {})
    found = []
    for event in hooks:
        for entry in items(hooks, event):
            # An entry is a group of handlers on some hosts, and a single handler on others.
            group = items(entry, "hooks") or [entry]
            found += [_handler(host, event, entry, handler) for handler in group if _is_ours(handler)]
    return found


def _handler(host: Host, event: str, entry: HostSettings, handler: HostSettings) -> Handler:
    seconds = None
    if isinstance(handler.get("timeout"), int | float):
        seconds = handler["timeout"] / host.timeout_units_per_second
    return Handler(
        event=event,
        command=_command_of(handler),
        matcher=str(entry.get("matcher") or ""),
        timeout=seconds,
        waited_for=not handler.get("async"),
    )


def _is_ours(handler: object) -> bool:
    return is_our_command(_command_of(handler))


def _command_of(handler: object) -> str:
    match handler:
        case {"command": str(program), "args": list(arguments)}:
            return shlex.join([program, *map(str, arguments)])
        case {"command": str(text)}:
            return text
    return ""


def is_our_command(command: str) -> bool:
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
    """Return whether a simple command is our program followed by `handle`."""
    if "handle" not in words or words[0] in ("echo", "handle"):
        return False
    program = words[words.index("handle") - 1]
    return bool(_OUR_PROGRAM_PATH.fullmatch(program))


# Adding and removing them


def entries(host: Host, *, by_name: bool, every_tool: bool) -> dict[str, HostSettings]:
    """Return what `install` adds to each event's list.

    With `by_name`, the program is found on PATH. With `every_tool`, harmless tools reach the hook too, as a limit on
    spend needs.
    """
    ours = {}
    for event, kind in host.events.items():
        matcher = ""
        if kind in ("before-tool", "after-tool") and not every_tool:
            matcher = host.matcher()
        ours[event] = host.entry(kind, command_line(host, event, by_name=by_name), matcher)
    return ours


def with_ours(host: Host, settings: HostSettings, ours: dict[str, HostSettings]) -> HostSettings:
    """Return the settings with `ours` in place of our old entries. An entry that is already right keeps its place."""
    hooks = dict(without_ours(settings, ["hooks", *ours]).get("hooks", {}))
    for event, wanted in ours.items():
        present = items(settings.get("hooks"), event)
        users_entries = hooks.get(event, [])
        our_entries = [entry for entry in present if entry not in users_entries]
        if our_entries == [wanted]:
            hooks[event] = present
        else:
            hooks[event] = [*users_entries, wanted]
    return host.blank | settings | {"hooks": hooks}


def without_ours(settings: HostSettings, kept: Collection[str]) -> HostSettings:
    """Return the settings without our entries. A list or object that this empties goes too, unless it is `kept`."""
    hooks = {}
    for event, listed in settings.get("hooks", {}).items():
        users_entries = _users_entries(listed) if isinstance(listed, list) else listed
        was_emptied = not users_entries and users_entries != listed
        if not was_emptied or event in kept:
            hooks[event] = users_entries
    if hooks or "hooks" in kept:
        return settings | {"hooks": hooks}
    return {key: value for key, value in settings.items() if key != "hooks"}


def _users_entries(listed: list[Any]) -> list[Any]:
    """Return an event's entries without our handlers, and without the groups that held only ours."""
    users_entries = []
    for entry in listed:
        grouped = items(entry, "hooks")
        if others := _users_entries(grouped):
            users_entries.append(entry | {"hooks": others})
        elif not grouped and not _is_ours(entry):
            users_entries.append(entry)
    return users_entries


def empty_keys(settings: HostSettings) -> list[str]:
    """Return the keys whose empty list or object is the user's own, and so should outlast our entries."""
    hooks = settings.get("hooks")
    if hooks is None:
        return []
    if not hooks:
        return ["hooks"]
    return [event for event, listed in hooks.items() if listed == []]


# The command line by which a host runs the hook


def command_line(host: Host, event: str, *, by_name: bool) -> str:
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
            notice = _NO_LONGER_INSTALLED
    attempts = [shlex.join([*program, "handle", "--host", host.name]) + " 2>/dev/null" for program in programs]
    # This text is committed with a project's settings, so it keeps the standard library's spacing.
    reply = json.dumps(host.render(event, Reply(to_user=notice)))
    return " || ".join([*attempts, shlex.join(["echo", reply])])


def executable() -> str:
    """Return this program's absolute path. A symlink is not resolved, since it is what outlives an upgrade."""
    if os.path.basename(sys.argv[0]) == PROGRAM and (called := shutil.which(sys.argv[0])):
        return os.path.abspath(called)
    return os.path.abspath(os.path.join(sysconfig.get_path("scripts"), PROGRAM))
