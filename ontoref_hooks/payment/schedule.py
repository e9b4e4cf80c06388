"""Which jobs pay some bills, and in what order."""

from __future__ import annotations

from . import costs
from .runner import Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from .. import clock
    from .bills import Bill
    from .verdicts import Cache

_UNKNOWN_COST = 1.0  # seconds; where a contract that has never run takes its place in the queue


def queue(cache: Cache, bills: Sequence[Bill], first: str, deadline: clock.Deadline, *, budgeted: bool) -> list[Job]:
    """Cheapest first, and last those that must run alone. The contract named `first` is sure of a place."""
    alike: dict[object, list[Bill]] = {}
    for bill in bills:
        alike.setdefault((bill.contract.run, bill.contract.dir, *bill.files), []).append(bill)
    environments = {level: cache.planner.environment(level) for level in {bill.contract.dir for bill in bills}}
    priced = [_job(cache, group, environments[group[0].contract.dir], budgeted) for group in alike.values()]
    priced.sort(key=lambda pair: (pair[1].alone, pair[0]))
    for index, (price, job) in enumerate(priced):
        if first in job.names and index:
            # In single file it lets the cheapest go ahead, if both fit: that one is likely to see this turn's work.
            yields = cache.planner.terms.settings.places == 1 and priced[0][0] + price < deadline.left()
            priced.insert(int(yields), priced.pop(index))
            break
    return [job for _, job in priced]


def _job(cache: Cache, bills: Sequence[Bill], env: dict[str, str], budgeted: bool) -> tuple[float, Job]:
    """One job for bills of the same command over the same files, and the seconds that it is ranked by."""
    contracts = [bill.contract for bill in bills]
    learnt = [costs.of(cache.store, contract) for contract in contracts]
    estimates = (cost.estimate(contract, len(bills[0].files)) for cost, contract in zip(learnt, contracts, strict=True))
    estimate = min((seconds for seconds in estimates if seconds is not None), default=None)
    timeouts = [contract.timeout or 0 for contract in contracts]
    job = Job(
        names=[contract.name for contract in contracts],
        commands=bills[0].commands(),
        cwd=cache.store.worktree.path(contracts[0].dir),
        env=env,
        estimate=estimate if budgeted else None,
        timeout=max(timeouts) if all(timeouts) else None,
        locks=[contract.lock for contract in contracts if contract.lock],
        alone=any(cost.alone for cost in learnt),
    )
    return max(_UNKNOWN_COST if estimate is None else estimate, *(cost.at_least for cost in learnt)), job
