"""From a terms file's bytes to its keys and values. Each function raises ValueError with the cause."""

from __future__ import annotations

import json
import os
import tomllib
from collections import Counter
from typing import Any

LARGEST = 1 << 20
DEEPEST = 64
SUFFIXES = (".toml", ".json", ".ncl")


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
    too_deep = ValueError(f"is nested deeper than the limit of {DEEPEST} levels")
    try:
        document = tomllib.loads(text) if kind == ".toml" else json.loads(text, object_pairs_hook=_no_repeats)
    except RecursionError:
        raise too_deep from None
    except tomllib.TOMLDecodeError as error:
        last = f"line {len(text.splitlines())}, where the file ends"
        raise ValueError(f"is not valid TOML: {str(error).replace('end of document', last)}") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON: {error.msg} (at line {error.lineno}, column {error.colno})") from None
    layer = [document]
    for _ in range(DEEPEST):
        layer = [
            v for box in layer if isinstance(box, dict | list) for v in (box.values() if isinstance(box, dict) else box)
        ]
    if any(isinstance(item, dict | list) for item in layer):
        raise too_deep
    return document


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError(f"gives the key `{Counter(key for key, _ in pairs).most_common(1)[0][0]}` twice")
    return table
