"""What `watch` shows of each check."""

from collections.abc import Sequence
from typing import Protocol

from ...base.notices import Notice
from ...state.records.results import Outcome
from .. import costs, wording
from .wanted import Survey, serves_a_stop


class Board(Protocol):
    def show(self, name: str, state: str, seconds: float | None = None) -> None: ...
    def keep_only(self, names: Sequence[str]) -> None: ...
    def tell(self, notices: Sequence[Notice]) -> None: ...


def show_standing(board: Board, survey: Survey) -> None:
    """Show the faults in the terms, and the state of each check that needs no run or will get none."""
    cache, in_force = survey.cache, survey.in_force
    board.keep_only([due.contract.name for due in in_force.due])
    board.tell([*(fault.notice() for fault in cache.terms.faults), *in_force.stops, *in_force.notices])
    for due in in_force.due:
        if due.action != "run":
            board.show(due.contract.name, due.action)
    for check in survey.checks:
        if known := cache.get_all(check.contract, survey.content, check.parts, ""):
            outcome = Outcome.PASSED if known.passed else Outcome.FAILED
            board.show(check.name, wording.OUTCOMES[outcome], costs.of(survey.store, check.contract).measured)
        elif not serves_a_stop(cache, check) or not costs.may_run_in_background(survey.store, check.contract):
            board.show(check.name, "not watched")
