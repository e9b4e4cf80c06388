"""Matches paths against compiled patterns. A pattern looks only at the paths that start with its literal prefix."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from .model import Contract, Pattern

_LAST_CHARACTER = "\U0010ffff"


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
    """A set of paths that says which of them concern a contract. Contracts with the same patterns share the work."""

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
