"""Matching paths against compiled patterns. A pattern looks only at the paths that start with its literal prefix."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Sequence

from .model import Contract, Pattern


def select(patterns: Sequence[Pattern], paths: Sequence[str]) -> list[str]:
    """Those of the sorted `paths` that the patterns take in. As in a .gitignore, the last that matches decides."""
    chosen: set[str] = set()
    for include, prefix, test, argument in patterns:
        first = bisect_left(paths, prefix)
        near = paths[first : bisect_left(paths, prefix + "\U0010ffff", first)]
        if near:
            (chosen.update if include else chosen.difference_update)(_matching(near, len(prefix), test, argument))
    return sorted(chosen)


def _matching(paths: Sequence[str], skip: int, test: str, argument: str) -> Iterable[str]:
    if test == "all":
        return paths
    if test == "path":
        return (path for path in paths if path[skip : skip + 1] in ("", "/"))
    if test == "name":
        return (path for path in paths if f"/{argument}/" in f"/{path[skip:]}/")
    if test == "suffix":
        return (path for path in paths if f"{argument}/" in f"{path[skip:]}/")
    return filter(re.compile(argument, re.DOTALL).match, paths)


class Paths:
    """Some paths, and which of them each contract concerns. Contracts with the same patterns share the work."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._set = dict.fromkeys(paths)  # which keeps their order: they mostly come sorted
        self.all = sorted(self._set)
        self._known: dict[object, list[str]] = {}

    def __contains__(self, path: str) -> bool:
        return path in self._set

    def matching(self, *scopes: Sequence[Pattern]) -> list[str]:
        key = tuple(map(tuple, scopes))
        if key not in self._known:
            paths = self.all
            for patterns in scopes:
                paths = paths and select(patterns, paths)
            self._known[key] = paths
        return self._known[key]

    def in_scope(self, contract: Contract) -> list[str]:
        return self.matching(*contract.scopes)

    def making_due(self, contract: Contract) -> list[str]:
        inputs = self.matching(contract.inputs) if contract.inputs else []
        return sorted({*self.in_scope(contract), *inputs}) if inputs else self.in_scope(contract)

    def supporting(self, contract: Contract) -> list[str]:
        """The contract's inputs and scripts."""
        scripts: list[Pattern] = [(True, script, "path", "") for script in contract.scripts]
        return self.matching([*contract.inputs, *scripts])

    def read_by(self, contract: Contract) -> list[str]:
        """All that the contract's verdict depends on."""
        supporting = self.supporting(contract)
        return sorted({*self.in_scope(contract), *supporting}) if supporting else self.in_scope(contract)
