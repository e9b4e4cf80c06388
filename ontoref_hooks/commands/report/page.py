"""A report as one HTML file that runs nothing and fetches nothing."""

from collections.abc import Mapping, Sequence
from importlib import resources

from msgspec.structs import replace

from ... import __version__
from ...base import clock
from . import charts, spend_wording, wording
from .figures import Report
from .markup import Markup, tag
from .spending import Spending
from .tables import Table, count

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


def render(report: Report) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{report.project}: ontoref-hooks report"),
        tag("style", Markup(resources.files(__package__).joinpath("page.css").read_text())),
    )
    body = tag(
        "body",
        tag("header", tag("h1", report.project), tag("p", wording.period(report))),
        _tiles(report),
        _waits(report),
        *([_section(wording.moves(report), "moves")] if report.moves else []),
        _contracts(report),
        tag("div", _section(wording.blocks(report), "blocks"), _section(wording.debt(report), "debt"), class_="pair"),
        *_spend(report.spend),
        _section(wording.warnings(report), "warnings"),
        tag("footer", f"Made by ontoref-hooks {__version__} at {clock.moment(report.made)}."),
    )
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _tiles(report: Report) -> Markup:
    median, p95, worst = map(clock.span, report.waits.values()) if report.waits else "---"
    runs = sum(len(account.runs) for account in report.accounts)
    tiles = (
        ("Median wait", median, f"of a {clock.span(report.budget)} budget"),
        ("95th percentile", p95, f"over {count(len(report.turns), 'turn')}"),
        ("Worst wait", worst, f"{count(report.over_budget, 'turn')} over budget"),
        ("Cache hits", f"{sum(account.hits for account in report.accounts):,}", f"beside {count(runs, 'run')}"),
        ("Turns blocked", f"{len(report.blocked):,}", wording.repairs(report)),
    )
    shown = (
        tag("div", tag("dt", name), tag("dd", value), tag("dd", note, class_="note")) for name, value, note in tiles
    )
    return tag("dl", *shown, class_="tiles")


def _waits(report: Report) -> Markup:
    size = charts.turns_per_bar(report.turns)
    bars = f"Each bar is the slowest of {size:,} turns. " if size > 1 else ""
    return tag(
        "section",
        tag("div", tag("h2", "The wait for each turn"), _legend(charts.KINDS), class_="heading"),
        charts.waits(report.turns, report.budget),
        tag("p", f"{bars}The scale is a square root. {wording.QUESTIONS}", class_="note"),
        id="waits",
    )


def _spend(spend: Spending) -> list[Markup]:
    if not spend.turns:
        return []
    size = charts.turns_per_bar(spend.turns)
    bars = f"Each bar is the dearest of {size:,} turns. " if size > 1 else ""
    chart = tag(
        "section",
        tag("div", tag("h2", "The tokens of each turn"), _legend(charts.SPENDERS), class_="heading"),
        charts.tokens(spend.turns, spend.limits),
        tag("p", f"{bars}{spend_wording.overall(spend)} {spend_wording.advice(spend)}", class_="note"),
        id="spend",
    )
    pair = _section(spend_wording.models(spend), "models"), _section(spend_wording.subagents(spend), "subagents")
    return [chart, _section(spend_wording.turns(spend), "dearest"), tag("div", *pair, class_="pair")]


def _legend(kinds: Mapping[str, str]) -> Markup:
    return tag("ul", *(tag("li", words, class_=kind) for kind, words in kinds.items()), class_="legend")


def _contracts(report: Report) -> Markup:
    table, accounts = wording.contracts(report), wording.used(report)
    dearest = max((account.in_turns for account in accounts), default=0)
    rows = [
        (name, moment, tag("div", charts.share(account.in_turns, dearest), tag("span", time)), *rest)
        for account, (name, moment, time, *rest) in zip(accounts, table.rows, strict=True)
    ]
    return _section(replace(table, rows=rows), "contracts")


def _section(table: Table, id: str) -> Markup:
    parts = [tag("h2", table.title)]
    if table.rows:
        head = tag("thead", tag("tr", *(tag("th", heading) for heading in table.headings)))
        parts.append(tag("div", tag("table", head, tag("tbody", *map(_row, table.rows))), class_="scrolls"))
    if table.note:
        parts.append(tag("p", table.note, class_="note"))
    return tag("section", *parts, id=id)


def _row(cells: Sequence[str]) -> Markup:
    classes = {"0": "nil", "-": "nil", "repaired": "good", "not repaired": "bad", "silenced": "bad"}
    return tag("tr", *(tag("td", cell, class_=classes[cell]) if cell in classes else tag("td", cell) for cell in cells))
