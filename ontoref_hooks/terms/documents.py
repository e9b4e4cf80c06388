"""Reads and parses one terms file. Each function raises ValueError with a cause that can follow the file's name."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections import Counter
from typing import Any

from ..base.notices import masked

LARGEST = 1 << 20
DEEPEST = 64
SUFFIXES = (".toml", ".json", ".ncl")
_TOO_DEEP = f"is nested deeper than the limit of {DEEPEST} levels"
_MAX_DOTS = 20_000
# A string that is not closed ends with its line or with the file, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'''
    r"""|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_KEY_OR_VALUE = re.compile(r"[^=,\n]++")
_MAX_WORD = 1000


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def read(file: str) -> bytes:
    if not os.path.isfile(file):
        raise ValueError("is not a regular file, or is a link to nothing")
    try:
        with open(file, "rb") as opened:
            data = opened.read(LARGEST + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(data) > LARGEST:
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
    _check_keys(text)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")  # Python 3.14 is the first to give these apart
        line_and_column = [int(number) for number in re.findall("[0-9]+", place)]
        raise ValueError(f"is not valid TOML: {cause} {_where(text, *line_and_column)}") from None


def _parse_json(text: str) -> object:
    """Use the standard library, since orjson would silently keep the last of two equal keys."""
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


def _check_keys(text: str) -> None:
    """Refuse TOML that is expensive to parse. tomllib's time and memory grow with the square of a key's parts."""
    bare = _STRING_OR_COMMENT.sub("", text)
    if any(key.count(".") > DEEPEST for key in _KEY_OR_VALUE.findall(bare)):
        raise ValueError(_TOO_DEEP)
    if bare.count(".") > _MAX_DOTS:
        raise ValueError(f"is over the limit of {_MAX_DOTS:,} dots in keys and numbers")
    if any(len(word) > _MAX_WORD for word in re.findall(r"\w+", bare)):
        raise ValueError(f"has a key or a number over the limit of {_MAX_WORD:,} characters")


def _check_depth(document: object) -> None:
    values = [document]
    for _ in range(DEEPEST + 1):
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
