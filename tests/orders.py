"""Terms made in memory by the real loader, for the tests of what is pure."""

import datetime as dt

from msgspec.structs import replace

from ontoref_hooks.base import clock
from ontoref_hooks.terms import lineage, schema
from ontoref_hooks.terms.model import Order, Settings, Terms
from ontoref_hooks.terms.patterns import Paths
from ontoref_hooks.terms.plan import PlanRequest
from ontoref_hooks.terms.planner import Planner

NOW = dt.datetime(2026, 6, 15, tzinfo=dt.UTC).timestamp()
LIVE = {"in_force": True}
PENDING = {"effective_from": "2026-07-01"}
EXPIRED = {"effective_until": "2026-06-01"}


def probed(on_unknown="Skip"):
    return {"probe": "./probe", "on_unknown": on_unknown}


def read(document, *, kind="sow", name="job", level=".", archived=False):
    """The order, and the causes for which it is invalid."""
    blank = Order(kind=kind, id=name, path=name, level=level, archived=archived)
    try:
        return schema.order(document, blank)
    except ValueError as error:
        return replace(blank, invalid=True), [str(error)]


def sow(id, *contracts, file=None, archived=False, unsigned=False, closed=None, **keys):
    """In force by default. A contract is its keys, or only its id; it is priced at Turn by default."""
    tables = [{"run": "true", "pay_at": "Turn"} | ({"id": c} if isinstance(c, str) else c) for c in contracts]
    order, _ = read({"id": id, "validity": LIVE, "contracts": tables} | keys, name=file or id, archived=archived)
    return replace(order, unsigned=unsigned, closed=closed)


def standings(sows, now=NOW, **probes):
    return {standing.order.id: standing for standing in lineage.standings(lineage.relate(sows)[0], now, probes)}


def states(sows, now=NOW, **probes):
    return {id: standing.state for id, standing in standings(sows, now, **probes).items()}


class Approval:
    """Trust in everything but the commands of some holders."""

    def __init__(self, withheld):
        self.withheld = withheld

    def approves(self, command):
        return command.holder not in self.withheld


def plan(sows, *paths, moment="Turn", readings=None, untrusted=(), **request):
    """`readings` holds what each probe has said, so that none is run."""
    terms = Terms(settings=Settings(), sows=lineage.relate(sows)[0])
    planner = Planner(None, terms, Approval(untrusted), now=NOW, probe_limit=0, readings=readings)
    return planner.plan(PlanRequest(moments=[moment], paths=Paths(paths), **request), clock.Deadline())


def outcomes(made):
    """For each contract, its action or why it is not due."""
    return {due.contract.name: due.action for due in made.due} | {f"{s}/{c}": why for s, c, why in made.not_due}
