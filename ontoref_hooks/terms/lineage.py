"""Which orders are in force, and how they supersede and amend each other. These functions are pure.

`relate` runs once, when the terms are compiled. It works out what shows only in all the orders together: shared ids,
cycles, rank, and what an amendment inherits. `standings` then gives each order's state at a given time.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from msgspec import Struct
from msgspec.structs import replace

from . import fields, patterns, schema
from .model import Contract, Fault, Order

_ById = dict[str, list[Order]]
_Links = dict[str, set[str]]  # for each id, the ids that it supersedes or amends

_MAX_NAMESAKES = 4  # files with one id that a message names

STALE = ("superseded", "expired", "closed", "archived", "not-in-force")


# When the terms are compiled


def relate(orders: list[Order]) -> tuple[list[Order], list[Fault]]:
    """Rank the orders of one kind, and give each what it inherits. Return them from oldest to newest, with faults."""
    orders = sorted(orders, key=lambda order: order.path)
    by_id: _ById = {}
    for order in orders:
        by_id.setdefault(order.id, []).append(order)
    links: _Links = {id: set() for id in by_id}
    for order in orders:
        links[order.id].update(target for target in order.supersedes + order.amends if target in by_id)
    cyclic = _in_cycles(links)

    faults = []
    invalid_ids = set()
    for order in orders:
        conflicts = _conflicts(order, by_id, links, cyclic)
        if conflicts or order.invalid:
            invalid_ids.add(order.id)
        for cause in conflicts + _missing_targets(order, by_id):
            faults.append(Fault(path=order.path, cause=cause))

    recency = _recency(by_id, links, cyclic)
    orders.sort(key=lambda order: (recency[order.id], _natural_order(order.id)))
    return _ranked(orders, invalid_ids), faults


def _in_cycles(links: _Links) -> set[str]:
    """Return the ids that lie on a cycle. graphlib finds only one at a time, so each is merged into one node."""
    node_of = {id: id for id in links}
    cyclic = {id for id, targets in links.items() if id in targets}
    while True:
        graph: _Links = defaultdict(set)
        for id, targets in links.items():
            graph[node_of[id]] |= {node_of[target] for target in targets} - {node_of[id]}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = set(error.args[1])
        else:
            return cyclic
        cyclic |= cycle
        merged_node = min(cycle)
        for id, node in node_of.items():
            if node in cycle:
                node_of[id] = merged_node


def _conflicts(order: Order, by_id: _ById, links: _Links, cyclic: set[str]) -> list[str]:
    """Return the causes for which other orders make this one invalid."""
    namesakes = [other for other in by_id[order.id][:_MAX_NAMESAKES] if other is not order]
    causes = [f"shares the id `{order.id}` with {other.path}" for other in namesakes]
    if order.id in cyclic:
        causes.append(f"is in a cycle of relations with {', '.join(sorted(links[order.id] & cyclic))}")
    return causes


def _missing_targets(order: Order, by_id: _ById) -> list[str]:
    if order.archived:
        return []
    causes = []
    for relation, targets in (("supersedes", order.supersedes), ("amends", order.amends)):
        for target in targets:
            if target not in by_id:
                hint = fields.nearest(target, by_id.keys() - {order.id})
                causes.append(f"{relation} `{target}`, which names no {order.kind}{hint}")
    return causes


def _recency(by_id: _ById, links: _Links, cyclic: set[str]) -> dict[str, tuple[float, int]]:
    """Return a key for each id, which sorts an order after all that it supersedes or amends, however indirectly.

    The key is the latest start among the order and those others, and then the length of its longest chain of them.
    """
    acyclic: _Links = links | {id: set() for id in cyclic}
    recency: dict[str, tuple[float, int]] = {}
    for id in TopologicalSorter(acyclic).static_order():
        latest_start = max(order.start or 0 for order in by_id[id])
        chain_length = 0
        for target in acyclic[id]:
            target_start, target_length = recency[target]
            latest_start = max(latest_start, target_start)
            chain_length = max(chain_length, target_length + 1)
        recency[id] = latest_start, chain_length
    return recency


def _natural_order(id: str) -> tuple[str, str]:
    """Return a key that sorts v9 before v10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), id), id


def _ranked(oldest_first: list[Order], invalid_ids: set[str]) -> list[Order]:
    """Return the orders with their ranks, and with what each inherits from the earlier ones."""
    finished_by_id: dict[str, Order] = {}
    finished = []
    for rank, order in enumerate(oldest_first):
        bases = [finished_by_id[base] for base in order.amends if base in finished_by_id]
        ranked = replace(order, rank=rank, invalid=order.id in invalid_ids)
        finished.append(_inherit(ranked, bases))
        finished_by_id[order.id] = finished[-1]
    return finished


def _inherit(order: Order, bases: list[Order]) -> Order:
    """Give an order what it takes from the orders that it amends, and bind its contracts to its scope."""
    # A waiver lets an amendment add to its base unsigned. It does not let one retire anything.
    bases_waive_signatures = bool(bases) and all(base.waives_signatures and not base.unsigned for base in bases)
    if bases_waive_signatures and not order.supersedes:
        order = replace(order, unsigned=False, waives_signatures=True)
    if order.kind == "directive":
        return order
    scope_of_bases = [pattern for base in bases for pattern in base.scope]
    scope = order.scope or scope_of_bases or patterns.everything(order.level)
    return replace(order, scope=scope, contracts=[schema.bind(contract, scope) for contract in order.contracts])


# The state of each order at a given time


class Standing(Struct, kw_only=True):
    """An order and its state, such as `in-force` or `superseded`."""

    order: Order
    state: str
    successor: Order | None = None  # the newest one that has taken effect
    since: float | None = None  # when it went stale, if the terms say


def standings(orders: Sequence[Order], now: float, probes: Mapping[str, bool | None]) -> list[Standing]:
    """Return the standing of each order. The orders must be sorted by rank.

    `probes` holds each probe's answer by its order's path. An answer that is None or missing is unknown.
    """
    successors = [order for order in orders if order.supersedes and _has_taken_effect(order, now)]
    newest_successor = _superseded_by(orders, reversed(successors))
    first_successor = _superseded_by(orders, successors)
    in_force: set[str] = set()
    result = []
    for order in orders:
        if order.invalid:
            standing = Standing(order=order, state="invalid")
        elif order.id in newest_successor:
            since = first_successor[order.id].start
            standing = Standing(order=order, state="superseded", successor=newest_successor[order.id], since=since)
        else:
            state = _state_before_probing(order, now) or _state_after_probing(order, probes, in_force)
            since = {"closed": order.closed, "expired": order.end}.get(state)
            standing = Standing(order=order, state=state, since=since)
        if standing.state == "in-force":
            in_force.add(order.id)
        result.append(standing)
    return result


def standings_if_probes_pass(orders: Sequence[Order], now: float) -> list[Standing]:
    """Return the standings as if every probe said true, for a caller that runs none."""
    return standings(orders, now, {order.path: True for order in orders})


def in_state(standings: Iterable[Standing], state: str) -> list[Order]:
    """Return the orders that are in the given state."""
    return [standing.order for standing in standings if standing.state == state]


def contracts_in_force(sows: Sequence[Order], now: float) -> list[Contract]:
    """Return the contracts that are in force if every probe says true."""
    return [contract for sow in in_state(standings_if_probes_pass(sows, now), "in-force") for contract in sow.contracts]


def _has_taken_effect(order: Order, now: float) -> bool:
    has_begun = order.start is None or order.start <= now
    return order.declares_validity and has_begun and not order.invalid and not order.unsigned


def _superseded_by(orders: Sequence[Order], successors: Iterable[Order]) -> dict[str, Order]:
    """Return, for each superseded id, the first of `successors` from which a chain of `supersedes` leads to it."""
    predecessors: dict[str, list[str]] = {}
    for order in orders:
        if order.supersedes:
            predecessors.setdefault(order.id, []).extend(order.supersedes)
    reached: dict[str, Order] = {}
    for successor in successors:
        stack = list(successor.supersedes)
        while stack:
            id = stack.pop()
            if id not in reached:
                reached[id] = successor
                stack += predecessors.get(id, ())
    return reached


def _state_before_probing(order: Order, now: float) -> str | None:
    """Return the state of an order that is out of force whatever its probe says, or else None."""
    if order.closed is not None:
        return "closed"
    if order.archived:
        return "archived"
    if not order.declares_validity:
        return "inert"
    if order.unsigned:
        return "unsigned"
    if order.start is not None and now < order.start:
        return "pending"
    if order.end is not None and now >= order.end:
        return "expired"
    return None


def _state_after_probing(order: Order, probes: Mapping[str, bool | None], in_force: set[str]) -> str:
    """Return the state that `in_force` or the probe gives. An amendment also needs its bases to be in force."""
    value: bool | None = order.in_force
    if order.probe:
        value = probes.get(order.path)
    if value is False or not in_force.issuperset(order.amends):
        return "not-in-force"
    if value is None:
        return "unknown"
    return "in-force"
