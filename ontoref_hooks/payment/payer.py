"""From bills to results: the jobs that pay them, and what each job's run comes to."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from ..base import clock
from ..repo.worktree import Worktree
from ..system import orphans
from . import costs, results, schedule
from .bills import Bill
from .cache import Cache
from .results import Result
from .runner import Runner
from .schedule import Job


def paying_lock(worktree: Worktree) -> str:
    """Hooks and `pay` hold this lock together while they run checks, and the background gives way to it."""
    return f"paying {worktree.name}"


def queue(cache: Cache, bills: Sequence[Bill], seconds: float, first: str = "") -> list[Job]:
    """One job for the bills of the same command over the same files. The contract `first` is sure of a place."""
    alike: dict[object, list[Bill]] = {}
    for bill in bills:
        alike.setdefault((bill.contract.run, bill.contract.dir, *bill.files), []).append(bill)
    environments = {level: cache.surroundings.environment(level) for level in {bill.contract.dir for bill in bills}}
    jobs = [_job(cache, group, environments[group[0].contract.dir]) for group in alike.values()]
    return schedule.order(jobs, cache.settings.slots, seconds, first)


def _job(cache: Cache, bills: Sequence[Bill], env: dict[str, str]) -> Job:
    contracts = [bill.contract for bill in bills]
    learnt = [costs.of(cache.store, contract) for contract in contracts]
    estimates = (cost.estimate(bill.contract.cost, len(bill.files)) for cost, bill in zip(learnt, bills, strict=True))
    timeouts = [contract.timeout or 0 for contract in contracts]
    return Job(
        names=[contract.name for contract in contracts],
        commands=bills[0].commands(),
        cwd=cache.store.worktree.path(contracts[0].dir),
        env=env,
        estimate=min((seconds for seconds in estimates if seconds is not None), default=None),
        at_least=max(cost.at_least for cost in learnt),
        timeout=max(timeouts) if all(timeouts) else None,
        locks=[contract.lock for contract in contracts if contract.lock],
        alone=any(cost.alone for cost in learnt),
    )


class Payer:
    """One payment of some bills. Between two results, the caller may `repeat` a bill, or steer the `runner`."""

    def __init__(self, cache: Cache, bills: Sequence[Bill], deadline: clock.Deadline, first: str = "") -> None:
        self._cache, self._bills = cache, {bill.name: bill for bill in bills}
        self._jobs = queue(cache, bills, deadline.left(), first)
        self.runner = Runner(self._jobs, cache.store.locks, cache.settings.slots, deadline)

    def results(self) -> Iterator[tuple[Bill, Result]]:
        """Each bill's, as soon as it is there."""
        for ended in self.pulses(clock.NEVER):
            yield from ended

    def pulses(self, seconds: float) -> Iterator[list[tuple[Bill, Result]]]:
        """The results of each run as it ends, and none after each so many seconds in which no run has."""
        store = self._cache.store
        orphans.take_charge(store.folder)
        for bill in self._bills.values():
            self._cache.surroundings.sign(bill.contract)  # before a run can touch them
        with closing(self.runner.runs(seconds)) as runs:
            for run in runs:
                bills = [self._bills[name] for name in run.job.names] if run else []
                left = self.runner.deadline.left()
                yield [(bill, results.of(run, bill, store.worktree.root, left)) for bill in bills if run]

    def repeat(self, bill: Bill) -> None:
        """Run it once more, before anything that waits."""
        job = next(job for job in self._jobs if bill.name in job.names)
        if again := next((each for each in self.runner.waiting if each.commands is job.commands), None):
            again.names.append(bill.name)
        else:
            self.runner.add(replace(job, names=[bill.name], estimate=None))
