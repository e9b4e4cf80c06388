"""The private copy of one worktree."""

from __future__ import annotations

import errno
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property

from ..base import clock, codec, files
from ..base.errors import Problem
from ..repo import worktree as worktrees
from ..repo.worktree import Worktree
from ..system.process import GIT_VARIABLES
from . import environment, stamps, storage
from .content import Content, ancestors
from .mirror import Ledger, Mirror
from .relocation import Relocation
from .repository import Repository
from .rules import Treatment, is_cache
from .storage import CopyError

_LEDGER = "ledger-1.json"  # A ledger of another format has another name, and its copy is made anew.
_LEVELS = 3  # The copy's path ends in this many names of the worktree's, so that "../../lib" has a place too.
_NEARLY_FULL = 1 << 20  # With fewer bytes free, a run has probably failed to write.


class PrivateCopy:
    """Hold the lock from an update until the run that follows it has ended."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._ledger = Ledger()
        self._seal: list[str] | None = None  # How the last update left the ledger and the stamps.
        self.lock_fd: int | None = None

    @cached_property
    def _home(self) -> str:
        return storage.make_home(self._worktree)

    @cached_property
    def root(self) -> str:
        """The copy's top folder. Raises CopyError if there is no place for one."""
        names = self._worktree.root.strip("/").split("/")
        return os.path.join(self._home, "tree", *names[-_LEVELS:])

    @property
    def cache(self) -> str:
        """A private folder for notes about the copy, which is deleted with it."""
        folder = f"{self._home}/cache"
        with self._explaining_errors():
            storage.furnish(self._home, self._worktree)
            os.makedirs(folder, 0o700, exist_ok=True)
        return folder

    def lock(self, deadline: clock.Deadline) -> None:
        """Wait until no other process uses the copy. Raises OutOfTime or CopyError."""
        if self.lock_fd is None:
            with self._explaining_errors():
                self.lock_fd = storage.lock(self._home, self._worktree, deadline)

    def unlock(self) -> None:
        """Close the descriptor. A process that has inherited it keeps the lock until it ends."""
        if self.lock_fd is not None:
            os.close(self.lock_fd)
            self.lock_fd = None

    def update(self, replaced: Mapping[str, str | None], deadline: clock.Deadline) -> None:
        """Make the copy hold the worktree's content, and undo what earlier runs did to it.

        Each path in `replaced` holds the file at the given absolute path instead, or is absent for None.
        Raises CopyError, or OutOfTime after saving its progress.
        """
        self._seal = None
        content = Content(self._worktree, replaced)
        with self._explaining_errors():
            storage.furnish(self._home, self._worktree)
            os.utime(f"{self._home}/{storage.LOCK}")
            self._ledger = self._load_ledger()
            try:
                Mirror(self._worktree, self._home, self.root, self._ledger, deadline).update(content)
                self._update_repositories(content, deadline)
            except clock.OutOfTime:
                self._save_ledger()
                raise
            except (Problem, OSError):
                # The next update starts afresh, and a disk that the copy has filled is free again.
                storage.empty(self._home)
                raise
            self._save_ledger()
        self._seal = self._stamps_of_records()

    def is_intact(self) -> bool:
        """Return False if the copy was deleted or damaged since the last update, or its disk has filled up."""
        if self._seal != self._stamps_of_records() or not os.path.exists(f"{self.root}/.git/HEAD"):
            return False
        try:
            if shutil.disk_usage(self.root).free < _NEARLY_FULL:
                return False
            return not Mirror(self._worktree, self._home, self.root, self._ledger, clock.Deadline()).has_lost_files()
        except (OSError, Problem, clock.OutOfTime):
            return False

    def inward(self, text: str) -> str:
        """Turn the worktree's paths in a command or a variable's value into the copy's."""
        moved = Relocation({self._worktree.root: self.root, self.root: self.root}).text(text)
        # A command that sets PYTHONPATH would otherwise let editable installs lead to the user's code again.
        if re.fullmatch(r"[\w./@+-]+", environment.STARTUP):
            assignment = rf"(?<![^\s;&|(])PYTHONPATH=(?=[^\s;])(?!{re.escape(environment.STARTUP)})"
            moved = re.sub(assignment, f"PYTHONPATH={environment.STARTUP}:", moved)
        return moved

    def outward(self, text: str) -> str:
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
        moved = environment.for_copy(self._worktree, self.root, self.cache, kept)
        if "PATH" in moved:
            moved["PATH"] = os.pathsep.join(self._search_path(moved["PATH"]))
        if any(folder.treatment is Treatment.VENV for folder in self._ledger.folders.values()):
            # Python would write its bytecode through the links, into the user's packages.
            moved.setdefault("PYTHONPYCACHEPREFIX", f"{self.cache}/bytecode")
        return moved

    def remove(self) -> None:
        """Delete the copy and its caches. A lock that is held stays held."""
        self._seal = None
        with self._explaining_errors():
            storage.empty(self._home)

    def _search_path(self, path: str) -> Iterator[str]:
        """Yield the folders of PATH, and the user's own for programs that were too large to copy."""
        left_out = self._ledger.left_out
        for folder in path.split(os.pathsep):
            yield folder
            if folder.startswith(f"{self.root}/"):
                inside = os.path.relpath(folder, self.root)
                lacks_programs = any(
                    os.path.dirname(path) == inside and not is_cache(os.path.basename(path)) for path in left_out
                )
                if lacks_programs or not left_out.isdisjoint([inside, *ancestors(inside)]):
                    yield self._worktree.path(inside)

    def _update_repositories(self, content: Content, deadline: clock.Deadline) -> None:
        ledger = self._ledger
        folders = [path for path, folder in ledger.folders.items() if folder.is_repository]
        restored = [path for path in content.files if not os.path.lexists(self._worktree.path(path))]
        for folder in folders:
            if original := worktrees.at(self._worktree.path(folder)):
                repository = Repository(original, os.path.join(self.root, folder).rstrip("/"), deadline)
                known = ledger.repositories.pop(folder, [])
                removed_here = _within(folder, folders, list(content.absent))
                ledger.repositories[folder] = repository.update(known, removed_here, _within(folder, folders, restored))

    def _load_ledger(self) -> Ledger:
        """Return the ledger. If it or the copy is damaged, delete both and return an empty one."""
        with suppress(OSError, ValueError), open(f"{self._home}/{_LEDGER}", "rb") as file:
            ledger = codec.loads(file.read(), Ledger)
            if (
                ledger.indexes == self._stamps_of_records()[1:]
                and os.path.realpath(self.root, strict=True) == self.root
            ):
                return ledger
        storage.empty(self._home)
        os.makedirs(self.root)
        return Ledger()

    def _save_ledger(self) -> None:
        self._ledger.indexes = self._stamps_of_records()[1:]
        files.write(f"{self._home}/{_LEDGER}", codec.dumps(self._ledger).encode(), 0o600, durably=False)

    def _stamps_of_records(self) -> list[str]:
        return [stamps.stamp(f"{self._home}/{name}") for name in (_LEDGER, "origin-stamps/index", "copy-stamps/index")]

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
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


def _within(repository: str, repositories: list[str], paths: list[str]) -> list[str]:
    """Return those of `paths` that belong to the repository and to no submodule of it, relative to its top."""
    found = []
    for path in paths:
        innermost = next(folder for folder in ancestors(path) if folder in repositories)
        if innermost == repository:
            found.append(os.path.relpath(path, repository or "."))
    return found
