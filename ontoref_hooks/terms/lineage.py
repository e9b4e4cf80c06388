"""Works out the state of each order at a given time. These functions are pure: the caller has run the probes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from .model import Contract, Order

STALE = ("superseded", "expired", "closed", "archived", "not-in-force")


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
            state = _state_by_terms(order, now) or _state_by_value(order, probes, in_force)
            since = {"closed": order.closed, "expired": order.end}.get(state)
            standing = Standing(order=order, state=state, since=since)
        if standing.state == "in-force":
            in_force.add(order.id)
        result.append(standing)
    return result


def at_best(orders: Sequence[Order], now: float) -> list[Standing]:
    """Return the standings as if every probe said true, for a caller that runs none."""
    return standings(orders, now, {order.path: True for order in orders})


def in_state(standings: Iterable[Standing], state: str) -> list[Order]:
    """Return the orders that are in the given state."""
    return [standing.order for standing in standings if standing.state == state]


def contracts_in_force(sows: Sequence[Order], now: float) -> list[Contract]:
    """Return the contracts that are in force if every probe says true."""
    return [contract for sow in in_state(at_best(sows, now), "in-force") for contract in sow.contracts]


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


def _state_by_terms(order: Order, now: float) -> str | None:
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


def _state_by_value(order: Order, probes: Mapping[str, bool | None], in_force: set[str]) -> str:
    """Return the state that `in_force` or the probe gives. An amendment also needs its bases to be in force."""
    value: bool | None = order.in_force
    if order.probe:
        value = probes.get(order.path)
    if value is False or not in_force.issuperset(order.amends):
        return "not-in-force"
    if value is None:
        return "unknown"
    return "in-force"
