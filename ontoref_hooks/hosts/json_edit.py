"""Changing a JSON text that belongs to someone else: what keeps its value keeps its spelling, and comments stay."""

import json
import re
from typing import Any

from msgspec import Struct

_DECODER = json.JSONDecoder()
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_FILLER = re.compile(r"[\s\ufeff:]*")


class _Member(Struct):
    """Of an object or an array."""

    key: str | None
    value: Any
    gap: str  # space and comments, after the comma or bracket before it
    head: str  # an object's key, up to its value
    text: str
    trail: str = ""  # up to its comma


class _Style(Struct):
    indent: str
    newline: str


def without_comments(text: str) -> str:
    """All else stays at its line and column."""
    return _STRING_OR_COMMENT.sub(lambda found: re.sub(r"[^\n]", " ", found[1]) if found[1] else found[0], text)


def edited(text: str, wanted: Any) -> str:
    """`text`, which is valid JSON but for comments, with the fewest members rewritten that make it say `wanted`."""
    bare = without_comments(text)
    indented = re.search(r'\n([ \t]+)["\[{]', bare)
    style = _Style(indented[1] if indented else "  ", "\r\n" if "\r\n" in text else "\n")
    start = _skip(bare, 0)
    value, end = _DECODER.raw_decode(bare, start)
    return text[:start] + _edit(text[start:end], value, wanted, style, style.newline) + text[end:]


def _edit(text: str, value: Any, wanted: Any, style: _Style, margin: str) -> str:
    """`margin` starts a new line at this value's depth."""
    if value == wanted:
        return text
    if not (isinstance(value, dict | list) and type(value) is type(wanted)):
        return _spell(wanted, style, margin)
    (members, closing), inner = _members(text), margin + style.indent
    added = dict(wanted) if isinstance(wanted, dict) else dict(enumerate(wanted))
    parts, loose = [], ""  # comments that have lost their member, and go before the next
    for member in members:
        # An array keeps its order, so there only the first of what is still wanted can be this member.
        key = member.key if member.key is not None else next(iter(added), None)
        if key in added and (member.key is not None or added[key] == member.value):
            spelt = _edit(member.text, member.value, added.pop(key), style, inner)
            parts.append(_joined(loose, member.gap, inner) + member.head + spelt + member.trail)
            loose = ""
        else:
            within = _STRING_OR_COMMENT.findall(member.head + member.text + member.trail)
            loose = _joined(loose, member.gap, inner).rstrip() + "".join(inner + each for each in within if each)
    if added:  # a comment after the last member stays beside it
        loose = _joined(loose, closing, inner).rstrip()
        closing = closing[len(closing.rstrip()) :] if members or closing.strip() else margin
    for key, item in added.items():
        head = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        parts.append(loose + inner + head + _spell(item, style, inner))
        loose = ""
    inside = ",".join(parts) + _joined(loose, closing, margin)
    return text[0] + (inside if inside.strip() else "") + text[-1]


def _joined(comments: str, gap: str, margin: str) -> str:
    """A comment may run to the end of its line, so what follows starts a new one."""
    runs_on = "//" in comments.rpartition("\n")[2] and not gap.lstrip(" \t").startswith(("\n", "\r"))
    return comments + (margin if runs_on else "") + gap


def _members(text: str) -> tuple[list[_Member], str]:
    """With what stands before the closing bracket."""
    bare = without_comments(text)
    members: list[_Member] = []
    end = 1
    while (start := _skip(bare, end)) < len(text) - 1:
        if members:
            members[-1].trail, end = text[end:start], start + 1
            start = _skip(bare, end)
        gap, key, at = text[end:start], None, start
        if text[0] == "{":
            key, end = _DECODER.raw_decode(bare, start)
            at = _skip(bare, end)
        value, end = _DECODER.raw_decode(bare, at)
        members.append(_Member(key, value, gap, text[start:at], text[at:end]))
    return members, text[end:-1]


def _skip(text: str, at: int) -> int:
    filler = _FILLER.match(text, at)
    return filler.end() if filler else at


def _spell(value: Any, style: _Style, margin: str) -> str:
    return json.dumps(value, indent=style.indent).replace("\n", margin)
