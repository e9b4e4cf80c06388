"""What can be told only from all the orders together: shared ids, cycles, rank, and what amendments inherit."""

from __future__ import annotations

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

from msgspec.structs import replace

from . import fields, patterns, schema
from .model import Fault, Order


def relate(orders: list[Order]) -> tuple[list[Order], list[Fault]]:
    """Finish orders of one kind, and sort them by rank. The result does not depend on the order they come in."""
    orders = sorted(orders, key=lambda order: order.path)
    by_id: dict[str, list[Order]] = defaultdict(list)
    for order in orders:
        by_id[order.id].append(order)
    links = {id: {t for o in same for t in (*o.supersedes, *o.amends) if t in by_id} for id, same in by_id.items()}
    cyclic = _in_cycles(links)

    faults: list[Fault] = []
    invalid = set()
    for order in orders:
        causes = [f"shares the id `{order.id}` with {o.path}" for o in by_id[order.id][:4] if o is not order]
        if order.id in cyclic:
            causes.append(f"is in a cycle of relations with {', '.join(sorted(links[order.id] & cyclic))}")
        if causes or order.invalid:
            invalid.add(order.id)
        for relation, targets in (("supersedes", order.supersedes), ("amends", order.amends)):
            for target in targets:
                if target not in by_id and not order.archived:
                    hint = fields.nearest(target, by_id.keys() - {order.id})
                    causes.append(f"{relation} `{target}`, which names no {order.kind}{hint}")
        faults += (Fault(path=order.path, cause=cause) for cause in causes)

    age: dict[str, tuple[float, int]] = {}  # the latest date in or behind each order, and how many lie behind it
    for id in TopologicalSorter({id: () if id in cyclic else to for id, to in links.items()}).static_order():
        behind = [] if id in cyclic else [age[target] for target in links[id]]
        dates = [*(o.start or 0 for o in by_id[id]), *(date for date, _ in behind)]
        age[id] = max(dates), max((depth + 1 for _, depth in behind), default=0)

    done: dict[str, Order] = {}
    finished = []
    for rank, order in enumerate(sorted(orders, key=lambda order: (age[order.id], _as_counted(order.id)))):
        bases = [done[base] for base in order.amends if base in done]
        done[order.id] = _inherit(replace(order, rank=rank, invalid=order.id in invalid), bases)
        finished.append(done[order.id])
    return finished, faults


def _as_counted(id: str) -> tuple[str, str]:
    """Sorts v9 before v10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), id), id


def _inherit(order: Order, bases: list[Order]) -> Order:
    # A waiver lets an amendment add to its base unsigned. It does not let one retire anything.
    if bases and not order.supersedes and all(base.waives_signatures and not base.unsigned for base in bases):
        order = replace(order, unsigned=False, waives_signatures=True)
    if order.kind == "directive":
        return order
    scope = order.scope or [pattern for base in bases for pattern in base.scope] or patterns.everything(order.level)
    return replace(order, scope=scope, contracts=[schema.bind(contract, scope) for contract in order.contracts])


def _in_cycles(links: dict[str, set[str]]) -> set[str]:
    """Each cycle that is found is merged into one node, until none is left."""
    merged = {id: id for id in links}
    cyclic = {id for id, targets in links.items() if id in targets}
    while True:
        graph: dict[str, set[str]] = defaultdict(set)
        for id, targets in links.items():
            graph[merged[id]] |= {merged[target] for target in targets} - {merged[id]}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = set(error.args[1])
            cyclic |= cycle
            merged = {id: error.args[1][0] if node in cycle else node for id, node in merged.items()}
        else:
            return cyclic
