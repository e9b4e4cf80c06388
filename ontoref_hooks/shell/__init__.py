"""The one reader of shell commands: what would run, where, and what it plainly writes.

`parse` makes statements of the text, and `reader` follows them as a shell would. `wrappers` finds each one's real
program, and `effects` says what that does.
"""

import os

from .matching import matches, parts_matching
from .reader import parse_text, read, read_pattern
from .script import Command, Script
from .statements import Form, Statement
from .words import MAX_TEXT, Options, cleaned, is_assignment, is_known, shown, spelled, unquoted
from .wrappers import known_as, unwrap

__all__ = [
    "Command",
    "Form",
    "Options",
    "Script",
    "Statement",
    "is_assignment",
    "is_known",
    "known_as",
    "matches",
    "mentioned_paths",
    "parse_text",
    "parts_matching",
    "read",
    "read_pattern",
    "shown",
    "spelled",
    "unquoted",
    "unwrap",
]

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
