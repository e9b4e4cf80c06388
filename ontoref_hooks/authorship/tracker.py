"""Following a turn: when each of its tools ran, what changed in the tree, and whose change that was."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from ..base import clock, files
from ..base.errors import Problem
from ..repo.git import Git
from ..repo.snapshot import Snapshot, UntrackedFilter
from ..state import tables
from ..state.budget import Budget
from ..state.records.turns import Author, Call, Calls, Change, History
from ..state.store import Store
from . import declared_writes, earlier, git_changes, history
from .history import FOREIGN, LINGER, LONGEST_CALL, OWN, ObservedChange


class Tracker:
    """Records when a turn's tools run, takes snapshots of the tree, and decides who made each change.

    To "look" is to take a snapshot and add what has changed since the previous one to the turn's history. Times are in
    nanoseconds.
    """

    def __init__(
        self, store: Store, session: str, calls: Calls, budget: Budget, filter_untracked: UntrackedFilter, active: float
    ) -> None:
        """`active` is the time of the turn's last event, in seconds."""
        self._store = store
        self._session = session
        self._calls = calls
        self._budget = budget
        self._filter_untracked = filter_untracked
        self._path = store.worktree.path
        self._last_event_at = int(active * files.SECOND_NS)
        self.fresh = False  # whether this event has taken a snapshot

    @cached_property
    def history(self) -> History:
        """The turn's changes so far. Raises OutOfTime if the turn could not read the tree as it opened."""
        if not self.has_looked:
            raise clock.OutOfTime
        if found := self._store.get(tables.HISTORY, self._session):
            return found
        raise Problem("the record of this turn's changes is lost")

    @property
    def has_looked(self) -> bool:
        """Whether the turn has taken any snapshot."""
        return bool(self._calls.looked)

    @property
    def may_have_written(self) -> bool:
        """Whether the turn may have changed a file. It takes no snapshot to tell."""
        if self._commands_since(self._calls.looked) or self._calls.edits:
            return True
        return self.has_looked and bool(self.history.changes)

    def save(self) -> None:
        """Store the history, if this event has loaded it."""
        if "history" in vars(self):
            self._store.put(tables.HISTORY, self._session, self.history)

    def open(self) -> None:
        """Record the content that the turn opens with. Raises OutOfTime."""
        opening = self._take_snapshot(None, clock.Deadline(self._budget.left()))
        _, seen_declarations = declared_writes.writers_since(self._store, {}, opening)
        self.history = History(opening=opening, latest=opening, announced=seen_declarations)
        self.history.reflog_size = self._store.worktree.reflog_size()
        self._calls.looked = opening.taken

    def look(self, *, after_runs: bool = False) -> set[str]:
        """Take a snapshot and bring the history up to date. Raises OutOfTime.

        `after_runs` says that our own checks have run since the last snapshot. Return the paths that git or an edit
        has written since then, even where their content is as it was.
        """
        record = self.history
        before = record.latest
        after = self._take_snapshot(before.anchor, self._budget.for_git())
        writers, seen_declarations = declared_writes.writers_since(self._store, record.announced, after)
        paths = before.differences(after)
        commands = self._commands_since(before.taken)
        by_git = self._written_by_git(paths, before, after, commands)
        untracked = {*before.untracked, *after.untracked} if paths else set()
        for path in paths:
            sessions = writers.get(path, set())
            observed = self._observe(path, before, after, named_elsewhere=bool(sessions - {self._session}))
            author = history.author_of(observed, self._calls.edits.get(path), commands)
            if path in by_git:
                author = self._author_with_git(path, by_git[path], author, sessions)
            elif after_runs and not sessions:
                author = self._author_during_checks(path, untracked)
            change = Change(seen=after.taken, at=observed.at, content=after.changes.get(path, ""), author=author)
            record.changes.setdefault(path, []).append(change)
        self._keep_foreign_content(paths, by_git, after)
        record.born.update(set(after.new).intersection(paths))
        record.latest = after
        record.announced = seen_declarations
        self._calls.looked = after.taken
        rewritten = [path for path in writers if self._written_since(path, before.taken)]
        return {*by_git, *(writers.keys() & paths), *rewritten}

    def _author_with_git(self, path: str, by_git: Author, by_calls: Author, sessions: Collection[str]) -> Author:
        """Return the author of a path that git wrote, from what git's records say and what the turn's calls say."""
        if by_git == "turn":
            return "turn"
        if by_git == "both" and by_calls in OWN:
            return "both"
        # Git may also have blended in what the turn wrote earlier, by way of a stash or a branch.
        if self._session in sessions or history.was_ever_own(self.history, path):
            return "both"
        return "other"

    def _author_during_checks(self, path: str, untracked: Collection[str]) -> Author:
        """Return the author of a path that changed while our checks ran, and that no session's tool had named."""
        if path in untracked or history.authors(self.history, path) & OWN:
            return "check"
        return "nobody"

    def _keep_foreign_content(self, paths: Sequence[str], by_git: Mapping[str, Author], snapshot: Snapshot) -> None:
        """Copy the files that others have changed. If the turn changes them next, its proof starts from these."""
        changes = self.history.changes
        foreign = [path for path in paths if changes[path][-1].author in FOREIGN and path not in by_git]
        blended = [path for path in paths if by_git.get(path) == "both"]
        earlier.keep(self._store.worktree, snapshot, foreign + blended)

    def next_event(self) -> None:
        """Mark the running commands as ended, since a new event has come. An after-tool event may still correct that.

        If no after-tool event comes for an edit, later changes to its file count as the turn's until a prompt.
        """
        now = max(self._now(), self._last_event_at)
        for call in self._calls.commands.values():
            if call.end is None:
                call.end = max(call.start, min(now, call.start + LONGEST_CALL))
        for edit in self._calls.edits.values():
            if edit.end is not None and edit.end > now:
                edit.end = max(edit.start, now)

    def person_prompts(self) -> None:
        """End the edits that have had no after-tool event, since the person has refused or interrupted them.

        The person may have edited such a file by hand since. What was written straight after the call stays the turn's.
        """
        for edit in self._calls.edits.values():
            if edit.end is None:
                edit.end = max(edit.start, min(self._now(), edit.start + LINGER))

    def edit_begins(self, paths: Sequence[str]) -> None:
        """Record that an edit tool asks to write these paths."""
        self._look_before_writing(paths)
        self._calls.count += 1
        for path in paths:
            previous = self._calls.edits.get(path)
            # A write that no snapshot has seen yet stays within the call, and so stays the turn's.
            start = previous.start if previous and previous.lasts_past(self._calls.looked) else self._now()
            self._calls.edits[path] = Call(start=max(start, self._calls.looked + 1))

    def edit_ends(self, paths: Sequence[str]) -> None:
        """Record that an edit tool has returned. Its files stay the turn's a little longer, for formatters."""
        for edit in self._edits_of(paths):
            edit.end = max(edit.start, self._now()) + LINGER
            edit.returned = True

    def command_begins(self, id: str, call: Call) -> None:
        """Record that a shell command asks to run."""
        self._watch(call)
        self._look_before_writing(call.targets)
        self._calls.commands[id] = replace(call, start=self._now())
        self._calls.count += 1
        self._calls.ran_programs |= call.opaque
        self._calls.used_git |= call.git_updates_files

    def tool_starts(self, id: str, paths: Sequence[str]) -> None:
        """Record that the hook is done and the tool runs now. Other sessions learn which files it will write."""
        if call := self._calls.commands.get(id):
            # Straight after a snapshot, all that the next one finds is the call's, whatever the files' times say.
            call.start = self._calls.looked + 1 if self.fresh else self._now()
        for edit in self._edits_of(paths):
            edit.start = max(edit.start, self._calls.looked + 1)
        file_paths = [path for path in paths if not os.path.isdir(self._path(path))]
        declared_writes.declare(self._store, self._session, file_paths)

    def command_ends(self, id: str, *, in_background: bool) -> None:
        """Record that a shell command has returned. `in_background` says that it goes on running."""
        calls = self._calls
        call = calls.commands.get(id)
        if not call:
            return
        looked_meanwhile = calls.looked > call.start
        call.end = None  # so that the call covers all that the next snapshot finds
        call.returned = True
        call.in_background = in_background
        self._watch(call)
        call.end = calls.looked if self.fresh else self._now()
        if call.stashes is not None:
            with suppress(clock.OutOfTime):
                calls.stashes.update(set(self._git.stashes()).difference(call.stashes))
        if looked_meanwhile:
            self._claim_changes_during(call)
        calls.commands = {
            key: each for key, each in calls.commands.items() if not each.returned or each.lasts_past(calls.looked)
        }

    def _claim_changes_during(self, call: Call) -> None:
        """Give the turn the changes with no known author that were made during a call which was thought to be over."""
        for changes in self.history.changes.values():
            for change in changes:
                if change.author in ("nobody", "check") and call.covers(change.at):
                    change.author = "turn"

    def _edits_of(self, paths: Sequence[str]) -> list[Call]:
        return [self._calls.edits[path] for path in paths if path in self._calls.edits]

    def _commands_since(self, time: int) -> list[Call]:
        """Return the commands that may have been running after a time."""
        return [call for call in self._calls.commands.values() if call.lasts_past(time)]

    @property
    def _git(self) -> Git:
        return Git(self._store.worktree.root, self._budget.for_git())

    def _now(self) -> int:
        """Return the time, which is later than the last snapshot even if the clock has been set back."""
        return max(clock.now_ns(), self._calls.looked + 1)

    def _take_snapshot(self, anchor: str | None, deadline: clock.Deadline) -> Snapshot:
        with self._budget.spending("a look"):
            snapshot = self._store.snapshot(deadline, anchor, self._filter_untracked)
        self.fresh = True
        return replace(snapshot, taken=max(snapshot.taken, self._calls.looked + 2, self._last_event_at))

    def _try_to_look(self) -> None:
        with suppress(clock.OutOfTime):  # the next snapshot finds these changes, and dates them by their files
            if not self.fresh and self._budget.left():
                self.look()

    def _watch(self, call: Call) -> None:
        """Take a snapshot before or after a command, if git updates files in it or the budget allows.

        Such snapshots show who deleted a file and what git wrote, which the files' change times cannot.
        """
        if call.git_updates_files or self._budget.may_watch:
            with self._budget.spending("watching"):
                self._try_to_look()

    def _look_before_writing(self, paths: Sequence[str]) -> None:
        """Take a snapshot if writing these paths could cover up an unseen change that may not be the turn's."""
        git_has_run = any(call.git_updates_files for call in self._commands_since(self._calls.looked))
        if paths and (git_has_run or any(self._changed_by_others(path) for path in paths)):
            self._try_to_look()

    def _changed_by_others(self, path: str) -> bool:
        """Tell whether a file has changed since the last snapshot, outside the calls of the turn that name it."""
        try:
            at = os.lstat(self._path(path)).st_ctime_ns
        except OSError:
            return False
        latest = at + files.time_uncertainty(at)
        writers = history.calls_naming(path, self._calls.edits.get(path), self._calls.commands.values())
        return latest > self._calls.looked and not any(call.covers(at) or call.covers(latest) for call in writers)

    def _written_since(self, path: str, since: int) -> bool:
        """Tell whether a file was written after a time.

        A time in the future does not count: the clock has been set back, or a file server's clock is ahead.
        """
        return os.path.lexists(self._path(path)) and since < files.changed_at(self._path(path)) <= clock.now_ns()

    def _observe(self, path: str, before: Snapshot, after: Snapshot, *, named_elsewhere: bool) -> ObservedChange:
        """Return when a path changed between two snapshots, as well as the file system can tell."""
        at = files.changed_at(self._path(path))
        folder = os.path.dirname(path)
        while (
            folder and at + files.time_uncertainty(at) < before.taken
        ):  # Moving a folder leaves the times of its files alone.
            at = files.changed_at(self._path(folder))
            folder = os.path.dirname(folder)
        # A file's time can lag the write, so a call that starts within that lag gets the benefit of the doubt.
        calls = (self._calls.edits.get(path), *self._calls.commands.values())
        starts_within_lag = [
            call.start for call in calls if call and at < call.start <= at + files.time_uncertainty(at)
        ]
        at = min(starts_within_lag, default=at)
        at = min(max(at, before.taken + 1), after.taken)
        gone = not os.path.lexists(self._path(path))
        return ObservedChange(path=path, since=before.taken, at=at, gone=gone, named_elsewhere=named_elsewhere)

    def _written_by_git(
        self, paths: list[str], before: Snapshot, after: Snapshot, commands: list[Call]
    ) -> dict[str, Author]:
        """Return those of the changed paths that git wrote, and whose work it put there."""
        if not paths:
            return {}
        found: dict[str, Author] = {}
        git_calls = [call for call in commands if call.git_updates_files]
        stash_calls = [call for call in commands if call.stashes_left is not None]
        used_only_own_stashes = bool(stash_calls) and stash_calls[-1].stashes_left == len(self._git.stashes())
        if used_only_own_stashes:
            git_calls = [call for call in git_calls if call not in stash_calls]
            # What the turn stashed may have been somebody else's.
            found = {path: "both" for path in paths if history.was_ever_foreign(self.history, path)}
        if before.head != after.head or git_calls:
            named = {path for path in paths if self._was_named_since(path, before.taken, commands)}
            found |= git_changes.find(self._git, before, after, git_calls, named)
            found |= self._from_other_worktrees(found, after)
        return found

    def _was_named_since(self, path: str, since: int, commands: Collection[Call]) -> bool:
        writers = history.calls_naming(path, self._calls.edits.get(path), commands)
        return any(call.start >= since for call in writers)

    def _from_other_worktrees(self, paths: Collection[str], after: Snapshot) -> dict[str, Author]:
        """Return the authors of the paths that this turn changed in another worktree, before git put them here."""
        found: dict[str, Author] = {}
        others = self._store.in_other_worktrees(tables.HISTORY, self._session)
        since = self.history.opening.taken - LONGEST_CALL
        for other in others:
            if other.latest.taken <= since:  # The turn of a removed worktree never closes.
                continue
            for path in paths:
                if not history.was_ever_own(other, path):
                    continue
                has_same_content = other.latest.changes.get(path) == after.changes.get(path)
                if has_same_content and history.authors(other, path) == {"turn"}:
                    found[path] = "turn"
                else:
                    found[path] = "both"
        return found
