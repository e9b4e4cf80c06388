"""The state of each order at a time. Pure: probes have been read by the caller."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from .model import Contract, Order

STALE = ("superseded", "expired", "closed", "archived", "not-in-force")


class Standing(Struct, kw_only=True):
    order: Order
    state: str
    successor: Order | None = None  # the newest that has taken effect
    since: float | None = None  # when it went stale, where the terms say


def standings(orders: Sequence[Order], now: float, probes: Mapping[str, bool | None]) -> list[Standing]:
    """For orders sorted by rank. `probes` is keyed by an order's path; one that is missing is not known."""
    successors = [order for order in orders if order.supersedes and _takes_effect(order, now)]
    newest = _reach(orders, reversed(successors))
    first = _reach(orders, successors)
    found = []
    in_force: set[str] = set()
    for order in orders:
        successor = None if order.invalid else newest.get(order.id)
        value = probes.get(order.path) if order.probe else order.in_force
        state = _state(order, now, successor is not None, in_force.issuperset(order.amends) and value)
        if state == "in-force":
            in_force.add(order.id)
        since = first[order.id].start if successor else {"closed": order.closed, "expired": order.end}.get(state)
        found.append(Standing(order=order, state=state, successor=successor, since=since))
    return found


def at_best(orders: Sequence[Order], now: float) -> list[Standing]:
    """As if every probe said true, for a caller that runs none."""
    return standings(orders, now, {order.path: True for order in orders})


def contracts_in_force(sows: Sequence[Order], now: float) -> list[Contract]:
    """At best."""
    return [contract for each in at_best(sows, now) if each.state == "in-force" for contract in each.order.contracts]


def _takes_effect(order: Order, now: float) -> bool:
    begun = order.start is None or order.start <= now
    return order.declares_validity and begun and not order.invalid and not order.unsigned


def _reach(orders: Sequence[Order], successors: Iterable[Order]) -> dict[str, Order]:
    """For each id that is superseded, the first of `successors` from which a chain leads to it."""
    behind: dict[str, list[str]] = {}
    for order in orders:
        if order.supersedes:
            behind.setdefault(order.id, []).extend(order.supersedes)
    reached: dict[str, Order] = {}
    for successor in successors:
        trail = list(successor.supersedes)
        while trail:
            if (id := trail.pop()) not in reached:
                reached[id] = successor
                trail += behind.get(id, ())
    return reached


def _state(order: Order, now: float, superseded: bool, value: bool | None) -> str:
    rules = (
        ("invalid", order.invalid),
        ("superseded", superseded),
        ("closed", order.closed is not None),
        ("archived", order.archived),
        ("inert", not order.declares_validity),
        ("unsigned", order.unsigned),
        ("pending", order.start is not None and now < order.start),
        ("expired", order.end is not None and now >= order.end),
        ("not-in-force", value is False),
        ("unknown", value is None),
    )
    return next((state for state, applies in rules if applies), "in-force")
