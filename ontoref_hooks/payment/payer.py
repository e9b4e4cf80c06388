"""From bills to results: the jobs that pay them, and what each job's run comes to."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from ..base import clock
from ..repo.snapshot import Snapshot
from ..system import orphans
from . import costs, results, schedule, suites
from .bills import Bill
from .cache import Cache
from .results import Result
from .runner import Run, Runner
from .schedule import Job

Ended = list[tuple[Bill, Result]]
Task = Generator[Job, Run, Ended]  # the jobs that pay some bills, one after another


def queue(cache: Cache, bills: Sequence[Bill], seconds: float, first: str = "") -> list[Job]:
    """One job for the bills of the same command over the same files. The contract `first` is sure of a place."""
    alike: dict[object, list[Bill]] = {}
    for bill in bills:
        same = bill.name if bill.ask else (bill.contract.run, bill.contract.dir, *bill.files)
        alike.setdefault(same, []).append(bill)
    environments = {level: cache.surroundings.environment(level) for level in {bill.contract.dir for bill in bills}}
    jobs = [_job(cache, group, environments[group[0].contract.dir]) for group in alike.values()]
    return schedule.order(jobs, cache.settings.slots, seconds, first)


def _job(cache: Cache, bills: Sequence[Bill], env: dict[str, str]) -> Job:
    contracts = [bill.contract for bill in bills]
    learnt = [costs.of(cache.store, contract) for contract in contracts]
    estimates = (costs.estimate(cache.store, bill) for bill in bills)
    timeouts = [contract.timeout or 0 for contract in contracts]
    return Job(
        names=[contract.name for contract in contracts],
        commands=bills[0].commands(),
        cwd=cache.store.worktree.path(contracts[0].dir),
        env=env,
        estimate=min((seconds for seconds in estimates if seconds is not None), default=None),
        at_least=0 if bills[0].ask else max(cost.at_least for cost in learnt),
        timeout=max(timeouts) if all(timeouts) else None,
        locks=[contract.lock for contract in contracts if contract.lock],
        alone=any(cost.alone for cost in learnt),
    )


class Payer:
    """One payment of some bills. Between two results, the caller may `repeat` a bill, or steer the `runner`."""

    def __init__(
        self, cache: Cache, bills: Sequence[Bill], content: Snapshot, deadline: clock.Deadline, first: str = ""
    ) -> None:
        """`content` is what they run on, and the contract named `first` is sure of a place."""
        self._cache, self._content, self._first = cache, content, first
        self._bills = {bill.name: bill for bill in bills}
        self._tasks: dict[Job, Task] = {}
        self.runner = Runner(cache.store.locks, cache.settings.slots, deadline)

    def results(self) -> Iterator[tuple[Bill, Result]]:
        """Each bill's, as soon as it is there."""
        for ended in self.pulses(clock.NEVER):
            yield from ended

    def pulses(self, seconds: float) -> Iterator[Ended]:
        """The results of each run as it ends, and none after each so many seconds in which no run has."""
        cache, bills = self._cache, list(self._bills.values())
        orphans.take_charge(cache.store.folder)
        for bill in bills:
            cache.surroundings.sign(bill.contract)  # before a run can touch them
        jobs = queue(cache, bills, self.runner.deadline.left(), self._first)
        yield [ended for job in reversed(jobs) for ended in self._advance(self._task(job), None)]
        with closing(self.runner.runs(seconds)) as runs:
            for run in runs:
                yield self._advance(self._tasks.pop(run.job), run) if run else []

    def repeat(self, bill: Bill) -> None:
        """Run it once more, before anything that waits."""
        (job,) = queue(self._cache, [replace(bill, ask=None)], clock.NEVER)
        if again := next((j for j in self.runner.waiting if (j.commands, j.cwd) == (job.commands, job.cwd)), None):
            again.names.append(bill.name)
        else:
            self._advance(self._task(replace(job, estimate=None)), None)

    def _advance(self, task: Task, run: Run | None) -> Ended:
        """Put the task's next job at the front of the queue, or else return its results."""
        try:
            job = task.send(run) if run else next(task)
        except StopIteration as stop:
            ended: Ended = stop.value
            return ended
        self._tasks[job] = task
        self.runner.add(job)
        return []

    def _task(self, job: Job) -> Task:
        cache, bill = self._cache, self._bills[job.names[0]]
        if bill.ask:
            result = yield from suites.inquire(cache, bill.contract, bill.ask, job, self.runner.deadline)
            if not result.tests or result.tests.attached or bill.ask.only is not None:
                return [(bill, result)]
            self._bills[bill.name] = replace(bill, ask=None)
        if selecting := cache.selecting(bill.contract):
            run, tests = yield from suites.whole(cache, selecting, cache.key_of_passes(selecting, self._content), job)
        else:
            run, tests = (yield job), None
        root, left = cache.store.worktree.root, self.runner.deadline.left()
        bills = [self._bills[name] for name in job.names]
        return [(b, replace(results.of(run, b, root, left), tests=tests if b.contract.select else None)) for b in bills]
