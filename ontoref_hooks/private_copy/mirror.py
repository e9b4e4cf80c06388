"""Bringing the copy's files up to date, by looking only at what was touched on either side.

An update has three steps. It finds the touched paths by their stamps. It visits them from the top down, which
creates and deletes what it must and lists the files to write. Then it writes those files. Each step keeps its
progress in the ledger, so an update that runs out of time is continued by the next.
"""

from __future__ import annotations

import heapq
import os
import shutil
import stat
from collections import Counter

from ..base import clock, files
from ..repo.worktree import Worktree
from . import rules, siblings, stamps, storage, writing
from .content import Content, ancestors, is_dependency_folder
from .ledger import COPY_STAMPS, ORIGIN_STAMPS, Folder, Ledger, Write
from .rules import Rules, Treatment
from .stamps import Stamps
from .storage import CopyError

MAX_FILES = 500_000
MAX_BYTES = 4 << 30


class Mirror:
    """One update of the copy at `root`."""

    def __init__(self, worktree: Worktree, home: str, root: str, ledger: Ledger, deadline: clock.Deadline) -> None:
        self._worktree = worktree
        self._root = root
        self._ledger = ledger
        self._deadline = deadline
        self._rules = Rules(worktree.root, deadline)
        self._writer = writing.Writer(worktree, root, ledger, self._rules)
        self._origins = Stamps(worktree.root, f"{home}/{ORIGIN_STAMPS}", ledger.origin_stamps)
        self._copies = Stamps(root, f"{home}/{COPY_STAMPS}", ledger.copy_stamps)
        self._content = Content(worktree, {})
        self._touched_by_runs: set[str] = set()
        self._written_folders: set[str] = set()  # The folders of the copy that this update may have written in.

    def update(self, content: Content) -> None:
        ledger = self._ledger
        self._content = content
        replaced_paths = content.replaced_paths()
        ledger.departures |= replaced_paths  # The last update's stay for now, since they have to be put back.
        if ledger.folders and not ledger.was_complete:
            # Looking for changes could take all of a short time, and the first copy would never be finished.
            self._do_pending_work()
        self._find_touched()
        ledger.departures = replaced_paths
        self._do_pending_work()
        ledger.was_complete = True

    def _do_pending_work(self) -> None:
        self._visit_queued()
        self._reconsider_grown_folders()
        self._check_room()
        self._write_files()
        self._stamp_written_folders()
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
        by_user = {self._path_of_key(key) for key in self._origins.touched(self._deadline)}
        by_runs = self._copies.touched(self._deadline)
        self._touched_by_runs = by_runs - by_user - ledger.departures
        touched = by_user | by_runs | ledger.departures
        if any(os.path.basename(path) == ".gitignore" for path in by_user):
            touched |= ledger.left_out
        for path, folder in ledger.folders.items():
            origin_changed = folder.origin and files.stamp(folder.origin) != folder.origin_stamp
            if origin_changed or stamps.stamp(self._in_copy(path)) != folder.copy_stamp:
                touched.add(path)
        if "" not in ledger.folders or self._worktree.root != self._worktree.main:
            touched.add("")  # The main checkout may have new dependencies to lend.
        ledger.to_visit = sorted(touched.union(ledger.to_visit))

    def _path_of_key(self, key: str) -> str:
        """Return the path in the copy for a key of the origins' stamps."""
        return key.removeprefix(f"{self._worktree.main}/")

    def _key_of_origin(self, origin: str) -> str:
        """Return the key for an origin's stamp. It is relative, except for a file borrowed from the main checkout."""
        return origin.removeprefix(f"{self._worktree.root}/")

    def _in_copy(self, path: str) -> str:
        if not path:
            return self._root
        return f"{self._root}/{path}"

    def _queue(self, path: str) -> None:
        heapq.heappush(self._ledger.to_visit, path)

    # Visiting paths

    def _visit_queued(self) -> None:
        queue = self._ledger.to_visit
        while queue:
            self._deadline.check()
            path = heapq.heappop(queue)
            try:
                self._visit(path)
            except clock.OutOfTime:
                self._queue(path)
                raise

    def _visit(self, path: str) -> None:
        """Make one path right: delete it, link it, make it a folder, or list it among the files to write."""
        self._written_folders.add(os.path.dirname(path))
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
            self._raise_if_replacement(path)
            self._remove(path)
        else:
            self._apply(self._treatment(path, origin, status, parent), path, origin, status)

    def _raise_if_replacement(self, path: str) -> None:
        if path in self._content.replacements:
            raise CopyError(f"The earlier content of {path} is missing", "Run the check again.")

    def _treatment(self, path: str, origin: str, status: os.stat_result, parent: Folder) -> Treatment:
        if path in self._content.replacements:
            return Treatment.FILE
        known = self._ledger.folders.get(path)
        is_same_folder = known is not None and known.origin == origin and stat.S_ISDIR(status.st_mode)
        if known and is_same_folder and _keeps_its_treatment(known):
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
            self._origins.note(self._key_of_origin(origin), files.stamp_of(status))
        self._ledger.left_out.add(path)

    def _visit_folder(self, path: str, treatment: Treatment, origin: str) -> None:
        """Create a folder, delete what does not belong in it, and queue the entries that have to be visited."""
        ledger = self._ledger
        in_copy = self._in_copy(path)
        before = ledger.folders.get(path)
        if before is None:
            self._forget(path)
        folder = Folder(treatment, origin)
        if status := _status_of_origin(origin):
            folder.origin_stamp = stamps.reliable_stamp(status)
        folder.is_repository = bool(origin) and os.path.lexists(f"{origin}/.git")
        names = self._content.names(path, origin)
        folder.joined_names = "/".join(names)

        is_new = writing.put_folder(in_copy)
        present = set(os.listdir(in_copy))
        known = before.names if before else set()
        for name in (known | present) - names:
            if name in known or not self._stays_between_runs(folder, in_copy, name):
                self._remove(os.path.join(path, name))
        if before and not is_new and _has_same_entries(before, folder):
            # The known entries have stamps that show a change. Only a dependency folder may have a new origin unseen.
            names -= known.difference(rules.DEPENDENCY_FOLDERS)
        for name in names:
            self._queue(os.path.join(path, name))
        folder.copy_stamp = stamps.reliable_stamp(os.lstat(in_copy))
        self._written_folders.add(path)
        ledger.folders[path] = folder

    def _stays_between_runs(self, folder: Folder, in_copy: str, name: str) -> bool:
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
        self._writer.delete(path)

    def _forget(self, path: str) -> None:
        """Drop all that the ledger has on a path and on what lies under it. No file is deleted."""
        ledger = self._ledger
        ledger.to_write.pop(path, None)
        ledger.left_out.discard(path)
        ledger.siblings.pop(path, None)
        self._copies.forget(path)
        self._origins.forget(path)
        ledger.origin_stamps.pop(f"{self._worktree.main}/{path}", None)
        if folder := ledger.folders.pop(path, None):
            for name in folder.names:
                self._forget(f"{path}/{name}")

    def _reconsider_grown_folders(self) -> None:
        """Measure an ignored folder again before much is added to it, as it may no longer be small."""
        ledger = self._ledger
        if not ledger.was_complete:
            return
        # A folder is limited both in bytes and in files, so each file also counts as its share of the bytes.
        bytes_per_file = rules.LARGE_FOLDER // rules.LARGE_FOLDER_FILES
        much_growth = rules.LARGE_FOLDER // 10
        growth: Counter[str] = Counter()
        for path, write in ledger.to_write.items():
            ignored = [each for each in ancestors(path) if ledger.folders[each].treatment is Treatment.IGNORED]
            if ignored:
                outermost = ignored[-1]
                growth[outermost] += write.size + bytes_per_file
        for folder, size in growth.items():
            if size > much_growth and not rules.is_small(ledger.folders[folder].origin):
                self._remove(folder)
                self._queue(folder)
        self._visit_queued()

    # Writing files

    def _check_room(self) -> None:
        writes = self._ledger.to_write
        size = sum(write.size for write in writes.values())
        if len(writes) > MAX_FILES or size > MAX_BYTES:
            raise CopyError(
                "The worktree is too large for a private copy: "
                f"the limit is {MAX_FILES:,} files and {MAX_BYTES >> 30} GB",
                "Have git ignore the large data that the checks do not need, or use a sparse checkout.",
            )
        if size >= shutil.disk_usage(self._root).free:
            raise storage.full_disk(self._root)

    def _write_files(self) -> None:
        writes = self._ledger.to_write
        for path in sorted(writes, key=lambda path: (path in self._content.replacements, writes[path].modified)):
            self._deadline.check()
            self._write(path, writes[path])
            writes.pop(path, None)

    def _write(self, path: str, write: Write) -> None:
        self._written_folders.add(os.path.dirname(path))
        parent = self._ledger.folders[os.path.dirname(path)]
        origin = self._content.origin(path, parent.origin)
        status = writing.status_of(origin)
        if status is None or not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            # It has changed since it was visited, so the next update must visit it again.
            self._raise_if_replacement(path)
            self._remove(path)
            self._origins.note(path, stamps.UNSURE)
            return
        origin_stamp = stamps.reliable_stamp(status)
        is_replaced = path in self._content.replacements
        is_generated = parent.treatment is not Treatment.PROJECT and not is_replaced
        if stat.S_ISLNK(status.st_mode):
            self._writer.copy_link(path, origin, is_generated=is_generated)
        elif is_replaced:
            self._writer.copy_replacement(path, origin, status)
        else:
            self._writer.copy_file(path, origin, status, is_generated=is_generated, undoes_a_run=write.undoes_a_run)
        self._copies.note(path, stamps.stamp(self._in_copy(path)))
        if not is_replaced:
            self._origins.note(self._key_of_origin(origin), origin_stamp)
        if siblings.is_manifest(path) and not is_generated:
            self._ledger.siblings[path] = siblings.named_in(self._root, path)

    def _stamp_written_folders(self) -> None:
        """Take their stamps now that the writing is done, so that the next update need not list them again."""
        for path in self._written_folders.intersection(self._ledger.folders):
            self._ledger.folders[path].copy_stamp = stamps.stamp_after_writing(self._in_copy(path))
        self._written_folders.clear()


def _status_of_origin(origin: str) -> os.stat_result | None:
    """Return the status of the worktree's file.

    A link in the place of a dependency folder is followed, or a run would write into the folder behind it.
    """
    status = writing.status_of(origin)
    if status and stat.S_ISLNK(status.st_mode) and is_dependency_folder(origin):
        return os.stat(origin)
    return status


def _keeps_its_treatment(folder: Folder) -> bool:
    """Return False for a folder that has since become an environment, a build folder or a worktree."""
    if folder.treatment in rules.DEPENDENCIES:
        return True
    has_git = os.path.lexists(f"{folder.origin}/.git")
    is_special = rules.is_venv(folder.origin) or rules.is_build_folder(folder.origin)
    return has_git == folder.is_repository and not is_special


def _has_same_entries(before: Folder, now: Folder) -> bool:
    """Return whether a name that the folder had before still stands for the same kind of thing."""
    if (before.treatment, before.origin) != (now.treatment, now.origin):
        return False
    # A package that is linked has no stamp of its own, and an installer may have put a link in its place.
    return now.treatment not in rules.DEPENDENCIES or before.origin_stamp == now.origin_stamp != stamps.UNSURE
