"""The worktrees in which each session has an open turn, noted in the user's state folder, since `cwd` wanders.

A note is a symlink to the worktree, which is made and read in one step.
"""

from __future__ import annotations

import contextlib
import os

from ..base import clock, codec, files

_FORGOTTEN_AFTER = 30 * clock.DAY


def folder_of(session: str | None = None) -> str:
    """Return the folder of a session's notes, or the one above all sessions'; "" if the user has no state folder."""
    if session:
        return files.user_state("sessions-1", codec.digest(session))
    return files.user_state("sessions-1")


def _names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def roots(session: str) -> list[str]:
    """Return the roots of the worktrees in which a session has an open turn."""
    folder = folder_of(session)
    found = []
    for name in _names(folder):
        try:
            found.append(os.readlink(f"{folder}/{name}"))
        except OSError:  # its turn has just closed
            continue
    return found


def add(session: str, root: str) -> None:
    """Note that a session has an open turn in a worktree. Raises OSError."""
    if not (folder := folder_of(session)):
        raise OSError("HOME is not an absolute path")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        os.symlink(root, f"{folder}/{codec.digest(root)}")


def drop(session: str, root: str) -> bool:
    """Delete the note of a session's turn in a worktree, and tell whether there was one."""
    folder = folder_of(session)
    return bool(folder) and _remove(folder, codec.digest(root))


def prune() -> None:
    """Delete the notes of sessions that have not opened or closed a turn for a month."""
    top = folder_of()
    for session_digest in _names(top):
        folder = f"{top}/{session_digest}"
        if clock.now() - files.changed_at(folder) / files.SECOND_NS > _FORGOTTEN_AFTER:
            for name in _names(folder):
                _remove(folder, name)


def _remove(folder: str, name: str) -> bool:
    try:
        os.unlink(f"{folder}/{name}")
    except OSError:
        return False
    with contextlib.suppress(OSError):  # it notes other worktrees too
        os.rmdir(folder)
    return True
