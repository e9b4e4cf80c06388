"""Which paths a `dry-run` or a `pay` is about, and the plan for them."""

from __future__ import annotations

import os
from functools import cached_property

from .. import clock
from ..errors import Problem
from ..notices import Notice, listing
from ..terms.plan import Plan, Request
from ..terms.scope import Paths
from ..turn.books import Books

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..snapshot import Snapshot
    from ..terms.planner import Planner
    from .workspace import Workspace


class Selection:
    def __init__(
        self,
        space: Workspace,
        moments: Sequence[str],
        *,
        named: Sequence[str] = (),
        every: bool = False,
        since: str = "",
        sow: str = "",
    ) -> None:
        self.space, self.moments, self.sow = space, moments, sow
        self._named, self._every, self._since = named, every, since
        self._by_default = not (named or every or since)

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.space.snapshot()

    @cached_property
    def books(self) -> Books:
        return Books(self.space.store)

    def plan(self, planner: Planner) -> Plan:
        whole = not self._named and not self._since and self.moments[-1] in ("Receipt", "Refute")
        with_debt = self._by_default and list(self.moments) == ["Turn"]
        debts = self.books.debts if with_debt else {}
        paths = self.space.git.paths() if whole or self._every else self._paths()
        request = Request(
            moments=self.moments,
            paths=Paths([*paths, *(self.books.unplanned if with_debt else ())]),
            also=debts,
            regardless=whole,
            sow=self.sow,
            drafts=bool(self.sow) and (self.moments[-1] == "Refute" or len(self.moments) > 1),
        )
        plan = planner.plan(request, clock.Deadline())
        for due in (due for due in plan.due if due.contract.name in debts):
            due.paths = sorted({*due.paths, *debts[due.contract.name].paths})
        if self._by_default and list(self.moments) == ["Commit"]:
            plan.notices += self._partly_staged(plan)
        return plan

    def _paths(self) -> list[str]:
        if self._named or self._since:
            return [*self._named_paths(), *(self._changed_since(self._fork_point()) if self._since else ())]
        return (
            self.space.git.staged(self._index())
            if self.moments[0] == "Commit"
            else self._changed_since(self.snapshot.head)
        )

    def _changed_since(self, commit: str) -> list[str]:
        return list((self.snapshot if commit == self.snapshot.anchor else self.space.snapshot(commit)).changes)

    def _fork_point(self) -> str:
        if commit := self.space.git.fork_point(self._since):
            return commit
        raise Problem(
            f"`{self._since}` is no commit that shares history with HEAD",
            "In a shallow clone, fetch it with its history.",
        )

    def _named_paths(self) -> list[str]:
        worktree = self.space.worktree
        files: list[str] = []
        folders: list[str] = []
        for given in self._named:
            path = os.path.abspath(given)
            is_folder = os.path.isdir(path)
            real = (
                os.path.realpath(path)
                if is_folder
                else os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
            )
            if (relative := worktree.relative(real)) is None:
                raise Problem(f"{given} is outside the repository at {worktree.root}")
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
