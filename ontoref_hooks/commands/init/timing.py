"""`init`'s trial of the checks that it found: does each run, does it leave the files alone, and what does it cost?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ...base import clock
from ...base.files import kind_of
from ...payment import bills
from ...payment.bills import Bill
from ...payment.results import Result
from ...repo.snapshot import Snapshot
from ...terms import patterns, schema
from ...terms.model import Settings, Terms
from ...terms.plan import Due
from ...terms.planner import Planner
from ...terms.scope import Paths
from ...terms.trust import Trust
from .. import paying
from ..paying import Progress
from ..workspace import Workspace
from .discover import Check
from .undoing import Undoer

_WARM_ALREADY = 0.5  # seconds; a run as quick as this is not repeated


def turn_limit(settings: Settings) -> float:
    """A quarter of the budget leaves room for a baseline, the run, its second run and the check of a repair."""
    return settings.budget / 4


class Trial(NamedTuple):
    check: Check
    bill: Bill
    result: Result
    content: Snapshot  # that it ran on
    rewrote: Sequence[str] = ()  # source files
    littered: Sequence[str] = ()  # other files that git does not ignore
    aside: str = ""  # the folder that holds both kinds as the check left them
    lasting: Sequence[str] = ()  # those that could not be put back


class Bench:
    def __init__(self, space: Workspace, settings: Settings, progress: Progress, scratch: str) -> None:
        self.space, self.settings, self.undoer = space, settings, Undoer(space, scratch)
        self.progress = progress
        self.planner = Planner(
            space.worktree, Terms(settings=settings), Trust(space.store, assumed=True), now=0, probe_limit=0
        )

    def try_out(self, check: Check, *, cold: bool = True) -> Trial | None:
        """None if it has no file to be given."""
        said = {"run": check.run, "scope": list(check.scope)}
        read = {key: schema.contract_keys(".")[key](value) for key, value in said.items()}
        contract = schema.bind(
            schema.contract(read, ".", sow="checks", id=check.id, source=""), patterns.everything(".")
        )
        due = bills.make(self.space.worktree, [Due(contract=contract, paths=[])], clock.Deadline(), everything=True)
        if not due:
            return None
        bill, before = due[0], self.undoer.prepare()
        result = self._run(bill, self.settings.budget)
        if cold and result.outcome != "cannot-run" and result.elapsed > _WARM_ALREADY:
            # Even a run that was cut off warms a compiler's cache. The second need only show whether it fits a turn.
            warm = self._run(bill, turn_limit(self.settings))
            result = warm if warm.outcome in ("green", "red") else result
        return self._tidy(Trial(check, bill, result, before))

    def _run(self, bill: Bill, limit: float) -> Result:
        limited = replace(bill, contract=replace(bill.contract, timeout=limit))
        return paying.run(self.space.store, self.planner, [limited], self.progress)[bill.contract.name]

    def _tidy(self, trial: Trial) -> Trial:
        """Checks are chosen in forms that only check. If one writes all the same, its writes are taken back."""
        before, after = trial.content, self.undoer.look()
        added, _ = before.comings_and_goings(after)
        untracked = Paths(before.untracked)
        elsewhere = set(untracked.all).difference(untracked.in_scope(trial.bill.contract))  # old caches, or notes
        changed = sorted(set(before.differences(after)) - added - elsewhere)
        if not changed and not added:
            return trial
        aside = self.undoer.undo(before, changed, added)
        lasting = sorted(set(changed).intersection(before.differences(self.undoer.look())))
        kinds = {kind_of(path) for path in self.undoer.paths() if path not in untracked}
        rewrote = [path for path in changed if not kinds or kind_of(path) in kinds]
        littered = sorted(added.union(changed).difference(rewrote))
        return trial._replace(rewrote=rewrote, littered=littered, aside=aside, lasting=lasting)
