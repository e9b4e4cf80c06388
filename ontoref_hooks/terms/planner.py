"""The one planner, for the hook and for every command. It runs the probes that matter, and then makes the plan."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence

from ..base import clock
from ..base.notices import Notice, quoted
from ..repo.worktree import Worktree
from ..system import process
from ..system.process import ProcessOutcome
from . import lineage, outside, plan, trust
from .model import Order, OrderKind, Terms
from .plan import Plan, PlanRequest

HOOK_PROBE_LIMIT = 2.0  # seconds for one probe
COMMAND_PROBE_LIMIT = 10.0
_PROBES_AT_ONCE = 8  # or more, if the setting `jobs` is higher
# This variable is set for an outside planner. If it calls `dry-run`, that must not ask the planner in turn.
_INSIDE_PLANNER = "ONTOREF_HOOK_ASKING"


class Planner:
    """Answers what is in force and what is due. It runs each probe at most once, until `forget_readings`."""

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
        """`readings` holds, by an order's path, its probe's answer or why there was none. The planner adds to it."""
        if readings is None:
            readings = {}
        self.worktree = worktree
        self.terms = terms
        self.trust = trusted
        self.now = now
        self.probe_limit = probe_limit
        self.readings = readings
        self.has_run_commands = False  # whether it has run a probe or an outside planner

    def search_path(self, level: str) -> str:
        """Return the PATH for a command in the level's folder.

        A relative entry of the setting `path` is tried in the level and then at the root. The same places in the main
        worktree come next, since a fresh worktree lacks its tools.
        """
        folders = self.terms.settings.path
        if self._path_is_untrusted():
            folders = []
        entries = []
        for root in (self.worktree.root, self.worktree.main):
            for base in (os.path.normpath(f"{root}/{level}"), os.path.normpath(root)):
                entries += [os.path.join(base, os.path.expanduser(folder)) for folder in folders]
        return os.pathsep.join([*dict.fromkeys(entries), os.environ.get("PATH", os.defpath)])

    def environment(self, level: str) -> dict[str, str]:
        return process.environment() | {"PATH": self.search_path(level)}

    def forget_readings(self, orders: Iterable[Order]) -> None:
        """Have the probes of these orders run again when they are next needed."""
        for order in orders:
            self.readings.pop(order.path, None)

    def standings(
        self, kind: OrderKind, deadline: clock.Deadline, concerned: Callable[[Order], object] = lambda order: True
    ) -> list[lineage.Standing]:
        """Return the state of each order, after probing those that are `concerned`, which by default is all."""
        orders = self.terms.orders(kind)
        self._run_probes(self._needing_a_probe(orders, concerned), deadline)
        answers = {order.path: self._answer(order) for order in orders if order.probe}
        return lineage.standings(orders, self.now, answers)

    def plan(self, request: PlanRequest, deadline: clock.Deadline) -> Plan:
        """Return what is due, by the outside planner if there is one, and otherwise by the terms."""
        settings = self.terms.settings
        if settings.planner and not request.by_terms and _INSIDE_PLANNER not in os.environ:
            result = self._ask_outside(request, deadline)
        else:
            result = self._plan_by_terms(request, deadline)
        if result.due and self._path_is_untrusted():
            result.notices.append(plan.untrusted(trust.of_setting(settings, "path")))
        return result

    def may_probe(self, order: Order) -> bool:
        return self.trust.approves(trust.of_probe(order))

    def stops_the_work(self, order: Order) -> bool:
        """Return whether an order of unknown validity stops the work. It never does if its probe is untrusted."""
        return order.on_unknown == "Stop" and self.may_probe(order)

    def unknown_notice(self, order: Order) -> Notice:
        """Return the notice for an order whose probe gave no answer."""
        if not self.may_probe(order):
            return plan.untrusted(trust.of_probe(order))
        consequence = "It is skipped"
        if order.on_unknown == "Stop":
            consequence = "The work stops until a person settles that"
        cause = self.readings.get(order.path)
        text = (
            f"Whether {order.id} is in force is not known: its probe {quoted(order.probe)} {cause}. "
            f"{consequence} ({order.path})."
        )
        return Notice(code="validity-unknown", subject=order.id, text=text, about=order.probe)

    def _path_is_untrusted(self) -> bool:
        settings = self.terms.settings
        return bool(settings.path) and not self.trust.approves(trust.of_setting(settings, "path"))

    def _plan_by_terms(self, request: PlanRequest, deadline: clock.Deadline) -> Plan:
        sows = list(self.terms.sows)
        for index, sow in enumerate(sows):
            if request.is_draft(sow):
                sows[index] = plan.as_if_in_force(sow)
        standings = lineage.standings(sows, self.now, self._answers_for(request, sows, deadline))
        result = plan.make(standings, request, self.trust.approves)
        for sow in lineage.in_state(standings, "unknown"):
            if self.stops_the_work(sow):
                result.stops.append(self.unknown_notice(sow))
            else:
                result.notices.append(self.unknown_notice(sow))
        return result

    def _answers_for(self, request: PlanRequest, sows: list[Order], deadline: clock.Deadline) -> dict[str, bool | None]:
        """Run the probes that can change the plan, and return all the answers. The other probes count as true."""
        answers: dict[str, bool | None] = {sow.path: True for sow in sows if sow.probe}
        if not answers:
            return {}
        ids = plan.worth_probing(sows, request)
        probed = self._needing_a_probe(sows, lambda sow: sow.id in ids)
        self._run_probes(probed, deadline)
        for sow in probed:
            answer = self._answer(sow)
            if answer is False and request.is_draft(sow):
                answer = True
            answers[sow.path] = answer
        return answers

    def _answer(self, order: Order) -> bool | None:
        reading = self.readings.get(order.path)
        if isinstance(reading, bool):
            return reading
        return None

    def _needing_a_probe(self, orders: Sequence[Order], concerned: Callable[[Order], object]) -> list[Order]:
        """Return the orders whose probes have to be run.

        Such an order is in force if its probe says so, and is either `concerned` or the base of an amendment that is.
        """
        if not any(order.probe for order in orders):
            return []
        candidates = lineage.in_state(lineage.standings_if_probes_pass(orders, self.now), "in-force")
        bases: set[str] = set()
        needed = []
        for order in reversed(candidates):  # so that an amendment comes before its base
            may_depend_on_a_probe = order.probe or order.amends
            if may_depend_on_a_probe and (order.id in bases or concerned(order)):
                bases.update(order.amends)
                needed.append(order)
        return [order for order in needed if order.probe]

    def _run_probes(self, orders: Sequence[Order], deadline: clock.Deadline) -> None:
        orders = [order for order in orders if order.path not in self.readings and self.may_probe(order)]
        if not orders:
            return
        self.has_run_commands = True
        probes = list(dict.fromkeys((order.probe, order.level) for order in orders))
        commands = [
            (["/bin/sh", "-c", probe], self.worktree.path(level), self.environment(level)) for probe, level in probes
        ]
        at_once = max(_PROBES_AT_ONCE, self.terms.settings.slots)
        runs = process.run_each(commands, self.probe_limit, deadline, at_once)
        run_of = dict(zip(probes, runs, strict=True))
        for order in orders:
            self.readings[order.path] = _reading(run_of[order.probe, order.level])

    def _ask_outside(self, request: PlanRequest, deadline: clock.Deadline) -> Plan:
        command = trust.of_setting(self.terms.settings, "planner")
        if not self.trust.approves(command):
            return Plan(notices=[plan.untrusted(command)], failed=True)
        self.has_run_commands = True
        env = self.environment(".") | {_INSIDE_PLANNER: "1"}
        return outside.ask(self.terms.settings.planner, self.worktree.root, env, request, deadline)


def _reading(done: ProcessOutcome | None) -> bool | str:
    """Return a probe's answer, or why it gave none. Exit 1 with a message is a tool that failed, and not "false"."""
    if done is None or done.status is None:
        return "did not finish in time"
    if done.status == 0:
        return True
    if done.err.strip():
        return f"exited with {done.status} and said {quoted(done.complaint, 160)}"
    if done.status == 1:
        return False
    return f"exited with {done.status}"
