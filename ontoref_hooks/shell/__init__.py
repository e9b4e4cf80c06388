"""Reads shell commands without running them: what would run, in which folder, and what it would write.

`parse` turns the text into statements, and `reader` follows them as a shell would. `wrappers` finds the real program
of each command, and `effects` says what that program does. `matching` compares the result with a pattern of the terms.
"""

from .matching import matches, parts_matching
from .paths import MAX_MENTIONS, mentioned_paths
from .reader import parse_text, read, read_pattern
from .script import Command, Form, Script, ShellStatement
from .words import Options, is_assignment, is_known, shown, spelled, unquoted
from .wrappers import known_as, unwrap

__all__ = [
    "MAX_MENTIONS",
    "Command",
    "Form",
    "Options",
    "Script",
    "ShellStatement",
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
