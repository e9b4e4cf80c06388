"""The report as sentences and tables, which the terminal and the page share."""

import statistics
from collections.abc import Sequence

from msgspec import Struct

from ...base import clock
from ...base.notices import listing
from ...spend.totals import Total, dollars, subagent, summary, tokens
from ...terms.model import Limits
from ..shared.printing import count
from .figures import FEWEST_TURNS, CheckHistory, Figures, Spending

NOTE_ON_QUESTIONS = "A turn that only asks a question runs no check, and is left out of the waits."
_MAX_ROWS = 10  # of a list that only grows
_SPEND_HEADINGS = ("tokens", "cache reads", "dollars")


class ReportTable(Struct):
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def period(report: Figures) -> str:
    if report.since is None:
        return "Nothing is on record yet."
    text = f"{count(len(report.turns), 'turn')} ended since {clock.moment(report.since)}."
    if report.pauses:
        text += f" The gate was paused {count(report.pauses, 'time')}."
    return text


def waits(report: Figures) -> str:
    budget = f"The budget is {clock.span(report.budget)}."
    seconds = report.waits
    if seconds is None:
        return f"No turn has ended yet. {budget}"
    over = count(report.over_budget, "turn") if report.over_budget else "No turn"
    return (
        f"The wait for a turn: median {clock.span(seconds.median)}, 95th percentile {clock.span(seconds.p95)}, "
        f"worst {clock.span(seconds.worst)}. {budget} {over} went over."
    )


def checks(report: Figures, max_rows: int | None = None) -> ReportTable:
    used = report.used_checks
    rows = [_check_row(check) for check in used[:max_rows]]
    notes = []
    if len(rows) < len(used):
        notes.append(f"--json and --html list {len(used) - len(rows):,} more.")
    if unused := [check.name for check in report.checks if not check.runs and not check.hits]:
        notes.append(f"No run on record: {listing(unused)}.")
    title = "Checks"
    if used:
        title += f" ({len(used):,})"
    headings = ("check", "runs at", "time in turns", "median run", "runs", "cache hits", "failed", "cut off", "blocked")
    return ReportTable(title, headings, rows, " ".join(notes))


def _check_row(check: CheckHistory) -> list[str]:
    counts = (len(check.runs), check.hits, check.count("red"), check.count("timeout"), check.blocked_turns)
    return [
        check.name,
        check.pay_at or "not in force",
        _seconds_cell(check.seconds_in_turns or None),
        _seconds_cell(check.median_seconds),
        *(f"{number:,}" for number in counts),
    ]


def _seconds_cell(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    return clock.span(seconds)


def moves(report: Figures) -> ReportTable:
    rows = []
    for move in report.moves:
        verb = "was cut off after" if move.cut_off else "takes about"
        why = f"{verb} {clock.span(move.seconds)} of the turn's {clock.span(report.budget)}"
        rows.append((move.contract.name, f"{move.contract.pay_at} to {move.to}", why, move.contract.source))
    return ReportTable("Should move", ("check", "pay_at", "why", "file"), rows)


def repairs(report: Figures) -> str:
    text = f"{report.blocks_that_ended('repaired'):,} repaired"
    if silenced := report.blocks_that_ended("silenced"):
        text += f", {silenced:,} silenced"
    if unconfirmed := report.blocks_that_ended("unconfirmed"):
        text += f", {unconfirmed:,} unconfirmed"
    return text


def tests(report: Figures) -> ReportTable:
    turns = [turn for turn in report.turns if turn.changed_tests or turn.untested]
    rows = []
    for turn in reversed(turns[-_MAX_ROWS:]):
        rows.append((clock.moment(turn.at), f"{turn.changed_tests:,}", f"{turn.untested:,}"))
    note = ""
    if turns:
        note = f"In all, turns changed what {count(report.changed_tests, 'test')} expected, "
        note += f"and changed {count(report.untested, 'function')} that no test entered."
    if len(turns) > _MAX_ROWS:
        note += f" The latest {_MAX_ROWS} are shown."
    return ReportTable(
        "Changed expectations and untested code", ("time", "changed expectations", "untested functions"), rows, note
    )


def blocks(report: Figures) -> ReportTable:
    rows = []
    for turn in reversed(report.blocked[-_MAX_ROWS:]):
        rows.append((clock.moment(turn.at), listing(turn.contracts, 3), turn.end.replace("-", " ")))
    note = "No turn was blocked."
    if rows:
        note = f"{count(len(report.blocked), 'turn')} blocked, {repairs(report)}."
    repair_spend = report.spend.repairs
    if repair_spend.tokens or repair_spend.calls:
        note += f" The work after blocks used {summary(repair_spend)}."
    if len(report.blocked) > _MAX_ROWS:
        note += f" The latest {_MAX_ROWS} are shown."
    return ReportTable("Blocks", ("time", "for", "end"), rows, note)


def pending(report: Figures) -> ReportTable:
    rows = [(name, clock.moment(entry.since), entry.why) for name, entry in report.pending.items()]
    note = "No check is pending."
    if rows:
        note = "To run them: ontoref-hook pay --at Turn"
    return ReportTable("Pending", ("check", "since", "why"), rows, note)


def warnings(report: Figures) -> ReportTable:
    rows = [(clock.moment(notice.at), notice.text) for notice in reversed(report.warnings[-_MAX_ROWS:])]
    note = "No notice was given."
    if counts := [f"{number:,} {code}" for code, number in report.notices.most_common()]:
        note = f"Notices of all kinds: {', '.join(counts)}."
    if len(report.warnings) > _MAX_ROWS:
        note += f" The latest {_MAX_ROWS} are shown."
    return ReportTable("Warnings", ("time", "warning"), rows, note)


def total_spend(spend: Spending) -> str:
    median = statistics.median(turn.total.tokens for turn in spend.turns)
    return (
        f"{count(len(spend.turns), 'turn')}, questions included, used {summary(spend.total)}. "
        f"The median turn used {tokens(median)} tokens."
    )


def limit_advice(spend: Spending) -> str:
    """Return what the present limits on spend have done, and which limits would suit these turns."""
    if spend.limits.limited:
        stopped = sum(turn.stopped for turn in spend.turns)
        text = f"The limits are {_as_settings(spend.limits)}: {_turns_over(spend, spend.limits)}"
        text += f", and {stopped:,} had tool calls denied."
    else:
        text = "No limit on spend is set."
    if spend.suggested:
        text += f" Twice the 95th percentile is about {_as_settings(spend.suggested)}"
        text += f" under [spend] in .ontoref/hooks.toml; {_turns_over(spend, spend.suggested)}."
    elif not spend.limits.limited:
        text += f" One is suggested here after {FEWEST_TURNS} turns."
    return text


def _turns_over(spend: Spending, limits: Limits) -> str:
    if number := spend.turns_over(limits):
        return f"{count(number, 'turn')} went past that"
    return "no turn went past that"


def _as_settings(limits: Limits) -> str:
    """Return limits as they are written in hooks.toml."""
    settings = []
    if limits.tokens:
        settings.append(f'tokens = "{tokens(limits.tokens)}"')
    if limits.usd:
        settings.append(f"usd = {limits.usd:g}")
    if limits.calls:
        settings.append(f"calls = {limits.calls}")
    return ", ".join(settings)


def _spend_cells(total: Total) -> list[str]:
    usd = "-" if total.usd is None else dollars(total.usd)
    return [tokens(total.tokens), tokens(total.cache_read), usd]


def expensive_turns(spend: Spending) -> ReportTable:
    rows = []
    for turn in sorted(spend.turns, key=lambda turn: -turn.total.tokens)[:_MAX_ROWS]:
        began = clock.moment(turn.began)
        if turn.stopped:
            began += ", stopped"
        parts = [tokens(turn.subagents.tokens), tokens(turn.repairs.tokens)]
        rows.append([began, *_spend_cells(turn.total), f"{turn.total.calls:,}", *parts])
    headings = ("began", *_SPEND_HEADINGS, "tool calls", "subagents' tokens", "repairs' tokens")
    return ReportTable("The most expensive turns", headings, rows)


def models(spend: Spending) -> ReportTable:
    rows = [[name or "not named", *_spend_cells(total)] for name, total in spend.by_model.items()]
    note = ""
    if unpriced := [name for name in spend.total.unpriced if name]:
        note = f'For dollars, give [prices."MODEL"] in .ontoref/hooks.toml for {listing(unpriced)}.'
    return ReportTable("Spend by model", ("model", *_SPEND_HEADINGS), rows, note)


def subagents(spend: Spending) -> ReportTable:
    rows = []
    for (id, title), total in spend.by_subagent.items():
        rows.append([subagent(id, title), *_spend_cells(total), f"{total.calls:,}"])
    note = ""
    if not rows:
        note = "No subagent is on record."
    elif len(rows) > _MAX_ROWS:
        note = f"These are the most expensive of {len(rows):,}."
    return ReportTable("Spend by subagent", ("subagent", *_SPEND_HEADINGS, "tool calls"), rows[:_MAX_ROWS], note)
