"""What has been learnt of a contract by running it. All of it is forgotten when its terms change."""

from __future__ import annotations

from ..record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from ..store import Store
    from ..terms.model import Contract

HOPELESS = 0.8  # of the budget: a contract that has had this much and has never finished is not started again


class Cost(Record):
    measured: float | None = None  # its last finished run
    files: int = 0  # how many it was given then
    at_least: float = 0  # how long it had run when it was last cut off
    skips_baseline: bool = False  # cut off as a baseline, so that next turn's Stop may have the whole budget
    alone: bool = False  # files have changed while it ran
    retired: Literal["", "slow", "rewrites"] = ""  # why the hook no longer starts it
    budget: float = 0  # the one that it was too slow for

    def estimate(self, contract: Contract, files: int = 0) -> float | None:
        """A run over many files says little of a run over few, so its time is scaled down, and never up."""
        if self.measured is None:
            return contract.cost
        return self.measured * min(1, files / self.files) if files and self.files else self.measured

    def after_finishing(self, elapsed: float, files: int, budget: float) -> Cost:
        retired = "" if self.retired == "slow" and elapsed <= budget else self.retired
        return self.replace(measured=round(elapsed, 3), files=files, at_least=0, retired=retired)

    def after_cut(self, elapsed: float, budget: float) -> Cost:
        hopeless = self.measured is None and elapsed >= HOPELESS * budget
        return self.replace(at_least=elapsed, **({"retired": "slow", "budget": budget} if hopeless else {}))

    def bars(self, budget: float) -> bool:
        return self.retired == "rewrites" or (self.retired == "slow" and budget <= self.budget)


def of(store: Store, contract: Contract) -> Cost:
    return Cost(**(store.get("cost", contract.terms, shared=True) or {}))


def note(store: Store, contract: Contract, **facts: object) -> None:
    store.put("cost", contract.terms, of(store, contract).replace(**facts), shared=True)


def wall_clock(estimates: list[float], places: int) -> float:
    """About how long runs take side by side."""
    return max([sum(estimates) / places, *estimates])
