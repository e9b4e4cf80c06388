"""Compiling gitignore patterns. The usual shapes become string tests, and no other shape backtracks."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence

from .model import Pattern

LONGEST = 1000  # characters in a pattern
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+[^\]]*+\]|.", re.DOTALL)
_WILD = r"*?\[\\"
_PATH = re.compile(rf"[^{_WILD}]*[^{_WILD}/ ]")
_TREE = re.compile(rf"((?:[^{_WILD}/]+/)*)(?:\*\*)?")
_SUFFIX = re.compile(rf"((?:[^{_WILD}/]+/)*)\*\*/\*([^{_WILD}/ ]+)")
_FOLDERS = re.compile(rf"(?:[^{_WILD}/]+/)*")
# What people write out of other habits. Each would be a valid pattern that quietly matches nothing.
_MISTAKES = {
    r"(^|/)\.\.(/|$)": "cannot climb with `..`; start with // to go from the repository's root",
    r"\w\\[\w*]": "has a backslash, which escapes; separate folders with /",
    r"(?<!\\)\{[^{}]*,[^{}]*\}": "has braces, which gitignore patterns do not expand; give one pattern for each",
    r"[,;] |\*[,;]|[,;]\*|\n": "looks like several patterns; write them as a list",
    r"\[:\w+:\]": "has a named class, which is not supported; give a range such as [a-z]",
}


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
    if len(text) > LONGEST:
        raise ValueError(f"`{text[:40]}…` is over the limit of {LONGEST:,} characters for a pattern")
    include = not text.lstrip().startswith("!")
    body = (text if text.endswith("\\ ") else text.strip()).removeprefix("!")
    base = "" if body.startswith("//") else _prefix(level)
    if body in (".", "./", "/", "//"):
        return include, base, "all", ""
    for mistake, advice in _MISTAKES.items():
        if re.search(mistake, body):
            raise ValueError(f"`{text}` {advice}")
    anchored = "/" in body.rstrip("/")
    body = re.sub(r"(^|/)\*\*/$", r"\1*/", re.sub(r"^\.?/+", "", body))  # to git, a last **/ is any folder, no file
    if not anchored and _PATH.fullmatch(body):
        return include, base, "name", body
    regex = _regex(body if anchored else f"**/{body}") if body else None
    if regex is None:
        raise ValueError(f"`{text}` is not a pattern that can match; a literal [ is written \\[")
    body = body if anchored or body == "**" else f"**/{body}"
    if tree := _TREE.fullmatch(body):
        return include, base + tree[1], "all", ""
    if _PATH.fullmatch(body):
        return include, base + body, "path", ""
    if suffix := _SUFFIX.fullmatch(body):
        return include, base + suffix[1], "suffix", suffix[2]
    literal = _FOLDERS.match(body)
    return include, base + (literal[0] if literal else ""), "regex", re.escape(base) + regex


def _regex(pattern: str) -> str | None:
    """To be matched from the start of a path; None if it is no pattern.

    Whatever follows a wildcard is taken at the first place where it fits, and never tried at another. That loses
    no match, since the next wildcard can take up the difference, and it keeps many stars as cheap as one.
    """
    names = re.sub(r"/\*\*$", "/*", pattern).removesuffix("/").split("/")
    runs = [""]  # of names, between one ** and the next
    try:
        for at, name in enumerate(names, 1):
            if name == "**":
                runs.append("")
            else:
                end = r"(?:/|\Z)" if at == len(names) and not pattern.endswith("/") else "/"
                runs[-1] += f"(?>{_name(name)}{end})"
        regex = runs[0] + "".join(f"(?>(?:[^/]++/)*?{run})" for run in runs[1:])
        with warnings.catch_warnings(action="error"):
            re.compile(regex)
    except (ValueError, re.error, FutureWarning):
        return None
    return regex


def _name(glob: str) -> str:
    pieces = [""]  # between one * and the next
    for token in _TOKEN.findall(glob):
        if token == "*":
            pieces.append("")
        elif token in ("[", "\\"):
            raise ValueError(glob)
        elif token.startswith("["):
            pieces[-1] += "(?!/)" + re.sub(r"^\[!", "[^", token).replace("\\", r"\\")
        else:
            pieces[-1] += "[^/]" if token == "?" else re.escape(token[-1])
    first, *rest = pieces
    return first + "".join(f"(?>[^/]*?{piece})" for piece in rest[:-1]) + (f"[^/]*{rest[-1]}" if rest else "")
