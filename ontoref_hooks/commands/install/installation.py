"""Registering the hook with a host, and taking it out again with no trace."""

import contextlib
import json
import os
from pathlib import Path

from msgspec import Struct

from ...base import codec, files
from ...hosts import settings
from ...hosts.base import Host
from ...workspace import Workspace
from . import exclusion


class Installed(Struct, kw_only=True):
    file: str
    changed: bool
    by_name: bool  # the command holds no path of this machine
    excluded: bool  # git was told just now to leave the file alone


def file_for(space: Workspace | None, host: Host, scope: str) -> str:
    return host.settings_file(scope, space.worktree.root if space else "")


def check(space: Workspace, host: Host) -> None:
    """Raises the Problem for which a local install would be refused."""
    settings.read(host, file_for(space, host, "local"))


def install(space: Workspace | None, host: Host, scope: str) -> Installed:
    file = file_for(space, host, scope)
    before = settings.read(host, file)
    excluded = scope == "local" and exclusion.add(file)
    by_name = scope == "project" or (scope == "local" and exclusion.may_be_committed(file))
    limited = bool(space and space.worktree.has_terms and space.terms.settings.spend.limited)
    if not settings.handlers(host, before):
        _note_empty_keys(file, settings.empty_keys(before))
    ours = settings.entries(host, by_name=by_name, every_tool=limited)
    changed = settings.write(host, file, settings.with_ours(host, before, ours))
    if space and scope != "user":
        os.makedirs(host.folder(space.worktree.root), exist_ok=True)
    if scope == "project":
        exclusion.remove(file)
    return Installed(file=file, changed=changed, by_name=by_name, excluded=excluded)


def uninstall(space: Workspace | None, host: Host, scope: str) -> bool:
    file = file_for(space, host, scope)
    before = settings.read(host, file)
    if not settings.handlers(host, before):
        return False
    note = Path(_note(file))
    kept = json.loads(note.read_text()) if note.is_file() else []
    settings.write(host, file, settings.without_ours(before, [*kept, *host.blank]))
    _note_empty_keys(file, [])
    exclusion.remove(file)
    return True


def _note(file: str) -> str:
    return files.user_state("empty-keys-1", codec.digest(os.path.realpath(file)))


def _note_empty_keys(file: str, keys: list[str]) -> None:
    """So that `uninstall` leaves an empty list that was the user's."""
    with contextlib.suppress(OSError):  # without the note such a list goes, which means the same to the host
        files.remove(_note(file))
        if keys:
            files.write(_note(file), json.dumps(keys).encode())
