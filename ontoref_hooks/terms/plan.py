"""Decides which contracts are due at a moment, for some paths. These functions are pure: `planner` runs the probes."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ..base.notices import Notice
from . import lineage, trust
from .lineage import Standing
from .model import Contract, Order
from .patterns import Paths

# `skip` and `stop` are what a SOW's `on_unknown` asks for when its probe gives no answer.
Action = Literal["run", "untrusted", "skip", "stop"]
# An amendment's contract replaces an earlier one that fills the same slot. A slot is two ids: that of the SOW at the
# start of the chain of amendments, and that of the contract.
_Slot = tuple[str, str]


class Due(Struct, kw_only=True):
    """A contract that is due, with the paths that made it so."""

    contract: Contract
    paths: list[str]
    action: Action = "run"


class Plan(Struct, kw_only=True):
    """The answer to a PlanRequest."""

    due: list[Due] = []
    not_due: list[tuple[str, str, str]] = []  # the SOW, the contract, and why
    notices: list[Notice] = []
    stops: list[Notice] = []  # orders of unknown validity that say to stop the work
    failed: bool = False  # the outside planner gave no plan

    @property
    def runnable(self) -> list[Due]:
        return [due for due in self.due if due.action == "run"]


class PlanRequest(Struct, kw_only=True):
    """The question of what is due at these moments, for these changed paths."""

    moments: Collection[str]
    paths: Paths
    pending: Collection[str] = ()  # the names of contracts that are pending, and so due whatever the paths
    all_due: bool = False  # every contract is due, whatever the paths
    sow: str = ""  # plan only this SOW, with its amendments
    drafts: bool = False  # plan that SOW even if it is not yet in force
    by_terms: bool = False  # do not ask the outside planner

    def concerns(self, sow: Order) -> bool:
        """Return whether the paths lie in the SOW's scope, or any of its contracts may be due."""
        if self.all_due or self.paths.matching(sow.scope):
            return True
        return any(contract.name in self.pending or self.paths.making_due(contract) for contract in sow.contracts)

    def is_draft(self, sow: Order) -> bool:
        return self.drafts and sow.id == self.sow


def as_if_in_force(draft: Order) -> Order:
    """Return a draft as if it were in force. Its probe, a receipt or the archive still count."""
    return replace(draft, declares_validity=True, in_force=True, start=None, end=None, unsigned=False, amends=[])


def family(sows: Iterable[Order], id: str) -> set[str]:
    """Return a SOW's id, and the ids of all that amend it, however indirectly. With no id, return every SOW's."""
    ids = {id}
    for sow in sows:
        if not id or ids.intersection(sow.amends):
            ids.add(sow.id)
    return ids


def worth_probing(sows: Sequence[Order], request: PlanRequest) -> set[str]:
    """Return the ids of the SOWs whose state can change the plan.

    They are those that the request concerns, and the amendments that would replace a contract of those.
    """
    wanted = family(sows, request.sow)
    bases = {base for sow in sows for base in sow.amends}
    roots = _roots(sows)
    ids = set()
    concerned_slots: set[_Slot] = set()
    for sow in sows:
        may_depend_on_a_probe = sow.probe or sow.amends or sow.id in bases
        if may_depend_on_a_probe and sow.id in wanted and request.concerns(sow):
            ids.add(sow.id)
            concerned_slots.update(_slots(sow, roots))
    for sow in sows:
        if sow.amends and not concerned_slots.isdisjoint(_slots(sow, roots)):
            ids.add(sow.id)
    return ids


def make(
    standings: Sequence[Standing], request: PlanRequest, approves: Callable[[trust.CommandToApprove], bool]
) -> Plan:
    """Return the plan for SOWs in these states. `approves` says whether a command is trusted."""
    plan = Plan()
    replaced = _replaced_contracts(lineage.in_state(standings, "in-force"))
    wanted = family((standing.order for standing in standings), request.sow)
    for standing in standings:
        sow = standing.order
        if sow.id not in wanted:
            continue
        # An untrusted probe has not been run, so `on_unknown` does not apply to it.
        is_undecided = standing.state == "unknown" and approves(trust.of_probe(sow))
        for contract in sow.contracts:
            if standing.state != "in-force" and not is_undecided:
                plan.not_due.append((sow.id, contract.id, standing.state))
            elif reason := _why_not_due(contract, request, replaced):
                plan.not_due.append((sow.id, contract.id, reason))
            else:
                command = trust.of_contract(contract, sow)
                action = _action(sow, is_undecided, approves(command))
                plan.due.append(Due(contract=contract, paths=request.paths.making_due(contract), action=action))
                if action == "untrusted":
                    plan.notices.append(untrusted(command))
    return plan


def _why_not_due(contract: Contract, request: PlanRequest, replaced: Collection[str]) -> str:
    """Return why a contract of a SOW in force is not due, or an empty string if it is."""
    if contract.name in replaced:
        return "superseded"
    if contract.pay_at not in request.moments:
        return "pay-at"
    if request.all_due or contract.name in request.pending or request.paths.making_due(contract):
        return ""
    return "scope"


def _action(sow: Order, is_undecided: bool, is_trusted: bool) -> Action:
    if is_undecided and sow.on_unknown == "Stop":
        return "stop"
    if is_undecided:
        return "skip"
    if is_trusted:
        return "run"
    return "untrusted"


def untrusted(command: trust.CommandToApprove) -> Notice:
    """Return the notice for a command that no person has approved."""
    subject = f"The {command.role} of {command.holder}"
    if command.role == "contract":
        subject = command.holder
    text = f"{subject} is new or changed, so it is not used. Review it with `ontoref-hook trust`."
    return Notice(code="untrusted", subject=command.holder, text=text, about=command.digest)


def _roots(sows: Iterable[Order]) -> dict[str, set[str]]:
    """Return, for each amendment, the orders at the start of its chains of `amends`."""
    roots: dict[str, set[str]] = {}
    for sow in sows:  # They are sorted by rank, so a base comes before its amendments.
        if sow.amends:
            roots[sow.id] = {root for base in sow.amends for root in roots.get(base, [base])}
    return roots


def _slots(sow: Order, roots: dict[str, set[str]]) -> dict[_Slot, str]:
    """Return the slots that a SOW fills, each with the name of its contract."""
    slots = {}
    for root in roots.get(sow.id, [sow.id]):
        for contract in sow.contracts:
            slots[root, contract.id] = contract.name
    return slots


def _replaced_contracts(in_force: Sequence[Order]) -> set[str]:
    """Return the names of the contracts whose slot a later amendment has taken."""
    roots = _roots(in_force)
    if not roots:
        return set()
    holders: dict[_Slot, str] = {}
    replaced = set()
    for sow in in_force:
        for slot, name in _slots(sow, roots).items():
            if slot in holders:
                replaced.add(holders[slot])
            holders[slot] = name
    return replaced
