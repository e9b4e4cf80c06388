"""What a worktree carries from turn to turn: its debt, its reds, and whether the gate is paused.

Other processes write these too, so each change is a function that is applied again inside the transaction.
"""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Self, TypeVar

from msgspec.structs import replace

from ..base import clock
from ..selection.model import file_of
from ..state import tables
from ..state.records.contracts import Baseline, Cover, Debt, Red, Rewritten
from ..state.store import Store

T = TypeVar("T")
UNSEEN = "."  # among the unplanned paths: whatever a command changed while the tree could not be read


class Outstanding:
    """As it was read, with this process's own changes."""

    def __init__(self, store: Store, reds: dict[str, Red], debts: dict[str, Debt], unplanned: list[str]) -> None:
        self._store, self.reds, self.debts, self.unplanned = store, reds, debts, unplanned

    @classmethod
    def read(cls, store: Store) -> Self:
        return cls(store, store.all(tables.RED), store.all(tables.DEBT), store.get(tables.UNPLANNED) or [])

    def owe(self, name: str, debt: Debt, *, started: bool = False) -> None:
        self._change(tables.DEBT, self.debts, name, lambda older: _joined(older, debt, started) if older else debt)

    def forgive(self, name: str, cover: Cover) -> None:
        """Debt that has grown since it was read is for content that the verdict may not have seen, and stays."""
        if seen := self.debts.get(name):
            self._change(tables.DEBT, self.debts, name, lambda debt: _rest(seen, cover) if debt == seen else debt)

    def leave_unplanned(self, paths: Collection[str]) -> None:
        if paths:
            self.unplanned = sorted({*self.unplanned, *paths})
            self._store.update(tables.UNPLANNED, "", lambda others: sorted({*(others or ()), *paths}))

    def planned(self) -> None:
        """A plan has been made for the paths that had none."""
        if paths := set(self.unplanned):
            self.unplanned = []
            self._store.update(tables.UNPLANNED, "", lambda others: sorted(set(others or ()) - paths) or None)

    def mark_green(self, name: str, cover: Cover) -> None:
        if name in self.reds:
            self._change(tables.RED, self.reds, name, lambda red: red and self._uncovered(red, cover))

    def mark_red(self, name: str, cover: Cover, failing: Sequence[str], broken_by: float | None) -> None:
        """`failing` holds the files or tests that are not green, where those are known."""
        now, green = clock.now(), Cover(cover.kind, cover.parts.difference(failing))

        def change(red: Red | None) -> Red:
            red = (red and (self._uncovered(red, green) if green.parts else red)) or Red(since=now)
            parts = {*failing, *(red.parts if cover.kind != "whole" else ())}
            return replace(red, broken_by=red.broken_by or broken_by, parts=sorted(parts))

        self._change(tables.RED, self.reds, name, change)

    def acquit(self, name: str) -> None:
        """The turn that broke a contract has taken that back. A red that is older than that turn remains."""

        def change(red: Red | None) -> Red | None:
            return replace(red, broken_by=None) if red and red.since < (red.broken_by or 0) else None

        self._change(tables.RED, self.reds, name, change)

    def _uncovered(self, red: Red, cover: Cover) -> Red | None:
        """What is still red after a green. A file that is gone is not, nor one that did not load and now does."""
        if cover.kind == "whole":
            return None
        rest = [part for part in red.parts if part not in cover.parts]
        if cover.kind == "files":
            rest = [file for file in rest if os.path.exists(self._store.worktree.path(file))]
        else:
            loaded = set(map(file_of, cover.parts))
            rest = [test for test in rest if test not in loaded]
        return replace(red, parts=rest) if rest or (cover.kind == "tests" and not red.parts) else None

    def _change(
        self, shelf: tables.Table[T], view: dict[str, T], name: str, change: Callable[[T | None], T | None]
    ) -> None:
        self._store.update(shelf, name, change)
        if (changed := change(view.pop(name, None))) is not None:
            view[name] = changed


def _joined(older: Debt, newer: Debt, started: bool) -> Debt:
    """The older baseline stands, since it still shows what was so before any of the unchecked work."""
    return replace(
        older,
        why=newer.why,
        waiting_since=newer.waiting_since if started else older.waiting_since,
        grown=newer.since,
        grown_by_others=older.grown_by_others or newer.turn != older.turn,
        paths=sorted({*older.paths, *newer.paths}),
        baseline=_widened(older, newer.baseline),
        session=older.session if older.session == newer.session else "",
        tests=list(dict.fromkeys([*newer.tests, *older.tests])),
        edits=older.edits | {path: _chained(older.edits.get(path), edit) for path, edit in newer.edits.items()},
    )


def _chained(older: Rewritten | None, newer: Rewritten) -> Rewritten:
    """Two changes of a file count as one, unless somebody else's came between them."""
    if not older:
        return newer
    follows = newer.before in (older.before, older.after.rpartition(":")[2])
    return replace(older, after=newer.after, foreign=older.foreign or newer.foreign) if follows else older


def _widened(older: Debt, newer: Baseline | None) -> Baseline | None:
    """Of a {files} contract: the newer baseline speaks for the files that join the debt."""
    joining = [file for file in (newer and newer.speaks_for) or () if file not in older.paths]
    if not newer or not joining:
        return older.baseline
    if not older.baseline:
        return replace(newer, speaks_for=joining)
    return replace(
        older.baseline,
        green=older.baseline.green and newer.green,
        complete=older.baseline.complete and newer.complete,
        findings=older.baseline.findings + newer.findings,
        speaks_for=[*(older.baseline.speaks_for or ()), *joining],
    )


def _rest(debt: Debt, cover: Cover) -> Debt | None:
    if cover.kind == "files" and (paths := [path for path in debt.paths if path not in cover.parts]):
        return replace(debt, paths=paths)
    if cover.kind == "tests" and (tests := [test for test in debt.tests if test not in cover.parts]):
        return replace(debt, paths=[], tests=tests, why="partial")  # its paths have been searched
    return None


def paused_until(store: Store) -> float | None:
    until = store.get(tables.PAUSE)
    return until if until and until > clock.now() else None
