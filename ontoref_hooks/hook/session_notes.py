"""What is noted of each session in the user's state folder, since an event's `cwd` wanders.

The notes say in which worktrees it has an open turn, and which prompt the plugin's server saw last. A note is a
symlink, which is made and read in one step.
"""

from __future__ import annotations

import contextlib
import os
from contextlib import suppress

from ..base import clock, codec, files
from ..base.notices import Notice

_FORGOTTEN_AFTER = 30 * clock.DAY


SERVED_VARIABLE = "ONTOREF_HOOK_SERVED"  # set by the plugin for its commands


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


def open_turn_roots(session: str) -> list[str]:
    """Return the roots of the worktrees in which a session has an open turn."""
    folder = folder_of(session)
    found = []
    for name in _names(folder):
        try:
            found.append(os.readlink(f"{folder}/{name}"))
        except OSError:  # its turn has just closed
            continue
    return found


def add_open_turn(session: str, root: str) -> None:
    """Note that a session has an open turn in a worktree. Raises OSError."""
    if not (folder := folder_of(session)):
        raise OSError("HOME is not an absolute path")
    os.makedirs(folder, mode=0o700, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        os.symlink(root, f"{folder}/{codec.digest(root)}")


def drop_open_turn(session: str, root: str) -> bool:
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


# Whether the plugin's server saw the prompt of the turn that now stops.
#
# Tool events reach the hook only through that server, and a host lets them through in silence when it is dead. The Stop
# comes as a command, and so can tell.


def note_served_prompt(session: str, prompt: str) -> None:
    """Record that the server has seen a session's prompt."""
    with suppress(OSError):  # the Stop will say so
        if file := _prompt_note(session):
            os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)
            files.remove(file)
            os.symlink(codec.digest(prompt), file)


def unserved_prompt_notices(session: str, prompt: str) -> list[Notice]:
    """Return a notice if the plugin is in use and its server did not see this prompt."""
    with suppress(OSError):
        if SERVED_VARIABLE not in os.environ or os.readlink(_prompt_note(session)) == codec.digest(prompt):
            return []
    text = "The plugin's server did not see this turn's prompt, so its work may not have been checked."
    text += " Reconnect the server, or run `ontoref-hook install`, which needs none."
    return [Notice(code="unchecked", subject="the plugin's server", text=text, about=None)]


def _prompt_note(session: str) -> str:
    folder = folder_of(f"{session}\0prompt")  # beside the sessions' other notes, and pruned with them
    if not folder:
        return ""
    return f"{folder}/prompt"
