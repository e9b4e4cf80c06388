"""Adding the hook to a host's settings file, and taking it out again so that the file is as it was."""

import contextlib
import os
import re
from pathlib import Path

from msgspec import Struct

from ...base import codec, files
from ...hosts import json_edit, settings
from ...hosts.base import Host
from ...repo import worktree
from ...repo.git import Git
from ...repo.worktree import Worktree
from ...workspace import Workspace
from . import indentation

_EXCLUDE_HEADING = b"\n# ontoref-hook install: this file holds a path of this machine\n"


class Installed(Struct, kw_only=True):
    """What `install` did to a settings file."""

    file: str
    changed: bool
    by_name: bool  # the command is `ontoref-hook`, and holds no path of this machine
    excluded: bool  # the file was added to .git/info/exclude just now


def file_for(space: Workspace | None, host: Host, scope: str) -> str:
    if space is None:
        return host.settings_file(scope, "")
    return host.settings_file(scope, space.worktree.root)


def raise_if_unreadable(space: Workspace, host: Host) -> None:
    """Raise the Problem for which a local install would be refused, if there is one."""
    settings.read(host, file_for(space, host, "local"))


def install(space: Workspace | None, host: Host, scope: str) -> Installed:
    file = file_for(space, host, scope)
    before = settings.read(host, file)

    # A path of this machine is written only to a file that stays out of commits.
    excluded = False
    by_name = scope == "project"
    if scope == "local":
        excluded = _exclude(file)
        by_name = may_be_committed(file)

    if not settings.handlers(host, before):
        _note_empty_keys(file, settings.empty_keys(before))
        _forget_created(file)
    for path in _needed_paths(space, host, scope):
        _note_if_missing(path)
    limits_spend = bool(space and space.worktree.has_terms and space.terms.settings.spend.limited)
    ours = settings.entries(host, by_name=by_name, every_tool=limits_spend)
    indent = json_edit.DEFAULT_INDENT
    if space and scope != "user":
        indent = indentation.of_project(space.worktree.root)
    changed = settings.write(host, file, settings.with_ours(host, before, ours), indent)

    if space and scope != "user":
        os.makedirs(host.folder(space.worktree.root), exist_ok=True)
    if scope == "project":
        _stop_excluding(file)
    return Installed(file=file, changed=changed, by_name=by_name, excluded=excluded)


def uninstall(space: Workspace | None, host: Host, scope: str) -> bool:
    """Remove our entries, and return whether there were any. What `install` created goes too, if it is now empty."""
    file = file_for(space, host, scope)
    before = settings.read(host, file)
    if not settings.handlers(host, before):
        return False
    users_keys = codec.parse(_read(_note_file(file)) or b"[]")
    settings.write(host, file, settings.without_ours(before, [*users_keys, *host.blank]))
    _note_empty_keys(file, [])
    _stop_excluding(file)
    if _was_created(file) and settings.is_blank(host, file):
        files.remove(file)
    _forget_created(file)
    for path in _needed_paths(space, host, scope):
        if _was_created(path):
            _remove_if_empty_folder(path)
    return True


def _needed_paths(space: Workspace | None, host: Host, scope: str) -> list[str]:
    """Return the paths that have to exist after `install`, each before the folder that holds it."""
    file = Path(file_for(space, host, scope))
    paths = [file, *file.parents]
    if space and scope != "user":
        paths.insert(1, Path(host.folder(space.worktree.root)))  # Codex's file may lie in another worktree
    return list(dict.fromkeys(map(str, paths)))


def _remove_if_empty_folder(path: str) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(path)
        _forget_created(path)


# Each path that `install` creates has a note of its own, since several hosts or scopes may share a folder.


def _note_if_missing(path: str) -> None:
    if not os.path.lexists(path) and (note := _created_note(path)):
        with contextlib.suppress(OSError):  # without the note, `uninstall` only leaves the path behind
            files.write(note, b"")


def _was_created(path: str) -> bool:
    return os.path.exists(_created_note(path))


def _forget_created(path: str) -> None:
    with contextlib.suppress(OSError):
        files.remove(_created_note(path))


def _created_note(path: str) -> str:
    return files.user_state("created-1", codec.digest(os.path.realpath(path)))


def _note_empty_keys(file: str, keys: list[str]) -> None:
    """Remember which empty lists the user had in the file, so that `uninstall` leaves them there."""
    with contextlib.suppress(OSError):  # without the note such a list is removed, which means the same to the host
        files.remove(_note_file(file))
        if keys:
            files.write(_note_file(file), codec.dumps(keys).encode())


def _note_file(file: str) -> str:
    return files.user_state("empty-keys-1", codec.digest(os.path.realpath(file)))


def may_be_committed(file: str) -> bool:
    """Return whether `git add -A` would take the file: it is tracked, or not ignored."""
    place, path = _locate(file)
    return place is not None and not Git(place.root).ignored([path])


def _exclude(file: str) -> bool:
    """Add the file to .git/info/exclude, and return whether that was needed and has worked.

    It does not work for a tracked file, or for one that a `.gitignore` includes again.
    """
    place, path = _locate(file)
    if place is None or not may_be_committed(file):
        return False
    before = _read(_exclude_file(place))
    files.write(_exclude_file(place), before + _exclude_lines(path))
    if may_be_committed(file):
        files.write(_exclude_file(place), before)
        return False
    return True


def _stop_excluding(file: str) -> None:
    place, path = _locate(file)
    if place is None:
        return
    before, our_lines, after = _read(_exclude_file(place)).partition(_exclude_lines(path))
    if not our_lines:
        return
    # All worktrees share the list, so the entry stays while any of them has a path of this machine in that file.
    for root in Git(place.root).worktrees():
        if b"/launch.py" in _read(f"{root}/{path}"):
            return
    if after and not before.endswith(b"\n"):
        before += b"\n"
    files.write(_exclude_file(place), before + after)


def _locate(file: str) -> tuple[Worktree | None, str]:
    """Return the worktree that holds the file, and the file's path within it."""
    file = os.path.realpath(file)
    place = worktree.holding(file)
    if place is None:
        return None, ""
    return place, place.relative(file) or ""


def _exclude_file(place: Worktree) -> str:
    return f"{place.common}/info/exclude"


def _exclude_lines(path: str) -> bytes:
    escaped = re.sub(rb"[][*?\\ ]", rb"\\\g<0>", os.fsencode(path))
    return _EXCLUDE_HEADING + b"/" + escaped + b"\n"


def _read(file: str) -> bytes:
    if not os.path.isfile(file):
        return b""
    return Path(file).read_bytes()
