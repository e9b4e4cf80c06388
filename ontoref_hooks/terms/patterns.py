"""Compiling gitignore patterns. The usual shapes become string tests, which spare the hook the import of `re`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

if TYPE_CHECKING:
    from .scope import Pattern

_WILD = r"*?\[\\"
_PATH = re.compile(rf"[^{_WILD}]*[^{_WILD}/ ]")
_TREE = re.compile(rf"((?:[^{_WILD}/]+/)*)(?:\*\*)?")
_SUFFIX = re.compile(rf"((?:[^{_WILD}/]+/)*)\*\*/\*([^{_WILD}/ ]+)")
_FOLDERS = re.compile(rf"(?:[^{_WILD}/]+/)*")
_BRACES = re.compile(r"(?<!\\)\{[^{}]*,[^{}]*\}")


def everything(level: str) -> list[Pattern]:
    return [(True, _prefix(level), "all", "")]


def compile_all(texts: Sequence[str], level: str) -> list[Pattern]:
    """Raises ValueError. A list that starts with an exclusion excludes from the whole level."""
    patterns = [_compile(text, level) for text in texts]
    return patterns if not patterns or patterns[0][0] else everything(level) + patterns


def narrowness(patterns: Sequence[Pattern]) -> int:
    return min((len(prefix) for include, prefix, _, _ in patterns if include), default=0)


def literal_paths(patterns: Sequence[Pattern]) -> list[str]:
    """The paths that are spelled out, without a wildcard. A bare name is taken to be at the top of its level."""
    return [prefix + name for include, prefix, test, name in patterns if include and test in ("path", "name")]


def _prefix(level: str) -> str:
    return "" if level == "." else f"{level}/"


def _compile(text: str, level: str) -> Pattern:
    include = not text.lstrip().startswith("!")
    body = (text if text.endswith("\\ ") else text.strip()).removeprefix("!")
    base = "" if body.startswith("//") else _prefix(level)
    if body in (".", "./", "/", "//"):
        return include, base, "all", ""
    if ".." in body.split("/"):
        raise ValueError(f"`{text}` cannot climb with `..`; start with // to go from the repository's root")
    if re.search(r"\w\\[\w*]", body):
        raise ValueError(f"`{text}` has a backslash, which escapes; separate folders with /")
    if _BRACES.search(body):
        raise ValueError(f"`{text}` has braces, which gitignore patterns do not expand; give one pattern for each")
    if re.search(r"[,;] |\*[,;]|[,;]\*", body):
        raise ValueError(f"`{text}` looks like several patterns; write them as a list")
    anchored = "/" in body.rstrip("/")
    body = re.sub(r"^\.?/+", "", body)
    regex = GitIgnoreSpecPattern.pattern_to_regex(f"/{body}" if anchored else f"**/{body}")[0]
    if not body or regex is None:
        raise ValueError(f"`{text}` is not a pattern that can match")
    if not anchored and _PATH.fullmatch(body):
        return include, base, "name", body
    body = body if anchored or body == "**" else f"**/{body}"
    if tree := _TREE.fullmatch(body):
        return include, base + tree[1], "all", ""
    if _PATH.fullmatch(body):
        return include, base + body, "path", ""
    if suffix := _SUFFIX.fullmatch(body):
        return include, base + suffix[1], "suffix", suffix[2]
    literal = _FOLDERS.match(body)
    # pathspec searches where it leaves off the ^, and its $ would also match before a newline that ends a name.
    regex = (regex[1:] if regex.startswith("^") else f".*{regex}").replace("|$)", r"|\Z)")
    return include, base + (literal[0] if literal else ""), "regex", re.escape(base) + regex
