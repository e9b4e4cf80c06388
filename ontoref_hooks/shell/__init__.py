"""The one reader of shell commands: what would run, where, and what it plainly writes.

`steps` splits an ordinary command and `parse` any other. `reader` follows the steps of either as a shell would,
`wrappers` finds the real program, and `effects` says what that does.
"""

from __future__ import annotations

import os

from .patterns import matches, parts_matching
from .reader import read, read_pattern
from .script import Command, Script
from .words import MAX_TEXT, cleaned

__all__ = ["Command", "Script", "matches", "mentioned_paths", "parts_matching", "read", "read_pattern"]

MAX_MENTIONS = 32
_MAX_PATH = 1024
_SEPARATORS = str.maketrans(dict.fromkeys(";&|<>()=`\"'", " "))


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
