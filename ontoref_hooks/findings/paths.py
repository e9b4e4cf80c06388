"""Paths as tools print them, against paths as git names them."""

import posixpath
import re
from collections.abc import Iterable

_EXTENSION = re.compile(r"\.[A-Za-z][\w+-]{0,11}$")
_BARE_NAME = re.compile(r"\.[A-Za-z][\w.-]*|[A-Z][a-z]+file|[A-Z]{4,}")
_HOST = re.compile(r"[\w.-]+\.(?:com|net|io|dev|local|internal|test|invalid)")
_NOT_IN_A_PATH = re.compile(r"""[\t"`<>|=]|  |^\s|\s$|^at |^\W+ |^\[[^\]/]*+\] """)


def looks_like_file(text: str) -> bool:
    """Tell a path from the other things that stand before `:12:`, such as a time, a host or a log's prefix."""
    if _NOT_IN_A_PATH.search(text) or _HOST.fullmatch(text):
        return False
    if _EXTENSION.search(text) or _BARE_NAME.fullmatch(text):
        return True
    return "/" in text and " " not in text and text.rpartition("/")[2].lstrip("._")[:1].isalpha()


def lies_in(finding_path: str, path: str) -> bool:
    """Whether a finding's path names this root-relative path, seen from the root or from a sub-folder."""
    tail = _tail(finding_path)
    return bool(tail) and (path == tail or path.endswith("/" + tail))


def names_folder(text: str, folders: Iterable[str]) -> bool:
    """Whether a text has a path that starts with one of these folders."""
    return any(re.search(rf"(?<![\w./-])(?:\./|file://)?{re.escape(folder)}/", text) for folder in folders)


class PathSet:
    """`lies_in` against many paths at once."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._tails: set[str] = set()
        for path in paths:
            while path:
                self._tails.add(path)
                path = path.partition("/")[2]

    def __contains__(self, finding_path: str) -> bool:
        return _tail(finding_path) in self._tails


def _tail(printed: str) -> str:
    """The part of a printed path that does not depend on the folder that the check ran in."""
    if not printed or printed.startswith("/"):
        return ""
    return "/".join(part for part in posixpath.normpath(printed).split("/") if part not in (".", ".."))
