"""What is due at a moment, for some paths. Pure: it is handed the orders' states and the test of trust."""

from __future__ import annotations

from ..notices import Notice
from ..record import Record
from . import trust

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Sequence
    from typing import Literal

    from .lineage import Standing
    from .model import Contract, Order
    from .scope import Paths

    Action = Literal["run", "untrusted", "skip", "stop"]


class Due(Record):
    contract: Contract
    paths: list[str]
    action: Action = "run"


class Plan(Record):
    due: list[Due] = []
    not_due: list[tuple[str, str, str]] = []  # the SOW, the contract, and why
    notices: list[Notice] = []
    stops: list[Notice] = []  # orders of unknown validity that say to stop the work
    failed: bool = False  # the outside planner gave no plan

    @property
    def runnable(self) -> list[Due]:
        return [due for due in self.due if due.action == "run"]


class Request(Record):
    moments: Collection[str]
    paths: Paths
    also: Collection[str] = ()  # contracts that are due whatever the paths: debt
    regardless: bool = False  # every contract is due whatever the paths
    sow: str = ""  # only this SOW, with its amendments
    drafts: bool = False  # that SOW is paid even if it is not yet in force

    def concerns(self, sow: Order) -> bool:
        if self.regardless or self.paths.matching(sow.scope):
            return True
        return any(contract.name in self.also or self.paths.making_due(contract) for contract in sow.contracts)


def family(sows: Sequence[Order], id: str) -> set[str]:
    """A SOW's id, and those of all that amend it, however indirectly."""
    ids = {id}
    for sow in sows:
        if ids.intersection(sow.amends):
            ids.add(sow.id)
    return ids


def make(
    standings: Sequence[Standing],
    request: Request,
    approves: Callable[[trust.Command], bool],
    unknown: Collection[str],
) -> Plan:
    """`unknown` holds the paths of SOWs whose probe ran and gave no answer."""
    plan = Plan()
    replaced = _replaced(standings)
    wanted = family([standing.order for standing in standings], request.sow) if request.sow else None
    for standing in standings:
        sow, state = standing.order, standing.state
        if wanted is not None and sow.id not in wanted:
            continue
        draft = (
            request.drafts and sow.id == request.sow and state not in ("invalid", "superseded", "closed", "archived")
        )
        undecided = state == "unknown" and sow.path in unknown and not draft
        open_to_pay = state == "in-force" or draft or undecided
        for contract in sow.contracts:
            why = ""
            if not open_to_pay:
                why = state
            elif contract.name in replaced:
                why = "superseded"
            elif contract.pay_at not in request.moments:
                why = "pay-at"
            elif not (paths := request.paths.making_due(contract)) and not request.regardless:
                why = "" if contract.name in request.also else "scope"
            if why:
                plan.not_due.append((sow.id, contract.id, why))
            elif undecided:
                plan.due.append(
                    Due(contract=contract, paths=paths, action="stop" if sow.on_unknown == "Stop" else "skip")
                )
            elif approves(trust.of_contract(contract, sow)):
                plan.due.append(Due(contract=contract, paths=paths))
            else:
                plan.due.append(Due(contract=contract, paths=paths, action="untrusted"))
                plan.notices.append(untrusted(trust.of_contract(contract, sow)))
    return plan


def untrusted(command: trust.Command) -> Notice:
    what = command.holder if command.role == "contract" else f"The {command.role} of {command.holder}"
    text = f"{what} is new or changed, so it is not used. Review it with `ontoref-hook trust`."
    return Notice(code="untrusted", subject=command.holder, text=text, about=command.digest)


def _replaced(standings: Sequence[Standing]) -> set[str]:
    """The contracts whose id a later amendment of the same order has taken."""
    roots: dict[str, set[str]] = {}
    latest: dict[tuple[str, str], str] = {}
    replaced = set()
    amended = {base for standing in standings for base in standing.order.amends}
    for sow in (s.order for s in standings if s.state == "in-force" and (s.order.amends or s.order.id in amended)):
        roots[sow.id] = {root for base in sow.amends for root in roots[base]} or {sow.id}
        for slot, name in (((root, c.id), c.name) for root in roots[sow.id] for c in sow.contracts):
            if slot in latest:
                replaced.add(latest[slot])
            latest[slot] = name
    return replaced
