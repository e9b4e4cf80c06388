"""Compiles gitignore patterns, and matches paths against them.

The usual shapes become string tests, and no shape backtracks. pathspec is not used for this, because its regular
expressions backtrack: each star in `*a*a*a*b` multiplies the time for a long name by about ten. Stored digests also
cover the compiled form, so it must not change.
"""

from __future__ import annotations

import re
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from .model import Contract, Pattern

MAX_LENGTH = 1000  # characters in a pattern
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+[^\]]*+\]|.", re.DOTALL)  # an escape, a [class] or one character
_WILD = r"*?\[\\"
_PLAIN_PATH = re.compile(rf"[^{_WILD}]*[^{_WILD}/ ]")  # src/app.py
_WHOLE_FOLDER = re.compile(rf"((?:[^{_WILD}/]+/)*)(?:\*\*)?")  # src/ or src/**
_BY_SUFFIX = re.compile(rf"((?:[^{_WILD}/]+/)*)\*\*/\*([^{_WILD}/ ]+)")  # src/**/*.py
_LEADING_FOLDERS = re.compile(rf"(?:[^{_WILD}/]+/)*")
# Habits from other tools, with advice for each. Each would be a valid pattern that silently matches nothing.
_MISTAKES = {
    r"(^|/)\.\.(/|$)": "cannot climb with `..`; start with // to go from the repository's root",
    r"\w\\[\w*]": "has a backslash, which escapes; separate folders with /",
    r"(?<!\\)\{[^{}]*,[^{}]*\}": "has braces, which gitignore patterns do not expand; give one pattern for each",
    r"[,;] |\*[,;]|[,;]\*|\n": "looks like several patterns; write them as a list",
    r"\[:\w+:\]": "has a named class, which is not supported; give a range such as [a-z]",
}

_LAST_CHARACTER = "\U0010ffff"  # a prefix followed by this sorts after the paths that start with the prefix


def everything(level: str) -> list[Pattern]:
    """Return patterns that match every path in a level."""
    return [(True, _prefix(level), "all", "")]


def compile_all(texts: Sequence[str], level: str) -> list[Pattern]:
    """Compile a list, or raise ValueError. A list that starts with an exclusion excludes from the whole level."""
    patterns = [_compile(text, level) for text in texts]
    if texts and _is_exclusion(texts[0]):
        return everything(level) + patterns
    return patterns


def narrowness(patterns: Sequence[Pattern]) -> int:
    """Return a number that is higher for patterns that look at fewer paths."""
    return min((len(prefix) for include, prefix, _, _ in patterns if include), default=0)


def literal_paths(patterns: Sequence[Pattern]) -> list[str]:
    """Return the paths that are spelled out without a wildcard. A bare name is taken to be at the top of its level."""
    return [prefix + name for include, prefix, test, name in patterns if include and test in ("path", "name")]


def _prefix(level: str) -> str:
    if level == ".":
        return ""
    return f"{level}/"


def _is_exclusion(text: str) -> bool:
    return text.lstrip().startswith("!")


def _compile(text: str, level: str) -> Pattern:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"`{text[:40]}…` is over the limit of {MAX_LENGTH:,} characters for a pattern")
    include = not _is_exclusion(text)
    body = text
    if not text.endswith("\\ "):  # an escaped space at the end is part of the name
        body = text.strip()
    body = body.removeprefix("!")
    base = _prefix(level)
    if body.startswith("//"):
        base = ""
    if body in (".", "./", "/", "//"):
        return include, base, "all", ""

    for mistake, advice in _MISTAKES.items():
        if re.search(mistake, body):
            raise ValueError(f"`{text}` {advice}")
    try:
        return _cheapest_test(include, base, body)
    except (ValueError, re.error, FutureWarning):
        raise ValueError(f"`{text}` is not a pattern that can match; a literal [ is written \\[") from None


def _cheapest_test(include: bool, base: str, body: str) -> Pattern:
    """Return the pattern with the fastest test that means the same as `body`. `base` is the folder it applies in."""
    is_anchored = "/" in body.rstrip("/")
    body = re.sub(r"^\.?/+", "", body)
    body = re.sub(r"(^|/)\*\*/$", r"\1*/", body)  # to git, a last **/ is any folder, and no file
    if not body:
        raise ValueError("it is empty")
    if not is_anchored and _PLAIN_PATH.fullmatch(body):
        return include, base, "name", body
    if not is_anchored and body != "**":
        body = f"**/{body}"

    regex = _path_regex(body)  # made even where it is not needed, since that rejects a malformed pattern
    if match := _WHOLE_FOLDER.fullmatch(body):
        return include, base + match[1], "all", ""
    if _PLAIN_PATH.fullmatch(body):
        return include, base + body, "path", ""
    if match := _BY_SUFFIX.fullmatch(body):
        return include, base + match[1], "suffix", match[2]
    prefix = base
    if match := _LEADING_FOLDERS.match(body):
        prefix += match[0]
    return include, prefix, "regex", re.escape(base) + regex


def _path_regex(pattern: str) -> str:
    """Return a regular expression to match from the start of a path.

    Whatever follows a wildcard is taken at the first place where it fits, and never tried at another. That loses
    no match, since the next wildcard can take up the difference, and it keeps many stars as cheap as one.
    """
    names = re.sub(r"/\*\*$", "/*", pattern).removesuffix("/").split("/")
    runs = [""]  # the names between one ** and the next
    for number, name in enumerate(names, 1):
        if name == "**":
            runs.append("")
            continue
        end = "/"
        if number == len(names) and not pattern.endswith("/"):  # it may be a file
            end = r"(?:/|\Z)"
        runs[-1] += f"(?>{_name_regex(name)}{end})"
    regex = runs[0] + "".join(f"(?>(?:[^/]++/)*?{run})" for run in runs[1:])
    with warnings.catch_warnings(action="error"):  # `re` only warns of some malformed classes, such as [[a]
        re.compile(regex)
    return regex


def _name_regex(glob: str) -> str:
    """Return a regular expression for one name in a path."""
    pieces = [""]  # the text between one * and the next
    for token in _TOKEN.findall(glob):
        if token == "*":
            pieces.append("")
        elif token == "?":
            pieces[-1] += "[^/]"
        elif token in ("[", "\\"):
            raise ValueError(f"{token} is not closed")
        elif token.startswith("["):
            pieces[-1] += "(?!/)" + re.sub(r"^\[!", "[^", token).replace("\\", r"\\")
        else:
            pieces[-1] += re.escape(token[-1])
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    return first + "".join(f"(?>[^/]*?{piece})" for piece in middle) + f"[^/]*{last}"


def select(patterns: Sequence[Pattern], paths: Sequence[str]) -> list[str]:
    """Return those of the sorted `paths` that the patterns include. The last pattern that matches a path decides."""
    selected: set[str] = set()
    for include, prefix, test, argument in patterns:
        start = bisect_left(paths, prefix)
        end = bisect_left(paths, prefix + _LAST_CHARACTER, start)
        if start == end:
            continue
        matched = _matching(paths[start:end], len(prefix), test, argument)
        if include:
            selected.update(matched)
        else:
            selected.difference_update(matched)
    return sorted(selected)


def _matching(paths: Sequence[str], prefix_length: int, test: str, argument: str) -> Iterable[str]:
    """Apply one test (see `model.Pattern`) to paths that all start with its prefix."""
    if test == "all":
        return paths
    if test == "path":
        return (path for path in paths if path[prefix_length : prefix_length + 1] in ("", "/"))
    if test == "name":
        return (path for path in paths if f"/{argument}/" in f"/{path[prefix_length:]}/")
    if test == "suffix":
        return (path for path in paths if f"{argument}/" in f"{path[prefix_length:]}/")
    return filter(re.compile(argument, re.DOTALL).match, paths)


class Paths:
    """A set of paths that says which of them concern a contract. It matches each set of patterns only once."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._set = dict.fromkeys(paths)  # a dict keeps their order, and they mostly come sorted
        self.all = sorted(self._set)
        self._cache: dict[object, list[str]] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._set

    def matching(self, *scopes: Sequence[Pattern]) -> list[str]:
        """Return the paths that lie in every one of the scopes."""
        key = tuple(map(tuple, scopes))
        if key not in self._cache:
            paths = self.all
            for patterns in scopes:
                if paths:
                    paths = select(patterns, paths)
            self._cache[key] = paths
        return self._cache[key]

    def in_scope(self, contract: Contract) -> list[str]:
        return self.matching(*contract.scopes)

    def making_due(self, contract: Contract) -> list[str]:
        """Return the paths whose change makes the contract due: those in its scope, and its inputs."""
        return _union(self.in_scope(contract), self.matching(contract.inputs))

    def supporting(self, contract: Contract) -> list[str]:
        """Return the contract's inputs, and the scripts that its command runs."""
        scripts: list[Pattern] = [(True, script, "path", "") for script in contract.scripts]
        return self.matching([*contract.inputs, *scripts])

    def read_by(self, contract: Contract) -> list[str]:
        """Return every path that the contract's result depends on."""
        return _union(self.in_scope(contract), self.supporting(contract))


def _union(many: list[str], few: list[str]) -> list[str]:
    if not few:
        return many
    return sorted({*many, *few})
