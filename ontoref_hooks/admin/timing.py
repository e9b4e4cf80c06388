"""`init`'s trial of the checks that it found: does each run, does it leave the files alone, and what does it cost?"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from .. import clock, files
from ..payment import bills
from ..payment.payer import Payer
from ..payment.verdicts import Cache, Result
from ..snapshot import LARGE
from ..store import Store
from ..terms import patterns, schema
from ..terms.model import Settings, Terms
from ..terms.plan import Due
from ..terms.planner import Planner
from ..terms.scope import Paths
from ..terms.trust import Trust
from .paying import Progress, Watched

if TYPE_CHECKING:
    from ..payment.bills import Bill
    from ..snapshot import Snapshot
    from .discover import Check
    from .workspace import Workspace

_WARM_ALREADY = 0.5  # seconds; a run as quick as this is not repeated


class Trial(NamedTuple):
    check: Check
    bill: Bill
    result: Result  # of the warm run
    rewrote: Sequence[str] = ()
    rewritten_copies: str = ""


class Bench:
    def __init__(self, space: Workspace, settings: Settings, progress: Progress) -> None:
        self.space, self.settings = space, settings
        store = Store(space.worktree, in_memory=True)  # these contracts are no terms yet, so nothing is kept of them
        planner = Planner(space.worktree, Terms(settings=settings), Trust(store, assumed=True), now=0, probe_limit=0)
        self.payer = Payer(Cache(store, planner), Watched(space, progress), "init", budgeted=False)

    def try_out(self, check: Check) -> Trial | None:
        """None if it has no file to be given."""
        said = {"run": check.run, "scope": list(check.scope), "timeout": self.settings.budget}
        read = {key: schema.contract_keys(".")[key](value) for key, value in said.items()}
        contract = schema.bind(
            schema.contract(read, ".", sow="checks", id=check.id, source=""), patterns.everything(".")
        )
        due = [Due(contract=contract, paths=[])]
        for bill in bills.make(self.space.worktree, due, clock.Deadline(), everything=True):
            trial = self._once(check, bill)
            cold = trial.result.outcome in ("green", "red") and trial.result.elapsed > _WARM_ALREADY
            return self._once(check, bill) if cold and not trial.rewrote else trial
        return None

    def _once(self, check: Check, bill: Bill) -> Trial:
        """Checks are chosen in forms that only check. If one writes all the same, its writes are taken back."""
        space = self.space
        before = space.snapshot(space.git.head())
        with tempfile.TemporaryDirectory() as backup:
            for path in before.changes:
                _copy(space.worktree.path(path), f"{backup}/{path}")
            result = self.payer.pay([bill], before, clock.Deadline())[bill.contract.name]
            after = space.snapshot(before.anchor)
            rewrote = self._sources_changed(bill, before, after)
            copies = f"{space.store.folder}/rewritten/{clock.now_ns():x}" if rewrote else ""
            for path in rewrote:
                file = space.worktree.path(path)
                _copy(file, f"{copies}/{path}")  # it may be a person's edit, made while the check ran
                if path not in before.changes:
                    files.write(file, space.git.committed(path))
                elif os.path.exists(f"{backup}/{path}"):
                    _copy(f"{backup}/{path}", file)
        return Trial(check, bill, result, rewrote, copies)

    @staticmethod
    def _sources_changed(bill: Bill, before: Snapshot, after: Snapshot) -> list[str]:
        """Untracked files outside its scope are taken for its caches."""
        added, _ = before.comings_and_goings(after)
        untracked = Paths(before.untracked)
        caches = set(untracked.all).difference(untracked.in_scope(bill.contract))
        return [path for path in before.differences(after) if path not in added and path not in caches]


def _copy(source: str, target: str) -> None:
    if os.path.isfile(source) and not os.path.islink(source) and os.path.getsize(source) <= LARGE:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        shutil.copy2(source, target)
