"""The content that files had earlier.

Git has it if it was committed. Of other files, private copies are kept for as long as a turn or pending work may need
them. Earlier content has a name, which is one of these:

    ""             there was no such file
    "MODE:BLOB"    a content id, as in a snapshot
    "COMMIT:PATH"  the file as a commit has it
"""

import os
import shutil
import threading
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from ..base import clock, files
from ..base.errors import Problem
from ..repo.git import SUBMODULE, Git, TreeEntry
from ..repo.snapshot import GONE, LARGE, Snapshot
from ..repo.worktree import Worktree
from ..state import tables
from ..state.store import Store

ABSENT = ""
MOST_FILES = 2000  # that are copied for one snapshot
MOST_BYTES = 64 << 20
_LINK = "120000"
_FILE_MODES = {"100644": 0o644, "100755": 0o755}


def name_of(content: str, anchor: str, path: str, *, anchor_has_it: bool) -> str:
    """Return the name for a path's content id in a snapshot, where "" is the anchor's content."""
    if content == GONE:
        return ABSENT
    if content:
        return content
    return f"{anchor}:{path}" if anchor_has_it else ABSENT


def keep(worktree: Worktree, snapshot: Snapshot, paths: Iterable[str]) -> None:
    """Copy those of the paths that differ from the anchor. The snapshot has just been taken."""
    folder = _folder(worktree)
    wanted = [path for path in paths if _is_content_id(snapshot.changes.get(path, ""))]
    room = MOST_BYTES
    for path in wanted[:MOST_FILES]:
        copy = f"{folder}/{_blob_of(snapshot.changes[path])}"
        if room > 0 and not os.path.exists(copy):
            with suppress(OSError):  # its earlier content will not be known
                room -= _copy_if_unchanged(worktree.path(path), copy, snapshot.taken)


def _copy_if_unchanged(file: str, copy: str, since: int) -> int:
    """Copy a file, or the target of a link as text, and return its size."""
    is_link = os.path.islink(file)
    data = os.fsencode(os.readlink(file)) if is_link else Path(file).read_bytes()
    if os.lstat(file).st_ctime_ns <= since:
        for folder in (os.path.dirname(os.path.dirname(copy)), os.path.dirname(copy)):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        files.write(copy, data, 0o600, durably=False)
    return len(data)


def tidy(store: Store, likely_next: Snapshot | None = None) -> None:
    """Delete the copies that no open turn and no pending work needs, and that the next turn would not make again."""
    folder = _folder(store.worktree)
    try:
        unneeded = set(os.listdir(folder))
    except OSError:
        return
    needed = list(likely_next.changes.values()) if likely_next else []
    for history in store.all(tables.HISTORY).values():
        needed += history.opening.changes.values()
        needed += (change.content for changes in history.changes.values() for change in changes)
    for pending in store.all(tables.PENDING).values():
        needed += (edit.before for edit in pending.edits.values())
    for copy in unneeded.difference(map(_blob_of, needed)):
        files.remove(f"{folder}/{copy}")


class EarlierFiles:
    """Writes earlier content into a scratch folder, once for each file. Any thread may ask for it."""

    def __init__(self, worktree: Worktree, scratch: str) -> None:
        self._worktree = worktree
        self._scratch = scratch
        self._written: dict[tuple[str, str], str | None] = {}  # by path and name; None if the content is lost
        self._mutex = threading.Lock()

    def find(self, names: Mapping[str, str], deadline: clock.Deadline) -> dict[str, str | None]:
        """Return, by path, the file that holds its earlier content, or None if there was no such file.

        A path whose earlier content is not to be had is left out. Raises OutOfTime.
        """
        with self._mutex:
            missing = {path: name for path, name in names.items() if name and (path, name) not in self._written}
            if missing:
                self._write(missing, deadline)
        found: dict[str, str | None] = {}
        for path, name in names.items():
            if name == ABSENT:
                found[path] = None
            elif file := self._written[path, name]:
                found[path] = file
        return found

    def _write(self, names: Mapping[str, str], deadline: clock.Deadline) -> None:
        folder = mkdtemp(dir=self._scratch)
        from_git = {path: name for path, name in names.items() if not self._restore_copy(name, f"{folder}/{path}")}
        with suppress(Problem):  # as when the commit has been pruned
            _write_from_git(Git(self._worktree.root, deadline), from_git, folder)
        for path, name in names.items():
            file = f"{folder}/{path}"
            self._written[path, name] = file if os.path.islink(file) or os.path.isfile(file) else None

    def _restore_copy(self, name: str, file: str) -> bool:
        copy = f"{_folder(self._worktree)}/{_blob_of(name)}"
        if not _is_content_id(name) or not os.path.exists(copy):
            return False
        os.makedirs(os.path.dirname(file), exist_ok=True)
        mode = name.partition(":")[0]
        if mode == _LINK:
            os.symlink(os.fsdecode(Path(copy).read_bytes()), file)
        else:
            shutil.copyfile(copy, file)
            os.chmod(file, _FILE_MODES[mode])
        return True

    def hold(self, data: bytes) -> str:
        """Return a file that holds some text which never was in the tree."""
        file = Path(mkdtemp(dir=self._scratch), "text")
        file.write_bytes(data)
        return str(file)


def read(file: str) -> bytes:
    """Return the start of a file's bytes, enough for any source file; none if it cannot be read."""
    try:
        with open(file, "rb") as opened:
            return opened.read(LARGE)
    except OSError:
        return b""


def _write_from_git(git: Git, names: Mapping[str, str], folder: str) -> None:
    """Write what the repository and its submodules hold of the named content."""
    submodules = {path: _submodule_of(git.root, path) for path in names}
    entries: dict[str, TreeEntry] = {}
    by_commit: dict[str, list[str]] = {}
    for path, name in names.items():
        first, _, second = name.partition(":")
        if submodules[path]:
            continue
        if _is_content_id(name):
            entries[path] = TreeEntry(mode=first, blob=second)
        elif second == path:
            by_commit.setdefault(first, []).append(path)
    for commit, paths in by_commit.items():
        entries |= git.entries(commit, paths)
    entries = {path: entry for path, entry in entries.items() if entry.mode in (_LINK, *_FILE_MODES)}
    if entries:
        git.write_out(entries, folder)
    for submodule in filter(None, set(submodules.values())):
        inside = [path for path in names if submodules[path] == submodule]
        os.makedirs(f"{folder}/{submodule}", exist_ok=True)
        inner_names = _names_within(git, submodule, {path: names[path] for path in inside})
        _write_from_git(Git(f"{git.root}/{submodule}", git.deadline), inner_names, f"{folder}/{submodule}")


def _names_within(git: Git, submodule: str, names: Mapping[str, str]) -> dict[str, str]:
    """Return paths and names as the submodule's own repository knows them."""
    commits: Collection[str] = {name.partition(":")[0] for name in names.values() if not _is_content_id(name)}
    links = {commit: git.entries(commit, [submodule]).get(submodule, TreeEntry()) for commit in commits}
    inner = {}
    for path, name in names.items():
        inner_path = path.removeprefix(f"{submodule}/")
        if _is_content_id(name):
            inner[inner_path] = name
        elif (link := links[name.partition(":")[0]]).mode == SUBMODULE:
            inner[inner_path] = f"{link.blob}:{inner_path}"
    return inner


def _submodule_of(root: str, path: str) -> str:
    """Return the outermost submodule that holds a path, or ""."""
    for folder in reversed(Path(path).parents[:-1]):
        if os.path.lexists(f"{root}/{folder}/.git"):
            return str(folder)
    return ""


def _is_content_id(name: str) -> bool:
    return name.partition(":")[0] in (_LINK, *_FILE_MODES)


def _blob_of(content: str) -> str:
    return content.rpartition(":")[2]


def _folder(worktree: Worktree) -> str:
    """Return the folder of the copies. It lies in the worktree's own git folder, and is deleted with that."""
    return f"{worktree.private}/ontoref-hooks/earlier"
