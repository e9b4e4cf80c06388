"""What is due at a moment, for some paths. Pure: it is handed the orders' states and the test of trust."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..base.notices import Notice
from . import trust
from .lineage import Standing
from .model import Contract, Order
from .scope import Paths

Action = Literal["run", "untrusted", "skip", "stop"]


class Due(Struct, kw_only=True):
    contract: Contract
    paths: list[str]
    action: Action = "run"


class Plan(Struct, kw_only=True):
    due: list[Due] = []
    not_due: list[tuple[str, str, str]] = []  # the SOW, the contract, and why
    notices: list[Notice] = []
    stops: list[Notice] = []  # orders of unknown validity that say to stop the work
    failed: bool = False  # the outside planner gave no plan

    @property
    def runnable(self) -> list[Due]:
        return [due for due in self.due if due.action == "run"]


class Request(Struct, kw_only=True):
    moments: Collection[str]
    paths: Paths
    also: Collection[str] = ()  # contracts that are due whatever the paths: debt
    regardless: bool = False  # every contract is due whatever the paths
    sow: str = ""  # only this SOW, with its amendments
    drafts: bool = False  # that SOW is paid even if it is not yet in force
    by_terms: bool = False  # no outside planner is asked

    def concerns(self, sow: Order) -> bool:
        if self.regardless or self.paths.matching(sow.scope):
            return True
        return any(contract.name in self.also or self.paths.making_due(contract) for contract in sow.contracts)

    def is_draft(self, sow: Order) -> bool:
        return self.drafts and sow.id == self.sow


def as_if_in_force(draft: Order) -> Order:
    """It keeps its probe, which may still say to stop, and whatever has ended it for good."""
    return replace(draft, declares_validity=True, in_force=True, start=None, end=None, unsigned=False, amends=[])


def family(sows: Iterable[Order], id: str) -> set[str]:
    """A SOW's id, and those of all that amend it, however indirectly. With no id, every SOW's."""
    ids = {id}
    for sow in sows:
        if not id or ids.intersection(sow.amends):
            ids.add(sow.id)
    return ids


def at_stake(sows: Sequence[Order], request: Request) -> set[str]:
    """The SOWs for which a probe matters: those concerned, and amendments that would replace what those owe."""
    wanted, bases = family(sows, request.sow), {base for sow in sows for base in sow.amends}
    swayed = (sow for sow in sows if sow.probe or sow.amends or sow.id in bases)
    concerned = [sow for sow in swayed if sow.id in wanted and request.concerns(sow)]
    roots = _roots(sows)
    owed = {slot for sow in concerned for slot in _slots(sow, roots)}
    replacing = (sow for sow in sows if sow.amends and not owed.isdisjoint(_slots(sow, roots)))
    return {sow.id for sow in (*concerned, *replacing)}


def make(standings: Sequence[Standing], request: Request, approves: Callable[[trust.Command], bool]) -> Plan:
    plan = Plan()
    replaced = _replaced([standing.order for standing in standings if standing.state == "in-force"])
    wanted = family((standing.order for standing in standings), request.sow)
    for sow, state in ((s.order, s.state) for s in standings if s.order.id in wanted):
        undecided = state == "unknown" and approves(trust.of_probe(sow))  # an untrusted probe decides nothing
        for contract in sow.contracts:
            why = ""
            if state != "in-force" and not undecided:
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
                action: Action = "stop" if sow.on_unknown == "Stop" else "skip"
                plan.due.append(Due(contract=contract, paths=paths, action=action))
            elif approves(command := trust.of_contract(contract, sow)):
                plan.due.append(Due(contract=contract, paths=paths))
            else:
                plan.due.append(Due(contract=contract, paths=paths, action="untrusted"))
                plan.notices.append(untrusted(command))
    return plan


def untrusted(command: trust.Command) -> Notice:
    what = command.holder if command.role == "contract" else f"The {command.role} of {command.holder}"
    text = f"{what} is new or changed, so it is not used. Review it with `ontoref-hook trust`."
    return Notice(code="untrusted", subject=command.holder, text=text, about=command.digest)


def _roots(sows: Iterable[Order]) -> dict[str, set[str]]:
    """For each amendment, the orders at the start of its chains of `amends`."""
    roots: dict[str, set[str]] = {}
    for sow in (sow for sow in sows if sow.amends):
        roots[sow.id] = {root for base in sow.amends for root in roots.get(base, [base])}
    return roots


def _slots(sow: Order, roots: dict[str, set[str]]) -> dict[tuple[str, str], str]:
    """An order and its amendments have one slot for each contract id. These are the SOW's, and what it puts there."""
    return {(root, contract.id): contract.name for root in roots.get(sow.id, [sow.id]) for contract in sow.contracts}


def _replaced(in_force: Sequence[Order]) -> set[str]:
    """The contracts whose slot a later amendment has taken."""
    roots = _roots(in_force)
    latest: dict[tuple[str, str], str] = {}
    replaced = set()
    for sow in in_force if roots else ():
        for slot, name in _slots(sow, roots).items():
            if slot in latest:
                replaced.add(latest[slot])
            latest[slot] = name
    return replaced
