"""Which paths a `dry-run` or a `pay` is about, and what is due for them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property

from ...base import clock
from ...base.errors import Problem
from ...base.notices import Notice, listing
from ...engine.pending import PendingWork
from ...engine.planning import plan
from ...repo.git import Git
from ...repo.snapshot import Snapshot
from ...terms.patterns import Paths
from ...terms.plan import Plan, PlanRequest
from ...terms.planner import Planner
from ...workspace import Workspace

TURN_AND_COMMIT = "Turn and Commit"  # the moment of `pay --since` without --at
MOMENT_IN_WORDS = {
    "Turn": "at the end of a turn",
    "Commit": "at a commit",
    TURN_AND_COMMIT: "at the end of a turn or at a commit",
    "Receipt": "when a SOW is closed",
    "Refute": "to refute a SOW",
}


class Targets:
    """The paths and the moment that a command was given.

    `named`, `every` and `since` are the command's PATH, `--all` and `--since`. With none of them, the moment decides
    the paths. `closing` is set for the receipt of `sow`, which runs its checks of Turn and Commit too.
    """

    def __init__(
        self,
        space: Workspace,
        moment: str,
        *,
        named: Sequence[str] = (),
        every: bool = False,
        since: str | None = None,
        sow: str = "",
        closing: bool = False,
    ) -> None:
        self.space = space
        self.moment = moment
        self.sow = sow
        self._named = named
        self._every = every
        self._since = since
        self._closing = closing
        self._paths_were_given = bool(named or since) and not every

    @cached_property
    def snapshot(self) -> Snapshot:
        """The present content of the worktree."""
        return self.space.snapshot()

    @cached_property
    def pending(self) -> PendingWork:
        """The checks that earlier turns left pending."""
        return PendingWork(self.space.store)

    @property
    def takes_pending(self) -> bool:
        """Whether pending checks are due too, as they are at Turn unless the paths were narrowed."""
        return self.moment == "Turn" and not self._paths_were_given

    def due(self, planner: Planner) -> plan.DueChecks:
        """Return the checks that are due for these paths at this moment."""
        all_are_due = self.moment in ("Receipt", "Refute") and not self._paths_were_given
        paths = self.space.git.paths() if all_are_due or self._every else self._paths()
        request = PlanRequest(
            moments=self._moments(),
            paths=Paths(paths),
            all_due=all_are_due,
            sow=self.sow,
            drafts=self._closing or self.moment == "Refute",
            by_terms=self._closing,
        )
        pending = {}
        unplanned = []
        if self.takes_pending:
            pending = {name: work for name, work in self.pending.pending.items() if work.is_due}
            unplanned = self.pending.unplanned
        found = plan.find_due(planner, request, pending, unplanned, clock.Deadline())
        if self.moment == "Commit" and not self._paths_were_given and not self._every:
            found.plan.notices += self._partly_staged(found.plan)
        return found

    def uncommitted(self) -> list[str]:
        """Return the paths that differ from HEAD."""
        return self._changed_since(self.snapshot.head)

    def _moments(self) -> list[str]:
        if self._closing:
            return ["Turn", "Commit", "Receipt"]
        if self.moment == TURN_AND_COMMIT:
            return ["Turn", "Commit"]
        return [self.moment]

    def _paths(self) -> list[str]:
        if self._paths_were_given:
            paths = self._named_paths()
            if self._since:
                paths += self._changed_since(fork_point(self.space.git, self._since))
            return paths
        if self.moment == "Commit":
            return self._staged()
        return self.uncommitted()

    def _staged(self) -> list[str]:
        """Return the staged paths. A submodule that is staged at another commit stands for its files."""
        paths = self.space.git.staged(self._index())
        submodules = [path for path in paths if os.path.lexists(self.space.worktree.path(f"{path}/.git"))]
        return paths + self._files_in(submodules)

    def _files_in(self, folders: Sequence[str]) -> list[str]:
        if not folders:
            return []
        return self.space.git.paths(*folders)

    def _changed_since(self, commit: str) -> list[str]:
        if commit == self.snapshot.anchor:
            return list(self.snapshot.changes)
        return list(self.space.snapshot(commit).changes)

    def _named_paths(self) -> list[str]:
        """Return the named paths. A folder stands for its files, and a link to a file for itself, as in git."""
        worktree = self.space.worktree
        files: list[str] = []
        folders: list[str] = []
        for given in self._named:
            is_folder = os.path.isdir(given)
            folder, name = (given, "") if is_folder else os.path.split(os.path.abspath(given))
            relative = worktree.relative(os.path.normpath(os.path.join(os.path.realpath(folder), name)))
            if relative is None:
                raise Problem(f"{given} is outside the repository at {worktree.root}", "Name a path inside it.")
            if is_folder:
                folders.append(relative)
            else:
                files.append(relative)
        return files + self._files_in(folders)

    @staticmethod
    def _index() -> str:
        """Return the index file that git has named to its hook, or "". `git commit -a` uses a temporary one."""
        index = os.environ.get("GIT_INDEX_FILE")
        return os.path.abspath(index) if index else ""

    def _partly_staged(self, made: Plan) -> list[Notice]:
        """Return a notice if a path that makes a check due has changes that are not staged."""
        due_paths = {path for check in made.runnable for path in check.paths}
        if not due_paths:
            return []
        paths = sorted(due_paths.intersection(self.space.git.unstaged(self._index())))
        if not paths:
            return []
        text = f"Only partly staged: {listing(paths, 10)}. The checks see the working tree, not what will be committed."
        return [Notice(code="unchecked", subject=paths[0], text=text)]


def fork_point(git: Git, ref: str) -> str:
    """Return the commit at which HEAD left a ref. If there is none, raise a Problem that says why."""
    if commit := git.fork_point(ref):
        return commit
    if git.is_shallow():
        hint = "Fetch it with its history: `git fetch --unshallow origin`, or `fetch-depth: 0` for actions/checkout."
        raise Problem(f"this clone is shallow, and lacks the commit at which HEAD left `{ref}`", hint)
    if not any(git.objects([ref])):
        raise Problem(
            f"git knows no commit `{ref}`", "Check its spelling, or fetch it. `git branch -a` lists the branches."
        )
    raise Problem(f"`{ref}` shares no history with HEAD", "Name the branch that this one was made from.")
