"""The one planner, for the hook and for every command: it reads the probes that matter, then makes the plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from ..base import clock
from ..base.notices import Notice, quoted
from ..repo.worktree import Worktree
from ..system import process
from ..system.process import Done
from . import lineage, outside, plan, trust
from .model import Kind, Order, Terms
from .plan import Plan, Request

HOOK_PROBE_LIMIT = 2.0
COMMAND_PROBE_LIMIT = 10.0
ASKING = "ONTOREF_HOOK_ASKING"  # set for an outside planner, which may itself be built on `dry-run`


class Planner:
    def __init__(
        self,
        worktree: Worktree,
        terms: Terms,
        trusted: trust.Trust,
        *,
        now: float,
        probe_limit: float,
        readings: dict[str, bool | str] | None = None,
    ) -> None:
        """`readings` holds, by an order's path, what its probe said or why it said neither. It is added to."""
        self.worktree, self.terms, self.trust, self.now, self.probe_limit = worktree, terms, trusted, now, probe_limit
        self.readings = {} if readings is None else readings
        self.asked = False  # whether it has run a probe or an outside planner

    def search_path(self, level: str) -> str:
        """The PATH of a command in the level's folder.

        A relative `path` is looked for there, at the root, and in the main worktree, whose tools a fresh one lacks.
        """
        settings = self.terms.settings
        folders = settings.path if settings.path and self.trust.approves(trust.of_setting(settings, "path")) else []
        bases = dict.fromkeys(
            os.path.normpath(f"{root}/{at}") for root in (self.worktree.root, self.worktree.main) for at in (level, ".")
        )
        first = [os.path.join(base, os.path.expanduser(folder)) for base in bases for folder in folders]
        return os.pathsep.join([*dict.fromkeys(first), os.environ.get("PATH", os.defpath)])

    def environment(self, level: str) -> dict[str, str]:
        return process.environment() | {"PATH": self.search_path(level)}

    def forget_readings(self, orders: Iterable[Order]) -> None:
        for order in orders:
            self.readings.pop(order.path, None)

    def standings(
        self, kind: Kind, deadline: clock.Deadline, concerned: Callable[[Order], object] = bool
    ) -> list[lineage.Standing]:
        """The state of each order, after probing those that are `concerned`; by default, all."""
        orders = self.terms.orders(kind)
        self._probe(self._worth_probing(orders, concerned), deadline)
        return lineage.standings(orders, self.now, {order.path: self._value(order) for order in orders if order.probe})

    def plan(self, request: Request, deadline: clock.Deadline) -> Plan:
        settings = self.terms.settings
        if settings.planner and not request.by_terms and ASKING not in os.environ:
            made = self._ask_outside(request, deadline)
        else:
            made = self._plan_by_terms(request, deadline)
        if made.due and settings.path and not self.trust.approves(path := trust.of_setting(settings, "path")):
            made.notices.append(plan.untrusted(path))
        return made

    def may_probe(self, order: Order) -> bool:
        return self.trust.approves(trust.of_probe(order))

    def stops(self, order: Order) -> bool:
        """Whether an order of unknown validity stops the work. An untrusted probe's silence decides nothing."""
        return order.on_unknown == "Stop" and self.may_probe(order)

    def unknown_notice(self, order: Order) -> Notice:
        if not self.may_probe(order):
            return plan.untrusted(trust.of_probe(order))
        then = "The work stops until a person settles that" if order.on_unknown == "Stop" else "It is skipped"
        why = self.readings.get(order.path)
        text = f"Whether {order.id} is in force is not known: its probe {quoted(order.probe)} {why}."
        text += f" {then} ({order.path})."
        return Notice(code="validity-unknown", subject=order.id, text=text, about=order.probe)

    def _plan_by_terms(self, request: Request, deadline: clock.Deadline) -> Plan:
        sows = [plan.as_if_in_force(sow) if request.is_draft(sow) else sow for sow in self.terms.sows]
        # A SOW that is not worth probing changes no plan, so it is planned as if it were in force.
        values: dict[str, bool | None] = {sow.path: True for sow in sows if sow.probe}
        at_stake = plan.at_stake(sows, request) if values else set()
        probed = self._worth_probing(sows, lambda sow: sow.id in at_stake)
        self._probe(probed, deadline)
        for sow in probed:
            value = self._value(sow)
            values[sow.path] = True if value is False and request.is_draft(sow) else value
        standings = lineage.standings(sows, self.now, values)
        made = plan.make(standings, request, self.trust.approves)
        for sow in (standing.order for standing in standings if standing.state == "unknown"):
            (made.stops if self.stops(sow) else made.notices).append(self.unknown_notice(sow))
        return made

    def _value(self, order: Order) -> bool | None:
        reading = self.readings.get(order.path)
        return reading if isinstance(reading, bool) else None

    def _worth_probing(self, orders: Sequence[Order], concerned: Callable[[Order], object]) -> list[Order]:
        """The orders that only a probe keeps from being in force, and that are concerned or amended by one that is."""
        if not any(order.probe for order in orders):
            return []
        bases: set[str] = set()
        found = []
        candidates = [s.order for s in lineage.at_best(orders, self.now) if s.state == "in-force"]
        for order in reversed(candidates):
            if (order.probe or order.amends) and (order.id in bases or concerned(order)):
                bases.update(order.amends)
                found += [order] if order.probe else []
        return found

    def _probe(self, orders: Sequence[Order], deadline: clock.Deadline) -> None:
        orders = [order for order in orders if order.path not in self.readings and self.may_probe(order)]
        if not orders:
            return
        self.asked = True
        probes = list(dict.fromkeys((order.probe, order.level) for order in orders))
        commands = [(["/bin/sh", "-c", run], self.worktree.path(at), self.environment(at)) for run, at in probes]
        runs = process.run_each(commands, self.probe_limit, deadline, max(8, self.terms.settings.slots))
        answers = dict(zip(probes, runs, strict=True))
        for order in orders:
            self.readings[order.path] = _reading(answers[order.probe, order.level])

    def _ask_outside(self, request: Request, deadline: clock.Deadline) -> Plan:
        command = trust.of_setting(self.terms.settings, "planner")
        if not self.trust.approves(command):
            return Plan(notices=[plan.untrusted(command)], failed=True)
        self.asked = True
        env, argv = self.environment(".") | {ASKING: "1"}, self.terms.settings.planner
        plans = [
            outside.ask(argv, self.worktree.root, env, replace(request, moments=[at]), deadline)
            for at in request.moments
        ]
        due = {each.contract.name: each for made in plans for each in made.due}
        return Plan(
            due=list(due.values()),
            not_due=[row for row in plans[0].not_due if f"{row[0]}/{row[1]}" not in due],
            notices=[notice for made in plans for notice in made.notices],
            stops=[notice for made in plans for notice in made.stops],
            failed=any(made.failed for made in plans),
        )


def _reading(done: Done | None) -> bool | str:
    """What a probe said, or why it said neither. Exit 1 with a complaint is a tool that failed, and no "false"."""
    if done is None or done.status is None:
        return "did not finish in time"
    complained = bool(done.err.strip())
    if done.status == 0 or (done.status == 1 and not complained):
        return done.status == 0
    return f"exited with {done.status}" + (f" and said {quoted(done.complaint, 160)}" if complained else "")
