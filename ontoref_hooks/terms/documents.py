"""Reads and parses the terms' files, and records their stamps (see `files.stamp`) to show later whether they changed.

A file that cannot be read raises ValueError. Its message is worded to follow the file's name: "is not UTF-8".
"""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..base import files
from ..base.notices import masked
from ..repo.worktree import Worktree
from .model import Fault

_MAX_BYTES = 1 << 20
_MAX_DEPTH = 64
SUFFIXES = (".toml", ".json", ".ncl")
_TOO_DEEP = f"is nested deeper than the limit of {_MAX_DEPTH} levels"
_MAX_DOTS = 20_000
# A string that is not closed ends with its line or with the file, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'''
    r"""|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_KEY_OR_VALUE = re.compile(r"[^=,\n]++")
_MAX_WORD = 1000

_NEAR_MISSES = (".yaml", ".yml", ".jsonc", ".json5", ".tml", ".toml.txt", ".json.txt")
_MAX_CAUSES = 5  # for one file


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def read(file: str) -> bytes:
    if not os.path.isfile(file):
        raise ValueError("is not a regular file, or is a link to nothing")
    try:
        with open(file, "rb") as opened:
            data = opened.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise ValueError("is over the limit of 1 MiB for a terms file")
    return data


def decode(data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"is not UTF-8 (at line {line}); save it as UTF-8") from None
    if "\0" in text:
        raise ValueError("holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return text


def parse(data: bytes, suffix: str) -> object:
    """Return the keys and values of a file, which is TOML if its suffix is `.toml`, and otherwise JSON."""
    text = decode(data)
    parser = _parse_json
    if suffix == ".toml":
        parser = _parse_toml
    try:
        document = parser(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    _check_depth(document)
    return document


def _parse_toml(text: str) -> object:
    _refuse_expensive_toml(text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")  # Before Python 3.14, only the text has the place.
        line_and_column = [int(number) for number in re.findall("[0-9]+", place)]
        raise ValueError(f"is not valid TOML: {cause} {_where(text, *line_and_column)}") from None


def _parse_json(text: str) -> object:
    """Parse JSON with the standard library, since orjson would silently keep the last of two equal keys."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeated_keys)
    except json.JSONDecodeError as error:
        cause = error.msg
        around_error = text[: error.pos].rstrip()[-1:] + text[error.pos : error.pos + 1]
        if around_error in (",}", ",]"):
            cause = "it allows no comma after the last item"
        raise ValueError(f"is not valid JSON: {cause} {_where(text, error.lineno, error.colno)}") from None


def _where(text: str, line: int = 0, column: int = 0) -> str:
    """Describe an error's place, and spell out what stands there: it is often a character that cannot be seen."""
    if not text.strip():
        return "(it is empty)"
    if not line:
        last_line = text.removesuffix("\n").count("\n") + 1
        return f"(at line {last_line}, where the file ends)"
    lines = text.replace("\r\n", "\n").split("\n")
    rest = lines[line - 1][column - 1 :]
    if not rest:
        return f"(at line {line}, column {column})"
    return f"(at line {line}, column {column}: {masked(rest)[:20]!r})"


def _refuse_expensive_toml(text: str) -> None:
    """Refuse TOML that is expensive to parse. tomllib's time and memory grow with the square of a key's parts."""
    bare = _STRING_OR_COMMENT.sub("", text)
    if any(key.count(".") > _MAX_DEPTH for key in _KEY_OR_VALUE.findall(bare)):
        raise ValueError(_TOO_DEEP)
    if bare.count(".") > _MAX_DOTS:
        raise ValueError(f"is over the limit of {_MAX_DOTS:,} dots in keys and numbers")
    if any(len(word) > _MAX_WORD for word in re.findall(r"\w+", bare)):
        raise ValueError(f"has a key or a number over the limit of {_MAX_WORD:,} characters")


def _check_depth(document: object) -> None:
    values = [document]
    for _ in range(_MAX_DEPTH + 1):
        containers = [value for value in values if isinstance(value, dict | list)]
        if not containers:
            return
        values = []
        for container in containers:
            if isinstance(container, dict):
                values += container.values()
            else:
                values += container
    raise ValueError(_TOO_DEEP)


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"gives the key `{key}` twice")
    return table


class TermsReader:
    """Reads the files of one compilation, and collects their faults.

    A path is absolute, or relative to the repository's root. Each file is stamped before it is read, and read once.
    """

    def __init__(self, worktree: Worktree) -> None:
        self.worktree = worktree
        self.stamps: dict[str, str] = {}
        self.faults: list[Fault] = []
        self._bytes: dict[str, bytes] = {}

    def fault(self, path: str, *causes: object) -> None:
        self.faults += (Fault(path=path, cause=str(cause)) for cause in causes[:_MAX_CAUSES])

    def watch(self, path: str) -> bool:
        """Record that the terms depend on a path, and return whether it exists."""
        file = os.path.join(self.worktree.root, path)
        stamp = self.stamps.setdefault(file, files.stamp(file))
        return bool(stamp) or os.path.lexists(file)

    def read(self, path: str) -> bytes:
        """Return a file's bytes, or raise ValueError."""
        file = os.path.join(self.worktree.root, path)
        if file not in self._bytes:
            self.watch(file)
            self._bytes[file] = read(file)
        return self._bytes[file]

    def optional(self, path: str) -> bytes | None:
        """Return a file's bytes, or None if it is missing. One that cannot be read is a fault, and counts as empty."""
        # The folder's stamp changes when the file is created, and one stamp serves all the files that are missing.
        self.watch(os.path.dirname(path))
        if not os.path.lexists(self.worktree.path(path)):
            return None
        try:
            return self.read(path)
        except ValueError as error:
            self.fault(path, error)
            return self._bytes.setdefault(self.worktree.path(path), b"")

    def listing(self, folder: str, *, report_near_misses: bool = True) -> Iterator[str]:
        """Yield the terms files in a folder, at any depth. A near miss is a file with a suffix such as .yaml."""
        if not self.watch(folder):
            return
        try:
            entries = sorted(os.scandir(self.worktree.path(folder)), key=lambda entry: entry.name)
        except OSError as error:
            self.fault(folder, f"cannot be listed: {error.strerror}")
            return
        for entry in entries:
            if entry.name.startswith("."):
                continue
            path = f"{folder}/{entry.name}"
            # Only the archive may be a link to a folder, so that no link leads round in a circle.
            is_the_archive = entry.name == "archive" and "archive" not in folder.split("/")
            if entry.is_dir(follow_symlinks=is_the_archive):
                yield from self.listing(path, report_near_misses=report_near_misses)
            elif suffix(path) in SUFFIXES:
                yield path
            elif report_near_misses and path.lower().endswith(_NEAR_MISSES):
                self.fault(path, "is not read, since terms end in .toml, .json or .ncl")
