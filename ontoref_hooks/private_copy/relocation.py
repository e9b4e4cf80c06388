"""Turning paths of the user's project into paths of the copy, in text and in symbolic links."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from urllib.parse import quote

from ..base import files

# A path starts after a separator, a one-letter option (-I/x) or the slashes of a URL.
_STARTS = r"(?:(?<![\w./~+@})-])|(?<=://)|(?<=:///)|(?<=\s-[A-Za-z])|(?<=^-[A-Za-z]))"
# It ends where its last name does. A full stop that ends a sentence is no part of that name.
_ENDS = r"(?![\w+@~-]|\.+[\w+@~-])"


class Relocation:
    """Replaces some folders by others. The innermost folder that holds a path decides."""

    def __init__(self, moves: Mapping[str, str]) -> None:
        self._moves = dict(sorted(moves.items(), key=lambda move: -len(move[0])))
        self._spellings = {_in_url(old): _in_url(new) for old, new in self._moves.items()} | self._moves

    def covers(self, path: str) -> bool:
        return any(files.under(path, old) for old in self._moves)

    def path(self, path: str) -> str:
        for old, new in self._moves.items():
            if files.under(path, old):
                return new + path[len(old) :]
        return path

    def is_named_in(self, data: bytes) -> bool:
        return any(os.fsencode(old) in data for old in self._spellings)

    def text(self, text: str, *, anywhere: bool = False) -> str:
        """Replace the folders where a path starts with one of them, or `anywhere`."""
        present = sorted((old for old in self._spellings if old in text), key=len, reverse=True)
        if not present:
            return text
        folders = "|".join(map(re.escape, present))
        pattern = f"(?:{folders}){_ENDS}"
        if not anywhere:
            pattern = _STARTS + pattern
        return re.sub(pattern, lambda found: self._spellings[found[0]], text)

    def link_target(self, target: str, path: str, folder: str) -> str:
        """Return the target for the copy of a link, which has the relative `path` and really lies in `folder`."""
        leads_to = os.path.normpath(os.path.join(os.path.dirname(path), target))
        stays_inside = not os.path.isabs(target) and not files.under(leads_to, "..")
        if stays_inside:
            return target
        absolute = os.path.join(folder, target)
        for spelling in (os.path.normpath(absolute), os.path.realpath(absolute)):
            if self.covers(spelling):
                return self.path(spelling)
        return absolute


def _in_url(path: str) -> str:
    return quote(os.fsencode(path))
