"""Keeping a file that holds a path of this machine out of commits, through `.git/info/exclude`."""

import os
import re
from pathlib import Path

from ...base import files
from ...repo import worktree
from ...repo.git import Git
from ...repo.worktree import Worktree

_HEADING = b"\n# ontoref-hook install: this file holds a path of this machine\n"


def may_be_committed(file: str) -> bool:
    """Whether `git add -A` would take it: it is tracked, or not ignored."""
    place, path = _located(file)
    return place is not None and not Git(place.root).ignored([path])


def add(file: str) -> bool:
    """Say whether that was needed and has worked. It does not for a tracked file, nor against `.gitignore`."""
    place, path = _located(file)
    if place is None or not may_be_committed(file):
        return False
    before = _read(_list(place))
    files.write(_list(place), before + _lines(path))
    if may_be_committed(file):
        files.write(_list(place), before)
        return False
    return True


def remove(file: str) -> None:
    """The list serves all worktrees, so the file stays on it while any of them has a path in it."""
    place, path = _located(file)
    if place is None or _lines(path) not in (listed := _read(_list(place))):
        return
    if not any(b"/launch.py" in _read(f"{root}/{path}") for root in Git(place.root).worktrees()):
        before, _, after = listed.partition(_lines(path))
        files.write(_list(place), before + (b"\n" if after and not before.endswith(b"\n") else b"") + after)


def _located(file: str) -> tuple[Worktree | None, str]:
    file = os.path.realpath(file)
    place = worktree.holding(file)
    return place, (place and place.relative(file)) or ""


def _list(place: Worktree) -> str:
    return f"{place.common}/info/exclude"


def _lines(path: str) -> bytes:
    return _HEADING + b"/" + re.sub(rb"[][*?\\ ]", rb"\\\g<0>", os.fsencode(path)) + b"\n"


def _read(file: str) -> bytes:
    return Path(file).read_bytes() if os.path.isfile(file) else b""
