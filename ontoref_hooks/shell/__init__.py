"""The one reader of shell commands: what would run, where, and what it plainly writes.

`steps` splits an ordinary command and `parse` any other. `reader` follows the steps of either as a shell would,
`wrappers` finds the real program, and `effects` says what that does. Modules that few commands need load late.
"""

from __future__ import annotations

import os

from .reader import Reader
from .script import Command, Script
from .words import MAX_TEXT, LimitReached, cleaned

__all__ = ["Command", "Script", "mentioned_paths", "read", "read_pattern"]

MAX_MENTIONS = 32
_MAX_PATH = 1024
_SEPARATORS = str.maketrans(dict.fromkeys(";&|<>()=`\"'", " "))


def read(text: str, cwd: str) -> Script:
    """What `text` would do if run in the absolute folder `cwd`. Never raises: `limit` says why reading stopped."""
    reader = Reader()
    try:
        reader.read(text, cwd)
    except LimitReached as limit:
        return reader.script.replace(opaque=True, limit=str(limit))
    except Exception as error:
        return reader.script.replace(opaque=True, limit=f"a fault of the shell reader: {error!r:.200}")
    return reader.script


def read_pattern(pattern: str) -> Script:
    """A line of the terms, read in a folder under which nothing lies, so that its globs stay as they are."""
    return read(pattern, "/dev/null")


def mentioned_paths(text: str, cwd: str) -> list[str]:
    """Absolute forms of the words that might be paths: those with a slash, then names that exist in `cwd`."""
    text = cleaned(text[:MAX_TEXT]).replace("${HOME}", "~").replace("$HOME", "~")
    spaced = [part for quote in "\"'" for part in text.split(quote, 2 * MAX_MENTIONS)[1::2] if " " in part]
    words = [word for word in dict.fromkeys(text.translate(_SEPARATORS).split() + spaced) if len(word) < _MAX_PATH]
    words = [word for word in words if not word.startswith(("-", "$", "/dev/")) and "://" not in word]
    paths = [word for word in words if "/" in word or word == "~"][:MAX_MENTIONS]
    names = [word for word in words if "/" not in word][: 2 * MAX_MENTIONS]
    paths += [name for name in names if os.path.lexists(os.path.join(cwd, name))]
    found = (os.path.normpath(os.path.join(cwd, os.path.expanduser(path))) for path in paths)
    return list(dict.fromkeys(found))[:MAX_MENTIONS]
