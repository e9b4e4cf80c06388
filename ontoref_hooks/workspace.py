"""The repository that a command is run in."""

from __future__ import annotations

import os
from functools import cached_property

from .base import clock, files
from .base.errors import Problem
from .repo import snapshot, worktree
from .repo.git import Git
from .state.store import StateError, Store
from .terms import loading
from .terms.fields import nearest
from .terms.lineage import Standing
from .terms.model import Order, OrderKind, Terms
from .terms.planner import COMMAND_PROBE_LIMIT, Planner
from .terms.trust import Trust


class Workspace:
    """The worktree around the current folder, with its terms and its state, which are opened when first needed."""

    def __init__(self) -> None:
        try:
            found = worktree.holding(os.getcwd())
        except FileNotFoundError:
            raise Problem("the current folder no longer exists", "Change to the repository's folder.") from None
        if found is None:
            raise Problem(f"{os.getcwd()} is not in a git repository", "Change to one, or run `git init`.")
        self.worktree = found
        self.git = Git(found.root)
        self.state_problem: StateError | None = None  # why the state could not be read or written

    @cached_property
    def store(self) -> Store:
        """The state. Where its file cannot be used, as in an agent's sandbox, this is an empty one in memory."""
        if not self.worktree.has_terms and not os.path.isdir(f"{self.worktree.common}/ontoref-hooks"):
            return Store.open(self.worktree, in_memory=True)
        for _ in range(2):  # a corrupt file is set aside by the first try
            try:
                return Store.open(self.worktree)
            except StateError as error:
                self.state_problem = error
        return Store.open(self.worktree, in_memory=True)

    def set_aside_damaged_state(self) -> None:
        """Set a damaged state aside now, so that no command meets it with its work half done."""
        try:
            self.store.verify()
        except StateError as error:
            self.state_problem = error

    def commit(self) -> None:
        """Store the changes to the state, or raise StateError. For a command such as `trust`, that is its whole job."""
        if self.store.in_memory:
            raise self.state_problem or self.no_terms_error()
        self.store.commit()

    def save(self) -> None:
        """Store the changes to the state if that is possible. If it is not, only set `state_problem`."""
        try:
            if "store" in vars(self):  # it has been opened
                self.store.commit()
        except StateError as error:
            self.state_problem = StateError(f"the result stands, but is not recorded, since {error.what}", error.hint)

    @cached_property
    def terms(self) -> Terms:
        return loading.current(self.store, "command")

    def create(self, path: str, text: str) -> None:
        """Write a new file of the terms. Raise Problem if it exists."""
        file = self.worktree.path(path)
        if os.path.lexists(file):
            raise Problem(f"{path} exists already", "Edit it, or choose another id.")
        files.write(file, text.encode())
        self.reload()

    def reload(self) -> None:
        """Read the terms again when they are next needed, since the command has changed them."""
        vars(self).pop("terms", None)
        if self.store.in_memory and not self.state_problem:  # there were no terms, and so no place for state
            del self.store

    def no_terms_error(self) -> Problem:
        return Problem(f"{self.worktree.root} has no {worktree.TERMS}/ folder", "Run `ontoref-hook init`.")

    def require_terms(self) -> None:
        if not self.worktree.has_terms:
            raise self.no_terms_error()

    def planner(self, *, assume_trust: bool = False, now: float | None = None) -> Planner:
        """Return a planner for the terms.

        `assume_trust` is for a command such as `pay`: whoever types it has asked for the repository's commands to run.
        """
        trust = Trust(self.store, assumed=assume_trust)
        now = clock.now() if now is None else now
        return Planner(self.worktree, self.terms, trust, now=now, probe_limit=COMMAND_PROBE_LIMIT)

    def standings(self, kind: OrderKind) -> list[Standing]:
        """Return the state of each SOW or each directive. This runs their trusted probes."""
        return self.planner().standings(kind, clock.Deadline())

    def order(self, kind: OrderKind, id: str) -> Order:
        """Return the SOW or directive with this id, or raise Problem. One that is not archived comes first."""
        found = [order for order in self.terms.orders(kind) if order.id == id]
        if not found:
            hint = nearest(id, [order.id for order in self.terms.orders(kind)]).rstrip("?")
            raise Problem(f"there is no {kind} `{id}`{hint}", f"`ontoref-hook {kind} list` shows them all.")
        return min(found, key=lambda order: order.archived)

    def valid_order(self, kind: OrderKind, id: str) -> Order:
        """Return what `order` does, but raise Problem if its file has a fault."""
        order = self.order(kind, id)
        if order.invalid:
            causes = "; ".join(fault.cause for fault in self.terms.faults if fault.path == order.path)
            raise Problem(f"{order.path} is invalid: {causes}", "Fix it first.")
        return order

    def snapshot(self, anchor: str | None = None) -> snapshot.Snapshot:
        """Return the worktree's present content, as its differences from the commit `anchor` if one is given."""
        return self.store.snapshot(clock.Deadline(grace=1), anchor)
