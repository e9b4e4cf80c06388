"""Paying bills: run them, make sure that their files held still meanwhile, and remember what was learnt."""

from __future__ import annotations

from .. import clock, files, orphans
from ..lean import signal
from ..notices import Notice, listing
from ..store import StateError
from ..terms.scope import Paths
from . import costs, schedule
from .runner import Run, Runner
from .verdicts import Result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence

    from ..snapshot import Snapshot
    from .bills import Bill
    from .verdicts import Cache

PAYING = "paying"  # a lock that hooks hold together, and to which `watch` yields
MOST_FINDINGS = 10_000  # each is stored with the verdict, the baseline and the debt


class Observer:
    """What a caller knows that the payer does not. As it stands, it knows and wants nothing."""

    own: Collection[str] = ()  # paths that the turn has changed
    restored: Collection[str] = ()  # written during the runs, and then put back as they were
    on_glance: Callable[[Runner], None] | None = None

    def look(self) -> Snapshot:
        """The tree after the runs."""
        raise NotImplementedError

    def explains(self, path: str) -> bool:
        """Whether a change that `look` found is known to be no check's doing."""
        return False

    def review(self, bill: Bill, result: Result, runner: Runner) -> bool:
        """Hear of a result as soon as it is there, and say whether to run it a second time."""
        return False


class Payer:
    def __init__(self, cache: Cache, observer: Observer, role: str, *, budgeted: bool = True) -> None:
        """`role` is what the ledger says that the runs were for."""
        self.cache, self.observer, self.role, self.budgeted = cache, observer, role, budgeted
        self.store, self.settings = cache.store, cache.planner.terms.settings
        self.notices: list[Notice] = []
        self.runs = 0

    def pay(
        self, bills: Sequence[Bill], before: Snapshot, deadline: clock.Deadline, *, tries: int = 1, first: str = ""
    ) -> dict[str, Result]:
        """A result for each contract. One whose files changed under it is run again while `tries` last.

        The contract named `first` is sure of a place, however dear it is.
        """
        self._secure()
        results: dict[str, Result] = {}
        for tries_left in reversed(range(tries)):
            for bill in bills:
                self.cache.key(bill.contract, before)  # marks the environment before a run can touch it
            fresh = self._run(bills, before, deadline, first)
            results |= {name: r for name, r in fresh.items() if r.outcome != "deferred" or name not in results}
            started = [bill for bill in bills if fresh[bill.contract.name].outcome != "deferred"]
            after = self._look() if started else before
            bills = self._keep(started, results, before, after)
            for bill in bills if self.budgeted else ():
                results[bill.contract.name] = results[bill.contract.name].replace(outcome="disturbed")
            if not bills or not after or not tries_left:
                break
            before = after
        return results

    def _secure(self) -> None:
        """Make ready for being killed while the checks run."""
        orphans.take_charge(self.store.folder)
        try:
            self.store.commit()
        except StateError:
            # A baseline that cannot be kept would be paid again at every edit. Any other verdict can still be told.
            if self.role == "baseline":
                raise

    def _look(self) -> Snapshot | None:
        try:
            return self.observer.look()
        except clock.OutOfTime:
            return None

    def _run(self, bills: Sequence[Bill], content: Snapshot, deadline: clock.Deadline, first: str) -> dict[str, Result]:
        by_name = {bill.contract.name: bill for bill in bills}
        results: dict[str, Result] = {}
        runner = Runner(self.store, self.settings.places, deadline)

        def on_end(run: Run) -> None:
            shared = self._result(run, by_name[run.job.names[0]], deadline).replace(content=content.taken)
            self.runs += run.end != "deferred"
            again = False
            for name in run.job.names:
                result = _within(shared, by_name[name].contract.timeout) if len(run.job.names) > 1 else shared
                self._learn(by_name[name], result, second=name in results)
                results[name] = _both(results[name], result) if name in results else result
                again |= self.observer.review(by_name[name], results[name], runner)
            if again:
                runner.waiting.insert(0, run.job.replace(estimate=None))

        glance = self.observer.on_glance
        jobs = schedule.queue(self.cache, bills, first, deadline, budgeted=self.budgeted)
        runner.run(jobs, on_end, glance and (lambda: glance(runner)))
        return results

    def _result(self, run: Run, bill: Bill, deadline: clock.Deadline) -> Result:
        result = Result(
            outcome="green", elapsed=run.elapsed, began=run.began, ended=run.ended, alone=not run.had_company
        )
        if run.end != "exited":
            return result.replace(outcome="timeout" if run.end == "cut" else "deferred")
        if not any(run.statuses) and not run.error:
            return result
        from . import findings, output

        text, whole = output.text_of(run.streams, deadline.left())
        if run.error or {126, 127} & set(run.statuses) or output.lacks_runner(bill.contract.run, text):
            return result.replace(outcome="cannot-run", output=run.error or text)
        # Two outputs that were cut or broke off at different points would seem to differ in their findings.
        killed = any(status < 0 or status - 128 in range(1, signal.NSIG) for status in run.statuses)
        reading = findings.read(text, self.store.worktree.root, bill.contract.run) if whole and not killed else None
        if reading is None or len(reading.findings) > MOST_FINDINGS:
            reading = findings.Reading([], complete=False)
        return result.replace(outcome="red", output=text, reading=reading)

    def _learn(self, bill: Bill, result: Result, second: bool) -> None:
        contract, budget = bill.contract, self.settings.budget
        if result.outcome == "deferred":
            return
        role = "second run" if second else self.role
        self.store.record(
            "run",
            contract=contract.name,
            at_moment=contract.pay_at,
            role=role,
            verdict=result.outcome,
            s=round(result.elapsed, 3),
        )
        cost = costs.of(self.store, contract)
        if result.outcome in ("green", "red"):
            costs.note(self.store, contract, **vars(cost.after_finishing(result.elapsed, len(bill.files), budget)))
        elif result.outcome == "timeout" and self.budgeted and not clock.interrupted():
            costs.note(self.store, contract, **vars(cost.after_cut(result.elapsed, budget)))

    def _keep(
        self, bills: Sequence[Bill], results: dict[str, Result], before: Snapshot, after: Snapshot | None
    ) -> list[Bill]:
        """Cache the verdicts whose content held still, and return the bills of those whose content did not."""
        ended = [bill for bill in bills if results[bill.contract.name].outcome in ("green", "red", "flaky")]
        if after is None:
            return ended
        # An untracked file that nobody has claimed is taken for a check's by-product: a cache, or a report.
        litter = {*before.untracked, *after.untracked}.difference(self.observer.own)
        stirred = sorted({*before.differences(after), *self.observer.restored})
        changed = Paths(path for path in stirred if path not in litter or self.observer.explains(path))
        if mutated := [path for path in changed.all if not self.observer.explains(path)]:
            self._blame(bills, results, mutated)
        disturbed = []
        for bill in ended:
            contract, result = bill.contract, results[bill.contract.name]
            given = set(bill.files).intersection(changed.all)
            if (given or changed.supporting(contract)) if bill.files else changed.read_by(contract):
                disturbed.append(bill)
                continue
            for part, verdict in result.verdicts(bill.parts).items():
                self.cache.put(contract, before, part, None if result.outcome == "flaky" else verdict)
        return disturbed

    def _blame(self, bills: Sequence[Bill], results: dict[str, Result], paths: Sequence[str]) -> None:
        times = {path: files.changed_at(self.store.worktree.path(path)) for path in paths}
        during = {
            bill.contract.name: [p for p, at in times.items() if r.began - files.blur(at) <= at <= r.ended]
            for bill in bills
            if (r := results[bill.contract.name])
        }
        for contract in (bill.contract for bill in bills if during[bill.contract.name]):
            changed = during[contract.name]
            others = {b.contract.run for b in bills if set(changed).intersection(during[b.contract.name])}
            proven = results[contract.name].alone and len(others) == 1 and any(p in self.observer.own for p in changed)
            costs.note(self.store, contract, alone=True, **({"retired": "rewrites"} if proven else {}))
            text = f"{listing(changed)} changed while {contract.name} ran. It runs alone from now on."
            notice = Notice(code="mutated", subject=contract.name, text=text, about=contract.terms)
            self.notices.append(rewrites(contract.name, contract.source, contract.terms, changed) if proven else notice)


def rewrites(name: str, source: str, terms: str, paths: Sequence[str] = ()) -> Notice:
    what = listing(paths) or "the agent's work"
    text = f"{name} rewrote {what}, so the hook no longer starts it. Give it a form that only checks, in {source}."
    return Notice(code="mutated", subject=name, text=text, about=f"retired {terms}")


def _within(result: Result, timeout: float | None) -> Result:
    """What a run that several contracts share comes to for one with a shorter timeout than the rest."""
    if timeout and result.elapsed > timeout:
        return Result(outcome="timeout", elapsed=timeout, began=result.began, ended=result.ended, alone=result.alone)
    return result


def _both(first: Result, second: Result) -> Result:
    """A red and its second run. Only the findings of both count; one that was cut off changes nothing."""
    if second.outcome == "green":
        return first.replace(outcome="flaky", ended=second.ended)
    if first.reading is None or second.reading is None:
        return first.replace(ended=second.ended or first.ended)
    twice = {finding[:3] for finding in second.reading.findings}
    steady = [finding for finding in first.reading.findings if finding[:3] in twice]
    complete = first.reading.complete and len(steady) == len(first.reading.findings) == len(second.reading.findings)
    return first.replace(reading=first.reading._replace(findings=steady, complete=complete), ended=second.ended)
