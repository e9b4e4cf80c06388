"""The private copy of one worktree."""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from ..base import clock
from ..base.errors import Problem
from ..repo import worktree as worktrees
from ..repo.worktree import Worktree
from ..system.process import GIT_VARIABLES
from . import environment, siblings, storage
from .content import Content, ancestors
from .ledger import Ledger, load_ledger, stamps_of_records
from .mirror import Mirror
from .relocation import Relocation
from .repository import Repository
from .rules import Treatment, is_cache
from .storage import CopyError

_LEVELS = 3  # The copy's path ends in this many names of the worktree's, so that "../../lib" has a place too.
_NEARLY_FULL = 1 << 20  # With fewer bytes free, a run has probably failed to write.


class PrivateCopy:
    """The copy of one worktree. A caller takes the lock, updates the copy, runs a check in it, and then unlocks it."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._ledger = Ledger()
        self._record_stamps: list[str] | None = None  # As the last update left them; None if it did not finish.
        self.lock_fd: int | None = None

    @cached_property
    def _home(self) -> str:
        return storage.make_home(self._worktree)

    @cached_property
    def root(self) -> str:
        """The copy's top folder. Raises CopyError if there is no place for one."""
        names = self._worktree.root.strip("/").split("/")
        return os.path.join(self._home, "tree", *names[-_LEVELS:])

    def lock(self, deadline: clock.Deadline) -> None:
        """Wait until no other process uses the copy. Raises OutOfTime or CopyError."""
        if self.lock_fd is None:
            with self._explaining_errors():
                self.lock_fd = storage.lock(self._home, self._worktree, deadline)

    def unlock(self) -> None:
        """Close the lock's descriptor. A process that has inherited it keeps the lock until it ends."""
        if self.lock_fd is not None:
            os.close(self.lock_fd)
            self.lock_fd = None

    def update(self, replaced: Mapping[str, str | None], deadline: clock.Deadline) -> None:
        """Make the copy hold the worktree's content, and undo what earlier runs did to it.

        Each path in `replaced` holds the file at the given absolute path instead, or is absent for None.
        Raises CopyError, or OutOfTime after saving its progress.
        """
        self._record_stamps = None
        content = Content(self._worktree, replaced)
        with self._explaining_errors():
            storage.prepare_home(self._home, self._worktree)
            os.utime(f"{self._home}/{storage.LOCK}")
            self._ledger = self._ledger_or_fresh_start()
            try:
                Mirror(self._worktree, self._home, self.root, self._ledger, deadline).update(content)
                self._update_repositories(content, deadline)
                for paths in self._ledger.siblings.values():
                    siblings.link(paths, self._worktree.root, self.root, f"{self._home}/tree")
            except clock.OutOfTime:
                self._ledger.save(self._home)
                raise
            except (Problem, OSError):
                # The next update starts afresh, and a disk that the copy has filled is free again.
                storage.empty(self._home)
                raise
            self._ledger.save(self._home)
        self._record_stamps = stamps_of_records(self._home)

    def is_intact(self) -> bool:
        """Return False if the copy was deleted or damaged since the last update, or its disk has filled up."""
        if self._record_stamps is None or self._record_stamps != stamps_of_records(self._home):
            return False
        if not os.path.exists(f"{self.root}/.git/HEAD"):
            return False
        try:
            if shutil.disk_usage(self.root).free < _NEARLY_FULL:
                return False
            mirror = Mirror(self._worktree, self._home, self.root, self._ledger, clock.Deadline())
            return not mirror.has_lost_files()
        except (OSError, Problem, clock.OutOfTime):
            return False

    def to_copy_paths(self, text: str) -> str:
        """Turn the worktree's paths in a command or a variable's value into the copy's."""
        moved = Relocation({self._worktree.root: self.root, self.root: self.root}).text(text)
        # A command that sets PYTHONPATH would otherwise let editable installs lead to the user's code again.
        needs_no_quoting = re.fullmatch(r"[\w./@+-]+", environment.STARTUP)
        if needs_no_quoting:
            assignment = rf"(?<![^\s;&|(])PYTHONPATH=(?=[^\s;])(?!{re.escape(environment.STARTUP)})"
            moved = re.sub(assignment, f"PYTHONPATH={environment.STARTUP}:", moved)
        return moved

    def to_user_paths(self, text: str) -> str:
        """Show the copy's paths in a check's output as the user's."""
        moves = {self.root: self._worktree.root}
        above_copy, above_worktree = os.path.dirname(self.root), os.path.dirname(self._worktree.root)
        while above_copy != self._home and above_worktree != "/":
            moves[above_copy] = above_worktree
            above_copy, above_worktree = os.path.dirname(above_copy), os.path.dirname(above_worktree)
        # The copy's path is unique, so it is replaced even after a colour code or in the middle of a word.
        return Relocation(moves).text(text.replace(f"{environment.STARTUP}:", ""), anywhere=True)

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return the variables for a check that runs in the copy. Call it after an update."""
        kept = {name: value for name, value in env.items() if name not in GIT_VARIABLES}
        moved = environment.for_copy(self._worktree, self.root, f"{self._home}/outputs", kept)
        if any(path.endswith("node_modules/.pnpm") for path in self._ledger.folders):
            moved |= environment.NO_INSTALLS_BY_PNPM_10
        if "PATH" in moved:
            moved["PATH"] = os.pathsep.join(self._search_path(moved["PATH"]))
            if any(folder.treatment is Treatment.VENV for folder in self._ledger.folders.values()):
                with self._explaining_errors():
                    moved["PATH"] = environment.guard_uv(moved["PATH"], f"{self._home}/outputs/bin")
        return moved

    def _search_path(self, path: str) -> Iterator[str]:
        """Yield the folders of PATH, and the user's own for programs that were too large to copy."""
        for folder in path.split(os.pathsep):
            yield folder
            inside = folder.removeprefix(f"{self.root}/")
            if inside != folder and self._lacks_programs(os.path.normpath(inside)):
                yield self._worktree.path(inside)

    def _lacks_programs(self, folder: str) -> bool:
        """Return whether the folder, or something in it other than a cache, was left out of the copy."""
        left_out = self._ledger.left_out
        if not left_out.isdisjoint([folder, *ancestors(folder)]):
            return True
        names = [os.path.basename(path) for path in left_out if os.path.dirname(path) == folder]
        return not all(map(is_cache, names))

    def _update_repositories(self, content: Content, deadline: clock.Deadline) -> None:
        known = self._ledger.repositories
        folders = {path for path, folder in self._ledger.folders.items() if folder.is_repository} | {""}
        restored = [path for path in content.replacements if not os.path.lexists(self._worktree.path(path))]
        for folder in folders:
            original = worktrees.at(self._worktree.path(folder))
            if original is None:
                continue
            repository = Repository(original, os.path.normpath(f"{self.root}/{folder}"), deadline)
            removed_here = _paths_in_repository(folder, folders, content.absent)
            restored_here = _paths_in_repository(folder, folders, restored)
            try:
                known[folder] = repository.update(known.pop(folder, []), removed_here, restored_here)
            except Problem:
                if not folder:  # A repository inside the project may be a test's fixture, and broken on purpose.
                    raise

    def _ledger_or_fresh_start(self) -> Ledger:
        """Return the ledger. If it or the copy is damaged, delete both and return an empty one."""
        found = load_ledger(self._home)
        if found and os.path.isdir(self.root) and os.path.realpath(self.root) == self.root:
            return found
        storage.empty(self._home)
        os.makedirs(self.root)
        os.mkdir(f"{self._home}/outputs")
        return Ledger()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        """Turn an error of the file system or of git into a CopyError that says what to do."""
        try:
            yield
        except CopyError:
            raise
        except Problem as problem:
            raise CopyError(f"The private copy could not be updated: {problem.what}", problem.hint) from problem
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise storage.full_disk(self._home) from error
            raise CopyError(
                f"The private copy could not be updated: {error}",
                f"It is made anew for the next run. If this happens again, check that you can write to {self._home}.",
            ) from error


def _paths_in_repository(repository: str, repositories: set[str], paths: Iterable[str]) -> list[str]:
    """Return those of `paths` that belong to the repository and to no submodule of it, relative to its top."""
    found = []
    for path in paths:
        innermost = next(folder for folder in ancestors(path) if folder in repositories)
        if innermost == repository:
            found.append(os.path.relpath(path, repository or "."))
    return found
