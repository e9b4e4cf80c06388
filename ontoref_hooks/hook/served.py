"""Whether the plugin's server saw the prompt of the turn that now stops.

Tool events reach the hook only through that server, and a host lets them through in silence when it is dead. The Stop
comes as a command, and so can tell.
"""

import os
from contextlib import suppress

from ..base import codec, files
from ..base.notices import Notice
from . import open_turns

VARIABLE = "ONTOREF_HOOK_SERVED"  # set by the plugin for its commands


def note(session: str, prompt: str) -> None:
    """Record that the server has seen a session's prompt."""
    with suppress(OSError):  # the Stop will say so
        if file := _file(session):
            os.makedirs(os.path.dirname(file), mode=0o700, exist_ok=True)
            files.remove(file)
            os.symlink(codec.digest(prompt), file)


def missed(session: str, prompt: str) -> list[Notice]:
    """Return a notice if the plugin is in use and its server did not see this prompt."""
    with suppress(OSError):
        if VARIABLE not in os.environ or os.readlink(_file(session)) == codec.digest(prompt):
            return []
    text = "The plugin's server did not see this turn's prompt, so its work may not have been checked."
    text += " Reconnect the server, or run `ontoref-hook install`, which needs none."
    return [Notice(code="unchecked", subject="the plugin's server", text=text, about=None)]


def _file(session: str) -> str:
    folder = open_turns.folder_of(f"{session}\0prompt")  # beside the sessions' other notes, and pruned with them
    if not folder:
        return ""
    return f"{folder}/prompt"
