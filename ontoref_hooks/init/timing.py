"""`init`'s trial of the checks that it found: does each run, does it leave the files alone, and what does it cost?"""

import tempfile
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ..base import clock
from ..base.notices import listing
from ..commands import paying
from ..commands.paying import Progress
from ..payment import bills
from ..payment.bills import Bill
from ..payment.results import Result
from ..repo.snapshot import Snapshot
from ..terms.model import Settings, Terms
from ..terms.plan import Due
from ..terms.planner import Planner
from ..terms.trust import Trust
from ..workspace import Workspace
from . import entries
from .discover import Check
from .safekeeping import Harm, Safe

ALLOWANCE = 50.0  # seconds for all runs, so that `init` is done in a minute
SECOND_LOOK = 4.0  # seconds more, for the checks that cover the files which `init` then writes
_WARM_SHARE = 0.17  # of that, which the cold runs leave for the warm ones
_WARM_ALREADY = 0.5  # seconds; a run as quick as this is not repeated
_COLD_BUDGETS = 5  # what needs more than so many budgets to warm up is not waited for
_COLD_SLOTS = 6  # a cold run sets no price, so it need not have a core to itself
_ONE_AT_A_TIME = "init"  # a lock


class Trial(Struct, frozen=True):
    check: Check
    bill: Bill
    result: Result  # of the last run that ended, if any did
    price: Result  # of the warm run, if there was time for one
    was_cut: bool
    rewrote: list[str]  # files of the user's work


class Trials(Struct, frozen=True):
    tried: list[Trial]
    content: Snapshot  # that they ran on
    harms: list[Harm]
    litter: list[str]
    aside: str

    @property
    def usable(self) -> list[Trial]:
        return [trial for trial in self.tried if not trial.rewrote and trial.result.outcome != "cannot-run"]

    @property
    def turned_down(self) -> list[Check]:
        return [replace(each.check, doubt=f"it changed {listing(each.rewrote)}") for each in self.tried if each.rewrote]


class Bench:
    def __init__(self, space: Workspace, settings: Settings, progress: Progress, deadline: clock.Deadline) -> None:
        self._space, self._settings, self._progress, self._deadline = space, settings, progress, deadline

    def try_out(self, checks: Sequence[Check]) -> Trials:
        """A check with no file to be given is left out."""
        with tempfile.TemporaryDirectory() as scratch:
            return self._try_out(checks, Safe(self._space, scratch))

    def _try_out(self, checks: Sequence[Check], safe: Safe) -> Trials:
        """All cold, then warm those whose price depends on it."""
        content = self._space.snapshot()
        safe.keep()
        due = {check: bill for check in sorted(checks, key=_quick_first) for bill in self._bills(check)}
        cold_slots = self._settings.jobs or max(self._settings.slots, _COLD_SLOTS)
        cold_end = self._deadline.within(self._deadline.left() * (1 - _WARM_SHARE))
        budget, limit = self._settings.budget, entries.turn_limit(self._settings)

        limits = {check: budget if check.select else _COLD_BUDGETS * budget for check in due}
        cold = self._run(due, limits, cold_end, cold_slots)
        harms = safe.restore()
        rewriters = self._find_rewriters(due, cold, harms, safe)

        # Even a run that was cut off warms a compiler's cache.
        again = [check for check in due if _needs_warm_run(check, cold[check]) and check.id not in rewriters]
        again.sort(key=lambda check: cold[check].outcome == "timeout")
        warm = self._run(due, dict.fromkeys(again, limit), self._deadline, self._settings.slots)
        harms += (late := safe.restore())
        rewriters |= self._find_rewriters(due, warm, late, safe)

        tried = [_trial(c, due[c], cold[c], warm.get(c), limit, rewriters.get(c.id, [])) for c in checks if c in due]
        return Trials(tried, content, list(dict.fromkeys(harms)), safe.clear_litter(), safe.aside)

    def _bills(self, check: Check) -> list[Bill]:
        due = Due(contract=entries.compiled(entries.for_trial(check)), paths=[])
        return bills.make(self._space.worktree, [due], clock.Deadline(), everything=True)

    def _run(
        self, due: Mapping[Check, Bill], limits: Mapping[Check, float], deadline: clock.Deadline, slots: int
    ) -> dict[Check, Result]:
        """Side by side, but for those that run the project's code: two of them might share a port or a database."""
        limited = []
        for check, limit in limits.items():
            lock = check.lock or (_ONE_AT_A_TIME if check.runs_code else "")
            limited.append(replace(due[check], contract=replace(due[check].contract, timeout=limit, lock=lock)))
        store, terms = self._space.store, Terms(settings=replace(self._settings, jobs=slots))
        planner = Planner(self._space.worktree, terms, Trust(store, assumed=True), now=0, probe_limit=0)
        results = paying.run(store, planner, limited, self._progress, deadline) if limited else {}
        return {check: results.get(due[check].name, Result(outcome="deferred")) for check in limits}

    def _find_rewriters(
        self, due: Mapping[Check, Bill], results: Mapping[Check, Result], harms: list[Harm], safe: Safe
    ) -> dict[str, list[str]]:
        """If several ran, each runs again alone, until every changed file is accounted for. `harms` is added to."""
        unexplained = _to_work(harms)
        suspects = sorted((c for c in results if results[c].outcome != "deferred"), key=lambda c: not c.runs_code)
        if unexplained and len(suspects) == 1:
            return {suspects[0].id: unexplained}
        found = {}
        for at, check in enumerate(suspects):
            if not unexplained or not self._deadline.left():
                break
            self._run(due, {check: self._deadline.left() / min(2, len(suspects) - at)}, self._deadline, 1)
            harms += (again := safe.restore())
            if changed := _to_work(again):
                found[check.id] = changed
                unexplained = [path for path in unexplained if path not in changed]
        return found


def _quick_first(check: Check) -> tuple[bool, bool]:
    """A suite with `select` is paid at Turn whatever its length, so it can best go without a price."""
    return check.runs_code, bool(check.select)


def _to_work(harms: Sequence[Harm]) -> list[str]:
    return [harm.path for harm in harms if not harm.ignored]


def _needs_warm_run(check: Check, cold: Result) -> bool:
    return not check.select and cold.outcome not in ("cannot-run", "deferred") and cold.elapsed > _WARM_ALREADY


def _trial(check: Check, bill: Bill, cold: Result, warm: Result | None, limit: float, rewrote: list[str]) -> Trial:
    was_cut = any(result and result.outcome == "timeout" for result in (cold, warm))
    if warm and warm.outcome in ("green", "red"):
        return Trial(check, bill, warm, warm, was_cut, rewrote)
    return Trial(
        check, bill, cold, warm if warm and warm.elapsed >= min(limit, cold.elapsed) else cold, was_cut, rewrote
    )
