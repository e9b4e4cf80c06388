"""Editing a user's JSON file in place. Values that do not change keep their formatting, and comments are kept."""

import json  # for raw_decode and any indent, which orjson lacks
import re
from typing import Any

from msgspec import Struct

DEFAULT_INDENT = "  "

_DECODER = json.JSONDecoder()
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\]|\\.)*+"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_FILLER = re.compile(r"[\s\ufeff:]*")


class _Member(Struct):
    """A member of an object or an array, with the text around it."""

    key: str | None  # None in an array
    value: Any
    gap: str  # space and comments, after the comma or bracket before it
    head: str  # an object's key, up to its value
    text: str
    trail: str = ""  # space and comments, up to its comma


class _Style(Struct):
    indent: str
    newline: str


def without_comments(text: str) -> str:
    """Return the text with each comment turned into spaces, so that all else stays at its line and column."""

    def blanked(found: re.Match[str]) -> str:
        if comment := found[1]:
            return re.sub(r"[^\n]", " ", comment)
        return found[0]

    return _STRING_OR_COMMENT.sub(blanked, text)


def indent_of(text: str) -> str:
    """Return one level of a JSON text's indentation, or "" if it has none."""
    if indented := re.search(r'\n([ \t]+)["\[{]', without_comments(text)):
        return indented[1]
    return ""


def edited(text: str, wanted: Any, indent: str = DEFAULT_INDENT) -> str:
    """Return `text`, which is JSON with comments, with as few members rewritten as make its value `wanted`.

    New members are indented as the others are, or by `indent` if the text has no indentation yet.
    """
    bare = without_comments(text)
    style = _Style(indent=indent_of(text) or indent, newline="\n")
    if "\r\n" in text:
        style.newline = "\r\n"
    start = _skip(bare, 0)
    value, end = _DECODER.raw_decode(bare, start)
    return text[:start] + _edit(text[start:end], value, wanted, style, style.newline) + text[end:]


def _edit(text: str, value: Any, wanted: Any, style: _Style, margin: str) -> str:
    """Return the `text` of `value`, changed to that of `wanted`. `margin` starts a new line at its depth."""
    if value == wanted:
        return text
    if not (isinstance(value, dict | list) and type(value) is type(wanted)):
        return _spell(wanted, style, margin)
    members, closing = _members(text)
    inner = margin + style.indent
    unwritten = dict(wanted) if isinstance(wanted, dict) else dict(enumerate(wanted))
    parts = []
    loose_comments = ""  # those of removed members, which go before the next member that stays

    for member in members:
        key = _key_among(unwritten, member)
        if key is None:
            loose_comments = _joined(loose_comments, member.gap, inner).rstrip() + _comments_within(member, inner)
        else:
            new_text = _edit(member.text, member.value, unwritten.pop(key), style, inner)
            parts.append(_joined(loose_comments, member.gap, inner) + member.head + new_text + member.trail)
            loose_comments = ""

    if unwritten:
        # A comment after the last member stays beside it, and only the space after that closes the bracket.
        loose_comments = _joined(loose_comments, closing, inner).rstrip()
        was_empty = not members and not closing.strip()
        closing = margin if was_empty else closing.removeprefix(closing.rstrip())
    for key, item in unwritten.items():
        head = f"{json.dumps(key)}: " if isinstance(key, str) else ""
        parts.append(loose_comments + inner + head + _spell(item, style, inner))
        loose_comments = ""

    inside = ",".join(parts) + _joined(loose_comments, closing, margin)
    if not inside.strip():
        inside = ""
    return text[0] + inside + text[-1]


def _key_among(unwritten: dict[Any, Any], member: _Member) -> str | int | None:
    """Return the key or index under which a member is still wanted, or None if it is to be removed."""
    if member.key is not None:
        return member.key if member.key in unwritten else None
    # An array keeps its order, so only the first item that is still unwritten can be this member.
    index: int | None = next(iter(unwritten), None)
    if index is not None and unwritten[index] == member.value:
        return index
    return None


def _comments_within(member: _Member, margin: str) -> str:
    found = _STRING_OR_COMMENT.findall(member.head + member.text + member.trail)
    return "".join(margin + comment for comment in found if comment)


def _joined(comments: str, gap: str, margin: str) -> str:
    """Return comments followed by a gap, with a new line between them if a // comment would swallow the gap."""
    last_line = comments.rpartition("\n")[2]
    starts_new_line = gap.lstrip(" \t").startswith(("\n", "\r"))
    if "//" in last_line and not starts_new_line:
        return comments + margin + gap
    return comments + gap


def _members(text: str) -> tuple[list[_Member], str]:
    """Return the members of an object or array, and the space and comments before its closing bracket."""
    bare = without_comments(text)
    members: list[_Member] = []
    end = 1
    while (start := _skip(bare, end)) < len(text) - 1:
        if members:  # `start` is at a comma
            members[-1].trail = text[end:start]
            end = start + 1
            start = _skip(bare, end)
        gap = text[end:start]
        key = None
        value_start = start
        if text[0] == "{":
            key, end = _DECODER.raw_decode(bare, start)
            value_start = _skip(bare, end)
        value, end = _DECODER.raw_decode(bare, value_start)
        members.append(_Member(key, value, gap, text[start:value_start], text[value_start:end]))
    return members, text[end:-1]


def _skip(text: str, at: int) -> int:
    """Return the first position from `at` that holds neither space nor a colon."""
    filler = _FILLER.match(text, at)
    assert filler  # the pattern matches an empty string
    return filler.end()


def _spell(value: Any, style: _Style, margin: str) -> str:
    return json.dumps(value, indent=style.indent).replace("\n", margin)
