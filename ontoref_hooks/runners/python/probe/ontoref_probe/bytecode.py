"""Keeps cached bytecode from hiding an edit.

Python trusts a cache if the source has the size and the modification time, to the second, that the cache noted. A quick
edit can keep both. It cannot keep the time at which the file's inode last changed, so that is compared as well.
"""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from typing import Any

from .patching import real
from .plan import ProbePlan


def guard(plan: ProbePlan) -> None:
    """Remove each stale cache before Python reads it, and keep Python from writing those that the plan forbids."""
    changed = set(plan.changed)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not isinstance(arguments[0], (str, os.PathLike)):
            return
        cache = str(arguments[0])
        source = _source_of(cache)
        path = source and plan.own_path(source)
        if not path:
            return
        if cache.endswith(".pyc"):
            _remove_if_stale(cache, source)
        elif path in changed or not plan.writes_bytecode:
            # Both importlib and pytest write to a temporary name first, and do without a cache if they cannot.
            raise PermissionError(errno.EACCES, "this file's bytecode is not to be cached")

    for path in changed:  # A program that a test starts reads these caches too, and has no probe.
        _remove_stale_caches(os.path.join(plan.root, path))
    sys.addaudithook(audit)


def _source_of(cache: str) -> str:
    """Return the source file of a cache or of its temporary file, and "" for any other path."""
    folder, _, name = cache.rpartition("/")
    if ".pyc" not in name:
        return ""
    module = name.partition(".")[0]
    if sys.pycache_prefix and folder.startswith(sys.pycache_prefix):
        return f"{folder.removeprefix(sys.pycache_prefix)}/{module}.py"
    if folder.endswith("/__pycache__"):
        return f"{folder.removesuffix('/__pycache__')}/{module}.py"
    return ""


def _remove_stale_caches(source: str) -> None:
    folder = os.path.join(os.path.dirname(source), "__pycache__")
    if not source.endswith(".py") or not os.path.isdir(folder):
        return
    for name in os.listdir(folder):
        cache = os.path.join(folder, name)
        if _source_of(cache) == source:
            _remove_if_stale(cache, source)


def _remove_if_stale(cache: str, source: str) -> None:
    with suppress(OSError):
        if real.stat(source).st_ctime_ns >= real.stat(cache).st_mtime_ns:
            real.unlink(cache)
