"""The background's loop: find what is wanted most, run one round of that, and wait for a change."""

import os
import traceback
from contextlib import closing, suppress

from ...base import clock, notices
from ...base.errors import Problem
from ...base.notices import Notice
from ...repo.git import Git
from ...repo.worktree import Worktree
from ...state import tables
from ...state.store import StateError, Store
from ...system.file_watcher import FileWatcher
from ...terms.patterns import Paths
from ...terms.trust import Trust
from .. import handover
from . import wanted
from .batches import LoopMemory, Purpose
from .rounds import BatchRun, Interruptions
from .wanted import Display, WorktreeView, show_states

_AFTER_A_ROUND = 0.1  # seconds to wait for a change before the next look
_AT_REST = 10.0  # seconds between looks, since trust, dates and the environment change with no event in the tree
_LOCK_PATIENCE = 1.0  # seconds; a hook holds the loop's lock for an instant to see whether it is free


class Loop:
    def __init__(self, worktree: Worktree, display: Display, *, for_sessions: bool) -> None:
        """A loop that is `for_sessions` works only for their turns, and ends with them."""
        self._worktree = worktree
        self._display = display
        self._for_sessions = for_sessions
        self._listener = FileWatcher(worktree.root, Git(worktree.root).ignored)
        self._memory = LoopMemory()

    def run(self) -> None:
        """Go on until a signal comes, the terms are deleted, or the sessions have gone."""
        is_wanted = True
        while is_wanted and self._worktree.has_terms:
            with closing(Store.open(self._worktree)) as store:
                try:
                    is_wanted = self._take_the_lock(store) and self._serve(store)
                except clock.OutOfTime:  # a signal makes every deadline pass
                    return
                except Exception as error:
                    if self._for_sessions and not clock.interrupted():
                        _tell_of_fault(store, error)
                    raise

    def _take_the_lock(self, store: Store) -> bool:
        """Return False if another loop already serves the sessions."""
        if store.locks.take(handover.loop_lock(store), clock.Deadline(_LOCK_PATIENCE)):
            return True
        if self._for_sessions:
            return False
        hint = "Another `ontoref-hook watch` is running, or a session's, which `ahead = true` starts."
        raise Problem("this worktree is being watched already", hint)

    def _serve(self, store: Store) -> bool:
        """Play rounds. Return True if the state has been deleted or replaced, and has to be opened again."""
        opened = _identity(store.file)
        while _identity(store.file) == opened:
            if not self._is_still_wanted(store):
                return False
            activity = handover.session_activity(store)
            has_run = self.play_a_round(store) is not None
            files_changed = self._wait(store, _AFTER_A_ROUND if has_run else _AT_REST, activity)
            # A change that comes while nothing runs is a person's, and not a check's.
            is_saved_by_hand = files_changed and not has_run and not self._for_sessions
            if is_saved_by_hand or handover.session_activity(store) != activity:
                self._memory.forget_setbacks()
        return True

    def _is_still_wanted(self, store: Store) -> bool:
        if clock.interrupted() or not self._worktree.has_terms:
            return False
        if self._for_sessions:
            return Trust(store).given and not handover.sessions_have_gone(store)
        if not Trust(store).given:
            raise Problem("this repository is not trusted", "Run `ontoref-hook trust`.")
        return True

    def play_a_round(self, store: Store) -> Purpose | None:
        """Run what is wanted most, and return what for. Return None if there is nothing to run now."""
        if handover.must_background_pause(store):
            return None
        if self._for_sessions and not store.keys(tables.TURN) and not store.keys(tables.PENDING):
            return None
        paths = Paths(Git(self._worktree.root).paths())
        self._listener.follow(paths.all)
        view = WorktreeView(store, paths)
        if not self._for_sessions:
            show_states(self._display, view)
        batch = wanted.next_batch(view, self._memory, for_a_person=not self._for_sessions)
        store.commit()
        if batch is None:
            return None
        interruptions = Interruptions(batch, self._listener, for_sessions=self._for_sessions)
        BatchRun(batch, interruptions, self._memory, self._display).play()
        return batch.purpose

    def _wait(self, store: Store, seconds: float, activity: object) -> bool:
        """Wait until the sessions act, or files have changed and settled. Return whether it was the files."""
        deadline = clock.Deadline(seconds)
        while deadline.left() and os.path.exists(store.file):
            if self._listener.wait(deadline):
                return True
            if handover.session_activity(store) != activity:
                break
        return False


def _identity(file: str) -> int | None:
    try:
        return os.stat(file).st_ino
    except OSError:
        return None


def _tell_of_fault(store: Store, error: Exception) -> None:
    """Leave a notice for the next event, since nobody reads what a session's loop prints."""
    text = f"The background has stopped, and starts again at the next edit: {notices.masked(str(error)):.300}"
    if not isinstance(error, Problem):
        log = store.logs.keep(notices.masked("".join(traceback.format_exception(error))))
        text += f" ({type(error).__name__}). Details: {log}"
    store.discard()
    with suppress(StateError):  # then the next event meets that fault itself
        handover.tell_later(store, Notice(code="internal-error", subject="the background", text=text, about=text))
        store.commit()
