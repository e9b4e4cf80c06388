"""A project with its private copy, for the tests of the copy."""

import itertools
import os
import stat
from pathlib import Path

from harness import Project

from ontoref_hooks.base.clock import Deadline
from ontoref_hooks.private_copy import PrivateCopy
from ontoref_hooks.repo import worktree


def contents(root, *, without=()):
    """Map each path under a folder to its bytes and mode, to its link's target, or to "folder"."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if name not in without]
        for name in set(folders + names).difference(without):
            path = Path(folder, name)
            if path.is_symlink():
                content = os.readlink(path)
            elif path.is_file():
                content = path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
            else:
                content = "folder"
            found[str(path.relative_to(root))] = content
    return found


class CopiedProject(Project):
    def __init__(self, scratch, monkeypatch):
        super().__init__(scratch)
        for name in [name for name in os.environ if name.startswith(("XDG_", "GIT_"))]:
            monkeypatch.delenv(name)
        self.temp = self.scratch / "temp"
        self.temp.mkdir()
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("TMPDIR", str(self.temp))
        monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        self._numbers = itertools.count()
        self.use(self.root)

    def use(self, root):
        """Make another worktree of the repository the one that is copied."""
        self.root = root
        self.worktree = worktree.at(str(root))
        self.copy = PrivateCopy(self.worktree)

    def add(self, files):
        for path, text in files.items():
            self.write(path, text)

    def earlier(self, text):
        file = self.scratch / f"earlier-{next(self._numbers)}"
        file.write_text(text)
        return str(file)

    def update(self, replaced=None):
        """Update as a new process would, with a text or None for each replaced path. Return the copy's root."""
        origins = {}
        for path, text in (replaced or {}).items():
            origins[path] = None if text is None else self.earlier(text)
        self.copy = PrivateCopy(self.worktree)
        self.copy.update(origins, Deadline())
        return Path(self.copy.root)

    def in_copy(self, command, *, status=0, env=None):
        """Run a command in the copy, make sure that nothing of the user's has changed, and return its output."""
        before = contents(self.worktree.main), contents(self.root)
        variables = self.copy.environment(self.env | (env or {}))
        done = self.sh(self.copy.to_copy_paths(command), cwd=self.copy.root, env=variables, status=status)
        after = contents(self.worktree.main), contents(self.root)
        changed = {path for old, new in zip(before, after, strict=True) for path, _ in old.items() ^ new.items()}
        assert sorted(changed) == []
        return self.copy.to_user_paths(done.text).strip()
