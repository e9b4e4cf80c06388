"""Taking back what a check did to the tree while `init` tried it.

Nothing is deleted, only set aside: a change that looks like the check's may be a person's.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable

from ...base import clock, codec, files
from ...repo.git import Git
from ...repo.snapshot import LARGE, Snapshot
from ..workspace import Workspace

_GRACE = 30.0  # seconds that Ctrl-C leaves for this, since a check that is cut off may have written too
_SYMLINK, _EXECUTABLE = "120000", "100755"


class Undoer:
    def __init__(self, space: Workspace, scratch: str) -> None:
        self._space, self._scratch = space, scratch
        self._anchor = space.git.head()

    def look(self) -> Snapshot:
        return self._space.store.snapshot(clock.Deadline(grace=_GRACE), self._anchor)

    def paths(self) -> list[str]:
        return Git(self._space.worktree.root, clock.Deadline(grace=_GRACE)).paths()

    def prepare(self) -> Snapshot:
        """Copy what git could not bring back, which is the uncommitted work."""
        before = self.look()
        for path in before.changes:
            file, backup = self._space.worktree.path(path), self._backup(before, path)
            if not os.path.lexists(backup) and (
                os.path.islink(file) or (os.path.isfile(file) and os.path.getsize(file) <= LARGE)
            ):
                shutil.copy2(file, backup, follow_symlinks=False)
        return before

    def undo(self, before: Snapshot, changed: Iterable[str], added: Iterable[str]) -> str:
        """Return the folder that now holds the files as the check left them."""
        aside = f"{self._space.store.folder}/set-aside/{clock.now_ns():x}"
        os.makedirs(self._space.store.folder, mode=0o700, exist_ok=True)
        for path in added:
            self._move(path, aside)
            self._prune(os.path.dirname(self._space.worktree.path(path)))
        for path in changed:
            if path not in before.changes:
                self._move(path, aside)
                self._check_out(self._space.worktree.path(path))
            elif os.path.lexists(backup := self._backup(before, path)):
                self._move(path, aside)
                shutil.copy2(backup, self._space.worktree.path(path), follow_symlinks=False)
        return aside

    def _backup(self, before: Snapshot, path: str) -> str:
        return f"{self._scratch}/{codec.digest(path, before.changes[path])}"

    def _move(self, path: str, aside: str) -> None:
        file, target = self._space.worktree.path(path), f"{aside}/{path}"
        for folder in map(os.path.dirname, (file, target)):
            os.makedirs(folder, exist_ok=True)
        if os.path.lexists(file):
            shutil.move(file, target)

    @staticmethod
    def _prune(folder: str) -> None:
        if not os.listdir(folder):
            os.removedirs(folder)

    @staticmethod
    def _check_out(file: str) -> None:
        root = os.path.dirname(file)
        while not os.path.lexists(f"{root}/.git"):  # it may lie in a submodule
            root = os.path.dirname(root)
        git, path = Git(root, clock.Deadline(grace=_GRACE)), os.path.relpath(file, root)
        mode, content = git.ask("ls-tree", "HEAD", "--", f":(literal){path}").partition(" ")[0], git.committed(path)
        if mode == _SYMLINK:
            os.symlink(content, file)
        else:
            files.write(file, content, 0o777 if mode == _EXECUTABLE else 0o666)
