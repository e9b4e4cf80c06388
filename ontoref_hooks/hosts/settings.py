"""Our entries in a host's settings file, which belongs to the user."""

import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..base import files
from ..base.errors import Problem
from ..terms import documents
from . import command
from .base import NAME, Host, Settings
from .dialect import items

SCOPES = ("local", "project", "user")
_UNTOUCHED = "It was left as it is; mend it and try again."


class Handler(Struct, kw_only=True):
    """One of ours, as a settings file has it."""

    event: str
    command: str  # as a shell would be given it
    matcher: str
    timeout: float | None  # in seconds
    waited_for: bool

    @property
    def takes_every_tool(self) -> bool:
        return self.matcher in ("", "*", ".*")

    def takes(self, tool: str) -> bool:
        try:
            return self.takes_every_tool or bool(re.search(self.matcher, tool))
        except re.error:
            return False


def _text(file: str) -> str:
    """With its byte-order mark. A file that is missing or blank is an empty object."""
    if not os.path.exists(file):
        return "{}\n"
    if not os.path.isfile(file):
        raise ValueError("is not a regular file")
    data = Path(file).read_bytes()
    return data.decode() if documents.decode(data).strip() else "{}\n"


def read(host: Host, file: str) -> Settings:
    """Raises Problem for a file that cannot be edited safely."""
    try:
        settings = documents.parse(host.json_in(_text(file)).encode(), ".json")
    except OSError as error:
        raise Problem(f"{file} cannot be read: {error.strerror}", _UNTOUCHED) from None
    except ValueError as error:
        raise Problem(f"{file} {error}", _UNTOUCHED) from None
    if not isinstance(settings, dict):
        raise Problem(f"{file} is not a JSON object", _UNTOUCHED)
    if not isinstance(hooks := settings.get("hooks", {}), dict):
        raise Problem(f"{file}: `hooks` is not an object", _UNTOUCHED)
    if odd := next((event for event in host.events if not isinstance(hooks.get(event, []), list)), None):
        raise Problem(f"{file}: `hooks.{odd}` is not a list", _UNTOUCHED)
    return settings


def write(host: Host, file: str, settings: Settings) -> bool:
    """Say whether the file had to change."""
    before = _text(file)
    if (after := host.rewritten(before, settings)) == before:
        return False
    # Replacing a file needs only its folder's permission, and would pass over the file's own.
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


def entries(host: Host, *, by_name: bool, every_tool: bool) -> dict[str, Settings]:
    """What `install` adds to each event's list."""
    matcher = "" if every_tool else host.matcher()
    return {
        event: host.entry(kind, command.line(host, event, by_name=by_name), matcher if kind.endswith("-tool") else "")
        for event, kind in host.events.items()
    }


def handlers(host: Host, settings: Settings) -> list[Handler]:
    hooks = settings.get("hooks", {})
    return [
        Handler(
            event=event,
            command=_command(handler),
            matcher=str(entry.get("matcher") or ""),
            timeout=timeout / host.second if isinstance(timeout := handler.get("timeout"), int | float) else None,
            waited_for=not handler.get("async"),
        )
        for event in hooks
        for entry in items(hooks, event)
        for handler in items(entry, "hooks") or [entry]
        if _is_ours(handler)
    ]


def with_ours(host: Host, settings: Settings, ours: dict[str, Settings]) -> Settings:
    """Entries that are already as wanted keep their place."""
    hooks = dict(without_ours(settings, ["hooks", *ours]).get("hooks", {}))
    for event, entry in ours.items():
        listed, theirs = items(settings.get("hooks"), event), hooks.get(event, [])
        hooks[event] = listed if [each for each in listed if each not in theirs] == [entry] else [*theirs, entry]
    return host.blank | settings | {"hooks": hooks}


def without_ours(settings: Settings, kept: Collection[str]) -> Settings:
    """A list or object that this empties goes too, unless its key is among `kept`."""
    hooks = {}
    for event, listed in settings.get("hooks", {}).items():
        theirs = _theirs(listed) if isinstance(listed, list) else listed
        if theirs or theirs == listed or event in kept:
            hooks[event] = theirs
    if hooks or "hooks" in kept:
        return settings | {"hooks": hooks}
    return {key: value for key, value in settings.items() if key != "hooks"}


def empty_keys(settings: Settings) -> list[str]:
    """For `without_ours`: once they hold our entries, nothing shows that these were there before."""
    hooks = settings.get("hooks")
    return ["hooks"] if hooks == {} else [event for event, listed in (hooks or {}).items() if listed == []]


def _theirs(listed: list[Any]) -> list[Any]:
    theirs = []
    for entry in listed:
        grouped = items(entry, "hooks")
        if others := _theirs(grouped):
            theirs.append(entry | {"hooks": others})
        elif not grouped and not _is_ours(entry):
            theirs.append(entry)
    return theirs


def _is_ours(handler: object) -> bool:
    return command.is_ours(_command(handler))


def _command(handler: object) -> str:
    match handler:
        case {"command": str(program), "args": list(arguments)}:
            return shlex.join([program, *map(str, arguments)])
        case {"command": str(text)}:
            return text
    return ""
