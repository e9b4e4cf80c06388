"""The report's part on spend, as sentences and tables, and as JSON."""

import itertools
import statistics

from msgspec.structs import asdict

from ...base import clock
from ...base.notices import listing
from ...spend import wording
from ...spend.totals import Total
from ...terms.model import Limits
from .. import spent
from .spending import FEWEST, Spending
from .tables import LATEST, Table, count

_LISTED_IN_JSON = 1000  # turns, and subagents
_FIGURES = ("tokens", "cache reads", "dollars", "tool calls")


def overall(spend: Spending) -> str:
    median = wording.tokens(statistics.median(turn.total.tokens for turn in spend.turns))
    said = f"{count(len(spend.turns), 'turn')}, questions included, used {wording.summary(spend.total)}."
    return f"{said} The median turn used {median} tokens."


def advice(spend: Spending) -> str:
    if spend.limits.limited:
        said = f"The limits are {_spelt(spend.limits)}: {_passed(spend, spend.limits)}"
        said += f", and {sum(turn.stopped for turn in spend.turns):,} had tool calls denied."
    else:
        said = "No limit on spend is set."
    if not spend.suggested:
        return said if spend.limits.limited else f"{said} One is suggested here after {FEWEST} turns."
    limits = f"{_spelt(spend.suggested)} under [spend] in .ontoref/hooks.toml"
    return f"{said} Twice what 19 turns in 20 need is about {limits}; {_passed(spend, spend.suggested)}."


def _passed(spend: Spending, limits: Limits) -> str:
    return f"{count(past, 'turn') if (past := spend.past(limits)) else 'no turn'} went past that"


def _spelt(limits: Limits) -> str:
    """As hooks.toml would."""
    keys = {
        "tokens": limits.tokens and f'"{wording.tokens(limits.tokens)}"',
        "usd": limits.usd and f"{limits.usd:g}",
        "calls": limits.calls,
    }
    return ", ".join(f"{key} = {value}" for key, value in keys.items() if value)


def _cells(total: Total) -> tuple[str, ...]:
    usd = "-" if total.usd is None else wording.dollars(total.usd)
    return wording.tokens(total.tokens), wording.tokens(total.cache_read), usd, f"{total.calls:,}"


def turns(spend: Spending) -> Table:
    rows = [
        (
            clock.moment(turn.began) + (", stopped" if turn.stopped else ""),
            *_cells(turn.total),
            *(wording.tokens(part.tokens) for part in (turn.subagents, turn.repairs)),
        )
        for turn in sorted(spend.turns, key=lambda turn: -turn.total.tokens)[:LATEST]
    ]
    return Table("The dearest turns", ("began", *_FIGURES, "subagents' tokens", "repairs' tokens"), rows)


def models(spend: Spending) -> Table:
    rows = [(name or "not named", *_cells(total)[:-1]) for name, total in spend.by_model.items()]
    unpriced = listing([name for name in spend.total.unpriced if name])
    note = f'For dollars, give [prices."MODEL"] in .ontoref/hooks.toml for {unpriced}.' if unpriced else ""
    return Table("Spend by model", ("model", *_FIGURES[:-1]), rows, note)


def subagents(spend: Spending) -> Table:
    rows = [(wording.subagent(*who), *_cells(total)) for who, total in spend.by_subagent.items()]
    note = f"These are the dearest of {len(rows):,}." if rows[LATEST:] else "" if rows else "No subagent is on record."
    return Table("Spend by subagent", ("subagent", *_FIGURES), rows[:LATEST], note)


def document(spend: Spending) -> dict[str, object]:
    suggested = spend.suggested and {key: value for key, value in asdict(spend.suggested).items() if key != "on_over"}
    return {
        **spend.total.figures(),
        "limits": asdict(spend.limits),
        "suggested_limits": suggested,
        "turns": [
            {
                "session": turn.session,
                "since": clock.iso(turn.began),
                **turn.total.figures(),
                "stopped": turn.stopped,
                "subagents": turn.subagents.figures(),
                "repairs": turn.repairs.figures(),
            }
            for turn in spend.turns[::-1][:_LISTED_IN_JSON]
        ],
        "models": spent.models(spend.by_model),
        "subagents": spent.subagents(dict(itertools.islice(spend.by_subagent.items(), _LISTED_IN_JSON))),
        "repairs": spend.repairs.figures(),
    }
