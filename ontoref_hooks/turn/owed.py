"""What is owed at a moment: the contracts that some paths make due, and the worktree's debt."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from ..base import clock
from ..payment import bills
from ..payment.bills import Bill
from ..payment.results import Result
from ..state.records.contracts import Cover, Debt
from ..terms.plan import Due, Plan, Request
from ..terms.planner import Planner
from ..terms.scope import Paths
from .outstanding import Outstanding
from .rulings import Case


class Owed(Struct, kw_only=True):
    plan: Plan = field(default_factory=Plan)
    bills: list[Bill] = []  # what can be paid now
    held: list[tuple[Bill, str]] = []  # what cannot, and why
    paths: dict[str, list[str]] = {}  # by contract: what makes it due; none if only debt does
    gone: dict[str, list[str]] = {}  # by contract: the {files} that it is due for, which no longer exist
    lapsed: list[str] = []  # the debts of contracts that are no longer in force
    asked: list[str] = []  # the paths that the plan was asked about

    @property
    def touched(self) -> set[str]:
        """The contracts that paths make due, and not debt alone."""
        return {name for name, paths in self.paths.items() if paths}


class Agenda(Struct, kw_only=True):
    """What is owed at a Stop, sorted by what has to be done about it."""

    owed: Owed
    cases: list[Case] = []  # what needs a result
    answered: dict[str, Result] = {}  # those of them whose result has been paid ahead
    known: list[Bill] = []  # what is known to be green on this content
    held: list[tuple[Case, str]] = []  # what may not be run, and why


def find(
    planner: Planner, request: Request, debts: Mapping[str, Debt], unplanned: Sequence[str], deadline: clock.Deadline
) -> Owed:
    """Raises OutOfTime."""
    # An outside planner knows of debt only by its paths.
    owed_for = [path for debt in debts.values() for path in debt.paths] if planner.terms.settings.planner else []
    asked = Paths([*request.paths.all, *unplanned, *owed_for])
    plan = planner.plan(replace(request, paths=asked, also=debts), deadline)
    paths = {due.contract.name: due.paths for due in plan.due}
    for due in plan.due:
        if debt := debts.get(due.contract.name):
            due.paths = sorted({*due.paths, *debt.paths})

    payable = {due.contract.name: due for due in plan.due if due.action != "skip"}
    listing = clock.Deadline(max(0.2, deadline.left()), grace=0.2)  # a bill is needed even to put it off
    drawn_up = {bill.name: bill for bill in bills.make(planner.worktree, payable.values(), listing)}
    why_held = {"untrusted": "untrusted", "stop": "validity-unknown"}
    undecided = {f"{sow}/{contract}" for sow, contract, why in plan.not_due if why in ("unknown", "invalid")}
    in_doubt = plan.failed or request.sow or any(sow.invalid for sow in planner.terms.sows)
    return Owed(
        plan=plan,
        bills=[bill for name, bill in drawn_up.items() if payable[name].action == "run"],
        held=[(bill, why) for name, bill in drawn_up.items() if (why := why_held.get(payable[name].action))],
        paths=paths,
        gone={name: _gone(due, drawn_up.get(name)) for name, due in payable.items() if due.contract.per_file},
        lapsed=[] if in_doubt else sorted(debts.keys() - paths.keys() - undecided),
        asked=asked.all,
    )


def _gone(due: Due, bill: Bill | None) -> list[str]:
    return sorted(set(due.paths).difference(bill.files if bill else ()))


def write_off(outstanding: Outstanding, owed: Owed) -> None:
    """What the plan shows to need no run."""
    for name, paths in owed.gone.items():
        if paths:
            outstanding.forgive(name, Cover("files", frozenset(paths)))
            outstanding.mark_green(name, Cover("files", frozenset(paths)))
    for name in owed.lapsed:
        outstanding.forgive(name, Cover())
