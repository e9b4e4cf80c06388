"""Which paths a `dry-run` or a `pay` is about, and what is owed for them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property

from ..base import clock
from ..base.errors import Problem
from ..base.notices import Notice, listing
from ..repo.snapshot import Snapshot
from ..terms.plan import Plan, Request
from ..terms.planner import Planner
from ..terms.scope import Paths
from ..turn import owed
from ..turn.outstanding import Outstanding
from ..workspace import Workspace

BOTH = "Turn and Commit"
_MOMENTS = {BOTH: ["Turn", "Commit"], "closing": ["Turn", "Commit", "Receipt"]}


class Targets:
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
        """`closing` is for the receipt of `sow`, which takes in the earlier moments too."""
        self.space, self.moment, self.sow = space, moment, sow
        self._named, self._every, self._since, self._closing = named, every, since, closing
        self._narrowed = bool(named or since) and not every

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.space.snapshot()

    @cached_property
    def outstanding(self) -> Outstanding:
        return Outstanding.read(self.space.store)

    @property
    def takes_debt(self) -> bool:
        return self.moment == "Turn" and not self._narrowed

    def owed(self, planner: Planner) -> owed.Owed:
        whole = self.moment in ("Receipt", "Refute") and not self._narrowed
        paths = self.space.git.paths() if whole or self._every else self._paths()
        request = Request(
            moments=_MOMENTS.get("closing" if self._closing else self.moment, [self.moment]),
            paths=Paths(paths),
            regardless=whole,
            sow=self.sow,
            drafts=self._closing or self.moment == "Refute",
            by_terms=self._closing,
        )
        debts, unplanned = (self.outstanding.debts, self.outstanding.unplanned) if self.takes_debt else ({}, [])
        found = owed.find(planner, request, debts, unplanned, clock.Deadline())
        if self.moment == "Commit" and not self._narrowed and not self._every:
            found.plan.notices += self._partly_staged(found.plan)
        return found

    def uncommitted(self) -> list[str]:
        return self._changed_since(self.snapshot.head)

    def _paths(self) -> list[str]:
        if self._narrowed:
            return [*self._named_paths(), *(self._changed_since(self._fork_point(self._since)) if self._since else ())]
        return self._staged() if self.moment == "Commit" else self.uncommitted()

    def _staged(self) -> list[str]:
        """A submodule that is staged at another commit stands for its files."""
        paths = self.space.git.staged(self._index())
        submodules = [path for path in paths if os.path.lexists(self.space.worktree.path(f"{path}/.git"))]
        return paths + (self.space.git.paths(*submodules) if submodules else [])

    def _changed_since(self, commit: str) -> list[str]:
        return list((self.snapshot if commit == self.snapshot.anchor else self.space.snapshot(commit)).changes)

    def _fork_point(self, ref: str) -> str:
        if commit := self.space.git.fork_point(ref):
            return commit
        raise Problem(
            f"`{ref}` is no commit that shares history with HEAD", "In a shallow clone, fetch it with its history."
        )

    def _named_paths(self) -> list[str]:
        """A folder stands for its files. A link to a file stands for itself, as it does to git."""
        worktree = self.space.worktree
        files: list[str] = []
        folders: list[str] = []
        for given in self._named:
            is_folder = os.path.isdir(given)
            folder, name = (given, "") if is_folder else os.path.split(os.path.abspath(given))
            relative = worktree.relative(os.path.normpath(os.path.join(os.path.realpath(folder), name)))
            if relative is None:
                raise Problem(f"{given} is outside the repository at {worktree.root}", "Name a path inside it.")
            (folders if is_folder else files).append(relative)
        return files + (self.space.git.paths(*folders) if folders else [])

    @staticmethod
    def _index() -> str:
        """`git commit -a`, or with paths, stages in an index of its own, and names it to the hook."""
        return os.path.abspath(index) if (index := os.environ.get("GIT_INDEX_FILE")) else ""

    def _partly_staged(self, plan: Plan) -> list[Notice]:
        due = {path for due in plan.runnable for path in due.paths}
        if not (paths := sorted(due.intersection(self.space.git.unstaged(self._index()) if due else ()))):
            return []
        text = f"Only partly staged: {listing(paths, 10)}. The checks see the working tree, not what will be committed."
        return [Notice(code="unchecked", subject=paths[0], text=text)]
