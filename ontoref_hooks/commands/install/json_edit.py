"""Changing a JSON text that belongs to someone else: what keeps its value keeps its spelling and its place."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_FILLER = re.compile(r"[\s\ufeff:]*")


class _Member(NamedTuple):
    """Of an object or an array."""

    key: str | None
    value: Any
    lead: str  # from the comma or bracket before it, up to its value
    text: str
    trail: str


class _Style(NamedTuple):
    indent: str
    newline: str


def edited(text: str, wanted: Any) -> str:
    """`text`, which is valid JSON, with the fewest members rewritten that make it say `wanted`."""
    indented = re.search(r"\n([ \t]+)\S", text)
    style = _Style(indented[1] if indented else "  ", "\r\n" if "\r\n" in text else "\n")
    start = _skip(text, 0)
    value, end = _DECODER.raw_decode(text, start)
    return text[:start] + _edit(text[start:end], value, wanted, style, style.newline) + text[end:]


def _edit(text: str, value: Any, wanted: Any, style: _Style, margin: str) -> str:
    """`margin` starts a new line at this value's depth."""
    if value == wanted:
        return text
    if not (value and wanted and isinstance(value, dict | list) and type(value) is type(wanted)):
        return _spell(wanted, style, margin)
    members, inner = _members(text), margin + style.indent
    closing = members[-1].trail
    members[-1] = members[-1]._replace(trail="")
    parts = []
    if isinstance(wanted, dict):
        for key, old, lead, spelt, trail in members:
            if key in wanted:
                parts.append(lead + _edit(spelt, old, wanted[key], style, inner) + trail)
        added = (key for key in wanted if key not in value)
        parts += (f"{inner}{_spell(key, style, inner)}: {_spell(wanted[key], style, inner)}" for key in added)
    else:
        for item in wanted:
            if kept := next((member for member in members if member.value == item), None):
                members.remove(kept)
            parts.append(kept.lead + kept.text + kept.trail if kept else inner + _spell(item, style, inner))
    return text[0] + ",".join(parts) + closing + text[-1]


def _members(text: str) -> list[_Member]:
    members, mark = [], 0
    while mark < len(text) - 1:
        key, start = None, _skip(text, mark + 1)
        if text[0] == "{":
            key, end = _DECODER.raw_decode(text, start)
            start = _skip(text, end)
        value, end = _DECODER.raw_decode(text, start)
        lead, mark = text[mark + 1 : start], _skip(text, end)
        members.append(_Member(key, value, lead, text[start:end], text[end:mark]))
    return members


def _skip(text: str, at: int) -> int:
    filler = _FILLER.match(text, at)
    return filler.end() if filler else at


def _spell(value: Any, style: _Style, margin: str) -> str:
    return json.dumps(value, indent=style.indent).replace("\n", margin)
