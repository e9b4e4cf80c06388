"""From a terms file's bytes to its keys and values. Each function raises ValueError with the cause."""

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
_MOST_DOTS = 20_000
# A string that is not closed ends with its line or with the file, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]++|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]++|\\.)*+"?'''
    r"""|'''(?:[^']++|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_KEY_OR_VALUE = re.compile(r"[^=,\n]++")
_LONGEST_WORD = 1000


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


def parse(data: bytes, kind: str) -> object:
    text = decode(data)
    if kind == ".toml":
        _check_keys(text)
    try:
        document = tomllib.loads(text) if kind == ".toml" else json.loads(text, object_pairs_hook=_no_repeats)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        cause, _, place = str(error).rpartition(" (at ")  # Python 3.14 is the first to give these apart
        where = _where(text, *map(int, re.findall("[0-9]+", place)))
        raise ValueError(f"is not valid TOML: {cause} {where}") from None
    except json.JSONDecodeError as error:
        stumbled_on = text[: error.pos].rstrip()[-1:] + text[error.pos : error.pos + 1]
        cause = "it allows no comma after the last item" if stumbled_on in (",}", ",]") else error.msg
        raise ValueError(f"is not valid JSON: {cause} {_where(text, error.lineno, error.colno)}") from None
    _check_depth(document)
    return document


def _where(text: str, line: int = 0, column: int = 0) -> str:
    """With what stands there spelled out, since the cause is often a character that cannot be seen."""
    if not text.strip():
        return "(it is empty)"
    lines = text.replace("\r\n", "\n").split("\n")
    if not line:
        return f"(at line {len(lines) - (not lines[-1])}, where the file ends)"
    rest = lines[line - 1][column - 1 :]
    return f"(at line {line}, column {column}" + (f": {masked(rest)[:20]!r})" if rest else ")")


def _check_keys(text: str) -> None:
    """tomllib's time and memory grow with the square of a dotted key's parts, so those are counted first."""
    bare = _STRING_OR_COMMENT.sub("", text)
    if any(key.count(".") > DEEPEST for key in _KEY_OR_VALUE.findall(bare)):
        raise ValueError(_TOO_DEEP)
    if bare.count(".") > _MOST_DOTS:
        raise ValueError(f"is over the limit of {_MOST_DOTS:,} dots in keys and numbers")
    if any(len(word) > _LONGEST_WORD for word in re.findall(r"\w+", bare)):
        raise ValueError(f"has a key or a number over the limit of {_LONGEST_WORD:,} characters")


def _check_depth(document: object) -> None:
    layer = [document]
    for _ in range(DEEPEST + 1):
        boxes = [item for item in layer if isinstance(item, dict | list)]
        if not boxes:
            return
        layer = [item for box in boxes for item in (box.values() if isinstance(box, dict) else box)]
    raise ValueError(_TOO_DEEP)


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError(f"gives the key `{Counter(key for key, _ in pairs).most_common(1)[0][0]}` twice")
    return table
