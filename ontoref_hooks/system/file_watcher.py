"""Watching for changes to the files that git does not ignore.

An event is only a hint to look at the tree, so one that is lost costs time and never a result.
"""

import posixpath
import time
from collections.abc import Callable, Collection, Generator, Iterable

import watchfiles

from ..base import clock
from ..base.errors import Problem

_POLL_SECONDS = 0.1  # between two looks at the events
_QUIET_SECONDS = 0.15  # without a change, for files to count as settled
_MAX_SETTLING_SECONDS = 2.0  # after this, files that keep changing are not waited for

Events = Generator[set[tuple[watchfiles.Change, str]], None, None]


class FileWatcher:
    """Watches the folders of a worktree for changes to files that git does not ignore."""

    def __init__(self, root: str, ignored: Callable[[Collection[str]], set[str]]) -> None:
        """`ignored` returns those of some paths that git ignores."""
        self._root = root
        self._find_ignored = ignored
        self._folders: set[str] = set()
        self._ignored: set[str] = set()
        self._batches: Events | None = None

    def follow(self, paths: Iterable[str]) -> None:
        """Watch the folders that hold these paths, one by one: a recursive watch would take in node_modules."""
        folders = {""}
        for path in paths:
            while (path := posixpath.dirname(path)) not in folders:
                folders.add(path)
        if folders != self._folders:
            self._folders = folders
            self._batches = None
        self._ignored.clear()
        self.has_changes()

    def has_changes(self) -> bool:
        """Return whether something has changed since the last call. It does not wait."""
        changed = self._drain() - self._ignored
        if changed & self._folders:  # a folder that was deleted and made again has lost its watch
            self._batches = None
        if changed:
            self._ignored |= self._find_ignored(changed - {""})
        return bool(changed - self._ignored)

    def wait(self, deadline: clock.Deadline) -> bool:
        """Wait for a moment, and after a change until the files have settled. Return whether there was one."""
        time.sleep(min(_POLL_SECONDS, deadline.left()))
        if not self.has_changes():
            return False
        settling = clock.Deadline(_MAX_SETTLING_SECONDS)
        while settling.left():
            time.sleep(_QUIET_SECONDS)
            if not self.has_changes():
                break
        return True

    def _drain(self) -> set[str]:
        """Return the paths that the system has named since the last call. "" stands for one that is not known."""
        self._batches = self._batches or self._watch()
        try:
            events = next(self._batches)
        except (OSError, watchfiles._rust_notify.WatchfilesRustInternalError) as error:
            if "decode" in str(error):  # a name that is not UTF-8
                return {""}
            hint = "If a limit was reached, raise those under fs.inotify."
            raise Problem(f"the files cannot be watched: {error}", hint) from None
        return {path[len(self._root) + 1 :].rstrip("/") for _, path in events} - {".git"}

    def _watch(self) -> Events:
        """Start watching. The waits are all one millisecond, so that asking for the next events never blocks."""
        folders = [f"{self._root}/{folder}" for folder in self._folders]
        return watchfiles.watch(
            *filter(str.isprintable, folders),  # it takes only UTF-8
            self._root,
            recursive=False,
            watch_filter=None,
            debounce=1,
            step=1,
            rust_timeout=1,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
