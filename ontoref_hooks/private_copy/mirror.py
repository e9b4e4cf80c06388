"""Bringing the copy's files up to date, by looking only at what was touched on either side.

An update has three steps. It finds the touched paths by their stamps. It visits them from the top down, which
creates and deletes what it must and lists the files to write. Then it writes those files. Each step keeps its
progress in the ledger, so an update that runs out of time is continued by the next.
"""

from __future__ import annotations

import heapq
import io
import os
import shutil
import stat
from typing import BinaryIO

from msgspec import Struct

from ..base import clock, files
from ..repo.worktree import Worktree
from . import rules, stamps, storage, writing
from .content import Content, is_dependency_folder
from .relocation import Relocation
from .rules import Rules, Treatment
from .stamps import Stamps
from .storage import CopyError

MOST_FILES = 500_000
MOST_BYTES = 4 << 30


class Folder(Struct, array_like=True):
    """A folder of the copy, as it was when it was last visited."""

    treatment: Treatment
    origin: str  # The user's folder, or "" if only replaced files lie in it.
    origin_stamp: str = ""
    copy_stamp: str = ""
    joined_names: str = ""  # One string loads many times faster than a list.
    is_repository: bool = False

    @property
    def names(self) -> set[str]:
        return set(filter(None, self.joined_names.split("/")))


class Write(Struct, array_like=True):
    """A file that is still to be written."""

    modified: int
    size: int
    undoes_a_run: bool = False  # The user's file is as it was, and only the copy's was touched.


class Ledger(Struct, kw_only=True):
    """All that one update leaves for the next. Paths are relative to the root."""

    folders: dict[str, Folder] = {}
    origin_stamps: dict[str, str] = {}
    copy_stamps: dict[str, str] = {}
    left_out: set[str] = set()
    departures: set[str] = set()  # Where the copy was made to differ from the worktree.
    versions: dict[str, list[tuple[int, int]]] = {}
    to_visit: list[str] = []  # A heap, so that a folder comes before what it holds.
    to_write: dict[str, Write] = {}
    was_complete: bool = False  # Until then nothing has run in the copy, and so nothing was built there.
    indexes: list[str] = []  # The stamps of the two files that hold the older stamps.
    repositories: dict[str, list[str]] = {}
    siblings: dict[str, list[str]] = {}  # For each manifest, the paths outside the project that it names.


class TooLarge(CopyError):
    def __init__(self) -> None:
        super().__init__(
            f"The worktree is too large for a private copy: the limit is {MOST_FILES:,} files and {MOST_BYTES >> 30} GB",
            "Have git ignore the large data that the checks do not need, or use a sparse checkout.",
        )


class Mirror:
    """One update of the copy at `root`."""

    def __init__(self, worktree: Worktree, home: str, root: str, ledger: Ledger, deadline: clock.Deadline) -> None:
        self._worktree = worktree
        self._root = root
        self._ledger = ledger
        self._deadline = deadline
        self._rules = Rules(worktree.root, deadline)
        self._times = writing.Times(ledger.versions)
        self._origins = Stamps(worktree.root, f"{home}/origin-stamps", ledger.origin_stamps)
        self._copies = Stamps(root, f"{home}/copy-stamps", ledger.copy_stamps)
        self._inward = Relocation({worktree.root: root, root: root})
        # Dependencies that a linked worktree borrows were installed for the main checkout's code.
        self._dependencies_inward = Relocation({worktree.main: root, worktree.root: root, root: root})
        self._content = Content(worktree, {})
        self._touched_by_runs: set[str] = set()

    def update(self, content: Content) -> None:
        self._content = content
        ledger = self._ledger
        self._find_touched()
        while ledger.to_visit:
            self._deadline.check()
            path = heapq.heappop(ledger.to_visit)
            try:
                self._visit(path)
            except BaseException:
                self._queue(path)
                raise
        self._check_room()
        self._write_files()
        ledger.was_complete = True
        self._origins.compact(self._deadline)
        self._copies.compact(self._deadline)

    def has_lost_files(self) -> bool:
        """Return whether the copy lacks a file that it was given, other than one that a check may well delete."""
        for path in self._copies.touched(self._deadline):
            is_lost = not os.path.lexists(f"{self._root}/{path}") and os.path.lexists(self._worktree.path(path))
            if is_lost and not self._rules.is_ignored(path):
                return True
        return False

    # Finding what was touched

    def _find_touched(self) -> None:
        ledger = self._ledger
        by_user = {self._relative(key) for key in self._origins.touched(self._deadline)}
        by_runs = self._copies.touched(self._deadline)
        departures = self._content.departures()
        self._touched_by_runs = by_runs - by_user - departures - ledger.departures
        touched = by_user | by_runs | departures | ledger.departures
        if any(os.path.basename(path) == ".gitignore" for path in by_user):
            touched |= ledger.left_out
        for path, folder in ledger.folders.items():
            origin_changed = folder.origin and files.stamp(folder.origin) != folder.origin_stamp
            if origin_changed or stamps.stamp(self._in_copy(path)) != folder.copy_stamp:
                touched.add(path)
        if "" not in ledger.folders or self._worktree.root != self._worktree.main:
            touched.add("")  # The main checkout may have new dependencies to lend.
        ledger.to_visit = sorted(touched.union(ledger.to_visit))
        ledger.departures = departures

    def _relative(self, key: str) -> str:
        return key.removeprefix(f"{self._worktree.main}/")

    def _key(self, origin: str) -> str:
        return origin.removeprefix(f"{self._worktree.root}/")

    def _in_copy(self, path: str) -> str:
        if not path:
            return self._root
        return f"{self._root}/{path}"

    def _queue(self, path: str) -> None:
        heapq.heappush(self._ledger.to_visit, path)

    # Visiting paths

    def _visit(self, path: str) -> None:
        if not path:
            self._visit_folder("", Treatment.PROJECT, self._worktree.root)
            return
        parent = self._ledger.folders.get(os.path.dirname(path))
        if parent is None:  # The path lies under a link or under nothing, so it must not be written.
            self._forget(path)
            return
        origin = self._content.origin(path, parent.origin)
        status = _status_of_origin(origin)
        is_folder = status is not None and stat.S_ISDIR(status.st_mode)
        if path in self._content.needed and not is_folder:
            self._visit_folder(path, Treatment.PROJECT, "")
        elif status is None:
            self._require_replacement(path)
            self._remove(path)
        else:
            self._apply(self._treatment(path, origin, status, parent), path, origin, status)

    def _require_replacement(self, path: str) -> None:
        if path in self._content.files:
            raise CopyError(f"The earlier content of {path} is missing", "Run the check again.")

    def _treatment(self, path: str, origin: str, status: os.stat_result, parent: Folder) -> Treatment:
        if path in self._content.files:
            return Treatment.FILE
        known = self._ledger.folders.get(path)
        if known and known.origin == origin and stat.S_ISDIR(status.st_mode) and _is_still(known):
            return known.treatment
        treatment = self._rules.treatment(path, origin, status, parent.treatment)
        if path in self._content.needed and treatment in (Treatment.LINK, Treatment.LEAVE):
            return Treatment.PROJECT
        return treatment

    def _apply(self, treatment: Treatment, path: str, origin: str, status: os.stat_result) -> None:
        ledger = self._ledger
        if treatment not in (Treatment.FILE, Treatment.LINK, Treatment.LEAVE):
            self._visit_folder(path, treatment, origin)
            return
        if path in ledger.folders:
            self._remove(path)
        if treatment is Treatment.FILE:
            ledger.left_out.discard(path)
            ledger.to_write[path] = Write(status.st_mtime_ns, status.st_size, path in self._touched_by_runs)
        elif treatment is Treatment.LINK:
            self._forget(path)
            writing.put_link(self._in_copy(path), origin)
            self._copies.note(path, stamps.stamp(self._in_copy(path)))
        else:
            self._leave_out(path, origin, status)

    def _leave_out(self, path: str, origin: str, status: os.stat_result) -> None:
        if rules.is_cache(os.path.basename(path)):
            self._forget(path)
        else:
            if path not in self._ledger.left_out:
                self._remove(path)  # It may have been copied while it was small.
            self._origins.note(self._key(origin), files.stamp_of(status))
        self._ledger.left_out.add(path)

    def _visit_folder(self, path: str, treatment: Treatment, origin: str) -> None:
        ledger = self._ledger
        in_copy = self._in_copy(path)
        before = ledger.folders.get(path)
        if before is None:
            self._forget(path)
        folder = Folder(treatment, origin)
        if status := _status_of_origin(origin):
            folder.origin_stamp = stamps.settled_stamp(status)
        folder.is_repository = bool(origin) and os.path.lexists(f"{origin}/.git")
        names = self._content.names(path, origin)
        folder.joined_names = "/".join(names)

        is_new = writing.put_folder(in_copy)
        present = set(os.listdir(in_copy))
        known = before.names if before else set()
        for name in (known | present) - names:
            if name in known or not self._is_the_copys_own(folder, in_copy, name):
                self._remove(os.path.join(path, name))
        if before and not is_new and (before.treatment, before.origin) == (treatment, origin):
            # A dependency folder may now come from another place.
            names = names.difference(known.difference(rules.DEPENDENCY_FOLDERS))
        for name in names:
            self._queue(os.path.join(path, name))
        folder.copy_stamp = stamps.settled_stamp(os.lstat(in_copy))
        ledger.folders[path] = folder

    def _is_the_copys_own(self, folder: Folder, in_copy: str, name: str) -> bool:
        """Return whether something that a run added is a cache, and so stays."""
        if name == ".git":
            return folder.is_repository
        if name == "__pycache__":
            return True
        added = f"{in_copy}/{name}"
        if not rules.is_cache(name) and not rules.is_build_folder(added):
            return False
        if folder.treatment is not Treatment.PROJECT:
            return True
        return self._rules.would_ignore(self._root, added.removeprefix(f"{self._root}/"))

    def _remove(self, path: str) -> None:
        self._forget(path)
        if status := writing.status_of(self._in_copy(path)):
            self._times.retire(path, status)
            storage.delete(self._in_copy(path))

    def _forget(self, path: str) -> None:
        ledger = self._ledger
        ledger.to_write.pop(path, None)
        ledger.left_out.discard(path)
        self._copies.forget(path)
        self._origins.forget(path)
        ledger.origin_stamps.pop(f"{self._worktree.main}/{path}", None)
        if folder := ledger.folders.pop(path, None):
            for name in folder.names:
                self._forget(f"{path}/{name}")

    # Writing files

    def _check_room(self) -> None:
        writes = self._ledger.to_write
        size = sum(write.size for write in writes.values())
        if len(writes) > MOST_FILES or size > MOST_BYTES:
            raise TooLarge
        if size >= shutil.disk_usage(self._root).free:
            raise storage.full_disk(self._root)

    def _write_files(self) -> None:
        """Write them oldest first and the replaced ones last, so that `make` sees what is out of date."""
        writes = self._ledger.to_write
        newest_output = 0
        for path in sorted(writes, key=lambda path: (path in self._content.files, writes[path].modified)):
            self._deadline.check()
            written = self._write(path, writes[path], newest_output)
            if written and self._content.files and path not in self._content.files and self._rules.is_ignored(path):
                newest_output = max(newest_output, written)
            del writes[path]

    def _write(self, path: str, write: Write, newest_output: int) -> int:
        """Return the modification time that the file was given, or 0 if it was left as it is."""
        parent = self._ledger.folders[os.path.dirname(path)]
        origin = self._content.origin(path, parent.origin)
        status = writing.status_of(origin)
        if status is None or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            # The user changed it a moment ago. The stamp of its folder brings the next update here.
            self._require_replacement(path)
            self._remove(path)
            self._origins.note(path, stamps.UNSURE)
            return 0
        seen = stamps.settled_stamp(status)
        inward = self._inward
        if parent.treatment is not Treatment.PROJECT:
            inward = self._dependencies_inward
        written = 0
        if stat.S_ISLNK(status.st_mode):
            folder = parent.origin or self._worktree.path(os.path.dirname(path))
            writing.put_link(self._in_copy(path), inward.link_target(os.readlink(origin), path, folder))
        else:
            try:
                source = self._open(path, origin, status, inward, parent)
            except (FileNotFoundError, PermissionError):  # A check in the user's tree could not read it either.
                storage.delete(self._in_copy(path))
            else:
                with source:
                    written = self._put_file(path, source, status, write, newest_output)
        self._copies.note(path, stamps.stamp(self._in_copy(path)))
        if path not in self._content.files:
            self._origins.note(self._key(origin), seen)
        return written

    def _open(self, path: str, origin: str, status: os.stat_result, inward: Relocation, parent: Folder) -> BinaryIO:
        """Open a file's bytes. In text that is local to this machine, the project's path becomes the copy's."""
        if status.st_size > writing.CHUNK:
            return open(origin, "rb")
        with open(origin, "rb", buffering=0) as file:
            data = file.readall()
        names_project = inward.is_named_in(data) and b"\0" not in data
        if names_project and (parent.treatment is not Treatment.PROJECT or self._rules.is_ignored(path)):
            data = os.fsencode(inward.text(os.fsdecode(data)))
        return io.BytesIO(data)

    def _put_file(self, path: str, source: BinaryIO, status: os.stat_result, write: Write, newest_output: int) -> int:
        in_copy = self._in_copy(path)
        is_replaced = path in self._content.files
        mode = status.st_mode & 0o777 | stat.S_IRUSR
        if is_replaced:
            mode = _mode_of_replacement(mode, self._worktree.path(path))
        if present := writing.status_of(in_copy):
            # What the user built from the present text of a replaced file must not pass for up to date.
            looks_built = is_replaced and present.st_mtime_ns <= newest_output
            if not looks_built and writing.holds(in_copy, present, source, mode):
                return 0
            self._times.retire(path, present)
            storage.delete(in_copy)
        time_ns = self._times.now()
        if not is_replaced and self._keeps_its_time(path, write):
            time_ns = min(time_ns, status.st_mtime_ns)
        time_ns = self._times.distinct(path, time_ns, source.seek(0, os.SEEK_END))
        writing.create(in_copy, source, mode, time_ns)
        return time_ns

    def _keeps_its_time(self, path: str, write: Write) -> bool:
        if not self._ledger.was_complete:
            return True
        # If a run rebuilt an output of the user's, that output is out of date, and must look so when it is put back.
        return write.undoes_a_run and self._rules.is_ignored(path)


def _status_of_origin(origin: str) -> os.stat_result | None:
    """A link in the place of a dependency folder is followed, or a run would write into the folder behind it."""
    status = writing.status_of(origin)
    if status and stat.S_ISLNK(status.st_mode) and is_dependency_folder(origin):
        return os.stat(origin)
    return status


def _is_still(folder: Folder) -> bool:
    """Return False for a folder that has since become an environment, a build folder or a worktree."""
    if folder.treatment in rules.DEPENDENCIES:
        return True
    has_git = os.path.lexists(f"{folder.origin}/.git")
    is_special = rules.is_venv(folder.origin) or rules.is_build_folder(folder.origin)
    return has_git == folder.is_repository and not is_special


def _mode_of_replacement(mode: int, in_worktree: str) -> int:
    """Return the permissions of the user's file, with the executable bit of its replacement."""
    status = writing.status_of(in_worktree)
    permissions = mode | stat.S_IWUSR
    if status and stat.S_ISREG(status.st_mode):
        permissions = status.st_mode & 0o777 | stat.S_IRUSR
    if not mode & stat.S_IXUSR:
        return permissions & ~0o111
    return permissions | (permissions & 0o444) >> 2
