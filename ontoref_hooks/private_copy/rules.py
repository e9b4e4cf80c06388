"""What the copy does with each file and folder of the user's: copy it, link it, or leave it out."""

from __future__ import annotations

import os
import stat
from enum import StrEnum

from ..base import clock
from ..repo import worktree as worktrees
from ..repo.git import Git

LARGE_FILE = 64 << 20  # bytes
LARGE_FOLDER = 256 << 20  # bytes
LARGE_FOLDER_FILES = 10_000
_LARGE_SCRIPT = 256 << 10  # A larger file among dependencies is no launcher, and names no path of the project.

DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv")
# These hold other languages' packages. They are copied if they are small, and linked otherwise.
_VENDOR_FOLDERS = frozenset({"vendor", "deps", "Pods", "bower_components", ".yarn", ".bundle", ".pixi", ".terraform"})
_TOOL_CACHES = frozenset({"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
# A project may keep sources under one of these names, so they count as caches only where git ignores them.
# A .tsbuildinfo file is not among them: it describes outputs that are copied, and so is copied with them.
_CACHE_NAMES = frozenset(
    {
        *("target", "_build", ".build", ".gradle", ".zig-cache", "dist-newstyle", ".stack-work"),
        *(".tox", ".nox", ".hypothesis", ".pytype", ".pyre", ".dmypy.json", ".testmondata"),
        *(".cache", ".tmp", ".vite", ".vite-temp", ".vitest", ".turbo", ".nx", ".next", ".angular", ".parcel-cache"),
        *(".eslintcache", ".stylelintcache"),
    }
)
# A folder with one of these files is a build folder, and often holds the absolute path of its sources.
_BUILD_MARKERS = ("CACHEDIR.TAG", "CMakeCache.txt", "build.ninja")


class Treatment(StrEnum):
    FILE = "file"  # A file or symbolic link that is copied.
    LINK = "link"  # The copy has a symbolic link to the user's.
    LEAVE = "leave"  # It is not copied. What a run puts in its place stays there.
    # The others are folders. Each says how its entries are treated.
    PROJECT = "project"
    IGNORED = "ignored"  # A small folder that git ignores.
    NODE_MODULES = "node_modules"
    VENV = "venv"  # A Python environment, and its folders on the way to the packages and scripts.
    SITE_PACKAGES = "site-packages"


DEPENDENCIES = (Treatment.NODE_MODULES, Treatment.VENV, Treatment.SITE_PACKAGES)


def is_cache(name: str) -> bool:
    return name in _TOOL_CACHES or name in _CACHE_NAMES


def is_venv(folder: str) -> bool:
    return os.path.exists(f"{folder}/pyvenv.cfg")


def is_build_folder(folder: str) -> bool:
    has_marker = any(os.path.exists(f"{folder}/{marker}") for marker in _BUILD_MARKERS)
    return has_marker and not is_venv(folder)


class Rules:
    """Decides the treatments for one update. Git is asked what it ignores only when an answer depends on that."""

    def __init__(self, root: str, deadline: clock.Deadline) -> None:
        self._root = root
        self._deadline = deadline
        self._ignored: dict[str, set[str]] = {}  # For each repository, the topmost ignored paths in it.
        self._repositories = {"": ""}  # For each folder, the repository or submodule that holds it.

    def treatment(self, path: str, origin: str, status: os.stat_result, parent: Treatment) -> Treatment:
        """Decide about the entry at `origin`, which has the relative `path` and lies in a `parent` folder."""
        name = os.path.basename(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        if not (is_folder or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return Treatment.LEAVE
        if parent in DEPENDENCIES:
            return _among_dependencies(name, origin, status, parent)
        if name in _TOOL_CACHES:
            return Treatment.LEAVE
        is_unwanted = is_cache(name) or status.st_size > LARGE_FILE
        if is_unwanted and (parent is Treatment.IGNORED or self.is_ignored(path)):
            return Treatment.LEAVE
        if is_folder:
            return self._treatment_of_folder(path, origin, parent)
        return Treatment.FILE

    def _treatment_of_folder(self, path: str, origin: str, parent: Treatment) -> Treatment:
        name = os.path.basename(path)
        if is_venv(origin) and os.path.isdir(f"{origin}/bin"):
            return Treatment.VENV
        if _is_linked_worktree(origin):
            return Treatment.LEAVE
        is_borrowed = origin != f"{self._root}/{path}" or os.path.islink(origin)
        if name == "node_modules" and (is_borrowed or parent is Treatment.IGNORED or self.is_ignored(path)):
            return Treatment.NODE_MODULES
        if parent is Treatment.PROJECT and not self.is_ignored(path):
            return Treatment.PROJECT
        if is_build_folder(origin):
            return Treatment.LEAVE
        if os.path.isdir(f"{origin}/conda-meta"):
            return Treatment.LINK
        if parent is Treatment.IGNORED or is_small(origin):
            return Treatment.IGNORED
        if name in _VENDOR_FOLDERS:
            return Treatment.LINK
        return Treatment.LEAVE

    def is_ignored(self, path: str) -> bool:
        """Return whether git ignores a path that the worktree has."""
        repository = self._repository_of(os.path.dirname(path))
        if repository not in self._ignored:
            git = Git(f"{self._root}/{repository}", self._deadline)
            listed = git.ask("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            names = listed.split("\0")[:-1]
            self._ignored[repository] = {os.path.join(repository, name.rstrip("/")) for name in names}
        while path != repository:
            if path in self._ignored[repository]:
                return True
            path = os.path.dirname(path)
        return False

    def would_ignore(self, copy_root: str, path: str) -> bool:
        """Return whether git would ignore a cache that only the copy has."""
        if os.path.exists(f"{copy_root}/{path}/.gitignore"):  # Many tools have their cache ignore itself.
            return True
        repository = self._repository_of(os.path.dirname(path))
        name = os.path.relpath(path, repository or ".")
        if os.path.isdir(f"{copy_root}/{path}"):
            name += "/"
        return bool(Git(f"{self._root}/{repository}", self._deadline).ignored([name]))

    def _repository_of(self, folder: str) -> str:
        if folder not in self._repositories:
            if worktrees.at(f"{self._root}/{folder}"):
                self._repositories[folder] = folder
            else:
                self._repositories[folder] = self._repository_of(os.path.dirname(folder))
        return self._repositories[folder]


def _among_dependencies(name: str, origin: str, status: os.stat_result, parent: Treatment) -> Treatment:
    """Decide about an entry of node_modules or of a Python environment.

    Packages are linked one by one, so that what a tool writes beside them stays in the copy.
    """
    if is_cache(name):
        return Treatment.LEAVE
    if stat.S_ISLNK(status.st_mode):
        return Treatment.FILE
    if not stat.S_ISDIR(status.st_mode):
        # A compiled program may look for its libraries relative to its real path.
        if status.st_size > _LARGE_SCRIPT or name.endswith((".so", ".dylib")):
            return Treatment.LINK
        return Treatment.FILE
    if parent is Treatment.NODE_MODULES:
        return _in_node_modules(name, origin)
    return _in_venv(name, origin, parent)


def _in_node_modules(name: str, origin: str) -> Treatment:
    holds_packages = name in (".bin", ".pnpm", ".store", ".bun", "node_modules") or _is_scope(name)
    if holds_packages:
        return Treatment.NODE_MODULES
    if not name.startswith("."):
        return Treatment.LINK
    # No package has such a name, so a tool generated this folder and may write to it again.
    if is_small(origin):
        return Treatment.IGNORED
    return Treatment.LEAVE


def _is_scope(name: str) -> bool:
    """Tell "@scope" from "@scope+package@1.0", which is a package in pnpm's store."""
    return name.startswith("@") and "+" not in name


def _in_venv(name: str, origin: str, parent: Treatment) -> Treatment:
    if parent is Treatment.SITE_PACKAGES:
        # Installing the project again deletes its record, which must not be the user's.
        if name.endswith(".dist-info") and os.path.exists(f"{origin}/direct_url.json"):
            return Treatment.IGNORED
        return Treatment.LINK
    if name == "site-packages":
        return Treatment.SITE_PACKAGES
    if name in ("bin", "lib", "lib64") or name.startswith(("python", "pypy")):
        return Treatment.VENV
    return Treatment.LINK


def _is_linked_worktree(folder: str) -> bool:
    found = worktrees.at(folder)
    return found is not None and found.private != found.common


def is_small(folder: str) -> bool:
    """Return whether an ignored folder is small enough to copy. Measuring stops as soon as it is not."""
    size = count = 0
    waiting = [folder]
    while waiting:
        for entry in entries(waiting.pop()):
            count += 1
            if entry.is_dir(follow_symlinks=False):
                if not _is_never_copied(entry):
                    waiting.append(entry.path)
            else:
                size += _copied_size(entry)
            if size > LARGE_FOLDER or count > LARGE_FOLDER_FILES:
                return False
    return True


def _is_never_copied(folder: os.DirEntry[str]) -> bool:
    if folder.name in (".git", "node_modules") or is_cache(folder.name):
        return True
    return is_venv(folder.path) or is_build_folder(folder.path) or _is_linked_worktree(folder.path)


def _copied_size(entry: os.DirEntry[str]) -> int:
    try:
        size = entry.stat(follow_symlinks=False).st_size
    except OSError:
        return 0
    if size > LARGE_FILE:
        return 0
    return size


def entries(folder: str) -> list[os.DirEntry[str]]:
    """List a folder. One that is gone, or that the user cannot read either, is empty."""
    try:
        with os.scandir(folder) as found:
            return list(found)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
