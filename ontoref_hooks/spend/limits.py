"""Decides what follows from a turn's spend: a notice, a denied tool call, or the end of the turn. This is pure."""

from typing import Literal

from msgspec import Struct

from ..base.notices import Notice, listing, one_line
from ..hosts.events import Event
from ..state.records.spend import Denials, Meter
from ..terms.model import Limits, Settings
from . import totals
from .totals import Total

NEAR = 0.8  # the share of a limit from which an agent is warned
RETRIES = 5  # After the first denial, the turn is ended when this many more responses have tried a tool.
_MAX_DENIALS = 50  # It is ended after this many denied calls too, since not every host shows its responses.

_WIND_UP = "Wind up: start nothing new, and report what is done and what is left."
_NO_TOOLS = "No further tool call will run, but for ending background work."
_REPORT = "End the turn now, with a closing report of what is done and what is left."
_ENDED = "The turn is being ended, since tools were still being called."

Closeness = Literal["under", "near", "over"]


class Allowance(Struct, kw_only=True):
    """What the limits on spend say about one event."""

    notices: list[Notice] = []
    decision: Literal["allow", "deny", "halt"] = "allow"
    reason: str = ""
    is_denying: bool = False  # tool calls are being denied, so the agent can fix nothing
    ended: bool = False  # the host ends the turn at this halt, and sends no Stop
    notice_keys: list[str] = []  # the keys of `notices`, which are not given again in this turn
    denials: Denials | None = None  # those of the event's agent, this one included


def level(total: Total, limits: Limits) -> Closeness:
    """Return how close the total is to its nearest limit. Unpriced tokens are left out: they can only add dollars."""
    highest_share = 0.0
    for used, limit in ((total.tokens, limits.tokens), (total.priced, limits.usd), (total.calls, limits.calls)):
        if limit:
            share = round(used / limit, 9)  # so that a rounding error cannot put it past the limit
            highest_share = max(highest_share, share)
    if highest_share > 1:
        return "over"
    if highest_share >= NEAR:
        return "near"
    return "under"


def decide(meter: Meter, event: Event, settings: Settings, read_problem: str) -> Allowance:
    """Apply the limits to an event. `read_problem` says why the transcript could not be read, or is empty."""
    limits = settings.spend
    total = totals.total(meter.shares, settings.prices, meter.calls)
    closeness = level(total, limits)
    # A denial is lifted when the next turn begins, so none is made if that could not be recognised.
    may_deny = limits.on_over == "Stop" and meter.renewable
    allowance = Allowance(is_denying=closeness == "over" and may_deny)
    notices = _gaps_in_the_count(total, limits, read_problem)

    if closeness != "under":
        used = totals.summary(total, limits) + _most_expensive_subagent(meter, settings)
        if allowance.is_denying and event.kind == "before-tool" and not event.ends_background:
            _deny(allowance, _count_denial(meter, event.subagent), used)
        elif event.reaches_agent:
            notices[f"{closeness} {event.subagent}"] = _notice_for_agent(closeness, used, allowance.is_denying)
        if closeness == "over":
            notices["user"] = _notice_for_user(used, allowance.is_denying)

    allowance.notice_keys = [key for key in notices if key not in meter.told]
    allowance.notices = [notices[key] for key in allowance.notice_keys]
    return allowance


def _deny(allowance: Allowance, denials: Denials, used: str) -> None:
    """Make the allowance deny this tool call, or end the turn if the agent keeps trying."""
    allowance.denials = denials
    if denials.responses > RETRIES or denials.calls >= _MAX_DENIALS:
        allowance.decision = "halt"
        allowance.reason = str(_over_spend(used, f"{_NO_TOOLS} {_ENDED}", "agent"))
    else:
        allowance.decision = "deny"
        allowance.reason = str(_over_spend(used, f"{_NO_TOOLS} {_REPORT}", "agent"))


def _count_denial(meter: Meter, agent: str) -> Denials:
    """Return an agent's denials with one more.

    The calls of one response count as one try: the model asks for them all before it learns that the first was denied.
    """
    earlier = meter.denials.get(agent, Denials())
    response = 0
    if agent in meter.cursors:
        response = meter.cursors[agent].responses
    denials = Denials(calls=earlier.calls + 1, responses=earlier.responses, at_response=response)
    if response != earlier.at_response:
        denials.responses += 1
    return denials


def _notice_for_agent(closeness: Closeness, used: str, denying: bool) -> Notice:
    if closeness == "near":
        text = f"This turn is near its limit: it has used {used}. {_WIND_UP}"
        return Notice(code="spend", subject="the turn", text=text, to="agent", about=None)
    if denying:
        return _over_spend(used, f"{_NO_TOOLS} {_REPORT}", "agent")
    return _over_spend(used, _WIND_UP, "agent")


def _notice_for_user(used: str, denying: bool) -> Notice:
    consequence = "It has not been stopped."
    if denying:
        consequence = "Its tool calls are denied until your next prompt."
    return _over_spend(used, f"{consequence} The limits are in .ontoref/hooks.toml.", "user")


def _over_spend(used: str, consequence: str, to: Literal["user", "agent"]) -> Notice:
    text = f"This turn is past its limit: it has used {used}. {consequence}"
    return Notice(code="over-spend", subject="the turn", text=text, to=to, about=None)


def _most_expensive_subagent(meter: Meter, settings: Settings) -> str:
    """Return a clause to append to the figures, or an empty string if there is no subagent."""
    by_subagent = totals.by_subagent(meter.shares, settings.prices)
    if not by_subagent:
        return ""
    (id, title), total = next(iter(by_subagent.items()))
    name = one_line(totals.subagent(id, title), 120)
    return f"; the most expensive subagent, {name}, used {totals.summary(total)}"


def _gaps_in_the_count(total: Total, limits: Limits, read_problem: str) -> dict[str, Notice]:
    """Return a notice, under its key, for each reason why a limit may not hold."""
    notices = {}
    if read_problem and (limits.tokens or limits.usd):
        text = f"Tokens and dollars are not being counted in full, so their limits may not hold: {read_problem}."
        notices["unmetered"] = Notice(code="unmetered", subject="the transcript", text=text)
    if limits.usd:
        for model, kinds in total.unpriced.items():
            table = model or "*"
            text = (
                f"The `usd` limit leaves out what {model or 'a model with no name'} uses of {listing(kinds)}. "
                f'Give the price under [prices."{table}"] in .ontoref/hooks.toml.'
            )
            notices[f"unpriced {model}"] = Notice(code="unpriced", subject=table, text=text)
    return notices
