"""What follows from a turn's spend. These are pure functions."""

from typing import Literal

from msgspec import Struct

from ..base.notices import Notice, listing, one_line
from ..hosts.events import Event
from ..state.records.spend import Denials, Meter
from ..terms.model import Limits, Settings
from . import totals, wording
from .totals import Total

NEAR = 0.8  # of a limit
RETRIES = 5  # responses that may try a tool again after the first denial, before the last of them ends the turn
_MOST_DENIALS = 50  # which end it too, for when no transcript tells one response from the next

Level = Literal["under", "near", "over"]


class Allowance(Struct, kw_only=True):
    notices: list[Notice] = []
    decision: Literal["allow", "deny", "halt"] = "allow"
    reason: str = ""
    denying: bool = False  # tool calls are being denied, so nothing can be repaired
    ended: bool = False  # the host ends the turn at this halt, and sends no Stop
    told: list[str] = []  # marks of what need not be said again in this turn
    denials: Denials | None = None  # of the event's agent, this one included


def level(total: Total, limits: Limits) -> Level:
    """Dollars count as far as they are known, since the rest can only add to them."""
    pairs = ((total.tokens, limits.tokens), (total.priced, limits.usd), (total.calls, limits.calls))
    highest = max((round(used / limit, 9) for used, limit in pairs if limit), default=0)
    return "over" if highest > 1 else "near" if highest >= NEAR else "under"


def rule(meter: Meter, event: Event, settings: Settings, trouble: str) -> Allowance:
    """`trouble` is why the transcript could not be read, if it could not."""
    limits, total = settings.spend, totals.total(meter.shares, settings.prices, meter.calls)
    reached = level(total, limits)
    denying = reached == "over" and limits.on_over == "Stop" and meter.renewable
    allowance = Allowance(denying=denying)
    used = "" if reached == "under" else wording.summary(total, limits) + _dearest(meter, settings)
    due = _shortfalls(total, limits, trouble)

    if denying and event.kind == "before-tool" and not event.ends_background:
        allowance.denials = _one_more(meter, event.subagent)
        stubborn = allowance.denials.responses > RETRIES or allowance.denials.calls >= _MOST_DENIALS
        allowance.decision = "halt" if stubborn else "deny"
        allowance.reason = str(_over(used, f"{_NO_TOOLS} {_ENDED if stubborn else _REPORT}", "agent"))
    elif event.reaches_agent and reached == "over":
        due[f"over {event.subagent}"] = _over(used, f"{_NO_TOOLS} {_REPORT}" if denying else _WIND_UP, "agent")
    elif event.reaches_agent and reached == "near":
        text = f"This turn is near its limit: it has used {used}. {_WIND_UP}"
        due[f"near {event.subagent}"] = Notice(code="spend", subject="the turn", text=text, to="agent", about=None)
    if reached == "over":
        sequel = "Its tool calls are denied until your next prompt." if denying else "It has not been stopped."
        due["user"] = _over(used, f"{sequel} The limits are in .ontoref/hooks.toml.", "user")

    allowance.told = [mark for mark in due if mark not in meter.told]
    allowance.notices = [due[mark] for mark in allowance.told]
    return allowance


_WIND_UP = "Wind up: start nothing new, and report what is done and what is left."
_NO_TOOLS = "No further tool call will run, but for ending background work."
_REPORT = "End the turn now, with a closing report of what is done and what is left."
_ENDED = "The turn is being ended, since tools were still being called."


def _over(used: str, sequel: str, to: Literal["user", "agent"]) -> Notice:
    text = f"This turn is past its limit: it has used {used}. {sequel}"
    return Notice(code="over-spend", subject="the turn", text=text, to=to, about=None)


def _dearest(meter: Meter, settings: Settings) -> str:
    for who, total in totals.by_subagent(meter.shares, settings.prices).items():
        return f"; the dearest subagent, {one_line(wording.subagent(*who), 120)}, used {wording.summary(total)}"
    return ""


def _one_more(meter: Meter, agent: str) -> Denials:
    """The calls of one response are all asked for before the model can know that the first was denied."""
    before, cursor = meter.denials.get(agent, Denials()), meter.cursors.get(agent)
    response = cursor.responses if cursor else 0
    return Denials(
        calls=before.calls + 1, responses=before.responses + (response != before.at_response), at_response=response
    )


def _shortfalls(total: Total, limits: Limits, trouble: str) -> dict[str, Notice]:
    """Why a limit cannot be held to, by its mark. A session is told each once."""
    due = {}
    if trouble and (limits.tokens or limits.usd):
        text = f"Tokens and dollars are not being counted in full, so their limits may not hold: {trouble}."
        due["unmetered"] = Notice(code="unmetered", subject="the transcript", text=text)
    for model, kinds in total.unpriced.items() if limits.usd else ():
        name = model or "*"
        text = f"The `usd` limit leaves out what {model or 'a model with no name'} uses of {listing(kinds)}."
        text += f' Give the price under [prices."{name}"] in .ontoref/hooks.toml.'
        due[f"unpriced {model}"] = Notice(code="unpriced", subject=name, text=text)
    return due
