"""Following a turn: when each of its tools ran, what changed in the tree, and whose change that was."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec.structs import replace

from ..base import clock, files
from ..base.errors import Problem
from ..repo.git import Git
from ..repo.snapshot import Sift, Snapshot
from ..state import tables
from ..state.budget import Budget
from ..state.records.turns import Author, Call, Calls, Change, History
from ..state.store import Store
from . import announced, earlier, git_changes, history
from .history import FOREIGN, LINGER, LONGEST_CALL, OWN, ObservedChange


class Tracker:
    def __init__(self, store: Store, session: str, calls: Calls, budget: Budget, sift: Sift, active: float) -> None:
        """`active` is the time of the turn's last event."""
        self._store, self._session, self._calls, self._budget, self._sift = store, session, calls, budget, sift
        self._path, self._active = store.worktree.path, int(active * files.SECOND_NS)
        self.fresh = False  # whether this event has taken a snapshot

    @cached_property
    def history(self) -> History:
        """Raises OutOfTime if the turn could not read the tree as it opened."""
        if not self.has_looked:
            raise clock.OutOfTime
        if found := self._store.get(tables.HISTORY, self._session):
            return found
        raise Problem("the record of this turn's changes is lost")

    @property
    def has_looked(self) -> bool:
        return bool(self._calls.looked)

    @property
    def may_have_written(self) -> bool:
        """False where no look is needed to know that the turn has changed nothing."""
        unseen = any(call.lasts_past(self._calls.looked) for call in self._calls.commands.values())
        return unseen or bool(self._calls.edits or (self.has_looked and self.history.changes))

    def save(self) -> None:
        if "history" in vars(self):
            self._store.put(tables.HISTORY, self._session, self.history)

    def open(self) -> None:
        """Record the content that the turn opens with. Raises OutOfTime."""
        opening = self._take(None, clock.Deadline(self._budget.left()))
        self.history = History(opening=opening, latest=opening, announced=announced.survey(self._store, {}, opening)[1])
        self.history.reflog_size = self._store.worktree.reflog_size()
        self._calls.looked = opening.taken

    def look(self, *, after_runs: bool = False) -> set[str]:
        """Bring the history up to date. Raises OutOfTime.

        Return the paths that git or an edit has written since the last look, even where their content is as it was.
        """
        record, before = self.history, self.history.latest
        after = self._take(before.anchor, self._budget.for_git())
        writers, seen = announced.survey(self._store, record.announced, after)
        paths = before.differences(after)
        calls = [call for call in self._calls.commands.values() if call.lasts_past(before.taken)]
        brought = self._brought(paths, before, after, calls)
        untracked = {*before.untracked, *after.untracked} if paths else set()
        for path in paths:
            sessions = writers.get(path, set())
            observed = self._observe(path, before, after, named_elsewhere=bool(sessions - {self._session}))
            author = history.author_of(observed, self._calls.edits.get(path), calls)
            if brought.get(path) == "turn":
                author = "turn"
            elif path in brought:
                # Git may also have blended in what the turn wrote earlier, by way of a stash or a branch.
                ours = brought[path] == "both" and author in OWN
                author = "both" if ours or self._session in sessions or history.was_ever_own(record, path) else "other"
            elif after_runs and not sessions:
                author = "check" if path in untracked or history.authors(record, path) & OWN else "nobody"
            change = Change(seen=after.taken, at=observed.at, content=after.changes.get(path, ""), author=author)
            record.changes.setdefault(path, []).append(change)
        # The turn may go on to change these, and its proof then starts from what the others have left.
        theirs = [path for path in paths if record.changes[path][-1].author in FOREIGN and path not in brought]
        earlier.keep(self._store.worktree, after, [*theirs, *(path for path in paths if brought.get(path) == "both")])
        record.born.update(set(after.new).intersection(paths))
        record.latest, record.announced, self._calls.looked = after, seen, after.taken
        rewritten = (path for path in writers if self._written_since(path, before.taken))
        return {*brought, *(writers.keys() & paths), *rewritten}

    def next_event(self) -> None:
        """End the calls that have no after-tool event, unless it comes yet. An edit's file stays the turn's."""
        now = max(self._now(), self._active)
        for call in self._calls.commands.values():
            if call.end is None:
                call.end = max(call.start, min(now, call.start + LONGEST_CALL))
        for edit in self._calls.edits.values():
            if edit.end is not None and edit.end > now:
                edit.end = max(edit.start, now)

    def edit_begins(self, paths: Sequence[str]) -> None:
        self._look_before_writing(paths)
        self._calls.count += 1
        for path in paths:
            # A write that no snapshot has seen yet stays within the call, and so stays the turn's.
            earlier = self._calls.edits.get(path)
            start = earlier.start if earlier and earlier.lasts_past(self._calls.looked) else self._now()
            self._calls.edits[path] = Call(start=max(start, self._calls.looked + 1))

    def edit_ends(self, paths: Sequence[str]) -> None:
        for edit in filter(None, map(self._calls.edits.get, paths)):
            edit.end, edit.returned = max(edit.start, self._now()) + LINGER, True

    def command_begins(self, id: str, call: Call) -> None:
        self._watch(call)
        self._look_before_writing(call.targets)
        self._calls.commands[id] = replace(call, start=self._now())
        self._calls.count += 1
        self._calls.ran_programs |= call.opaque
        self._calls.used_git |= call.brings

    def let_go(self, id: str, paths: Sequence[str]) -> None:
        """The tool is about to run. Other sessions learn which files it will write."""
        if call := self._calls.commands.get(id):
            # Straight after a snapshot, all that the next one finds is the call's, whatever the files' times say.
            call.start = self._calls.looked + 1 if self.fresh else self._now()
        for edit in filter(None, map(self._calls.edits.get, paths)):
            edit.start = max(edit.start, self._calls.looked + 1)
        announced.announce(self._store, self._session, [path for path in paths if not os.path.isdir(self._path(path))])

    def command_ends(self, id: str, *, in_background: bool) -> None:
        calls = self._calls
        if not (call := calls.commands.get(id)):
            return
        seen_meanwhile = calls.looked > call.start
        call.end, call.returned, call.in_background = None, True, in_background
        self._watch(call)
        call.end = calls.looked if self.fresh else self._now()
        with suppress(clock.OutOfTime):
            calls.stashes.update(set(self._git.stashes()).difference(call.stashes) if call.stashes is not None else ())
        # It has lasted longer than it was thought to, so what nobody did meanwhile is its doing.
        for changes in self.history.changes.values() if seen_meanwhile else ():
            for change in changes:
                if change.author in ("nobody", "check") and call.covers(change.at):
                    change.author = "turn"
        calls.commands = {id: c for id, c in calls.commands.items() if not c.returned or c.lasts_past(calls.looked)}

    @property
    def _git(self) -> Git:
        return Git(self._store.worktree.root, self._budget.for_git())

    def _now(self) -> int:
        """Later than the last snapshot, even if the clock has been set back."""
        return max(clock.now_ns(), self._calls.looked + 1)

    def _take(self, anchor: str | None, deadline: clock.Deadline) -> Snapshot:
        with self._budget.spending("a look"):
            snapshot = self._store.snapshot(deadline, anchor, self._sift)
        self.fresh = True
        return replace(snapshot, taken=max(snapshot.taken, self._calls.looked + 2, self._active))

    def _try_to_look(self) -> None:
        with suppress(clock.OutOfTime):  # the next snapshot finds these changes, and dates them by their files
            if not self.fresh and self._budget.left():
                self.look()

    def _watch(self, call: Call) -> None:
        """Snapshots around a call show deletions, and what git brought, which change times cannot."""
        if call.brings or self._budget.may_watch:
            with self._budget.spending("watching"):
                self._try_to_look()

    def _look_before_writing(self, paths: Sequence[str]) -> None:
        """A write must not cover up a change that no snapshot has seen, and that may not be the turn's."""
        git_has_run = any(call.brings and call.lasts_past(self._calls.looked) for call in self._calls.commands.values())
        if paths and (git_has_run or any(map(self._changed_by_others, paths))):
            self._try_to_look()

    def _changed_by_others(self, path: str) -> bool:
        try:
            at = os.lstat(self._path(path)).st_ctime_ns
        except OSError:
            return False
        latest = at + files.blur(at)
        writers = history.calls_naming(path, self._calls.edits.get(path), self._calls.commands.values())
        return latest > self._calls.looked and not any(call.covers(at) or call.covers(latest) for call in writers)

    def _written_since(self, path: str, since: int) -> bool:
        """A time in the future says nothing: the clock has been set back, or a file server's is ahead."""
        return os.path.lexists(self._path(path)) and since < files.changed_at(self._path(path)) <= clock.now_ns()

    def _observe(self, path: str, before: Snapshot, after: Snapshot, *, named_elsewhere: bool) -> ObservedChange:
        at, folder = files.changed_at(self._path(path)), os.path.dirname(path)
        while folder and at + files.blur(at) < before.taken:  # moving a folder leaves the times of its files alone
            at, folder = files.changed_at(self._path(folder)), os.path.dirname(folder)
        # A file's time can lag the write, so a call that starts within that lag gets the benefit of the doubt.
        calls = (self._calls.edits.get(path), *self._calls.commands.values())
        at = min((call.start for call in calls if call and at < call.start <= at + files.blur(at)), default=at)
        at, gone = min(max(at, before.taken + 1), after.taken), not os.path.lexists(self._path(path))
        return ObservedChange(path=path, since=before.taken, at=at, gone=gone, named_elsewhere=named_elsewhere)

    def _brought(self, paths: list[str], before: Snapshot, after: Snapshot, calls: list[Call]) -> dict[str, Author]:
        """The paths in which git had a hand, and whose work it brought there."""
        counted = [call for call in calls if call.stashes_left is not None] if paths else []
        own_stash = bool(counted) and counted[-1].stashes_left == len(self._git.stashes())
        bringers = [call for call in calls if call.brings and not (own_stash and call in counted)]
        # What the turn stashed may have been somebody else's.
        found: dict[str, Author] = {p: "both" for p in paths if own_stash and history.was_ever_foreign(self.history, p)}
        if paths and (before.head != after.head or bringers):
            writers = {path: history.calls_naming(path, self._calls.edits.get(path), calls) for path in paths}
            named = {path for path in paths if any(call.start >= before.taken for call in writers[path])}
            found |= git_changes.find(self._git, before, after, bringers, named)
            found |= self._from_other_worktrees(found, after)
        return found

    def _from_other_worktrees(self, paths: Collection[str], after: Snapshot) -> dict[str, Author]:
        """What this turn wrote in another worktree stays its work when git brings it here."""
        found: dict[str, Author] = {}
        others, since = self._store.elsewhere(tables.HISTORY, self._session), self.history.opening.taken - LONGEST_CALL
        for other in (other for other in others if other.latest.taken > since):  # a removed one's turn never closes
            for path in (p for p in paths if history.was_ever_own(other, p)):
                same = other.latest.changes.get(path) == after.changes.get(path)
                found[path] = "turn" if same and history.authors(other, path) == {"turn"} else "both"
        return found
