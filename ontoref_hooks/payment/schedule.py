"""In what order jobs start, and which may start now. Pure: the runner follows it, and `dry-run` plays it through."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

_UNKNOWN_COST = 1.0  # seconds; where a contract that has never run takes its place in the queue


class Job(Struct, kw_only=True, eq=False):
    names: list[str]  # the contracts that it pays
    commands: list[list[str]]  # one after another: the batches of {files}
    cwd: str
    env: Mapping[str, str]
    estimate: float | None = None  # it is not started in less time than this
    at_least: float = 0  # how long it had run when it was last cut off
    timeout: float | None = None
    grace: float = 0  # between the interrupt at its timeout and its killing
    locks: list[str] = []
    alone: bool = False

    @property
    def price(self) -> float:
        return max(_UNKNOWN_COST if self.estimate is None else self.estimate, self.at_least)

    def fits(self, seconds: float) -> bool:
        return (self.estimate or 0) <= seconds


def order(jobs: Sequence[Job], slots: int, seconds: float, first: str = "") -> list[Job]:
    """Cheapest first, and last those that must run alone. The contract named `first` is sure of a place."""
    queue = sorted(jobs, key=lambda job: (job.alone, job.price))
    if job := next((job for job in queue[1:] if first in job.names), None):
        # In single file it lets the cheapest go ahead, if both fit: that one is likely to see this turn's work.
        yields = slots == 1 and queue[0].price + job.price < seconds
        queue.remove(job)
        queue.insert(int(yields), job)
    return queue


def candidates(waiting: Sequence[Job], running: Sequence[Job], slots: int) -> Iterator[Job]:
    """The waiting jobs that could start beside the running ones, in their order."""
    if len(running) < slots and not any(job.alone for job in running):
        held = {lock for job in running for lock in job.locks}
        yield from (job for job in waiting if not (job.alone and running) and held.isdisjoint(job.locks))


def forecast(queue: Sequence[Job], slots: int, seconds: float) -> tuple[float, list[Job]]:
    """If each job takes its estimate: when the last one ends, and those that find no time."""
    now, waiting, left_out = 0.0, list(queue), []
    ends: dict[Job, float] = {}
    while waiting or ends:
        if job := next(candidates(waiting, list(ends), slots), None):
            waiting.remove(job)
            if job.fits(seconds - now):
                ends[job] = now + (job.estimate or 0)
            else:
                left_out.append(job)
        else:
            now = ends.pop(min(ends, key=ends.__getitem__))
    return now, left_out
