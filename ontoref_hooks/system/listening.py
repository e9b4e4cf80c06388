"""Hearing of changes to the files that git does not ignore.

An event is only a hint to look at the tree, so one that is lost costs time and never a result.
"""

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable, Collection, Generator, Iterable

import watchfiles

from ..base import clock
from ..base.errors import Problem

_TICK = 0.1  # seconds between two questions to the system
_QUIET = 0.15  # seconds without a change, for files to count as settled
_RESTLESS = 2.0  # seconds, after which files that keep changing are waited for no longer


class Listener:
    def __init__(self, root: str, ignored: Callable[[Collection[str]], set[str]]) -> None:
        """`ignored` returns those of some paths that git ignores."""
        self._root = root
        self._find_ignored = ignored
        self._folders: set[str] = set()
        self._ignored: set[str] = set()
        self._batches: Generator[set[tuple[watchfiles.Change, str]]] | None = None

    def follow(self, paths: Iterable[str]) -> None:
        """Listen to the folders that hold these paths, one by one: a recursive watch would take in node_modules."""
        folders = {""}
        for path in paths:
            while (path := posixpath.dirname(path)) not in folders:
                folders.add(path)
        if folders != self._folders:
            self._folders, self._batches = folders, None
        self._ignored.clear()
        self.heard()

    def heard(self) -> bool:
        """Whether something has changed since the last call. It does not wait."""
        named = self._drain() - self._ignored
        if named & self._folders:  # a folder that was deleted and made again has lost its watch
            self._batches = None
        if named:
            self._ignored |= self._find_ignored(named - {""})
        return bool(named - self._ignored)

    def wait(self, deadline: clock.Deadline) -> bool:
        """For a moment; and if something has changed in it, until the files have settled. Say whether it has."""
        time.sleep(min(_TICK, deadline.left()))
        if not self.heard():
            return False
        restless = clock.Deadline(_RESTLESS)
        while restless.left():
            time.sleep(_QUIET)
            if not self.heard():
                break
        return True

    def _drain(self) -> set[str]:
        root = self._root
        self._batches = self._batches or watchfiles.watch(
            *(file for folder in self._folders if (file := f"{root}/{folder}").isprintable()),  # it takes only UTF-8
            root,
            recursive=False,
            watch_filter=None,
            debounce=1,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        try:
            return {path[len(root) + 1 :].rstrip("/") for _, path in next(self._batches)} - {".git"}
        except (OSError, watchfiles._rust_notify.WatchfilesRustInternalError) as error:
            if "decode" in str(error):
                return {""}
            raise Problem(
                f"the files cannot be watched: {error}", "If a limit was reached, raise those under fs.inotify."
            ) from None
