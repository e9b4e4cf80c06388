"""From marked words to paths: braces, globs against the real file system, and bounds for what is unknown."""

import os
from fnmatch import fnmatchcase

from .words import ANYWHERE, GAP, LIVE, locate, shown

MAX_MATCHES = 256  # of one word; with more, the folder that holds them stands for them
MAX_GLOBS = 16  # of one command
MAX_ENTRIES = 20_000  # that one glob may look at

_LONGEST_PATH = 4096
_TEMPORARY_SOURCES = ("$TMPDIR", "${TMPDIR", "$(mktemp", "`mktemp", "$XDG_RUNTIME_DIR", "$RUNNER_TEMP")
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/private/tmp")


class _TooMany(Exception):
    pass


def written(word: str, folder: str) -> list[str]:
    """The absolute paths that a write to `word` reaches, or the folder that bounds them, or `ANYWHERE`."""
    paths = []
    for path in (locate(match, folder) for match in _expand(word, folder)):
        known, gap, source = path.partition(GAP)
        if not gap and LIVE not in path:
            paths.append(path)
        elif not known and source.startswith(_TEMPORARY_SOURCES):
            continue
        elif (bound := os.path.dirname(known.partition(LIVE)[0])) in ("", "/"):
            paths.append(ANYWHERE)
        elif bound not in (*_TEMPORARY_FOLDERS, os.environ.get("TMPDIR", "").rstrip("/")):
            paths.append(bound)
    return [path for path in paths if not path.startswith("/dev/")]


def expand_all(words: list[str], folder: str) -> list[str]:
    """Each word expanded, unless there are so many globs that it would take long."""
    if sum(LIVE in word for word in words) > MAX_GLOBS:
        return words
    return [match for word in words for match in _expand(word, folder)]


def _expand(word: str, folder: str) -> list[str]:
    """The words that a shell would make of one. It stays marked if they are unknown or too many."""
    if LIVE not in word or GAP in word or len(word) > _LONGEST_PATH:
        return [word]
    try:
        matches = [match for choice in _choices(word) for match in _matches(choice, folder) or [shown(choice)]]
    except _TooMany:
        return [word]
    return matches if len(matches) <= MAX_MATCHES else [word]


def _choices(word: str) -> list[str]:
    """Brace expansion. The last opening brace has none inside it, so it goes first."""
    done: list[str] = []
    pending = [word]
    for _ in range(4 * MAX_MATCHES):
        if not pending:
            return list(dict.fromkeys(done))
        before, brace, rest = pending.pop().rpartition(LIVE + "{")
        inside, closing, after = rest.partition("}")
        if not brace:
            done.append(rest)
        elif closing and (items := _items(inside)):
            pending += [before + item + after for item in reversed(items)]
        else:
            pending.append(before + "{" + rest)
    raise _TooMany


def _items(inside: str) -> list[str]:
    if inside.count(",") > MAX_MATCHES:
        raise _TooMany
    if "," in inside:
        return inside.split(",")
    first, dots, last = inside.partition("..")
    if not dots:
        return []
    if not (first.isdecimal() and last.isdecimal() and len(inside) < 20 and 0 <= int(last) - int(first) < MAX_MATCHES):
        raise _TooMany
    width = len(first) if first.startswith("0") else 0
    return [str(number).zfill(width) for number in range(int(first), int(last) + 1)]


def _matches(word: str, folder: str) -> list[str]:
    if not any(LIVE + wildcard in word for wildcard in "*?["):
        return []
    if GAP in folder and not word.startswith("/"):
        raise _TooMany
    found, seen = [""], 0
    for part in word.split("/"):
        if LIVE not in part:
            found = [f"{path}{part}/" for path in found]
            continue
        glob, above, found = _glob(part), found, []
        for path in above:
            entries = _entries(os.path.join(folder, path))
            if (seen := seen + len(entries) + 1) > MAX_ENTRIES:
                raise _TooMany
            visible = (name for name in entries if part.startswith(".") or not name.startswith("."))
            found += [f"{path}{name}/" for name in visible if fnmatchcase(name, glob)]
    return [path[:-1] for path in found if os.path.lexists(os.path.join(folder, path[:-1]))]


def _glob(part: str) -> str:
    """The part for fnmatch, to which a quoted wildcard must be escaped."""
    pairs = zip(" " + part, part, strict=False)
    return shown("".join(f"[{this}]" if this in "*?[" and last != LIVE else this for last, this in pairs))


def _entries(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
