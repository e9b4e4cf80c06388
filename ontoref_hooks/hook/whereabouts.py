"""The worktrees in which each session has an open turn, noted in the user's state folder, since `cwd` wanders."""

from __future__ import annotations

import os

from .. import clock, files, lean

_FORGOTTEN_AFTER = 30 * clock.DAY


def _folder(session: str | None = None) -> str:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return f"{home}/ontoref-hooks/sessions-1" + (f"/{lean.digest(session)}" if session else "")


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def roots(session: str) -> list[str]:
    folder = _folder(session)
    found = []
    for name in _names(folder):
        try:
            with open(f"{folder}/{name}", "rb", buffering=0) as file:
                found.append(os.fsdecode(file.read()))
        except OSError:  # its turn has just closed
            continue
    return found


def add(session: str, root: str) -> None:
    """Raises OSError."""
    folder = _folder(session)
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with open(f"{folder}/{lean.digest(root)}", "wb", buffering=0) as file:
        file.write(os.fsencode(root))


def drop(session: str, root: str) -> None:
    _remove(_folder(session), [lean.digest(root)])


def prune() -> None:
    for folder in (f"{_folder()}/{name}" for name in _names(_folder())):
        if clock.now() - files.changed_at(folder) / files.SECOND_NS > _FORGOTTEN_AFTER:
            _remove(folder, _names(folder))


def _remove(folder: str, names: list[str]) -> None:
    try:
        for name in names:
            files.remove(f"{folder}/{name}")
        os.rmdir(folder)
    except OSError:  # it notes other worktrees too; and a note that is left over does no harm
        pass
