"""Turns words into paths, by expanding braces and globs against the real file system.

A path that is only partly known stands for the folder that holds it.
"""

import os
from fnmatch import fnmatchcase

from .script import MAX_TEXT
from .words import ANYWHERE, EXPANDS, UNKNOWN, cleaned, is_exact, locate, shown

MAX_MATCHES = 256  # of one word; with more, the folder that holds them stands for them all
MAX_GLOBS = 16  # in one command
MAX_ENTRIES = 20_000  # that one glob may look at
MAX_MENTIONS = 32

_MAX_BRACE_STEPS = 4 * MAX_MATCHES
_LONGEST_RANGE = 19  # characters, as in `1..3`
_LONGEST_PATH = 4096
_LONGEST_MENTION = 1024
_TEMPORARY_SOURCES = ("$TMPDIR", "${TMPDIR", "$(mktemp", "`mktemp", "$XDG_RUNTIME_DIR", "$RUNNER_TEMP")
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/private/tmp")
_PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(";&|<>()=`\"'", " "))


class _CannotExpand(Exception):
    """A word's matches are unknown, or too many to list."""


def mentioned_paths(text: str, cwd: str) -> list[str]:
    """Return, as absolute paths, the words that might be paths: those with a slash, then names that exist in `cwd`."""
    text = cleaned(text[:MAX_TEXT]).replace("${HOME}", "~").replace("$HOME", "~")
    words = text.translate(_PUNCTUATION_TO_SPACES).split()
    for quote in "\"'":
        quoted_parts = text.split(quote, 2 * MAX_MENTIONS)[1::2]
        words += [part for part in quoted_parts if " " in part]
    words = [word for word in dict.fromkeys(words) if _may_be_path(word)]

    paths = [word for word in words if "/" in word or word == "~"][:MAX_MENTIONS]
    bare_names = [word for word in words if "/" not in word][: 2 * MAX_MENTIONS]
    paths += [name for name in bare_names if os.path.lexists(os.path.join(cwd, name))]
    absolute = [os.path.normpath(os.path.join(cwd, os.path.expanduser(path))) for path in paths]
    return list(dict.fromkeys(absolute))[:MAX_MENTIONS]


def _may_be_path(word: str) -> bool:
    return len(word) < _LONGEST_MENTION and not word.startswith(("-", "$", "/dev/")) and "://" not in word


def reached_by_write(word: str, folder: str) -> list[str]:
    """Return the absolute paths that a write to `word` reaches.

    For a path that is only partly known, such as `out/$name`, that is the folder which holds it, or else ANYWHERE.
    """
    paths = []
    for match in _expand(word, folder):
        path = locate(match, folder)
        if is_exact(path):
            paths.append(path)
        elif enclosing := _enclosing_folder(path):
            paths.append(enclosing)
    return [path for path in paths if not path.startswith("/dev/")]


def _enclosing_folder(path: str) -> str | None:
    """Return the known folder that holds a partly known path, ANYWHERE if there is none, and None for a temp file."""
    known, _, source = path.partition(UNKNOWN)
    if not known and source.startswith(_TEMPORARY_SOURCES):
        return None
    folder = os.path.dirname(known.partition(EXPANDS)[0])
    if folder in ("", "/"):
        return ANYWHERE
    if folder in _TEMPORARY_FOLDERS or folder == os.environ.get("TMPDIR", "").rstrip("/"):
        return None
    return folder


def expand_all(words: list[str], folder: str) -> list[str]:
    """Expand the braces and globs of each word, unless there are so many that it would take long."""
    if sum(EXPANDS in word for word in words) > MAX_GLOBS:
        return words
    return [match for word in words for match in _expand(word, folder)]


def _expand(word: str, folder: str) -> list[str]:
    """Return the words that a shell would make of this one. If they are unknown or too many, return it as it is."""
    if EXPANDS not in word or UNKNOWN in word or len(word) > _LONGEST_PATH:
        return [word]
    matches = []
    try:
        for choice in _expand_braces(word):
            matches += _expand_glob(choice, folder) or [shown(choice)]
    except _CannotExpand:
        return [word]
    if len(matches) > MAX_MATCHES:
        return [word]
    return matches


def _expand_braces(word: str) -> list[str]:
    done: list[str] = []
    stack = [word]
    for _ in range(_MAX_BRACE_STEPS):
        if not stack:
            return list(dict.fromkeys(done))
        # The last opening brace has no other inside it, so it is expanded first.
        before, brace, rest = stack.pop().rpartition(EXPANDS + "{")
        inside, closing, after = rest.partition("}")
        if not brace:
            done.append(rest)
        elif closing and (items := _brace_items(inside)):
            stack += [before + item + after for item in reversed(items)]
        else:
            stack.append(before + "{" + rest)
    raise _CannotExpand


def _brace_items(inside: str) -> list[str]:
    """Return the items of `a,b` or `1..3`. Other text has none."""
    if inside.count(",") > MAX_MATCHES:
        raise _CannotExpand
    if "," in inside:
        return inside.split(",")
    first, dots, last = inside.partition("..")
    if not dots:
        return []
    is_numeric = first.isdecimal() and last.isdecimal() and len(inside) <= _LONGEST_RANGE
    if not is_numeric or not 0 <= int(last) - int(first) < MAX_MATCHES:
        raise _CannotExpand
    numbers = [str(number) for number in range(int(first), int(last) + 1)]
    if first.startswith("0"):
        return [number.zfill(len(first)) for number in numbers]
    return numbers


def _expand_glob(word: str, folder: str) -> list[str]:
    """Return the existing paths that a glob matches, as the shell would spell them."""
    if not any(EXPANDS + wildcard in word for wildcard in "*?["):
        return []
    if UNKNOWN in folder and not word.startswith("/"):
        raise _CannotExpand
    prefixes = [""]  # the matches of the parts so far, each with a slash at its end
    entries_seen = 0
    for part in word.split("/"):
        if EXPANDS not in part:
            prefixes = [f"{prefix}{part}/" for prefix in prefixes]
            continue
        pattern = _fnmatch_pattern(part)
        parents, prefixes = prefixes, []
        for parent in parents:
            entries = _list_folder(os.path.join(folder, parent))
            entries_seen += len(entries) + 1
            if entries_seen > MAX_ENTRIES:
                raise _CannotExpand
            if not part.startswith("."):
                entries = [name for name in entries if not name.startswith(".")]
            prefixes += [f"{parent}{name}/" for name in entries if fnmatchcase(name, pattern)]
    paths = [prefix[:-1] for prefix in prefixes]
    return [path for path in paths if os.path.lexists(os.path.join(folder, path))]


def _fnmatch_pattern(part: str) -> str:
    """Return a part of a path for fnmatch, with the wildcards that were quoted escaped."""
    pattern = ""
    previous = ""
    for character in part:
        if character in "*?[" and previous != EXPANDS:
            pattern += f"[{character}]"
        else:
            pattern += character
        previous = character
    return shown(pattern)


def _list_folder(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
