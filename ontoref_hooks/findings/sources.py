"""What reading needs from the disk: the files that findings point at, and the worktrees inside this one."""

import glob
import os
import re
from functools import cached_property
from pathlib import Path

from ..repo import worktree

_LARGEST = 1 << 20  # bytes of a file
_MOST_BYTES = 16 << 20
_MOST_PATHS = 1000
_MOST_FOLDERS = 2000
_DEEPEST_PACKAGE = 3
_MANIFESTS = frozenset({"package.json", "pyproject.toml", "Cargo.toml", "go.mod", "Makefile"})
_INSTALLED = frozenset({"node_modules", "site-packages"})


class Sources:
    def __init__(self, root: str, folder: str) -> None:
        """`folder` is where the check ran, from the root."""
        self._root, self._folder = root, folder
        self._bytes = 0
        self._found: dict[tuple[str, str], list[str]] = {}
        self.read: dict[tuple[str, str], list[str]] = {}  # by task and printed path

    def has(self, task: str, path: str) -> bool:
        """Whether a printed path names a file of the project."""
        return bool(self._files(task, path))

    def lines(self, task: str, path: str) -> list[str]:
        """Empty if the file cannot be told, or is past the limits."""
        if (task, path) not in self.read and len(files := self._files(task, path)) == 1:
            try:
                size = os.path.getsize(files[0])
                if size <= _LARGEST and self._bytes + size <= _MOST_BYTES:
                    self._bytes += size
                    self.read[task, path] = Path(files[0]).read_bytes().decode("utf-8-sig", "replace").split("\n")
            except OSError:
                return []
        return self.read.get((task, path), [])

    def _files(self, task: str, path: str) -> list[str]:
        if (task, path) not in self._found and len(self._found) < _MOST_PATHS:
            is_ours = not path.startswith("/") and _INSTALLED.isdisjoint(path.split("/"))
            self._found[task, path] = self._find(task, path) if is_ours else []
        return self._found.get((task, path), [])

    def _find(self, task: str, path: str) -> list[str]:
        def within(*folders: str) -> list[str]:
            return list(filter(os.path.isfile, (os.path.join(self._root, folder, path) for folder in folders)))

        # A task prints paths from its own package, and is mostly named after that package's folder.
        names = re.split(r"[/: ]", task)
        named = within(*(folder for folder in self._packages if os.path.basename(folder) in names)) if task else []
        return named or within(self._folder) or within(".") or within(*self._packages)

    @cached_property
    def _packages(self) -> list[str]:
        found, top = [], os.path.join(self._root, self._folder)
        for _, (folder, folders, files) in zip(range(_MOST_FOLDERS), os.walk(top), strict=False):
            depth = folder[len(top) :].count("/")
            if depth == 1 or not _MANIFESTS.isdisjoint(files):
                found.append(folder)
            inside = sorted(name for name in folders if name[0] != "." and name not in _INSTALLED)
            folders[:] = inside if depth < _DEEPEST_PACKAGE else []
        return found


def nested_worktrees(root: str, folder: str) -> list[str]:
    """The other worktrees that lie inside this one, each as a check that runs in `folder` might print it."""
    ours = worktree.at(root)
    spellings = []
    for link in glob.glob(f"{glob.escape(ours.common)}/worktrees/*/gitdir") if ours else ():
        try:
            target = os.fsdecode(Path(link).read_bytes().rstrip(b"\r\n"))
        except OSError:
            continue
        top = os.path.realpath(os.path.join(os.path.dirname(link), os.path.dirname(target)))
        if top.startswith(f"{root}/"):
            spellings += [top, os.path.relpath(top, root), os.path.relpath(top, os.path.join(root, folder))]
    return spellings
